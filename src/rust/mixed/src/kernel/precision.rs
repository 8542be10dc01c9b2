//! A relationship matrix that is given by its inverse. A sparse one is never inverted.

use crate::algebra::cholesky;
use crate::algebra::sparse::{fill_reducing_order, Compressed, Pivots, Sparse, System};
use crate::resources::{Resources, Workers};
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::inverse::{inverse, inverse_scratch};
use faer::{Mat, MatRef};
use proflik_model::{watch, Error, Result};

/// A member with less than this share of its variance outside all others makes a matrix singular.
/// Rounding to single precision leaves less.
const SINGULAR: f64 = 1e-7;

pub struct PrecisionMatrix {
    pub(crate) inverse: Sparse,
    pub(crate) system: System,
}

impl PrecisionMatrix {
    pub fn new(inverse: Compressed, resources: Resources) -> Result<Self> {
        let size = inverse.columns();
        let inverse = Sparse::copy_of(inverse, size);
        let order = fill_reducing_order(&inverse, size, resources)?;
        let system = System::new(&inverse, 0.0, &order, Pivots::Positive, resources)?;
        let message = "`Kinv` is not positive definite, so it is the inverse of no relationship \
                       matrix. Remove any rows for genetic groups, and do not round it coarsely.";
        let system = system.ok_or_else(|| Error::refused("indefinite", message))?;
        Ok(Self { inverse, system })
    }

    /// The relationship matrix's diagonal.
    pub fn diagonal(&self) -> Result<Vec<f64>> {
        self.system.inverse_diagonal()
    }

    /// Writes the relationships among `rows` into a square matrix.
    pub fn among(&self, rows: &[u32], matrix: &mut [f64]) -> Result<()> {
        let mut unit = vec![0.0; self.inverse.width()];
        for (&source, column) in rows.iter().zip(matrix.chunks_mut(rows.len())) {
            watch::checkpoint()?;
            unit[source as usize] = 1.0;
            let related = self.times(&unit);
            unit[source as usize] = 0.0;
            column.iter_mut().zip(rows).for_each(|(entry, &row)| *entry = related[row as usize]);
        }
        Ok(())
    }

    pub(crate) fn times(&self, vector: &[f64]) -> Vec<f64> {
        self.system.solve(vector)
    }

    /// Of the relationship matrix.
    pub(crate) fn log_det(&self) -> f64 {
        -self.system.log_det()
    }
}

/// Writes the inverse of a dense inverse, after `constant` has been added to its entries.
pub fn invert_dense(
    given: &[f64],
    constant: f64,
    matrix: &mut [f64],
    resources: Resources,
) -> Result<()> {
    let size = given.len().isqrt();
    resources.require(2.0 * given.len() as f64)?;
    let given = MatRef::from_column_major_slice(given, size, size);
    let lifted = Mat::from_fn(size, size, |i, j| given[(i, j)] + constant);
    let message = "The inverse is singular or not positive definite, so it is the inverse of no \
                   matrix. A pseudo-inverse does not say what the matrix is: give the matrix itself.";
    let lower = inverted(lifted, &resources.workers(size))?;
    let lower = lower.ok_or_else(|| Error::refused("indefinite", message))?;
    for (j, column) in matrix.chunks_mut(size).enumerate() {
        column.iter_mut().enumerate().for_each(|(i, entry)| *entry = lower[(i.max(j), i.min(j))]);
    }
    Ok(())
}

/// The lower triangle of the inverse; `None` unless the matrix is positive definite.
pub(crate) fn inverted(mut matrix: Mat<f64>, workers: &Workers) -> Result<Option<Mat<f64>>> {
    workers.run_aside(move |par| {
        let (size, diagonal) = (matrix.nrows(), matrix.diagonal().column_vector().to_owned());
        cholesky(matrix.as_mut(), par)?;
        let mut buffer = MemBuffer::new(inverse_scratch::<f64>(size, par));
        let mut found = Mat::zeros(size, size);
        inverse(found.as_mut(), matrix.as_ref(), par, MemStack::new(&mut buffer));
        (0..size).all(|i| found[(i, i)] * diagonal[i] * SINGULAR < 1.0).then_some(found)
    })
}

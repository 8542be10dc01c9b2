//! The inverse of H, the relationships that a pedigree and some members' genotypes give together
//! (Aguilar et al. 2010; Christensen and Lund 2010).

use super::{Pedigree, UNKNOWN};
use crate::algebra::cholesky;
use crate::resources::{Resources, Workers};
use crate::sparse::{places, Sparse};
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::inverse::{inverse, inverse_scratch};
use faer::{Mat, MatRef};
use proflik_model::{Error, Result};

/// The dense matrices held at once, with the copies that R gets.
const MATRICES: f64 = 8.0;
/// A member with less than this share of its variance outside all others makes a matrix singular.
/// Rounding to single precision leaves less.
const SINGULAR: f64 = 1e-7;

pub struct Genomic<'a> {
    /// G, among these members.
    pub matrix: MatRef<'a, f64>,
    pub rows: &'a [u32],
    /// The share of the pedigree's relationships in those that are used.
    pub blend: f64,
    /// Whether G is first given the pedigree's mean and mean diagonal (Christensen et al. 2012).
    pub tune: bool,
}

impl Pedigree {
    /// A⁻¹, plus G⁻¹ - A₂₂⁻¹ among the genotyped.
    pub fn single_step(&self, genomic: Genomic, resources: Resources) -> Result<Sparse> {
        let (Genomic { matrix, rows, blend, tune }, inbreeding) = (genomic, self.inbreeding()?);
        let (size, workers) = (rows.len(), resources.workers(rows.len()));
        resources.require(MATRICES * (size as f64).powi(2))?;
        let mut entries = vec![0.0; size * size];
        self.relationship(rows, &inbreeding, &mut entries)?;
        let expected = MatRef::from_column_major_slice(&entries, size, size);
        let (shift, factor) = if tune { tuning(matrix, expected)? } else { (0.0, 1.0) };
        let blended = Mat::from_fn(size, size, |i, j| {
            (1.0 - blend) * (shift + factor * matrix[(i, j)]) + blend * expected[(i, j)]
        });
        let refuse = |message: &str| Error::refused("indefinite", message);
        let taken = inverted(expected.to_owned(), &workers)?.ok_or_else(|| {
            refuse("The pedigree's relationships among the genotyped are singular, as for clones.")
        })?;
        let added = inverted(blended, &workers)?.ok_or_else(|| {
            refuse("The blended genomic matrix is not positive definite. Raise `blend`.")
        })?;
        let (whole, place) = (self.inverse(&inbreeding)?, places(rows, self.size()));
        let joint = Sparse::build(self.size(), self.size(), |j, column| {
            column.add_all(whole.column(j));
            for (a, &i) in rows.iter().enumerate().filter(|_| place[j] != UNKNOWN) {
                let at = (a.max(place[j] as usize), a.min(place[j] as usize));
                column.add(i as usize, added[at] - taken[at]);
            }
        });
        // It is symmetric, and this puts each column's rows in order.
        Ok(joint.transpose())
    }
}

/// The a and b for which a + bG has the mean and the mean diagonal of `expected`.
fn tuning(genomic: MatRef<f64>, expected: MatRef<f64>) -> Result<(f64, f64)> {
    let size = genomic.nrows() as f64;
    let [(mean, spread), (wanted_mean, wanted_spread)] = [genomic, expected].map(|matrix| {
        let mean = matrix.sum() / (size * size);
        (mean, matrix.diagonal().column_vector().sum() / size - mean)
    });
    if spread <= 0.0 {
        let message = "`G` cannot be tuned: its mean diagonal does not exceed its mean.";
        return Err(Error::refused("matrix", message));
    }
    let factor = wanted_spread / spread;
    Ok((wanted_mean - factor * mean, factor))
}

/// The lower triangle of the inverse; `None` unless the matrix is positive definite.
fn inverted(mut matrix: Mat<f64>, workers: &Workers) -> Result<Option<Mat<f64>>> {
    workers.run_aside(move |par| {
        let (size, diagonal) = (matrix.nrows(), matrix.diagonal().column_vector().to_owned());
        cholesky(matrix.as_mut(), par)?;
        let mut buffer = MemBuffer::new(inverse_scratch::<f64>(size, par));
        let mut found = Mat::zeros(size, size);
        inverse(found.as_mut(), matrix.as_ref(), par, MemStack::new(&mut buffer));
        (0..size).all(|i| found[(i, i)] * diagonal[i] * SINGULAR < 1.0).then_some(found)
    })
}

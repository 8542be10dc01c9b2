//! An effect's matrix K as TQ⁻¹T' with sparse T and Q.

use super::definite::{first_definite, tolerated_shift};
use super::{Form, Kernel};
use crate::algebra::dot;
use crate::algebra::sparse::{fill_reducing_order, Pivots, Sparse, System};
use crate::resources::Resources;
use proflik_model::{Random, Result};

/// An eigenvalue below this share of the mean diagonal may be a rounded 0.
const SINGULAR: f64 = 1e-6;
const INVERSE_ITERATIONS: usize = 12;

pub struct Prior {
    /// Q: the inverse of A, the user's inverse, or the identity.
    pub precision: Sparse,
    /// T, for a supplied matrix: its Cholesky factor.
    pub loading: Option<Sparse>,
    /// The log determinant of Q⁻¹.
    pub log_det: f64,
    /// About a lower bound of K's eigenvalues; 0 if it is singular.
    pub least_eigenvalue: f64,
}

impl Prior {
    /// With `centred`, the likelihood sees only contrasts, so a constant is no null direction.
    pub fn new(kernel: &Kernel, centred: bool, resources: Resources) -> Result<Self> {
        let (precision, log_det) = match &kernel.form {
            Form::Lineage(lineage) => (lineage.inverse()?, lineage.log_det()),
            Form::Precision(given) => (given.inverse.clone(), given.log_det()),
            Form::Field(field) => (field.precision(None), field.log_det(None)),
            _ => return Self::supplied(kernel, centred, resources),
        };
        let row_sum = |j| precision.column(j).map(|(_, value)| value.abs()).sum::<f64>();
        let least = (0..kernel.size()).map(row_sum).fold(0.0, f64::max).recip();
        let least_eigenvalue = unless_singular(least, kernel);
        Ok(Self { precision, loading: None, log_det, least_eigenvalue })
    }

    /// A singular matrix is factorised with the least shift that outweighs its rounding.
    fn supplied(kernel: &Kernel, centred: bool, resources: Resources) -> Result<Self> {
        let size = kernel.size();
        let dense = matches!(kernel.form, Form::Dense(..));
        if dense {
            resources.require(12.0 * (size as f64).powi(2))?;
        }
        let matrix = Sparse::build(size, size, |j, column| {
            kernel.visit_column(j, |i, value| column.add(i, value));
        });
        let order = if dense {
            (0..size as u32).collect()
        } else {
            fill_reducing_order(&matrix, size, resources)?
        };
        let tolerated = tolerated_shift(kernel);
        let ladder = (-12..0).map(|power| kernel.mean_diagonal * 10f64.powi(power));
        let shifts: Vec<f64> =
            ladder.filter(|&shift| shift < tolerated).chain([tolerated]).collect();
        let (system, shift) = first_definite(&shifts, |shift| {
            let system = System::new(&matrix, shift, &order, Pivots::Positive, resources)?;
            Ok(system.map(|system| (system, shift)))
        })?;
        let least = 0.5 * least_eigenvalue(&system, size, centred) - shift;
        Ok(Self {
            precision: Sparse::diagonal(size, 1.0),
            loading: Some(system.root()),
            log_det: 0.0,
            least_eigenvalue: unless_singular(least, kernel),
        })
    }
}

fn unless_singular(eigenvalue: f64, kernel: &Kernel) -> f64 {
    if eigenvalue > SINGULAR * kernel.mean_diagonal {
        eigenvalue
    } else {
        0.0
    }
}

fn least_eigenvalue(system: &System, size: usize, centred: bool) -> f64 {
    let mut random = Random::new(0);
    let (mut vector, mut length): (Vec<f64>, _) =
        ((0..size).map(|_| random.normal()).collect(), 1.0);
    for _ in 0..INVERSE_ITERATIONS {
        vector = system.solve(&vector);
        let mean = f64::from(centred) * vector.iter().sum::<f64>() / size as f64;
        vector.iter_mut().for_each(|value| *value -= mean);
        length = dot(&vector, &vector).sqrt();
        vector.iter_mut().for_each(|value| *value /= length);
    }
    length.recip()
}

//! Functions of a point θ, taken as sums of many terms log λ'θ with independent normal weights, and
//! conditioned on what is known of them (Rasmussen and Williams 2006, 2.1 and 9.4).
//!
//! That also gives each prediction's error, up to a scale, which the latest conditions measure.

use super::small::Small;
use super::{dot, subtract_product};
use faer::{MatMut, MatRef, Par};
use nalgebra::{DVector, DVectorView};

/// A condition with less than this share outside the earlier ones would add only rounding.
const DEPENDENT: f64 = 1e-9;

pub struct LogSums {
    /// Terms by entries of θ. Each row is 1 at the origin.
    pub eigenvalues: Small,
    /// Orthonormal columns that span the conditions.
    basis: Vec<f64>,
    /// Terms by functions: the least weights that meet the conditions.
    pub weights: Small,
    /// The first function's coordinate along each column of the basis, which is a standardised error.
    surprises: Vec<f64>,
}

impl LogSums {
    pub fn new(eigenvalues: Small) -> Self {
        Self { eigenvalues, basis: Vec::new(), weights: Small::default(), surprises: Vec::new() }
    }

    /// Forgets all conditions, and makes the `functions` 0 at `origin`.
    pub fn restart(&mut self, origin: &[f64], functions: usize) {
        let sums = self.sums(origin);
        self.eigenvalues
            .column_iter_mut()
            .for_each(|mut column| column.component_div_assign(&sums));
        (self.weights, self.basis, self.surprises) =
            (Small::zeros(sums.len(), functions), Vec::new(), Vec::new());
    }

    fn sums(&self, point: &[f64]) -> DVector<f64> {
        &self.eigenvalues * DVector::from_column_slice(point)
    }

    /// The terms at a point, and their derivatives in the later columns. They are centred, so that
    /// no sum of them changes with the scale.
    pub fn terms(&self, point: &[f64]) -> Small {
        let sums = self.sums(point);
        let mut terms = self.eigenvalues.clone().insert_column(0, 0.0);
        for (j, mut column) in terms.column_iter_mut().enumerate() {
            column.zip_apply(&sums, |entry, sum| {
                *entry = if j == 0 { sum.ln() } else { *entry / sum }
            });
            column.add_scalar_mut(-column.mean());
        }
        terms
    }

    /// Minus the Hessian of the first function.
    pub fn information(&self, point: &[f64]) -> Small {
        let (sums, mut weighted) = (self.sums(point), self.eigenvalues.clone());
        let weights = self.weights.column(0).zip_map(&sums, |weight, sum| weight / (sum * sum));
        weighted.column_iter_mut().for_each(|mut column| column.component_mul_assign(&weights));
        self.eigenvalues.tr_mul(&weighted)
    }

    /// Takes out of each column what the conditions span. Its length is then its prediction's error.
    pub fn outside(&self, mut terms: Small) -> Small {
        let (rows, columns) = terms.shape();
        let basis = MatRef::from_column_major_slice(&self.basis, rows, self.surprises.len());
        let matrix = MatMut::from_column_major_slice_mut(terms.as_mut_slice(), rows, columns);
        subtract_product(matrix, basis, basis, Par::Seq);
        terms
    }

    pub fn conditions(&self) -> usize {
        self.surprises.len()
    }

    /// The standard deviation of the terms' weights, from this many of the latest conditions.
    pub fn scale(&self, count: usize) -> f64 {
        let latest = &self.surprises[self.surprises.len().saturating_sub(count)..];
        (dot(latest, latest) / latest.len() as f64).sqrt()
    }

    /// Makes the functions take `values` at a column of terms, unless its error is below `least`.
    /// Tells whether it did.
    pub fn condition(
        &mut self,
        terms: DVectorView<f64>,
        values: DVectorView<f64>,
        least: f64,
    ) -> bool {
        let column = Small::from_iterator(terms.len(), 1, terms.iter().copied());
        let direction = self.outside(self.outside(column));
        let length = direction.norm();
        let is_new = length > DEPENDENT * terms.norm() && length >= least;
        if is_new {
            let (surprise, direction) =
                ((values - self.weights.tr_mul(&terms)) / length, direction / length);
            self.weights.ger(1.0, &direction.column(0), &surprise, 1.0);
            self.surprises.push(surprise[0]);
            self.basis.extend(direction.as_slice());
        }
        is_new
    }
}

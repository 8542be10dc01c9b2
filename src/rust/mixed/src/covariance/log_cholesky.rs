//! A block in the unbounded parameters of glmmTMB: the logs of the standard deviations, then by rows
//! the entries of Cholesky's factor L below its diagonal, each over its row's diagonal entry.

use super::Placed;
use crate::algebra::small::{symmetric, Small};

impl Placed {
    /// Those values, and by columns their derivatives along each of the block's parameters. NaN
    /// where the matrix is singular.
    pub fn log_cholesky(&self, x: &[f64]) -> (Vec<f64>, Vec<f64>) {
        let (covariance, rows) = (self.covariance(x), self.rows());
        let root =
            covariance.clone().cholesky().map_or(&covariance * f64::NAN, |factor| factor.l());
        let below = || (0..rows).flat_map(|i| (0..i).map(move |j| (i, j)));
        let deviations = (0..rows).map(|i| 0.5 * covariance[(i, i)].ln());
        let values = deviations.chain(below().map(|(i, j)| root[(i, j)] / root[(i, i)])).collect();
        let whiten = |matrix: &Small| root.solve_lower_triangular_unchecked(matrix).transpose();
        let mut slopes = Vec::new();
        for column in self.structure.jacobian(&x[self.parameters.clone()]).column_iter() {
            let change = symmetric(rows, column.as_slice());
            let mut half = whiten(&whiten(&change)).lower_triangle();
            half.set_diagonal(&(half.diagonal() / 2.0));
            let moved = &root * half;
            let ratio = |(i, j)| {
                (moved[(i, j)] - root[(i, j)] * moved[(i, i)] / root[(i, i)]) / root[(i, i)]
            };
            slopes.extend((0..rows).map(|i| 0.5 * change[(i, i)] / covariance[(i, i)]));
            slopes.extend(below().map(ratio));
        }
        (values, slopes)
    }
}

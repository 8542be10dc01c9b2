//! The normal law of the records' random parts, given a Gaussian pseudo-observation of each.

use crate::components::small::Small;
use proflik_model::Result;

/// Σ is that law's covariance, (V⁻¹ + T)⁻¹, where T holds the pseudo-observations' precisions.
pub trait Posterior {
    /// Takes the covariances of the random blocks, which make V.
    fn set(&mut self, covariances: &[Small]);

    /// The diagonal of V. The posterior must be factorised again afterwards.
    fn prior_variances(&mut self) -> Result<Option<Vec<f64>>>;

    /// Fills in the diagonal of Σ, and gives the log determinant of I + TV if that is definite.
    fn factorise(&mut self, precisions: &[f64], variances: &mut [f64]) -> Result<Option<f64>>;

    /// Σ times a vector.
    fn times(&self, vector: &[f64]) -> Vec<f64>;

    /// Visits each pair of related records once, with its entry of Σ.
    fn pairs(&mut self, visit: &mut dyn FnMut(usize, usize, f64)) -> Result<()>;

    /// About what the pairs that are not visited would add, as a share of those that are.
    fn omitted_share(&self) -> f64 {
        0.0
    }
}

//! Quadratic forms and traces of a matrix that is known only by its products with vectors.

mod lanczos;
mod probes;
mod solve;

pub use lanczos::{advance, unconverged, Lanczos, MOST_STEPS};
pub use probes::{more_probes, probe, Average, FIRST_PROBES, MOST_PROBES, PROBES_PER_CONTROL};
pub use solve::solve;

use crate::resources::Workers;
use proflik_model::Result;

/// A symmetric matrix over the observations.
pub trait Operator: Send + Sync {
    fn size(&self) -> usize;

    /// The most vectors that one product should be given.
    fn width(&self) -> usize;

    fn times(&self, vectors: &[&[f64]]) -> Result<Vec<Vec<f64>>>;

    /// Leaves the least-squares residuals from the fixed effects, and gives their coefficients.
    fn remove_fixed(&self, vector: &mut [f64]) -> Vec<f64>;

    fn workers(&self) -> &Workers;
}

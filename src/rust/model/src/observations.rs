//! A log-likelihood that is a sum over rows, each of a cheap density at costly arguments.

use crate::Result;
use std::sync::Arc;

/// The rows' log densities to second order in their arguments.
pub struct Expansion {
    pub rows: usize,
    /// The derivative in each argument, laid out as the arguments are.
    pub slopes: Vec<f64>,
    /// Minus the second derivatives, or their expectation: for the arguments j and k of `columns`,
    /// the stretch of `rows` numbers that is `j * columns + k` in order.
    pub weights: Vec<f64>,
}

pub trait Observations {
    /// The arguments of the density, such as the predicted means, one column after another.
    fn arguments(&mut self, x: &[f64]) -> Result<Arc<[f64]>>;

    /// `spreads` says how much each argument changes over a standard error of the parameters.
    fn expand(&mut self, arguments: &[f64], spreads: &[f64]) -> Result<Expansion>;
}

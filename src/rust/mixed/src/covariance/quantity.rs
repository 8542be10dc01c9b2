//! Quantities of covariance matrices, and their limits where a standard deviation is 0.

use super::{Parameters, Role};
use crate::algebra::dot;
use proflik_model::{Quantity, Result};

/// A standard deviation below this counts as 0, and one of this size stands for the limit there.
/// Products of a few such still have all their digits.
const LEAST_DEVIATION: f64 = 1e-50;

/// A function of the parameters, or its limit where a standard deviation of 0 makes it NaN, as it
/// does a correlation. The function is told whether one has vanished.
pub fn at_limits(
    parameters: &Parameters,
    x: &[f64],
    mut function: impl FnMut(&[f64], bool) -> Result<f64>,
) -> Result<f64> {
    let correlated = parameters.blocks.iter().filter(|block| block.rows() > 1);
    let scales = correlated.flat_map(|block| {
        let is_scale =
            |(_, role): &(usize, Role)| matches!(role, Role::Deviation(_) | Role::Variance(_));
        block
            .roles()
            .filter(is_scale)
            .map(|(i, _)| i)
            .chain(block.parameters.end..block.spans().0.end)
    });
    let vanished = Vec::from_iter(scales.filter(|&i| x[i] < LEAST_DEVIATION));
    if vanished.is_empty() {
        return function(x, false);
    }
    let mut at = |deviation: f64| {
        let mut x = x.to_vec();
        vanished.iter().for_each(|&i| x[i] = deviation);
        function(&x, true)
    };
    match at(0.0)? {
        value if value.is_nan() => at(LEAST_DEVIATION),
        value => Ok(value),
    }
}

/// A weighted sum of the entries, over the geometric mean of two other such sums if it has them.
#[derive(Clone)]
pub struct CovarianceRatio {
    pub parameters: Parameters,
    pub top: Vec<f64>,
    pub bottom: Option<[Vec<f64>; 2]>,
}

impl Quantity for CovarianceRatio {
    /// With two different sums below, it is a correlation.
    fn largest_size(&self) -> f64 {
        if self.bottom.as_ref().is_some_and(|[first, second]| first != second) {
            1.0
        } else {
            f64::INFINITY
        }
    }

    fn value(&mut self, x: &[f64]) -> Result<f64> {
        at_limits(&self.parameters, x, |x, _| {
            let point = self.parameters.extended(x);
            let roots = self.bottom.iter().flatten().map(|weights| dot(weights, &point).sqrt());
            Ok(dot(&self.top, &point) / roots.product::<f64>())
        })
    }
}

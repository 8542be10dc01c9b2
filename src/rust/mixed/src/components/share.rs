//! The quantities of covariance matrices that have names: an entry, a share or a correlation.

use super::parameters::Parameters;
use crate::algebra::dot;
use proflik_model::{Quantity, Result};

/// A ratio with a standard deviation of 0 is taken at its limit, which this is as good as.
const LEAST_DEVIATION: f64 = 1e-50;

/// A weighted sum of the entries, over the geometric mean of two other such sums if it has them.
#[derive(Clone)]
pub struct Share {
    pub parameters: Parameters,
    pub top: Vec<f64>,
    pub bottom: Option<[Vec<f64>; 2]>,
}

impl Share {
    /// With each standard deviation that has vanished at `least`.
    fn at(&self, x: &[f64], least: f64) -> f64 {
        let mut x = x.to_vec();
        for (size, own) in self.parameters.blocks.iter().filter(|own| own.0 > 1) {
            let deviations = x[own.start..][..*size].iter_mut();
            deviations.filter(|own| **own < LEAST_DEVIATION).for_each(|own| *own = least);
        }
        let point = self.parameters.to_point(&x);
        let roots = self.bottom.iter().flatten().map(|weights| dot(weights, &point).sqrt());
        dot(&self.top, &point) / roots.product::<f64>()
    }
}

impl Quantity for Share {
    /// With two different sums below, it is a correlation.
    fn largest_size(&self) -> f64 {
        if self.bottom.as_ref().is_some_and(|[first, second]| first != second) {
            1.0
        } else {
            f64::INFINITY
        }
    }

    fn value(&mut self, x: &[f64]) -> Result<f64> {
        let value = self.at(x, 0.0);
        Ok(if value.is_nan() { self.at(x, LEAST_DEVIATION) } else { value })
    }
}

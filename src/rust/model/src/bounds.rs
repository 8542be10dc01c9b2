//! Where parameters live: a box, and linear constraints.

/// Closed limits on each parameter. Equal limits fix it; infinite ones leave it free.
#[derive(Clone, Debug, PartialEq)]
pub struct Bounds {
    pub lower: Vec<f64>,
    pub upper: Vec<f64>,
}

impl Bounds {
    /// The same limits for each of `count` parameters.
    pub fn uniform(count: usize, lower: f64, upper: f64) -> Self {
        Self { lower: vec![lower; count], upper: vec![upper; count] }
    }

    pub fn dimension(&self) -> usize {
        self.lower.len()
    }

    pub fn is_fixed(&self, index: usize) -> bool {
        self.lower[index] == self.upper[index]
    }

    pub fn contains(&self, x: &[f64]) -> bool {
        x.iter()
            .enumerate()
            .all(|(i, &v)| v.is_finite() && self.lower[i] <= v && v <= self.upper[i])
    }

    pub fn clamp(&self, x: &mut [f64]) {
        for (i, v) in x.iter_mut().enumerate() {
            *v = v.clamp(self.lower[i], self.upper[i]);
        }
    }
}

/// `weights'x >= least`, in units in which the likelihood does not mind a miss of [`Self::SLACK`].
#[derive(Clone, Debug, PartialEq)]
pub struct LinearConstraint {
    pub weights: Vec<f64>,
    pub least: f64,
}

impl LinearConstraint {
    /// A point that lies on a constraint misses it by some rounding errors.
    pub const SLACK: f64 = 1e-11;

    /// Allows for that slack, as a share of the terms in the sum.
    pub fn is_met(&self, x: &[f64]) -> bool {
        let terms = || self.weights.iter().zip(x).map(|(weight, value)| weight * value);
        let size = 1.0 + terms().map(f64::abs).sum::<f64>();
        terms().sum::<f64>() - self.least >= -Self::SLACK * size
    }
}

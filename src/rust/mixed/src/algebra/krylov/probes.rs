//! Traces from random probes: the mean of z'f(A)z over unit vectors z is that of f's eigenvalues.

use super::{Lanczos, Operator};
use crate::algebra::{add_scaled, dot};
use proflik_model::Random;

/// With a trait beside them, they fill whole vector registers.
pub const FIRST_PROBES: usize = 31;
/// The probes' error at an end is held below this share of the standard error, which widens the
/// interval's own uncertainty by half a percent.
const MOST_ERROR_SHARE: f64 = 0.1;
/// More probes aim this far below that, since the error is itself an estimate.
const AIMED_ERROR_SHARE: f64 = 0.08;
pub const MOST_PROBES: usize = 1023;
/// Saved results rely on this: other probes would give another likelihood.
const SEED: u64 = 0x70726f626573;
/// A control with less than this share of its size outside the earlier ones is only rounding.
const LEAST_SPREAD: f64 = 1e-6;
/// Each control costs a degree of freedom, so there are at least this many probes for each.
pub const PROBES_PER_CONTROL: usize = 4;

/// Uniform on the unit sphere, or with `of_contrasts` on that of the contrasts.
pub fn probe(operator: &dyn Operator, index: usize, of_contrasts: bool) -> Lanczos {
    let mut random = Random::new(Random::new(SEED + index as u64).bits());
    let mut start = Vec::from_iter((0..operator.size()).map(|_| random.normal()));
    if of_contrasts {
        operator.remove_fixed(&mut start);
    }
    Lanczos::new(start, of_contrasts)
}

/// How many probes are needed, up to `most`, if `count` leave too great a `share` of a standard error.
pub fn more_probes(count: usize, most: usize, share: f64) -> Option<usize> {
    let needed = (count as f64 * (share / AIMED_ERROR_SHARE).powi(2)).min(most as f64);
    (share >= MOST_ERROR_SHARE && count < most).then_some(needed.ceil() as usize)
}

/// A weighted mean over the probes that is exact for some *controls*, whose means are known:
/// the regression estimator. Its weights do not depend on f, so the estimate of a derivative is the
/// derivative of the estimate.
#[derive(Clone)]
pub struct Average {
    pub weights: Vec<f64>,
    /// Orthonormal vectors that span the constant and the controls.
    basis: Vec<Vec<f64>>,
}

impl Average {
    /// Each control has its value for each probe, and its true mean.
    pub fn new(count: usize, controls: impl IntoIterator<Item = (Vec<f64>, f64)>) -> Self {
        let mut average = Self { weights: vec![0.0; count], basis: Vec::new() };
        for (values, mean) in [(vec![1.0; count], 1.0)].into_iter().chain(controls) {
            let mut direction = average.residuals(&average.residuals(&values));
            let length = dot(&direction, &direction).sqrt();
            let has_room = average.basis.len() * PROBES_PER_CONTROL <= count;
            if has_room && length > LEAST_SPREAD * dot(&values, &values).sqrt() {
                direction.iter_mut().for_each(|entry| *entry /= length);
                let missed = mean - average.of(&values);
                add_scaled(&mut average.weights, missed / length, &direction);
                average.basis.push(direction);
            }
        }
        average
    }

    pub fn of(&self, values: &[f64]) -> f64 {
        dot(&self.weights, values)
    }

    /// A vector whose length is the standard error of the mean of `values`, and which is linear in
    /// them. It is widened, so that three such errors cover what they would if they were known.
    pub fn errors(&self, values: &[f64]) -> Vec<f64> {
        let freedom = (values.len() - self.basis.len()) as f64;
        let student = 1.0 + 2.5 / freedom;
        let scale = student * (dot(&self.weights, &self.weights) / freedom).sqrt();
        self.residuals(values).into_iter().map(|residual| scale * residual).collect()
    }

    fn residuals(&self, values: &[f64]) -> Vec<f64> {
        let mut residuals = values.to_vec();
        for direction in &self.basis {
            let along = dot(direction, &residuals);
            add_scaled(&mut residuals, -along, direction);
        }
        residuals
    }
}

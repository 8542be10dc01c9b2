//! A Jacobian cannot resolve what is left to gain on a plateau, so work that meets one is done again
//! by differences of the log-likelihood itself.

use crate::domain::Domain;
use crate::precision::Accuracy;
use crate::problem::{Jacobians, Problem};
use crate::sqp::Fit;
use crate::thresholds::SMALL_GAIN;
use proflik_model::{Error, Result};

/// The others may inflate a parameter's standard error this much, whatever its radius.
const MOST_INFLATION: f64 = 100.0;

impl Problem<'_> {
    /// Does a job by Jacobians, and again by differences if that meets a plateau.
    pub fn minding_plateaus<T>(
        &mut self,
        mut job: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let usual = self.jacobians;
        if usual == Jacobians::Used {
            self.jacobians = Jacobians::UntilPlateau;
        }
        let mut outcome = job(self);
        if matches!(outcome, Err(Error::Plateau)) {
            self.jacobians = Jacobians::Unused;
            outcome = job(self);
        }
        self.jacobians = usual;
        outcome
    }
}

/// Fails if a careful fit by Jacobians is all but finished on a plateau, within such a job.
pub fn check_within_jacobian(problem: &Problem, fit: &Fit, accuracy: Accuracy) -> Result<()> {
    let is_minded = problem.jacobians == Jacobians::UntilPlateau && fit.jacobian.strong_count() > 0;
    let is_finished = accuracy > Accuracy::Rough && fit.gain < SMALL_GAIN;
    match is_minded && is_finished && fit.is_beyond_jacobian(problem.domain()) {
        true => Err(Error::Plateau),
        false => Ok(()),
    }
}

impl Fit {
    /// Turns the problem to differences for good if this maximum is on a plateau, and tells whether it did.
    pub fn gives_up_jacobians(&self, problem: &mut Problem) -> bool {
        let gives_up = problem.has_observations() && self.is_beyond_jacobian(problem.domain());
        if gives_up {
            problem.jacobians = Jacobians::Unused;
        }
        gives_up
    }

    /// Whether a parameter that is off its bounds trades off so fully against the others that the
    /// data do not hold it within its size or its radius, and this is not known to be a ridge.
    fn is_beyond_jacobian(&self, domain: &Domain) -> bool {
        let (variances, geometry) = (self.covariance_on_levels().diagonal(), &self.geometry);
        let held = |i: usize| {
            geometry.radius[i]
                .max(self.x[i].abs())
                .max(MOST_INFLATION * geometry.conditional_error(i))
        };
        let is_loose = |i: usize| domain.room(&self.x, i) > 0.0 && variances[i].sqrt() > held(i);
        !self.on_ridge && (0..variances.len()).any(is_loose)
    }
}

//! Curvature from the Jacobian of a model of observations, which costs as much as a gradient.

use super::{Curvature, Taken, Update, Updated};
use crate::linear::Matrix;
use crate::precision::{Accuracy, Precision};
use crate::problem::Problem;
use crate::sqp::gauss_newton::{adopt, measure};
use crate::sqp::Fit;
use crate::thresholds::SMALL_GAIN;
use proflik_model::Result;
use std::rc::Weak;

/// Gauss-Newton steps converge slowly where the residuals' curvature matters. They are given up once
/// more than this many have been predicted badly and have gained less than `SMALL_GAIN`.
const MOST_SURPRISES: usize = 6;

/// The share of its diagonal that is then added to the curvature.
const LEAST_CURVATURE: f64 = 1e-6;

#[derive(Default)]
pub struct GaussNewton {
    /// How many steps near the optimum have been predicted badly.
    surprises: usize,
}

impl Curvature for GaussNewton {
    fn update(
        &mut self,
        problem: &mut Problem,
        fit: &mut Fit,
        _: Update,
    ) -> Result<Option<Updated>> {
        let Some(expanded) = measure(problem, fit)? else { return Ok(None) };
        fit.measured_at = Some(fit.x.clone());
        let flat = adopt(fit, expanded);
        Ok(Some(Updated { is_fresh: true, verifies: true, upward: None, flat }))
    }

    fn plan(&mut self, _fit: &Fit, step: &Taken) -> Option<Update> {
        self.surprises += usize::from(step.is_surprise && step.gain < SMALL_GAIN);
        (self.surprises <= MOST_SURPRISES).then_some(Update::Curvature)
    }

    fn tolerance(&self, precision: Precision, accuracy: Accuracy) -> f64 {
        precision.last_step(accuracy)
    }

    fn converges_at_once(&self) -> bool {
        true
    }

    /// This model fails by the bend of the valley, which changes slowly.
    fn next_trust(&self, trust: f64, used: f64, length: f64) -> f64 {
        if length < 1.0 {
            used
        } else {
            2.0 * trust
        }
    }

    /// The information's flat directions would make the steps of differences far too long.
    fn give_way(&self, fit: &mut Fit) -> bool {
        let geometry = &mut fit.geometry;
        let least =
            geometry.curvature.diagonal() * LEAST_CURVATURE + geometry.radius.map(|r| r.powi(-2));
        geometry.curvature += Matrix::from_diagonal(&least);
        fit.jacobian = Weak::new();
        true
    }

    fn measurement(&self) -> &'static str {
        "measure Jacobian"
    }
}

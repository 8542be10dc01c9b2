//! Where a fit's quadratic model comes from. The solver never asks which source it has.

mod convex;
mod differences;
mod hessian;
mod information;
mod jacobian;

pub use convex::mended;
pub use differences::Differences;

use super::fit::Fit;
use crate::linear::Vector;
use crate::precision::{Accuracy, Precision};
use crate::problem::Problem;

use crate::thresholds::FEW_PARAMETERS;
use information::Information;
use jacobian::GaussNewton;
use proflik_model::{Derivatives, Result};

/// A step that was cut to less than this share shrinks the trust region.
const DEEP_CUT: f64 = 0.3;

/// How the next iteration updates the model.
#[derive(Clone, Copy, PartialEq)]
pub enum Update {
    /// The slopes that were seen in finding the scales will do for a first step.
    None,
    Secant,
    /// Central gradients, under curvature that was measured a very short step ago.
    Gradients,
    Curvature,
    /// Fresh information, corrected by the last step because it predicted that step badly.
    Corrected,
}

/// What an update has found.
#[derive(Default)]
pub struct Updated {
    /// Whether the curvature was measured at this point.
    pub is_fresh: bool,
    /// Whether a vanishing gradient now proves an optimum.
    pub verifies: bool,
    /// A direction in which the log-likelihood curves upward.
    pub upward: Option<Vector>,
    /// One in which the model cannot tell a ridge from a saddle.
    pub flat: Option<Vector>,
}

/// How a step went.
pub struct Taken {
    pub predicted: f64,
    pub gain: f64,
    pub is_surprise: bool,
    pub has_failed: bool,
    pub must_verify: bool,
}

pub trait Curvature {
    /// Gives the fit its gradients and curvature. `None` if this source cannot.
    fn update(
        &mut self,
        problem: &mut Problem,
        fit: &mut Fit,
        update: Update,
    ) -> Result<Option<Updated>>;

    /// The update that a step calls for. `None` if this source leads no further.
    fn plan(&mut self, fit: &Fit, step: &Taken) -> Option<Update>;

    /// The predicted gain that a finished fit may leave behind.
    fn tolerance(&self, precision: Precision, accuracy: Accuracy) -> f64 {
        precision.tolerance(accuracy)
    }

    /// Whether a step that gains as predicted leaves only a small share of that gain behind.
    fn converges_at_once(&self) -> bool {
        false
    }

    /// The share of the radius for the next step, after one that `used` a share of it and was cut to
    /// a `length`.
    fn next_trust(&self, trust: f64, used: f64, length: f64) -> f64 {
        if length < DEEP_CUT {
            2.0 * used
        } else {
            4.0 * trust
        }
    }

    /// Readies the fit for differences, if they may succeed where this source has failed.
    fn give_way(&self, _fit: &mut Fit) -> bool {
        false
    }

    /// What the table of iterations calls a fresh measurement.
    fn measurement(&self) -> &'static str {
        "measure curvature"
    }
}

/// The cheapest source that the model offers.
pub fn source_for(problem: &mut Problem, fit: &Fit) -> Box<dyn Curvature> {
    let is_closed = fit.levels.iter().all(|level| problem.has_closed_form(level.subject));
    let is_informed = problem.derivatives() == Derivatives::GradientAndInformation;
    if problem.has_observations() && !fit.x.is_empty() {
        Box::<GaussNewton>::default()
    } else if is_informed && (is_closed || fit.x.len() <= FEW_PARAMETERS) {
        Box::new(Information)
    } else {
        Box::<Differences>::default()
    }
}

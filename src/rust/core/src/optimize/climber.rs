//! What a fit is asked for, and what it remembers between iterations.

use super::linear::Vector;
use super::state::{Outcome, State};
use super::surface::Surface;
use proflik_model::Derivatives;

/// Beyond this many parameters, differencing a whole Hessian to vouch for each end costs too much.
pub(super) const MOST_VERIFIED: usize = 40;

#[derive(Clone, Copy)]
pub struct Goal<'k> {
    /// Whether the quantity is held at the state's `q`.
    pub constrained: bool,
    /// The gain in log-likelihood that may be left behind.
    pub tolerance: f64,
    pub verify: bool,
    /// The log-likelihood that matters. Far from it, a rough answer will do.
    pub aim: Option<f64>,
    /// The parameters' scales for a search without derivatives. `None` gives up at a stall instead.
    pub fallback: Option<&'k Vector>,
    /// The greatest log-likelihood found so far. Nothing below it shows the model to be unbounded.
    pub record: f64,
    /// Optima already found. The fit stops as soon as it nears one.
    pub known: &'k [State],
}

/// What the next iteration does about derivatives, or why there is none.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Next {
    Secant,
    /// Central gradients, under curvature measured a very short step ago.
    Confirm,
    Refresh,
    /// Fresh information, corrected by the last step because it predicted that step badly.
    Correct,
    Stalled,
    Done(Outcome),
}

pub(super) struct Climber<'s, 'a, 'k> {
    pub surface: &'s mut Surface<'a>,
    pub state: State,
    pub goal: Goal<'k>,
    /// Whether the model's information makes fresh curvature free.
    pub informed: bool,
    /// The share of the reach that the next step may use.
    pub radius: f64,
    /// Iterations since the curvature was measured.
    pub age: usize,
    /// Iterations in all.
    pub steps: usize,
    /// Steps in a row that gained next to nothing of what fresh curvature promised.
    pub strikes: usize,
    /// What the last four steps gained, the latest last.
    pub gains: [f64; 4],
}

impl<'s, 'a, 'k> Climber<'s, 'a, 'k> {
    pub fn new(surface: &'s mut Surface<'a>, state: State, goal: Goal<'k>) -> Self {
        let informed = surface.derivatives() == Derivatives::GradientAndInformation
            && (!goal.constrained || state.x.len() <= 12 || surface.ratio().is_some());
        Self {
            surface,
            state,
            goal,
            informed,
            radius: 1.0,
            age: 0,
            steps: 0,
            strikes: 0,
            gains: [0.0; 4],
        }
    }

    pub fn latest_gain(&self) -> f64 {
        self.gains[3]
    }

    pub fn distance_from_aim(&self) -> f64 {
        self.goal.aim.map_or(0.0, |aim| (self.state.loglik + self.state.gain - aim).abs().min(1.0))
    }

    pub fn strict_tolerance(&self) -> f64 {
        self.goal.tolerance.max(self.state.resolution())
    }

    pub fn tolerance(&self) -> f64 {
        self.strict_tolerance().max(3e-3 * self.distance_from_aim().powi(2))
    }

    pub fn must_verify(&self) -> bool {
        let affordable = !self.goal.constrained || self.state.x.len() <= MOST_VERIFIED;
        self.goal.verify && affordable && self.distance_from_aim() < 1e-3 + 10.0 * self.state.noise
    }
}

//! What a fit does when fresh derivatives lead nowhere. The cause is an unbounded likelihood, noise,
//! a kink, or the edge of a region where the model is undefined.

use super::direct;
use super::fit::Fit;
use super::goal::{Goal, Stop};
use super::gradients::differentiate;
use super::noise::{is_noisy_beyond, measure_noise};
use super::plateau::is_cancellation;
use super::stopping::{Decision, Progress};
use crate::linear::{Matrix, Vector};
use crate::precision::Accuracy;
use crate::problem::Problem;
use crate::thresholds::{CLEAR_CHANGE, ON_SLOPES, UNIT_LOSS};
use proflik_model::{Derivatives, Result};

/// A fit runs away if it is this far above the record and still gains `UNIT_LOSS` in a few steps,
/// after a width has shrunk or a radius has grown by these factors.
const RUNAWAY_LEAD: f64 = 3.0;
const RUNAWAY_SCALES: (f64, f64) = (1e-9, 1e15);

pub struct Stalls<'k> {
    goal: Goal<'k>,
    first_widths: Vector,
    /// What the last few steps gained, the latest first.
    gains: [f64; 4],
}

impl<'k> Stalls<'k> {
    pub fn new(fit: &Fit, goal: Goal<'k>) -> Self {
        Self { goal, first_widths: fit.geometry.widths(), gains: [0.0; 4] }
    }

    pub fn note_gain(&mut self, gain: f64) {
        self.gains.rotate_right(1);
        self.gains[0] = gain;
    }

    /// `repeated` tells whether several steps failed, or only the last.
    pub fn recover(
        &mut self,
        problem: &mut Problem,
        fit: &mut Fit,
        progress: Progress,
        repeated: bool,
    ) -> Result<Decision> {
        self.check_bounded(problem, fit)?;
        let predicted = std::mem::take(&mut fit.gain);
        let exact = problem.derivatives() != Derivatives::None;
        if exact && !repeated && predicted < fit.precision().tie() {
            return Ok(Decision::Stop(Stop::Verified));
        }
        let noise = measure_noise(problem, fit)?;
        if (4.0 * fit.noise..CLEAR_CHANGE).contains(&noise)
            && noise > 0.0
            && is_noisy_beyond(problem, fit)?
        {
            fit.noise = noise;
            return Ok(Decision::Remeasure);
        }
        if progress.is_lost_in_noise() {
            return Ok(Decision::Stop(Stop::Verified));
        }
        self.search_directly(problem, fit, Progress { gain: 0.0, ..progress })
    }

    /// Fails if the fit still gains in earnest after its scales have changed beyond all reason.
    pub fn check_bounded(&self, problem: &mut Problem, fit: &Fit) -> Result<()> {
        let extreme = |i: usize| {
            fit.geometry.width(i) < RUNAWAY_SCALES.0 * self.first_widths[i]
                || fit.geometry.radius[i] > RUNAWAY_SCALES.1 * self.first_widths[i]
        };
        let recent: f64 = self.gains.iter().sum();
        // The way out of a dreadful start also gains much, but by shrinking a huge deficit.
        let recovering = -fit.loglik > 1e3 && recent > -0.01 * fit.loglik;
        let rising = fit.loglik > self.goal.record + RUNAWAY_LEAD && recent > UNIT_LOSS;
        let runs_away = rising && !recovering && (0..fit.x.len()).any(extreme);
        let lead = fit.loglik - self.goal.record;
        match runs_away && (fit.levels.is_empty() || !is_cancellation(problem, &fit.x, lead)?) {
            true => Err(problem.unbounded(&fit.x)),
            false => Ok(()),
        }
    }

    /// Finishes without derivatives.
    fn search_directly(
        &mut self,
        problem: &mut Problem,
        fit: &mut Fit,
        progress: Progress,
    ) -> Result<Decision> {
        (fit.gain, problem.highest_stall) = (0.0, problem.highest_stall.max(fit.loglik));
        let Some(usual) = self.goal.fallback else { return Ok(Decision::Stop(Stop::Unfinished)) };
        let widths = direct::measure_widths(problem, fit, usual)?;
        let confirm =
            self.goal.accuracy >= Accuracy::End && progress.distance_from_aim() < ON_SLOPES;
        let (point, settled) = direct::maximise_loglik(problem, fit, &widths, confirm)?;
        let gain = point.loglik - fit.loglik;
        fit.move_to(point);
        // What was measured across a kink or an edge is no guide to anything.
        fit.geometry.curvature = Matrix::from_diagonal(&widths.map(|width| width.powi(-2)));
        (fit.measured_at, fit.geometry.pivots, self.gains) = (None, None, [0.0; 4]);
        differentiate(problem, fit, None, true)?;
        Ok(match settled {
            true if gain > CLEAR_CHANGE => Decision::Remeasure,
            true => Decision::Stop(Stop::DerivativeFree),
            false => Decision::Stop(Stop::Unfinished),
        })
    }
}

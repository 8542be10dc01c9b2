//! Follows one parameter's profile from an optimum in short steps, to find the optima beside it.

use super::fit::Fit;
use super::goal::Goal;
use super::held::{hold_parameter, move_held};
use super::plateau::has_run_out;
use crate::linear::Vector;
use crate::problem::Problem;
use crate::thresholds::VALLEY_DEPTH;
use proflik_model::Result;

/// The first step in standard errors, and the factor by which steps grow, where the log-likelihood
/// is smooth and where it has kinks.
const SMOOTH_PACE: (f64, f64) = (0.3, 1.6);
const KINKED_PACE: (f64, f64) = (0.04, 1.35);
const MOST_STEPS: usize = 20;

/// A step across kinks is halved, at most so often, if it moves the fit by this many standard errors.
const MOST_HALVINGS: usize = 2;
const LONGEST_STRIDE: f64 = 30.0;

/// A step at whose end a profile falls this many times as fast as on average may have passed a
/// peak. On a parabola the ratio is at most 2.
const SUSPECT_FALL: f64 = 2.5;

#[derive(Clone)]
pub struct Traverse {
    pub index: usize,
    pace: (f64, f64),
    /// Values to be visited however deep the valley before them, in increasing order.
    stations: Vec<f64>,
}

impl Traverse {
    pub fn smooth(index: usize) -> Self {
        Self { index, pace: SMOOTH_PACE, stations: Vec::new() }
    }

    pub fn across_kinks(index: usize, stations: Vec<f64>) -> Self {
        Self { index, pace: KINKED_PACE, stations }
    }

    /// A point with this parameter at each of its stations in turn.
    pub fn points_from<'t>(&'t self, x: &'t Vector) -> impl Iterator<Item = Vector> + 't {
        self.stations.iter().map(|&station| {
            x.map_with_location(|i, _, x| if i == self.index { station } else { x })
        })
    }

    /// The fits beside each other peak of the profile, on the optimum's levels and otherwise free.
    pub fn leads(&self, problem: &mut Problem, optimum: &Fit, goal: Goal) -> Result<Vec<Fit>> {
        let (fit, index) = (optimum.warm_start(), self.index);
        let error = fit.covariance_on_levels()[(index, index)].sqrt();
        let first = self.pace.0 * error.min(fit.geometry.marginal_widths()[index]);
        let origin = hold_parameter(problem, fit.clone(), index)?;
        let mut peaks = self.follow(problem, &origin, -first, goal)?;
        peaks.extend(self.follow(problem, &origin, first, goal)?);
        peaks.retain(|(peak, _)| peak.loglik > optimum.loglik - 2.0 * VALLEY_DEPTH);
        let lead = |(peak, step): (Fit, f64)| {
            // A longer first step could leap back over the valley.
            let mut lead = peak.warm_start().clone().released().cautious();
            lead.geometry.radius[index] = lead.geometry.radius[index].min(step.abs() / 3.0);
            lead
        };
        Ok(peaks.into_iter().map(lead).collect())
    }

    /// The fit at a value, or short of it where the other parameters move so far that a peak may lie
    /// between two stations.
    fn step(
        &self,
        problem: &mut Problem,
        held: &Fit,
        mut value: f64,
        least: f64,
        goal: Goal,
    ) -> Result<Option<Fit>> {
        let mut next = move_held(problem, held, (self.index, value), least, goal)?;
        for _ in (0..MOST_HALVINGS)
            .filter(|_| self.pace == KINKED_PACE && !problem.stepped.contains(&self.index))
            .collect::<Vec<_>>()
        {
            let may_hide_peak = |next: &Fit| {
                next.loglik.max(held.loglik) > least - VALLEY_DEPTH / 2.0
                    && next.distance_squared(&held.x).max(held.distance_squared(&next.x))
                        > LONGEST_STRIDE.powi(2)
            };
            if !next.as_ref().is_some_and(may_hide_peak) {
                break;
            }
            value = value.midpoint(held.value());
            next = move_held(problem, held, (self.index, value), least, goal)?.or(next);
        }
        Ok(next)
    }

    /// The peaks on one side, each with the step that was taken there.
    fn follow(
        &self,
        problem: &mut Problem,
        origin: &Fit,
        mut step: f64,
        goal: Goal,
    ) -> Result<Vec<(Fit, f64)>> {
        let (index, least) = (self.index, origin.loglik - VALLEY_DEPTH);
        let ((lower, upper), gap) =
            (problem.domain().bounds(index), origin.precision().branch_gap());
        let (mut held, mut peaks, mut was_rising) = (origin.clone(), Vec::new(), false);
        for _ in 0..MOST_STEPS + self.stations.len() {
            let (from, is_far) = (held.value(), has_run_out(problem, &held.x, index, 0.5));
            // What has run out comes back by halves.
            if is_far && step / from < -0.5 {
                step = -from / 2.0;
            }
            let ahead =
                self.stations.iter().copied().filter(|station| (station - from) * step > 0.0);
            let stride = (held.loglik >= least).then_some((from + step).clamp(lower, upper));
            let nearest =
                ahead.chain(stride).min_by(|a, b| (a - from).abs().total_cmp(&(b - from).abs()));
            let Some(value) = nearest.filter(|&value| value != from) else { break };
            let Some(next) = self.step(problem, &held, value, least, goal)? else { break };
            let value = next.value();
            let slope =
                if next.stop.is_smooth() { next.multiplier() * (value - from) } else { 0.0 };
            let rise = next.loglik - held.loglik;
            let is_rising = slope > gap || (rise > gap && slope > -gap);
            let is_bent =
                self.pace == KINKED_PACE && slope < SUSPECT_FALL * rise - gap && slope < -gap;
            // A profile that rises at both ends of a step, and yet has fallen, has passed a peak
            // too.
            if (!is_rising && (was_rising || rise > gap)) || (was_rising && rise < -gap) {
                peaks.push((
                    if rise > 0.0 { next.clone() } else { held },
                    step.abs().min((value - from).abs()),
                ));
            } else if is_bent && !is_rising && next.loglik > least {
                peaks.push((next.clone(), step));
            }
            (held, was_rising) = (next, is_rising);
            if is_far && step / value > 0.2 && rise.abs() < gap && self.stations.is_empty() {
                break;
            }
            // Curvature that was measured across a kink makes the standard error far too small.
            let is_early = (origin.loglik - held.loglik).abs() < self.pace.0.powi(2) / 4.0;
            if Some(value) == stride {
                step *= if is_early { 3.0 } else { self.pace.1 };
            }
        }
        peaks.extend(was_rising.then_some((held, step)));
        Ok(peaks)
    }
}

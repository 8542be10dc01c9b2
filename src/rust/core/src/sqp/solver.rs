//! The iterations of a fit: update the model, solve it for a step, and search along that.
//!
//! Every iterate lies in the domain and on the level sets.

use super::chord::chord_steps;
use super::curvature::{source_for, Curvature, Differences, Taken, Update, Updated};
use super::finish::{escape, polish};
use super::fit::Fit;
use super::goal::{Goal, Stop};
use super::line_search::{line_search, AS_PREDICTED};
use super::newton::newton_step;
use super::plateau::{check_within_jacobian, WarmStart};
use super::quadratic::Solution;
use super::stall::Stalls;
use super::stopping::{Decision, Progress};
use crate::linear::HUGE;
use crate::precision::Accuracy;
use crate::problem::Problem;
use crate::thresholds::{BASIN_DEPTH, MOST_TRIES};
use crate::trace::Iteration;
use proflik_model::{watch, Derivatives, Result};

/// Iterations that a fit may take: a base, and more for each parameter.
const PATIENT_LIMIT: (usize, usize) = (300, 10);
const HASTY_LIMIT: (usize, usize) = (50, 3);

/// Beyond this many parameters, differencing a whole Hessian to vouch for each end costs too much.
const MOST_VERIFIED: usize = 40;

/// A step that gains or goes less than this share of the model's is a failure, and `MOST_TRIES`
/// of them in a row are a stall.
const FAILED_SHARE: f64 = 1e-2;

/// The trust region shrinks to no less than this share of the radius.
const LEAST_TRUST: f64 = 1e-6;

/// A Newton step gains twice its prediction if the log-likelihood is straight. With this multiple,
/// it may be straight along half of the step, where any gain could be left.
const NO_BEND: f64 = 1.5;

enum Next {
    Iterate(Update),
    Stall,
    Stop(Stop),
}

struct Solver<'s, 'a, 'k> {
    problem: &'s mut Problem<'a>,
    fit: Fit,
    goal: Goal<'k>,
    source: Box<dyn Curvature>,
    /// The share of the radius that the next step may use.
    trust: f64,
    failures: usize,
    stalls: Stalls<'k>,
    warm_start: WarmStart,
}

/// Maximises the log-likelihood from a fit's point, on its levels.
pub fn maximise(problem: &mut Problem, fit: Fit, goal: Goal) -> Result<Fit> {
    let (base, each) = if goal.fallback.is_some() { PATIENT_LIMIT } else { HASTY_LIMIT };
    let limit = base + each * fit.x.len();
    let mut solver = Solver::new(problem, fit, goal);
    let mut update = solver.set_out()?;
    for number in 1..=limit {
        watch::checkpoint()?;
        let updated = solver.update_model(update)?;
        let newton = solver.newton_step();
        check_within_jacobian(solver.problem, &solver.fit, goal.accuracy)?;
        let next = match solver.progress().decide(updated.verifies) {
            Decision::Step => solver.take_step(&newton, updated.is_fresh)?,
            Decision::Stop(stop) => solver.conclude(stop, &newton, updated)?,
            remeasure => remeasure.into(),
        };
        let next = if matches!(next, Next::Stall) { solver.recover()? } else { next };
        solver.record(number, newton.gain, &next);
        match next {
            Next::Iterate(following) => update = following,
            Next::Stop(stop) => return solver.finish(stop),
            Next::Stall => break,
        }
    }
    solver.stalls.check_bounded(solver.problem, &solver.fit)?;
    solver.fit.gain = 0.0;
    solver.finish(Stop::Unfinished)
}

/// The fit with fresh curvature, and with the gain that a step would make. `None` on a saddle.
pub fn appraise(problem: &mut Problem, fit: Fit) -> Result<Option<Fit>> {
    let goal = Goal::plain(Accuracy::End, fit.loglik);
    let mut solver = Solver::new(problem, fit, goal);
    let updated = solver.update_model(Update::Curvature)?;
    let gain = solver.newton_step().gain;
    solver.record(1, gain, &Next::Stop(Stop::Verified));
    updated.upward.is_none().then(|| solver.finish(Stop::Verified)).transpose()
}

fn can_verify(problem: &Problem, fit: &Fit) -> bool {
    fit.x.len() <= MOST_VERIFIED
        || problem.derivatives() != Derivatives::None
        || fit.levels.is_empty()
}

impl Fit {
    /// Whether the fit has been checked as well as the size of the problem allows.
    pub fn is_vouched_for(&self, problem: &Problem) -> bool {
        matches!(self.stop, Stop::Verified | Stop::DerivativeFree)
            || (self.stop == Stop::Converged && !can_verify(problem, self))
    }
}

impl From<Decision> for Next {
    fn from(decision: Decision) -> Self {
        match decision {
            Decision::Step | Decision::Remeasure => Self::Iterate(Update::Curvature),
            Decision::Stop(stop) => Self::Stop(stop),
        }
    }
}

impl<'s, 'a, 'k> Solver<'s, 'a, 'k> {
    fn new(problem: &'s mut Problem<'a>, fit: Fit, goal: Goal<'k>) -> Self {
        let (source, stalls) = (source_for(problem, &fit), Stalls::new(&fit, goal));
        let warm_start = WarmStart::default();
        Self { problem, fit, goal, source, trust: 1.0, failures: 0, stalls, warm_start }
    }

    /// A gain that the model's own information predicts is trustworthy. So a curve needs less margin, and only
    /// an exact fit takes the step that is too small to test.
    fn is_informed(&self) -> bool {
        self.problem.derivatives() == Derivatives::GradientAndInformation
            && !self.problem.has_exact_jacobian()
    }

    fn progress(&self) -> Progress {
        let (fit, accuracy) = (&self.fit, self.goal.accuracy);
        let tolerance = self.source.tolerance(fit.precision(), accuracy);
        Progress {
            accuracy,
            precision: fit.precision(),
            lead: self.goal.aim.map(|aim| fit.loglik - aim),
            gain: fit.gain,
            strict_tolerance: match accuracy {
                Accuracy::Curve if self.is_informed() => fit.precision().tie().max(tolerance),
                _ => tolerance,
            },
            can_verify: can_verify(self.problem, fit),
            carried: fit.geometry.carried,
        }
    }

    /// Takes what a neighbour's Jacobian has to give, and chooses the first update.
    fn set_out(&mut self) -> Result<Update> {
        let least = self.progress().tolerance();
        let point = chord_steps(self.problem, &self.fit, self.fit.point(), least)?;
        if point.x != self.fit.x {
            self.fit.move_to(point);
        }
        let fit = &self.fit;
        let is_new = fit.levels.is_empty()
            && fit.stop == Stop::Unfinished
            && fit.measured_at.as_ref() == Some(&fit.x);
        // A fit that begins at its aim is the one that will be verified.
        Ok(match (self.goal.aim.is_some() && self.progress().must_verify(), is_new) {
            (true, _) => Update::Curvature,
            (_, true) => Update::None,
            _ => Update::Secant,
        })
    }

    fn update_model(&mut self, update: Update) -> Result<Updated> {
        match self.source.update(self.problem, &mut self.fit, update)? {
            Some(updated) => Ok(updated),
            None => {
                self.turn_to_differences();
                self.update_model(Update::Curvature)
            }
        }
    }

    /// Tells whether that is any change.
    fn turn_to_differences(&mut self) -> bool {
        let turns = self.source.give_way(&mut self.fit);
        if turns {
            (self.source, self.failures, self.trust) = (Box::<Differences>::default(), 0, 1.0);
            self.stalls = Stalls::new(&self.fit, self.goal);
        }
        turns
    }

    fn newton_step(&mut self) -> Solution {
        let solution = newton_step(self.problem.domain(), &mut self.fit, self.trust);
        // A small gain must not be due to a small trust region.
        if self.trust < 1.0 && self.progress().is_small() {
            self.trust = 1.0;
            return self.newton_step();
        }
        solution
    }

    fn take_step(&mut self, newton: &Solution, is_fresh: bool) -> Result<Next> {
        let Some(accepted) = line_search(self.problem, &self.fit, &newton.step, newton.gain)?
        else {
            return Ok(if is_fresh { Next::Stall } else { Next::Iterate(Update::Curvature) });
        };
        let (progress, fit) = (self.progress(), &mut self.fit);
        let used = (&accepted.point.x - &fit.x).component_div(&fit.geometry.radius).amax();
        self.trust =
            self.source.next_trust(self.trust, used, accepted.length).clamp(LEAST_TRUST, 1.0);
        let share = (accepted.point.loglik - fit.loglik) / newton.gain;
        let point = chord_steps(self.problem, fit, accepted.point, progress.tolerance())?;
        let (gain, is_surprise) = (point.loglik - fit.loglik, (share - 1.0).abs() > AS_PREDICTED);
        let is_last =
            !is_surprise && self.source.converges_at_once() && progress.may_end_with(gain);
        self.warm_start.consider(fit, &newton.step, gain);
        if is_last {
            fit.score -= &fit.geometry.curvature * &newton.step;
        }
        fit.geometry.pivots = None;
        fit.move_to(point);
        self.stalls.note_gain(gain);
        let has_failed = share.min(accepted.length) < FAILED_SHARE;
        self.failures = if has_failed { self.failures + 1 } else { 0 };
        let must_verify = self.progress().must_verify();
        let step = Taken { predicted: newton.gain, gain, is_surprise, has_failed, must_verify };
        let is_stuck = self.failures >= MOST_TRIES || self.fit.x.amax() > HUGE;
        let is_known = |known: &Fit| known.has_in_basin(&self.fit, BASIN_DEPTH);
        Ok(match self.source.plan(&self.fit, &step).filter(|_| !is_stuck) {
            _ if self.goal.known.iter().any(is_known) => Next::Stop(Stop::Merged),
            None => Next::Stall,
            Some(_) if is_last => Next::Stop(Stop::Rough),
            Some(update) => Next::Iterate(update),
        })
    }

    /// The model promises no more. Looks for a way off a saddle, then takes the last step.
    fn conclude(&mut self, stop: Stop, newton: &Solution, updated: Updated) -> Result<Next> {
        let progress = self.progress();
        let least_polished = if self.is_informed() { Accuracy::Exact } else { Accuracy::Curve };
        let (problem, fit) = (&mut *self.problem, &mut self.fit);
        let direction = updated.upward.or(updated.flat.filter(|_| progress.must_verify()));
        if escape(problem, fit, direction, progress.tolerance())? {
            return Ok(Next::Iterate(Update::Curvature));
        }
        let before = fit.loglik;
        if stop != Stop::Rough && progress.accuracy >= least_polished {
            polish(problem, fit, &newton.step)?;
        }
        // A last step that gains more than it promised was not the last.
        let (gain, precision) = (fit.loglik - before, fit.precision());
        let is_surprise = gain > ((1.0 + AS_PREDICTED) * newton.gain).max(precision.tie());
        // One that shows no bend at all was cut short by curvature that is out of date.
        let is_straight = gain > (NO_BEND * newton.gain).max(precision.margin() / 2.0);
        let goes_on = (is_straight && !updated.verifies && progress.can_verify)
            || (is_surprise && self.turn_to_differences());
        Ok(if goes_on { Next::Iterate(Update::Curvature) } else { Next::Stop(stop) })
    }

    fn recover(&mut self) -> Result<Next> {
        let progress = self.progress();
        if !progress.is_lost_in_noise() && self.turn_to_differences() {
            return Ok(Next::Iterate(Update::Curvature));
        }
        let repeated = std::mem::take(&mut self.failures) > 0;
        self.trust = 1.0;
        Ok(self.stalls.recover(self.problem, &mut self.fit, progress, repeated)?.into())
    }

    fn record(&mut self, number: usize, predicted_gain: f64, next: &Next) {
        let evaluations = self.problem.evaluations();
        let trace = &mut self.problem.trace;
        let Some(rows) = &mut trace.rows else { return };
        let outcome = match next {
            Next::Iterate(Update::Secant) => "secant update",
            Next::Iterate(Update::Gradients) => "confirm gradient",
            Next::Iterate(_) | Next::Stall => self.source.measurement(),
            Next::Stop(stop) => stop.name(),
        };
        let (phase, term, value, loglik) =
            (trace.phase, trace.term, self.fit.value(), self.fit.loglik);
        rows.push(Iteration {
            phase,
            term,
            number,
            evaluations,
            value,
            loglik,
            predicted_gain,
            outcome,
        });
    }

    fn finish(self, stop: Stop) -> Result<Fit> {
        self.problem.report(&self.fit.x);
        let warm_start =
            self.warm_start.before(self.problem, &self.fit)?.or(self.fit.warm_start.clone());
        Ok(Fit { stop, warm_start, ..self.fit })
    }
}

//! The iterations of a fit: update the model, solve it for a step, and search along that.
//!
//! Every iterate lies in the domain and on the level sets. Curvature is carried by secant updates,
//! and measured afresh when it predicts badly or must vouch for a result.

use super::chord::chord_steps;
use super::curvature::{measure_curvature, LagrangianGradient};
use super::fit::Fit;
use super::goal::{Goal, Stop};
use super::gradients::measure_gradients;
use super::iterates::{has_met_plateau, Iterates};
use super::line_search::{line_search, Accepted, AS_PREDICTED};
use super::newton::newton_step;
use super::quadratic::Solution;
use super::stopping::{Conclusion, CurvatureSource, Stopping};
use super::warm_start::WarmStart;
use crate::heuristic::Heuristic;
use crate::linear::{Vector, HUGE};
use crate::precision::Accuracy;
use crate::problem::Problem;
use crate::trace::Iteration;
use proflik_model::{watch, Derivatives, Error, Result};

/// Iterations that a fit may take: a base, and more for each parameter.
const PATIENT_LIMIT: (usize, usize) = (300, 10);
const HASTY_LIMIT: (usize, usize) = (50, 3);

/// Up to this many parameters, second differences of a quantity are cheap enough for every step.
const FEW_PARAMETERS: usize = 12;

/// Below this predicted gain, a Newton step is expected to be the last.
const NEAR_OPTIMUM: f64 = 1e-4;

/// A step that gains or goes less than this share of the model's is a failure, and `MOST_FAILURES`
/// of them in a row are a stall.
const FAILED_SHARE: f64 = 1e-2;
const MOST_FAILURES: usize = 4;

/// A step that was cut to less than this share shrinks the trust region, to no less than
/// `LEAST_TRUST` of the radius.
const DEEP_CUT: f64 = 0.3;
const LEAST_TRUST: f64 = 1e-6;

/// How deep an iterate may lie in a known optimum's basin, and be taken to lead there.
const BASIN_DEPTH: f64 = 1.0;

/// How the next iteration updates the model.
#[derive(Clone, Copy, PartialEq)]
enum Update {
    /// The slopes that were seen in finding the scales will do for a first step.
    None,
    Secant,
    /// Central gradients, under curvature that was measured a very short step ago.
    Gradients,
    Curvature,
    /// Fresh information, corrected by the last step because it predicted that step badly.
    Corrected,
}

enum Next {
    Iterate(Update),
    Stall,
    Stop(Stop),
}

struct SqpSolver<'s, 'a, 'k> {
    problem: &'s mut Problem<'a>,
    fit: Fit,
    goal: Goal<'k>,
    source: CurvatureSource,
    iterates: Iterates,
    /// The share of the radius that the next step may use.
    trust: f64,
    /// Iterations since the curvature was measured.
    age: usize,
    failures: usize,
    stopping: Stopping<'k>,
    warm_start: WarmStart,
}

/// Maximises the log-likelihood from a fit's point, on its levels.
pub fn maximise(problem: &mut Problem, fit: Fit, goal: Goal) -> Result<Fit> {
    let (base, each) = if goal.fallback.is_some() { PATIENT_LIMIT } else { HASTY_LIMIT };
    let limit = base + each * fit.x.len();
    let mut solver = SqpSolver::new(problem, fit, goal);
    if solver.source == CurvatureSource::Jacobian {
        let least = solver.stopping.tolerance(&solver.fit);
        let point = chord_steps(solver.problem, &solver.fit, solver.fit.point(), least)?;
        if point.x != solver.fit.x {
            solver.fit.move_to(point);
        }
    }
    // A fit that begins at its aim is the one that will be verified.
    let at_aim = goal.aim.is_some() && solver.stopping.must_verify(&solver.fit);
    let is_new = solver.fit.levels.is_empty()
        && solver.fit.stop == Stop::Unfinished
        && solver.fit.measured_at.as_ref() == Some(&solver.fit.x);
    let mut update = match (at_aim, is_new) {
        (true, _) => Update::Curvature,
        (_, true) => Update::None,
        _ => Update::Secant,
    };
    for number in 1..=limit {
        watch::checkpoint()?;
        let fresh = solver.source != CurvatureSource::Differences || update == Update::Curvature;
        let escape = solver.update_model(update, fresh)?;
        let newton = solver.newton_step();
        if solver.source == CurvatureSource::Jacobian
            && has_met_plateau(solver.problem, &solver.fit, goal.accuracy)
        {
            return Err(Error::Plateau);
        }
        let next = if solver.stopping.is_small(&solver.fit) {
            let vouched = (fresh && update != Update::Corrected)
                || solver.source == CurvatureSource::Jacobian
                || update == Update::Gradients;
            let (problem, fit) = (&mut *solver.problem, &mut solver.fit);
            solver.stopping.conclude(problem, fit, &newton.step, escape, vouched)?.into()
        } else {
            solver.take_step(&newton, fresh)?
        };
        let next = match next {
            Next::Stall
                if solver.source == CurvatureSource::Jacobian
                    && !solver.stopping.is_lost_in_noise(&solver.fit) =>
            {
                solver.use_differences()
            }
            Next::Stall => solver.recover()?,
            other => other,
        };
        solver.record(number, newton.gain, &next);
        match next {
            Next::Iterate(following) => update = following,
            Next::Stop(stop) => return Ok(solver.finish(stop)),
            Next::Stall => break,
        }
    }
    solver.stopping.check_bounded(solver.problem, &solver.fit)?;
    solver.fit.gain = 0.0;
    Ok(solver.finish(Stop::Unfinished))
}

/// The fit with fresh curvature, and with the gain that a step would make. `None` on a saddle.
pub fn appraise(problem: &mut Problem, fit: Fit) -> Result<Option<Fit>> {
    let (accuracy, record) = (Accuracy::End, fit.loglik);
    let goal = Goal { accuracy, aim: None, fallback: None, record, known: &[] };
    let mut solver = SqpSolver::new(problem, fit, goal);
    let escape = solver.update_model(Update::Curvature, true)?;
    let gain = solver.newton_step().gain;
    solver.record(1, gain, &Next::Stop(Stop::Verified));
    let is_saddle = escape.is_some() && solver.source != CurvatureSource::Jacobian;
    Ok((!is_saddle).then(|| solver.finish(Stop::Verified)))
}

impl From<Conclusion> for Next {
    fn from(conclusion: Conclusion) -> Self {
        match conclusion {
            Conclusion::Remeasure => Self::Iterate(Update::Curvature),
            Conclusion::Stop(stop) => Self::Stop(stop),
        }
    }
}

impl<'s, 'a, 'k> SqpSolver<'s, 'a, 'k> {
    fn new(problem: &'s mut Problem<'a>, fit: Fit, goal: Goal<'k>) -> Self {
        let closed = fit.levels.iter().all(|level| problem.has_closed_form(level.subject));
        let informed = problem.derivatives() == Derivatives::GradientAndInformation
            && (closed || fit.x.len() <= FEW_PARAMETERS);
        let source = match problem.has_observations() && !fit.x.is_empty() {
            true => CurvatureSource::Jacobian,
            false if informed => CurvatureSource::Information,
            false => CurvatureSource::Differences,
        };
        let (stopping, warm_start) =
            (Stopping::new(problem, &fit, goal, source), WarmStart::default());
        Self {
            problem,
            fit,
            goal,
            source,
            iterates: Iterates::default(),
            trust: 1.0,
            age: 0,
            failures: 0,
            stopping,
            warm_start,
        }
    }

    /// Measures the gradients, and measures or updates the curvature. Returns a way off a saddle.
    fn update_model(&mut self, update: Update, fresh: bool) -> Result<Option<Vector>> {
        if self.source == CurvatureSource::Jacobian {
            if let Some(flat) = self.iterates.linearise(self.problem, &mut self.fit)? {
                return Ok(flat);
            }
            self.use_differences();
        } else if update == Update::None && !fresh {
            return Ok(None);
        }
        let by_secant = update == Update::Corrected || (update == Update::Secant && !fresh);
        let before = if by_secant { LagrangianGradient::of(&self.fit) } else { None };
        let lines =
            measure_gradients(self.problem, &mut self.fit, fresh || update == Update::Gradients)?;
        // The curvature of the Lagrangian needs the multipliers.
        let constrained = !self.fit.levels.is_empty();
        let bends = lines.is_some()
            || self.fit.geometry.is_geometric()
            || !self.fit.levels.iter().all(|level| self.problem.is_linear(level.subject));
        if bends && (fresh || (constrained && before.is_some())) {
            self.newton_step();
        }
        self.age = if fresh { 0 } else { self.age + 1 };
        // The curvature at the maximum is reported, as the delta method's standard error.
        let reported = !constrained
            && self.fit.gain < self.fit.precision().tie()
            && self.fit.x.len() <= FEW_PARAMETERS;
        let escape = match fresh {
            true => measure_curvature(self.problem, &mut self.fit, lines, reported)?,
            false => None,
        };
        if let Some(before) = before {
            before.update(&mut self.fit);
        }
        Ok(escape)
    }

    /// Goes on by differences of the log-likelihood itself, where a Jacobian is too poor a model.
    fn use_differences(&mut self) -> Next {
        (self.source, self.failures, self.trust) = (CurvatureSource::Differences, 0, 1.0);
        std::mem::take(&mut self.iterates).give_up(&mut self.fit);
        self.stopping = Stopping::new(self.problem, &self.fit, self.goal, self.source);
        Next::Iterate(Update::Curvature)
    }

    fn newton_step(&mut self) -> Solution {
        let remainder = self.iterates.remainder();
        let solution = newton_step(self.problem.domain(), &mut self.fit, self.trust, remainder);
        // A small gain must not be due to a small trust region.
        if self.trust < 1.0 && self.stopping.is_small(&self.fit) {
            self.trust = 1.0;
            return self.newton_step();
        }
        solution
    }

    fn take_step(&mut self, newton: &Solution, fresh: bool) -> Result<Next> {
        let Some(accepted) = line_search(self.problem, &self.fit, &newton.step, newton.gain)?
        else {
            return Ok(if fresh { Next::Stall } else { Next::Iterate(Update::Curvature) });
        };
        self.adjust_trust(&accepted);
        let share = (accepted.point.loglik - self.fit.loglik) / newton.gain;
        let least = self.stopping.tolerance(&self.fit);
        let point = chord_steps(self.problem, &self.fit, accepted.point, least)?;
        let (gain, surprised) =
            (point.loglik - self.fit.loglik, (share - 1.0).abs() > AS_PREDICTED);
        let is_last = !surprised && self.stopping.ends_with(&self.fit, gain);
        self.warm_start.consider(&self.fit, &newton.step, gain);
        if is_last {
            self.fit.score -= &self.fit.geometry.curvature * &newton.step;
        }
        self.fit.geometry.pivots = None;
        self.fit.move_to(point);
        self.stopping.note_gain(gain);
        let failed = share.min(accepted.length) < FAILED_SHARE;
        self.failures = if failed { self.failures + 1 } else { 0 };
        if surprised {
            self.iterates.note_surprise(gain);
        }
        Ok(match self.plan(fresh, newton.gain, surprised) {
            Next::Iterate(_) if is_last => Next::Stop(Stop::Rough),
            next => next,
        })
    }

    fn adjust_trust(&mut self, accepted: &Accepted) {
        let used =
            (&accepted.point.x - &self.fit.x).component_div(&self.fit.geometry.radius).amax();
        let trust = match self.source {
            // A Jacobian's model fails by the bend of the valley, which changes slowly.
            CurvatureSource::Jacobian if accepted.length < 1.0 => used,
            CurvatureSource::Jacobian => 2.0 * self.trust,
            _ if accepted.length < DEEP_CUT => 2.0 * used,
            _ => 4.0 * self.trust,
        };
        self.trust = trust.clamp(LEAST_TRUST, 1.0);
    }

    fn plan(&self, fresh: bool, predicted: f64, surprised: bool) -> Next {
        let (fit, size) = (&self.fit, self.fit.x.len());
        if self.goal.known.iter().any(|known| known.has_in_basin(fit, BASIN_DEPTH)) {
            return Next::Stop(Stop::Merged);
        }
        let misled = self.source == CurvatureSource::Jacobian && self.iterates.is_misled();
        if self.failures >= MOST_FAILURES || misled || fit.x.amax() > HUGE {
            return Next::Stall;
        }
        // Fresh curvature costs as much as size / 2 secant iterations.
        let worn = (surprised && self.age > size)
            || self.age > 2 * size + 3
            || (self.failures > 0 && 3 * self.age >= size);
        let finishing = predicted < fit.precision().tie() && self.stopping.must_verify(fit);
        Next::Iterate(match self.source != CurvatureSource::Differences {
            true if surprised && predicted < 0.5 && Heuristic::Corrections.is_on() => {
                Update::Corrected
            }
            true => Update::Curvature,
            false if fresh && predicted < NEAR_OPTIMUM && !surprised => Update::Gradients,
            false if worn || finishing => Update::Curvature,
            false => Update::Secant,
        })
    }

    /// Fresh derivatives lead nowhere.
    fn recover(&mut self) -> Result<Next> {
        let repeated = std::mem::take(&mut self.failures) > 0;
        self.trust = 1.0;
        Ok(self.stopping.explain_stall(self.problem, &mut self.fit, repeated)?.into())
    }

    fn record(&mut self, number: usize, predicted_gain: f64, next: &Next) {
        let evaluations = self.problem.evaluations();
        let trace = &mut self.problem.trace;
        let Some(rows) = &mut trace.rows else { return };
        let outcome = match next {
            Next::Iterate(Update::Secant) => "secant update",
            Next::Iterate(Update::Gradients) => "confirm gradient",
            Next::Iterate(_) if self.source == CurvatureSource::Jacobian => "measure Jacobian",
            Next::Iterate(_) | Next::Stall => "measure curvature",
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

    fn finish(self, stop: Stop) -> Fit {
        let warm_start = self.warm_start.before(&self.fit).or(self.fit.warm_start.clone());
        Fit { stop, warm_start, ..self.fit }
    }
}

//! Brings a fit back from far out on a plateau, where no slope shows what lies further in.
//!
//! A parameter that the fit leaves undetermined is held ever further in, as one more
//! constraint, until the log-likelihood changes. It is then set free again.

use super::rounding::error_bound;
use super::warm_start::as_warm_start;
use crate::heuristic::Heuristic;
use crate::linear::Vector;
use crate::precision::{Accuracy, MOST_DIGITS};
use crate::problem::Problem;
use crate::sqp::fit::Fit;
use crate::sqp::goal::{Goal, Stop};
use crate::sqp::gradients::differentiate;
use crate::sqp::held::{hold_parameter, move_held, predict};
use crate::sqp::solver::maximise;
use crate::sqp::start::begin;
use crate::thresholds::{FAINT_LOSS, HOPELESS_LOSS, LAST_HORIZON, MOST_ROUNDS, ON_SLOPES};
use proflik_model::Result;

/// A parameter is undetermined if its standard error is this many times its size or its radius, or
/// as many times that with the others held as rounding lets it be.
const UNDETERMINED: (f64, f64) = (3.0, 1e4);

/// By its curvature, such a parameter can go to zero, or a third of that error, for far less than
/// this loss.
const SURPRISING_LOSS: f64 = 0.2;

/// A drop is sought within this many radii. Further off, the tangent's own cost of moving would
/// pass for one that the curvature foresees.
const MOST_RADII: f64 = 20.0;

/// A fit that has come this many widths may have stopped short on its way to infinity.
const FAR_WIDTHS: f64 = 1e6;

/// How many parameters are tried, and with how many stages each.
const MOST_TRIED: usize = 2;
const MOST_STAGES: usize = 60;

/// A parameter within this share of its width, and of a bound's size, has come to that bound.
const ARRIVED: f64 = 1e-2;

/// The e-folds by which the first stage shrinks a parameter, and the most for any stage.
const STAGE_FOLDS: (f64, f64) = (0.5, 2.5);

/// The better of a fit and the one that sets out from where its plateau begins, with that place as
/// its warm start. A fit that is not on a plateau, or has a warm start, comes back as it is.
pub fn leave_plateau(problem: &mut Problem, fit: Fit, goal: Goal) -> Result<Fit> {
    if fit.is_on_plateau() || fit.on_ridge || !problem.may_level_off() {
        return Ok(fit);
    }
    let (covariance, domain) = (fit.covariance_on_levels(), problem.domain());
    let size = |i: usize| (fit.x[i] - domain.nearest_zero(i)).abs();
    let enough = |i: usize| {
        (UNDETERMINED.0 * size(i).min(fit.geometry.radius[i]))
            .min(UNDETERMINED.1 * fit.geometry.conditional_error(i))
    };
    let loose = |&i: &usize| covariance[(i, i)].sqrt() > enough(i) && !problem.stepped.contains(&i);
    let mut undetermined = Vec::from_iter((0..fit.x.len()).filter(loose));
    let digits = |i: usize| size(i) / fit.geometry.width(i);
    undetermined.sort_by(|&a, &b| digits(b).total_cmp(&digits(a)));
    let mut on_ridge = false;
    for index in undetermined.into_iter().take(MOST_TRIED) {
        let held = hold_parameter(problem, fit.clone(), index)?;
        let Some(pivot) = find_drop(problem, &held, index, covariance[(index, index)].sqrt())?
        else {
            continue;
        };
        on_ridge = true;
        let Some(start) = find_slope(problem, &fit, (held, index), pivot, goal)? else { continue };
        let again =
            maximise(problem, start.clone(), Goal { record: goal.record.max(fit.loglik), ..goal })?;
        if again.loglik > fit.loglik + fit.precision().tie() {
            return Ok(again);
        }
        // Like any warm start, it is made to look stationary.
        let start = Fit { score: Vector::zeros(fit.x.len()), ..start };
        return Ok(Fit { warm_start: as_warm_start(start, &fit), ..fit });
    }
    Ok(Fit { on_ridge, ..fit })
}

/// A value of the parameter at which the log-likelihood is far lower than the curvature says: zero
/// if possible, since plateaus mostly lie far from it.
fn find_drop(problem: &mut Problem, held: &Fit, index: usize, error: f64) -> Result<Option<f64>> {
    let ((lower, upper), x) = (problem.domain().bounds(index), held.value());
    let reach = (error / UNDETERMINED.0).min(MOST_RADII * held.geometry.radius[index]);
    for value in [0.0, x - reach, x + reach].map(|value| value.clamp(lower, upper)) {
        let foreseen = -held.tangent(problem.domain(), value - x, 1.0).gain;
        // At its floor the curvature foresees too much, so zero is tried unless a slope speaks.
        let is_zero = value == problem.domain().nearest_zero(index);
        let expected = if is_zero { held.score[index] * (x - value) } else { 2.0 * foreseen };
        let level = held.loglik - (4.0 * (foreseen + FAINT_LOSS)).min(SURPRISING_LOSS);
        if value != x
            && expected <= SURPRISING_LOSS
            && predict(problem, held, index, value, level)?.is_none_or(|point| point.loglik < level)
        {
            return Ok(Some(value));
        }
    }
    Ok(None)
}

/// Along a ridge that levels off as slowly as 1 / log(x), a fit seems to converge long before it
/// has. So a parameter that has come many decades of its `widths` is held further out, and the fit
/// is marked as unfinished if that shows that much is left to gain.
pub fn confirm_far_fit(
    problem: &mut Problem,
    fit: Fit,
    (from, widths): (&Vector, &Vector),
    goal: Goal,
) -> Result<Fit> {
    let travel = (&fit.x - from).component_div(widths).abs();
    if !(problem.may_level_off() && travel.amax() > FAR_WIDTHS && Heuristic::FarFits.is_on()) {
        return Ok(fit);
    }
    let (index, precision) = (travel.imax(), fit.precision());
    if is_beyond_horizon(problem, &fit.x) {
        return Ok(Fit { stop: Stop::Unfinished, ..fit });
    }
    let mut held = hold_parameter(problem, fit.clone(), index)?;
    let (zero, goal) =
        (problem.domain().nearest_zero(index), Goal::plain(Accuracy::Curve, goal.record));
    // The first stage may gain all that a ridge has left, so a second must keep up the pace.
    for _ in 0..2 {
        let value = zero + (held.value() - zero) * STAGE_FOLDS.1.exp();
        let Some(further) = move_held(problem, &held, (index, value), held.loglik, goal)? else {
            return Ok(fit);
        };
        let gain = further.loglik - held.loglik;
        // What such a ridge has left is the gain per e-fold times the e-folds travelled.
        let left = gain / STAGE_FOLDS.1 * travel.amax().ln();
        if further.loglik > fit.loglik + precision.branch_gap() {
            break;
        } else if gain < precision.tie() || left < precision.branch_gap() {
            return Ok(fit);
        }
        held = further;
    }
    Ok(Fit { stop: Stop::Unfinished, ..fit })
}

/// Whether a point is so far out that whatever stops there may have been stopped by the arithmetic.
pub fn is_beyond_horizon(problem: &Problem, x: &Vector) -> bool {
    (0..x.len()).any(|i| x[i].abs() > LAST_HORIZON * problem.start_size(i).max(1.0))
}

/// The fit, with one parameter nearer to `pivot`, at which the log-likelihood has begun to change.
fn find_slope(
    problem: &mut Problem,
    fit: &Fit,
    (mut held, index): (Fit, usize),
    pivot: f64,
    goal: Goal,
) -> Result<Option<Fit>> {
    let goal = Goal { accuracy: Accuracy::Rough, aim: None, fallback: None, ..goal };
    let (mut folds, mut growth, mut fits) = (STAGE_FOLDS.0, 2.0, 0);
    for _ in 0..MOST_STAGES {
        let value = pivot + (held.value() - pivot) * (-folds).exp();
        let mut next =
            Fit { loglik: f64::NEG_INFINITY, ..held.clone().with_value(value, f64::INFINITY) };
        if let Some(point) = predict(problem, &held, index, value, fit.loglik - FAINT_LOSS)? {
            next.move_to(point);
        }
        if (FAINT_LOSS..HOPELESS_LOSS).contains(&(fit.loglik - next.loglik)) {
            (next, fits) = (maximise(problem, next, goal)?, fits + 1);
        }
        let loss = fit.loglik - next.loglik;
        // A ridge that ends on a bound, or where the digits do, is no plateau.
        let on_bound = problem.domain().lands_on_bound(&held.x, &next.x) && loss > FAINT_LOSS;
        let extreme = next.geometry.widths().component_div(&fit.geometry.widths()).amin()
            < MOST_DIGITS.powi(-2);
        let arrived = (value - pivot).abs() < ARRIVED * pivot.abs().min(next.geometry.width(index));
        if on_bound
            || arrived
            || extreme
            || fits > MOST_ROUNDS
            || next.digits_needed() > MOST_DIGITS.max(fit.digits_needed())
        {
            break;
        } else if loss > ON_SLOPES {
            (folds, growth) = (folds / 2.0, 1.0);
        } else if loss.abs() <= FAINT_LOSS {
            (held, folds, growth) = (next, (growth * folds).min(STAGE_FOLDS.1), 2.0);
        } else {
            // The plateau's scales would let the first step leap back out.
            let mut start = begin(problem, next.x, Some(fit.noise))?;
            if error_bound(problem, &start, &start.geometry.widths())?
                > 10.0 * fit.precision().tie()
            {
                break;
            }
            start.levels = fit.levels.clone();
            differentiate(problem, &mut start, None, true)?;
            return Ok(Some(start));
        }
    }
    Ok(None)
}

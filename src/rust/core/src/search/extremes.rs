//! Looks for optima at the far ends of each parameter's range.
//!
//! A model often has another reading there: a component of a mixture that holds only the zeros, or
//! a state that is never left. A sample seldom lands in so narrow a corner.

use super::sample::around;
use crate::linear::{along_axis, Vector};
use crate::precision::Accuracy;
use crate::problem::Problem;
use crate::sqp::{fit_others, has_run_out, try_begin, Fit, Goal, FAR_OUT};
use crate::thresholds::{
    CLEAR_CHANGE, FEW_PARAMETERS, HOPELESS_LOSS, LEVEL, MOST_ROUNDS, SMALL_GAIN,
};
use proflik_model::{watch, Result};

/// A parameter without effect is tried at this many values, with this spread in e-folds, since its
/// start may say nothing of its scale.
const SCANNED: (usize, f64) = (96, 4.0);

/// For each end of each parameter's range, the distinct fits from the `starts` with that parameter
/// held there. A parameter that the maximum has at an end may leave others without effect, as a
/// weight of 0 does, so it is also held a little way in.
pub fn fits_at_extremes(problem: &mut Problem, top: &Fit, starts: &[Vector]) -> Result<Vec<Fit>> {
    let (mut all, size) = (Vec::new(), top.x().len());
    let least = problem.loglik(&starts[0])? - HOPELESS_LOSS;
    for index in (0..size).filter(|_| size <= FEW_PARAMETERS) {
        for side in [-1.0, 1.0] {
            let mut fits: Vec<Fit> = Vec::new();
            for start in starts {
                watch::checkpoint()?;
                let Some(x) = extreme(problem, start, (index, side), least)? else { continue };
                let fit = held_fit(problem, top, x, index, Accuracy::Survey)?;
                let is_new = |fit: &Fit| {
                    fits.iter().all(|old| (old.loglik() - fit.loglik()).abs() > SMALL_GAIN)
                };
                fits.extend(fit.filter(is_new));
            }
            all.extend(fits);
        }
        if problem.domain().room(top.x(), index) == 0.0 || has_run_out(problem, top.x(), index, 1.0)
        {
            let start = off_the_end(problem, top, &starts[0], index)?;
            all.extend(held_fit(problem, top, start, index, Accuracy::Curve)?);
        }
    }
    Ok(all)
}

/// The best point with a parameter just off the end at which the maximum has it. What has no effect
/// at the maximum is scanned, since the way up may open at only some of its values (Davies 1977).
fn off_the_end(problem: &mut Problem, top: &Fit, start: &Vector, index: usize) -> Result<Vector> {
    let with = |x: &Vector, i: usize, value: f64| x + along_axis(x.len(), i, value - x[i]);
    let is_level = |problem: &mut Problem, x: &Vector, loss: f64| {
        problem.loglik(x).map(|loglik| loglik > top.loglik() - loss)
    };
    let (mut centre, mut idle) = (top.x().clone(), Vec::new());
    for i in (0..start.len()).filter(|&i| i != index) {
        let moved = with(&centre, i, start[i]);
        if is_level(problem, &moved, top.precision().branch_gap())? {
            centre = moved;
            idle.push(i);
        }
    }
    let (mut inner, mut outer) = (start[index], centre[index]);
    for _ in (0..MOST_ROUNDS).filter(|_| !idle.is_empty()) {
        let middle = inner.midpoint(outer);
        let is_near = is_level(problem, &with(&centre, index, middle), CLEAR_CHANGE)?;
        *(if is_near { &mut outer } else { &mut inner }) = middle;
    }
    let mut best = (f64::NEG_INFINITY, start.clone());
    for other in around(problem, start, &top.geometry().marginal_widths(), SCANNED) {
        let x = idle.iter().fold(with(&centre, index, outer), |x, &i| with(&x, i, other[i]));
        let loglik = if idle.is_empty() { best.0 } else { problem.loglik(&x)? };
        best = if loglik > best.0 { (loglik, x) } else { best };
    }
    Ok(best.1)
}

fn held_fit(
    problem: &mut Problem,
    top: &Fit,
    x: Vector,
    index: usize,
    accuracy: Accuracy,
) -> Result<Option<Fit>> {
    let goal = Goal { aim: Some(top.loglik()), ..Goal::plain(accuracy, top.loglik()) };
    let fit = try_begin(problem, x, top.noise())?;
    fit.map(|fit| fit_others(problem, fit.cautious(), &[index], goal)).transpose()
}

/// The start with one parameter at an end of its range. The log-likelihood must have levelled off
/// there, or else the end be a bound at which it is above `least`.
fn extreme(
    problem: &mut Problem,
    start: &Vector,
    (index, side): (usize, f64),
    least: f64,
) -> Result<Option<Vector>> {
    let room = problem.domain().room_toward(start, index, side);
    let length = if room.is_finite() { room } else { FAR_OUT * problem.start_size(index) };
    let x = problem.domain().clamp(start + along_axis(start.len(), index, side * length));
    let loglik = problem.loglik(&x)?;
    let is_usable = (room.is_finite() && loglik > least)
        || (problem.loglik(&x.lerp(start, 0.5))? - loglik).abs() < LEVEL;
    Ok(is_usable.then_some(x))
}

//! Looks for optima at the far ends of each parameter's range.
//!
//! A model often has another reading there: a component of a mixture that holds only the zeros, or
//! a state that is never left. A sample seldom lands in so narrow a corner.

use crate::linear::{along_axis, Vector};
use crate::precision::Accuracy;
use crate::problem::Problem;
use crate::sqp::{fit_others, has_run_out, try_begin, Fit, Goal, FAR_OUT};
use crate::thresholds::{FEW_PARAMETERS, HOPELESS_LOSS, LEVEL, SMALL_GAIN};
use proflik_model::{watch, Result};

/// For each end of each parameter's range, the distinct fits from the `starts` with that parameter
/// held there. A parameter that the maximum has at an end may leave others without effect, as a
/// weight of 0 does, so it is also held at the first start.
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
            all.extend(held_fit(problem, top, starts[0].clone(), index, Accuracy::Curve)?);
        }
    }
    Ok(all)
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

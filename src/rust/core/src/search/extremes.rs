//! Looks for optima at the far ends of each parameter's range.
//!
//! A model often has another reading there: a component of a mixture that holds only the zeros, or
//! a state that is never left. A sample seldom lands in so narrow a corner.

use crate::linear::{along_axis, Vector};
use crate::precision::Accuracy;
use crate::problem::{Problem, Subject};
use crate::sqp::{begin, hold, maximise, Fit, Goal, FAR_OUT};
use crate::thresholds::{FEW_PARAMETERS, HOPELESS_LOSS, LEVEL};
use proflik_model::{watch, Error, Result};

/// For each end of each parameter's range, the fit from `start` with that parameter held there.
pub fn fits_at_extremes(problem: &mut Problem, top: &Fit, start: &Vector) -> Result<Vec<Fit>> {
    let (mut fits, least) = (Vec::new(), problem.loglik(start)? - HOPELESS_LOSS);
    let indices = (0..start.len()).filter(|_| start.len() <= FEW_PARAMETERS);
    for (index, side) in indices.flat_map(|i| [(i, -1.0), (i, 1.0)]) {
        watch::checkpoint()?;
        let Some(x) = extreme(problem, start, (index, side), least)? else { continue };
        let fit = match begin(problem, x, Some(top.noise())) {
            Err(Error::NonFiniteStart) => continue,
            fit => hold(problem, fit?, Subject::Parameter(index), f64::INFINITY)?,
        };
        let goal = Goal { aim: Some(top.loglik()), ..Goal::plain(Accuracy::Survey, top.loglik()) };
        fits.push(maximise(problem, fit, goal)?);
    }
    Ok(fits)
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

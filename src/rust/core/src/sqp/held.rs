//! Moves one parameter of a fit, as one more constraint, while the others follow.

use super::chord::chord_steps;
use super::course::Course;
use super::fit::{Fit, Point};
use super::goal::Goal;
use super::gradients::hold;
use super::plateau::step_on_cone;
use super::retraction::visit;
use super::solver::maximise;
use crate::linear::along_axis;
use crate::problem::{Problem, Subject};
use crate::thresholds::{FAINT_LOSS, HOPELESS_LOSS};
use proflik_model::Result;

/// A way that spans orders of magnitude is made in stages of an e-fold, up to this many.
const MOST_STAGES: f64 = 6.0;

/// Adds the constraint that a parameter keeps its present value.
pub fn hold_parameter(problem: &mut Problem, fit: Fit, index: usize) -> Result<Fit> {
    hold(problem, fit, Subject::Parameter(index), f64::INFINITY)
}

/// Fits the other parameters while some are held, and then sets those free.
pub fn fit_others(problem: &mut Problem, fit: Fit, held: &[usize], goal: Goal) -> Result<Fit> {
    let fit = held.iter().try_fold(fit, |fit, &index| hold_parameter(problem, fit, index))?;
    Ok(held.iter().fold(maximise(problem, fit, goal)?, |fit, _| fit.released()))
}

/// The fit with a parameter taken to a value and set free again, unless the log-likelihood falls
/// below `least` on the way.
pub fn take_to(
    problem: &mut Problem,
    fit: &Fit,
    (index, end): (usize, f64),
    least: f64,
    goal: Goal,
) -> Result<Option<Fit>> {
    let mut held = hold_parameter(problem, fit.clone(), index)?;
    let folds = Some((held.value() / end).ln()).filter(|folds| folds.is_finite()).unwrap_or(0.0);
    let stages = folds.abs().clamp(1.0, MOST_STAGES).ceil();
    for left in (0..stages as u8).rev() {
        let value = end * (folds * f64::from(left) / stages).exp();
        match move_held(problem, &held, (index, value), least, goal)? {
            Some(next) if next.loglik >= least => held = next,
            _ => return Ok(None),
        }
    }
    Ok(Some(held.released()))
}

/// The fit at another value of the parameter that is held, unless that is far below `least`.
pub fn move_held(
    problem: &mut Problem,
    held: &Fit,
    (index, value): (usize, f64),
    least: f64,
    goal: Goal,
) -> Result<Option<Fit>> {
    let point = predict(problem, held, index, value, least)?;
    let Some(point) = point.filter(|point| point.loglik > least - HOPELESS_LOSS) else {
        return Ok(None);
    };
    let mut next = held.clone().with_value(value, f64::INFINITY);
    next.move_to(point);
    maximise(problem, next, goal).map(Some)
}

/// The best point at a value of the parameter: along the ridge, straight or geometric, with the
/// others left where they are, or along a cone. The first that is as high as `enough` will do.
pub fn predict(
    problem: &mut Problem,
    held: &Fit,
    index: usize,
    value: f64,
    enough: f64,
) -> Result<Option<Point>> {
    let (domain, change) = (problem.domain(), value - held.value());
    let step = held.tangent(domain, change, f64::INFINITY).step;
    let zero = domain.nearest_zero(index);
    let geometric = Course::geometric(domain, held, &(&step * ((zero - held.value()) / change)));
    let geometric = geometric.length_to(index, value).map(|length| (geometric, length));
    let on_cone = step_on_cone(problem, &held.x, index, value);
    let straight = [step, along_axis(held.x.len(), index, change)]
        .into_iter()
        .chain(on_cone)
        .map(|step| (Course::straight(&held.x, step), 1.0));
    let (target, mut best) = (held.clone().with_value(value, f64::INFINITY), None::<Point>);
    for (course, length) in geometric.into_iter().chain(straight) {
        let point = visit(problem, &target, &course, length)?;
        best = [best, point].into_iter().flatten().max_by(|a, b| a.loglik.total_cmp(&b.loglik));
        if best.as_ref().is_some_and(|point| point.loglik >= enough) {
            return Ok(best);
        }
    }
    best.map(|point| chord_steps(problem, &target, point, FAINT_LOSS)).transpose()
}

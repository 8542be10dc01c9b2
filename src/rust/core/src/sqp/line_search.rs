//! How far to go along a Newton step. A trial costs one call, and a gradient many, so it pays to
//! search well.

use super::chord::chord_steps;
use super::course::Course;
use super::fit::{Fit, Point};
use super::retraction::visit;
use crate::heuristic::Heuristic;
use crate::linear::Vector;
use crate::problem::Problem;
use crate::thresholds::{MOST_TRIES, VALLEY_DEPTH};
use proflik_model::Result;

/// Armijo's share of the linear prediction that a step must gain.
const SUFFICIENT_GAIN: f64 = 1e-4;

const MOST_CUTS: usize = 14;

/// The range of the factor by which a step is cut.
const CUT_RANGE: (f64, f64) = (0.1, 0.5);

/// Many likelihoods are undefined on a bound, and fine at this share of the way there.
const SHORT_OF_BOUND: f64 = 0.999;

/// A gain within this share of the prediction is no surprise.
pub const AS_PREDICTED: f64 = 0.25;

/// A geometric course that bends less than this is as good as straight.
pub const NEARLY_STRAIGHT: f64 = 0.02;

/// A Newton step gains half of its linear prediction. One that gains this share fell short.
const FELL_SHORT: f64 = 0.62;

/// Such a step is lengthened by a factor in this range, at most `MOST_TRIES` times, and to at
/// most `FURTHEST` radii.
const EXTENSION_RANGE: (f64, f64) = (2.0, 4.0);
const FURTHEST: f64 = 30.0;

pub struct Accepted {
    pub point: Point,
    /// As a multiple of the step.
    pub length: f64,
}

/// `predicted` is the gain that the model expects of the whole step.
pub fn line_search(
    problem: &mut Problem,
    fit: &Fit,
    step: &Vector,
    predicted: f64,
) -> Result<Option<Accepted>> {
    let slope = fit.score.dot(step);
    let (course, mut trial) = choose_course(problem, fit, step, predicted)?;
    // A step along a curved valley is better brought back to its floor than cut.
    let enough = fit.loglik + AS_PREDICTED * predicted;
    if let Some(point) = trial.clone().filter(|point| point.loglik < enough) {
        let point = chord_steps(problem, fit, point, enough - fit.loglik)?;
        if point.loglik >= enough {
            return Ok(Some(Accepted { point, length: 1.0 }));
        }
    }
    let mut length = 1.0;
    for _ in 0..MOST_CUTS {
        match trial.map(|point| (point.loglik - fit.loglik, point)) {
            Some((gain, point)) if gain > SUFFICIENT_GAIN * length * slope => {
                return extend(problem, fit, &course, slope, Accepted { point, length }).map(Some);
            }
            // The peak of the parabola through the trial.
            Some((gain, _)) => {
                length *= (0.5 / (1.0 - gain / (length * slope))).max(CUT_RANGE.0).min(CUT_RANGE.1)
            }
            None if length == 1.0 && lands_on_boundary(problem, fit, &course) => {
                length = SHORT_OF_BOUND
            }
            None => length *= CUT_RANGE.1 * CUT_RANGE.1,
        }
        if length * slope <= fit.precision().error() {
            break;
        }
        trial = visit(problem, fit, &course, length)?;
    }
    Ok(None)
}

/// For a model that is not worth a search: the whole step, on the kind of course that worked last.
pub fn single_trial(problem: &mut Problem, fit: &Fit, step: &Vector) -> Result<Option<Point>> {
    let ([course, _], _) = courses(problem, fit, step);
    Ok(visit(problem, fit, &course, 1.0)?.filter(|point| point.loglik > fit.loglik))
}

fn lands_on_boundary(problem: &Problem, fit: &Fit, course: &Course) -> bool {
    problem.domain().lands_on_bound(&fit.x, &course.at(problem.domain(), 1.0))
}

/// Both kinds of course, first the one that worked last, and whether the straight one lands on a
/// boundary. If so it comes first, since no other can reach that.
fn courses(problem: &Problem, fit: &Fit, step: &Vector) -> ([Course; 2], bool) {
    let straight = Course::straight(&fit.x, step.clone());
    let lands = lands_on_boundary(problem, fit, &straight);
    let geometric = Course::geometric(problem.domain(), fit, step);
    let turns = fit.geometry.is_geometric() && !lands;
    (if turns { [geometric, straight] } else { [straight, geometric] }, lands)
}

/// Tries the kind of course that worked last, and the other kind too if that one surprises.
fn choose_course(
    problem: &mut Problem,
    fit: &Fit,
    step: &Vector,
    predicted: f64,
) -> Result<(Course, Option<Point>)> {
    let ([first, second], lands) = courses(problem, fit, step);
    let alike =
        first.bend().max(second.bend()) < NEARLY_STRAIGHT || !Heuristic::GeometricSteps.is_on();
    let gain = |trial: &Option<Point>| {
        trial.as_ref().map_or(f64::NEG_INFINITY, |point| point.loglik - fit.loglik)
    };
    let trial = visit(problem, fit, &first, 1.0)?;
    if (gain(&trial) / predicted - 1.0).abs() < AS_PREDICTED || alike || (lands && trial.is_none())
    {
        return Ok((first, trial));
    }
    let other = visit(problem, fit, &second, 1.0)?;
    Ok(if gain(&other) > gain(&trial) { (second, other) } else { (first, trial) })
}

/// Goes on past a whole step while the log-likelihood bends less than the model said.
fn extend(
    problem: &mut Problem,
    fit: &Fit,
    course: &Course,
    slope: f64,
    mut best: Accepted,
) -> Result<Accepted> {
    let mut linearity = (best.point.loglik - fit.loglik) / slope;
    if best.length < 1.0 || slope < 10.0 * fit.precision().margin() {
        return Ok(best);
    }
    for _ in (0..MOST_TRIES).filter(|_| Heuristic::Extensions.is_on()) {
        let growth = (0.5 / (1.0 - linearity).max(0.0)).clamp(EXTENSION_RANGE.0, EXTENSION_RANGE.1);
        let length = best.length * growth;
        let x = course.at(problem.domain(), length);
        let too_far = (&x - &fit.x).component_div(&fit.geometry.radius).amax() > FURTHEST;
        // Far from the optimum, a jump onto a bound often lands where other parameters lose effect.
        let hasty = slope > VALLEY_DEPTH && problem.domain().lands_on_bound(&best.point.x, &x);
        if linearity < FELL_SHORT || x == best.point.x || too_far || hasty {
            break;
        }
        let further = visit(problem, fit, course, length)?;
        let Some(point) = further.filter(|point| point.loglik > best.point.loglik) else { break };
        // The same measure for the stretch just added, which a straight line would make 0.9 or more.
        linearity = 0.4 + (point.loglik - best.point.loglik) / (point.loglik - fit.loglik);
        best = Accepted { point, length };
    }
    Ok(best)
}

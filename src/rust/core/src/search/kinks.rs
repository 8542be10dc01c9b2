//! Finds the parameters in which the log-likelihood has kinks or steps, as it has in a change
//! point. Each stretch between two of those may hold an optimum of its own.

use crate::linear::along_axis;
use crate::noise::find_break;
use crate::precision::SIGNIFICANCE;
use crate::problem::Problem;
use crate::sqp::{has_run_out, Fit, Traverse};
use crate::thresholds::HOPELESS_LOSS;
use proflik_model::Result;
use std::collections::VecDeque;

/// Kinks are sought within this many standard errors, and this share of the room to a bound.
const REACH: (f64, f64) = (3.0, 0.6);

/// Halving a stretch divides its fourth difference by 16 if it is smooth, and by 2 to 7 at a kink.
/// Among many kinks it may fall further by chance, so it must do so twice in a row.
const SMOOTH_FALL: f64 = 8.0;
const HALVINGS: usize = 4;

/// A smooth stretch takes two halvings to fall this far. One that does so at once has shed a kink.
const SUDDEN_FALL: f64 = 256.0;

/// A smaller change of slope, per standard error, makes no valley that matters.
const LEAST_KINK: f64 = 1e-3;

/// The range of such a parameter is cut into this many parts.
const PARTS: u32 = 32;

/// Steps are told apart to this share of the range, within the number of calls that follows.
const NARROWEST_STEP: f64 = 1e-4;
const MOST_CALLS: usize = 2000;

pub struct Kinks {
    /// One for each parameter with kinks or steps.
    pub traverses: Vec<Traverse>,
    /// The parameters with steps.
    pub stepped: Vec<usize>,
}

pub fn find_kinks(problem: &mut Problem, top: &Fit) -> Result<Kinks> {
    let (mut traverses, mut stepped) = (Vec::new(), Vec::new());
    let errors = Some(top.geometry().marginal_widths()).filter(|_| !problem.is_smooth());
    for (index, &error) in errors.iter().flatten().enumerate() {
        let (lower, upper) = problem.domain().bounds(index);
        let mut stations = steps(problem, top, index, error)?;
        stepped.extend(stations.is_some().then_some(index));
        if stations.is_none() && is_kinked(problem, top, index, error)? {
            stations = Some(grid(lower, upper).filter(|value| value.is_finite()).collect());
        }
        traverses.extend(stations.map(|stations| Traverse::across_kinks(index, stations)));
    }
    Ok(Kinks { traverses, stepped })
}

fn loglik_at(problem: &mut Problem, top: &Fit, index: usize, value: f64) -> Result<f64> {
    problem.loglik(&(top.x() + along_axis(top.x().len(), index, value - top.x()[index])))
}

fn is_kinked(problem: &mut Problem, top: &Fit, index: usize, error: f64) -> Result<bool> {
    let room = |side: f64| problem.domain().room_toward(top.x(), index, side);
    let [back, forth] = [-1.0, 1.0].map(|side| (REACH.0 * error).min(REACH.1 * room(side)));
    let (mut seen, mut falls, mut is_smooth) = (Vec::new(), 0, false);
    let is_settled = |roughness: f64, spacing: f64, _| {
        if seen.last().is_some_and(|&before| roughness * SUDDEN_FALL < before) {
            return true;
        }
        let has_fallen = seen.last().is_some_and(|&before| roughness * SMOOTH_FALL < before);
        // One fourth difference may be small by chance, though not as small as rounding.
        let slight = if seen.is_empty() { 0.0 } else { LEAST_KINK * spacing / error };
        falls = if has_fallen { falls + 1 } else { 0 };
        is_smooth = roughness.is_infinite()
            || falls == 2
            || roughness < slight + SIGNIFICANCE * top.precision().margin();
        seen.push(roughness);
        is_smooth || (seen.len() > HALVINGS && !has_fallen)
    };
    let loglik = |value: f64| loglik_at(problem, top, index, value);
    find_break(loglik, (top.x()[index] - back, back + forth), HALVINGS + 2, is_settled)?;
    Ok(!is_smooth)
}

fn grid(lower: f64, upper: f64) -> impl Iterator<Item = f64> {
    (0..=PARTS).map(move |k| lower + (upper - lower) * f64::from(k) / f64::from(PARTS))
}

/// A value on each step, if the log-likelihood is a step function of the parameter.
fn steps(problem: &mut Problem, top: &Fit, index: usize, error: f64) -> Result<Option<Vec<f64>>> {
    let (x, (lower, upper)) = (top.x()[index], problem.domain().bounds(index));
    let reach = if (upper - lower).is_finite() { upper - lower } else { REACH.0 * error + x.abs() };
    let (lower, upper) = (lower.max(x - reach), upper.min(x + reach));
    let narrowest = NARROWEST_STEP * (upper - lower);
    let is_level = |problem: &mut Problem, (value, loglik): (f64, f64)| -> Result<bool> {
        for beside in [value + narrowest, value - narrowest] {
            if (lower..=upper).contains(&beside)
                && loglik_at(problem, top, index, beside)? == loglik
            {
                return Ok(true);
            }
        }
        Ok(false)
    };
    if has_run_out(problem, top.x(), index, 1.0) || !is_level(problem, (x, top.loglik()))? {
        return Ok(None);
    }
    let at = |problem: &mut Problem, value| {
        loglik_at(problem, top, index, value).map(|loglik| (value, loglik))
    };
    let mut points =
        grid(lower, upper).map(|value| at(problem, value)).collect::<Result<Vec<_>>>()?;
    // A plateau is level too, but not the slopes beside it.
    let lower_points = points.iter().filter(|point| point.1 < top.loglik() - LEAST_KINK);
    match lower_points.max_by(|a, b| a.1.total_cmp(&b.1)) {
        Some(&point) if point.1.is_finite() && is_level(problem, point)? => (),
        _ => return Ok(None),
    }
    let mut pending = VecDeque::from_iter(points.windows(2).map(|pair| (pair[0], pair[1])));
    let least = top.loglik() - HOPELESS_LOSS;
    while let Some((left, right)) = pending.pop_front().filter(|_| points.len() < MOST_CALLS) {
        if left.1 != right.1 && left.1.max(right.1) > least && right.0 - left.0 > narrowest {
            let middle = at(problem, left.0.midpoint(right.0))?;
            points.push(middle);
            pending.extend([(left, middle), (middle, right)]);
        }
    }
    points.sort_by(|a, b| a.0.total_cmp(&b.0));
    let steps = points.chunk_by(|a, b| a.1 == b.1).filter(|step| step[0].1 > least);
    Ok(Some(steps.map(|step| step[0].0.midpoint(step[step.len() - 1].0)).collect()))
}

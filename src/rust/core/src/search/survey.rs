//! Looks for other optima by following a profile far beyond its ends.
//!
//! Optima that exchange the roles of two parameters, as absorption and elimination can, lie far
//! apart in several parameters at once. Scattered starts seldom land near them, but the valley
//! between them leads there, whatever the units and the origin.

use crate::continuation::{advance, modelled_change, Interrupt, Path, Step, Stride, Traced};
use crate::cutoff::Cutoff;
use crate::heuristic::Heuristic;
use crate::linear::{Vector, DEPENDENT};
use crate::precision::Accuracy;
use crate::problem::{Problem, Subject};
use crate::sqp::{appraise, Fit};
use crate::thresholds::{CLEAR_CHANGE, VALLEY_DEPTH};
use proflik_model::{watch, Result};

/// The first step aims at this deviance, and each later one multiplies the distance by `GROWTH`.
const FIRST_DEVIANCE: f64 = 12.0;
const GROWTH: f64 = 2.0;
const MOST_STEPS: usize = 9;

/// A parameter whose bounds are within this many standard errors is surveyed from one to the other,
/// in about `RANGE_STEPS` steps.
const WHOLE_RANGE: f64 = 300.0;
const RANGE_STEPS: usize = 20;

/// A profile is weak if it is below that deviance where its curvature foretells this many times
/// more.
const WEAK: f64 = 4.0;

/// A profile that is still rising at this deviance is given up: a parabola, after two steps.
const HOPELESS: f64 = 40.0;

/// A step within which the root deviance bends by more than this factor may have passed a hollow.
const SUSPECT_BEND: f64 = 1.6;

/// A parameter whose variance the others inflate by less than this has no valley to follow.
const LEAST_INFLATION: f64 = 1.05;

/// The first few quantities, and at most `count` of the parameters that trade off most against the
/// others.
pub fn subjects(problem: &Problem, top: &Fit, count: usize) -> Vec<Subject> {
    let (covariance, widths) = (top.geometry().covariance(), top.geometry().marginal_widths());
    let inflation = |i: &usize| covariance[(*i, *i)] * top.geometry().curvature()[(*i, *i)];
    let is_ranged = |i: usize| range_of(problem, Subject::Parameter(i)) < WHOLE_RANGE * widths[i];
    let mut order = Vec::from_iter(
        (0..widths.len()).filter(|i| inflation(i) > LEAST_INFLATION || is_ranged(*i)),
    );
    order.sort_by(|a, b| inflation(b).total_cmp(&inflation(a)));
    let mut subjects = Vec::from_iter(
        order
            .into_iter()
            .take(count)
            .filter(|_| Heuristic::ParameterSurveys.is_on())
            .map(Subject::Parameter),
    );
    for subject in problem.subjects().take(count).filter(|_| Heuristic::QuantitySurveys.is_on()) {
        subjects.extend(Some(subject).filter(|subject| !subjects.contains(subject)));
    }
    subjects
}

fn range_of(problem: &Problem, subject: Subject) -> f64 {
    let Subject::Parameter(index) = subject else { return f64::INFINITY };
    let (lower, upper) = problem.domain().bounds(index);
    upper - lower
}

/// What the surveys have seen.
#[derive(Default)]
pub struct Surveys {
    /// The fits which, set free, may reach another optimum.
    pub leads: Vec<Fit>,
    /// Every fit on the way, with its log-likelihood.
    pub passed: Vec<(f64, Vector)>,
    /// Whether some profile stayed low for much longer than its curvature foretold.
    pub is_weak: bool,
    /// Whether one did so at any height short of hopeless.
    pub is_shallow: bool,
    /// The parameters whose profiles have been followed.
    followed: Vec<usize>,
}

pub fn survey(
    problem: &mut Problem,
    top: &Fit,
    subject: Subject,
    seen: &mut Surveys,
) -> Result<()> {
    let range = range_of(problem, subject);
    let cutoff = Cutoff::Constant(FIRST_DEVIANCE);
    let surveyed = Path::open(problem, subject, &cutoff, top, true).and_then(|opened| {
        // A ramp costs many calls of the quantity, and has no edges to follow far from the maximum.
        let Some((mut path, top)) = opened.filter(|(path, _)| !path.is_ramp()) else {
            return Ok(());
        };
        // A quantity that is a function of one parameter has that parameter's profile.
        let slopes = top.origin.normal().component_mul(path.scales().widths()).abs();
        let is_alone = slopes.sum() - slopes.max() < DEPENDENT.sqrt() * slopes.max();
        if is_alone && seen.followed.contains(&slopes.imax()) {
            return Ok(());
        }
        seen.followed.extend(is_alone.then(|| slopes.imax()));
        watch::jobs([-1.0, 1.0])
            .try_for_each(|side| survey_side(&mut path, &top.origin, side, range, seen))
    });
    match surveyed {
        Err(Interrupt::Failed(error)) => return Err(error),
        Err(Interrupt::Higher(fit)) => seen.leads.push(*fit),
        Ok(()) => (),
    }
    Ok(())
}

fn survey_side(
    path: &mut Path,
    origin: &Fit,
    side: f64,
    range: f64,
    seen: &mut Surveys,
) -> Traced<()> {
    let (reference, unit) = (path.reference(), path.scales().unit());
    let ranged = range < WHOLE_RANGE * unit;
    let longest = if ranged { (range / RANGE_STEPS as f64).max(2.0 * unit) } else { f64::INFINITY };
    let (mut here, mut descending, mut was_shallow) = (origin.clone(), false, false);
    let mut change = modelled_change(path, origin.warm_start(), side).min(10.0 * unit);
    for step in 0..MOST_STEPS + if ranged { RANGE_STEPS } else { 0 } {
        let stride = Stride { change: side * change, target: None, radii: 10.0, secant: None };
        let Step::To(mut next) = advance(path, &here, &stride, Accuracy::Survey)? else { break };
        let distance = (next.value() - origin.value()).abs() / unit;
        // After a stretch so far from the parabola, the curvature that was carried may hide a way up.
        if was_shallow && reference.deviance(&next) > HOPELESS {
            let promises = |fit: Fit| fit.expected_loglik() > fit.loglik() + VALLEY_DEPTH;
            if appraise(path.problem(), (*next).clone())?.is_none_or(promises) {
                *next = path.refit(&next, Accuracy::Exact)?;
            }
        }
        let (before, deviance) = (reference.deviance(&here), reference.deviance(&next));
        seen.passed.push((next.loglik(), next.warm_start().x().clone()));
        let is_low = distance.powi(2) > WEAK * deviance.max(FIRST_DEVIANCE);
        seen.is_weak |= is_low && deviance < FIRST_DEVIANCE;
        was_shallow = is_low && deviance < HOPELESS;
        seen.is_shallow |= was_shallow;
        // What the slope at the far end would add to the root deviance over the whole step.
        let (run, root) = (next.value() - here.value(), reference.root_deviance(&next));
        let (slope, rise) =
            (-next.multiplier() * run / root.max(1.0), root - reference.root_deviance(&here));
        let falling = slope < -CLEAR_CHANGE;
        let turned = deviance < before - CLEAR_CHANGE || falling;
        let bent = slope > SUSPECT_BEND * rise + 1.0;
        if (turned && !descending) || bent {
            seen.leads.push(next.warm_start().clone().released());
        }
        let levelled = (step > 3 || before > CLEAR_CHANGE)
            && (deviance - before).abs().max(slope.abs()) < CLEAR_CHANGE / 2.0;
        let hopeless =
            deviance > HOPELESS && slope > 0.0 && (!ranged || slope > rise / SUSPECT_BEND / 2.0);
        if hopeless || (!ranged && (turned || levelled)) {
            return Ok(());
        }
        change = ((GROWTH - 1.0) * (next.value() - origin.value()).abs())
            .min(longest.max(2.0 * next.quantity_width()));
        (here, descending) = (*next, falling);
    }
    seen.leads.extend((here.x() != origin.x()).then(|| here.warm_start().clone().released()));
    Ok(())
}

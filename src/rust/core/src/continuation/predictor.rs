//! One step along the path: the predictor finds a site, and the corrector fits there.

use super::barrier::{search_directly, Barrier, Cause, Stall};
use super::path::{Path, Traced, ValuedPoint};
use super::ray::{Obstacle, Ray, Reach, SHORT_OF_OBSTACLE};
use crate::heuristic::Heuristic;
use crate::linear::Vector;
use crate::precision::{rounding, Accuracy};
use crate::problem::is_penalty;
use crate::sqp::direct::find_defined;
use crate::sqp::{Course, Fit, Stop, NEARLY_STRAIGHT};
use crate::thresholds::{MOST_TRIES, NEGLIGIBLE, NO_MOVE, ON_SLOPES};
use proflik_model::Result;

/// A site may lie this much further below its neighbour than the cutoff, in log-likelihood.
const AFFORDABLE_LOSS: f64 = 4.0;

/// Within this many widths of an obstacle, derivatives lead no further.
const AT_OBSTACLE: f64 = 0.03;

/// Many likelihoods are undefined on a bound. A step then goes this share of the way there.
const SHORT_OF_BOUND: f64 = 0.99;

/// How often a step is cut. After `MOST_TRIES` cuts, an edge is taken to run alongside it.
const MOST_CUTS: usize = 30;

pub struct Stride {
    /// The change wanted in the quantity.
    pub change: f64,
    /// The value to land on exactly, if the step gets that far.
    pub target: Option<f64>,
    /// How many radii each parameter may move.
    pub radii: f64,
    /// The parameters' change per unit of the quantity over the last step.
    pub secant: Option<Vector>,
}

pub enum Step {
    To(Box<Fit>),
    Blocked(Barrier),
}

enum Prediction {
    /// With its length along the ray.
    Site(ValuedPoint, f64),
    Blocked(Barrier),
    Stall(Stall),
}

pub fn advance(path: &mut Path, from: &Fit, stride: &Stride, accuracy: Accuracy) -> Traced<Step> {
    let (reference, guide) = (path.reference(), from.warm_start());
    let loss =
        (reference.cutoff(from.value()) + AFFORDABLE_LOSS).max(2.0 * reference.deviance(from));
    let floor = from.loglik() - loss;
    let site = match predict(path, guide, stride, floor)? {
        Prediction::Site(site, _) => site,
        Prediction::Blocked(barrier) => return Ok(Step::Blocked(barrier)),
        Prediction::Stall(_) if accuracy == Accuracy::Survey => {
            return Ok(Step::Blocked(Barrier::at(Cause::Unknown, from.x().clone(), from.value())));
        }
        Prediction::Stall(stall) => match search_directly(path, guide, stride, &stall, floor)? {
            Ok(site) => site,
            Err(barrier) => return Ok(Step::Blocked(barrier)),
        },
    };
    let passing =
        stride.target.is_some_and(|target| site.value != target) && accuracy != Accuracy::End;
    let accuracy = if passing { accuracy.min(Accuracy::Rough) } else { accuracy };
    Ok(Step::To(Box::new(path.correct(guide, site, accuracy)?)))
}

/// The size of the change in the quantity that reaches the cutoff, by the local model.
pub fn modelled_change(path: &Path, from: &Fit, side: f64) -> f64 {
    let wanted = (from.loglik() - path.reference().threshold(from.value()))
        .max(10.0 * from.precision().branch_gap());
    let mut change = (2.0 * wanted).sqrt() * from.standard_error();
    // Newton's method on the root of the loss, which the bounds bend.
    for _ in 0..4 {
        let tangent = from.tangent(path.domain(), side * change, 1.0);
        let (loss, slope) = (-tangent.gain, -side * tangent.multipliers[0]);
        let correction = 2.0 * (loss - (loss * wanted).sqrt()) / slope;
        if slope <= 0.0 || !(0.02..f64::INFINITY).contains(&(correction / change).abs()) {
            break;
        }
        change = (change - correction).max(change / 10.0).min(10.0 * change);
    }
    change
}

/// The tangent cut to the stride's radii, the share of the change that it makes, and its loss.
fn cut_tangent(path: &Path, from: &Fit, stride: &Stride, room: f64) -> (Vector, f64, f64) {
    let mut share: f64 = 1.0;
    for _ in 0..2 * MOST_CUTS {
        let tangent = from.tangent(path.domain(), share * stride.change, room);
        let secant = stride.secant.as_ref().filter(|_| from.stop() == Stop::DerivativeFree);
        let step = secant.map_or(tangent.step, |secant| secant * (share * stride.change));
        let used = step.component_div(from.geometry().radius()).amax() / stride.radii;
        if used <= 1.01 {
            return (step, share, -tangent.gain);
        }
        // The bounds may have cut the change short, and only what is left of it can be scaled.
        let made = from.normal().dot(&step) / stride.change;
        share = if made > 0.0 { share.min(made) } else { share } / used.clamp(1.2, 6.0);
    }
    (Vector::zeros(from.x().len()), 0.0, 0.0)
}

/// The step that changes the quantity fastest in the usual scales, by at most one of its units.
/// What has no effect on the quantity stays where it is.
fn steepest_step(path: &Path, from: &Fit, change: f64) -> Vector {
    let slopes = from.normal().component_mul(path.scales().widths());
    let length = (change / slopes.norm()).clamp(-1.0, 1.0);
    slopes.normalize().component_mul(path.scales().widths()) * length
}

/// Tries the straight step, then the geometric and the steepest one, then cuts the first that is
/// better.
fn predict(path: &mut Path, from: &Fit, stride: &Stride, floor: f64) -> Result<Prediction> {
    let ray = |course, arrives| Ray {
        from,
        course,
        side: stride.change.signum(),
        target: stride.target,
        arrives,
    };
    let (step, share, loss) = cut_tangent(path, from, stride, 1.0);
    let straight = ray(Course::straight(from.x(), step), share == 1.0);
    let trial = try_ray(path, &straight, 1.0)?;
    let Prediction::Site(site, _) = &trial else { return Ok(trial) };
    let on_ridge = from.geometry().is_geometric() || loss < ON_SLOPES;
    if site.point.loglik
        < if on_ridge { floor.max(from.loglik() - 2.0 * loss - ON_SLOPES) } else { floor }
    {
        let (step, share, _) = cut_tangent(path, from, stride, f64::INFINITY);
        let course = Course::geometric(path.domain(), from, &step);
        let (bend, arrives) = (course.bend(), share == 1.0 && course.bend() <= 1.0);
        let is_bent = bend > NEARLY_STRAIGHT && Heuristic::GeometricPredictor.is_on();
        // A step that only slides along a level set is no advance.
        let advance = (site.value - from.value()).abs();
        let geometric =
            is_bent.then(|| (ray(course, arrives), advance.min(from.quantity_width()) / 100.0));
        // Far out on a plateau, the tangent spends its radii on parameters that have no slope.
        let step = steepest_step(path, from, stride.change);
        let steepest = (loss < ON_SLOPES && step.iter().all(|change| change.is_finite()))
            .then(|| (ray(Course::straight(from.x(), step), false), advance));
        for (ray, least) in geometric.into_iter().chain(steepest) {
            let other = try_ray(path, &ray, 1.0)?;
            let is_better = |other: &ValuedPoint| {
                other.point.loglik > site.point.loglik
                    && (other.value - from.value()).abs() >= least
            };
            if matches!(&other, Prediction::Site(other, _) if is_better(other)) {
                return cut(path, &ray, other, floor);
            }
        }
    }
    cut(path, &straight, trial, floor)
}

/// The site at a length along a ray, or short of the first obstacle.
fn try_ray(path: &mut Path, ray: &Ray, mut length: f64) -> Result<Prediction> {
    let (from, geometry) = (ray.from, ray.from.geometry());
    for _ in 0..MOST_CUTS {
        let (obstacle, at) = match ray.reach(path, length)? {
            Reach::Point(x, value, length) => {
                let widths = geometry.widths().inf(path.scales().widths());
                let moves = (&x - from.x()).component_div(&widths).amax() > NO_MOVE
                    || path.domain().lands_on_bound(from.x(), &x);
                let (change, arrives) =
                    (ray.side * (value - from.value()), Some(value) == ray.target);
                // Where a bound holds the quantity, as it does a correlation of 1, changes in its
                // last digits would lead along the bound.
                let is_real = change > rounding(value.abs().min(from.value().abs()));
                if (moves && is_real) || (arrives && change > 0.0) {
                    let point = ray.course.arrive(path.problem(), x)?;
                    return Ok(Prediction::Site(
                        path.settle(from, ValuedPoint { point, value })?,
                        length,
                    ));
                }
                (Obstacle::Turn, 0.0)
            }
            Reach::Obstacle(obstacle, length) => (obstacle, length),
        };
        let x = ray.at(path, at);
        if obstacle == Obstacle::Pole {
            let (value, beside) = (ray.side * f64::INFINITY, ray.at(path, at * (1.0 - NO_MOVE)));
            if path.problem().loglik(&beside)? >= path.reference().threshold(value) {
                return Ok(Prediction::Blocked(
                    Barrier::at(Cause::Pole, x, value).crossed_from(from.x()),
                ));
            }
        } else if geometry.extent(&(&x - from.x())) < AT_OBSTACLE {
            return Ok(Prediction::Stall(Stall { obstacle: Some(obstacle), x }));
        }
        length = SHORT_OF_OBSTACLE * at;
    }
    Ok(Prediction::Stall(Stall { obstacle: None, x: from.x().clone() }))
}

/// Shortens a step until its site is at least as high as `floor`.
fn cut(path: &mut Path, ray: &Ray, mut trial: Prediction, floor: f64) -> Result<Prediction> {
    let from = ray.from;
    for cuts in 0..MOST_CUTS {
        let (site, length) = match trial {
            Prediction::Site(site, length) => (site, length),
            Prediction::Stall(stall) if cuts > 0 && stall.x == *from.x() => break,
            other => return Ok(other),
        };
        if site.point.loglik >= floor {
            return Ok(Prediction::Site(site, length));
        }
        let share = if !is_penalty(from.loglik(), site.point.loglik) {
            (0.7 * ((from.loglik() - floor) / (from.loglik() - site.point.loglik)).sqrt())
                .clamp(0.1, 0.6)
        } else if cuts == 0 && path.domain().lands_on_bound(from.x(), &site.point.x) {
            let rest = (site.value - from.value()).abs() / path.scales().spread(site.value);
            // A likelihood that cannot level off hides nothing so near, and its arithmetic only
            // worsens.
            if rest < NEGLIGIBLE
                && Some(site.value) != ray.target
                && !path.problem().may_level_off()
            {
                let barrier = Barrier::at(Cause::Bounds, site.point.x, site.value);
                return Ok(Prediction::Blocked(barrier));
            }
            SHORT_OF_BOUND
        } else {
            if (from.stop() == Stop::DerivativeFree || cuts == MOST_TRIES)
                && Heuristic::DefinedPoints.is_on()
            {
                let (level, widths) = (
                    from.clone().with_value(site.value, path.scales().spread(site.value)),
                    path.scales().widths().clone(),
                );
                if let Some(point) =
                    find_defined(path.problem(), &level, &site.point.x, &widths, floor)?
                {
                    return Ok(Prediction::Site(ValuedPoint { point, ..site }, length));
                }
            }

            if cuts <= MOST_TRIES {
                0.5
            } else {
                0.1
            }
        };
        trial = try_ray(path, ray, share * length)?;
    }
    Ok(Prediction::Stall(Stall { obstacle: None, x: from.x().clone() }))
}

//! Where a path sets out: at an optimum, or beside it if that is at infinity or at a pole.

use super::path::{Path, Traced};
use super::reference::Reference;
use super::scales::Scales;
use crate::cutoff::Cutoff;
use crate::linear::random_normal;
use crate::precision::{rounding, Accuracy};
use crate::problem::{Problem, Subject};
use crate::sqp::Fit;
use proflik_model::{Random, Result};

/// The quantity is sampled this many widths away, to check the scale that its gradient gives.
const SAMPLE_DISTANCE: f64 = 0.1;

/// A gradient that overstates the sampled change by this factor is at a pole or a jump. One that
/// understates it as much is at a turning point.
const GRADIENT_MISMATCH: f64 = 1e3;

/// So is a value that is this many times those sampled.
const POLE_HEIGHT: f64 = 30.0;

/// The gradient of a noisy quantity is first measured by the long steps that suit this much noise.
const FIRST_NOISE: f64 = 1e-3;

/// A point beside an optimum is sought at distances that shrink by this factor, this many times.
const SIDESTEPS: (f64, i32) = (0.8, 80);

/// The maximum, as one quantity sees it.
pub struct Top {
    /// The constrained fit from which the first branch sets out.
    pub origin: Fit,
    /// The maximum itself, with the quantity held.
    pub maximum: Fit,
    pub estimate: f64,
}

impl<'p, 'a> Path<'p, 'a> {
    /// `None` if the quantity is not finite anywhere near the maximum.
    pub fn open(
        problem: &'p mut Problem<'a>,
        subject: Subject,
        cutoff: &'p Cutoff,
        maximum: &Fit,
        adopts: bool,
    ) -> Traced<Option<(Self, Top)>> {
        let (reference, scales) = (
            Reference::new(maximum, cutoff),
            Scales::new(maximum.warm_start(), 0.0, f64::INFINITY),
        );
        let centre = maximum.warm_start();
        problem.examine_quantity(subject, centre.x(), &centre.geometry().widths())?;
        let mut path = Self::new(problem, subject, reference, scales, adopts);
        let mut held = path.hold(maximum.clone())?;
        if path.quantity_noise() > 0.0 {
            held = path.hold(maximum.clone().with_noise(FIRST_NOISE))?.with_noise(maximum.noise());
        }
        let estimate = settled_value(&mut path, &held)?;
        let Some(origin) = find_origin(&mut path, maximum, &held, true)? else { return Ok(None) };
        Ok(Some((path, Top { origin, maximum: held, estimate })))
    }
}

/// The constrained fit from which another optimum's branch sets out, if that is inside the region.
pub fn origin_near(path: &mut Path, optimum: &Fit) -> Traced<Option<Fit>> {
    let held = path.hold(optimum.clone())?;
    if !path.reference().is_inside(&held) {
        return Ok(None);
    }
    find_origin(path, optimum, &held, false)
}

/// `rescale` makes the origin the centre of the path's scales.
fn find_origin(path: &mut Path, optimum: &Fit, held: &Fit, rescale: bool) -> Traced<Option<Fit>> {
    let accept = |path: &mut Path, fit: &Fit, refit: bool| -> Traced<Option<Fit>> {
        let Some(unit) = quantity_unit(path, fit)? else { return Ok(None) };
        if rescale {
            path.rescale(Scales::new(fit, fit.value(), unit));
        }
        let fit = path.allowing_for_noise(fit.clone());
        let (value, spread) = (fit.value(), path.scales().spread(fit.value()));
        let fit = fit.with_value(value, spread);
        let fit = if refit { path.refit(&fit, Accuracy::Curve)? } else { fit };
        Ok(Some(fit).filter(|fit| path.reference().is_inside(fit)))
    };
    if optimum.is_on_plateau() {
        let start = path.hold(optimum.warm_start().clone())?;
        if let Some(origin) = accept(path, &start, true)? {
            return Ok(Some(origin));
        }
    }
    if let Some(origin) = accept(path, held, false)? {
        return Ok(Some(origin));
    }
    let (widths, mut random) = (optimum.geometry().marginal_widths(), Random::new(4));
    for attempt in 0..SIDESTEPS.1 {
        let step = random_normal(widths.len(), &mut random).component_mul(&widths);
        let x = path.domain().displace(optimum.x(), &step, 0.5 * SIDESTEPS.0.powi(attempt));
        let value = path.quantity(&x)?;
        if value.is_finite() {
            let point = path.site(x, value)?.point;
            if optimum.loglik() - point.loglik
                < (optimum.loglik() - path.reference().threshold(value)) / 4.0
            {
                let beside = path.transplant(held, point)?;
                if let Some(origin) = accept(path, &beside, true)? {
                    return Ok(Some(origin));
                }
            }
        }
    }
    Ok(None)
}

/// At a bound where the model is undefined, the quantity's value is a limit.
fn settled_value(path: &mut Path, fit: &Fit) -> Result<f64> {
    let settled = path.scales().settled(path.domain(), fit, fit.x());
    let value = if settled == *fit.x() { f64::NAN } else { path.quantity(&settled)? };
    Ok(if value.is_nan() { fit.value() } else { value })
}

/// How much the quantity changes over the parameters' widths. `None` at a pole or a jump.
fn quantity_unit(path: &mut Path, fit: &Fit) -> Result<Option<f64>> {
    if !(fit.value().is_finite() && settled_value(path, fit)?.is_finite()) {
        return Ok(None);
    }
    let widths = fit.geometry().marginal_widths();
    let linear = fit.normal().component_mul(&widths).norm();
    let unit = linear.min(fit.standard_error());
    if path.has_closed_form() {
        return Ok(Some(unit));
    }
    let (mut sampled, mut largest, mut random) = ([f64::NAN; 2], f64::NAN, Random::new(6));
    for (slope, length) in sampled.iter_mut().zip([SAMPLE_DISTANCE, -SAMPLE_DISTANCE]) {
        let step =
            random_normal(widths.len(), &mut random).map(|v| v + v.signum()).component_mul(&widths);
        let step = step.zip_map(fit.normal(), |step, slope| step.copysign(slope));
        let value = path.quantity(&path.domain().displace(fit.x(), &step, length))?;
        if value.is_finite() && (value - fit.value()).abs() > rounding(value) {
            *slope = (value - fit.value()).abs() / SAMPLE_DISTANCE;
        }
        largest = largest.max(value.abs().min(f64::INFINITY));
    }
    let (least, most) = (sampled[0].min(sampled[1]), sampled[0].max(sampled[1]));
    Ok(match linear {
        _ if linear > GRADIENT_MISMATCH * most || fit.value().abs() > POLE_HEIGHT * largest => None,
        _ if least > GRADIENT_MISMATCH * linear => Some(least * SAMPLE_DISTANCE),
        _ => Some(unit).filter(|unit| unit.is_finite()),
    })
}

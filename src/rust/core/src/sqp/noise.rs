//! Measures the error in the log-likelihood at a point: from a solver, or from cancellation.

use super::fit::Fit;
use super::stencil::Probe;
use crate::linear::{along_axis, Vector};
use crate::precision::{Precision, EXHAUSTED_DIGITS};
use crate::problem::Problem;
use proflik_model::{Derivatives, Result};

/// The spacing of the points, in widths: a smooth function's fourth difference is then rounding.
const SPACING: f64 = 3e-4;

/// A fourth difference of independent errors is about this many times one of them.
const FOURTH_DIFFERENCE_GAIN: f64 = 5.0;

/// A tread is level over this share of the distance at which it drops by `TREAD_DROP` on both sides.
const TREAD_SHARE: f64 = 1e-5;
const TREAD_DROP: f64 = 0.1;

/// The noise beyond rounding, from fourth differences (after More and Wild 2011).
///
/// The points lie to one side, so that a kink at the centre does not pass for noise.
pub fn measure_noise(problem: &mut Problem, fit: &Fit) -> Result<f64> {
    let (positions, domain) = (2..8, problem.domain());
    let step = Vector::from_fn(fit.x.len(), |i, _| {
        let inward = domain.inward(&fit.x, i);
        let room = domain.room_toward(&fit.x, i, inward) / f64::from(positions.end);
        // Unequal steps cannot all lie along a ridge.
        inward * (SPACING * fit.geometry.width(i) / (1.0 + 0.1 * i as f64)).min(room)
    });
    let (mut probe, mut values) = (Probe::of_loglik(problem, fit), Vec::new());
    for position in positions {
        let Some(change) = probe.change(&step, f64::from(position))? else { return Ok(fit.noise) };
        values.push(change[0]);
    }
    let fourth = |v: &[f64]| (v[0] - 4.0 * v[1] + 6.0 * v[2] - 4.0 * v[3] + v[4]).abs();
    let noise = values.windows(5).map(fourth).fold(0.0, f64::max) / FOURTH_DIFFERENCE_GAIN;
    Ok(if noise > Precision::new(fit.loglik, 0.0).margin() { noise } else { 0.0 })
}

/// The one test of how far a fit's log-likelihood can be trusted: a bound on what it owes to the
/// arithmetic. Far out on a plateau, such an accident may well be higher than the true maximum.
///
/// `widths` are the parameters' scales at the maximum.
pub fn error_bound(problem: &mut Problem, fit: &Fit, widths: &Vector) -> Result<f64> {
    let from_digits = (fit.digits_needed() / EXHAUSTED_DIGITS).powi(2);
    // A model that supplies its information is taken to know its arithmetic.
    if problem.derivatives() == Derivatives::GradientAndInformation {
        return Ok(from_digits.max(fit.noise));
    }
    if is_on_tread(problem, fit, widths)? {
        return Ok(f64::INFINITY);
    }
    Ok(from_digits.max(fit.noise).max(measure_noise(problem, fit)?))
}

/// Cancellation, as in `1 - exp(-x)` for tiny `x`, makes a staircase too coarse for differences to
/// show. A tread of it is exactly level along a parameter, between steep drops.
fn is_on_tread(problem: &mut Problem, fit: &Fit, widths: &Vector) -> Result<bool> {
    let jacobian = fit.jacobian.upgrade().filter(|_| problem.has_observations());
    let has_slope = |i: usize| jacobian.as_ref().is_some_and(|j| j.slopes().column(i).amax() > 0.0);
    for i in (0..fit.x.len()).filter(|&i| !has_slope(i)) {
        let mut fall = |change: f64| {
            let x = &fit.x + along_axis(fit.x.len(), i, change);
            let inside = problem.domain().in_box(&x);
            Ok::<f64, proflik_model::Error>(if inside {
                fit.loglik - problem.loglik(&x)?
            } else {
                f64::NAN
            })
        };
        for length in [fit.x[i] / 2.0, 100.0 * widths[i]] {
            // The point itself may be on a riser, so two points beside it are compared.
            let near = TREAD_SHARE * length;
            let level = near != 0.0 && fall(near)? - fall(2.0 * near)? == 0.0;
            if level && fall(length)? > TREAD_DROP && fall(-length)? > TREAD_DROP {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

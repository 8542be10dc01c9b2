//! Far out on a plateau, an accident of the arithmetic may well be higher than the true maximum.

use super::cone::{along_cone, has_run_out};
use crate::heuristic::Heuristic;
use crate::linear::{along_axis, Vector};
use crate::noise;
use crate::precision::{EXHAUSTED_DIGITS, MOST_DIGITS, SIGNIFICANCE};
use crate::problem::Problem;
use crate::sqp::{measure_noise, Fit};
use crate::thresholds::CLEAR_CHANGE;
use proflik_model::{Derivatives, Error, Result};

/// A log-likelihood is quantised if it is constant over this share of the distance at which it drops by `CLEAR_CHANGE` on both
/// sides.
const CONSTANT_SHARE: f64 = 1e-5;

/// The one test of how far a fit's log-likelihood can be trusted: a bound on what it owes to the
/// arithmetic.
///
/// `widths` are the parameters' scales at the maximum.
pub fn error_bound(problem: &mut Problem, fit: &Fit, widths: &Vector) -> Result<f64> {
    let from_digits = (fit.digits_needed() / EXHAUSTED_DIGITS).powi(2);
    // A model that supplies its information is taken to know its arithmetic.
    if problem.derivatives() == Derivatives::GradientAndInformation {
        return Ok(from_digits.max(fit.noise));
    }
    let quantised = Heuristic::QuantisationTest.is_on() && is_quantised(problem, fit, widths)?;
    let mut error = if quantised { f64::INFINITY } else { measure_noise(problem, fit)? };
    // The steep walls of a cone pass for quantisation, or for noise. A point further out shows the
    // truth.
    if error > fit.noise {
        if let Some(further) = along_cone(problem, &fit.point(), widths)? {
            let mut keeps_levels = true;
            for level in &fit.levels {
                let change = problem.quantity(level.subject, &further.x)? - level.value;
                keeps_levels &= change.abs() < CONSTANT_SHARE * level.spread;
            }
            if keeps_levels {
                error = if quantised { measure_noise(problem, fit)? } else { error };
                error = error.min((fit.loglik - further.loglik).max(0.0));
            }
        }
    }
    Ok(from_digits.max(fit.noise).max(error))
}

/// Whether a `lead` in log-likelihood may be an accident of huge terms that cancel, as they do in
/// `lgamma(N + 1) - lgamma(N - n + 1)`. The last digits of a parameter that has run out then
/// matter.
pub fn is_cancellation(problem: &mut Problem, x: &Vector, lead: f64) -> Result<bool> {
    for i in 0..x.len() {
        if has_run_out(problem, x, i, MOST_DIGITS * problem.start_size(i)) {
            let nudged = |k: i32| x + along_axis(x.len(), i, x[i] * f64::from(k) / MOST_DIGITS);
            let values = (0..noise::LAST_POSITION).map(|k| problem.loglik(&nudged(k)));
            let error = noise::of_values(&values.collect::<Result<Vec<_>>>()?);
            if error.is_finite() && SIGNIFICANCE * error > lead {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// Cancellation, as in `1 - exp(-x)` for tiny `x`, quantises a parameter too coarsely for differences
/// to show. The log-likelihood is then exactly constant along it, between steep drops.
fn is_quantised(problem: &mut Problem, fit: &Fit, widths: &Vector) -> Result<bool> {
    let jacobian = fit.jacobian.upgrade().filter(|_| problem.has_observations());
    let has_slope = |i: usize| jacobian.as_ref().is_some_and(|j| j.slopes().column(i).amax() > 0.0);
    for i in
        Vec::from_iter((0..fit.x.len()).filter(|i| !has_slope(*i) && !problem.stepped.contains(i)))
    {
        let mut fall = |change: f64| {
            let x = &fit.x + along_axis(fit.x.len(), i, change);
            let inside = problem.domain().in_box(&x);
            Ok::<f64, Error>(if inside { fit.loglik - problem.loglik(&x)? } else { f64::NAN })
        };
        for length in [fit.x[i] / 2.0, 100.0 * widths[i]].into_iter().filter(|&l| l != 0.0) {
            // The point itself may lie on a jump, so two points beside it are compared.
            let near = CONSTANT_SHARE * length;
            let beside = fall(near)?;
            let level = beside - fall(2.0 * near)? == 0.0;
            let drop = beside.max(0.0) + CLEAR_CHANGE;
            if level && fall(length)? > drop && fall(-length)? > drop {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

//! The free fit, with its guards against plateaus and unbounded likelihoods.

use crate::linear::along_axis;
use crate::precision::{rounding, Accuracy};
use crate::problem::Problem;
use crate::sqp::{confirm_far_fit, leave_plateau, maximise, measure_noise, Fit, Goal, Stop};
use crate::thresholds::CLEAR_CHANGE;
use proflik_model::Result;

/// A fit that has gained this much may have found a singularity, if it is not a quiet peak or if
/// some width has shrunk by the factor that follows.
const SUSPECT_GAIN: f64 = 10.0;
const SUSPECT_SHARPNESS: f64 = 1e-7;

/// The verified optimum above a free fit.
pub fn ascend(problem: &mut Problem, fit: Fit) -> Result<Fit> {
    let (widths, start) = (fit.geometry().marginal_widths(), fit.x().clone());
    let goal = Goal { fallback: Some(&widths), ..Goal::plain(Accuracy::Exact, fit.loglik()) };
    let mut fit = maximise(problem, fit, goal)?;
    // Noise that was measured at a poor start overstates the noise at the optimum.
    while fit.precision().margin() > fit.precision().tolerance(Accuracy::Exact) / 10.0
        && fit.noise() > 0.0
    {
        let noise = measure_noise(problem, &fit)?;
        if noise > fit.noise() / 10.0 {
            break;
        }
        fit = maximise(problem, fit.with_noise(noise), goal)?;
        if fit.noise() > noise {
            break;
        }
    }
    let sharp = (0..widths.len()).any(|i| fit.geometry().width(i) < SUSPECT_SHARPNESS * widths[i]);
    let quiet = fit.stop() == Stop::Verified && fit.noise() == 0.0;
    let suspect = fit.loglik() > goal.record + SUSPECT_GAIN && (sharp || !quiet);
    if suspect && is_singular(problem, &fit)? {
        return Err(problem.unbounded(fit.x()));
    }
    let fit = leave_plateau(problem, fit, goal)?;
    // A fit that was adopted far out has come from its warm start.
    let from = if fit.is_on_plateau() { fit.warm_start() } else { &fit };
    let (from, near) = (
        from.x().zip_map(&start, |a, b| if a.abs() < b.abs() { a } else { b }),
        from.geometry().marginal_widths().inf(&widths),
    );
    confirm_far_fit(problem, fit, (&from, &near), goal)
}

/// Whether the fit has run a parameter into its last digits, or stopped short where some parameter
/// still gains much. A true maximum, however sharp, does neither.
fn is_singular(problem: &mut Problem, fit: &Fit) -> Result<bool> {
    for (i, value) in fit.x().iter().enumerate() {
        let mut gains = |change: f64| -> Result<[f64; 2]> {
            let [up, down] =
                [change, -change].map(|change| fit.x() + along_axis(fit.x().len(), i, change));
            Ok([problem.loglik(&up)? - fit.loglik(), problem.loglik(&down)? - fit.loglik()])
        };
        let is_needle = gains(rounding(*value))?.iter().all(|&gain| gain < -CLEAR_CHANGE);
        if is_needle
            || gains(fit.geometry().width(i) / 2.0)?.iter().any(|&gain| gain > CLEAR_CHANGE)
        {
            return Ok(true);
        }
    }
    Ok(false)
}

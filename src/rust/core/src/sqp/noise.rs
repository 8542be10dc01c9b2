//! Measures the noise in the log-likelihood at a point, as from a solver.

use super::fit::Fit;
use super::stencil::Probe;
use crate::noise;
use crate::precision::Precision;
use crate::problem::Problem;
use proflik_model::Result;
use std::ops::Range;

/// The noise beyond rounding.
pub fn measure_noise(problem: &mut Problem, fit: &Fit) -> Result<f64> {
    noise_at(problem, fit, noise::POSITIONS)
}

/// Whether there is noise further on too. A kink passes for noise only among the points that span it.
pub fn is_noisy_beyond(problem: &mut Problem, fit: &Fit) -> Result<bool> {
    Ok(noise_at(problem, fit, noise::POSITIONS.end..noise::LAST_POSITION)? > 0.0)
}

fn noise_at(problem: &mut Problem, fit: &Fit, positions: Range<i32>) -> Result<f64> {
    let step = noise::spacing(problem.domain(), &fit.x, &fit.geometry.widths());
    let (mut probe, mut values) = (Probe::of_loglik(problem, fit), Vec::new());
    for position in positions {
        let Some(change) = probe.change(&step, f64::from(position))? else { return Ok(fit.noise) };
        values.push(change[0]);
    }
    let noise = noise::of_values(&values);
    Ok(if noise > Precision::new(fit.loglik, 0.0).margin() { noise } else { 0.0 })
}

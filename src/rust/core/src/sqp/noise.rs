//! Measures the noise in the log-likelihood at a point, as from a solver.

use super::fit::Fit;
use super::stencil::Probe;
use crate::noise;
use crate::precision::{Precision, SIGNIFICANCE};
use crate::problem::Problem;
use crate::thresholds::{BRANCH_GAP, MOST_TRIES};
use proflik_model::Result;
use std::ops::Range;

/// The noise beyond rounding.
pub fn measure_noise(problem: &mut Problem, fit: &Fit) -> Result<f64> {
    noise_at(problem, fit, noise::POSITIONS)
}

/// Whether there is noise further on too. A kink passes for noise only among the points that span
/// it.
pub fn is_noisy_beyond(problem: &mut Problem, fit: &Fit) -> Result<bool> {
    Ok(noise_at(problem, fit, noise::POSITIONS.end..noise::LAST_POSITION)? > 0.0)
}

fn noise_at(problem: &mut Problem, fit: &Fit, positions: Range<i32>) -> Result<f64> {
    let mut step = noise::spacing(problem.domain(), &fit.x, &fit.geometry.widths());
    let (mut probe, mut noise) = (Probe::of_loglik(problem, fit), 0.0);
    for _ in 0..MOST_TRIES {
        let mut values = Vec::new();
        for position in positions.clone() {
            let Some(change) = probe.change(&step, f64::from(position))? else {
                return Ok(fit.noise);
            };
            values.push(change[0]);
        }
        noise = noise::of_values(&values);
        if noise <= Precision::new(fit.loglik, 0.0).margin() {
            return Ok(0.0);
        }
        // Over widths that are far too long, a smooth surface passes for noise, but bends by much
        // more.
        let bend = (values[0] - 2.0 * values[2] + values[4]).abs() / 4.0;
        if bend < BRANCH_GAP + SIGNIFICANCE * noise {
            break;
        }
        step *= noise::SPACING / bend.sqrt();
    }
    Ok(noise)
}

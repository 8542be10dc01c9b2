//! Optima that are made by the arithmetic, and not by the model.

use super::state::State;
use super::surface::Surface;
use proflik_model::Result;

/// The fall in the log-likelihood when one parameter changes; NaN beyond its bounds.
fn fall(surface: &mut Surface, state: &State, index: usize, change: f64) -> Result<f64> {
    let mut x = state.x.clone();
    x[index] += change;
    Ok(if surface.contains(&x) { state.loglik - surface.loglik(&x)? } else { f64::NAN })
}

fn falls_both_ways(
    surface: &mut Surface,
    state: &State,
    index: usize,
    change: f64,
) -> Result<bool> {
    Ok(fall(surface, state, index, change)? > 0.1 && fall(surface, state, index, -change)? > 0.1)
}

/// Whether rounding rules the likelihood at a point, though not at the maximum `top`. Such a point
/// may well be higher than the true maximum.
pub fn is_artefact(surface: &mut Surface, state: &State, top: &State) -> Result<bool> {
    let mut is_ruled = |point: &State| -> Result<bool> {
        Ok(is_tread(surface, point, top)? || is_out_of_digits(surface, point)?)
    };
    Ok(is_ruled(state)? && !is_ruled(top)?)
}

/// Whether the last digits of a parameter matter.
fn is_out_of_digits(surface: &mut Surface, state: &State) -> Result<bool> {
    for i in (0..state.x.len()).filter(|&i| state.x[i] != 0.0) {
        let inward = (1e-14 * state.x[i]).copysign(state.x[i] - surface.nearer_bound(&state.x, i));
        if (1e-3 + 30.0 * state.noise..f64::INFINITY)
            .contains(&fall(surface, state, i, inward)?.abs())
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Cancellation, as in `1 - exp(-x)` for tiny `x`, makes a staircase. A tread of it is exactly
/// level along a parameter, between steep drops.
fn is_tread(surface: &mut Surface, state: &State, top: &State) -> Result<bool> {
    for i in 0..state.x.len() {
        for length in [0.5 * state.x[i], 100.0 * top.width(i)] {
            // The point itself may be on a riser, so two points beside it are compared.
            let mut level = |step: f64| -> Result<bool> {
                Ok(fall(surface, state, i, step)? - fall(surface, state, i, 2.0 * step)? == 0.0)
            };
            if length != 0.0
                && (level(1e-5 * length)? || level(-1e-5 * length)?)
                && falls_both_ways(surface, state, i, length)?
            {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// Whether a peak is no wider than the last digits of a parameter, as when a model fits exactly and
/// only rounding keeps its variance from zero.
pub fn is_needle(surface: &mut Surface, state: &State) -> Result<bool> {
    for i in 0..state.x.len() {
        if falls_both_ways(surface, state, i, 1e-13 * state.x[i])? {
            return Ok(true);
        }
    }
    Ok(false)
}

//! What a fit must learn before its first step: each parameter's scale, and the level of noise.

use super::linear::{Matrix, Vector};
use super::state::State;
use super::stencil::{Line, Probe};
use super::surface::Surface;
use proflik_model::{Error, Result};

/// The state from which a fit at `x` sets out. `noise` is measured unless it is given.
pub fn begin(surface: &mut Surface, x: Vector, noise: Option<f64>) -> Result<State> {
    let loglik = surface.loglik(&x)?;
    if !loglik.is_finite() {
        return Err(Error::NonFiniteStart);
    }
    let size = x.len();
    let information = surface.information(&x)?;
    let score = surface.score(&x)?;
    let mut state = State::new(x, loglik, Matrix::identity(size, size), Vector::zeros(size));
    for i in 0..size {
        let magnitude = if state.x[i] == 0.0 { f64::INFINITY } else { state.x[i].abs() };
        let known =
            information.as_ref().zip(score.as_ref()).filter(|(m, _)| m[(i, i)].abs() > 1e-280);
        let (width, slope) = match known {
            Some((information, score)) => (information[(i, i)].abs().sqrt().recip(), score[i]),
            None => probe_width(surface, &state, i)?,
        };
        let width = width.clamp(1e-140, 1e140);
        state.curvature[(i, i)] = width.powi(-2);
        // The size of a starting value is the user's hint at how far it is safe to move.
        state.reach[i] = (width * (slope * width).abs().max(3.0)).min(magnitude.max(0.03 * width));
    }
    match noise {
        Some(noise) => state.noise = noise,
        None if information.is_none() => {
            state.noise = measure_noise(surface, &state)?;
            if let Some(score) = score {
                check_score(surface, &state, &score)?;
            }
        }
        None => {}
    }
    Ok(state)
}

fn along(surface: &mut Surface, state: &State, index: usize, length: f64) -> Result<Option<Line>> {
    let step = Vector::from_fn(state.x.len(), |i, _| if i == index { length } else { 0.0 });
    Probe { surface, centre: &state.x, pivots: None, loglik: Some(state.loglik), q: None }
        .line(&step, index)
}

/// A parameter's width and slope, from a step long enough to stand clear of any noise.
fn probe_width(surface: &mut Surface, state: &State, index: usize) -> Result<(f64, f64)> {
    let x = state.x[index];
    let longest = 0.45 * (surface.upper[index] - x).max(x - surface.lower[index]);
    let guess = if x == 0.0 { 1.0 } else { x.abs() }.min(longest);
    let unit = (1e-7 * state.loglik.abs()).max(1.0);
    let (mut length, mut found) = (0.02 * guess, (guess, 0.0));
    let (mut may_grow, mut seen) = (true, 0.0);
    for _ in 0..16 {
        let Some(line) = along(surface, state, index, length)? else { break };
        let taken = line.step[index].abs();
        let size = line.bend[0].abs().max(1e-3 * line.slope[0].abs());
        let visible = size > 1e3 * state.rounding();
        // A longer step that shows no more is out on a plateau, and says nothing of the width.
        if may_grow && size < 2.0 * seen {
            return Ok((found.0.min(taken), found.1));
        }
        if visible {
            found = (taken / size.max(1e-4).sqrt(), line.slope[0] / line.step[index]);
            seen = if size > 30.0 * state.noise { size } else { 0.0 };
        }
        // On a curved edge only a tiny step can be taken, and the start is no guide either.
        if taken < 0.5 * length && size < 1e-4 {
            let width = if visible { taken / size.sqrt() } else { guess.max(longest.min(1.0)) };
            return Ok((width.max(found.0), found.1));
        }
        let factor = (0.03 * unit / size).sqrt();
        if size > 10.0 * unit {
            may_grow = false;
            length = taken * factor.max(1e-3);
        } else if size < 1e-3 * unit && may_grow && taken > 0.5 * length && length < longest {
            // A start that is zero but for rounding gives no hint of the scale.
            let leap = (100.0 * taken).max(1e-4 * taken.sqrt());
            length = if visible { taken * factor.min(10.0) } else { leap }.min(longest);
        } else {
            break;
        }
    }
    Ok(found)
}

/// The noise beyond rounding, from fourth differences (after More and Wild 2011).
///
/// The points lie to one side, so that a kink at the centre does not pass for noise.
pub fn measure_noise(surface: &mut Surface, state: &State) -> Result<f64> {
    let step = Vector::from_fn(state.x.len(), |i, _| {
        let inward = (state.x[i] - surface.nearer_bound(&state.x, i)).signum();
        let room = surface.room_toward(&state.x, i, inward);
        inward * (3e-4 * state.width(i) / (1.0 + 0.1 * i as f64)).min(0.1 * room)
    });
    let mut probe =
        Probe { surface, centre: &state.x, pivots: None, loglik: Some(state.loglik), q: None };
    let mut values = Vec::new();
    for position in 2..8 {
        match probe.change(&step, f64::from(position))? {
            Some(change) => values.push(change[0]),
            None => return Ok(state.noise),
        }
    }
    let fourth = |v: &[f64]| v[0] - 4.0 * v[1] + 6.0 * v[2] - 4.0 * v[3] + v[4];
    let noise = values.windows(5).map(|v| fourth(v).abs()).fold(0.0, f64::max) / 5.0;
    Ok(if noise > 10.0 * state.rounding() { noise } else { 0.0 })
}

/// A wrong gradient would steer every fit to a wrong place.
fn check_score(surface: &mut Surface, state: &State, score: &Vector) -> Result<()> {
    for i in 0..score.len() {
        let length = state.width(i) * (10.0 * state.resolution().sqrt()).max(1e-3);
        let Some(line) = along(surface, state, i, length)? else { continue };
        let (claimed, seen) = (score[i] * line.step[i], line.slope[0]);
        let slack = 0.02 * seen.abs() + line.bend[0].abs() + 100.0 * state.resolution();
        if (claimed - seen).abs() > slack {
            let position = surface.positions(|j| j == i)[0] + 1;
            let message = format!(
                "Element {position} of the gradient is {:.6e} at the start, but the log-likelihood's \
                 slope there is {:.6e}.",
                score[i],
                seen / line.step[i]
            );
            return Err(Error::refused("gradient", message));
        }
    }
    Ok(())
}

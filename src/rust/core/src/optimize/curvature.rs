//! Measures the curvature of the Lagrangian at a point.

use super::convex::convexify;
use super::derivatives::{central_length, Lines};
use super::linear::{is_usable, Matrix, Vector};
use super::state::State;
use super::stencil::{conjugate_steps, Pair, Probe};
use super::surface::Surface;
use proflik_model::Result;

/// Measures the curvature afresh, after `measure_gradients` with central differences.
///
/// Returns a direction in which the point is a saddle or a minimum, if there is one.
pub fn measure_curvature(
    surface: &mut Surface,
    state: &mut State,
    lines: Option<Lines>,
    constrained: bool,
) -> Result<Option<Vector>> {
    let size = state.x.len();
    let length = central_length(state);
    let score = surface.score(&state.x)?;
    let information = if score.is_some() { surface.information(&state.x)? } else { None };
    let ratio = if constrained { surface.ratio_gradients(&state.x) } else { None };
    let steps =
        lines.as_ref().map_or_else(|| conjugate_steps(surface, state, length), Lines::steps);
    let mut floor = 10.0 * state.resolution();
    let mut measured = match (information, &score) {
        (Some(information), _) => {
            floor = 1e-10 * length * length;
            steps.tr_mul(&information) * &steps
        }
        (None, Some(score)) => score_differences(surface, state, score, &steps)?,
        (None, None) => Matrix::zeros(size, size),
    };
    if let Some(lines) = &lines {
        let differenced = constrained && ratio.is_none();
        let q = if differenced { Some(surface.quantity(&state.x)?) } else { None };
        let loglik = score.is_none().then_some(state.loglik);
        let mut probe =
            Probe { surface, centre: &state.x, pivots: state.pivots.as_ref(), loglik, q };
        // The curvature at the maximum is reported, as the delta method's standard error.
        let at_maximum = !constrained && state.gain < 1e-6 && size <= 12;
        measured += lines.hessian(&mut probe, Pair::new(-1.0, state.multiplier), at_maximum)?;
    }
    let normal = steps.tr_mul(&state.normal);
    if let Some((_, below)) = &ratio {
        let below = steps.tr_mul(below);
        measured.ger(-state.multiplier, &normal, &below, 1.0);
        measured.ger(-state.multiplier, &below, &normal, 1.0);
    }
    if let Some(pivots) = &state.pivots {
        // Differences follow geometric courses already. Exact derivatives need a term for the bend.
        let exact = |i: usize| {
            score.as_ref().map_or(0.0, |score| score[i])
                - if ratio.is_some() { state.multiplier * state.normal[i] } else { 0.0 }
        };
        for i in (0..size).filter(|&i| surface.room(&state.x, i) > 0.0) {
            let pull = exact(i) / (state.x[i] - pivots[i]);
            let row = steps.row(i).transpose();
            measured.ger(if pull.is_finite() { -pull } else { 0.0 }, &row, &row, 1.0);
        }
    }
    if !measured.iter().all(|v| v.abs() < 1e140) {
        return Ok(None);
    }
    let on_bound = (0..size).filter(|&i| surface.room(&state.x, i) == 0.0);
    let mut pinned: Vec<Vector> = on_bound.map(|i| steps.row(i).transpose()).collect();
    if constrained && normal.amax() > 0.0 {
        pinned.push(normal);
    }
    let (convex, escape) = convexify(measured, &pinned, floor);
    let mut inverse = Matrix::identity(size, size);
    steps.solve_upper_triangular_mut(&mut inverse);
    let curvature = inverse.tr_mul(&convex) * inverse;
    if is_usable(&curvature) {
        state.curvature = curvature;
    }
    Ok(escape.map(|direction| steps * direction / length))
}

/// Minus the Hessian in units of the steps, from the model's gradient.
fn score_differences(
    surface: &mut Surface,
    state: &State,
    score: &Vector,
    steps: &Matrix,
) -> Result<Matrix> {
    let mut falls = &state.curvature * steps;
    for j in 0..steps.ncols() {
        for length in [1.0, -1.0, 1e-2, -1e-2] {
            let x = &state.x + steps.column(j) * length;
            if surface.contains(&x) && surface.loglik(&x)?.is_finite() {
                if let Some(there) = surface.score(&x)? {
                    falls.set_column(j, &((score - there) / length));
                    break;
                }
            }
        }
    }
    Ok(steps.tr_mul(&falls).symmetric_part())
}

//! Gradients at a point, from the model where it has them and by differences where it has not.

use super::linear::{quadratic_form, Matrix, Vector};
use super::state::State;
use super::stencil::{conjugate_steps, headroom, Line, Pair, Probe};
use super::surface::Surface;
use proflik_model::Result;

/// Central differences, kept so that curvature can be built on them.
pub struct Lines(Vec<Line>);

fn forward_length(state: &State) -> f64 {
    (2.0 * state.noise.sqrt()).max(30.0 * state.rounding().sqrt()).max(1e-5)
}

pub fn central_length(state: &State) -> f64 {
    let for_noise = (2.0 * state.noise.powf(0.25)).max(12.0 * state.noise.sqrt());
    for_noise.max(300.0 * state.rounding().sqrt()).max(1e-3)
}

/// Sets the score and, for a constrained fit, the normal.
pub fn measure_gradients(
    surface: &mut Surface,
    state: &mut State,
    constrained: bool,
    central: bool,
) -> Result<Option<Lines>> {
    let loglik = match surface.score(&state.x)? {
        Some(score) => {
            state.score = score;
            None
        }
        None => Some(state.loglik),
    };
    let q = if constrained { normal_or_centre(surface, state)? } else { None };
    state.measured_at = Some(state.x.clone());
    if loglik.is_none() && q.is_none() {
        return Ok(None);
    }
    let central = central || loglik.is_none();
    let mut probe = Probe { surface, centre: &state.x, pivots: state.pivots.as_ref(), loglik, q };
    let lines =
        if central { central_lines(&mut probe, state) } else { forward_lines(&mut probe, state) }?;
    if loglik.is_some() {
        state.score = lines.gradient(0);
    }
    if q.is_some() {
        state.normal = lines.gradient(1);
    }
    Ok(central.then_some(lines))
}

/// Sets the quantity's value and gradient, without a call of the likelihood.
pub fn measure_normal(surface: &mut Surface, state: &mut State) -> Result<()> {
    state.q = surface.quantity(&state.x)?;
    state.normal.fill(0.0);
    if let Some(q) = normal_or_centre(surface, state)?.filter(|q| q.is_finite()) {
        let mut probe = Probe {
            surface,
            centre: &state.x,
            pivots: state.pivots.as_ref(),
            loglik: None,
            q: Some(q),
        };
        state.normal = central_lines(&mut probe, state)?.gradient(1);
    }
    Ok(())
}

/// Sets the normal if it has a closed form; otherwise returns the value to difference from.
fn normal_or_centre(surface: &mut Surface, state: &mut State) -> Result<Option<f64>> {
    match surface.ratio_gradients(&state.x) {
        Some((normal, _)) => {
            state.normal = normal.map(|v| if v.is_finite() { v } else { 0.0 });
            Ok(None)
        }
        None => surface.quantity(&state.x).map(Some),
    }
}

fn forward_lines(probe: &mut Probe, state: &State) -> Result<Lines> {
    let steps = conjugate_steps(probe.surface, state, forward_length(state));
    let mut lines = Vec::with_capacity(steps.ncols());
    for j in 0..steps.ncols() {
        let step = probe.representable(&steps.column(j).into(), j);
        lines.push(match probe.change(&step, 1.0)? {
            Some(change) => {
                // The curvature already known removes most of a forward difference's bias.
                let bend = Pair::new(-quadratic_form(&state.curvature, &step), 0.0);
                Line { step, change, slope: change - bend / 2.0, bend }
            }
            None => probe.line(&step, j)?.unwrap_or_else(|| blocked(step)),
        });
    }
    Ok(Lines(lines))
}

fn central_lines(probe: &mut Probe, state: &State) -> Result<Lines> {
    let steps = conjugate_steps(probe.surface, state, central_length(state));
    let mut lines = Vec::with_capacity(steps.ncols());
    for j in 0..steps.ncols() {
        let step = probe.representable(&steps.column(j).into(), j);
        let line = probe.line(&step, j)?.unwrap_or_else(|| blocked(step));
        lines.push(if probe.loglik.is_some() { resized(probe, state, line, j)? } else { line });
    }
    // Where the likelihood is flat the steps are long, and may be too long for the quantity.
    for _ in 0..3 {
        let steepest = lines.iter().map(|line| line.slope[1].abs()).fold(0.0, f64::max);
        for (j, line) in lines.iter_mut().enumerate() {
            if line.bend[1].abs() > 0.05 * steepest && steepest > 0.0 {
                if let Some(shorter) = probe.line(&(&line.step * 0.05), j)? {
                    *line = shorter;
                }
            }
        }
    }
    Ok(Lines(lines))
}

/// The curvature that chose a step may be out of date, so the step is checked against its own bend.
fn resized(probe: &mut Probe, state: &State, mut line: Line, main: usize) -> Result<Line> {
    let length = central_length(state);
    let mut may_grow = true;
    for _ in 0..5 {
        let bend = line.bend[0].abs();
        let factor = (length / bend.sqrt()).clamp(1e-3, 100.0);
        let factor = factor.min(headroom(probe.surface, state, &line.step));
        let too_long = bend > 300.0 * length * length;
        let too_short = may_grow && bend < 30.0 * state.resolution() && factor > 3.0;
        if !too_long && !too_short {
            break;
        }
        may_grow = !too_long;
        line = probe.line(&(&line.step * factor), main)?.unwrap_or(line);
    }
    Ok(line)
}

fn blocked(step: Vector) -> Line {
    Line { step, change: Pair::zeros(), slope: Pair::zeros(), bend: Pair::zeros() }
}

impl Lines {
    pub fn steps(&self) -> Matrix {
        Matrix::from_fn(self.0.len(), self.0.len(), |i, j| self.0[j].step[i])
    }

    fn gradient(&self, function: usize) -> Vector {
        let mut slopes = Vector::from_fn(self.0.len(), |j, _| self.0[j].slope[function]);
        self.steps().tr_solve_upper_triangular_mut(&mut slopes);
        slopes.map(|v| if v.is_finite() { v } else { 0.0 })
    }

    /// Second differences of `weights'(loglik, quantity)`, in units of the steps.
    ///
    /// `both_ways` also differences backward, which doubles the cost and removes the leading error.
    pub fn hessian(&self, probe: &mut Probe, weights: Pair, both_ways: bool) -> Result<Matrix> {
        let size = self.0.len();
        let mut hessian = Matrix::zeros(size, size);
        for (j, line) in self.0.iter().enumerate() {
            hessian[(j, j)] = line.bend.dot(&weights);
            for (i, other) in self.0[..j].iter().enumerate() {
                let step = &line.step + &other.step;
                let Some(forth) = probe.change(&step, 1.0)? else { continue };
                let back = if both_ways { probe.change(&step, -1.0)? } else { None };
                let mixed = match back {
                    Some(back) => (forth + back - line.bend - other.bend) / 2.0,
                    None => forth - line.change - other.change,
                };
                hessian[(i, j)] = mixed.dot(&weights);
                hessian[(j, i)] = hessian[(i, j)];
            }
        }
        Ok(hessian)
    }
}

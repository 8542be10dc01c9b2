//! Gradients at a point, from the model where it has them and by differences where it has not.

use super::fit::{Fit, Level};
use super::gauss_newton::{level_flat_directions, measure_normals};
use super::stencil::{conjugate_steps, headroom, Line, Probe};
use crate::heuristic::Heuristic;
use crate::linear::{Matrix, Vector};
use crate::problem::{Problem, Subject};
use proflik_model::Result;

/// A step whose bend exceeds what was planned by this factor is too long.
const EXCESS_BEND: f64 = 300.0;

/// A step is resized by a factor within this range, at most `MOST_RESIZES` times.
const RESIZE_RANGE: (f64, f64) = (1e-3, 100.0);
const MOST_RESIZES: usize = 5;

/// A step along which a quantity bends by more than this share of its steepest slope is cut to that
/// share of its length.
const QUANTITY_BEND: f64 = 0.05;

/// Central differences, kept so that curvature can be built on them.
pub struct Lines(Vec<Line>);

/// Adds the constraint that a quantity keeps its present value, without a call of the likelihood.
/// `spread` is a change in it that counts as large.
pub fn hold(problem: &mut Problem, mut fit: Fit, subject: Subject, spread: f64) -> Result<Fit> {
    let (value, normal) = (problem.quantity(subject, &fit.x)?, Vector::zeros(fit.x.len()));
    fit.levels.push(Level {
        subject,
        value,
        spread,
        noise: problem.quantity_noise(subject),
        normal,
        multiplier: 0.0,
    });
    fit.warm_start = None;
    if !value.is_finite() || fit.x.is_empty() {
        return Ok(fit);
    }
    if problem.has_observations() && measure_normals(problem, &mut fit)? {
        level_flat_directions(&mut fit);
    } else {
        differentiate(problem, &mut fit, None, true)?;
    }
    Ok(fit)
}

/// Sets the score and the normals.
pub fn measure_gradients(
    problem: &mut Problem,
    fit: &mut Fit,
    central: bool,
) -> Result<Option<Lines>> {
    fit.measured_at = Some(fit.x.clone());
    let score = problem.score(&fit.x)?;
    fit.has_exact_score = score.is_some();
    match score {
        Some(score) => {
            fit.score = score;
            differentiate(problem, fit, None, true)
        }
        None => differentiate(problem, fit, Some(fit.loglik), central),
    }
}

/// Sets the normals, and the score if `loglik` is given.
pub fn differentiate(
    problem: &mut Problem,
    fit: &mut Fit,
    loglik: Option<f64>,
    central: bool,
) -> Result<Option<Lines>> {
    for level in &mut fit.levels {
        if let Some(form) = problem.closed_form(level.subject, &fit.x) {
            level.normal = form.gradient;
        }
    }
    let mut probe = Probe::around(problem, fit, loglik)?;
    if probe.is_idle() {
        return Ok(None);
    }
    let lines =
        if central { central_lines(&mut probe, fit) } else { forward_lines(&mut probe, fit) }?;
    let (steps, differenced) = (lines.steps(), probe.quantities);
    if loglik.is_some() {
        fit.score = lines.gradient(&steps, 0);
    }
    for (k, level) in fit.levels.iter_mut().enumerate().filter(|(k, _)| differenced[*k].is_some()) {
        level.normal = lines.gradient(&steps, 1 + k);
    }
    Ok(central.then_some(lines))
}

fn forward_lines(probe: &mut Probe, fit: &Fit) -> Result<Lines> {
    let steps = conjugate_steps(probe.problem.domain(), fit, fit.precision().forward_step());
    let mut lines = Vec::with_capacity(steps.ncols());
    for (j, step) in steps.column_iter().enumerate() {
        let step = probe.representable(step.into(), j);
        lines.push(match probe.change(&step, 1.0)? {
            Some(change) => {
                // The curvature already known removes most of a forward difference's bias.
                let mut bend = probe.zeros();
                bend[0] = -fit.geometry.length_squared(&step);
                Line::one_sided(step, change, bend)
            }
            None => line_or_level(probe, step, j)?,
        });
    }
    Ok(Lines(lines))
}

fn central_lines(probe: &mut Probe, fit: &Fit) -> Result<Lines> {
    let steps = conjugate_steps(probe.problem.domain(), fit, fit.precision().central_step());
    let mut lines = Vec::with_capacity(steps.ncols());
    for (j, step) in steps.column_iter().enumerate() {
        let line = line_or_level(probe, step.into(), j)?;
        lines.push(if probe.loglik.is_some() && Heuristic::ResizedSteps.is_on() {
            resized(probe, fit, line, j)?
        } else {
            line
        });
    }
    for function in (1..=fit.levels.len()).filter(|_| Heuristic::QuantitySteps.is_on()) {
        suit_quantity(probe, &mut lines, function)?;
    }
    Ok(Lines(lines))
}

/// Where no step can be taken, the functions count as level.
fn line_or_level(probe: &mut Probe, step: Vector, main: usize) -> Result<Line> {
    Ok(probe.line(&step, main)?.unwrap_or_else(|| {
        let step = probe.representable(step, main);
        Line::one_sided(step, probe.zeros(), probe.zeros())
    }))
}

/// The curvature that chose a step may be out of date, so the step is checked against its own bend.
fn resized(probe: &mut Probe, fit: &Fit, mut line: Line, main: usize) -> Result<Line> {
    let (precision, mut may_grow) = (fit.precision(), true);
    let length = precision.central_step();
    for _ in 0..MOST_RESIZES {
        let bend = line.bend[0].abs();
        let factor = (length / bend.sqrt()).clamp(RESIZE_RANGE.0, RESIZE_RANGE.1);
        let factor = factor.min(headroom(probe.problem.domain(), fit, line.step.as_slice()));
        let too_long = bend > EXCESS_BEND * length * length;
        let too_short = may_grow && bend < 3.0 * precision.margin() && factor > 3.0;
        if !too_long && !too_short {
            break;
        }
        may_grow = !too_long;
        line = probe.line(&(&line.step * factor), main)?.unwrap_or(line);
    }
    Ok(line)
}

/// Where the likelihood is flat the steps are long, and may be too long for a quantity.
fn suit_quantity(probe: &mut Probe, lines: &mut [Line], function: usize) -> Result<()> {
    for _ in 0..3 {
        let steepest = lines.iter().map(|line| line.slope[function].abs()).fold(0.0, f64::max);
        for (j, line) in lines.iter_mut().enumerate() {
            if line.bend[function].abs() > QUANTITY_BEND * steepest && steepest > 0.0 {
                if let Some(shorter) = probe.line(&(&line.step * QUANTITY_BEND), j)? {
                    *line = shorter;
                }
            }
        }
    }
    Ok(())
}

impl Lines {
    pub fn steps(&self) -> Matrix {
        Matrix::from_fn(self.0.len(), self.0.len(), |i, j| self.0[j].step[i])
    }

    fn gradient(&self, steps: &Matrix, function: usize) -> Vector {
        let mut slopes = Vector::from_fn(self.0.len(), |j, _| self.0[j].slope[function]);
        steps.tr_solve_upper_triangular_mut(&mut slopes);
        slopes.map(|v| if v.is_finite() { v } else { 0.0 })
    }

    /// Second differences of a weighted sum of the functions, in units of the steps.
    ///
    /// `both_ways` also differences backward, which doubles the cost and removes the leading error.
    pub fn hessian(&self, probe: &mut Probe, weights: &Vector, both_ways: bool) -> Result<Matrix> {
        let size = self.0.len();
        let mut hessian = Matrix::zeros(size, size);
        for (j, line) in self.0.iter().enumerate() {
            hessian[(j, j)] = line.bend.dot(weights);
            for (i, other) in self.0[..j].iter().enumerate() {
                let step = &line.step + &other.step;
                let Some(forth) = probe.change(&step, 1.0)? else { continue };
                let back = if both_ways { probe.change(&step, -1.0)? } else { None };
                let mixed = match back {
                    Some(back) => (forth + back - &line.bend - &other.bend) / 2.0,
                    None => forth - &line.change - &other.change,
                };
                hessian[(i, j)] = mixed.dot(weights);
                hessian[(j, i)] = hessian[(i, j)];
            }
        }
        Ok(hessian)
    }
}

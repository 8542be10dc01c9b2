//! The curvature of the Lagrangian at a point: measured afresh, or updated by the last step.

use super::convex::{convexify, secant_update};
use super::{Update, Updated};
use crate::linear::{is_usable, Matrix, Vector, DEPENDENT, HUGE};
use crate::problem::Problem;
use crate::sqp::gradients::{measure_gradients, Lines};
use crate::sqp::newton::newton_step;
use crate::sqp::stencil::{conjugate_steps, Probe};
use crate::sqp::Fit;
use crate::thresholds::FEW_PARAMETERS;
use proflik_model::Result;

/// Measures the gradients, and measures or updates the curvature.
pub fn update_model(problem: &mut Problem, fit: &mut Fit, update: Update) -> Result<Updated> {
    let is_fresh = matches!(update, Update::Curvature | Update::Corrected);
    let verifies = matches!(update, Update::Curvature | Update::Gradients);
    let before = if verifies { None } else { LagrangianGradient::of(fit) };
    let lines = measure_gradients(problem, fit, is_fresh || verifies)?;
    // The curvature of the Lagrangian needs the multipliers.
    let is_free = fit.levels.is_empty();
    let bends = lines.is_some()
        || fit.geometry.is_geometric()
        || !fit.levels.iter().all(|level| problem.is_linear(level.subject));
    if bends && (is_fresh || (!is_free && before.is_some())) {
        newton_step(problem.domain(), fit, 1.0);
    }
    // The curvature at the maximum is reported, as the delta method's standard error.
    let is_reported = is_free && fit.gain < fit.precision().tie() && fit.x.len() <= FEW_PARAMETERS;
    let upward = if is_fresh { measure_curvature(problem, fit, lines, is_reported)? } else { None };
    if let Some(before) = before {
        before.update(fit);
    }
    Ok(Updated { is_fresh, verifies, upward, flat: None })
}

/// The gradient of the Lagrangian as it was where the gradients were last measured.
struct LagrangianGradient {
    x: Vector,
    score: Vector,
    normals: Vec<Vector>,
}

impl LagrangianGradient {
    fn of(fit: &Fit) -> Option<Self> {
        let x = fit.measured_at.clone().filter(|x| *x != fit.x)?;
        let normals = fit.levels.iter().map(|level| level.normal.clone()).collect();
        Some(Self { x, score: fit.score.clone(), normals })
    }

    /// Updates the curvature by the change in the gradients since these.
    fn update(self, fit: &mut Fit) {
        // Over a step no longer than a difference's, the change in a gradient is mostly its error.
        if fit.distance_squared(&self.x).sqrt() < 10.0 * fit.precision().forward_step() {
            return;
        }
        let mut fall = self.score - &fit.score;
        for (level, before) in fit.levels.iter().zip(self.normals) {
            // Only the turn of a normal bends the level set, and not a change in its length.
            let size = |normal: &Vector| fit.geometry.change_over_widths(normal);
            let growth = Some(size(&level.normal) / size(&before));
            let growth = growth.filter(|g| g.is_normal() && !(0.5..2.0).contains(g)).unwrap_or(1.0);
            fall -= (before * growth - &level.normal) * level.multiplier;
        }
        secant_update(&mut fit.geometry.curvature, &(&fit.x - self.x), fall);
    }
}

/// Measures the curvature, after the gradients have been measured by central differences.
///
/// Returns a direction in which the point is a saddle or a minimum, if there is one.
fn measure_curvature(
    problem: &mut Problem,
    fit: &mut Fit,
    lines: Option<Lines>,
    both_ways: bool,
) -> Result<Option<Vector>> {
    let (size, length) = (fit.x.len(), fit.precision().central_step());
    fit.geometry.carried = 0.0;
    let has_score = fit.has_exact_score;
    let information = if has_score { problem.information(&fit.x)? } else { None };
    let informed = information.is_some();
    let exact = exact_curvature(problem, fit, information, has_score);
    if informed && lines.is_none() && is_clearly_positive(&exact, &fit.geometry.radius) {
        fit.geometry.curvature = exact;
        return Ok(None);
    }
    let steps = lines.as_ref().map(Lines::steps);
    let steps = steps.unwrap_or_else(|| conjugate_steps(problem.domain(), fit, length));
    // The least eigenvalue that can be told from zero, in units of the steps.
    let floor = if informed { DEPENDENT * length * length } else { fit.precision().margin() };
    let mut measured = steps.tr_mul(&exact) * &steps;
    if has_score && !informed {
        measured += score_differences(problem, fit, &steps)?;
    }
    if let Some(lines) = &lines {
        let multipliers = fit.levels.iter().map(|level| level.multiplier);
        let weights =
            Vector::from_iterator(1 + fit.levels.len(), [-1.0].into_iter().chain(multipliers));
        let mut probe = Probe::around(problem, fit, (!has_score).then_some(fit.loglik))?;
        measured += lines.hessian(&mut probe, &weights, both_ways)?;
    }
    if !measured.iter().all(|v| v.abs() < HUGE) {
        return Ok(None);
    }
    let on_bound = (0..size).filter(|&i| problem.domain().room(&fit.x, i) == 0.0);
    let normals = fit.levels.iter().map(|level| steps.tr_mul(&level.normal));
    let pinned = on_bound.map(|i| steps.row(i).transpose()).chain(normals);
    let (convex, escape) = convexify(measured, pinned.filter(|v| v.amax() > 0.0), floor);
    let mut inverse = Matrix::identity(size, size);
    steps.solve_upper_triangular_mut(&mut inverse);
    let curvature = inverse.tr_mul(&convex) * inverse;
    if is_usable(&curvature) {
        fit.geometry.curvature = curvature;
    }
    Ok(escape.map(|direction| steps * direction / length))
}

/// Whether a curvature needs no mending, in any direction or over any radius.
fn is_clearly_positive(curvature: &Matrix, radius: &Vector) -> bool {
    let mut lowered = curvature.clone();
    for i in 0..radius.len() {
        lowered[(i, i)] -= DEPENDENT.sqrt() * (curvature[(i, i)].abs() + radius[i].powi(-2));
    }
    is_usable(&lowered) && lowered.cholesky().is_some()
}

/// The part of the curvature that needs no differences.
fn exact_curvature(
    problem: &mut Problem,
    fit: &Fit,
    information: Option<Matrix>,
    has_score: bool,
) -> Matrix {
    let size = fit.x.len();
    let mut curvature = information.unwrap_or_else(|| Matrix::zeros(size, size));
    let mut pull = if has_score { fit.score.clone() } else { Vector::zeros(size) };
    for level in &fit.levels {
        let Some(form) = problem.closed_form(level.subject, &fit.x) else { continue };
        pull.axpy(-level.multiplier, &level.normal, 1.0);
        if let Some(below) = form.log_denominator {
            curvature.ger(-level.multiplier, &level.normal, &below, 1.0);
            curvature.ger(-level.multiplier, &below, &level.normal, 1.0);
        }
    }
    // Differences follow geometric courses already. Exact derivatives need a term for the bend.
    for (i, pivot) in fit.geometry.pivots.iter().flatten().enumerate() {
        let bend = pull[i] / (fit.x[i] - pivot);
        if bend.is_finite() && problem.domain().room(&fit.x, i) > 0.0 {
            curvature[(i, i)] -= bend;
        }
    }
    curvature
}

/// Minus the Hessian in units of the steps, from the model's gradient.
fn score_differences(problem: &mut Problem, fit: &Fit, steps: &Matrix) -> Result<Matrix> {
    /// Each is tried in turn, until one stays where the model is defined.
    const LENGTHS: [f64; 4] = [1.0, -1.0, 1e-2, -1e-2];
    let mut falls = &fit.geometry.curvature * steps;
    for j in 0..steps.ncols() {
        for length in LENGTHS {
            let x = &fit.x + steps.column(j) * length;
            if problem.domain().in_box(&x) && problem.loglik(&x)?.is_finite() {
                if let Some(there) = problem.score(&x)? {
                    falls.set_column(j, &((&fit.score - there) / length));
                    break;
                }
            }
        }
    }
    Ok(steps.tr_mul(&falls).symmetric_part())
}

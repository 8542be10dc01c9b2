//! A fit's model of the log-likelihood from one Jacobian, for a model of observations.
//!
//! The second derivatives of the predictions are left out, and so are those of the quantities. In
//! the Lagrangian the two largely cancel, since both owe most of their bend to the parameters
//! chosen.

use super::curvature::mended;
use super::fit::Fit;
use super::gradients::differentiate;
use super::jacobian::{plan_steps, Jacobian};
use crate::heuristic::Heuristic;
use crate::linear::{along_axis, Matrix, Vector, HUGE};
use crate::problem::Problem;
use crate::thresholds::MOST_TRIES;
use proflik_model::Result;

/// Before any standard error is known, it is guessed to be this share of a parameter's size.
const GUESSED_ERROR: f64 = 0.1;

/// A column is measured again, at most `MOST_TRIES` times, if the information that it gives asks
/// for a step that differs by this factor.
const MISPLANNED: f64 = 100.0;

/// A slope along a flat direction is the error of the differences, up to this many times that
/// error.
const FLAT_ERRORS: f64 = 10.0;

pub struct Expanded {
    pub score: Vector,
    pub information: Matrix,
    /// What replaces the information, if that is singular.
    mended: Option<Matrix>,
}

impl Expanded {
    /// The standard errors, each with the other parameters held.
    fn errors(&self) -> Vector {
        self.information.diagonal().map(|bend| bend.abs().sqrt().recip().min(HUGE))
    }
}

/// Gives a fit that knows nothing yet the scales by which its first Jacobian is planned.
pub fn guess_scales(fit: &mut Fit) {
    fit.geometry.radius = fit.x.map(|x| if x.abs() > HUGE.recip() { x.abs() } else { 1.0 });
    let errors = &fit.geometry.radius * GUESSED_ERROR;
    fit.geometry.curvature = Matrix::from_diagonal(&errors.map(|error| error.powi(-2)));
}

/// Measures the Jacobian, which the fit keeps, and the normals. `None` if either is not finite.
pub fn measure(problem: &mut Problem, fit: &mut Fit) -> Result<Option<Expanded>> {
    let known = fit.jacobian.upgrade();
    if let Some(known) = known.as_ref().filter(|known| known.is_at(&fit.x)) {
        return if measure_normals(problem, fit)? { expand(problem, fit, known) } else { Ok(None) };
    }
    let Some((jacobian, expanded)) = measure_jacobian(problem, fit)? else { return Ok(None) };
    if !normals_by(problem, fit, &jacobian.steps)? {
        return Ok(None);
    }
    fit.jacobian = problem.recent.keep(jacobian.slopes().len(), jacobian);
    Ok(Some(expanded))
}

fn measure_jacobian(problem: &mut Problem, fit: &Fit) -> Result<Option<(Jacobian, Expanded)>> {
    let Some(mut jacobian) = Jacobian::blank(problem, &fit.x)? else { return Ok(None) };
    if problem.has_exact_jacobian() {
        let Some(expanded) = expand(problem, fit, &jacobian)? else { return Ok(None) };
        jacobian.steps = plan_steps(problem, fit, &expanded.errors());
        return Ok(Some((jacobian, expanded)));
    }
    let (mut errors, mut found) = (errors_of(fit), None);
    for _ in 0..MOST_TRIES {
        let steps = plan_steps(problem, fit, &errors);
        let is_off = |&i: &usize| (steps[i] / jacobian.steps[i]).abs().ln().abs() > MISPLANNED.ln();
        let redone = Vec::from_iter((0..steps.len()).filter(is_off));
        if redone.is_empty() {
            break;
        }
        for i in redone {
            if !jacobian.measure(problem, i, steps[i])? {
                return Ok(None);
            }
        }
        let Some(expanded) = expand(problem, fit, &jacobian)? else { return Ok(None) };
        errors = expanded.errors();
        found = Some(expanded);
    }
    Ok(found.map(|expanded| (jacobian, expanded)))
}

fn errors_of(fit: &Fit) -> Vector {
    Vector::from_fn(fit.x.len(), |i, _| fit.geometry.conditional_error(i))
}

pub fn expand(problem: &mut Problem, fit: &Fit, jacobian: &Jacobian) -> Result<Option<Expanded>> {
    let (score, information) = jacobian.score_and_information(problem, fit)?;
    let usable = score.iter().chain(&information).all(|v| v.abs() < HUGE * HUGE);
    Ok(usable.then(|| Expanded { mended: made_positive(fit, &information), score, information }))
}

/// Sets the normals by the Jacobian's own steps, and tells whether it could.
pub fn measure_normals(problem: &mut Problem, fit: &mut Fit) -> Result<bool> {
    let known = fit.jacobian.upgrade().filter(|known| known.is_at(&fit.x));
    let planned = || plan_steps(problem, fit, &errors_of(fit));
    let steps = known.map_or_else(planned, |known| known.steps.clone());
    normals_by(problem, fit, &steps)
}

fn normals_by(problem: &mut Problem, fit: &mut Fit, steps: &Vector) -> Result<bool> {
    for k in 0..fit.levels.len() {
        let level = &mut fit.levels[k];
        if let Some(normal) = problem.normal(level.subject, &fit.x)? {
            level.normal = normal;
            continue;
        } else if level.noise > 0.0 {
            // Correlated parameters would magnify the noise in differences along their axes.
            return differentiate(problem, fit, None, true).map(|_| true);
        }
        let centre = problem.quantity(level.subject, &fit.x)?;
        for (i, &step) in steps.iter().enumerate() {
            let moved = &fit.x + along_axis(steps.len(), i, step);
            level.normal[i] =
                (problem.quantity(level.subject, &moved)? - centre) / (moved[i] - fit.x[i]);
        }
        if !level.normal.iter().all(|slope| slope.is_finite()) {
            level.normal.fill(0.0);
            return Ok(false);
        }
    }
    Ok(true)
}

/// Takes a score and an information as the fit's model.
///
/// Returns a direction in which the predictions stay as they are, if there is one. The information
/// cannot tell whether it is a ridge or the way off a saddle.
pub fn adopt(fit: &mut Fit, expanded: Expanded) -> Option<Vector> {
    let is_singular = expanded.mended.is_some();
    (fit.score, fit.geometry.carried) = (expanded.score, 0.0);
    fit.geometry.curvature = expanded.mended.unwrap_or(expanded.information);
    (is_singular && Heuristic::FlatDirections.is_on()).then(|| level_flat_directions(fit)).flatten()
}

/// A curvature with its eigenvalues replaced by their floored magnitudes, if any needs it.
fn made_positive(fit: &Fit, curvature: &Matrix) -> Option<Matrix> {
    let widths =
        curvature.diagonal().map(|bend| bend.abs().sqrt().recip()).inf(&fit.geometry.radius);
    let (scales, floor) = (&widths * widths.transpose(), flat_error(fit).powi(2));
    Some(mended(curvature.component_mul(&scales), floor)?.component_div(&scales).symmetric_part())
}

fn flat_error(fit: &Fit) -> f64 {
    FLAT_ERRORS * fit.precision().jacobian_error()
}

/// Removes the slopes along flat directions that are only error, and would draw a fit far along
/// them. Returns a sum of those directions.
pub fn level_flat_directions(fit: &mut Fit) -> Option<Vector> {
    let (widths, error, mut flat) = (fit.geometry.widths(), flat_error(fit), None::<Vector>);
    let scaled = fit.geometry.curvature.component_mul(&(&widths * widths.transpose()));
    let eigen = scaled.try_symmetric_eigen(f64::EPSILON, 0)?;
    for (k, direction) in eigen.eigenvectors.column_iter().enumerate() {
        if eigen.eigenvalues[k] > 2.0 * error * error {
            continue;
        }
        let normals = fit.levels.iter_mut().map(|level| (&mut level.normal, 0.0));
        for (gradient, least) in normals.chain([(&mut fit.score, 1.0)]) {
            let scaled = gradient.component_mul(&widths);
            let slope = scaled.dot(&direction);
            if slope.abs() < error * scaled.norm().max(least) {
                *gradient -= direction.component_div(&widths) * slope;
            }
        }
        // Unequal weights keep several such directions from cancelling.
        let step = direction.component_mul(&widths);
        flat = Some(flat.map_or(step.clone(), |sum| 0.6 * sum + step));
    }
    flat
}

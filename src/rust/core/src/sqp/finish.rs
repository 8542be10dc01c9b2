//! The last look around a fit whose model promises no more.

use super::course::Course;
use super::fit::Fit;
use super::quadratic::Quadratic;
use super::retraction::visit;
use crate::linear::Vector;
use crate::precision::Accuracy;
use crate::problem::Problem;
use proflik_model::Result;

/// The lengths, in standard errors, at which a way off a saddle is tried.
const ESCAPE_LENGTHS: [f64; 4] = [0.3, -0.3, 0.02, -0.02];

/// A parameter within this many widths of a bound is put on it.
const SNAP_WIDTHS: f64 = 1e-6;

/// A width that has shrunk below this share of its usual size may be due to a kink, which steps of
/// `KINK_STEP` standard errors then reveal by losing less than `KINK_STEP` of what was predicted.
const SHARPENED: f64 = 0.2;
const KINK_STEP: f64 = 0.3;

/// Moves the fit off a saddle, by the model's own ways or along a direction, if that gains more than
/// `least`. Tells whether it did.
pub fn escape(
    problem: &mut Problem,
    fit: &mut Fit,
    direction: Option<Vector>,
    least: f64,
) -> Result<bool> {
    let mut ways = Vec::from_iter(problem.escapes(&fit.x)?.iter().map(|x| x - &fit.x));
    if let Some(direction) = direction {
        let excess = direction.component_div(&fit.geometry.radius).amax().max(1.0);
        ways.extend(ESCAPE_LENGTHS.map(|length| &direction * (length / excess)));
    }
    let enough = fit.loglik + least + fit.precision().margin();
    for way in ways {
        let point = visit(problem, fit, &Course::straight(&fit.x, way), 1.0)?;
        if let Some(point) = point.filter(|point| point.loglik > enough) {
            fit.move_to(point);
            return Ok(true);
        }
    }
    Ok(false)
}

/// Differences across a kink pass for very high curvature, under which any point looks optimal.
pub fn is_on_kink(problem: &mut Problem, fit: &Fit, usual: &Vector) -> Result<bool> {
    let (geometry, sharpness) = (&fit.geometry, fit.geometry.widths().component_div(usual));
    let mut sharp = Vec::from_iter((0..fit.x.len()).filter(|&i| sharpness[i] < SHARPENED));
    sharp.sort_by(|&a, &b| sharpness[a].total_cmp(&sharpness[b]));
    let equalities = &fit.equalities();
    for &i in sharp.iter().take(2) {
        // The step nearest to one width of this parameter that is open in both directions.
        let (domain, score) =
            (problem.domain(), &(geometry.curvature.column(i) * geometry.width(i)));
        let steps = domain.steps_from(&fit.x, 1.0).within(|j| domain.room(&fit.x, j));
        let open = Quadratic { curvature: &geometry.curvature, score, equalities, steps }.solve();
        let predicted = KINK_STEP.powi(2) * geometry.length_squared(&open.step);
        if predicted <= 3.0 * fit.precision().branch_gap() {
            continue;
        }
        let (course, mut loss) = (Course::straight(&fit.x, open.step), 0.0);
        for length in [KINK_STEP, -KINK_STEP] {
            let point = visit(problem, fit, &course, length)?;
            loss += point.map_or(f64::INFINITY, |point| fit.loglik - point.loglik);
        }
        if loss != 0.0 && loss < KINK_STEP * predicted {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Takes a step too small to test, which sharpens the parameters and settles them on a bound.
pub fn polish(problem: &mut Problem, fit: &mut Fit, step: &Vector) -> Result<()> {
    let x = problem.domain().displace(&fit.x, step, 1.0);
    let mut candidates =
        vec![problem.domain().snap(&x, |i| SNAP_WIDTHS * fit.geometry.width(i)), x];
    candidates.dedup();
    let least =
        fit.loglik - fit.precision().margin() - fit.precision().tolerance(Accuracy::Exact) / 100.0;
    for x in candidates.into_iter().take_while(|x| *x != fit.x).collect::<Vec<_>>() {
        let point = visit(problem, fit, &Course::straight(&x, Vector::zeros(x.len())), 0.0)?;
        if let Some(point) = point.filter(|point| point.loglik >= least) {
            fit.creep_to(point);
            break;
        }
    }
    // What the model promised and the step did not give was its error.
    fit.gain = 0.0;
    Ok(())
}

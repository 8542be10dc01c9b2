//! The last look around a fit whose model promises no more.

use super::course::Course;
use super::fit::Fit;
use super::retraction::visit;
use crate::linear::Vector;
use crate::precision::Accuracy;
use crate::problem::Problem;
use crate::thresholds::NEGLIGIBLE;
use proflik_model::Result;

/// The lengths, in standard errors, at which a way off a saddle is tried.
const ESCAPE_LENGTHS: [f64; 4] = [0.3, -0.3, 0.02, -0.02];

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

/// Takes a step too small to test, which sharpens the parameters and settles them on a bound.
pub fn polish(problem: &mut Problem, fit: &mut Fit, step: &Vector) -> Result<()> {
    let x = problem.domain().displace(&fit.x, step, 1.0);
    let mut candidates = vec![problem.domain().snap(&x, |i| NEGLIGIBLE * fit.geometry.width(i)), x];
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

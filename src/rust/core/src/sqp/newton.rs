//! The step that a fit's model proposes, within the domain and the trust region.

use super::fit::Fit;
use super::gauss_newton::made_positive;
use super::quadratic::{Quadratic, Solution};
use crate::domain::Domain;
use crate::heuristic::Heuristic;
use crate::linear::Matrix;

/// A predicted gain above this is far from the optimum, where a step uses only `CAUTIOUS_SHARE` of
/// the room to a bound: on a bound, other parameters often lose their effect.
pub const FAR_FROM_OPTIMUM: f64 = 2.0;
const CAUTIOUS_SHARE: f64 = 0.8;

/// Sets the fit's gain and multipliers. `trust` is the share of the radius that the step may use,
/// and `remainder` is curvature that the fit's own leaves out.
pub fn newton_step(
    domain: &Domain,
    fit: &mut Fit,
    trust: f64,
    remainder: Option<&Matrix>,
) -> Solution {
    let whole = remainder.map(|remainder| &fit.geometry.curvature + remainder);
    let whole = whole.map(|whole| made_positive(fit, &whole).unwrap_or(whole));
    let curvature = whole.as_ref().unwrap_or(&fit.geometry.curvature);
    let equalities = &fit.equalities();
    let solve = |share: f64| {
        let steps = domain.steps_from(&fit.x, share).within(|i| trust * fit.geometry.radius[i]);
        Quadratic { curvature, score: &fit.score, equalities, steps }.solve()
    };
    let mut solution = solve(1.0);
    if solution.gain > FAR_FROM_OPTIMUM && Heuristic::CautiousSteps.is_on() {
        let cautious = solve(CAUTIOUS_SHARE);
        if cautious.gain > solution.gain / 2.0 {
            solution = cautious;
        }
    }
    fit.gain = solution.gain.max(0.0);
    for (level, &multiplier) in fit.levels.iter_mut().zip(&solution.multipliers) {
        level.multiplier = multiplier;
    }
    solution
}

/// Sets the gain and the multipliers by the fit's model as it stands, which costs no call.
pub fn expect_step(domain: &Domain, fit: &mut Fit) {
    let jacobian = fit.jacobian.upgrade();
    newton_step(domain, fit, 1.0, jacobian.as_ref().and_then(|known| known.remainder.as_ref()));
}

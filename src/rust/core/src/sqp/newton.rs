//! The step that a fit's model proposes, within the domain and the trust region.

use super::fit::Fit;
use super::quadratic::{Quadratic, Solution};
use crate::domain::Domain;
use crate::heuristic::Heuristic;
use crate::thresholds::VALLEY_DEPTH;

/// Far from the optimum, a step uses only this share of the room to a bound: on a bound, other
/// parameters often lose their effect.
const CAUTIOUS_SHARE: f64 = 0.8;

/// Sets the fit's gain and multipliers. `trust` is the share of the radius that the step may use.
pub fn newton_step(domain: &Domain, fit: &mut Fit, trust: f64) -> Solution {
    let curvature = &fit.geometry.curvature;
    let equalities = &fit.equalities();
    let solve = |share: f64| {
        let steps = domain.steps_from(&fit.x, share).within(|i| trust * fit.geometry.radius[i]);
        Quadratic { curvature, score: &fit.score, equalities, steps }.solve()
    };
    let mut solution = solve(1.0);
    if solution.gain > VALLEY_DEPTH && Heuristic::CautiousSteps.is_on() {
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

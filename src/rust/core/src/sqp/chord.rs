//! Steps on a Jacobian that was measured elsewhere. Each costs one call, so they come before a new
//! Jacobian, and bring a point that has left a curved valley back to its floor.

use super::fit::{Fit, Point};
use super::gauss_newton::{adopt, expand};
use super::line_search::{single_trial, AS_PREDICTED};
use super::newton::newton_step;
use crate::heuristic::Heuristic;
use crate::problem::Problem;
use crate::thresholds::BRANCH_GAP;
use proflik_model::Result;

/// A gain of less than this share of an earlier step's is lost in the error of an old Jacobian.
const LEAST_SHARE: f64 = 1e-2;

/// These steps mend the one that led to the point, and go at most this share as far.
const REACH: f64 = 0.7;

/// A point at least as high as `point`, on the levels of the fit whose Jacobian is used. Gains of
/// less than `least` are left.
pub fn chord_steps(problem: &mut Problem, from: &Fit, point: Point, least: f64) -> Result<Point> {
    let Some(mut jacobian) = from
        .jacobian
        .upgrade()
        .filter(|known| !known.is_at(&point.x) && Heuristic::ChordSteps.is_on())
    else {
        return Ok(point);
    };
    let way = (&point.x - jacobian.x()).component_div(&from.geometry.radius).amax();
    let mut least = least.max(BRANCH_GAP).max(from.precision().margin());
    let (mut fit, pivots) = (from.clone(), point.pivots.clone());
    fit.move_to(point);
    // Beyond this many, a new Jacobian is the better buy.
    for _ in 0..2 + fit.x.len() / 2 {
        let Some(carried) = jacobian.carried_to(problem, &fit)? else { break };
        let Some(expanded) = expand(problem, &fit, &carried)? else { break };
        adopt(&mut fit, expanded);

        let newton = newton_step(problem.domain(), &mut fit, (REACH * way).min(1.0));
        if newton.gain < least {
            break;
        }
        least = least.max(LEAST_SHARE * newton.gain.min(1.0));
        let Some(point) = single_trial(problem, &fit, &newton.step)? else { break };
        let gain = point.loglik - fit.loglik;
        fit.move_to(point);
        if gain < AS_PREDICTED * newton.gain {
            break;
        }
        jacobian = carried.into();
    }
    Ok(Point { pivots, ..fit.point() })
}

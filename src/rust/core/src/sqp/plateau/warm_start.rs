//! Remembers where a fit was before it ran out toward an optimum at infinity.
//!
//! Far out on such a plateau no slope can be seen, so a neighbouring fit that began there would
//! stay there, even where its own optimum is finite. It begins at this earlier iterate instead.

use crate::linear::Vector;
use crate::problem::Problem;
use crate::sqp::fit::Fit;
use crate::thresholds::{FAINT_LOSS, ON_SLOPES};
use proflik_model::Result;
use std::rc::Rc;

/// On the way to a finite optimum, a fit moves about as far as its curvature says. One whose
/// squared distance is this many times that has run out on a plateau.
const EXCESS_DISTANCE: f64 = 8.0;

/// Near a finite optimum, a parabola foretells the loss to this share. On a plateau it foretells
/// none.
const ON_PARABOLA: f64 = 0.1;

#[derive(Default)]
pub struct WarmStart {
    iterate: Option<Fit>,
}

impl WarmStart {
    /// Sees an iterate with its Newton step, and what the line search is about to gain.
    pub fn consider(&mut self, fit: &Fit, step: &Vector, gain: f64) {
        if gain > ON_SLOPES {
            self.iterate = None;
        } else if gain > FAINT_LOSS || self.iterate.is_none() {
            // It is made to look stationary, so that predictions from it keep its depth.
            let score = &fit.score - &fit.geometry.curvature * step;
            self.iterate = Some(Fit { score, measured_at: None, ..fit.clone() });
        }
    }

    /// The iterate, if the fit went on from it to a plateau.
    pub fn before(self, problem: &mut Problem, fit: &Fit) -> Result<Option<Rc<Fit>>> {
        let Some(start) = self.iterate.and_then(|iterate| as_warm_start(iterate, fit)) else {
            return Ok(None);
        };
        // Curvature that was far too high makes any way seem long, even one along a parabola.
        let is_depth = |loss: f64| (loss / (fit.loglik - start.loglik) - 1.0).abs() < ON_PARABOLA;
        let is_parabola = fit.levels.is_empty()
            && is_depth(fit.distance_squared(&start.x) / 2.0)
            && is_depth(4.0 * (fit.loglik - problem.loglik(&fit.x.lerp(&start.x, 0.5))?));
        Ok((!is_parabola).then_some(start))
    }
}

/// `start`, if the way from it to a fit is too long for a finite optimum.
pub fn as_warm_start(start: Fit, fit: &Fit) -> Option<Rc<Fit>> {
    let depth = fit.loglik - start.loglik;
    let far = depth > fit.precision().tie()
        && start.distance_squared(&fit.x) > EXCESS_DISTANCE * 2.0 * depth;
    far.then(|| Rc::new(Fit { warm_start: None, ..start }))
}

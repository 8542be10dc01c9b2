//! Curvature by differences. It is carried by secant updates, and measured afresh when it predicts
//! badly or must verify a result.

use super::hessian::update_model;
use super::{Curvature, Taken, Update, Updated};
use crate::problem::Problem;
use crate::sqp::Fit;
use crate::thresholds::BRANCH_GAP;
use proflik_model::Result;

#[derive(Default)]
pub struct Differences {
    /// Iterations since the curvature was measured.
    age: usize,
    is_fresh: bool,
}

impl Curvature for Differences {
    fn update(
        &mut self,
        problem: &mut Problem,
        fit: &mut Fit,
        update: Update,
    ) -> Result<Option<Updated>> {
        if update == Update::None {
            return Ok(Some(Updated::default()));
        }
        self.is_fresh = update == Update::Curvature;
        self.age = if self.is_fresh { 0 } else { self.age + 1 };
        update_model(problem, fit, update).map(Some)
    }

    fn plan(&mut self, fit: &Fit, step: &Taken) -> Option<Update> {
        // Fresh curvature costs as much as size / 2 secant iterations.
        let (size, age) = (fit.x.len(), self.age);
        let is_worn = (step.is_surprise && age > size)
            || age > 2 * size + 3
            || (step.has_failed && 3 * age >= size);
        Some(if self.is_fresh && step.predicted < BRANCH_GAP && !step.is_surprise {
            Update::Gradients
        } else if is_worn || (step.predicted < fit.precision().tie() && step.must_verify) {
            Update::Curvature
        } else {
            Update::Secant
        })
    }
}

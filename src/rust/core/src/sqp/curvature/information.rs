//! The model's own information, which costs no call and so is fresh at every step.

use super::hessian::update_model;
use super::{Curvature, Taken, Update, Updated};

use crate::problem::Problem;
use crate::sqp::Fit;
use crate::thresholds::UNIT_LOSS;
use proflik_model::Result;

pub struct Information;

impl Curvature for Information {
    fn update(
        &mut self,
        problem: &mut Problem,
        fit: &mut Fit,
        update: Update,
    ) -> Result<Option<Updated>> {
        let update = if update == Update::Corrected { update } else { Update::Curvature };
        update_model(problem, fit, update).map(Some)
    }

    fn plan(&mut self, _fit: &Fit, step: &Taken) -> Option<Update> {
        let is_off = step.is_surprise && step.predicted < UNIT_LOSS;
        Some(if is_off { Update::Corrected } else { Update::Curvature })
    }
}

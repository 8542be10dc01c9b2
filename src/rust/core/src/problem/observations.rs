//! The structure of a model of observations, and whether it is in use.

use super::Problem;
use crate::linear::Vector;
use proflik_model::{Expansion, Result};
use std::rc::Rc;

/// How the structure of a model of observations is used. A Jacobian cannot resolve what is left to
/// gain on a plateau, where differences of the log-likelihood itself can.
#[derive(Clone, Copy, PartialEq)]
pub enum Jacobians {
    Used,
    /// A fit that meets a plateau fails, so that its whole path can be made by differences.
    UntilPlateau,
    Unused,
}

impl Problem<'_> {
    pub fn has_observations(&mut self) -> bool {
        self.jacobians != Jacobians::Unused && self.likelihood.observations().is_some()
    }

    /// The arguments of the density, if the model is one of observations and `x` is in its domain.
    pub fn arguments(&mut self, x: &Vector) -> Result<Option<Rc<[f64]>>> {
        self.allow_call()?;
        let allowed = self.has_observations()
            && self.load(x)
            && self.domain.in_box(x)
            && self.domain.meets_constraints(x);
        let observations = self.likelihood.observations().filter(|_| allowed);
        observations.map(|model| model.arguments(&self.whole)).transpose()
    }

    /// Only for a model of observations.
    pub fn expand_density(&mut self, arguments: &[f64], spreads: &[f64]) -> Result<Expansion> {
        self.likelihood.observations().expect("a model of observations").expand(arguments, spreads)
    }
}

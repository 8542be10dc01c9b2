//! The structure of a model of observations, and whether it is in use.

use super::Problem;
use crate::linear::{Matrix, Vector};
use proflik_model::{Expansion, Result};
use std::sync::Arc;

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
        let is_model_of_them =
            self.has_exact_jacobian() || self.likelihood.observations().is_some();
        self.jacobians != Jacobians::Unused && is_model_of_them
    }

    pub fn has_exact_jacobian(&self) -> bool {
        self.likelihood.has_exact_jacobian()
    }

    /// The score and the information from that Jacobian, if they are in use and finite.
    pub fn linearised(&mut self, x: &Vector) -> Result<Option<(Vector, Matrix)>> {
        self.allow_call()?;
        if !self.has_observations() {
            return Ok(None);
        }
        Ok(self.own_score(x)?.zip(self.own_information(x)?))
    }

    /// The arguments of the density, if the model is one of observations and `x` is in its domain.
    pub fn arguments(&mut self, x: &Vector) -> Result<Option<Arc<[f64]>>> {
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

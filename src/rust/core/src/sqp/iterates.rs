//! What a fit by Jacobians carries from one iteration to the next, and when it gives them up.

use super::fit::Fit;
use super::gauss_newton::{adopt, measure, Before};
use crate::linear::{Matrix, Vector};
use crate::precision::Accuracy;
use crate::problem::{Jacobians, Problem};
use proflik_model::Result;
use std::rc::Weak;

/// Gauss-Newton steps converge slowly where the residuals' curvature matters. They are given up once
/// more than this many have been predicted badly and have gained less than `SMALL_GAIN`.
const MOST_SURPRISES: usize = 6;
const SMALL_GAIN: f64 = 0.05;

/// The share of its diagonal that is then added to the curvature.
const LEAST_CURVATURE: f64 = 1e-6;

#[derive(Default)]
pub struct Iterates {
    before: Option<Before>,
    /// How many steps near the optimum have been predicted badly.
    surprises: usize,
}

impl Iterates {
    /// Gives the fit the model of a fresh Jacobian, and returns any flat direction of that. `None`
    /// if it cannot be measured.
    pub fn linearise(
        &mut self,
        problem: &mut Problem,
        fit: &mut Fit,
    ) -> Result<Option<Option<Vector>>> {
        let Some(expanded) = measure(problem, fit, self.before.as_ref())? else { return Ok(None) };
        let normals = fit.levels.iter().map(|level| level.normal.clone()).collect();
        self.before = fit.jacobian.upgrade().map(|jacobian| Before { jacobian, normals });
        fit.measured_at = Some(fit.x.clone());
        Ok(Some(adopt(fit, expanded)))
    }

    pub fn remainder(&self) -> Option<&Matrix> {
        self.before.as_ref()?.jacobian.remainder.as_ref()
    }

    pub fn note_surprise(&mut self, gain: f64) {
        self.surprises += usize::from(gain < SMALL_GAIN);
    }

    pub fn is_misled(&self) -> bool {
        self.surprises > MOST_SURPRISES
    }

    /// Readies the fit for differences, whose steps the information's flat directions would make far
    /// too long.
    pub fn give_up(self, fit: &mut Fit) {
        let geometry = &mut fit.geometry;
        let least =
            geometry.curvature.diagonal() * LEAST_CURVATURE + geometry.radius.map(|r| r.powi(-2));
        geometry.curvature += Matrix::from_diagonal(&least);
        fit.jacobian = Weak::new();
    }
}

/// Whether a careful fit is all but finished on a plateau, where the problem wants to know of that.
pub fn has_met_plateau(problem: &Problem, fit: &Fit, accuracy: Accuracy) -> bool {
    problem.jacobians == Jacobians::UntilPlateau
        && accuracy > Accuracy::Rough
        && fit.gain < SMALL_GAIN
        && fit.is_beyond_jacobian(problem.domain())
}

//! The Jacobian of a density's arguments: measured at a call for each parameter, or carried along a
//! step at no cost.

use super::fit::Fit;
use super::stencil::{RADIUS_SHARE, ROOM_SHARE};
use crate::linear::{along_axis, Matrix, Vector, HUGE};
use crate::precision::Precision;
use crate::problem::Problem;
use proflik_model::Result;
use std::rc::Rc;

#[derive(Clone, Debug)]
pub struct Jacobian {
    x: Vector,
    arguments: Rc<[f64]>,
    slopes: Matrix,
    /// The step by which each column was measured.
    pub steps: Vector,
}

impl Jacobian {
    /// One that is yet to be measured. `None` unless the model is one of observations.
    pub fn blank(problem: &mut Problem, x: &Vector) -> Result<Option<Self>> {
        Ok(problem.arguments(x)?.map(|arguments| {
            let slopes = Matrix::zeros(arguments.len(), x.len());
            Self { x: x.clone(), arguments, slopes, steps: Vector::zeros(x.len()) }
        }))
    }

    pub fn arguments(&self) -> &[f64] {
        &self.arguments
    }

    pub fn slopes(&self) -> &Matrix {
        &self.slopes
    }

    pub fn x(&self) -> &Vector {
        &self.x
    }

    pub fn is_at(&self, x: &Vector) -> bool {
        self.x == *x
    }

    /// Measures one column by a step, or else by the opposite one, and tells whether it could.
    pub fn measure(&mut self, problem: &mut Problem, index: usize, step: f64) -> Result<bool> {
        for step in [step, -step] {
            let moved = &self.x + along_axis(self.x.len(), index, step);
            let Some(there) = problem.arguments(&moved)? else { continue };
            let column = self.change_to(&there) / (moved[index] - self.x[index]);
            if column.iter().all(|slope| slope.is_finite()) {
                self.slopes.set_column(index, &column);
                self.steps[index] = step;
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Broyden's (1965) update: the least change, in the parameters' widths, that fits the step.
    pub fn carried_to(&self, problem: &mut Problem, fit: &Fit) -> Result<Option<Self>> {
        let Some(arguments) = problem.arguments(&fit.x)? else { return Ok(None) };
        let (step, mut slopes) = (&fit.x - &self.x, self.slopes.clone());
        let miss = self.change_to(&arguments) - &slopes * &step;
        let weights = step.zip_map(&fit.geometry.widths(), |step, width| step / width / width);
        if !self.is_at(&fit.x) {
            slopes.ger(weights.dot(&step).recip(), &miss, &weights, 1.0);
        }

        Ok(Some(Self { x: fit.x.clone(), arguments, slopes, steps: self.steps.clone() }))
    }

    /// An argument may be infinite and stay so, as the logarithm of a mean of zero does.
    fn change_to(&self, arguments: &[f64]) -> Vector {
        let change = |(to, from): (&f64, &f64)| if to == from { 0.0 } else { to - from };
        Vector::from_iterator(arguments.len(), arguments.iter().zip(&*self.arguments).map(change))
    }
}

/// Each parameter's difference step, away from its nearer bound. `errors` are the standard errors
/// with the other parameters held.
pub fn plan_steps(problem: &Problem, fit: &Fit, errors: &Vector) -> Vector {
    let (x, radius, domain) = (&fit.x, &fit.geometry.radius, problem.domain());
    // Predictions are rounded as the parameters are, which shows if they fit very closely.
    let rounding = f64::EPSILON * x.component_div(errors).amax();
    let precision = Precision::new(fit.loglik, fit.noise.max(rounding));
    Vector::from_fn(x.len(), |i, _| {
        let step = precision.jacobian_step(errors[i], x[i].abs().max(radius[i]));
        let (inward, least) = (domain.inward(x, i), 8.0 * f64::EPSILON * x[i].abs() + HUGE.recip());
        let room = ROOM_SHARE * domain.room_toward(x, i, inward);
        inward * step.min(RADIUS_SHARE * radius[i]).min(room).max(least)
    })
}

//! The Jacobian of a density's arguments. Unless the model has it exactly, it is measured at a call
//! for each parameter, or carried along a step at no cost.

use super::fit::Fit;
use super::stencil::{RADIUS_SHARE, ROOM_SHARE};
use crate::linear::{along_axis, Matrix, Vector, HUGE};
use crate::precision::Precision;
use crate::problem::Problem;
use proflik_model::Result;
use std::sync::Arc;

#[derive(Clone, Debug)]
pub struct Jacobian {
    x: Vector,
    form: Form,
    /// The step by which each column was measured, or would be.
    pub steps: Vector,
}

#[derive(Clone, Debug)]
enum Form {
    Measured {
        arguments: Arc<[f64]>,
        slopes: Matrix,
    },
    /// The model keeps it, and gives what follows from it.
    Exact {
        score: Vector,
        information: Matrix,
    },
}

impl Jacobian {
    /// An exact one, or one that is yet to be measured. `None` unless the model is one of
    /// observations.
    pub fn blank(problem: &mut Problem, x: &Vector) -> Result<Option<Self>> {
        let form = match problem.has_exact_jacobian() {
            true => problem
                .linearised(x)?
                .map(|(score, information)| Form::Exact { score, information }),
            false => problem.arguments(x)?.map(|arguments| Form::Measured {
                slopes: Matrix::zeros(arguments.len(), x.len()),
                arguments,
            }),
        };
        Ok(form.map(|form| Self { x: x.clone(), form, steps: Vector::zeros(x.len()) }))
    }

    /// Has a column for each parameter, which is 0 if that moves no argument.
    pub fn slopes(&self) -> &Matrix {
        match &self.form {
            Form::Measured { slopes, .. } => slopes,
            Form::Exact { information, .. } => information,
        }
    }

    /// By the chain rule.
    pub fn score_and_information(
        &self,
        problem: &mut Problem,
        fit: &Fit,
    ) -> Result<(Vector, Matrix)> {
        let (arguments, slopes) = match &self.form {
            Form::Measured { arguments, slopes } => (arguments, slopes),
            Form::Exact { score, information } => {
                return Ok((score.clone(), information.symmetric_part()))
            }
        };
        let spreads = slopes.abs() * fit.geometry.widths();
        let density = problem.expand_density(arguments, spreads.as_slice())?;
        let (rows, columns) = (density.rows, slopes.nrows() / density.rows);
        let mut weighted = Matrix::zeros(slopes.nrows(), slopes.ncols());
        for (pair, weights) in density.weights.chunks(rows).enumerate() {
            let (to, from) = (pair / columns * rows, pair % columns * rows);
            for (mut sums, slopes) in weighted.column_iter_mut().zip(slopes.column_iter()) {
                (0..rows).for_each(|i| sums[to + i] += weights[i] * slopes[from + i]);
            }
        }
        Ok((
            slopes.tr_mul(&Vector::from_vec(density.slopes)),
            slopes.tr_mul(&weighted).symmetric_part(),
        ))
    }

    pub fn x(&self) -> &Vector {
        &self.x
    }

    pub fn is_at(&self, x: &Vector) -> bool {
        self.x == *x
    }

    /// Measures one column by a step, or else by the opposite one, and tells whether it could.
    pub fn measure(&mut self, problem: &mut Problem, index: usize, step: f64) -> Result<bool> {
        let Form::Measured { arguments, slopes } = &mut self.form else { return Ok(false) };
        for step in [step, -step] {
            let moved = &self.x + along_axis(self.x.len(), index, step);
            let Some(there) = problem.arguments(&moved)? else { continue };
            let column = change(arguments, &there) / (moved[index] - self.x[index]);
            if column.iter().all(|slope| slope.is_finite()) {
                slopes.set_column(index, &column);
                self.steps[index] = step;
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Broyden's (1965) update: the least change, in the parameters' widths, that fits the step.
    pub fn carried_to(&self, problem: &mut Problem, fit: &Fit) -> Result<Option<Self>> {
        let Form::Measured { arguments: before, slopes } = &self.form else {
            return Self::blank(problem, &fit.x);
        };
        let Some(arguments) = problem.arguments(&fit.x)? else { return Ok(None) };
        let (step, mut slopes) = (&fit.x - &self.x, slopes.clone());
        let miss = change(before, &arguments) - &slopes * &step;
        let weights = step.zip_map(&fit.geometry.widths(), |step, width| step / width / width);
        if !self.is_at(&fit.x) {
            slopes.ger(weights.dot(&step).recip(), &miss, &weights, 1.0);
        }
        let form = Form::Measured { arguments, slopes };
        Ok(Some(Self { x: fit.x.clone(), form, steps: self.steps.clone() }))
    }
}

/// An argument may be infinite and stay so, as the logarithm of a mean of zero does.
fn change(from: &[f64], to: &[f64]) -> Vector {
    let change = |(to, from): (&f64, &f64)| if to == from { 0.0 } else { to - from };
    Vector::from_iterator(to.len(), to.iter().zip(from).map(change))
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

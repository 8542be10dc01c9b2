//! A function of the parameters as a likelihood, whether R computes it or a tape does.

use crate::mixed::covariance::parameters;
use crate::request::Request;
use proflik_mixed::covariance::{Escapes, OfCovariances, Parameters};
use proflik_model::{Bounds, Derivatives, Likelihood, LinearConstraint, Observations, Result};

extern "C" {
    fn proflik_range_was_left() -> i32;
}

/// The part of `Likelihood` that computes.
pub trait Function {
    fn value(&mut self, x: &[f64]) -> Result<f64>;
    /// Does the arithmetic even if the value is known.
    fn compute_again(&mut self, x: &[f64]) -> Result<()>;
    fn derivatives(&self) -> Derivatives;
    fn gradient(&mut self, x: &[f64], gradient: &mut [f64]) -> Result<()>;
    fn information(&mut self, x: &[f64], information: &mut [f64]) -> Result<()>;
    fn evaluations(&self) -> usize;

    fn has_exact_jacobian(&self) -> bool {
        false
    }

    fn is_smooth(&self) -> bool {
        false
    }

    fn observations(&mut self) -> Option<&mut dyn Observations> {
        None
    }
}

/// Where the parameters live.
pub struct Space {
    /// Of any covariance matrices among the first parameters, with the units of each one's rows.
    parameters: Parameters,
    units: Vec<Vec<f64>>,
    bounds: Bounds,
    constraints: Vec<LinearConstraint>,
    start: Vec<f64>,
}

impl Space {
    pub fn new(source: &Request) -> Self {
        let blocks = source.optional_sections("blocks");
        Self {
            parameters: parameters(source),
            units: blocks.iter().map(|block| block.doubles("units").to_vec()).collect(),
            bounds: Bounds {
                lower: source.doubles("lower").to_vec(),
                upper: source.doubles("upper").to_vec(),
            },
            constraints: source.optional_section("constraints").map_or(Vec::new(), constraints),
            start: source.doubles("start").to_vec(),
        }
    }
}

/// `weights` is a matrix with a row for each element of `least`.
fn constraints(given: Request) -> Vec<LinearConstraint> {
    let (weights, least) = (given.doubles("weights"), given.doubles("least"));
    let row = |k: usize| weights.iter().skip(k).step_by(least.len()).copied().collect();
    (0..least.len()).map(|k| LinearConstraint { weights: row(k), least: least[k] }).collect()
}

pub struct FunctionLikelihood<'s, F> {
    function: F,
    space: &'s Space,
    escapes: Escapes,
}

impl<'s, F> FunctionLikelihood<'s, F> {
    pub fn new(function: F, space: &'s Space) -> Self {
        Self { function, space, escapes: Escapes::default() }
    }
}

impl<F: Function> OfCovariances for FunctionLikelihood<'_, F> {
    fn parameters(&self) -> &Parameters {
        &self.space.parameters
    }

    fn units(&self, block: usize) -> Vec<f64> {
        self.space.units[block].clone()
    }
}

impl<F: Function> Likelihood for FunctionLikelihood<'_, F> {
    fn bounds(&self) -> &Bounds {
        &self.space.bounds
    }

    fn constraints(&self) -> &[LinearConstraint] {
        &self.space.constraints
    }

    fn start(&mut self) -> Result<Vec<f64>> {
        Ok(self.space.start.clone())
    }

    fn escapes(&mut self, x: &[f64]) -> Result<Vec<Vec<f64>>> {
        Escapes::find(self, |likelihood| &mut likelihood.escapes, x)
    }

    fn neighbours(&self, x: &[f64]) -> Vec<Vec<f64>> {
        self.singular_neighbours(x)
    }

    fn value(&mut self, x: &[f64]) -> Result<f64> {
        self.function.value(x)
    }

    fn overflows(&mut self, x: &[f64]) -> Result<bool> {
        // SAFETY: the routine only reads and clears this thread's floating-point flags.
        let range_was_left = || unsafe { proflik_range_was_left() } != 0;
        range_was_left();
        self.function.compute_again(x).map(|()| range_was_left())
    }

    fn derivatives(&self) -> Derivatives {
        self.function.derivatives()
    }

    fn has_exact_jacobian(&self) -> bool {
        self.function.has_exact_jacobian()
    }

    fn is_smooth(&self) -> bool {
        self.function.is_smooth()
    }

    fn gradient(&mut self, x: &[f64], gradient: &mut [f64]) -> Result<()> {
        self.function.gradient(x, gradient)
    }

    fn information(&mut self, x: &[f64], information: &mut [f64]) -> Result<()> {
        self.function.information(x, information)
    }

    fn observations(&mut self) -> Option<&mut dyn Observations> {
        self.function.observations()
    }

    fn evaluations(&self) -> usize {
        self.function.evaluations()
    }
}

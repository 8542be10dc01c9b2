//! R functions as a likelihood.

use super::closure::{Closure, ClosureRole};
use crate::host::Host;
use crate::mixed::covariance::parameters;
use crate::request::Request;
use extendr_api::Robj;
use proflik_core::density::Density;
use proflik_mixed::covariance::{Escapes, OfCovariances, Parameters};
use proflik_model::{
    Bounds, Derivatives, Expansion, Likelihood, LinearConstraint, Observations, Result,
};
use std::rc::Rc;

extern "C" {
    fn proflik_range_was_left() -> i32;
}

pub struct ClosureLikelihood {
    /// Gives the log-likelihood, or the `count` arguments of the density if there is one.
    function: Closure,
    count: usize,
    density: Option<Density>,
    gradient: Option<Closure>,
    information: Option<Closure>,
    /// Of any covariance matrices among the first parameters, with the units of each one's rows.
    parameters: Parameters,
    units: Vec<Vec<f64>>,
    escapes: Escapes,
    bounds: Bounds,
    constraints: Vec<LinearConstraint>,
    start: Vec<f64>,
}

impl ClosureLikelihood {
    pub fn new(host: &Rc<Host>, source: &Request, names: &Robj) -> Self {
        let optional = |role: ClosureRole| {
            source.optional(role.name()).map(|function| Closure::new(host, function, names, role))
        };
        let parts = source.has("observations").then(|| source.section("observations"));
        let function = parts.as_ref().map_or(source.object("loglik"), |p| p.object("arguments"));
        let blocks = if source.has("blocks") { source.sections("blocks") } else { Vec::new() };
        Self {
            function: Closure::new(host, function.clone(), names, ClosureRole::Loglik),
            count: parts.as_ref().map_or(1, |parts| parts.count("rows") * parts.count("columns")),
            density: parts.as_ref().map(|parts| read_density(host, parts)),
            gradient: optional(ClosureRole::Gradient),
            information: optional(ClosureRole::Information),
            parameters: parameters(source),
            units: blocks.iter().map(|block| block.doubles("units").to_vec()).collect(),
            escapes: Escapes::default(),
            bounds: Bounds {
                lower: source.doubles("lower").to_vec(),
                upper: source.doubles("upper").to_vec(),
            },
            constraints: read_constraints(source),
            start: source.doubles("start").to_vec(),
        }
    }
}

fn read_density(host: &Rc<Host>, parts: &Request) -> Density {
    match parts.text("kind") {
        "normal" => Density::Normal { y: parts.doubles("y").to_vec() },
        "residuals" => Density::Residuals { log_weights: parts.number("log_weights") },
        _ => {
            let (rows, function) = (parts.count("rows"), parts.object("density").clone());
            let shape = vec![rows as i32, parts.count("columns") as i32].into();
            let mut closure = Closure::new(host, function, &shape, ClosureRole::Density);
            Density::Rows {
                rows,
                function: Box::new(move |values| closure.call_again(values, rows)),
            }
        }
    }
}

/// `weights` is a matrix with a row for each element of `least`.
fn read_constraints(source: &Request) -> Vec<LinearConstraint> {
    if !source.has("constraints") {
        return Vec::new();
    }
    let constraints = source.section("constraints");
    let (weights, least) = (constraints.doubles("weights"), constraints.doubles("least"));
    let row = |k: usize| weights.iter().skip(k).step_by(least.len()).copied().collect();
    (0..least.len()).map(|k| LinearConstraint { weights: row(k), least: least[k] }).collect()
}

impl OfCovariances for ClosureLikelihood {
    fn parameters(&self) -> &Parameters {
        &self.parameters
    }

    fn units(&self, block: usize) -> Vec<f64> {
        self.units[block].clone()
    }
}

impl Likelihood for ClosureLikelihood {
    fn bounds(&self) -> &Bounds {
        &self.bounds
    }

    fn constraints(&self) -> &[LinearConstraint] {
        &self.constraints
    }

    fn start(&mut self) -> Result<Vec<f64>> {
        Ok(self.start.clone())
    }

    fn escapes(&mut self, x: &[f64]) -> Result<Vec<Vec<f64>>> {
        Escapes::find(self, |likelihood| &mut likelihood.escapes, x)
    }

    fn neighbours(&self, x: &[f64]) -> Vec<Vec<f64>> {
        self.singular_neighbours(x)
    }

    fn value(&mut self, x: &[f64]) -> Result<f64> {
        let numbers = self.function.numbers(x, self.count)?;
        self.density.as_mut().map_or(Ok(numbers[0]), |density| density.loglik(&numbers))
    }

    fn overflows(&mut self, x: &[f64]) -> Result<bool> {
        // SAFETY: the routine only reads and clears this thread's floating-point flags.
        let range_was_left = || unsafe { proflik_range_was_left() } != 0;
        range_was_left();
        self.function.call_again(x, self.count).map(|_| range_was_left())
    }

    fn derivatives(&self) -> Derivatives {
        match (&self.gradient, &self.information) {
            (None, _) => Derivatives::None,
            (Some(_), None) => Derivatives::Gradient,
            (Some(_), Some(_)) => Derivatives::GradientAndInformation,
        }
    }

    fn gradient(&mut self, x: &[f64], gradient: &mut [f64]) -> Result<()> {
        self.gradient.as_mut().map_or(Ok(()), |closure| closure.fill(x, gradient))
    }

    fn information(&mut self, x: &[f64], information: &mut [f64]) -> Result<()> {
        self.information.as_mut().map_or(Ok(()), |closure| closure.fill(x, information))
    }

    fn observations(&mut self) -> Option<&mut dyn Observations> {
        self.density.is_some().then_some(self)
    }

    fn evaluations(&self) -> usize {
        self.function.calls()
    }
}

impl Observations for ClosureLikelihood {
    fn arguments(&mut self, x: &[f64]) -> Result<Rc<[f64]>> {
        self.function.numbers(x, self.count)
    }

    fn expand(&mut self, arguments: &[f64], spreads: &[f64]) -> Result<Expansion> {
        self.density.as_mut().expect("a density").expand(arguments, spreads)
    }
}

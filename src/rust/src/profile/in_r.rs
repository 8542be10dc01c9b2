//! A log-likelihood that R's functions compute.

use super::closure::{Closure, ClosureRole};
use super::likelihood::Function;
use crate::host::Host;
use crate::request::Request;
use extendr_api::Robj;
use proflik_core::density::Density;
use proflik_model::{Derivatives, Expansion, Observations, Result};
use std::rc::Rc;
use std::sync::Arc;

pub struct InR {
    /// Gives the log-likelihood, or the `count` arguments of the density if there is one.
    function: Closure,
    count: usize,
    density: Option<Density>,
    gradient: Option<Closure>,
    information: Option<Closure>,
}

impl InR {
    pub fn new(host: &Rc<Host>, source: &Request, names: &Robj) -> Self {
        let optional = |role: ClosureRole| {
            source.optional(role.name()).map(|function| Closure::new(host, function, names, role))
        };
        let parts = source.optional_section("observations");
        let function = parts.as_ref().map_or(source.object("loglik"), |p| p.object("arguments"));
        Self {
            function: Closure::new(host, function.clone(), names, ClosureRole::Loglik),
            count: parts.as_ref().map_or(1, |parts| parts.count("rows") * parts.count("columns")),
            density: parts.as_ref().map(|parts| read_density(host, parts)),
            gradient: optional(ClosureRole::Gradient),
            information: optional(ClosureRole::Information),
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

impl Function for InR {
    fn value(&mut self, x: &[f64]) -> Result<f64> {
        let numbers = self.function.numbers(x, self.count)?;
        self.density.as_mut().map_or(Ok(numbers[0]), |density| density.loglik(&numbers))
    }

    fn compute_again(&mut self, x: &[f64]) -> Result<()> {
        self.function.call_again(x, self.count).map(|_| ())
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

impl Observations for InR {
    fn arguments(&mut self, x: &[f64]) -> Result<Arc<[f64]>> {
        self.function.numbers(x, self.count)
    }

    fn expand(&mut self, arguments: &[f64], spreads: &[f64]) -> Result<Expansion> {
        self.density.as_mut().expect("a density").expand(arguments, spreads)
    }
}

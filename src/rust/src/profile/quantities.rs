//! The quantities of a request. Rust computes ratios and shares by itself, on any thread.

use super::closure::{Closure, ClosureRole};
use crate::host::Host;
use crate::mixed::covariance::{parameters, share};
use crate::mixed::Opened;
use crate::request::Request;
use extendr_api::{ExternalPtr, Robj};
use proflik_mixed::covariance::{at_limits, CovarianceRatio, Parameters};
use proflik_mixed::gaussian::GaussianBatch;
use proflik_model::{Quantity, Ratio, Result};
use std::cell::RefCell;
use std::rc::Rc;

pub type Quantities = Vec<Box<dyn Quantity>>;

/// The weights of a ratio: one column for all members of a batch, or one for each.
pub struct Weights {
    numerator: Vec<f64>,
    denominator: Option<Vec<f64>>,
    size: usize,
}

impl Weights {
    pub fn ratio(&self, member: usize) -> Box<dyn Quantity> {
        let column = |all: &Vec<f64>| all.chunks(self.size).nth(member).unwrap_or(all).to_vec();
        Box::new(Ratio {
            numerator: column(&self.numerator),
            denominator: self.denominator.as_ref().map(column),
        })
    }
}

/// Reads what `open_quantities()` in R writes.
pub enum Recipe {
    Ratio(Weights),
    Share(CovarianceRatio),
    Cullis(Cullis),
    /// An element of what a function returns. Without a function, it is that of the quantity before.
    Element {
        function: Option<Request>,
        index: usize,
        size: usize,
    },
}

impl Recipe {
    /// `count` is that of the model's parameters.
    pub fn new(quantity: &Request, count: usize) -> Self {
        match quantity.has("index") {
            true => Self::Element {
                function: quantity.optional_section("function"),
                index: quantity.count("index") - 1,
                size: quantity.count("size"),
            },
            false if quantity.has("errors") => Self::Cullis(Cullis {
                model: quantity.object("errors").clone(),
                term: quantity.count("effect") - 1,
                member: 0,
            }),
            false if quantity.has("top") => Self::Share(share(quantity)),
            false => Self::Ratio(Weights {
                numerator: quantity.doubles("numerator").to_vec(),
                denominator: quantity.optional_doubles("denominator"),
                size: count,
            }),
        }
    }

    pub fn weights(&self) -> Option<&Weights> {
        match self {
            Self::Ratio(weights) => Some(weights),
            Self::Share(_) | Self::Cullis(_) | Self::Element { .. } => None,
        }
    }
}

/// For one member of a batch.
pub fn quantities(recipes: &[Recipe], host: &Rc<Host>, member: usize, count: usize) -> Quantities {
    let mut shared = None;
    let quantity = |recipe: &Recipe| match *recipe {
        Recipe::Ratio(ref weights) => weights.ratio(member),
        Recipe::Share(ref share) => Box::new(share.clone()),
        Recipe::Cullis(ref cullis) => Box::new(Cullis { member, ..cullis.clone() }),
        Recipe::Element { ref function, index, size } => {
            if let Some(function) = function {
                shared = Some(Rc::new(RefCell::new(Function::new(function, host, member, count))));
            }
            Box::new(Element { function: shared.clone().expect("a function"), index, size })
        }
    };
    recipes.iter().map(quantity).collect()
}

/// Cullis's heritability of a term, from a model that `rs_open_errors` has opened.
#[derive(Clone)]
pub struct Cullis {
    model: Robj,
    term: usize,
    member: usize,
}

impl Quantity for Cullis {
    fn value(&mut self, x: &[f64]) -> Result<f64> {
        let open: &ExternalPtr<Opened<GaussianBatch>> =
            (&self.model).try_into().expect("an open model");
        open.model.cullis(self.member, x, self.term)
    }
}

/// An R function of what users see: any covariances' entries in place of their parameters, and after
/// the parameters some built-in quantities.
struct Function {
    closure: Closure,
    /// Stands in where a standard deviation is 0. The search tries such points, so warnings and
    /// errors there are no news.
    quiet: Option<Closure>,
    parameters: Parameters,
    derived: Quantities,
}

impl Function {
    fn new(request: &Request, host: &Rc<Host>, member: usize, count: usize) -> Self {
        let closure = |function: Robj| {
            Closure::new(host, function, request.object("names"), ClosureRole::Quantity)
                .using(request.has("used").then(|| request.indices("used")))
        };
        let derived = Vec::from_iter(
            request.sections("derived").iter().map(|given| Recipe::new(given, count)),
        );
        Self {
            closure: closure(request.object("fn").clone()),
            quiet: request.optional("quiet").map(|function| closure(function).fallible()),
            parameters: parameters(request),
            derived: quantities(&derived, host, member, count),
        }
    }

    fn value(
        &mut self,
        x: &[f64],
        call: impl Fn(&mut Closure, &[f64]) -> Result<f64>,
    ) -> Result<f64> {
        let Self { closure, quiet, parameters, derived } = self;
        at_limits(parameters, x, |x, has_vanished| {
            let mut seen = parameters.extended(x);
            for quantity in derived.iter_mut() {
                seen.push(quantity.value(x)?);
            }
            call(quiet.as_mut().filter(|_| has_vanished).unwrap_or(closure), &seen)
        })
    }
}

/// One of the `size` numbers that a function returns.
struct Element {
    function: Rc<RefCell<Function>>,
    index: usize,
    size: usize,
}

impl Quantity for Element {
    fn value(&mut self, x: &[f64]) -> Result<f64> {
        self.function
            .borrow_mut()
            .value(x, |closure, seen| Ok(closure.numbers(seen, self.size)?[self.index]))
    }

    fn value_again(&mut self, x: &[f64]) -> Result<f64> {
        self.function
            .borrow_mut()
            .value(x, |closure, seen| Ok(closure.call_again(seen, self.size)?[self.index]))
    }

    fn evaluations(&self) -> usize {
        let function = self.function.borrow();
        function.closure.calls() + function.quiet.as_ref().map_or(0, Closure::calls)
    }
}

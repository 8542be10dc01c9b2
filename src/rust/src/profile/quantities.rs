//! The quantities of a request. Rust computes ratios, shares and tapes by itself, on any thread.

use super::closure::{Closure, ClosureRole};
use super::compiled::{Kept, Remembered};
use crate::calls::Calls;
use crate::host::Host;
use crate::mixed::covariance::{parameters, share};
use crate::mixed::Opened;
use crate::request::Request;
use crate::rows::expressions;
use extendr_api::{ExternalPtr, Robj};
use proflik_mixed::covariance::{at_limits, CovarianceRatio, Parameters};
use proflik_mixed::gaussian::GaussianBatch;
use proflik_model::{Quantity, Ratio, Result};
use proflik_rows::model::Expression;
use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

pub type Quantities = Vec<Box<dyn Quantity>>;

/// The weights of a ratio: one column for all members of a batch, or one for each.
pub struct Weights {
    numerator: Vec<f64>,
    denominator: Option<Vec<f64>>,
    size: usize,
}

impl Weights {
    fn ratio(&self, member: usize) -> Box<dyn Quantity> {
        let column = |all: &Vec<f64>| all.chunks(self.size).nth(member).unwrap_or(all).to_vec();
        Box::new(Ratio {
            numerator: column(&self.numerator),
            denominator: self.denominator.as_ref().map(column),
        })
    }
}

/// A quantity that needs no R.
pub enum Native {
    Ratio(Weights),
    Share(CovarianceRatio),
    /// A tape of what a `Function` sees.
    Tape(Box<Expression>, Parameters, Arc<[Native]>, Kept),
}

impl Native {
    fn new(quantity: &Request, count: usize) -> Self {
        match quantity.has("top") {
            true => Self::Share(share(quantity)),
            false => Self::Ratio(Weights {
                numerator: quantity.doubles("numerator").to_vec(),
                denominator: quantity.optional_doubles("denominator"),
                size: count,
            }),
        }
    }

    pub fn quantity(&self, member: usize) -> Box<dyn Quantity> {
        match self {
            Self::Ratio(weights) => weights.ratio(member),
            Self::Share(share) => Box::new(share.clone()),
            Self::Tape(expression, parameters, derived, kept) => {
                let derived = derived.iter().map(|native| native.quantity(member)).collect();
                let view = View { parameters: parameters.clone(), derived };
                Box::new(Taped { expression: (**expression).clone(), view, kept: kept.functions() })
            }
        }
    }
}

pub enum Recipe {
    Native(Native),
    Cullis(Cullis),
    /// An element of what a function returns. Without a function, it is that of the quantity
    /// before.
    Element {
        function: Option<Request>,
        index: usize,
        size: usize,
    },
}

impl Recipe {
    /// Reads what `open_quantities()` in R writes. `count` is that of the model's parameters.
    pub fn all(quantities: &[Request], count: usize, calls: &Arc<Calls>) -> Result<Vec<Self>> {
        let (mut recipes, mut tape) = (Vec::new(), None);
        for quantity in quantities {
            let function = quantity.optional_section("function");
            if let Some(function) = &function {
                let derived = function.sections("derived");
                let read = |tape: Request| {
                    let derived: Arc<[_]> =
                        derived.iter().map(|given| Native::new(given, count)).collect();
                    expressions(&tape).map(|elements| (elements, parameters(function), derived))
                };
                tape = function.optional_section("tape").map(read).transpose()?;
            }
            let index = quantity.has("index").then(|| quantity.count("index") - 1);
            recipes.push(match (index, &tape) {
                (Some(index), Some((elements, parameters, derived))) => Self::Native(Native::Tape(
                    elements[index].clone().into(),
                    parameters.clone(),
                    derived.clone(),
                    Kept::new(elements[index].is_costly().then_some(calls)),
                )),
                (Some(index), None) => {
                    Self::Element { function, index, size: quantity.count("size") }
                }
                _ if quantity.has("errors") => Self::Cullis(Cullis {
                    model: quantity.object("errors").clone(),
                    term: quantity.count("effect") - 1,
                    member: 0,
                }),
                _ => Self::Native(Native::new(quantity, count)),
            });
        }
        Ok(recipes)
    }

    pub fn native(&self) -> Option<&Native> {
        match self {
            Self::Native(native) => Some(native),
            Self::Cullis(_) | Self::Element { .. } => None,
        }
    }
}

/// For one member of a batch.
pub fn quantities(
    recipes: &[Recipe],
    host: &Rc<Host>,
    member: usize,
    count: usize,
) -> Result<Quantities> {
    let mut shared = None;
    let quantity = |recipe: &Recipe| -> Result<Box<dyn Quantity>> {
        Ok(match *recipe {
            Recipe::Native(ref native) => native.quantity(member),
            Recipe::Cullis(ref cullis) => Box::new(Cullis { member, ..cullis.clone() }),
            Recipe::Element { ref function, index, size } => {
                if let Some(function) = function {
                    shared =
                        Some(Rc::new(RefCell::new(Function::new(function, host, member, count)?)));
                }
                Box::new(Element { function: shared.clone().expect("a function"), index, size })
            }
        })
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

/// What users' quantities see: any covariances' entries in place of their parameters, and after the
/// parameters some built-in quantities.
struct View {
    parameters: Parameters,
    derived: Quantities,
}

impl View {
    /// `function` is also told whether a standard deviation is 0.
    fn value(
        &mut self,
        x: &[f64],
        mut function: impl FnMut(&[f64], bool) -> Result<f64>,
    ) -> Result<f64> {
        at_limits(&self.parameters, x, |x, has_vanished| {
            let mut seen = self.parameters.extended(x);
            for quantity in &mut self.derived {
                seen.push(quantity.value(x)?);
            }
            function(&seen, has_vanished)
        })
    }
}

struct Taped {
    expression: Expression,
    view: View,
    kept: [Remembered; 2],
}

impl Quantity for Taped {
    fn value(&mut self, x: &[f64]) -> Result<f64> {
        let Self { expression, view, kept: [values, _] } = self;
        view.value(x, |seen, _| Ok(values.at(seen, || Ok([expression.value(seen)].into()))?[0]))
    }

    /// Beside a jump or a kink, differences see what a derivative does not.
    fn gradient(&mut self, x: &[f64]) -> Result<Option<Vec<f64>>> {
        let sees_parameters = self.view.derived.is_empty() && self.view.parameters.are_variances();
        let Self { expression, kept: [_, gradients], .. } = self;
        let is_exact = sees_parameters && !expression.is_rough;
        is_exact
            .then(|| Ok(gradients.at(x, || Ok(expression.gradient(x).into()))?.to_vec()))
            .transpose()
    }

    fn evaluations(&self) -> usize {
        self.kept[0].count
    }
}

struct Function {
    closure: Closure,
    /// Stands in where a standard deviation is 0. The search tries such points, so warnings and
    /// errors there are no news.
    quiet: Option<Closure>,
    view: View,
}

impl Function {
    fn new(request: &Request, host: &Rc<Host>, member: usize, count: usize) -> Result<Self> {
        let closure = |function: Robj| {
            Closure::new(host, function, request.object("names"), ClosureRole::Quantity)
                .using(request.has("used").then(|| request.indices("used")))
        };
        let derived = Recipe::all(&request.sections("derived"), count, &host.calls)?;
        Ok(Self {
            closure: closure(request.object("fn").clone()),
            quiet: request.optional("quiet").map(|function| closure(function).fallible()),
            view: View {
                parameters: parameters(request),
                derived: quantities(&derived, host, member, count)?,
            },
        })
    }

    fn value(
        &mut self,
        x: &[f64],
        call: impl Fn(&mut Closure, &[f64]) -> Result<f64>,
    ) -> Result<f64> {
        let Self { closure, quiet, view } = self;
        view.value(x, |seen, has_vanished| {
            call(quiet.as_mut().filter(|_| has_vanished).unwrap_or(closure), seen)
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

//! R functions as likelihoods and quantities.

use crate::host::Host;
use crate::request::Request;
use extendr_api::{GetSexp, Language, Robj, SEXP};
use proflik_model::{Bounds, Derivatives, Error, Likelihood, LinearConstraint, Quantity, Result};
use std::rc::Rc;

// R's objects are opaque, and cross only as pointers.
#[allow(improper_ctypes)]
extern "C" {
    fn proflik_set_argument(call: SEXP, values: *const f64, count: i32, names: SEXP);
    fn proflik_read_numbers(value: SEXP, numbers: *mut f64, count: i32) -> i32;
    fn proflik_range_was_left() -> i32;
}

/// A function of a named numeric vector that returns numbers.
pub struct Closure {
    host: Rc<Host>,
    call: Language,
    names: Robj,
    /// What the function is, for messages.
    role: &'static str,
}

impl Closure {
    pub fn new(host: &Rc<Host>, function: Robj, names: &Robj, role: &'static str) -> Self {
        let call = Language::from_values([function, ().into()]);
        Self { host: host.clone(), call, names: names.clone(), role }
    }

    fn fill(&self, x: &[f64], numbers: &mut [f64]) -> Result<()> {
        // SAFETY: the call and the names are protected, and each pointer comes with its length. The
        // value is read before anything else can allocate.
        let read = unsafe {
            proflik_set_argument(self.call.get(), x.as_ptr(), x.len() as i32, self.names.get());
            let value = self.host.evaluate(self.call.get())?;
            proflik_read_numbers(value, numbers.as_mut_ptr(), numbers.len() as i32)
        };
        if read == numbers.len() as i32 {
            return Ok(());
        }
        let got =
            if read < 0 { "something else".into() } else { format!("a vector of length {read}") };
        let wanted = if numbers.len() == 1 {
            "one number".into()
        } else {
            format!("{} numbers", numbers.len())
        };
        Err(Error::refused(
            "value",
            format!("The {} must return {wanted}, but returned {got}.", self.role),
        ))
    }

    fn number(&self, x: &[f64]) -> Result<f64> {
        let mut number = [f64::NAN];
        self.fill(x, &mut number).map(|()| number[0])
    }
}

impl Quantity for Closure {
    fn value(&mut self, x: &[f64]) -> Result<f64> {
        self.number(x)
    }
}

pub struct ClosureLikelihood {
    loglik: Closure,
    gradient: Option<Closure>,
    information: Option<Closure>,
    bounds: Bounds,
    constraints: Vec<LinearConstraint>,
    start: Vec<f64>,
    calls: usize,
}

impl ClosureLikelihood {
    pub fn new(host: &Rc<Host>, source: &Request, names: &Robj) -> Self {
        let optional =
            |role| source.optional(role).map(|function| Closure::new(host, function, names, role));
        Self {
            loglik: Closure::new(host, source.object("loglik").clone(), names, "log-likelihood"),
            gradient: optional("gradient"),
            information: optional("information"),
            bounds: Bounds {
                lower: source.doubles("lower").to_vec(),
                upper: source.doubles("upper").to_vec(),
            },
            constraints: read_constraints(source),
            start: source.doubles("start").to_vec(),
            calls: 0,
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

    fn value(&mut self, x: &[f64]) -> Result<f64> {
        self.calls += 1;
        self.loglik.number(x)
    }

    fn overflows(&mut self, x: &[f64]) -> Result<bool> {
        // SAFETY: the routine only reads and clears this thread's floating-point flags.
        let range_was_left = || unsafe { proflik_range_was_left() } != 0;
        range_was_left();
        self.value(x).map(|_| range_was_left())
    }

    fn derivatives(&self) -> Derivatives {
        match (&self.gradient, &self.information) {
            (None, _) => Derivatives::None,
            (Some(_), None) => Derivatives::Gradient,
            (Some(_), Some(_)) => Derivatives::GradientAndInformation,
        }
    }

    fn gradient(&mut self, x: &[f64], gradient: &mut [f64]) -> Result<()> {
        self.gradient.as_ref().map_or(Ok(()), |closure| closure.fill(x, gradient))
    }

    fn information(&mut self, x: &[f64], information: &mut [f64]) -> Result<()> {
        self.information.as_ref().map_or(Ok(()), |closure| closure.fill(x, information))
    }

    fn evaluations(&self) -> usize {
        self.calls
    }
}

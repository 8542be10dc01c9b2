//! R functions as likelihoods and quantities.

use super::memo::Memo;
use crate::host::Host;
use crate::request::Request;
use extendr_api::{GetSexp, Language, Robj, SEXP};
use proflik_core::density::Density;
use proflik_model::{
    Bounds, Derivatives, Error, Expansion, Likelihood, LinearConstraint, Observations, Quantity,
    Result,
};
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
    memo: Memo,
    calls: usize,
}

impl Closure {
    pub fn new(host: &Rc<Host>, function: Robj, names: &Robj, role: &'static str) -> Self {
        let call = Language::from_values([function, ().into()]);
        Self {
            host: host.clone(),
            call,
            names: names.clone(),
            role,
            memo: Memo::default(),
            calls: 0,
        }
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

    fn call(&mut self, x: &[f64], count: usize) -> Result<Vec<f64>> {
        self.calls += 1;
        let mut numbers = vec![f64::NAN; count];
        self.fill(x, &mut numbers).map(|()| numbers)
    }

    fn numbers(&mut self, x: &[f64], count: usize) -> Result<Rc<[f64]>> {
        if let Some(known) = self.memo.get(x) {
            return Ok(known);
        }
        let numbers: Rc<[f64]> = self.call(x, count)?.into();
        self.memo.insert(x, numbers.clone());
        Ok(numbers)
    }
}

impl Quantity for Closure {
    fn value(&mut self, x: &[f64]) -> Result<f64> {
        Ok(self.numbers(x, 1)?[0])
    }
}

pub struct ClosureLikelihood {
    /// Gives the log-likelihood, or the `count` arguments of the density if there is one.
    function: Closure,
    count: usize,
    density: Option<Density>,
    gradient: Option<Closure>,
    information: Option<Closure>,
    bounds: Bounds,
    constraints: Vec<LinearConstraint>,
    start: Vec<f64>,
}

impl ClosureLikelihood {
    pub fn new(host: &Rc<Host>, source: &Request, names: &Robj) -> Self {
        let optional =
            |role| source.optional(role).map(|function| Closure::new(host, function, names, role));
        let parts = source.has("observations").then(|| source.section("observations"));
        let function = parts.as_ref().map_or(source.object("loglik"), |p| p.object("arguments"));
        Self {
            function: Closure::new(host, function.clone(), names, "log-likelihood"),
            count: parts.as_ref().map_or(1, |parts| parts.count("rows") * parts.count("columns")),
            density: parts.as_ref().map(|parts| read_density(host, parts)),
            gradient: optional("gradient"),
            information: optional("information"),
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
            let mut closure = Closure::new(host, function, &().into(), "density");
            Density::Rows { rows, function: Box::new(move |values| closure.call(values, rows)) }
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
        let numbers = self.function.numbers(x, self.count)?;
        self.density.as_mut().map_or(Ok(numbers[0]), |density| density.loglik(&numbers))
    }

    fn overflows(&mut self, x: &[f64]) -> Result<bool> {
        // SAFETY: the routine only reads and clears this thread's floating-point flags.
        let range_was_left = || unsafe { proflik_range_was_left() } != 0;
        range_was_left();
        self.function.call(x, self.count).map(|_| range_was_left())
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

    fn observations(&mut self) -> Option<&mut dyn Observations> {
        self.density.is_some().then_some(self)
    }

    fn evaluations(&self) -> usize {
        self.function.calls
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

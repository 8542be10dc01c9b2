//! R functions of the parameters.

use crate::host::Host;
use extendr_api::{GetSexp, Language, Robj, SEXP};
use proflik_model::{Error, Result};
use std::rc::Rc;
use std::sync::Arc;

// R's objects are opaque, and cross only as pointers.
#[allow(improper_ctypes)]
extern "C" {
    fn proflik_set_argument(call: SEXP, values: *const f64, count: i32, shape: SEXP);
    fn proflik_read_numbers(value: SEXP, numbers: *mut f64, count: i32) -> i32;
}

/// After this many errors in a row, the function must still work where it last did.
const MOST_ERRORS_IN_A_ROW: usize = 20;

#[derive(Clone, Copy, PartialEq)]
pub enum ClosureRole {
    Loglik,
    Gradient,
    Information,
    Density,
    Quantity,
}

impl ClosureRole {
    pub fn name(self) -> &'static str {
        match self {
            Self::Loglik => "log-likelihood",
            Self::Gradient => "gradient",
            Self::Information => "information",
            Self::Density => "density",
            Self::Quantity => "quantity",
        }
    }
}

/// A function of a named numeric vector that returns numbers. Once it has worked, an error in it
/// counts as NaN.
pub struct Closure {
    host: Rc<Host>,
    call: Language,
    /// The argument's names, or its dimensions.
    shape: Robj,
    role: ClosureRole,
    number: u64,
    /// The only elements of the argument that it reads, if those are known.
    used: Option<Vec<usize>>,
    calls: usize,
    worked_at: Option<Vec<f64>>,
    /// Whether even its first call may fail.
    is_fallible: bool,
    errors_in_a_row: usize,
}

impl Closure {
    pub fn new(host: &Rc<Host>, function: Robj, shape: &Robj, role: ClosureRole) -> Self {
        Self {
            host: host.clone(),
            call: Language::from_values([function, ().into()]),
            shape: shape.clone(),
            role,
            number: host.calls.enrol(),
            used: None,
            calls: 0,
            worked_at: None,
            is_fallible: false,
            errors_in_a_row: 0,
        }
    }

    /// Points that differ only in other elements then share one call.
    pub fn using(self, used: Option<Vec<usize>>) -> Self {
        Self { used, ..self }
    }

    /// For a function that is called only where it may well fail.
    pub fn fallible(self) -> Self {
        Self { is_fallible: true, ..self }
    }

    /// Each point counts once, wherever its value was computed.
    pub fn calls(&self) -> usize {
        self.calls
    }

    pub fn numbers(&mut self, x: &[f64], count: usize) -> Result<Arc<[f64]>> {
        let read = self.used.as_ref().map(|used| Vec::from_iter(used.iter().map(|&at| x[at])));
        let read = read.as_deref().unwrap_or(x);
        let values = match self.host.calls.get(self.number, read) {
            Some(known) if !known.is_unused => known.values,
            Some(known) => {
                self.count(x, true);
                known.values
            }
            None => {
                let values: Option<Arc<[f64]>> = self.attempt(x, count)?.map(Into::into);
                self.host.calls.insert(self.number, read, values.clone());
                values
            }
        };
        Ok(values.unwrap_or_else(|| vec![f64::NAN; count].into()))
    }

    pub fn fill(&mut self, x: &[f64], numbers: &mut [f64]) -> Result<()> {
        self.numbers(x, numbers.len()).map(|values| numbers.copy_from_slice(&values))
    }

    /// Calls the function whether or not its value is known.
    pub fn call_again(&mut self, x: &[f64], count: usize) -> Result<Vec<f64>> {
        Ok(self.attempt(x, count)?.unwrap_or_else(|| vec![f64::NAN; count]))
    }

    fn count(&mut self, x: &[f64], worked: bool) {
        self.calls += 1;
        if self.role != ClosureRole::Density {
            self.host.calls.count_one();
        }
        self.errors_in_a_row = if worked { 0 } else { self.errors_in_a_row + 1 };
        if worked {
            x.clone_into(self.worked_at.get_or_insert_default());
        }
    }

    fn attempt(&mut self, x: &[f64], count: usize) -> Result<Option<Vec<f64>>> {
        let values = self.evaluate(x, count, self.is_fallible || self.worked_at.is_some())?;
        self.count(x, values.is_some());
        let is_broken = self.errors_in_a_row >= MOST_ERRORS_IN_A_ROW;
        if let Some(before) = self.worked_at.as_ref().filter(|_| is_broken).cloned() {
            self.evaluate(&before, count, false)?;
            self.count(&before, true);
        }
        Ok(values)
    }

    fn evaluate(&self, x: &[f64], count: usize, may_fail: bool) -> Result<Option<Vec<f64>>> {
        let mut numbers = vec![f64::NAN; count];
        // SAFETY: the call and the shape are protected, and each pointer comes with its length. The
        // value is read before anything else can allocate.
        let read = unsafe {
            let call = self.call.get();
            proflik_set_argument(call, x.as_ptr(), x.len() as i32, self.shape.get());
            let value = match may_fail {
                true => self
                    .host
                    .try_evaluate(call, 1 + i32::from(self.role == ClosureRole::Quantity))?,
                false => Some(self.host.evaluate(call)?),
            };
            let Some(value) = value else { return Ok(None) };
            proflik_read_numbers(value, numbers.as_mut_ptr(), count as i32)
        };
        if read == count as i32 {
            return Ok(Some(numbers));
        }
        let got =
            if read < 0 { "something else".into() } else { format!("a vector of length {read}") };
        let wanted = if count == 1 { "one number".into() } else { format!("{count} numbers") };
        let role = self.role.name();
        Err(Error::refused(
            "value",
            format!("The {role} must return {wanted}, but returned {got}."),
        ))
    }
}

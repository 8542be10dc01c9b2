//! Calls into R, and the way back out of Rust. Errors, interrupts and panics all return as values.

use crate::request::Request;
use extendr_api::{list, GetSexp, Language, List, Robj, SEXP};
use proflik_model::watch::{self, Watcher};
use proflik_model::{Error, Result};
use std::cell::Cell;
use std::panic::{catch_unwind, AssertUnwindSafe};
use std::rc::Rc;
use std::time::{Duration, Instant};

// R's objects are opaque, and cross only as pointers.
#[allow(improper_ctypes)]
extern "C" {
    fn proflik_evaluate(call: SEXP, token: SEXP) -> SEXP;
    fn proflik_check_interrupt(token: SEXP) -> SEXP;
    fn R_MakeUnwindCont() -> SEXP;
}

const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// One call from R into Rust.
pub struct Host {
    /// Holds R's pending jump, once there is one.
    token: Robj,
    jumped: Cell<bool>,
    progress: Option<Robj>,
    last_poll: Cell<Instant>,
}

impl Host {
    /// Evaluates an R call. The value is protected only until the next use of this host.
    pub fn evaluate(&self, call: SEXP) -> Result<SEXP> {
        // SAFETY: the C shim stops any jump before it reaches this frame.
        self.shielded(|token| unsafe { proflik_evaluate(call, token) })
    }

    fn shielded(&self, body: impl FnOnce(SEXP) -> SEXP) -> Result<SEXP> {
        // Running more R code would overwrite the pending jump.
        if !self.jumped.get() {
            // SAFETY: `token` outlives the call.
            let value = body(unsafe { self.token.get() });
            if !value.is_null() {
                return Ok(value);
            }
            self.jumped.set(true);
        }
        Err(Error::Interrupted)
    }

    fn poll(&self, progress: Option<(&str, f64)>) -> Result<()> {
        if self.last_poll.get().elapsed() < POLL_INTERVAL {
            return Ok(());
        }
        self.last_poll.set(Instant::now());
        if let (Some(report), Some((stage, fraction))) = (&self.progress, progress) {
            let call = Language::from_values([report.clone(), stage.into(), fraction.into()]);
            // SAFETY: `call` is protected until it is dropped.
            self.evaluate(unsafe { call.get() })?;
        }
        // SAFETY: as in `evaluate`.
        self.shielded(|token| unsafe { proflik_check_interrupt(token) }).map(|_| ())
    }
}

impl Watcher for Host {
    fn checkpoint(&self) -> Result<()> {
        self.poll(None)
    }

    fn progress(&self, stage: &str, fraction: f64) -> Result<()> {
        self.poll(Some((stage, fraction)))
    }
}

/// Runs the body of an entry point. `call_rust()` in R unpacks the reply.
pub fn serve(request: List, body: impl FnOnce(&Request, &Rc<Host>) -> Result<Robj>) -> Robj {
    // A panic's text reaches the user as an R error; it must not also go to stderr.
    std::panic::set_hook(Box::new(|_| ()));
    let request = Request::new(request);
    let host = Rc::new(Host {
        // SAFETY: this is R's thread, and `Robj` protects the new token.
        token: unsafe { Robj::from_sexp(R_MakeUnwindCont()) },
        jumped: Cell::new(false),
        progress: request.optional("progress"),
        last_poll: Cell::new(Instant::now()),
    });
    let _watching = watch::install(host.clone());
    let outcome = catch_unwind(AssertUnwindSafe(|| body(&request, &host)));
    if host.jumped.get() {
        return list!(jump = host.token.clone()).into();
    }
    match outcome.unwrap_or_else(|panic| Err(panic_error(panic.as_ref()))) {
        Ok(value) => list!(value = value).into(),
        Err(error) => list!(error = describe(&error)).into(),
    }
}

/// An error as the list that `raise_rust_error()` in R reads.
pub fn describe(error: &Error) -> List {
    let point = match error {
        Error::Unbounded { point } => point.clone(),
        _ => Vec::new(),
    };
    list!(kind = error.kind(), message = error.to_string(), point = point)
}

fn panic_error(panic: &(dyn std::any::Any + Send)) -> Error {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let text = text.or_else(|| panic.downcast_ref::<&str>().copied()).unwrap_or("unknown cause");
    Error::refused("internal", format!("proflik failed internally: {text}."))
}

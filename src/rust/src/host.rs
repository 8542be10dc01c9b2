//! Calls into R, and the way back out of Rust. Errors, interrupts and panics all return as values.

use crate::calls::Calls;
use crate::request::Request;
use crate::sharing::Sharing;
use extendr_api::{list, Conversions, Environment, GetSexp, Language, List, Robj, Symbol, SEXP};
use proflik_model::watch::{self, Watcher};
use proflik_model::{Error, Result};
use std::cell::{Cell, RefCell};
use std::panic::{catch_unwind, AssertUnwindSafe};
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

// R's objects are opaque, and cross only as pointers.
#[allow(improper_ctypes)]
extern "C" {
    fn proflik_evaluate(call: SEXP, token: SEXP) -> SEXP;
    fn proflik_check_interrupt(token: SEXP) -> SEXP;
    fn R_MakeUnwindCont() -> SEXP;
    fn Rf_eval(expression: SEXP, environment: SEXP) -> SEXP;
}

/// A variable that `environment` is known to hold. `Environment::local` is not used, because on
/// R 4.5 extendr 0.9.0 calls `R_getVarEx` with two of its four arguments.
fn variable(environment: &Environment, name: &str) -> Robj {
    // SAFETY: this is R's thread, and looking up a plain value that exists cannot jump.
    unsafe { Robj::from_sexp(Rf_eval(Symbol::from_string(name).get(), environment.get())) }
}

pub const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// One call from R into Rust.
pub struct Host {
    /// Holds R's pending jump, once there is one.
    token: Robj,
    jumped: Cell<bool>,
    progress: Option<Robj>,
    stage: RefCell<(String, f64)>,
    last_poll: Cell<Instant>,
    /// Where R's handler notes an error that the search may step back from.
    /// See R/engine-user-errors.R.
    errors: Option<(Environment, RefCell<Robj>)>,
    pub sharing: Sharing,
    pub calls: Arc<Calls>,
}

impl Host {
    /// Evaluates an R call. The value is protected only until the next use of this host.
    pub fn evaluate(&self, call: SEXP) -> Result<SEXP> {
        // SAFETY: the C shim stops any jump before it reaches this frame.
        self.shielded(|token| unsafe { proflik_evaluate(call, token) })
    }

    /// The same for a call that may fail, which then gives `None`. `kind` is above 0.
    pub fn try_evaluate(&self, call: SEXP, kind: i32) -> Result<Option<SEXP>> {
        let Some((errors, running)) = self.errors.as_ref().filter(|_| !self.jumped.get()) else {
            return self.evaluate(call).map(Some);
        };
        let mark =
            |kind: i32| running.borrow_mut().as_integer_slice_mut().map(|flags| flags.fill(kind));
        mark(kind);
        let value = self.evaluate(call);
        mark(0);
        if value.is_err() && variable(errors, "caught").as_bool() == Some(true) {
            // The handler's jump has done its work, and is not resumed.
            errors.set_local(Symbol::from_string("caught"), false);
            self.jumped.set(false);
            return Ok(None);
        }
        value.map(Some)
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

    fn poll(&self) -> Result<()> {
        if self.jumped.get() {
            return Err(Error::Interrupted);
        } else if self.last_poll.get().elapsed() < POLL_INTERVAL {
            return Ok(());
        }
        self.last_poll.set(Instant::now());
        if let Some(report) = &self.progress {
            let ((stage, fraction), calls) =
                (self.stage.borrow().clone(), self.calls.made() as f64);
            let call = Language::from_values([
                report.clone(),
                stage.into(),
                fraction.into(),
                calls.into(),
            ]);
            // SAFETY: `call` is protected until it is dropped.
            self.evaluate(unsafe { call.get() })?;
        }
        // SAFETY: as in `evaluate`.
        self.shielded(|token| unsafe { proflik_check_interrupt(token) }).map(|_| ())
    }
}

impl Watcher for Host {
    fn checkpoint(&self) -> Result<()> {
        self.poll()
    }

    fn progress(&self, stage: &str, fraction: f64) -> Result<()> {
        if self.progress.is_some() {
            self.stage.replace((stage.into(), fraction));
        }
        self.poll()
    }

    fn share(&self) -> Result<()> {
        self.sharing.share(self)
    }

    fn takes_turn(&self) -> bool {
        self.sharing.takes_turn()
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
        stage: RefCell::default(),
        last_poll: Cell::new(Instant::now()),
        errors: request.optional("errors").and_then(|errors| {
            let errors = errors.as_environment()?;
            let running = variable(&errors, "running");
            Some((errors, RefCell::new(running)))
        }),
        sharing: Sharing::new(&request),
        calls: Arc::new(Calls::new(&request)),
    });
    let _watching = watch::install(host.clone());
    let outcome = catch_unwind(AssertUnwindSafe(|| body(&request, &host)));
    let jump = if host.jumped.get() { host.token.clone() } else { ().into() };
    match outcome.unwrap_or_else(|panic| Err(panic_error(panic.as_ref()))) {
        Ok(value) => list!(value = value, jump = jump).into(),
        Err(error) => list!(error = describe(&error), jump = jump).into(),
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

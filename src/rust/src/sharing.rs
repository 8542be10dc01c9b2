//! The host's and the workers' parts in a stretch of shared jobs. `watch::share()` explains it.

use crate::host::Host;
use crate::request::Request;
use extendr_api::{Conversions, GetSexp, Language, Robj};
use proflik_model::{Error, Result};
use std::cell::Cell;
use std::time::{Duration, Instant};

/// Sending jobs to workers takes some hundredths of a second, which cheaper calls do not repay.
const COSTLY_CALL: Duration = Duration::from_millis(1);

/// A worker does every job in one stretch whose number leaves `worker` over from `workers`.
struct Turn {
    stretch: usize,
    worker: usize,
    workers: usize,
}

pub struct Sharing {
    /// On the host: runs a stretch on the workers, and returns the calls that each made.
    dispatch: Option<Robj>,
    turn: Option<Turn>,
    stretches: Cell<usize>,
    jobs: Cell<usize>,
    began: Instant,
}

impl Sharing {
    pub fn new(request: &Request) -> Self {
        let turn = request.has("turn").then(|| request.section("turn")).map(|turn| Turn {
            stretch: turn.count("stretch"),
            worker: turn.count("worker") - 1,
            workers: turn.count("workers"),
        });
        let (stretches, jobs) = Default::default();
        Self {
            dispatch: request.optional("dispatch"),
            turn,
            stretches,
            jobs,
            began: Instant::now(),
        }
    }

    pub fn share(&self, host: &Host) -> Result<()> {
        let stretch = self.stretches.get() + 1;
        self.stretches.set(stretch);
        if self.turn.as_ref().is_some_and(|turn| stretch > turn.stretch) {
            return Err(Error::OutOfBudget);
        }
        let is_costly = self.began.elapsed() > COSTLY_CALL.mul_f64(host.calls.made() as f64 / 2.0);
        let Some(dispatch) = self.dispatch.clone().filter(|_| is_costly) else { return Ok(()) };
        let (stretch, calls) = ((stretch as f64).into(), host.calls.export(false).into());
        let call = Language::from_values([dispatch, stretch, calls]);
        // SAFETY: `call` is protected until it is dropped, and the value at once.
        let replies = unsafe { Robj::from_sexp(host.evaluate(call.get())?) };
        for calls in replies.as_list().expect("a list").values().filter_map(|one| one.as_list()) {
            host.calls.import(&Request::new(calls));
        }
        Ok(())
    }

    pub fn takes_turn(&self) -> bool {
        let turn = self.turn.as_ref().filter(|turn| turn.stretch == self.stretches.get());
        turn.is_none_or(|turn| self.jobs.replace(self.jobs.get() + 1) % turn.workers == turn.worker)
    }
}

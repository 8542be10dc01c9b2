//! The host's and the workers' parts in a stretch of shared jobs. `watch::share()` explains it.
//! Workers are other R processes, or threads if the job needs no R.

use crate::host::{Host, POLL_INTERVAL};
use crate::request::Request;
use extendr_api::{Conversions, GetSexp, Language, Robj};
use proflik_model::watch::{self, Watcher};
use proflik_model::{Error, Result};
use std::cell::Cell;
use std::panic::{catch_unwind, AssertUnwindSafe};
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{channel, RecvTimeoutError};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// Sending jobs to processes takes some hundredths of a second, which cheaper calls do not repay.
const COSTLY_FOR_PROCESSES: Duration = Duration::from_micros(500);

/// Each thread repeats the profiler's own work so far, which takes a tenth of this for each call.
const COSTLY_FOR_THREADS: Duration = Duration::from_micros(60);

/// As much as R's own thread has on most systems.
const STACK_BYTES: usize = 8 << 20;

/// How far a computation has come, and on a worker which jobs are its own.
#[derive(Default)]
struct Position {
    stretches: Cell<usize>,
    jobs: Cell<usize>,
    /// The stretch that a worker was started for.
    turn: Option<usize>,
}

impl Position {
    fn next_stretch(&self) -> Result<usize> {
        self.stretches.set(self.stretches.get() + 1);
        match self.turn.is_some_and(|turn| self.stretches.get() > turn) {
            true => Err(Error::OutOfBudget),
            false => Ok(self.stretches.get()),
        }
    }

    fn takes_turn(&self, takes: impl FnOnce(usize) -> bool) -> bool {
        self.turn != Some(self.stretches.get()) || takes(self.jobs.replace(self.jobs.get() + 1))
    }
}

/// Runs the computation from its beginning, on the thread that calls it.
type Replay<'r> = &'r (dyn Fn() + Sync);

pub struct Sharing {
    /// On the host: runs a stretch on the processes, and returns the calls that each made.
    dispatch: Option<Robj>,
    threads: Cell<Option<(usize, Replay<'static>)>>,
    position: Position,
    /// A process does each job whose number leaves the first of these over from the second.
    share: [usize; 2],
    began: Instant,
}

impl Sharing {
    pub fn new(request: &Request) -> Self {
        let turn = request.optional_section("turn");
        Self {
            dispatch: request.optional("dispatch"),
            threads: Cell::new(None),
            position: Position {
                turn: turn.as_ref().map(|turn| turn.count("stretch")),
                ..Position::default()
            },
            share: turn.map_or([0, 1], |turn| [turn.count("worker") - 1, turn.count("workers")]),
            began: Instant::now(),
        }
    }

    /// Lets so many threads share the stretches of `job`.
    pub fn with_threads<T>(&self, count: usize, replay: Replay, job: impl FnOnce() -> T) -> T {
        // SAFETY: the reference is taken back before this returns, or unwinds.
        self.threads
            .set(Some((count, unsafe { std::mem::transmute::<Replay, Replay<'static>>(replay) })));
        let outcome = catch_unwind(AssertUnwindSafe(job));
        self.threads.set(None);
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    pub fn share(&self, host: &Host) -> Result<()> {
        let stretch = self.position.next_stretch()?;
        let is_above =
            |cost: Duration| self.began.elapsed() > cost.mul_f64(host.calls.made() as f64);
        if let Some((count, replay)) = self.threads.get().filter(|_| is_above(COSTLY_FOR_THREADS)) {
            return on_threads(count, stretch, replay);
        }
        let dispatch = self.dispatch.clone().filter(|_| is_above(COSTLY_FOR_PROCESSES));
        let Some(dispatch) = dispatch else { return Ok(()) };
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
        self.position.takes_turn(|job| job % self.share[1] == self.share[0])
    }
}

#[derive(Default)]
struct Crew {
    /// How many jobs have been taken. A thread that is free takes the next.
    taken: AtomicUsize,
    is_stopped: AtomicBool,
}

struct Thread(Position, Arc<Crew>);

impl Watcher for Thread {
    fn checkpoint(&self) -> Result<()> {
        if self.1.is_stopped.load(Relaxed) {
            Err(Error::Interrupted)
        } else {
            Ok(())
        }
    }

    fn progress(&self, _: &str, _: f64) -> Result<()> {
        self.checkpoint()
    }

    fn share(&self) -> Result<()> {
        self.0.next_stretch().map(|_| ())
    }

    fn takes_turn(&self) -> bool {
        self.0.takes_turn(|job| self.1.taken.fetch_max(job + 1, Relaxed) <= job)
    }
}

/// This thread only looks out for an interrupt. A thread that fails or cannot start costs only
/// time.
fn on_threads(count: usize, stretch: usize, replay: Replay) -> Result<()> {
    let (crew, (running, finished)) = (Arc::new(Crew::default()), channel::<()>());
    std::thread::scope(|scope| {
        for (running, crew) in vec![(running, crew.clone()); count] {
            let work = move || {
                let position = Position { turn: Some(stretch), ..Position::default() };
                let (_running, _watching) =
                    (running, watch::install(Rc::new(Thread(position, crew))));
                drop(catch_unwind(AssertUnwindSafe(replay)));
            };
            drop(std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work));
        }
        while finished.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
            watch::checkpoint().inspect_err(|_| crew.is_stopped.store(true, Relaxed))?;
        }
        Ok(())
    })
}

//! How long loops stay interruptible and report progress.
//!
//! The host installs a watcher on its own thread. On any other thread these functions do nothing,
//! so threaded work goes in rounds, with a checkpoint on the calling thread between them.

use crate::{Error, Result};
use std::{cell::RefCell, rc::Rc, time::Instant};

pub trait Watcher {
    fn checkpoint(&self) -> Result<()>;
    fn progress(&self, stage: &str, fraction: f64) -> Result<()>;
    fn share(&self) -> Result<()>;
    fn takes_turn(&self) -> bool;
}

thread_local! {
    static WATCHER: RefCell<Option<Rc<dyn Watcher>>> = const { RefCell::new(None) };
}

/// Restores the earlier watcher when dropped: a user's function may itself run a profile.
pub struct Watching(Option<Rc<dyn Watcher>>);

impl Drop for Watching {
    fn drop(&mut self) {
        WATCHER.set(self.0.take());
    }
}

pub fn install(watcher: Rc<dyn Watcher>) -> Watching {
    Watching(WATCHER.replace(Some(watcher)))
}

/// Makes every checkpoint pass, for a step whose caller cannot stop.
pub fn suspend() -> Watching {
    Watching(WATCHER.take())
}

/// Fails if the user has asked to stop. Cheap enough to call every few microseconds.
pub fn checkpoint() -> Result<()> {
    WATCHER.with_borrow(Clone::clone).map_or(Ok(()), |watcher| watcher.checkpoint())
}

/// A checkpoint that also tells how much of a stage is done, from 0 to 1.
pub fn progress(stage: &str, fraction: f64) -> Result<()> {
    WATCHER.with_borrow(Clone::clone).map_or(Ok(()), |watcher| watcher.progress(stage, fraction))
}

/// Begins a stretch of jobs that workers can share, and ends the one before.
///
/// Each worker, which is a process or a thread, repeats the computation up to here from the calls
/// already made, does the jobs that are its turn, and hands back its calls. The host then does
/// every job itself, and finds their calls made. So the result cannot depend on the workers, and a
/// wrong guess costs only time.
pub fn share() -> Result<()> {
    WATCHER.with_borrow(Clone::clone).map_or(Ok(()), |watcher| watcher.share())
}

/// Those of a stretch's jobs that this process does: all of them, except on a worker.
pub fn jobs<T>(all: impl IntoIterator<Item = T>) -> impl Iterator<Item = T> {
    all.into_iter().filter(|_| WATCHER.with_borrow(Clone::clone).is_none_or(|w| w.takes_turn()))
}

/// Keeps checkpoints but drops reports of progress, for one step of a loop that reports its own.
pub fn without_progress() -> Watching {
    install(Rc::new(Relay { reports: false, shares: false, ..Relay::new() }))
}

/// Makes what follows part of one job, which workers do not share among them.
pub fn as_one_job() -> Watching {
    install(Rc::new(Relay { shares: false, ..Relay::new() }))
}

/// Makes checkpoints fail after a deadline, so that it holds within a model's own loops too.
pub fn until(deadline: Instant) -> Watching {
    install(Rc::new(Relay { deadline: Some(deadline), ..Relay::new() }))
}

/// Passes some calls on to the watcher that was there before it.
struct Relay {
    earlier: Option<Rc<dyn Watcher>>,
    reports: bool,
    shares: bool,
    deadline: Option<Instant>,
}

impl Relay {
    fn new() -> Self {
        let earlier = WATCHER.with_borrow(Clone::clone);
        Self { earlier, reports: true, shares: true, deadline: None }
    }
}

impl Watcher for Relay {
    fn checkpoint(&self) -> Result<()> {
        if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            return Err(Error::OutOfBudget);
        }
        self.earlier.as_ref().map_or(Ok(()), |watcher| watcher.checkpoint())
    }

    fn progress(&self, stage: &str, fraction: f64) -> Result<()> {
        match self.earlier.as_ref().filter(|_| self.reports) {
            Some(watcher) => watcher.progress(stage, fraction),
            None => self.checkpoint(),
        }
    }

    fn share(&self) -> Result<()> {
        self.earlier.as_ref().filter(|_| self.shares).map_or(Ok(()), |watcher| watcher.share())
    }

    fn takes_turn(&self) -> bool {
        self.earlier.as_ref().filter(|_| self.shares).is_none_or(|watcher| watcher.takes_turn())
    }
}

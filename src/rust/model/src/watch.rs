//! How long loops stay interruptible and report progress.
//!
//! The host installs a watcher on its own thread. On any other thread these functions do nothing,
//! so threaded work goes in rounds, with a checkpoint on the calling thread between them.

use crate::Result;
use std::{cell::RefCell, rc::Rc};

pub trait Watcher {
    fn checkpoint(&self) -> Result<()>;
    fn progress(&self, stage: &str, fraction: f64) -> Result<()>;

    fn share(&self) -> Result<()> {
        Ok(())
    }

    fn takes_turn(&self) -> bool {
        true
    }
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
/// Each worker repeats the computation up to here from the calls already made, does the jobs that
/// are its turn, and hands back its calls. The host then does every job itself, and finds their calls
/// made. So the result cannot depend on the workers, and a wrong guess costs only time.
pub fn share() -> Result<()> {
    WATCHER.with_borrow(Clone::clone).map_or(Ok(()), |watcher| watcher.share())
}

/// Whether to do the next job, which is false only on a worker.
pub fn takes_turn() -> bool {
    WATCHER.with_borrow(Clone::clone).is_none_or(|watcher| watcher.takes_turn())
}

/// Keeps checkpoints but drops reports of progress, for one step of a loop that reports its own.
pub fn without_progress() -> Watching {
    struct Quiet(Option<Rc<dyn Watcher>>);

    impl Watcher for Quiet {
        fn checkpoint(&self) -> Result<()> {
            self.0.as_ref().map_or(Ok(()), |watcher| watcher.checkpoint())
        }

        fn progress(&self, _stage: &str, _fraction: f64) -> Result<()> {
            self.checkpoint()
        }
    }

    install(Rc::new(Quiet(WATCHER.with_borrow(Clone::clone))))
}

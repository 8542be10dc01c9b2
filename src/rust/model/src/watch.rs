//! How long loops stay interruptible and report progress.
//!
//! The host installs a watcher on its own thread. On any other thread these functions do nothing,
//! so threaded work goes in rounds, with a checkpoint on the calling thread between them.

use crate::Result;
use std::{cell::RefCell, rc::Rc};

pub trait Watcher {
    fn checkpoint(&self) -> Result<()>;
    fn progress(&self, stage: &str, fraction: f64) -> Result<()>;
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

/// Fails if the user has asked to stop. Cheap enough to call every few microseconds.
pub fn checkpoint() -> Result<()> {
    WATCHER.with_borrow(Clone::clone).map_or(Ok(()), |watcher| watcher.checkpoint())
}

/// A checkpoint that also tells how much of a stage is done, from 0 to 1.
pub fn progress(stage: &str, fraction: f64) -> Result<()> {
    WATCHER.with_borrow(Clone::clone).map_or(Ok(()), |watcher| watcher.progress(stage, fraction))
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

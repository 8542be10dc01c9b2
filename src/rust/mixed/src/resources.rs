//! Threads and memory.

use faer::Par;
use proflik_model::{watch, Error, Result};
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use std::sync::mpsc::{channel, RecvTimeoutError};
use std::sync::Arc;
use std::time::Duration;

const GIB: f64 = (1u64 << 30) as f64;
/// Smaller jobs are not worth starting threads for.
const THREADED_RECORDS: usize = 200;
/// Each thread does this many jobs between two checkpoints.
const ROUND: usize = 16;

#[derive(Clone, Copy, Debug)]
pub struct Resources {
    pub threads: usize,
    /// In GiB.
    pub memory: f64,
}

impl Resources {
    pub fn workers(&self, records: usize) -> Workers {
        Workers::new(if records < THREADED_RECORDS { 1 } else { self.threads })
    }

    pub fn holds(&self, doubles: f64) -> bool {
        8.0 * doubles <= self.memory * GIB
    }

    pub fn require(&self, doubles: f64) -> Result<()> {
        if self.holds(doubles) {
            return Ok(());
        }
        let message = format!(
            "This model needs about {:.3} GiB of memory, more than the limit of {} GiB. Raise \
             `memory` in `profile_control()`.",
            8.0 * doubles / GIB,
            self.memory
        );
        Err(Error::refused("memory", message))
    }
}

/// A pool that lasts for one job. A global pool would hang in a forked R process.
#[derive(Clone)]
pub struct Workers(Option<Arc<ThreadPool>>);

impl Workers {
    pub fn new(threads: usize) -> Self {
        let pool = || ThreadPoolBuilder::new().num_threads(threads).build().ok().map(Arc::new);
        Self(if threads > 1 { pool() } else { None })
    }

    pub fn threads(&self) -> usize {
        self.0.as_ref().map_or(1, |pool| pool.current_num_threads())
    }

    /// Runs one short step. Checkpoints belong between steps.
    pub fn run<T: Send>(&self, step: impl FnOnce(Par) -> T + Send) -> T {
        match &self.0 {
            Some(pool) => pool.install(|| step(Par::rayon(self.threads()))),
            None => step(Par::Seq),
        }
    }

    /// Does independent jobs, with checkpoints between them.
    pub fn map<I: Send, T: Send>(
        &self,
        jobs: impl IntoIterator<Item = I>,
        each: impl Fn(I) -> T + Sync,
    ) -> Result<Vec<T>> {
        let (mut jobs, mut results) = (jobs.into_iter().peekable(), Vec::new());
        while jobs.peek().is_some() {
            watch::checkpoint()?;
            let Some(pool) = &self.0 else {
                results.extend(jobs.next().map(&each));
                continue;
            };
            let round = Vec::from_iter(jobs.by_ref().take(ROUND * self.threads()));
            pool.install(|| results.par_extend(round.into_par_iter().with_max_len(1).map(&each)));
        }
        Ok(results)
    }

    /// Runs a long step that has no checkpoints. After an interrupt it ends unwatched.
    pub fn run_aside<T: Send + 'static>(
        &self,
        step: impl FnOnce(Par) -> T + Send + 'static,
    ) -> Result<T> {
        let (threads, (sender, receiver)) = (self.threads(), channel());
        std::thread::spawn(move || sender.send(Self::new(threads).run(step)).is_ok());
        loop {
            match receiver.recv_timeout(Duration::from_millis(50)) {
                Err(RecvTimeoutError::Timeout) => watch::checkpoint()?,
                outcome => return Ok(outcome.expect("a decomposition's thread")),
            }
        }
    }
}

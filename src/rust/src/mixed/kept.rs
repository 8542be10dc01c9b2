//! A batch that keeps its iterative likelihood from one job to the next.

use proflik_model::{Batch, Likelihood, Result};
use std::cell::Cell;

pub struct KeptBatch {
    // Declared first, so that it is dropped before the batch that it borrows.
    kept: Cell<Option<Box<dyn Likelihood>>>,
    batch: Box<dyn Batch>,
}

impl KeptBatch {
    pub fn new(batch: Box<dyn Batch>) -> Self {
        Self { kept: Cell::new(None), batch }
    }

    pub fn batch(&self) -> &dyn Batch {
        self.batch.as_ref()
    }

    /// Whether it keeps the likelihood of a result that has these `probes` and this `centre`.
    pub fn has_kept(&self, probes: &[i32], centre: &[f64]) -> bool {
        let kept = self.kept.take();
        let known = kept.as_ref().map(|likelihood| likelihood.probes());
        self.kept.set(kept);
        known.is_some_and(|known| {
            probes == [known.count as i32] && (known.centre.is_empty() || centre == known.centre)
        })
    }

    /// A likelihood whose job has failed is not kept.
    pub fn run<T>(
        &self,
        member: usize,
        job: impl FnOnce(&mut dyn Likelihood) -> Result<T>,
    ) -> Result<T> {
        // SAFETY: the batch is boxed, is never replaced, and outlives `kept`.
        let batch: &'static dyn Batch = unsafe { &*std::ptr::from_ref(self.batch.as_ref()) };
        let mut likelihood = self.kept.take().map_or_else(|| batch.likelihood(member), Ok)?;
        let outcome = job(likelihood.as_mut())?;
        self.kept.set(batch.is_iterative().then_some(likelihood));
        Ok(outcome)
    }
}

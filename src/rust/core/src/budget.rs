//! How much work a profile may take.

use proflik_model::{Error, Result};
use std::time::Instant;

#[derive(Clone, Copy, Debug, Default)]
pub struct Budget {
    /// Calls of the likelihood and of the quantities together.
    pub calls: Option<usize>,
    pub deadline: Option<Instant>,
}

impl Budget {
    /// Fails unless there is room for one more call. `spent` counts those made.
    pub fn allow_call(self, spent: impl FnOnce() -> usize) -> Result<()> {
        let used_up = self.calls.is_some_and(|most| spent() >= most)
            || self.deadline.is_some_and(|deadline| Instant::now() >= deadline);
        if used_up {
            Err(Error::OutOfBudget)
        } else {
            Ok(())
        }
    }
}

//! The search for one end of a branch, which records evidence, and the status that follows from it.

mod bracket;
mod evidence;
mod limit;
mod search;
mod trend;

pub use bracket::CLOSED_FAR_OUT;
pub use evidence::{Basis, Status, Verdict};
pub use search::{find_end, FoundEnd};

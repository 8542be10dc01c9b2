//! Assembles one quantity's whole set from branches.

mod gaps;
mod rechecks;
mod search;

pub use search::Found;

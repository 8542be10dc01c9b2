//! Assembles one quantity's whole set from branches.

mod found;
mod gaps;
mod grow;
mod rechecks;
mod rivals;
mod scans;
mod search;

pub use found::Found;

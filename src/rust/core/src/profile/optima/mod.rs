//! The maximum and its rivals.

mod ascent;
mod passes;
mod search;
mod starts;

pub use ascent::ascend;
pub use search::Optima;

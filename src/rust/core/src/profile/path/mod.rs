//! Moves from one constrained fit to the next.

mod predict;
mod ray;
mod solve;
mod step;
mod tangent;
mod travel;

pub use step::Step;
pub use tangent::Stride;
pub use travel::Solved;

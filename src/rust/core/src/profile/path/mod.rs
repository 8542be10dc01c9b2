//! Moves from one constrained fit to the next.

mod ray;
mod solve;
mod step;
mod tangent;

pub use solve::Solved;
pub use step::{Step, Stride};

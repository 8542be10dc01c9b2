//! From one constrained fit to the next, by a predictor and a corrector.
//!
//! The predictor steps in the parameters, and the quantity takes whatever value it has there. So a
//! step never asks for a value out of range, and meets poles, jumps and turning points on the way
//! instead of passing over them.

mod barrier;
mod branch;
mod origin;
mod path;
mod predictor;
mod ray;
mod reference;
mod scales;
mod travel;

pub use barrier::{Barrier, Cause};
pub use branch::Branch;
pub use origin::{origin_near, Top};
pub use path::{Interrupt, Path, Traced, ValuedPoint};
pub use predictor::{advance, modelled_change, Step, Stride};
pub use ray::is_unbroken;
pub use reference::Reference;
pub use travel::{between, follow, Solved};

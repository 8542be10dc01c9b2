//! The only things that the profiler knows of a model.

mod bounds;
mod error;
mod likelihood;
mod observations;
mod quantity;
mod random;
pub mod watch;

pub use bounds::{Bounds, LinearConstraint};
pub use error::{Error, Result};
pub use likelihood::{Batch, Caveat, Derivatives, Likelihood, Probes};
pub use observations::{Expansion, Observations};
pub use quantity::{Quantity, Ratio};
pub use random::Random;

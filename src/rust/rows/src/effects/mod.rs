//! A likelihood that integrates each subject's random effects. `docs/populations.md` states the
//! method.
//!
//! The effects here are standard normal. The tape turns them into the model's own, so a covariance
//! may be singular, and its parameters are like any others. All subjects are computed together.

mod conditional;
mod modes;
mod population;

pub use population::{Population, Summary};

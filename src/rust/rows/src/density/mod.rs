//! Each density and distribution function once, as an expression that the tape differentiates.

mod categories;
mod family;
mod intervals;
mod standard;
mod tails;
mod terms;

pub use categories::multinomial;
pub use family::{Link, Variance};
pub use intervals::{Interval, Latent};
pub use standard::{log_beta, log_density, negative_binomial, poisson};
pub use tails::{log_tail, probability, quantile};
pub use terms::Terms;

//! Pedigrees, genotypes and the likelihoods of mixed models.
//!
//! Each module imports only those before it in this list:
//!
//! - `resources`: threads and memory
//! - `algebra`: dense, sparse and Krylov linear algebra
//! - `kernel`: the relationships among a term's levels
//! - `covariance`: the map from parameters to covariance matrices
//! - `spec`: a model's terms, traits and families
//! - `solve`: the back ends, and what each costs
//! - `gaussian` and `latent`: the likelihoods
//! - `effects`: estimates, predictions and draws
//! - `open`: the one way in

pub mod algebra;
pub mod covariance;
pub mod effects;
pub mod gaussian;
pub mod kernel;
pub mod latent;
pub mod open;
pub mod resources;
pub mod solve;
pub mod spec;

//! Traits that are not Gaussian, whose linear predictors follow a Gaussian mixed model.
//!
//! Both approximations replace each record by a Gaussian one with a weight, and use the same
//! `Weighted` solvers. Expectation propagation is the more accurate. Laplace's approximation
//! reproduces the likelihoods of other packages' fits.

mod anderson;
mod density;
mod laplace;
mod normal;
mod propagation;

pub use laplace::{Laplace, Linearised, Nonlinear};
pub use propagation::{Estimates, Latent};

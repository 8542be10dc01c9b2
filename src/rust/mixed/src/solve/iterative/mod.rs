//! The iterative back end, which needs only products with the kernels.
//!
//! It solves for estimates and predictions by itself. Its likelihoods, whose log determinant is
//! estimated from random probes, are in `solve::ratio::iterative` and `gaussian::reduced`.

mod operator;
mod plan;
mod powers;
mod solver;

pub use operator::Variance;
pub use plan::{curved_probes, IterativePlan};
pub use powers::Power;

//! The iterative back end, which needs only products with the kernels.
//!
//! Quadratic forms are solved to a tolerance. The log determinant is estimated from random probes,
//! which are the same at every point, so the estimate is a smooth function.

mod log_det;
mod operator;
mod plan;
mod solver;

pub use plan::IterativePlan;

//! The back end for one dense kernel beside terms of low rank.
//!
//! In the kernel's eigenvectors, that term and the residual make H, which has a small block λG + R
//! for each record. One change of traits makes all those blocks diagonal. The other terms and the
//! fixed effects are the columns of a dense W, and enter through the mixed-model equations
//! W'H⁻¹W + I. A missing value has a column of W to itself, with no prior, which takes it out.

mod plan;
mod solver;

pub use plan::{fixed_columns, SpectralPlan, SpectralShape};

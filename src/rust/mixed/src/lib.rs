//! Pedigrees and Gaussian mixed-model likelihoods.
//!
//! `components` builds on `one_ratio`, `pedigree`, `genotypes`, `krylov` and `sparse`, and they on
//! the single files here.

mod algebra;
pub mod components;
pub mod fixed;
pub mod genotypes;
mod indefinite;
mod krylov;
pub mod one_ratio;
pub mod pedigree;
pub mod precision;
pub mod relation;
pub mod resources;
pub mod response;
pub mod sparse;
mod spike;

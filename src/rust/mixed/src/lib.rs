//! Pedigrees and Gaussian mixed-model likelihoods.

pub mod components;
pub mod one_ratio;
pub mod pedigree;
mod sparse;

//! The dense back end: a band form for few traits, and a shared spectrum for many.

mod band;
mod batch;
mod design;
mod reduce;
mod rotation;

#[cfg(test)]
pub use batch::Reduction;
pub use batch::{DenseBatch, Problem};
pub use rotation::decompose;

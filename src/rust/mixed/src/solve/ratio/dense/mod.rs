//! The dense back end: a band form for few traits, and a shared spectrum for many.

mod band;
mod batch;
mod design;
mod markers;
mod predict;
mod reduce;
mod rotation;

#[cfg(test)]
pub use batch::Reduction;
pub use batch::{DenseBatch, DenseProblem, Related};
pub use markers::Markers;

//! The dense back end: a band form for few traits, and a shared spectrum for many.

mod band;
mod batch;
mod design;
mod reduce;
mod relation;
mod resources;
mod rotation;

pub use batch::{DenseBatch, Problem, Reduction};
pub use relation::{Compressed, Entries, Relation};
pub use resources::{Resources, Workers};

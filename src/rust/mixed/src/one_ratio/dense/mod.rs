//! The dense back end: a band form for few traits, and a shared spectrum for many.

pub mod band;
pub mod batch;
pub mod design;
pub mod reduce;
pub mod relation;
mod resources;
pub mod rotation;

pub use batch::{patterns, DenseBatch, Problem, Reduction};
pub use relation::{Compressed, Entries, Relation};
pub use resources::{Resources, Workers};

//! Constrained optimisation and the profiler.

mod optimize;
pub mod profile;

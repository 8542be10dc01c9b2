//! The iterative back end. Adding a multiple of the identity changes no Krylov space, so one run of
//! Lanczos's recurrence on K gives both functions at every share (Border and Becker 2019).

mod curve;
mod quadrature;
mod runs;

pub use runs::{LanczosSetting, Runs};

//! The profiler, which knows a model only as a `Likelihood`. `docs/profiler.md` states the algorithm.
//!
//! Each module uses only those above it in this list.
//!
//! - `precision`, `thresholds`, `budget`, `density`, `domain`, `staircase`, `problem`: what can be
//!   evaluated, where, and how exactly.
//! - `sqp`: a fit, free or with quantities held at given values.
//! - `continuation`: from one constrained fit to the next.
//! - `endpoint`: the search for one end, and its status.
//! - `search`: the maximum, and other optima.
//! - `set`: the whole set and its curve, from branches of fits.
//! - `diagnostics`, `profile`: the checks, and the entry points.
//! - `region`: the joint region of two quantities, which needs only `sqp`.
//! - `ties`: the sums of Cox's exact likelihood, which need none of the above.

mod budget;
mod continuation;
mod cutoff;
pub mod density;
mod diagnostics;
mod domain;
mod endpoint;
pub mod heuristic;
mod linear;
mod noise;
mod precision;
mod problem;
pub mod profile;
mod recent;
pub mod region;
mod scalar;
mod search;
mod set;
mod sqp;
mod staircase;
mod thresholds;
pub mod ties;
mod trace;

//! Likelihoods that are sums over rows, and quantities, computed without R.
//! `docs/compiled.md` explains them. Each module uses only those above it in this list.
//!
//! - `special`: functions of numbers, right far into their tails.
//! - `tape`: expressions as a graph, their derivatives, and the program that evaluates them.
//! - `density`: each density and distribution function, as an expression.
//! - `ode`: differential equations with doses.
//! - `model`: R's code and the tables of fitted models, as likelihoods and quantities.
//! - `effects`: the same with random effects, which are integrated out.

mod density;
pub mod effects;
pub mod model;
pub mod ode;
pub mod special;
mod tape;

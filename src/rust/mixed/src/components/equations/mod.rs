//! The sparse back end: Henderson's mixed-model equations.
//!
//! With G = ΛΛ' and K = TQ⁻¹T', an effect is (Λ ⊗ T) v, where v has the precision I ⊗ Q. The
//! equations are in v, so they stay regular as G becomes singular. A node is a level of an effect,
//! with an equation for each trait, or a column of X, with one.

mod nodes;
mod plan;
mod prior;
mod solver;

pub use plan::EquationPlan;

//! The sparse back end: Henderson's mixed-model equations.
//!
//! With G = ΛΛ' and K = TQ⁻¹T', an effect is (Λ ⊗ T) v, where v has the precision I ⊗ Q. The
//! equations are in v, so they stay regular as G becomes singular. A node is a level of a block,
//! with an equation for each row of G, or a column of X, with one.

mod forms;
mod nodes;
mod patterns;
mod plan;
mod separate;
mod solver;
mod weighted;

pub use forms::Links;
pub use plan::EquationPlan;
pub use separate::plan;

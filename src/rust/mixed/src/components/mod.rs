//! Gaussian likelihoods with any number of (co)variance components, for one trait or two.
//!
//! V is the sum over effects of G ⊗ K, seen through the records; the residual is the last effect.
//! A `Solver` does the linear algebra, by `families` of V or by the mixed-model `equations`. The
//! `evaluator` makes values, scores and average information of it, and `likelihood` maps those to
//! the profiler's parameters.

mod batch;
mod choice;
mod definite;
mod equations;
mod escapes;
mod evaluation;
mod evaluator;
mod families;
mod fixed;
mod groups;
mod kernel;
mod layout;
mod likelihood;
mod one_effect;
mod parameters;
mod predict;
mod rotated;
mod solver;
mod spike;
mod square;
mod starts;
#[cfg(test)]
mod tests;

pub use batch::Components;
pub use groups::Groups;
pub use predict::{FixedEffects, Predictions};

use crate::pedigree::Pedigree;
use crate::relation::{Compressed, Relation};
use crate::resources::Resources;
use faer::MatRef;
use proflik_model::Bounds;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Backend {
    Dense,
    Sparse,
}

#[derive(Clone, Copy)]
pub struct Effect<'a> {
    pub relation: Relation<'a>,
    /// Whether the levels are the pedigree's rows, whose relationships then replace the entries.
    pub inherited: bool,
    /// Whether the entries, which are then sparse, are those of the inverse.
    pub inverted: bool,
}

#[derive(Clone)]
pub struct Model<'a> {
    /// Records by traits; NaN where missing.
    pub y: MatRef<'a, f64>,
    /// One design over all records, for traits analysed apart. For two traits analysed together,
    /// one each, over the records where the trait is seen.
    pub designs: Vec<Compressed<'a>>,
    pub effects: Vec<Effect<'a>>,
    pub pedigree: Option<Pedigree>,
    pub bounds: Bounds,
    pub reml: bool,
    /// `None` chooses the cheaper one.
    pub backend: Option<Backend>,
    pub resources: Resources,
}

impl Model<'_> {
    /// The number of traits in one likelihood.
    fn traits(&self) -> usize {
        self.designs.len()
    }
}

//! Gaussian mixed models, with any number of terms and traits.
//!
//! A term is a design, a kernel K and a covariance G, and adds Z(G ⊗ K)Z' to V. The residual is the
//! last term. G is block diagonal, and each `Block` of it is unstructured. A `Solver` does the
//! linear algebra: by `families` of V, in the `spectral` basis of one kernel, by the mixed-model
//! `equations`, or by `iterative` products. The `evaluator` makes values, scores and average
//! information of it, and `likelihood` maps those to the profiler's parameters.

mod batch;
mod block;
mod choice;
mod definite;
mod draws;
mod equations;
mod escapes;
mod evaluation;
mod evaluator;
mod families;
mod groups;
mod iterative;
mod kernel;
pub mod latent;
mod layout;
mod likelihood;
mod one_effect;
mod parameters;
mod predict;
mod share;
mod small;
mod solver;
mod spectral;
mod spike;
mod starts;
mod surrogate;
mod surrogate_terms;
#[cfg(test)]
mod tests;
mod variance;

pub use batch::Components;
pub use draws::draw;
pub use groups::Groups;
pub use parameters::Parameters;
pub use predict::{Errors, FixedEffects, Predictions, Sensitivity};
pub use share::Share;

use crate::genotypes::Panel;
use crate::pedigree::Pedigree;
use crate::relation::{Compressed, Entries};
use crate::resources::Resources;
use faer::MatRef;
use proflik_model::Bounds;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Backend {
    Dense,
    Sparse,
    Iterative,
}

/// Where a term's kernel comes from.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    Matrix(Entries<'a>),
    Pedigree,
    Genotypes(Panel<'a>),
    Inverse(Compressed<'a>),
    /// A level for each record, with the inverse of its weight as its variance.
    Records(Option<&'a [f64]>),
}

#[derive(Clone)]
pub struct Term<'a> {
    pub source: Source<'a>,
    /// For each individual that acts on a record, such as the animal and its dam: its row of the
    /// kernel, counted from 1, or 0 if there is none.
    pub members: Vec<&'a [i32]>,
    /// Records by columns, or an intercept. The term has these columns for each member in turn.
    pub design: Option<Compressed<'a>>,
}

/// An unstructured block of a term's covariance. It has the `columns` for each trait in turn.
#[derive(Clone, Debug)]
pub struct Covariance {
    pub term: usize,
    pub columns: Vec<usize>,
    pub traits: Vec<usize>,
}

impl Covariance {
    pub fn size(&self) -> usize {
        self.columns.len() * self.traits.len()
    }
}

#[derive(Clone)]
pub struct Model<'a> {
    /// Records by traits; NaN where missing.
    pub y: MatRef<'a, f64>,
    /// One design over all records, for traits analysed apart. For traits analysed together, one
    /// each, over the records where the trait is seen.
    pub designs: Vec<Compressed<'a>>,
    pub terms: Vec<Term<'a>>,
    /// In the order of their terms. Each record lies in one block of the residual.
    pub covariances: Vec<Covariance>,
    /// The trait and column of each fixed effect that is a parameter, after the covariances'.
    pub coefficients: Vec<(usize, usize)>,
    pub pedigree: Option<Pedigree>,
    pub bounds: Bounds,
    pub reml: bool,
    /// `None` chooses the cheaper one.
    pub backend: Option<Backend>,
    /// The iterative back end's probes for each likelihood, recycled. Without any, it chooses.
    pub probes: &'a [i32],
    pub resources: Resources,
}

impl Model<'_> {
    /// The number of traits in one likelihood.
    fn traits(&self) -> usize {
        self.designs.len()
    }

    fn parameters(&self) -> Parameters {
        Parameters::new(self.covariances.iter().map(Covariance::size))
    }
}

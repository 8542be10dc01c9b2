//! A mixed model, with any number of terms and traits.
//!
//! A term is a design, a kernel K and a covariance G, and adds Z(G ⊗ K)Z' to V. The residual is the
//! last term. G is block diagonal, and each `Block` of it has a structure.

pub(crate) mod block;
pub mod family;
pub(crate) mod layout;
pub(crate) mod products;
pub mod response;

use crate::algebra::sparse::Compressed;
use crate::covariance::{Parameters, Structure, Unstructured};
use crate::kernel::Source;
use crate::resources::Resources;
use faer::MatRef;
use family::Family;
use proflik_model::Bounds;
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Backend {
    Dense,
    Sparse,
    Iterative,
}

#[derive(Clone)]
pub struct RandomTerm<'a> {
    pub source: Source<'a>,
    /// For each individual that acts on a record, such as the animal and its dam: its row of the
    /// kernel, counted from 1, or 0 if there is none.
    pub members: Vec<&'a [i32]>,
    /// Records by columns, or an intercept. The term has these columns for each member in turn.
    pub design: Option<Compressed<'a>>,
}

/// A block of a term's covariance. It has the `columns` for each trait in turn.
#[derive(Clone)]
pub struct Covariance {
    pub term: usize,
    pub columns: Vec<usize>,
    pub traits: Vec<usize>,
    pub structure: Arc<dyn Structure>,
}

#[derive(Clone)]
pub struct Model<'a> {
    /// Records by traits; NaN where missing.
    pub y: MatRef<'a, f64>,
    /// One design over all records, for traits analysed apart. For traits analysed together, one
    /// each, over the records where the trait is seen.
    pub designs: Vec<Compressed<'a>>,
    /// One for each design.
    pub families: Vec<Family<'a>>,
    pub terms: Vec<RandomTerm<'a>>,
    /// In the order of their terms. Each record lies in one block of the residual.
    pub covariances: Vec<Covariance>,
    /// The trait and column of each fixed effect that is a parameter, after the covariances'.
    pub coefficients: Vec<(usize, usize)>,
    pub bounds: Bounds,
    pub reml: bool,
    /// `None` chooses the cheaper one.
    pub backend: Option<Backend>,
    /// The probes with which each likelihood was last fitted, recycled. A model that has them keeps
    /// the iterative back end, since any other would give another likelihood.
    pub probes: &'a [i32],
    /// The centre of each one's reduced model in turn, where it has had one.
    pub centres: &'a [f64],
    /// Whether it was fitted without probes. It then keeps an exact route, for the same reason.
    pub was_exact: bool,
    pub resources: Resources,
}

impl Model<'_> {
    /// The number of traits in one likelihood.
    pub(crate) fn traits(&self) -> usize {
        self.designs.len()
    }

    pub(crate) fn parameters(&self) -> Parameters {
        Parameters::new(self.covariances.iter().map(|block| block.structure.clone()))
    }

    /// For a `Weighted` solver: the model with a residual of one variance, which is given as 1.
    pub(crate) fn with_unit_residual(mut self) -> Self {
        let term = self.terms.len() - 1;
        self.covariances.retain(|block| block.term < term);
        let structure = Arc::new(Unstructured::new(1));
        self.covariances.push(Covariance { term, columns: vec![0], traits: vec![0], structure });
        self.terms[term].design = None;
        self
    }

    pub(crate) fn is_gaussian(&self) -> bool {
        self.families.iter().all(|family| matches!(family, Family::Gaussian))
    }

    /// Whether it is one variance beside the residual, so that its costly work depends on their ratio.
    pub(crate) fn has_one_ratio(&self) -> bool {
        let is_plain = |term: &RandomTerm| term.design.is_none() && term.members.len() == 1;
        matches!(&self.terms[..], [_, residual] if matches!(residual.source, Source::Records(None)))
            && self.terms.iter().all(is_plain)
            && self.is_gaussian()
            && self.parameters().are_in_entries()
            && self.bounds.dimension() == 2
            && !(0..2).any(|index| self.bounds.is_fixed(index))
    }
}

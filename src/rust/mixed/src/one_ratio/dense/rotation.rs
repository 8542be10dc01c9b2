//! The eigendecomposition of K with X projected out, after which a trait is a vector of squares.

use super::design::Design;
use super::reduce::sandwich;
use crate::algebra::{cholesky, cross_product};
use crate::one_ratio::spectrum::Eigenvalues;
use crate::relation::{indefinite, rounding_limit, Relation};
use crate::resources::Workers;
use faer::diag::Diag;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::evd::{self_adjoint_evd, self_adjoint_evd_scratch, ComputeEigenvectors};
use faer::prelude::{Reborrow, ReborrowMut};
use faer::{Mat, MatRef, Par};
use proflik_model::{Error, Result};

/// Up to this size a decomposition is too short to need interrupting.
const BRIEF: usize = 1000;

pub struct Rotation {
    pub eigenvalues: Eigenvalues,
    /// The eigenvectors, those in the span of X first; empty unless asked for.
    vectors: Mat<f64>,
}

impl Rotation {
    pub fn new(
        relation: &Relation,
        records: &[usize],
        design: &Design,
        reml: bool,
        vectors: ComputeEigenvectors,
        workers: &Workers,
    ) -> Result<Self> {
        let scale = relation.scale(records);
        let mut matrix = relation.gather(records, scale);
        let limit = rounding_limit(records.len());
        // REML needs K's own eigenvalues only to name a bad one.
        let mut whole = None;
        if !reml || !exceeds(&matrix, limit, workers) {
            let (values, _) = decompose(matrix.clone(), ComputeEigenvectors::No, workers)?;
            if values[0] < limit {
                return Err(indefinite(values[0] * scale));
            }
            whole = (!reml).then_some(values);
        }
        // The span of X gets the eigenvalue -1, which sets it apart from K's own null space.
        let basis = design.basis.rb();
        workers.run(|par| sandwich(matrix.rb_mut(), basis, basis, -1.0, par));
        let (mut projected, vectors) = decompose(matrix, vectors, workers)?;
        projected.drain(..basis.ncols());
        let eigenvalues = Eigenvalues { projected, whole, scale, design_log_det: design.log_det };
        Ok(Self { eigenvalues, vectors })
    }

    /// The traits' coordinates outside the span of X.
    pub fn rotate(&self, traits: MatRef<f64>, par: Par) -> Mat<f64> {
        let fixed = self.vectors.ncols() - self.eigenvalues.projected.len();
        cross_product(self.vectors.get(.., fixed..), traits, par)
    }
}

fn exceeds(lower: &Mat<f64>, bound: f64, workers: &Workers) -> bool {
    let mut shifted = lower.clone();
    shifted.diagonal_mut().column_vector_mut().iter_mut().for_each(|entry| *entry -= bound);
    workers.run(|par| cholesky(shifted.rb_mut(), par)).is_some()
}

/// Eigenvalues in increasing order.
pub fn decompose(
    lower: Mat<f64>,
    wanted: ComputeEigenvectors,
    workers: &Workers,
) -> Result<(Vec<f64>, Mat<f64>)> {
    let size = lower.nrows();
    let step = move |par| {
        let with_vectors = wanted == ComputeEigenvectors::Yes;
        let mut values = Diag::zeros(size);
        let mut vectors = Mat::zeros(size, if with_vectors { size } else { 0 });
        let scratch = self_adjoint_evd_scratch::<f64>(size, wanted, par, Default::default());
        let mut buffer = MemBuffer::new(scratch);
        let (u, stack) = (with_vectors.then_some(vectors.rb_mut()), MemStack::new(&mut buffer));
        self_adjoint_evd(lower.rb(), values.as_mut(), u, par, stack, Default::default()).ok()?;
        Some((values.column_vector().iter().copied().collect(), vectors))
    };
    let found = if size > BRIEF { workers.run_aside(step)? } else { step(Par::Seq) };
    found.ok_or_else(|| Error::refused("numerical", "The eigenvalues of K did not converge."))
}

//! The eigendecomposition of a symmetric matrix.

use crate::resources::Workers;
use faer::diag::Diag;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::evd::{self_adjoint_evd, self_adjoint_evd_scratch, ComputeEigenvectors};
use faer::prelude::{Reborrow, ReborrowMut};
use faer::{Mat, Par};
use proflik_model::{Error, Result};

/// Up to this size a decomposition is too short to need interrupting.
const BRIEF: usize = 1000;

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

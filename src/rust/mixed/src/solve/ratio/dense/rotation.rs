//! The eigendecomposition of K with X projected out, after which a trait is a vector of squares.

use super::design::Design;
use super::reduce::sandwich;
use crate::algebra::cross_product;
use crate::algebra::eigen::decompose;
use crate::kernel::indefinite::{deficit, rounding_limit, LEAST_FITTED};
use crate::kernel::relation::Relation;
use crate::resources::Workers;
use crate::solve::ratio::spectrum::Eigenvalues;
use faer::linalg::evd::ComputeEigenvectors;
use faer::prelude::{Reborrow, ReborrowMut};
use faer::{Mat, MatRef, Par};
use proflik_model::Result;

/// The span of X gets this eigenvalue, which sets it apart from all that K may have.
const SPAN_OF_X: f64 = LEAST_FITTED - 0.5;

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
        let whole = (!reml).then(|| decompose(matrix.clone(), ComputeEigenvectors::No, workers));
        let whole = whole.transpose()?.map(|(values, _)| values);
        let basis = design.basis.rb();
        workers.run(|par| sandwich(matrix.rb_mut(), basis, basis, SPAN_OF_X, par));
        let (mut projected, vectors) = decompose(matrix, vectors, workers)?;
        let is_below_span = projected[0] < SPAN_OF_X + rounding_limit(records.len());
        projected.drain(..if is_below_span { 0 } else { basis.ncols() });
        let least = whole.as_ref().unwrap_or(&projected).first().copied().unwrap_or(0.0);
        let (deficit, design_log_det) = (deficit(least, records.len(), scale)?, design.log_det);
        let eigenvalues = Eigenvalues { projected, whole, scale, design_log_det, deficit };
        Ok(Self { eigenvalues, vectors })
    }

    /// The traits' coordinates outside the span of X.
    pub fn rotate(&self, traits: MatRef<f64>, par: Par) -> Mat<f64> {
        let fixed = self.vectors.ncols() - self.eigenvalues.projected.len();
        cross_product(self.vectors.get(.., fixed..), traits, par)
    }
}

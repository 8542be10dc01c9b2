//! Small pieces of dense linear algebra that every back end uses.

pub(crate) mod disjoint;
pub(crate) mod eigen;
pub mod fixed;
pub(crate) mod krylov;
pub(crate) mod log_sums;
pub(crate) mod small;
pub mod sparse;

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::matmul::matmul;
use faer::linalg::matmul::triangular::{
    self, BlockStructure::Rectangular, BlockStructure::TriangularLower,
};
use faer::prelude::{Reborrow, ReborrowMut};
use faer::{Accum, Mat, MatMut, MatRef, Par};
pub use proflik_rows::special::add_scaled;

/// In several sums at once, since one would wait for each addition to end.
#[inline]
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    const LANES: usize = 8;
    let (whole, mut sums) = (a.len().min(b.len()) / LANES * LANES, [0.0; LANES]);
    for (a, b) in a[..whole].chunks_exact(LANES).zip(b.chunks_exact(LANES)) {
        (0..LANES).for_each(|k| sums[k] += a[k] * b[k]);
    }
    a[whole..].iter().zip(&b[whole..]).fold(sums.iter().sum(), |sum, (a, b)| sum + a * b)
}

/// Kahan's sum. A plain one of a million terms would make the likelihood rough in its 7th decimal.
pub fn compensated_sum(terms: impl Iterator<Item = f64>) -> f64 {
    let add = |(sum, lost): (f64, f64), term: f64| {
        let next = sum + (term + lost);
        (next, (term + lost) - (next - sum))
    };
    terms.fold((0.0, 0.0), add).0
}

/// Replaces M by (I - AB')M.
pub fn subtract_product(mut matrix: MatMut<f64>, a: MatRef<f64>, b: MatRef<f64>, par: Par) {
    let inner = cross_product(b, matrix.rb(), par);
    matmul(matrix.rb_mut(), Accum::Add, a, &inner, -1.0, par);
}

pub fn cross_product(a: MatRef<f64>, b: MatRef<f64>, par: Par) -> Mat<f64> {
    let mut product = Mat::zeros(a.ncols(), b.ncols());
    matmul(&mut product, Accum::Replace, a.transpose(), b, 1.0, par);
    product
}

/// Adds `factor` times AB' to a lower triangle.
pub fn update_lower(lower: MatMut<f64>, a: MatRef<f64>, b: MatRef<f64>, factor: f64, par: Par) {
    let (whole, b) = (Rectangular, b.transpose());
    triangular::matmul(lower, TriangularLower, Accum::Add, a, whole, b, whole, factor, par);
}

/// Cholesky's factor in place, and the log determinant.
pub fn cholesky(mut lower: MatMut<f64>, par: Par) -> Option<f64> {
    let scratch = cholesky_in_place_scratch::<f64>(lower.nrows(), par, Default::default());
    let mut buffer = MemBuffer::new(scratch);
    let stack = MemStack::new(&mut buffer);
    cholesky_in_place(lower.rb_mut(), Default::default(), par, stack, Default::default()).ok()?;
    Some(2.0 * lower.diagonal().column_vector().iter().map(|pivot| pivot.ln()).sum::<f64>())
}

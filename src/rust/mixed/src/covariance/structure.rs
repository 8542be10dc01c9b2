//! What every covariance structure gives. A new structure is one more implementation of this.

use crate::algebra::small::Small;
use proflik_model::Bounds;

/// What a parameter is. That tells where a matrix is singular, and which parameters then lose their
/// effect on it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// The entries are linear in it, so no other parameter loses its effect where it is 0.
    Variance(usize),
    /// The standard deviation of this row. At 0, the row's correlations have no effect.
    Deviation(usize),
    /// The arcsine of a correlation. At ±π/2, later correlations may have no effect.
    Angle,
    Correlation,
}

/// The names of a matrix's variances, and of its correlations in the order of `pairs`.
pub struct Labels<'a> {
    pub variances: &'a [&'a str],
    pub correlations: &'a [&'a str],
}

/// A family of covariance matrices, each of which is positive semi-definite within the bounds.
/// There may be fewer parameters than entries. Entries are in the order of `pairs`.
pub trait Structure: Send + Sync {
    fn rows(&self) -> usize;

    fn roles(&self) -> &[Role];

    fn names(&self, labels: &Labels) -> Vec<String>;

    fn bounds(&self) -> Bounds;

    fn fill_entries(&self, x: &[f64], entries: &mut [f64]);

    /// The parameters of this matrix, or of one near it if the family does not hold it.
    fn parameters(&self, covariance: &Small) -> Vec<f64>;

    /// The derivatives of the entries, by row, with respect to the parameters.
    fn jacobian(&self, x: &[f64]) -> Small;

    /// The second derivatives of the entries, summed with the weights `score`. Without them a
    /// standard deviation of 0 would seem to have no information.
    fn curvature(&self, x: &[f64], score: &[f64]) -> Small;
}

//! What a back end does. P is V⁻¹ with the fixed effects fitted.

use super::square::Square;
use crate::resources::Workers;
use faer::Mat;
use proflik_model::Result;
use std::sync::Arc;

/// The work that does not depend on the covariances or the response.
pub trait Plan: Send + Sync {
    fn solver(self: Arc<Self>, workers: Workers) -> Box<dyn Solver>;

    /// For a back end that needs a residual: a lower bound of the eigenvalues of an effect's matrix
    /// over the records. Where it is positive, the effect can stand in for the residual.
    fn least_eigenvalue(&self, _effect: usize) -> f64 {
        0.0
    }
}

/// The generalised least-squares fit of one vector v.
pub struct Fit {
    /// v'Pv.
    pub quadratic: f64,
    pub coefficients: Vec<f64>,
}

/// The covariance of the fixed effects' estimates.
pub struct FixedCovariance {
    pub diagonal: Vec<f64>,
    pub columns: Mat<f64>,
}

/// All methods but the first describe the covariances last factorised.
pub trait Solver {
    /// The log determinant of V, plus that of X'V⁻¹X for REML; `None` where V is singular.
    fn factorise(&mut self, covariances: &[Square]) -> Result<Option<f64>>;

    /// Whether a pivot lost nearly all of its digits.
    fn is_rough(&self) -> bool;

    /// Multiplies each column by P.
    fn project(&self, vectors: &mut Mat<f64>) -> Vec<Fit>;

    /// For each effect, the D for which the log determinant changes by the trace of D dG.
    fn traces(&mut self) -> Result<Vec<Square>>;

    /// For REML only, as is the next.
    fn fixed_covariance(&mut self, columns: &[usize]) -> Result<FixedCovariance>;

    /// The error covariance of the prediction of each of an effect's levels, if the back end has a
    /// quicker way to it than a projection for each.
    fn prediction_errors(&mut self, _effect: usize) -> Result<Option<Vec<Square>>> {
        Ok(None)
    }
}

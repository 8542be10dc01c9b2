//! What a back end does. P is V⁻¹ with the fixed effects fitted.

pub(crate) mod choice;
pub(crate) mod costs;
pub(crate) mod equations;
pub(crate) mod families;
pub(crate) mod iterative;
pub mod ratio;
pub(crate) mod spectral;
pub(crate) mod spike;

use crate::algebra::cross_product;
use crate::algebra::small::Small;
use crate::kernel::field::Field;
use crate::resources::Workers;
use faer::{Mat, Par};
use proflik_model::Result;
use ratio::Runs;
use std::sync::{Arc, Mutex};

/// The work that does not depend on the covariances or the response.
pub trait Plan<'a>: Send + Sync {
    fn solver(self: Arc<Self>, workers: Workers) -> Box<dyn Solver + 'a>;

    /// Of one factorisation, for a back end that may fill up.
    fn operations(&self) -> f64 {
        0.0
    }

    fn as_iterative(self: Arc<Self>) -> Option<Arc<dyn Iterative<'a> + 'a>> {
        None
    }

    /// A vector over the observations, in the coordinates that the solver works in.
    fn rotate(&self, vector: Vec<f64>) -> Vec<f64> {
        vector
    }

    /// How far from semi-definite a kernel is, for the back end that takes such kernels.
    fn deficit(&self) -> f64 {
        0.0
    }

    /// Whether it works with the inverses of the residual and of the fields, which must so be regular.
    fn needs_inverses(&self) -> bool {
        false
    }

    /// For such a back end: a lower bound of the eigenvalues of a block's kernel over its levels.
    fn least_eigenvalue(&self, _block: usize) -> f64 {
        0.0
    }
}

/// What a plan offers besides, if it needs only products with V.
pub trait Iterative<'a> {
    /// The operations in a product of V with one of many vectors.
    fn product_cost(&self) -> f64;

    /// Refuses probes and traits that the memory does not hold.
    fn require(&self, probes: usize, traits: usize) -> Result<()>;

    /// V for a likelihood, as yet without covariances.
    fn operator(self: Arc<Self>) -> iterative::Variance<'a>;

    /// For a model with one ratio.
    fn runs(self: Arc<Self>, traits: Vec<Vec<f64>>) -> Result<Arc<Mutex<Runs<'a>>>>;
}

/// The generalised least-squares fit of one vector v.
pub struct GlsFit {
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
    fn factorise(&mut self, covariances: &[Small]) -> Result<Option<f64>>;

    /// Whether a pivot lost nearly all of its digits.
    fn is_rough(&self) -> bool;

    /// Multiplies each column by P.
    fn project(&self, vectors: &mut Mat<f64>) -> Result<Vec<GlsFit>>;

    /// W'PW.
    fn projected_products(&self, vectors: Mat<f64>) -> Result<Mat<f64>> {
        let mut projected = vectors.clone();
        self.project(&mut projected)?;
        Ok(cross_product(vectors.as_ref(), projected.as_ref(), Par::Seq))
    }

    /// For each block, the D for which the log determinant changes by the trace of D dG.
    fn traces(&mut self) -> Result<Vec<Small>>;

    /// For the back ends that take fields: gives a block's kernel other parameters.
    fn use_field(&mut self, _block: usize, _field: Arc<Field>) {
        unreachable!("a back end that is not chosen for fields")
    }

    /// After `traces`, the derivatives of the log determinant along those parameters.
    fn field_traces(&self, _block: usize, _covariance: &Small) -> Vec<f64> {
        unreachable!("a back end that is not chosen for fields")
    }

    /// For the back ends that predict, and for REML only, as is the next.
    fn fixed_covariance(&mut self, _columns: &[usize]) -> Result<FixedCovariance> {
        unreachable!("a back end that is chosen only for profiles")
    }

    /// For each coefficient of a block, the error variance of the prediction of each level, if the
    /// back end has a quicker way to it than a projection for each.
    fn prediction_errors(&mut self, _block: usize) -> Result<Option<Vec<Vec<f64>>>> {
        Ok(None)
    }
}

/// A solver of one trait without fixed effects, whose records take new weights W at every step.
/// Expectation propagation and Laplace's approximation are two rules for those weights.
///
/// Σ = (V⁻¹ + W)⁻¹ is the covariance of the records' random parts, given the records. Here V is
/// without the residual, whose variance must be given as 1.
pub trait Weighted: Solver {
    /// The log determinant of I + WV, if that is positive definite.
    fn factorise_weighted(&mut self, covariances: &[Small], weights: &[f64])
        -> Result<Option<f64>>;

    /// The diagonal of V. The solver must be factorised again afterwards.
    fn prior_variances(&mut self, covariances: &[Small]) -> Result<Option<Vec<f64>>>;

    /// The diagonal of Σ.
    fn variances(&mut self) -> Result<Vec<f64>>;

    /// Σ times a vector.
    fn times(&self, vector: &[f64]) -> Vec<f64>;

    /// After `variances`, visits each pair of records that the plan links, with its entry of Σ.
    fn pairs(&self, visit: &mut dyn FnMut(usize, usize, f64)) -> Result<()>;
}

//! Traits that are not Gaussian, whose linear predictors follow a Gaussian mixed model.
//!
//! Two approximations replace each record by a Gaussian one with a weight, and use the same
//! `Weighted` solvers. Expectation propagation is the more accurate. Laplace's approximation
//! reproduces the likelihoods of other packages' fits. A case-control sample has a likelihood of
//! its pairs.

mod case_control;
mod density;
mod laplace;
mod normal;
mod propagation;

pub use case_control::CaseControl;
pub use laplace::Laplace;
pub use propagation::{threshold_density, Latent};

use proflik_model::Error;

/// A liability or a measurement keeps this share of its variance to itself, so that every record is
/// possible and every estimate finite.
const LEAST_RESIDUAL: f64 = 1e-6;
/// The curvature of `scale_penalty`, which is like that of a share in a sample of a few thousand.
const SCALE_INFORMATION: f64 = 400.0;

/// What a model gives at known parameters, on the scale of the user's linear predictors.
pub struct Estimates {
    /// The fixed effects of each trait in turn, then the thresholds after each trait's first.
    pub coefficients: Vec<f64>,
    /// Their covariance by columns, with the variances and the other parameters taken as known.
    pub covariance: Vec<f64>,
    /// For each observation, the value and the weight of the Gaussian one that stands in for it.
    pub working: Vec<f64>,
    pub weights: Vec<f64>,
    /// The entries of the random terms' covariances, which are finite even without a residual. With
    /// several traits, those follow of the part of the residual that the weights leave out.
    pub entries: Vec<f64>,
    /// A number for each observation's family.
    pub families: Vec<i32>,
}

/// A liability has no scale. So where its residual variance is free, which lets that reach 0, this
/// picks the multiple of the variances that sums to 1. No ratio of them feels it.
fn scale_penalty(variances: &[f64]) -> f64 {
    0.5 * SCALE_INFORMATION * (variances.iter().sum::<f64>() - 1.0).powi(2)
}

fn separation() -> Error {
    let message = "The fixed effects have no finite estimates: some combination of them separates \
                   the outcomes. Drop or coarsen the covariate that does.";
    Error::refused("separation", message)
}

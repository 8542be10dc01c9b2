//! Relationship matrices with negative eigenvalues, as pairwise averaging over missing calls and
//! thresholds leave them. They are fitted wherever V is positive definite.

use proflik_model::{Caveat, Error, Result};

/// The least eigenvalue that is fitted, at a mean diagonal of 1. With it V is singular at an h2 of
/// 0.4, so beyond it the matrix, and not the data, would decide the estimate of an ordinary trait.
pub const LEAST_FITTED: f64 = -1.5;

/// The most negative eigenvalue, at a mean diagonal of 1, that rounding the entries can cause.
pub fn rounding_limit(records: usize) -> f64 {
    -1e-5 * (records as f64).sqrt()
}

/// The multiple of the identity that a matrix lacks to be semi-definite; 0 if that is only rounding.
/// `least` is its least eigenvalue once it has been divided by its `mean_diagonal`.
pub fn deficit(least: f64, records: usize, mean_diagonal: f64) -> Result<f64> {
    if least < LEAST_FITTED {
        return Err(refusal(least * mean_diagonal, "That is too far below 0 to be fitted."));
    }
    Ok(if least < rounding_limit(records) { -least } else { 0.0 })
}

/// For work that needs the matrix itself to be a covariance matrix.
pub fn needs_semi_definite(eigenvalue: f64) -> Error {
    let reason = "Such a matrix can be fitted to Gaussian traits, but it cannot serve simulation, \
                  other families or the iterative back end.";
    refusal(eigenvalue, reason)
}

fn refusal(eigenvalue: f64, reason: &str) -> Error {
    let message = format!(
        "The relationship matrix is not positive semi-definite: over the records used, it has \
         the eigenvalue {eigenvalue:.*}. {reason} Give the genotypes as `K`, or compute the matrix \
         from complete or imputed genotypes, without thresholds or coarse rounding.",
        (2.0 - eigenvalue.abs().log10().floor()).max(0.0) as usize
    );
    Error::refused("indefinite", message)
}

pub fn caveat(deficit: f64) -> Option<Caveat> {
    (deficit > 0.0).then(|| Caveat {
        check: "indefinite",
        detail: format!(
            "The relationship matrix has an eigenvalue of -{deficit:.3} times its mean diagonal. \
             The likelihood exists only where the records' covariance is positive definite, which \
             beside a residual alone keeps the matrix's share of the variance below {:.3}.",
            (1.0 + deficit).recip()
        ),
    })
}

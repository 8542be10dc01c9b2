//! Whether a supplied matrix is positive semi-definite, found by factorising it with shifts.

use super::indefinite::{needs_semi_definite, rounding_limit};
use super::Kernel;
use proflik_model::Result;

/// Enough for the three digits of the message.
const BISECTIONS: usize = 14;

/// The most negative eigenvalue that rounding can explain, as a positive shift.
pub fn tolerated_shift(kernel: &Kernel) -> f64 {
    -rounding_limit(kernel.size()) * kernel.mean_diagonal
}

/// Factorises with the first of the increasing `shifts` that makes the matrix positive definite.
/// If none does, the error names the least eigenvalue.
pub fn first_definite<T>(
    shifts: &[f64],
    mut factorise: impl FnMut(f64) -> Result<Option<T>>,
) -> Result<T> {
    for &shift in shifts {
        if let Some(factor) = factorise(shift)? {
            return Ok(factor);
        }
    }
    let is_definite = |shift| Ok(factorise(shift)?.is_some());
    Err(needs_semi_definite(least_eigenvalue(shifts[shifts.len() - 1], is_definite)?))
}

/// For a matrix that the shift `low` leaves indefinite.
pub fn least_eigenvalue(
    mut low: f64,
    mut is_definite: impl FnMut(f64) -> Result<bool>,
) -> Result<f64> {
    while low.is_finite() && !is_definite(16.0 * low)? {
        low *= 16.0;
    }
    let mut high = 16.0 * low;
    for _ in 0..BISECTIONS {
        let middle = (low * high).sqrt();
        *(if is_definite(middle)? { &mut high } else { &mut low }) = middle;
    }
    Ok(-(low * high).sqrt())
}

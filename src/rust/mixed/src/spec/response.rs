//! The traits: which records each has, and whether it can be analysed.

use faer::MatRef;
use proflik_model::{Error, Result};
use std::collections::HashMap;

/// Records by traits, from columns stored one after the other. NaN marks a missing value.
pub fn by_columns(values: &[f64], traits: usize) -> MatRef<'_, f64> {
    MatRef::from_column_major_slice(values, values.len() / traits, traits)
}

/// The traits with the same missing records, in order of first appearance.
pub fn patterns(y: MatRef<f64>) -> Vec<Vec<usize>> {
    let (mut known, mut patterns) = (HashMap::new(), Vec::new());
    for (index, column) in y.col_iter().enumerate() {
        let missing: Vec<_> = (0..column.nrows()).filter(|&i| column[i].is_nan()).collect();
        let pattern = *known.entry(missing).or_insert(patterns.len());
        patterns.resize(known.len(), Vec::new());
        patterns[pattern].push(index);
    }
    patterns
}

pub fn too_few_records(records: usize, rank: usize) -> Result<()> {
    if records < rank + 2 {
        let message = format!("{records} records are too few for {rank} fixed effects.");
        return Err(Error::refused("response", message));
    }
    Ok(())
}

/// From the lengths of a response and of its least-squares residuals.
pub fn check_response(length: f64, residual: f64) -> Result<()> {
    if !length.is_finite() {
        Err(Error::refused("response", "The response has an infinite value."))
    } else if residual <= 1e-14 * length {
        let message = "The response is constant, or the fixed effects fit it exactly.";
        Err(Error::refused("response", message))
    } else {
        Ok(())
    }
}

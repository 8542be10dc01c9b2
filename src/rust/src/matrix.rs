//! The check of a user's dense relationship matrix, which may be too large to copy.

use crate::host;
use extendr_api::prelude::*;
use proflik_model::watch;

/// Two tiles of this side fit in the cache, so that reading across rows is cheap.
const TILE: usize = 64;

/// The entry that differs most from its mirror image, or the first pair that is not finite.
fn worst_entry(matrix: &[f64], size: usize) -> proflik_model::Result<(usize, usize)> {
    let (mut worst, mut largest) = ((0, 0), 0.0);
    for left in (0..size).step_by(TILE) {
        watch::checkpoint()?;
        for top in (left..size).step_by(TILE) {
            for column in left..size.min(left + TILE) {
                for row in top..size.min(top + TILE) {
                    let gap = (matrix[column * size + row] - matrix[row * size + column]).abs();
                    if !gap.is_finite() {
                        return Ok((row, column));
                    }
                    if gap > largest {
                        (worst, largest) = ((row, column), gap);
                    }
                }
            }
        }
    }
    Ok(worst)
}

#[extendr]
fn rs_worst_entry(request: List) -> Robj {
    host::serve(request, |request, _| {
        let (row, column) = worst_entry(request.doubles("matrix"), request.count("size"))?;
        Ok(vec![row as i32 + 1, column as i32 + 1].into())
    })
}

extendr_module! {
    mod matrix;
    fn rs_worst_entry;
}

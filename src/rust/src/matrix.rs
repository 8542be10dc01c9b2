//! A user's matrices: checks of dense ones, which may be too large to copy, the entries of a
//! relationship matrix that is given by its inverse, and a design's aliased columns.

use crate::host;
use crate::pedigree::from_rows;
use crate::request::{compressed, resources};
use extendr_api::prelude::*;
use proflik_mixed::algebra::fixed::aliased_columns;
use proflik_mixed::kernel::precision::{invert_dense, PrecisionMatrix};
use proflik_model::watch;

/// Two tiles of this side fit in the cache, so that reading across rows is cheap.
const TILE: usize = 64;

/// What shows the kind of a symmetric matrix: its columns' sums, how many pairs have a correlation
/// beyond the noise on either side, and the sums of the correlations' first three powers.
struct Summary {
    scales: Vec<f64>,
    noise: f64,
    sums: Vec<f64>,
    signs: [u64; 2],
    powers: [f64; 3],
}

impl Summary {
    fn new(diagonal: &[f64], noise: f64) -> Self {
        let scale = |&variance: &f64| if variance > 0.0 { variance.sqrt().recip() } else { 0.0 };
        let scales = diagonal.iter().map(scale).collect();
        Self { scales, noise, sums: diagonal.to_vec(), signs: [0; 2], powers: [0.0; 3] }
    }

    /// Adds the entries of a column from the row `top` on, which lie below the diagonal.
    #[inline]
    fn add(&mut self, column: usize, top: usize, values: &[f64]) {
        let (sums, scales) = (&mut self.sums[top..][..values.len()], &self.scales[top..]);
        let (mut sum, [mut positive, mut negative], mut powers) = (0.0, self.signs, self.powers);
        let (column_scale, noise, scales) =
            (self.scales[column], self.noise, &scales[..values.len()]);
        for i in 0..values.len() {
            let r = values[i] * scales[i] * column_scale;
            sums[i] += values[i];
            sum += values[i];
            positive += u64::from(r > noise);
            negative += u64::from(r < -noise);
            powers = [powers[0] + r, powers[1] + r * r, powers[2] + r * r * r];
        }
        self.sums[column] += sum;
        (self.signs, self.powers) = ([positive, negative], powers);
    }

    /// Adds a dense matrix. Gives the entry that differs most from its mirror image, or the first
    /// pair that is not finite.
    fn add_dense(&mut self, matrix: &[f64]) -> proflik_model::Result<[usize; 2]> {
        let (size, mut worst, mut largest) = (self.sums.len(), [0, 0], 0.0);
        for left in (0..size).step_by(TILE) {
            watch::checkpoint()?;
            for top in (left..size).step_by(TILE) {
                let end = size.min(top + TILE);
                for column in left..size.min(left + TILE) {
                    let entries = &matrix[column * size..][..end];
                    for row in top..end {
                        let gap = (entries[row] - matrix[row * size + column]).abs();
                        // One comparison catches a gap that is larger, and one that is not a number.
                        if gap.to_bits() > f64::to_bits(largest) {
                            (worst, largest) = ([row, column], gap);
                            if !gap.is_finite() {
                                return Ok(worst);
                            }
                        }
                    }
                    let first = top.max(column + 1);
                    self.add(column, first, &entries[first..]);
                }
            }
        }
        Ok(worst)
    }
}

/// Replies with a matrix's `Summary`, and for a dense one with its `worst` entry.
#[extendr]
fn rs_matrix_summary(request: List) -> Robj {
    host::serve(request, |request, _| {
        let mut summary = Summary::new(request.doubles("diagonal"), request.number("noise"));
        let (matrix, mut worst) = (request.section("matrix"), Vec::new());
        if matrix.has("starts") {
            let sparse = compressed(&matrix);
            for column in 0..sparse.columns() {
                let below = sparse.column(column).filter(|&(row, _)| row > column);
                below.for_each(|(row, value)| summary.add(column, row, &[value]));
            }
        } else {
            worst.extend(summary.add_dense(matrix.doubles("values"))?.map(|at| at as i32 + 1));
        }
        let ([positive, negative], powers) = (summary.signs.map(|n| n as f64), summary.powers);
        let (sums, powers) = (summary.sums, powers.to_vec());
        let reply = list!(
            worst = worst,
            sums = sums,
            positive = positive,
            negative = negative,
            powers = powers
        );
        Ok(reply.into())
    })
}

/// Replies with the relationships among `rows`, or without `rows` with the whole diagonal.
#[extendr]
fn rs_invert(request: List) -> Robj {
    host::serve(request, |request, _| {
        let precision =
            PrecisionMatrix::new(compressed(&request.section("inverse")), resources(request))?;
        if !request.has("rows") {
            return Ok(precision.diagonal()?.into());
        }
        let rows = from_rows(request.integers("rows"));
        let mut matrix = RMatrix::<f64>::new(rows.len(), rows.len());
        precision.among(&rows, matrix.data_mut())?;
        Ok(matrix.into())
    })
}

#[extendr]
fn rs_invert_dense(request: List) -> Robj {
    host::serve(request, |request, _| {
        let (given, size) = (request.doubles("inverse"), request.count("size"));
        let mut matrix = RMatrix::<f64>::new(size, size);
        invert_dense(given, request.number("constant"), matrix.data_mut(), resources(request))?;
        Ok(matrix.into())
    })
}

/// Replies with the numbers of the columns that hold `any_of` some values.
#[extendr]
fn rs_columns_holding(request: List) -> Robj {
    host::serve(request, |request, _| {
        let (sought, size) = (request.doubles("any_of"), request.count("size").max(1));
        // A value's leading 20 bits rule out nearly all at one look. Adding 0 turns -0 into 0.
        let slot = |value: f64| ((value + 0.0).to_bits() >> 44) as usize;
        let mut possible = vec![false; 1 << 20];
        sought.iter().for_each(|&value| possible[slot(value)] = true);
        let is_sought = |value: &f64| possible[slot(*value)] && sought.contains(value);
        let columns = request.doubles("values").chunks(size).zip(1..);
        let holding = columns.filter(|(column, _)| column.iter().any(is_sought));
        Ok(holding.map(|(_, number)| number).collect::<Vec<i32>>().into())
    })
}

#[extendr]
fn rs_aliased_columns(request: List) -> Robj {
    host::serve(request, |request, _| {
        let (design, rows) = (request.section("design"), request.count("rows"));
        Ok(aliased_columns(compressed(&design), rows, resources(request))?.into())
    })
}

extendr_module! {
    mod matrix;
    fn rs_aliased_columns;
    fn rs_columns_holding;
    fn rs_invert;
    fn rs_invert_dense;
    fn rs_matrix_summary;
}

//! The noise and the breaks in a function, from fourth differences (after More and Wild 2011).

use crate::domain::Domain;
use crate::linear::Vector;
use crate::precision::rounding;
use proflik_model::Result;
use std::ops::Range;

/// The spacing of the points, in widths: a smooth function's fourth difference is then rounding.
pub const SPACING: f64 = 3e-4;

/// The points lie to one side, so that a kink at the centre does not pass for noise.
pub const POSITIONS: Range<i32> = 2..8;

/// A quantity that shows any noise there is sampled up to this position. That of a search, such as
/// R's `optimize()`, takes a few values only, and six points may miss the large ones.
pub const LAST_POSITION: i32 = 24;

/// A fourth difference of independent errors is about this many times one of them.
const FOURTH_DIFFERENCE_GAIN: f64 = 5.0;

/// The share of its change over a width within which a quantity's noise is allowed for. Less does
/// no harm, and more is taken for jumps.
const QUANTITY_NOISE: Range<f64> = 1e-6..3e-2;

/// The step from one point to the next, into the domain.
pub fn spacing(domain: &Domain, x: &Vector, widths: &Vector) -> Vector {
    Vector::from_fn(x.len(), |i, _| {
        let inward = domain.inward(x, i);
        let room = domain.room_toward(x, i, inward) / f64::from(LAST_POSITION);
        // Unequal steps cannot all lie along a ridge.
        inward * (SPACING * widths[i] / (1.0 + 0.1 * i as f64)).min(room)
    })
}

fn fourth_difference(values: &[f64]) -> f64 {
    values[0] - 4.0 * values[1] + 6.0 * values[2] - 4.0 * values[3] + values[4]
}

pub fn of_values(values: &[f64]) -> f64 {
    let sizes = values.windows(5).map(|five| fourth_difference(five).abs());
    sizes.fold(0.0, f64::max) / FOURTH_DIFFERENCE_GAIN
}

/// The noise in a quantity, given by its value at each position. A pole or a jump nearby is none.
pub fn of_quantity(mut at: impl FnMut(f64) -> Result<f64>) -> Result<f64> {
    let change = (at(SPACING.recip())? - at(0.0)?).abs();
    let mut values = Vec::new();
    for positions in [POSITIONS, POSITIONS.end..LAST_POSITION] {
        for position in positions {
            values.push(at(f64::from(position))?);
        }
        let share = (of_values(&values) - rounding(values[0])) / change;
        // Where the large errors are rare, the first points may show only the small ones.
        let least = QUANTITY_NOISE.start / if values.len() > POSITIONS.len() { 1.0 } else { 100.0 };
        if !(least..QUANTITY_NOISE.end).contains(&share) {
            return Ok(0.0);
        }
    }
    let differences = Vec::from_iter(values.windows(5).map(fourth_difference));
    let sign_changes = differences.windows(2).filter(|pair| pair[0] * pair[1] < 0.0).count();
    let (mut sizes, noise) =
        (Vec::from_iter(differences.iter().map(|d| d.abs())), of_values(&values));
    sizes.sort_by(f64::total_cmp);
    let is_widespread = sizes[sizes.len() / 2] > 1e-4 * noise && 3 * sign_changes > sizes.len();
    Ok(if is_widespread { noise } else { 0.0 })
}

/// Halves a stretch toward its roughest part, and gives the quarter of that which changes most.
/// `None` once it `is_smooth`, by its fourth difference, the spacing of its points and its change.
pub fn find_break(
    mut at: impl FnMut(f64) -> Result<f64>,
    (mut from, length): (f64, f64),
    halvings: usize,
    mut is_smooth: impl FnMut(f64, f64, f64) -> bool,
) -> Result<Option<(f64, f64)>> {
    let fourth = |five: &[f64]| fourth_difference(five).abs().min(f64::INFINITY);
    let mut spacing = length / 4.0;
    let mut values =
        (0..5).map(|k| at(from + f64::from(k) * spacing)).collect::<Result<Vec<_>>>()?;
    for _ in 0..halvings {
        if is_smooth(fourth(&values), spacing, values[4] - values[0]) {
            return Ok(None);
        }
        spacing /= 2.0;
        for k in [1, 3, 5, 7] {
            values.insert(k, at(from + k as f64 * spacing)?);
        }
        // A tie goes to the nearest part.
        let roughest =
            |a: &usize, b: &usize| fourth(&values[*a..]).total_cmp(&fourth(&values[*b..]));
        let first = [4, 2, 0].into_iter().max_by(roughest).unwrap_or(0);
        (from, values) = (from + first as f64 * spacing, values[first..first + 5].to_vec());
    }
    let size = |k: &usize| (values[k + 1] - values[*k]).abs().min(f64::INFINITY);
    let last = (0..4).rev().max_by(|a, b| size(a).total_cmp(&size(b))).unwrap_or(0);
    Ok(Some((from + last as f64 * spacing, from + (last + 1) as f64 * spacing)))
}

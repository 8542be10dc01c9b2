//! The noise in a function, from fourth differences of close values (after More and Wild 2011).

use crate::domain::Domain;
use crate::linear::Vector;
use crate::precision::rounding;
use proflik_model::Result;
use std::ops::Range;

/// The spacing of the points, in widths: a smooth function's fourth difference is then rounding.
const SPACING: f64 = 3e-4;

/// The points lie to one side, so that a kink at the centre does not pass for noise.
pub const POSITIONS: Range<i32> = 2..8;

/// A quantity that shows any noise there is sampled up to this position. That of a search, such as
/// R's `optimize()`, takes a few values only, and six points may miss the large ones.
const LAST_POSITION: i32 = 24;

/// A fourth difference of independent errors is about this many times one of them.
const FOURTH_DIFFERENCE_GAIN: f64 = 5.0;

/// The share of its change over a width within which a quantity's noise is allowed for. Less does no
/// harm, and more is taken for jumps.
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

pub fn fourth_difference(values: &[f64]) -> f64 {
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

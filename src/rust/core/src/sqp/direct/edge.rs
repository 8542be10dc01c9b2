//! Maximises a function that may peak on the edge of the region where it is defined.
//!
//! A simplex pressed against an edge flattens and stalls, because so few directions lead both up
//! and inward. Here the edge is found by bisection, and the simplex moves over it as over a
//! surface.

use super::simplex::{maximise, Found, Tolerance};
use crate::heuristic::Heuristic;
use crate::linear::{complete_basis, random_normal, Vector};
use proflik_model::{Random, Result};

const MOST_CALLS: usize = 200_000;

/// Each round finds the edge's direction afresh, since it may curve.
const MOST_TURNS: usize = 8;

/// A point within this many widths of an undefined region is on its edge.
pub const EDGE_DISTANCE: f64 = 1e-4;

/// The edge is located to this share of the squared distance between the points that are compared,
/// within the range that follows.
const EDGE_RESOLUTION: f64 = 1e-3;
const RESOLUTION_RANGE: (f64, f64) = (1e-11, 1e-5);

/// Like `simplex::maximise`, where minus infinity marks the outside.
pub fn maximise_within(
    mut function: impl FnMut(&Vector) -> Result<f64>,
    size: usize,
    value: f64,
    tolerance: Tolerance,
) -> Result<Found> {
    let mut best = Found { point: Vector::zeros(size), value, settled: true };
    let mut searched = false;
    let mut calls = 0;
    for _ in 0..MOST_TURNS {
        let (origin, before) = (best.point.clone(), best.value);
        let mut nearby = |offset: &Vector| {
            calls += 1;
            if calls > MOST_CALLS {
                Ok(f64::NEG_INFINITY)
            } else {
                function(&(&origin + offset))
            }
        };
        let outward = outward(&mut nearby, size)?.filter(|_| Heuristic::EdgeSimplex.is_on());
        let mut found = match &outward {
            Some(outward) => over_edge(&mut nearby, outward, before, tolerance)?,
            None if searched => break,
            None => maximise(&mut nearby, size, before, tolerance)?,
        };
        // The edge may hide a way up that leads away from it.
        if outward.is_some()
            && tolerance.confirm
            && !searched
            && found.value <= before + 10.0 * tolerance.amount
        {
            found = maximise(&mut nearby, size, before, tolerance)?;
        }
        searched = true;
        best = Found { point: origin + found.point, ..found };
        let gain = best.value - before;
        let finished = gain <= 100.0 * tolerance.amount || !tolerance.confirm || size == 1;
        if (outward.is_some() && finished) || tolerance.is_content_with(gain) {
            break;
        }
    }
    Ok(Found { settled: best.settled && calls <= MOST_CALLS, ..best })
}

/// The direction out of the region, if the origin is at its edge.
fn outward(
    function: &mut impl FnMut(&Vector) -> Result<f64>,
    size: usize,
) -> Result<Option<Vector>> {
    let mut random = Random::new(0);
    let mut sum = Vector::zeros(size);
    for attempt in 0..8 * size {
        let direction = random_normal(size, &mut random).normalize();
        for side in [1.0, -1.0] {
            if function(&(&direction * (EDGE_DISTANCE * side)))? == f64::NEG_INFINITY {
                sum += &direction * side;
            }
        }
        if attempt == 2 && sum.amax() == 0.0 {
            break;
        }
    }
    Ok(sum.try_normalize(f64::EPSILON.sqrt()))
}

fn over_edge(
    function: &mut impl FnMut(&Vector) -> Result<f64>,
    outward: &Vector,
    value: f64,
    tolerance: Tolerance,
) -> Result<Found> {
    let size = outward.len();
    let (basis, _) = complete_basis(std::slice::from_ref(outward), size);
    let mut best = (value, Vector::zeros(size));
    let mut height = |position: &Vector| {
        let mut base = basis.columns(1, size - 1) * position;
        base += outward * best.1.dot(outward);
        let gap = (&base - &best.1).norm();
        let found = last_inside(function, &base, outward, gap.max(EDGE_DISTANCE / 100.0))?;
        if found.0 > best.0 {
            best = found.clone();
        }
        Ok(found.0)
    };
    let start = height(&Vector::zeros(size - 1))?;
    // The next round restarts the search, so this one need not.
    let settled =
        maximise(&mut height, size - 1, start, Tolerance { confirm: false, ..tolerance })?.settled;
    Ok(Found { point: best.1, value: best.0, settled })
}

/// The best point on the line through `base`, going outward up to the edge. The edge is expected
/// within about `reach`, and is located well enough to compare points that far apart.
fn last_inside(
    function: &mut impl FnMut(&Vector) -> Result<f64>,
    base: &Vector,
    outward: &Vector,
    reach: f64,
) -> Result<(f64, Vector)> {
    let mut at = |height: f64| function(&(base + outward * height));
    let (mut inside, mut value) = (0.0, at(0.0)?);
    let mut outside = f64::INFINITY;
    for attempt in 0..12 {
        let step = reach * 3f64.powi(attempt - 1);
        if value == f64::NEG_INFINITY {
            (outside, inside) = (inside, inside - step);
            value = at(inside)?;
        } else if outside.is_infinite() {
            match at(inside + step)? {
                f64::NEG_INFINITY => outside = inside + step,
                further if further > value => (inside, value) = (inside + step, further),
                _ => break,
            }
        }
    }
    let precision = (EDGE_RESOLUTION * reach * reach).clamp(RESOLUTION_RANGE.0, RESOLUTION_RANGE.1);
    while outside.is_finite()
        && value.is_finite()
        && outside - inside > precision * inside.abs().max(1.0)
    {
        let middle = (inside + outside) / 2.0;
        match at(middle)? {
            higher if higher >= value => (inside, value) = (middle, higher),
            _ => outside = middle,
        }
    }
    Ok((value, base + outward * inside))
}

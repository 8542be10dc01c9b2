//! Finds the stretches between a branch's ends that lie outside the set.

use super::union::BranchInSet;
use crate::continuation::{Branch, Path, Reference, Traced};
use crate::endpoint::find_end;
use crate::heuristic::Heuristic;
use crate::precision::Accuracy;
use crate::sqp::Fit;
use crate::thresholds::{MOST_BRANCHES, UNIT_LOSS, VISIBLE};

const MOST_INSPECTIONS: usize = 12;

/// A monotone cubic has slopes of at most this many times its chord's (Fritsch and Carlson 1980).
const MONOTONE_SLOPE: f64 = 3.0;

/// Fits this many standard errors apart have room for a gap between them.
const FAR_APART: f64 = 4.0;

/// Fits between neighbours whose slopes betray a hump or a hollow that a long step passed over.
pub fn inspect_humps(path: &mut Path, part: &mut BranchInSet) -> Traced<()> {
    path.problem().trace.phase = "gaps";
    let middle = |pair: &[Fit]| (pair[0].value() + pair[1].value()) / 2.0;
    for _ in (0..MOST_INSPECTIONS).filter(|_| Heuristic::Humps.is_on()) {
        let suspect = |pair: &&[Fit]| {
            part.covers(middle(pair)) && may_turn(path.reference(), &pair[0], &pair[1])
        };
        let Some(value) = part.branch.fits().windows(2).find(suspect).map(middle) else { break };
        if part.branch.solve(path, value, Accuracy::End)?.fit().is_none() {
            break;
        }
    }
    Ok(())
}

/// Whether two fits lie far apart, or the deviance, led on by their slopes, turns between them.
fn may_turn(reference: Reference, left: &Fit, right: &Fit) -> bool {
    let (run, rise) =
        (right.value() - left.value(), reference.deviance(right) - reference.deviance(left));
    let slopes = [left, right]
        .map(|fit| reference.excess_slope(fit).map_or(0.0, |_| -2.0 * fit.multiplier() * run));
    // A low hump matters too, if its tangents meet above the cutoff.
    let highest = reference.miss(left).max(reference.miss(right)) + slopes[0].min(-slopes[1]) / 2.0;
    (slopes[0] > 0.0
        && slopes[1] < 0.0
        && highest > left.precision().branch_gap()
        && reference.is_inside(left)
        && reference.is_inside(right))
        || slopes.iter().any(|slope| slope * rise < 0.0 && slope.abs() > UNIT_LOSS)
        || slopes.iter().all(|slope| slope.abs() > MONOTONE_SLOPE * rise.abs() + UNIT_LOSS)
        || (rise.abs() > UNIT_LOSS && left.separation(right) > FAR_APART)
}

/// Turns any fit that lies outside the set, between a branch's ends, into a gap. One that an `earlier`
/// branch covers is no gap in the set.
pub fn split_at_gaps(
    path: &mut Path,
    part: &mut BranchInSet,
    earlier: &[BranchInSet],
) -> Traced<()> {
    let reference = path.reference();
    for _ in 0..MOST_BRANCHES {
        // A fit outside is refitted and tested below, so the least excess is worth a look.
        let is_clear = |fit: &Fit, side: f64| {
            let gaps = if side > 0.0 { 1.0 } else { 10.0 };
            side * reference.miss(fit) > gaps * fit.precision().branch_gap()
                && part.covers(fit.value())
        };
        let is_settled = |fit: &Fit| {
            part.ends.iter().any(|end| end.verdict.value == fit.value())
                || earlier.iter().any(|other| other.covers(fit.value()))
        };
        let fits = part.branch.fits();
        let Some(index) = fits.iter().position(|fit| is_clear(fit, 1.0) && !is_settled(fit)) else {
            break;
        };
        let left = fits[..index].iter().rfind(|fit| is_clear(fit, -1.0)).cloned();
        let right = fits[index + 1..].iter().find(|fit| is_clear(fit, -1.0)).cloned();
        let outer = path.refit(&part.branch.remove(index), Accuracy::Curve)?;
        // Beside a huge term, the last digit of a parameter may move the quantity across any gap.
        let grain = f64::EPSILON * outer.normal().abs().dot(&outer.x().abs());
        let real = outer.stop().is_converged()
            && grain < VISIBLE * path.scales().spread(outer.value())
            && reference.miss(&outer) > path.error_bound(&outer)?;
        let Some((left, right)) = left.zip(right).filter(|_| real) else { continue };
        let mut found = Branch::new(left.clone());
        let high = find_end(path, &mut found, (left, Some(outer.clone())), 1.0)?;
        let low = find_end(path, &mut found, (right, Some(outer)), -1.0)?;
        // The ends overlap if the fit between them had only fallen on a lower branch. Other fits on
        // that branch would raise the same doubt again.
        let is_gap = high.verdict.value < low.verdict.value;
        for fit in found.fits().iter().filter(|fit| is_gap || reference.is_inside(fit)) {
            part.branch.insert(fit.clone());
        }
        part.ends.extend([high, low].into_iter().filter(|_| is_gap));
    }
    Ok(())
}

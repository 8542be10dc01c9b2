//! Finds where the other parameters, or the deviance itself, jump along a curve.

use super::Checks;
use crate::continuation::{follow, Path, Traced};
use crate::precision::Accuracy;
use crate::set::{best_lead, Set};
use crate::sqp::Fit;
use crate::thresholds::MOST_ROUNDS;

/// The least jump that is looked into: in standard errors, and in deviance.
const LEAST_JUMPS: [f64; 2] = [1.0, 0.1];

/// A segment stands out if it changes this many times as fast as both of its neighbours. It holds no
/// jump once halving has shrunk it by as much.
const CONTRAST: f64 = 3.0;

/// Where two explanations cross, the slope of the deviance changes by at least this over the
/// quantity's spread. Along a ridge, where the parameters may wander freely, it does not.
const LEAST_KINK: f64 = 0.05;

/// How far the parameters and the deviance move between two fits.
fn changes(left: &Fit, right: &Fit) -> [f64; 2] {
    [left.separation(right), 2.0 * (left.expected_loglik() - right.expected_loglik()).abs()]
}

pub fn find_jumps(
    path: &mut Path,
    set: &mut Set,
    curve: &[Fit],
    checks: &mut Checks,
) -> Traced<()> {
    let run = |pair: &[Fit]| pair[1].value() - pair[0].value();
    let segments =
        Vec::from_iter(curve.windows(2).map(|pair| (changes(&pair[0], &pair[1]), run(pair))));
    for (index, (sizes, run)) in segments.iter().enumerate() {
        let around =
            || [index.wrapping_sub(1), index + 1].into_iter().filter_map(|k| segments.get(k));
        let stands_out = |k: usize| {
            sizes[k] > LEAST_JUMPS[k]
                && around().all(|(other, its_run)| sizes[k] / run > CONTRAST * other[k] / its_run)
        };
        // Toward a limit of the quantity, the parameters move without end.
        let within = |fit: &Fit| {
            set.covers(fit.value() - run / 1e3) && set.covers(fit.value() + run / 1e3)
                || set.crossings().any(|end| end.fit.value() == fit.value())
        };
        if (stands_out(0) || stands_out(1))
            && set.covers(curve[index].value() + run / 2.0)
            && curve[index..index + 2].iter().all(within)
        {
            confirm(path, set, [curve[index].clone(), curve[index + 1].clone()], checks)?;
        }
    }
    Ok(())
}

/// A true jump stays the same size as the segment that holds it is halved.
fn confirm(
    path: &mut Path,
    set: &mut Set,
    [mut left, mut right]: [Fit; 2],
    checks: &mut Checks,
) -> Traced<()> {
    let first = changes(&left, &right);
    let remains = |left: &Fit, right: &Fit, k: usize| {
        CONTRAST * changes(left, right)[k] >= first[k].max(LEAST_JUMPS[k])
    };
    for halving in 0..MOST_ROUNDS {
        // Where the path is merely steep in the quantity, halving in the parameters shows it.
        let chord = path.quantity(&left.warm_start().x().lerp(right.warm_start().x(), 0.5))?;
        let within = halving % 2 == 0 && left.value() < chord && chord < right.value();
        let value = if within { chord } else { (left.value() + right.value()) / 2.0 };
        let Some(middle) = set.solve(path, value, Accuracy::Curve)?.fit() else { return Ok(()) };
        let others = [
            follow(path, &left, value, Accuracy::Rough)?,
            follow(path, &right, value, Accuracy::Rough)?,
        ];
        let middle =
            best_lead(path, &middle, others.into_iter().flatten().collect())?.unwrap_or(middle);
        let size = |sizes: [f64; 2]| sizes[0] / LEAST_JUMPS[0] + sizes[1] / LEAST_JUMPS[1];
        if size(changes(&left, &middle)) > size(changes(&middle, &right)) {
            right = middle
        } else {
            left = middle
        }
        if !remains(&left, &right, 0) && !remains(&left, &right, 1) {
            return Ok(());
        }
    }
    let kink =
        2.0 * (left.multiplier() - right.multiplier()).abs() * path.scales().spread(left.value());
    checks.jumps.extend((remains(&left, &right, 0) && kink > LEAST_KINK).then_some(left.value()));
    // At a true break, the path from the higher side falls too.
    let (high, low) =
        if left.loglik() > right.loglik() { (&left, &right) } else { (&right, &left) };
    if remains(high, low, 1)
        && follow(path, high, low.value(), Accuracy::Curve)?
            .is_none_or(|across| remains(high, &across, 1))
    {
        checks.breaks.push(left.value());
    }
    Ok(())
}

//! Chooses the values at which a curve is drawn, and fits there.

use super::union::{BranchInSet, Set};
use crate::continuation::{Path, Reference, Traced};
use crate::endpoint::{Basis, FoundEnd, Status};
use crate::linear::HUGE;
use crate::precision::Accuracy;
use crate::sqp::Fit;
use crate::thresholds::{CLEAR_CHANGE, SAME_VALUE, VISIBLE};
use proflik_model::watch;

/// The curve runs on past a crossing, by about this share of the root cutoff, and uses at most
/// `OVERHANG_ROOM` of the room to the bounds for it.
const OVERHANG: f64 = 0.3;
const OVERHANG_ROOM: f64 = 0.7;

/// Each piece after the first adds half as many points again, up to this many pieces.
const MOST_PIECES_DRAWN: usize = 5;

/// A curve without an end is drawn until it is level, and for this range of multiples
/// of the distance to the furthest crossing.
const OPEN_SPANS: (f64, f64) = (2.0, 8.0);

/// A plot is about this many times as wide as the root cutoff is high, and `PLOT_HEIGHT` cutoffs
/// high.
const PLOT_WIDTH: f64 = 2.5;
const PLOT_HEIGHT: f64 = 2.2;

/// A segment that is too narrow to see is not split, unless its ends differ by this
/// range of e-folds: a skewed set may well turn within a sliver of its range.
const SKEWED_FOLDS: std::ops::Range<f64> = 0.2..20.0;

/// About `count` fits, spaced evenly along the drawn curve and including its ends and its top.
/// `estimate` is `None` if it is a limit.
pub fn trace_curve(
    path: &mut Path,
    set: &mut Set,
    estimate: Option<f64>,
    count: usize,
) -> Traced<Vec<Fit>> {
    let (mut curve, mut refused) = (Vec::new(), Vec::new());
    let (landmarks, centre) =
        (landmarks(path, set, estimate), set.parts[0].branch.origin().value());
    let range = landmarks.last().zip(landmarks.first()).map_or(0.0, |(last, first)| last - first);
    // The two sides of the maximum owe nothing to each other, so a worker may draw only one.
    let sides = Vec::from_iter(watch::jobs([false, true]));
    let is_drawn = |value: &f64| *value == centre || sides.contains(&(*value > centre));
    for value in landmarks.into_iter().filter(is_drawn) {
        curve.extend(drawable(path, set, value)?);
    }
    let count = count + count / 2 * (set.pieces().len().clamp(1, MOST_PIECES_DRAWN) - 1);
    let count = if sides.len() == 2 { count } else { count / 2 + 1 };
    while curve.len() + refused.len() < count {
        let Some(index) = longest_segment(path.reference(), &curve, &refused, range) else { break };
        let value = (curve[index].value() + curve[index + 1].value()) / 2.0;
        match drawable(path, set, value)? {
            Some(fit) => curve.insert(index + 1, fit),
            None => {
                refused.push(value);
                let walls = walls(path, set, [curve[index].value(), curve[index + 1].value()])?;
                curve.splice(index + 1..index + 1, walls);
            }
        }
    }
    Ok(curve)
}

/// Where a gap is too high to cross, the highest fits on its two sides take the curve off the plot.
fn walls(path: &mut Path, set: &mut Set, [left, right]: [f64; 2]) -> Traced<Vec<Fit>> {
    let reference = path.reference();
    let is_wall = |fit: &&Fit| {
        (left < fit.value() && fit.value() < right)
            && reference.deviance(fit) > PLOT_HEIGHT * reference.largest_cutoff()
    };
    let outermost = |part: &BranchInSet| {
        let fits = part.branch.fits();
        Vec::from_iter(fits.first().into_iter().chain(fits.last()).filter(is_wall).map(Fit::value))
    };
    let mut values = Vec::from_iter(set.parts.iter().flat_map(outermost));
    values.sort_by(f64::total_cmp);
    values.dedup();
    values.into_iter().filter_map(|value| drawable(path, set, value).transpose()).collect()
}

/// Outside the set, a fit that fails costs only a point of the drawing.
fn drawable(path: &mut Path, set: &mut Set, value: f64) -> Traced<Option<Fit>> {
    let Some(fit) = set.solve(path, value, Accuracy::Curve)?.fit() else { return Ok(None) };
    let sound = fit.stop().is_converged() && path.level_miss(&fit)? < SAME_VALUE;
    Ok((sound || set.covers(value)).then_some(fit))
}

/// The values that every curve must have, in increasing order.
fn landmarks(path: &Path, set: &Set, estimate: Option<f64>) -> Vec<f64> {
    let origins = set.parts.iter().map(|part| part.branch.origin().value());
    let mut values =
        Vec::from_iter(estimate.into_iter().chain(origins).filter(|&value| set.covers(value)));
    let centre = set.parts[0].branch.origin().value();
    let span = set.crossings().map(|end| (end.fit.value() - centre).abs()).fold(0.0, f64::max);
    let outermost = set.pieces().concat();
    for part in &set.parts {
        for end in
            part.ends.iter().filter(|end| outermost.iter().any(|other| std::ptr::eq(*end, *other)))
        {
            match end.verdict.status {
                Status::Crossing => values.extend([end.verdict.value, overhang(path, end, part)]),
                Status::Bound
                    if end.verdict.value == end.fit.value() && is_distinct(path, end, &end.fit) =>
                {
                    values.push(end.verdict.value)
                }
                _ => values.push(open_end(path, end, part, centre, span)),
            }
        }
    }
    values.sort_by(f64::total_cmp);
    values.dedup_by(|a, b| (*a - *b).abs() <= SAME_VALUE * path.scales().spread(*a).min(a.abs()));
    values
}

/// Where the quantity has underflowed, or been rounded to its limit, it no longer tells the fits
/// apart.
fn is_distinct(path: &Path, end: &FoundEnd, fit: &Fit) -> bool {
    let is_limit = end.verdict.basis == Basis::Plateau && end.verdict.value == fit.value();
    !is_limit && fit.quantity_width() * HUGE > path.scales().unit()
}

/// A value a little outside a crossing, reached by a step that stays within the bounds.
fn overhang(path: &Path, end: &FoundEnd, part: &BranchInSet) -> f64 {
    let (reference, value, guide) = (path.reference(), end.verdict.value, end.fit.warm_start());
    let best = part.branch.fits().iter().max_by(|a, b| a.loglik().total_cmp(&b.loglik()));
    let linear = OVERHANG * (value - best.map_or(value, Fit::value)).abs();
    let slope = reference.excess_slope(&end.fit).map_or(0.0, f64::abs);
    let change = (OVERHANG * reference.cutoff(value).sqrt() / slope).min(2.0 * linear);
    value + guide.normal().dot(&guide.tangent(path.domain(), end.side * change, OVERHANG_ROOM).step)
}

/// How far to draw a curve that has no end. `span` is the distance to the furthest crossing.
fn open_end(path: &Path, end: &FoundEnd, part: &BranchInSet, centre: f64, span: f64) -> f64 {
    let (reference, outward) = (path.reference(), |fit: &Fit| end.side * (fit.value() - centre));
    let level = |fit: &&Fit| {
        outward(fit) > 0.0
            && (reference.deviance(fit) - reference.deviance(&end.fit)).abs() < CLEAR_CHANGE
    };
    let levelled = part.branch.fits().iter().filter(level).map(outward).reduce(f64::min);
    let least = OPEN_SPANS.0 * path.scales().unit().max(VISIBLE * centre.abs());
    let distance = match levelled {
        _ if span > 0.0 => {
            levelled.unwrap_or(f64::INFINITY).max(OPEN_SPANS.0 * span).min(OPEN_SPANS.1 * span)
        }
        Some(distance) => distance.max(least),
        None => least * OPEN_SPANS.1 / OPEN_SPANS.0,
    };
    if end.verdict.status != Status::Infinite && distance >= outward(&end.fit) {
        let moving = part
            .branch
            .fits()
            .iter()
            .filter(|fit| is_distinct(path, end, fit) && outward(fit) <= outward(&end.fit));
        return moving.max_by(|a, b| outward(a).total_cmp(&outward(b))).map_or(centre, Fit::value);
    }
    centre + end.side * distance
}

/// The segment that looks longest on a plot. Stretches far above the cutoff count for little.
fn longest_segment(
    reference: Reference,
    curve: &[Fit],
    refused: &[f64],
    range: f64,
) -> Option<usize> {
    let height =
        |fit: &Fit| (reference.deviance(fit) / reference.largest_cutoff()).clamp(0.0, PLOT_HEIGHT);
    let length = |pair: &[Fit]| {
        let (left, right) = (height(&pair[0]), height(&pair[1]));
        let weight = if left.min(right) > PLOT_HEIGHT - 1.0 { 0.2 } else { 1.0 };
        // The root spends points on the bottom of the curve, where it turns most.
        weight
            * (PLOT_WIDTH * (pair[1].value() - pair[0].value()) / range)
                .hypot(right.sqrt() - left.sqrt())
    };
    let open = |pair: &[Fit]| {
        let (left, right) = (pair[0].value(), pair[1].value());
        let wide =
            right - left > VISIBLE * range || SKEWED_FOLDS.contains(&(left / right).ln().abs());
        wide && left < (left + right) / 2.0 && !refused.contains(&((left + right) / 2.0))
    };
    let segments = curve.windows(2).enumerate().filter(|(_, pair)| open(pair));
    segments.max_by(|a, b| length(a.1).total_cmp(&length(b.1))).map(|(index, _)| index)
}

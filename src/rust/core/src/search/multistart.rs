//! Scattered starting points.

use crate::domain::Domain;
use crate::linear::Vector;
use crate::problem::{is_penalty, Problem};
use crate::sqp::Fit;
use proflik_model::{Random, Result};
use statrs::distribution::{ContinuousCDF, Normal};

/// Successive points are scattered this boldly, in turn.
const BOLDNESS: [f64; 4] = [1.0, 2.0, 1.5, 0.7];

/// A point where the likelihood is undefined is mirrored and drawn in by these factors.
const RETRIES: [f64; 5] = [1.0, -1.0, 0.4, -0.4, 0.1];

/// A parameter's size counts as its scale within this range of its standard errors. Every third
/// point is scattered by `LOCAL_ERRORS` of them instead, which is blind to offsets.
const SIZE_RANGE: (f64, f64) = (6.0, 60.0);
const LOCAL_ERRORS: f64 = 8.0;

/// Bounds that are this many sizes away, or this many standard errors apart, are a formality.
const FORMAL_SIZES: f64 = 30.0;
const FORMAL_ERRORS: f64 = 1e4;

/// Parameters whose range is within this many standard errors may have an optimum in the opposite
/// corner, as the chances of leaving a hidden state do. The first point lies this share short of it.
const NARROW_RANGE: f64 = 30.0;
const SHORT_OF_CORNER: f64 = 0.1;

/// Up to `count` points of a Latin hypercube around the maximum and the user's start. In later
/// rounds, every other point covers the whole range of each parameter that has one.
pub fn scatter(
    problem: &mut Problem,
    top: &Fit,
    start: &Vector,
    count: usize,
    round: u64,
) -> Result<Vec<Vector>> {
    let (widths, size) = (top.geometry().marginal_widths(), start.len());
    let mut starts = Vec::new();
    for (k, scores) in latin_hypercube(count, size, round).into_iter().enumerate() {
        let centre = if k % 4 == 3 { start } else { top.x() };
        for retry in RETRIES {
            let domain = problem.domain();
            let x = Vector::from_fn(size, |i, _| {
                let ((lower, upper), score) = (domain.bounds(i), retry * scores[i]);
                if (round, k) == (0, 0) && upper - lower < NARROW_RANGE * widths[i] {
                    let far = lower + upper - domain.nearer_bound(centre, i);
                    return far + (centre[i] - far) * SHORT_OF_CORNER;
                } else if round > 0 && k % 2 == 0 && upper - lower < FORMAL_ERRORS * widths[i] {
                    return lower + (upper - lower) * Normal::standard().cdf(score);
                }
                let size = (k % 3 != 2).then(|| centre[i].abs().max((start[i] - top.x()[i]).abs()));
                shift(domain, centre, i, (size, widths[i]), BOLDNESS[(k + k / 4) % 4] * score)
            });
            let x = domain.toward(top.x(), x);
            if !is_penalty(-top.loglik().abs(), problem.loglik(&x)? / 1e4) {
                starts.push(x);
                break;
            }
        }
    }
    Ok(starts)
}

/// Moves a parameter by `amount` e-folds of its distance to its bounds, or by as many times its
/// size if it has none. Without a size, the move is in standard errors.
fn shift(
    domain: &Domain,
    centre: &Vector,
    index: usize,
    (size, width): (Option<f64>, f64),
    amount: f64,
) -> f64 {
    let (lower, upper) = domain.bounds(index);
    let margin = width.min((upper - lower) / 4.0) * f64::from(domain.room(centre, index) == 0.0);
    let x = centre[index].max(lower + margin).min(upper - margin);
    let room = 1.0 / (1.0 / (x - lower) + 1.0 / (upper - x));
    let scale = match size.map(|size| size.max(SIZE_RANGE.0 * width).min(SIZE_RANGE.1 * width)) {
        Some(size) if room < FORMAL_SIZES * size => room,
        size => size.unwrap_or(LOCAL_ERRORS * width),
    };
    let folds = amount * (scale / room).min(1.0);
    match (lower.is_finite(), upper.is_finite()) {
        (true, true) => {
            lower + (upper - lower) / (1.0 + (upper - x) / (x - lower) * (-folds).exp())
        }
        (true, false) => lower + (x - lower) * folds.exp(),
        (false, true) => upper - (upper - x) * (-folds).exp(),
        (false, false) => x + amount * scale,
    }
}

/// Normal scores, each coordinate holding one from each of `count` equally likely strata.
pub fn latin_hypercube(count: usize, size: usize, round: u64) -> Vec<Vector> {
    /// Each round lies this share of a stratum further on: the golden section, which never repeats.
    const OFFSET: f64 = 0.382;
    let (mut random, offset) = (Random::new(round + 1), (0.5 + OFFSET * round as f64).fract());
    let mut points = vec![Vector::zeros(size); count];
    for i in 0..size {
        let mut strata = Vec::from_iter(0..count);
        for point in &mut points {
            let stratum = strata.swap_remove(random.below(strata.len()));
            point[i] = Normal::standard().inverse_cdf((stratum as f64 + offset) / count as f64);
        }
    }
    points
}

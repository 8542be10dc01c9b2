//! The probability of a count, or of a number of successes, whose predictor is normal.
//!
//! The trapezoid rule converges geometrically on such integrands. Unlike Gauss and Hermite's, it
//! stays exact where a wide normal meets the sharp edge that a count of 0 has.

use super::law::{cumulants, ratios, standardised, Law, Normal, Outcome, Tilted};
use crate::algebra::add_scaled;
use crate::latent::density::LogTerms;
use crate::latent::normal::{log_between, log_density};
use crate::spec::family::Link;

/// The step is at most this many widths of the integrand, which is exact to 1e-12 for a normal.
const STEP_IN_WIDTHS: f64 = 0.85;
/// And it resolves a link's edge to 1e-9. That of the probit is the sharper.
const EDGE_STEP: f64 = 0.45;
const PROBIT_EDGE_STEP: f64 = 0.3;
/// A rule ends where the log of its integrand has fallen by this.
pub const NEGLIGIBLE: f64 = 25.0;
/// Only an integrand that is not finite would take more nodes on a side.
const MOST_NODES: usize = 10_000;
/// An integrand with one edge that is wider than this, in units of the link, is taken by parts.
const WIDE: f64 = 3.0;
/// A predictor with less variance is known, to the precision of the rule.
const KNOWN: f64 = 1e-14;
/// A record that leaves more than this share of its predictor's standard deviation has its slopes
/// averaged, since the predictor's moments would lose their digits.
const NARROWED: f64 = 0.999;
/// The rule is centred on a mode that is known to this share of its width.
const MODE_TOLERANCE: f64 = 1e-3;
const MOST_MODE_STEPS: usize = 800;

/// The log of the sum of a unimodal integrand over the multiples of `step`, and the means of what
/// `at` gives beside the integrand's log.
fn trapezoid<const N: usize>(step: f64, at: impl Fn(f64) -> (f64, [f64; N])) -> (f64, [f64; N]) {
    let (mut top, mut sums) = at(0.0);
    let mut total = 1.0;
    for direction in [step, -step] {
        for k in 1..MOST_NODES {
            let (log, values) = at(direction * k as f64);
            if log > top {
                let shrinkage = (top - log).exp();
                sums.iter_mut().for_each(|sum| *sum *= shrinkage);
                (top, total) = (log, total * shrinkage);
            } else if log < top - NEGLIGIBLE || !log.is_finite() {
                break;
            }
            let weight = (log - top).exp();
            total += weight;
            add_scaled(&mut sums, weight, &values);
        }
    }
    (top + (total * step).ln(), sums.map(|sum| sum / total))
}

impl Law<'_> {
    /// `predictor` includes any effect of the record's own.
    pub(super) fn by_quadrature(&self, outcome: &Outcome, predictor: Normal) -> Tilted {
        let scale = self.unit.recip();
        let normal =
            Normal { mean: scale * predictor.mean, variance: scale * scale * predictor.variance };
        let Tilted { log, mut slopes } = self.in_link_units(outcome, normal);
        slopes.iter_mut().fold(scale, |factor, slope| {
            *slope *= factor;
            factor * scale
        });
        Tilted { log, slopes }
    }

    fn in_link_units(&self, outcome: &Outcome, normal: Normal) -> Tilted {
        if normal.variance < KNOWN {
            let LogTerms { log, slope, bend } = self.given(outcome, normal.mean);
            return Tilted { log, slopes: [slope, -bend, 0.0, 0.0] };
        }
        let (mode, width) = self.mode(outcome, normal);
        let edge_step = if self.link == Link::Probit { PROBIT_EDGE_STEP } else { EDGE_STEP };
        let is_full = self.link != Link::Log && outcome.value == outcome.trials;
        if width > WIDE && (outcome.value == 0.0 || is_full) {
            return self.by_parts(outcome, normal, edge_step);
        }
        let step = ((STEP_IN_WIDTHS * width).powi(-2) + edge_step.powi(-2)).sqrt().recip();
        let (precision, deviation) = (normal.variance.recip(), normal.variance.sqrt());
        let (log, [a, b, c, d, slope, square]) = trapezoid(step, |offset| {
            let LogTerms { log, slope, bend } = self.given(outcome, normal.mean + mode + offset);
            let (log, x) = (log - 0.5 * precision * (mode + offset).powi(2), offset * precision);
            (log, [x, x * x, x * x * x, x * x * x * x, slope, slope * slope - bend])
        });
        let mut slopes = cumulants([a, b, c, d]);
        (slopes[0], slopes[1]) = match b - a * a > NARROWED.powi(2) * precision {
            true => (slope, square - slope * slope),
            false => (slopes[0] + mode * precision, slopes[1] - precision),
        };
        Tilted { log: log + log_density(0.0) - deviation.ln(), slopes }
    }

    /// The record says that its predictor is on one side of a point, whose density is the slope of
    /// the record's probability. The integral is then over that point.
    fn by_parts(&self, outcome: &Outcome, Normal { mean, variance }: Normal, step: f64) -> Tilted {
        let (log, ratios) = trapezoid(step, |point| {
            let LogTerms { log, slope, .. } = self.given(outcome, point);
            let ends = match outcome.value == 0.0 {
                true => [f64::NEG_INFINITY, point],
                false => [point, f64::INFINITY],
            };
            let (ends, scale) = standardised(ends, mean, variance);
            let log_side = log_between(ends);
            (log + slope.abs().ln() + log_side, ratios(ends, scale, log_side))
        });
        Tilted { log, slopes: cumulants(ratios) }
    }

    /// The mode of the predictor given the record, less its mean, and the width there.
    fn mode(&self, outcome: &Outcome, Normal { mean, variance }: Normal) -> (f64, f64) {
        let (mut low, mut high) = (f64::NEG_INFINITY, f64::INFINITY);
        let (mut at, mut width) = (self.near_mode(outcome, Normal { mean, variance }), 0.0);
        for _ in 0..MOST_MODE_STEPS {
            let LogTerms { slope, bend, .. } = self.given(outcome, mean + at);
            let (slope, bend) = (slope - at / variance, bend + variance.recip());
            let step = (slope / bend).clamp(-1.0 - at.abs(), 1.0 + at.abs());
            width = bend.sqrt().recip();
            if step.abs() <= MODE_TOLERANCE * width.min(1.0) || step.is_nan() {
                return (at + step, width);
            }
            *(if slope > 0.0 { &mut low } else { &mut high }) = at;
            at = if at + step > low && at + step < high { at + step } else { 0.5 * (low + high) };
        }
        (at, width)
    }

    /// Newton's method comes down an exponential by 1 in each step, so it starts below one.
    fn near_mode(&self, outcome: &Outcome, Normal { mean, variance }: Normal) -> f64 {
        let size = match self.link {
            Link::Log => outcome.value + 0.5,
            Link::Cloglog if outcome.value < outcome.trials => 1.0,
            _ => return 0.0,
        };
        let gap = size.ln() - mean;
        f64::from(gap < 0.0 || outcome.value > 0.0) * gap * variance / (variance + size.recip())
    }
}

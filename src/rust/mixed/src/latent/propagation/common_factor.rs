//! The integral over the factor that a set of repeats has in common.

use super::outcome::{sides, Law, Normal};
use super::records::Records;
use super::site::Site;
use crate::algebra::add_scaled;
use crate::latent::normal::{log_density, normalise};

/// The trapezoid rule is taken in u, where the standard factor is `STRETCH` sinh(u). Its step is
/// this share of a record's noise on that scale, within these limits.
const STRETCH: f64 = 2.0;
const STEP_SHARE: f64 = 0.2;
const STEPS: [f64; 2] = [0.005, 0.2];
/// It stops where the log of the integrand has fallen by this, or u has reached that.
const NEGLIGIBLE: f64 = 32.0;
const FARTHEST: f64 = 8.0;
/// A factor with less variance is a constant.
const LEAST_VARIANCE: f64 = 1e-12;

/// What one set adds to the log-likelihood. Its slopes along the posterior means and the thresholds
/// are added to those given.
pub fn integral(
    records: &Records,
    law: Law,
    sites: &[Site],
    set: &[usize],
    loadings: &[f64],
    [means, thresholds]: [&mut [f64]; 2],
) -> f64 {
    let variance = set.iter().map(|&i| loadings[i].powi(2)).fold(0.0, f64::max);
    let copies = records.copies[set[0]];
    if variance < LEAST_VARIANCE {
        return 0.0;
    }
    let noise = set.iter().map(|&i| law.noise(&records.outcomes[i])).fold(f64::INFINITY, f64::min);
    let step = (STEP_SHARE * (noise / variance).sqrt()).clamp(STEPS[0], STEPS[1]);
    // For each node: its log weight, and the slopes of each record, then of each threshold.
    let (mut logs, mut slopes, mut top) = (Vec::new(), Vec::new(), f64::NEG_INFINITY);
    for direction in [-step, step] {
        for u in (0..(FARTHEST / step) as usize).map(|k| direction * (k as f64 + 0.5)) {
            let z = STRETCH * u.sinh();
            let first = slopes.len() + set.len();
            let mut log = log_density(z) + (step * STRETCH * u.cosh()).ln();
            slopes.resize(first + thresholds.len(), 0.0);
            for (place, &i) in (first - set.len()..).zip(set) {
                let (site, outcome) = (&sites[i], &records.outcomes[i]);
                let at = loadings[i] * z;
                // The record's site and cavity, given the factor.
                let pull = site.pull - site.precision * at;
                let left = (site.posterior.variance - loadings[i].powi(2)).max(0.0);
                let widening = (1.0 - site.precision * left).recip();
                let variance = left * widening;
                let cavity = Normal { mean: site.posterior.mean + at - variance * pull, variance };
                let (log_likelihood, slope) = if records.repeats.is_whole {
                    law.at(outcome, cavity.mean)
                } else {
                    let tilted = law.tilted(outcome, cavity);
                    (tilted.log, tilted.slopes[0])
                };
                log += log_likelihood
                    + 0.5 * (widening.ln() + variance * pull * pull - at * (site.pull + pull));
                slopes[place] = widening * (slope - pull);
                for (side, k) in sides(outcome.value, thresholds.len()) {
                    slopes[first + k] += law.edges(outcome, cavity, log_likelihood).slopes[side];
                }
            }
            logs.push(log);
            top = top.max(log);
            if log < top - NEGLIGIBLE {
                break;
            }
        }
    }
    let mut value = normalise(&mut logs);
    let nodes = logs.iter().zip(slopes.chunks(set.len() + thresholds.len()));
    for (share, node_slopes) in nodes.filter(|&(&share, _)| share > 0.0) {
        set.iter().zip(node_slopes).for_each(|(&i, slope)| means[i] += share * slope);
        add_scaled(thresholds, copies * share, &node_slopes[set.len()..]);
    }
    for &i in set {
        value -= sites[i].log_ratio();
        sites[i].take_threshold_slopes(law, &records.outcomes[i], copies, thresholds);
    }
    copies * value
}

//! Records that share all their random effects, such as those of one animal or one clone.
//!
//! Their pairs would overstate what the sites leave out. But they have one random part between
//! them, so a single integral gives the whole of it.

use super::fixed::sides;
use super::normal::log_density;
use super::outcome::{normalise, Law, Normal};
use super::propagation::Site;
use super::records::Records;
use crate::algebra::add_scaled;
use crate::components::block::Block;
use std::collections::HashMap;

/// The trapezoid rule is taken in u, where the random part is `STRETCH` sinh(u) posterior standard
/// deviations. Its step is this share of a record's noise in those, within these limits.
const STRETCH: f64 = 2.0;
const STEP_SHARE: f64 = 0.2;
const STEPS: [f64; 2] = [0.005, 0.2];
/// It stops where the log of the integrand has fallen by this, or u has reached that.
const NEGLIGIBLE: f64 = 32.0;
const FARTHEST: f64 = 8.0;
/// A random part with less variance is a constant.
const LEAST_VARIANCE: f64 = 1e-12;

pub struct Repeats {
    /// Those of at least three records. Two are a pair like any other.
    pub sets: Vec<Vec<usize>>,
    /// The first record of each one's set, or itself.
    firsts: Vec<usize>,
}

/// For each record, the first with the same levels and the same design in every block.
pub fn first_alike(blocks: &[Block], records: usize) -> Vec<usize> {
    let mut firsts = vec![0; records];
    for (block, column) in blocks.iter().flat_map(|own| own.columns.iter().map(move |c| (own, c))) {
        let mut seen = HashMap::with_capacity(records);
        for (i, first) in firsts.iter_mut().enumerate() {
            let key = (*first, block.kernel.level(column.member, i), column.value(i).to_bits());
            *first = *seen.entry(key).or_insert(i);
        }
    }
    firsts
}

impl Repeats {
    /// Records with one of these `labels`, which are below `limit`, are alike.
    pub fn new(labels: impl Iterator<Item = usize>, limit: usize) -> Self {
        let (mut sets, mut firsts) = (vec![Vec::new(); limit], Vec::new());
        for (i, label) in labels.enumerate() {
            sets[label].push(i);
            firsts.push(i);
        }
        sets.retain(|own| own.len() > 2);
        sets.iter().for_each(|own| own.iter().for_each(|&i| firsts[i] = own[0]));
        Self { sets, firsts }
    }

    pub fn joins(&self, i: usize, j: usize) -> bool {
        self.firsts[i] == self.firsts[j]
    }
}

/// What one set adds to the log-likelihood. Its slopes along the posterior means and the thresholds
/// are added to those given.
pub fn integral(
    records: &Records,
    law: Law,
    sites: &[Site],
    set: &[usize],
    [means, thresholds]: [&mut [f64]; 2],
) -> f64 {
    let (variance, copies) = (sites[set[0]].posterior.variance, records.copies[set[0]]);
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
            let (at, first) = (z * variance.sqrt(), slopes.len() + set.len());
            let mut log = log_density(z) + (step * STRETCH * u.cosh()).ln();
            slopes.resize(first + thresholds.len(), 0.0);
            for (place, &i) in (first - set.len()..).zip(set) {
                let (site, outcome) = (&sites[i], &records.outcomes[i]);
                let mean = site.posterior.mean + at;
                let (own, slope) = law.at(outcome, mean);
                log += own - at * (site.pull - 0.5 * site.precision * at);
                slopes[place] = slope - site.pull + site.precision * at;
                for (side, k) in sides(outcome.value, thresholds.len()) {
                    slopes[first + k] +=
                        law.edges(outcome, Normal { mean, variance: 0.0 }, own).slopes[side];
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
    for (share, own) in nodes.filter(|own| *own.0 > 0.0) {
        set.iter().zip(own).for_each(|(&i, slope)| means[i] += share * slope);
        add_scaled(thresholds, copies * share, &own[set.len()..]);
    }
    for &i in set {
        value -= sites[i].log_ratio();
        sites[i].take_threshold_slopes(law, &records.outcomes[i], copies, thresholds);
    }
    copies * value
}

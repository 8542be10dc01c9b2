//! The integral over a factor that some records have in common, and given which they are independent.

use super::quadrature::NEGLIGIBLE;
use super::site::Sited;
use crate::latent::normal::{log_density, normalise};

/// The trapezoid rule is taken in u, where the standard factor is `STRETCH` sinh(u). Its step is
/// this share of a record's noise on that scale, within these limits.
const STRETCH: f64 = 2.0;
const STEP_SHARE: f64 = 0.22;
const STEPS: [f64; 2] = [0.005, 0.22];
/// It stops at this u, if the integrand has not become negligible.
const FARTHEST: f64 = 8.0;

/// What is added to the log-likelihood of the sites, without the records' copies.
pub struct Terms {
    /// Each term is counted with one of its records.
    pub values: Vec<f64>,
    /// The slopes along each posterior mean.
    pub means: Vec<f64>,
    /// The slopes along the thresholds, which do count the copies.
    pub thresholds: Vec<f64>,
}

/// Records with their loadings on a standard normal factor.
pub struct Factor<'f> {
    pub members: &'f [usize],
    pub loadings: &'f [f64],
    /// What the factor does within each run of this many members is counted elsewhere.
    pub cell_sizes: &'f [usize],
}

/// One record at one node: the log of its ratio, and that log's slopes along its posterior mean and
/// along its lower and its upper threshold.
struct AtNode {
    log: f64,
    slope: f64,
    edges: [f64; 2],
}

impl Factor<'_> {
    /// Adds a multiple of the log of the mean product of the records' ratios.
    pub fn add_integral(&self, sited: Sited, weight: f64, terms: &mut Terms) {
        let size = self.members.len();
        let firsts =
            self.cell_sizes.iter().scan(0, |end, size| Some(std::mem::replace(end, *end + size)));
        let cells = firsts.zip(self.cell_sizes).map(|(first, size)| first..first + size);
        let (singles, mut groups): (Vec<_>, Vec<_>) = cells.partition(|cell| cell.len() == 1);
        groups.insert(0, 0..size);
        let (step, mut nodes) = (self.step(sited), Vec::new());
        let (mut logs, mut tops) =
            (vec![Vec::new(); groups.len()], vec![f64::NEG_INFINITY; groups.len()]);
        for direction in [-step, step] {
            for u in (0..(FARTHEST / step) as usize).map(|k| direction * (k as f64 + 0.5)) {
                let (z, start) = (STRETCH * u.sinh(), nodes.len());
                nodes.extend((0..size).map(|k| self.at_node(sited, k, z)));
                let (prior, mut matters) =
                    (log_density(z) + (step * STRETCH * u.cosh()).ln(), false);
                for ((group, logs), top) in groups.iter().zip(&mut logs).zip(&mut tops) {
                    let log =
                        nodes[start..][group.clone()].iter().fold(prior, |sum, at| sum + at.log);
                    logs.push(log);
                    *top = top.max(log);
                    matters |= log > *top - NEGLIGIBLE;
                }
                if !matters {
                    break;
                }
            }
        }
        let copies = sited.records.copies[self.members[0]];
        for (index, (group, mut shares)) in groups.into_iter().zip(logs).enumerate() {
            let weight = if index == 0 { weight } else { -weight };
            terms.values[self.members[0]] += weight * normalise(&mut shares);
            for (share, node) in shares.into_iter().zip(nodes.chunks(size)).filter(|at| at.0 > 0.0)
            {
                for (&record, at) in self.members[group.clone()].iter().zip(&node[group.clone()]) {
                    let (law, outcome, _) = sited.at(record);
                    terms.means[record] += weight * share * at.slope;
                    for (side, k) in law.sides(outcome) {
                        terms.thresholds[k] += copies * weight * share * at.edges[side];
                    }
                }
            }
        }
        // The integral of a single record is known.
        for record in singles.into_iter().map(|cell| self.members[cell.start]) {
            let (law, outcome, site) = sited.at(record);
            terms.values[self.members[0]] -= weight * site.log_ratio();
            site.take_threshold_slopes(law, outcome, copies * weight, &mut terms.thresholds);
        }
    }

    fn step(&self, sited: Sited) -> f64 {
        let smoothness =
            self.members.iter().zip(self.loadings).map(|(&record, loading)| {
                ((sited.scale(record) * loading).powi(-2) - 1.0).max(0.0)
            });
        (STEP_SHARE * smoothness.fold(f64::INFINITY, f64::min).sqrt()).clamp(STEPS[0], STEPS[1])
    }

    fn at_node(&self, sited: Sited, member: usize, z: f64) -> AtNode {
        let ((law, outcome, site), loading) =
            (sited.at(self.members[member]), self.loadings[member]);
        let given = site.conditioned(loading * z, site.posterior.variance - loading * loading);
        let (log, slope) = law.log_and_slope(outcome, given.cavity);
        AtNode {
            log: log + given.log_of_site,
            slope: given.widening * (slope - given.pull),
            edges: match law.thresholds.is_empty() {
                true => [0.0; 2],
                false => law.edges(outcome, given.cavity, log).slopes,
            },
        }
    }
}

//! What expectation propagation leaves out of the log-likelihood.
//!
//! The exact likelihood is that of the sites times the posterior mean of a product of ratios, one
//! for each record. Its log is a sum over clusters of records (Opper, Paquet and Winther 2013).
//! Single records add nothing. Pairs are added, which makes a family of two exact. The leading
//! terms of triples estimate the error that remains.

use super::common_factor;
use super::outcome::{sides, Law, Normal, Outcome};
use super::posterior::Posterior;
use super::records::Records;
use super::repeats::RelatedPair;
use super::site::Site;
use crate::algebra::add_scaled;
use proflik_model::{watch, Result};

/// Up to the first of two correlations between liabilities, a pair's term is a series in it. From
/// the second it is an integral. The same holds for its slopes, which need fewer digits.
const BLENDS: [[f64; 2]; 2] = [[0.12, 0.2], [0.3, 0.45]];
/// The step of a difference, in a mean or a threshold.
const STEP: f64 = 1e-5;
/// Triples are sought among the pairs with at least this correlation, and at most this many for
/// each record.
const LEAST_IN_TRIPLE: f64 = 0.03;
const MOST_PARTNERS: usize = 100;

/// A record's third and fourth cumulants, each over that power of the posterior variance, and the
/// inverse of its liability's standard deviation.
struct Cumulants {
    third: f64,
    fourth: f64,
    scale: f64,
}

fn shapes(records: &Records, law: Law, sites: &[Site]) -> Vec<Cumulants> {
    let shape = |(site, outcome): (&Site, &Outcome)| Cumulants {
        third: site.tilted.slopes[2] * site.widening().powi(3),
        fourth: site.tilted.slopes[3] * site.widening().powi(4),
        scale: (site.posterior.variance + law.noise(outcome)).sqrt().recip(),
    };
    sites.iter().zip(&records.outcomes).map(shape).collect()
}

/// Two records in their joint cavity.
struct Pair<'r> {
    outcomes: [&'r Outcome; 2],
    sites: [&'r Site; 2],
    cavities: [Normal; 2],
    covariance: f64,
    /// What the sites add to the pair's term.
    log_sites: f64,
}

impl<'r> Pair<'r> {
    fn new(outcomes: [&'r Outcome; 2], sites: [&'r Site; 2], covariance: f64) -> Self {
        let ([a, b], square) = (sites, covariance * covariance);
        let [left_a, left_b] = sites.map(|site| site.widening().recip());
        let determinant = left_a * left_b - a.precision * b.precision * square;
        let first = (left_b * a.posterior.variance + b.precision * square) / determinant;
        let second = (left_a * b.posterior.variance + a.precision * square) / determinant;
        let covariance = covariance / determinant;
        let moves = [first * a.pull + covariance * b.pull, covariance * a.pull + second * b.pull];
        let cavities = [
            Normal { mean: a.posterior.mean - moves[0], variance: first },
            Normal { mean: b.posterior.mean - moves[1], variance: second },
        ];
        let both = 0.5 * (a.pull * moves[0] + b.pull * moves[1] - determinant.ln());
        let log_sites = both - a.log_ratio() - b.log_ratio();
        Self { outcomes, sites, cavities, covariance, log_sites }
    }

    fn log(&self, law: Law, cavities: [Normal; 2]) -> f64 {
        law.pair(self.outcomes, cavities, self.covariance, self.sites[0].posterior)
    }

    /// The term's slopes along the two posterior means, with the sites held. `log` is the pair's.
    fn slopes(&self, law: Law, log: f64) -> [f64; 2] {
        let excess = [0, 1].map(|side| {
            let mut moved = self.cavities;
            moved[side].mean += STEP;
            (self.log(law, moved) - log) / STEP - self.sites[side].pull
        });
        [0, 1].map(|side| {
            let pulled =
                self.cavities[side].variance * excess[side] + self.covariance * excess[1 - side];
            excess[side] + self.sites[side].precision * pulled
        })
    }

    /// Adds a multiple of its slopes along the thresholds.
    fn add_threshold_slopes(&self, law: Law, log: f64, weight: f64, slopes: &mut [f64]) {
        let mut moved = law.thresholds.to_vec();
        let touches = |k| {
            self.outcomes
                .iter()
                .flat_map(|y| sides(y.value, slopes.len()))
                .any(|(_, threshold)| threshold == k)
        };
        for k in Vec::from_iter((0..slopes.len()).filter(|&k| touches(k))) {
            moved[k] += STEP;
            slopes[k] +=
                weight * (self.log(Law { thresholds: &moved, ..law }, self.cavities) - log) / STEP;
            moved[k] = law.thresholds[k];
        }
        for (outcome, site) in self.outcomes.iter().zip(self.sites) {
            site.take_threshold_slopes(law, outcome, weight, slopes);
        }
    }
}

/// Rises smoothly from 0 to 1 between two correlations.
fn blend([from, to]: [f64; 2], correlation: f64) -> f64 {
    let along = ((correlation - from) / (to - from)).clamp(0.0, 1.0);
    along.powi(3) * (10.0 + along * (6.0 * along - 15.0))
}

pub struct Correction {
    pub value: f64,
    /// The part of that which comes from pairs, and not from sets.
    pub of_pairs: f64,
    /// Its slopes along the coefficients.
    pub score: Vec<f64>,
}

pub fn pairs(
    records: &Records,
    law: Law,
    sites: &[Site],
    posterior: &mut Posterior,
) -> Result<Correction> {
    let (shapes, count, mut value) = (shapes(records, law, sites), law.thresholds.len(), 0.0);
    // The slopes along each posterior mean, of the series and of the integrals.
    let (mut series, mut integrals) = (vec![0.0; sites.len()], vec![0.0; sites.len()]);
    let mut thresholds = vec![0.0; count];
    let mut add = |(i, j, covariance): RelatedPair, sign: f64| {
        let (a, b, cube) = (&shapes[i], &shapes[j], covariance.powi(3));
        let mut term = cube * (a.third * b.third / 6.0 + a.fourth * b.fourth * covariance / 24.0);
        let [exact, steep] =
            BLENDS.map(|bounds| blend(bounds, covariance.abs() * a.scale * b.scale));
        series[i] += sign * (1.0 - steep) * cube * a.fourth * b.third / 6.0;
        series[j] += sign * (1.0 - steep) * cube * a.third * b.fourth / 6.0;
        if exact > 0.0 {
            let pair =
                Pair::new([i, j].map(|k| &records.outcomes[k]), [&sites[i], &sites[j]], covariance);
            let log = pair.log(law, pair.cavities);
            term += exact * (log + pair.log_sites - term);
            if steep > 0.0 {
                let (slopes, weight) = (pair.slopes(law, log), sign * steep);
                [i, j]
                    .into_iter()
                    .zip(slopes)
                    .for_each(|(k, slope)| integrals[k] += weight * slope);
                pair.add_threshold_slopes(law, log, weight * records.copies[i], &mut thresholds);
            }
        }
        value += sign * records.copies[i] * term;
    };
    let (repeats, mut within) = (&records.repeats, Vec::new());
    posterior.pairs(&mut |i, j, covariance| match repeats.joins(i, j) {
        false => add((i, j, covariance), 1.0),
        true => within.extend((!repeats.is_whole).then_some((i, j, covariance))),
    })?;
    let loadings = repeats.loadings(sites, &within);
    for &(i, j, covariance) in &within {
        watch::checkpoint()?;
        add((i, j, covariance), 1.0);
        add((i, j, loadings[i] * loadings[j]), -1.0);
    }
    for (i, (outcome, site)) in records.outcomes.iter().zip(sites).enumerate().filter(|_| count > 0)
    {
        let shifts = law.edges(outcome, site.cavity, site.tilted.log).shifts;
        let slope = records.copies[i] * series[i] / site.widening();
        sides(outcome.value, count).for_each(|(side, k)| thresholds[k] += slope * shifts[side]);
    }
    let of_pairs = value;
    for set in &repeats.sets {
        watch::checkpoint()?;
        value += common_factor::integral(
            records,
            law,
            sites,
            set,
            &loadings,
            [&mut integrals, &mut thresholds],
        );
    }
    add_scaled(&mut series, 1.0, &integrals);
    for (i, absorbed) in posterior.times(&series).into_iter().enumerate() {
        series[i] = records.copies[i] * (series[i] - sites[i].precision * absorbed);
    }
    Ok(Correction {
        value,
        of_pairs,
        score: [records.x.transpose_times(&series), thresholds].concat(),
    })
}

/// The terms of triples in the third and fourth cumulants.
pub fn triples(
    records: &Records,
    law: Law,
    sites: &[Site],
    posterior: &mut Posterior,
) -> Result<f64> {
    let (shapes, mut later) = (shapes(records, law, sites), vec![Vec::new(); sites.len()]);
    let (repeats, mut within) = (&records.repeats, Vec::new());
    posterior.pairs(&mut |i, j, covariance| {
        within.extend(repeats.joins(i, j).then_some((i, j, covariance)));
        if covariance.abs() * shapes[i].scale * shapes[j].scale > LEAST_IN_TRIPLE {
            later[i].push((j, covariance));
        }
    })?;
    for partners in later.iter_mut().filter(|partners| partners.len() > MOST_PARTNERS) {
        partners.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
        partners.truncate(MOST_PARTNERS);
    }
    let loadings = repeats.loadings(sites, &within);
    let (mut with_first, mut total) = (vec![0.0; sites.len()], 0.0);
    for (i, partners) in later.iter().enumerate() {
        watch::checkpoint()?;
        partners.iter().for_each(|&(k, covariance)| with_first[k] = covariance);
        for &(j, ij) in partners {
            for &(k, jk) in later[j].iter().filter(|&&(k, _)| with_first[k] != 0.0) {
                let corners = [&shapes[i], &shapes[j], &shapes[k]];
                total += records.copies[i] * triangle(corners, [ij, with_first[k], jk]);
                if repeats.joins(i, j) && repeats.joins(j, k) {
                    let common = [(i, j), (i, k), (j, k)].map(|(a, b)| loadings[a] * loadings[b]);
                    total -= records.copies[i] * triangle(corners, common);
                }
            }
        }
        partners.iter().for_each(|&(k, _)| with_first[k] = 0.0);
    }
    Ok(total)
}

fn triangle([a, b, c]: [&Cumulants; 3], [ab, ac, bc]: [f64; 3]) -> f64 {
    let skewed = a.fourth * b.third * c.third * ab * ac
        + a.third * b.fourth * c.third * ab * bc
        + a.third * b.third * c.fourth * ac * bc;
    let around = ab * ac * bc;
    around * (skewed / 4.0 + a.fourth * b.fourth * c.fourth * around / 8.0)
}

//! What a sweep finds: each record's site, with its posterior and its cavity.

use super::law::{Law, Normal, Outcome, Tilted};
use super::posterior::Posterior;
use super::records::Records;
use crate::spec::family::Link;

/// A site keeps this precision, so that it has a finite working response. Each trait has a
/// variance of 1.
pub const LEAST_PRECISION: f64 = 1e-7;
/// A cavity is at most the inverse of this times as wide as the posterior. A wider one would be
/// rounding, and a record that is so precise is normal whatever its cavity.
const LEAST_LEFT: f64 = 1e-7;
/// A record leaves at least this share of its cavity's variance.
const LEAST_MATCHED: f64 = 1e-12;

/// The law of a predictor without its own site, which has this `pull` at the posterior mean.
pub fn cavity(posterior: Normal, precision: f64, pull: f64) -> Normal {
    let variance = posterior.variance / (1.0 - precision * posterior.variance).max(LEAST_LEFT);
    Normal { mean: posterior.mean - variance * pull, variance }
}

/// A site once other predictors are known.
pub struct Conditioned {
    pub pull: f64,
    pub cavity: Normal,
    /// The cavity's variance over the posterior's.
    pub widening: f64,
    /// With the record's log probability in this cavity, it makes the new `Site::log_ratio`.
    pub log_of_site: f64,
}

/// A record as one sweep saw it.
#[derive(Clone, Copy)]
pub struct Site {
    pub precision: f64,
    /// The site's slope at the posterior mean.
    pub pull: f64,
    pub posterior: Normal,
    pub cavity: Normal,
    pub tilted: Tilted,
}

impl Site {
    /// The cavity's variance over the posterior's.
    pub fn widening(&self) -> f64 {
        1.0 + self.precision * self.cavity.variance
    }

    /// The log of the record's probability over the site's integral, both in the cavity.
    pub fn log_ratio(&self) -> f64 {
        self.tilted.log + 0.5 * (self.widening().ln() + self.cavity.variance * self.pull.powi(2))
    }

    /// Where the posterior mean has moved by `shift`, and has this `variance` left.
    pub fn conditioned(&self, shift: f64, variance: f64) -> Conditioned {
        let pull = self.pull - self.precision * shift;
        let posterior = Normal { mean: self.posterior.mean + shift, variance: variance.max(0.0) };
        let cavity = cavity(posterior, self.precision, pull);
        let widening = 1.0 + self.precision * cavity.variance;
        let squares = cavity.variance * pull * pull - shift * (self.pull + pull);
        Conditioned { pull, cavity, widening, log_of_site: 0.5 * (widening.ln() + squares) }
    }

    /// Takes a multiple of the record's own slopes along the thresholds from `slopes`.
    pub fn take_threshold_slopes(
        &self,
        law: Law,
        outcome: &Outcome,
        weight: f64,
        slopes: &mut [f64],
    ) {
        for (side, k) in law.sides(outcome) {
            slopes[k] -= weight * law.edges(outcome, self.cavity, self.tilted.log).slopes[side];
        }
    }

    /// The precision and the pull that give the posterior the record's own mean and variance.
    pub fn matched(&self) -> (f64, f64) {
        let ([slope, bend, ..], variance) = (self.tilted.slopes, self.cavity.variance);
        let precision = (-bend / (1.0 + bend * variance).max(LEAST_MATCHED)).max(LEAST_PRECISION);
        (precision, slope + precision * variance * (slope - self.pull))
    }
}

pub struct Sweep {
    pub sites: Vec<Site>,
    /// The fixed part of each predictor.
    pub means: Vec<f64>,
    /// Each proband's record, and its probability on its own.
    pub probands: Vec<(usize, Tilted)>,
    pub log_det: f64,
}

/// The records under their laws, with the sites that a sweep found for them.
#[derive(Clone, Copy)]
pub struct Sited<'s> {
    pub records: &'s Records,
    pub laws: &'s [Law<'s>],
    pub sites: &'s [Site],
}

impl<'s> Sited<'s> {
    pub fn at(&self, record: usize) -> (Law<'s>, &'s Outcome, &'s Site) {
        let outcome = &self.records.outcomes[record];
        (self.laws[outcome.trait_index], outcome, &self.sites[record])
    }

    /// The inverse standard deviation of a record's liability. It is 0 for a Gaussian record, whose
    /// site is exact.
    pub fn scale(&self, record: usize) -> f64 {
        let (law, outcome, site) = self.at(record);
        f64::from(law.link != Link::Identity) / (site.posterior.variance + law.blur(outcome)).sqrt()
    }

    /// (W - WΣW) times a vector, from W times it: the part that the random effects do not take up.
    pub fn unabsorbed(&self, mut weighted: Vec<f64>, posterior: &Posterior) -> Vec<f64> {
        for (i, absorbed) in posterior.times(&weighted).into_iter().enumerate() {
            weighted[i] =
                self.records.copies[i] * (weighted[i] - self.sites[i].precision * absorbed);
        }
        weighted
    }
}

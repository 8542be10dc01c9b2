//! What a sweep finds: each record's site, with its posterior and its cavity.

use super::outcome::{sides, Law, Normal, Outcome, Tilted};

/// A site keeps this precision, so that it has a finite working response. The liabilities have a
/// variance of 1.
pub const LEAST_PRECISION: f64 = 1e-7;
/// A record leaves at least this share of its cavity's variance.
pub const LEAST_LEFT: f64 = 1e-10;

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

    /// Takes a multiple of the record's own slopes along the thresholds from `slopes`.
    pub fn take_threshold_slopes(
        &self,
        law: Law,
        outcome: &Outcome,
        weight: f64,
        slopes: &mut [f64],
    ) {
        for (side, k) in sides(outcome.value, slopes.len()) {
            slopes[k] -= weight * law.edges(outcome, self.cavity, self.tilted.log).slopes[side];
        }
    }

    /// The precision and the pull that give the posterior the record's own mean and variance.
    pub fn matched(&self) -> (f64, f64) {
        let ([slope, bend, ..], variance) = (self.tilted.slopes, self.cavity.variance);
        let precision = (-bend / (1.0 + bend * variance).max(LEAST_LEFT)).max(LEAST_PRECISION);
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

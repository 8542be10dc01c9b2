//! The denominators of Cox's exact partial likelihood, which is also that of matched sets.
//!
//! A risk set with d events has the sum e(d), over its subsets of d rows, of the product of their
//! risks. A row of risk r turns e(k) into e(k) + r e(k - 1). Those sums overflow, so the recursion
//! is on the ratios e(k) / e(k - 1), which are of the size of the risks.

use proflik_model::{watch, Result};
use std::ops::Range;

/// Risks that differ by fewer e-folds than this, and their ratios, are ordinary doubles.
const PLAIN_RANGE: f64 = 600.0;

/// Rows that are each at risk in a range of the sets. `events` has a count for each set.
pub struct RiskSets<'a> {
    pub spans: Vec<Range<usize>>,
    pub events: Vec<usize>,
    /// The rows' log risks.
    pub predictors: &'a [f64],
    /// The covariates of one row after another.
    pub covariates: &'a [f64],
}

/// The sum of the denominators' logs, and its gradient in the coefficients.
pub struct Denominators {
    pub log: f64,
    pub gradient: Vec<f64>,
}

impl RiskSets<'_> {
    pub fn denominators(&self) -> Result<Denominators> {
        let width = self.covariates.len() / self.spans.len().max(1);
        let mut total = Denominators { log: 0.0, gradient: vec![0.0; width] };
        let mut rows: Vec<usize> = (0..self.spans.len()).collect();
        rows.retain(|&row| !self.spans[row].is_empty());
        rows.sort_by_key(|&row| self.spans[row].end);
        let mut has_entry = vec![false; self.events.len()];
        rows.iter().for_each(|&row| has_entry[self.spans[row].start] = true);

        // Going back in time, each set holds the one before until a row's entry is passed.
        let (mut at_risk, mut end) = (Vec::<usize>::new(), self.events.len());
        for start in (0..end).rev().filter(|&set| has_entry[set]) {
            at_risk.retain(|&row| self.spans[row].start < end);
            let joining = rows.partition_point(|&row| self.spans[row].end <= start);
            at_risk.extend(rows.drain(joining..).rev());
            let predictors = || at_risk.iter().map(|&row| self.predictors[row]);
            let top = predictors().fold(f64::NEG_INFINITY, f64::max);
            if predictors().all(|predictor| top - predictor < PLAIN_RANGE) {
                self.add_nested::<Plain>(start..end, &at_risk, top, &mut total)?;
            } else {
                self.add_nested::<Logged>(start..end, &at_risk, top, &mut total)?;
            }
            end = start;
        }
        Ok(total)
    }

    /// Adds nested `sets` in one pass over their `rows`, of which the last to leave come first.
    fn add_nested<S: Scale>(
        &self,
        sets: Range<usize>,
        rows: &[usize],
        top: f64,
        total: &mut Denominators,
    ) -> Result<()> {
        let width = total.gradient.len();
        let depth = self.events[sets.clone()].iter().copied().max().unwrap_or(0);
        let mut subsets = Subsets::new::<S>(depth, width);
        let mut rows = rows.iter().peekable();
        for set in sets.rev() {
            while let Some(&row) = rows.next_if(|&&row| self.spans[row].end > set) {
                let covariates = &self.covariates[row * width..][..width];
                subsets.add::<S>(S::from_log(self.predictors[row] - top), covariates)?;
            }
            let events = self.events[set];
            total.log += subsets.ratios[..events].iter().map(|&q| S::log(q) + top).sum::<f64>();
            for (sum, means) in total.gradient.iter_mut().zip(subsets.means.chunks(depth + 1)) {
                *sum += means[events];
            }
        }
        Ok(())
    }
}

/// The subsets of the rows so far, by their size k.
struct Subsets {
    rows: usize,
    /// e(k) / e(k - 1), from k = 1.
    ratios: Vec<f64>,
    /// The chance that a subset holds the latest row, from k = 1.
    chances: Vec<f64>,
    /// For each covariate, the mean of its sum over a subset, from k = 0.
    means: Vec<f64>,
}

/// Rows between checks for an interrupt, which read the clock.
const ROWS_PER_CHECK: usize = 256;

impl Subsets {
    fn new<S: Scale>(depth: usize, width: usize) -> Self {
        Self {
            rows: 0,
            ratios: vec![S::from_log(f64::NEG_INFINITY); depth],
            chances: vec![0.0; depth],
            means: vec![0.0; (depth + 1) * width],
        }
    }

    fn add<S: Scale>(&mut self, risk: f64, covariates: &[f64]) -> Result<()> {
        self.rows += 1;
        if self.rows.is_multiple_of(ROWS_PER_CHECK) {
            watch::checkpoint()?;
        }
        let depth = self.ratios.len();
        let chances = &mut self.chances[..depth.min(self.rows)];
        let mut without = S::from_log(0.0);
        for (ratio, chance) in self.ratios.iter_mut().zip(chances.iter_mut()) {
            (*ratio, *chance, without) = S::step(*ratio, risk, without);
        }
        for (means, covariate) in self.means.chunks_mut(depth + 1).zip(covariates) {
            let mut smaller = 0.0;
            for (mean, chance) in means[1..].iter_mut().zip(chances.iter()) {
                (*mean, smaller) = (*mean + chance * (smaller + covariate - *mean), *mean);
            }
        }
        Ok(())
    }
}

/// How positive numbers are held.
trait Scale {
    fn from_log(log: f64) -> f64;
    fn log(value: f64) -> f64;
    /// The new ratio, the plain chance that a subset holds the new row, and the chance that it does
    /// not. `without` is that last chance for subsets of one row fewer.
    fn step(ratio: f64, risk: f64, without: f64) -> (f64, f64, f64);
}

struct Plain;

impl Scale for Plain {
    fn from_log(log: f64) -> f64 {
        log.exp()
    }

    fn log(value: f64) -> f64 {
        value.ln()
    }

    fn step(ratio: f64, risk: f64, without: f64) -> (f64, f64, f64) {
        let sum = ratio + risk;
        let inverse = sum.recip();
        (sum * without, risk * inverse, ratio * inverse)
    }
}

/// Slower, for a coefficient on its way to infinity.
struct Logged;

impl Scale for Logged {
    fn from_log(log: f64) -> f64 {
        log
    }

    fn log(value: f64) -> f64 {
        value
    }

    fn step(ratio: f64, risk: f64, without: f64) -> (f64, f64, f64) {
        let sum = ratio.max(risk) + (-(ratio - risk).abs()).exp().ln_1p();
        (sum + without, (risk - sum).exp(), ratio - sum)
    }
}

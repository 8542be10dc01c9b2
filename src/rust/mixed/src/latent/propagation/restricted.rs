//! REML: the fixed effects and the thresholds are integrated out, under a flat prior.
//!
//! Laplace's approximation of that integral is poor for a level with a few binary records. So the
//! small `levels` of factors become random effects with a vast variance, which the sites integrate.

use super::design::Design;
use super::law::{Law, Outcome};
use super::scaled::Scaled;
use super::site::Sited;
use super::stack::Stack;
use crate::algebra::fixed::Fixed;
use crate::algebra::small::Small;
use crate::algebra::sparse::Sparse;
use crate::algebra::{add_scaled, dot};
use crate::spec::block::Block;
use crate::spec::family::Link;
use proflik_model::{watch, Result};
use std::f64::consts::{PI, TAU};

/// The variance of a prior that is as good as flat, in units of a trait's variance. It keeps the
/// integral finite where a covariate separates some outcomes.
pub const FLAT_VARIANCE: f64 = 1e4;
/// Beside a level of m probit records, a record's squared score is too large by this over m. That is
/// λ''/λ for the inverse Mills ratio λ at 0, and changes little with the prevalence.
const EXCESS_SCORE: f64 = 4.0 / PI - 1.0;
/// A record with less than this share outside the fixed effects is in no contrast.
const LEAST_OUTSIDE: f64 = 1e-6;
/// A total with this many of each outcome measures its predictor.
const LEAST_OF_EACH: f64 = 3.0;

/// The prior is flat in the user's units for a trait that has a scale. A binary trait has none, and
/// its effects are measured against the standard deviation of the contrasts within the fixed levels.
/// The chance that a level has both outcomes, and so is kept, is proportional to that. And a random
/// term that the fixed effects absorb then leaves the likelihood as it is.
///
/// A record between two thresholds is a measurement, whose unit is their span. So is a large total,
/// in units of the link. Such a trait's unit is a geometric mean, by the share of those records.
pub struct FlatPrior {
    traits: Vec<TraitPrior>,
    /// What a flat prior on the user's columns adds to the small levels' normal one.
    of_levels: f64,
}

struct TraitPrior {
    /// How many effects and thresholds it has.
    count: f64,
    /// The share of its records that are measurements.
    measured: f64,
    /// For each random block, what its entries count for in a contrast's variance.
    moments: Vec<Small>,
}

impl FlatPrior {
    /// `fixed` has all the user's columns. The `blocks` are random, and not stacked.
    pub fn new(stack: &Stack, fixed: &Fixed, blocks: &[Block], of_levels: f64) -> Result<Self> {
        let mut traits = Vec::new();
        for (index, of) in stack.traits.iter().enumerate() {
            let is_of_trait = |&j: &usize| stack.column_traits[fixed.kept[j]] == index;
            let columns = Vec::from_iter((0..fixed.rank()).filter(is_of_trait));
            let is_measured = |y: &&Outcome| match of.thresholds.len() {
                _ if !of.link.has_liability() => true,
                0 => y.value.min(y.trials - y.value) >= LEAST_OF_EACH,
                last => (1..=last).contains(&(y.value as usize)),
            };
            let outcomes = &stack.outcomes[stack.range(index)];
            let measured =
                outcomes.iter().filter(is_measured).count() as f64 / outcomes.len() as f64;
            let moments = match measured < 1.0 {
                true => contrast_moments(stack, index, fixed, &columns, blocks)?,
                false => Vec::new(),
            };
            traits.push(TraitPrior {
                count: (columns.len() + of.thresholds.len()) as f64,
                measured,
                moments,
            });
        }
        Ok(Self { traits, of_levels })
    }

    /// For each trait, the variance of a contrast of its liabilities.
    pub fn contrast_variances(&self, point: &Scaled) -> Vec<f64> {
        let variance = |(prior, law): (&TraitPrior, &Law)| {
            let random = prior.moments.iter().zip(&point.covariances).map(|(a, b)| a.dot(b));
            random.sum::<f64>() + law.overdispersion + law.noise
        };
        self.traits.iter().zip(&point.laws).map(variance).collect()
    }

    /// What the integral adds to the log-likelihood at the coefficients' mode, where their
    /// information has this log determinant. Adds its `slopes` along the thresholds.
    pub fn integral(
        &self,
        design: &Design,
        log_det: f64,
        laws: &[Law],
        contrasts: &[f64],
        slopes: &mut [f64],
    ) -> f64 {
        let mut total = self.of_levels - 0.5 * (log_det + design.fixed.log_det);
        for ((&TraitPrior { count, measured, .. }, law), contrast) in
            self.traits.iter().zip(laws).zip(contrasts)
        {
            let unit = *law.thresholds.last().unwrap_or(&law.unit);
            total += count * (0.5 * TAU.ln() - measured * unit.ln());
            if measured < 1.0 {
                total -= 0.5 * count * (1.0 - measured) * (contrast / law.link.variance()).ln();
            }
            if let Some(last) = law.thresholds.len().checked_sub(1) {
                slopes[law.first_threshold + last] -= count * measured / unit;
            }
        }
        total
    }
}

/// Under a flat prior a small level's effect strays too far, and its binary records then seem more
/// surprising than they are. That overcharges each for the variance which its relatives explain,
/// and lowers h2 by about a tenth. This term repays it to first order; it is 0 for the logit.
pub fn bias_adjustment(levels: &Sparse, sited: Sited, contrasts: &[f64]) -> f64 {
    let of_record = |(record, level, _): (usize, usize, f64)| {
        let ((law, outcome, site), size) = (sited.at(record), levels.rows(level).len() as f64);
        let is_outer = outcome.value == 0.0 || outcome.value > law.thresholds.len() as f64;
        let counts = law.link == Link::Probit && law.is_category(outcome) && is_outer;
        let left = (site.cavity.variance + law.blur(outcome)) / contrasts[outcome.trait_index];
        if counts {
            (size - 1.0) / (size * size) * left.ln()
        } else {
            0.0
        }
    };
    -0.5 * EXCESS_SCORE * levels.triplets().map(of_record).sum::<f64>()
}

/// tr(DMV) over tr(DM), where M leaves the residuals of least squares. D has each record's odds of
/// leverage, so that every level counts alike, whatever its size.
fn contrast_moments(
    stack: &Stack,
    trait_index: usize,
    fixed: &Fixed,
    columns: &[usize],
    blocks: &[Block],
) -> Result<Vec<Small>> {
    let (shares, mut weights, mut total) =
        (fixed.residual_shares()?, vec![0.0; stack.count()], 0.0);
    for i in stack.range(trait_index).filter(|&i| shares[i] > LEAST_OUTSIDE) {
        (weights[i], total) = (shares[i].recip() - 1.0, total + 1.0 - shares[i]);
    }
    let mut all = Vec::new();
    for block in blocks {
        let mut moments = Small::zeros(block.size(), block.size());
        let Some(first) = block.first_of(trait_index).filter(|_| total > 0.0) else {
            all.push(moments);
            continue;
        };
        // A column's transpose times a vector over the observations.
        let gathered = |column: usize, value: &dyn Fn(usize, usize) -> f64| {
            let (column, mut sums) = (&block.columns[column], vec![0.0; block.kernel.size()]);
            for (i, &(_, record)) in stack.observations.iter().enumerate() {
                let level = block.kernel.level(column.member, i);
                level.inspect(|&level| sums[level] += column.value(record) * value(i, record));
            }
            sums
        };
        for (a, b) in
            (0..block.columns.len()).flat_map(|a| (0..block.columns.len()).map(move |b| (a, b)))
        {
            if block.columns[a].member != block.columns[b].member {
                continue;
            }
            let diagonal = gathered(a, &|i, record| weights[i] * block.columns[b].value(record));
            let mut trace = dot(&diagonal, &block.kernel.diagonal);
            for &j in columns {
                watch::checkpoint()?;
                let q = fixed.orthonormal(j);
                let related = block.kernel.times(gathered(a, &|i, _| q[i]));
                trace -= dot(&related, &gathered(b, &|i, _| weights[i] * q[i]));
            }
            moments[(first + a, first + b)] = trace / total;
        }
        all.push(moments);
    }
    Ok(all)
}

/// Adds to `target` the covariance of the levels' effects over the records, times a vector.
pub fn add_spread(levels: &Sparse, vector: &[f64], target: &mut [f64]) {
    add_scaled(target, FLAT_VARIANCE, &levels.times(&levels.transpose_times(vector)));
}

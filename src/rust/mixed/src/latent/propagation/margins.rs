//! The *margins*: the log odds that a record lies above each threshold, or the log of the mean
//! count, over all records and random effects. They take a quantity to the data's scale.

use super::evaluator::ConvergedSites;
use super::law::{Law, Normal, Outcome, Tilted};
use super::newton::Newton;
use super::posterior::Posterior;
use super::records::Records;
use super::restricted::add_spread;
use super::scaled::Scaled;
use super::Latent;
use crate::algebra::small::Small;
use crate::algebra::{add_scaled, dot};
use crate::spec::family::Link;
use nalgebra::DVector;

/// A margin keeps this variance when no fixed effect is left to move it.
const LEAST_VARIANCE: f64 = 1e-10;
/// The log of a liability's distribution function is concave, so Newton's method finds a quantile.
const MOST_QUANTILE_STEPS: usize = 100;
const QUANTILE_TOLERANCE: f64 = 1e-8;

pub struct Margins {
    estimates: Vec<f64>,
    /// Each one's gradient along the standardised coefficients.
    slopes: Vec<Vec<f64>>,
    /// The lower Cholesky factor of their covariance.
    root: Small,
}

/// Of one trial of a trait, or for a count its mean.
fn chance(law: Law, predictor: Normal) -> Tilted {
    if law.link != Link::Log {
        let success = Outcome::new(0, law.link, 1.0, 1.0);
        return Law { thresholds: &[], ..law }.tilted(&success, predictor);
    }
    let spread = 0.5 * (predictor.variance + law.overdispersion) / law.unit;
    Tilted { log: (predictor.mean + spread) / law.unit, slopes: [law.unit.recip(), 0.0, 0.0, 0.0] }
}

/// One margin, and its slopes along the records' means.
fn margin(
    records: &Records,
    of: usize,
    law: Law,
    predictor: impl Fn(usize) -> Normal,
) -> (f64, Vec<f64>) {
    let (mut along, mut total, mut sum) = (vec![0.0; records.count()], 0.0, 0.0);
    for (i, outcome) in records.outcomes.iter().enumerate().filter(|at| at.1.trait_index == of) {
        let (weight, found) = (records.copies[i] * outcome.trials, chance(law, predictor(i)));
        let expected = weight * found.log.exp();
        (along[i], total, sum) = (expected * found.slopes[0], total + weight, sum + expected);
    }
    let rest = if law.link == Link::Log { 1.0 } else { 1.0 - sum / total };
    along.iter_mut().for_each(|slope| *slope /= sum * rest);
    ((sum / total / rest).ln(), along)
}

impl Margins {
    pub fn new(
        model: &Latent,
        point: &Scaled,
        ConvergedSites { setting, state, sweep }: &ConvergedSites,
        newton: &Newton,
        posterior: &Posterior,
    ) -> Self {
        let (records, laws, mut means) =
            (setting.records, setting.laws(state), sweep.means.clone());
        let (sited, has_levels) = (setting.sited(&laws, sweep), model.factors > 0);
        add_spread(
            &model.levels,
            &Vec::from_iter(sweep.sites.iter().map(|site| site.pull)),
            &mut means,
        );
        let (mut estimates, mut slopes, mut of_levels) = (Vec::new(), Vec::new(), Vec::new());
        for (t, of) in records.traits.iter().enumerate() {
            for (k, threshold) in
                [0.0].iter().chain(laws[t].thresholds).enumerate().take(of.margins)
            {
                let predictor =
                    |i: usize| Normal { mean: means[i] - threshold, variance: point.variances[t] };
                let (estimate, mut along) = margin(records, t, laws[t], predictor);
                let mut thresholds = vec![0.0; records.thresholds()];
                if k > 0 {
                    thresholds[of.thresholds.start + k - 1] = -along.iter().sum::<f64>();
                }
                if has_levels {
                    // The levels take up some of a change in the coefficients, and have errors too.
                    let mut spread = vec![0.0; along.len()];
                    add_spread(&model.levels, &along, &mut spread);
                    let weighted =
                        spread.iter().zip(&sweep.sites).map(|(w, site)| w * site.precision);
                    add_scaled(&mut along, -1.0, &sited.unabsorbed(weighted.collect(), posterior));
                    of_levels.push([spread, along.clone()]);
                }
                estimates.push(estimate);
                slopes.push(
                    newton.standardise(
                        &[setting.design.x.transpose_times(&along), thresholds].concat(),
                    ),
                );
            }
        }
        let size = estimates.len();
        let covariance = Small::from_fn(size, size, |a, b| {
            let levels = if has_levels { dot(&of_levels[a][0], &of_levels[b][1]) } else { 0.0 };
            dot(&slopes[a], &slopes[b]) + levels + f64::from(a == b) * LEAST_VARIANCE
        });
        let root =
            covariance.cholesky().map_or(Small::repeat(size, size, f64::NAN), |factor| factor.l());
        Self { estimates, slopes, root }
    }

    /// After a standardised step in the coefficients.
    pub fn moved_by(mut self, step: &[f64]) -> Self {
        self.estimates.iter_mut().zip(&self.slopes).for_each(|(at, slope)| *at += dot(slope, step));
        self
    }

    /// The estimates, then the root by columns.
    pub fn flattened(&self) -> impl Iterator<Item = f64> + '_ {
        self.estimates.iter().chain(&self.root).copied()
    }

    /// Adds the least standardised step in the coefficients that takes the margins to `held`.
    pub fn add_step_to(&self, held: &[f64], step: &mut [f64]) {
        let distance = distance(&Vec::from_iter(self.flattened()), held);
        let weights = self.root.tr_solve_lower_triangular_unchecked(&distance);
        self.slopes
            .iter()
            .zip(&weights)
            .for_each(|(slope, &weight)| add_scaled(step, weight, slope));
    }
}

/// From flattened margins to `held`, in independent standard errors.
pub fn distance(flattened: &[f64], held: &[f64]) -> DVector<f64> {
    let (estimates, root) = flattened.split_at(held.len());
    let gaps = DVector::from_fn(held.len(), |i, _| held[i] - estimates[i]);
    Small::from_column_slice(held.len(), held.len(), root).solve_lower_triangular_unchecked(&gaps)
}

/// The same distance and its Jacobian, along the other parameters and then along `held`. The first
/// column of `flattened` has the margins, and the later ones their slopes.
pub fn distance_slopes(flattened: &Small, held: &[f64]) -> (DVector<f64>, Small) {
    let (size, others) = (held.len(), flattened.ncols() - 1);
    let root =
        |j: usize| Small::from_iterator(size, size, flattened.column(j).iter().skip(size).copied());
    let gaps = distance(flattened.column(0).as_slice(), held);
    let mut jacobian = Small::identity(size, size).insert_columns(0, others, 0.0);
    (0..others).for_each(|j| {
        jacobian.set_column(j, &-(root(1 + j) * &gaps + flattened.column(1 + j).rows(0, size)))
    });
    (gaps, root(0).solve_lower_triangular_unchecked(&jacobian))
}

/// The density of a standard liability at the threshold that it passes with this `probability`. A
/// `share` of its variance is the link's, and the rest is normal.
pub fn threshold_density(link: Link, probability: f64, share: f64) -> f64 {
    let noise = share.clamp(f64::EPSILON, 1.0);
    let unit = (noise / link.variance()).sqrt();
    let law = Law { link, unit, noise, overdispersion: 0.0, thresholds: &[], first_threshold: 0 };
    let (rarer, mut mean) = (probability.min(1.0 - probability), 0.0);
    let outcome = Outcome::new(0, link, f64::from(probability < 0.5), 1.0);
    for _ in (0..MOST_QUANTILE_STEPS).filter(|_| rarer > 0.0 && !share.is_nan()) {
        let Tilted { log, slopes } = law.tilted(&outcome, Normal { mean, variance: 1.0 - noise });
        let step = (rarer.ln() - log) / slopes[0];
        if step.abs() < QUANTILE_TOLERANCE {
            return rarer * (slopes[0] + slopes[1] * step).abs();
        }
        mean += step;
    }
    f64::NAN
}

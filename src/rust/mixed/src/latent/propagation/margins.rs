//! The *margins*: the log odds that a record lies above each threshold, or the log of the mean
//! count, over all records and random effects. They take a quantity to the data's scale.

use super::fixed::Newton;
use super::outcome::{Law, Normal, Outcome};
use super::sweeps::{Setting, State};
use crate::algebra::small::Small;
use crate::algebra::{add_scaled, dot};
use crate::spec::family::Link;
use nalgebra::DVector;

/// A margin keeps this variance when no fixed effect is left to move it.
const LEAST_VARIANCE: f64 = 1e-10;

pub struct Margins {
    estimates: Vec<f64>,
    /// Each one's gradient along the standardised coefficients.
    slopes: Vec<Vec<f64>>,
    /// The lower Cholesky factor of their covariance.
    root: Small,
}

impl Margins {
    /// `variance` is that of a typical record's random effects.
    pub fn new(setting: &Setting, state: &State, variance: f64, newton: &Newton) -> Self {
        let (records, law, means) = (setting.records, setting.law(state), setting.means(state));
        let weights =
            Vec::from_iter(records.copies.iter().zip(&records.outcomes).map(|(n, y)| n * y.trials));
        let (total, success) = (weights.iter().sum::<f64>(), Outcome::new(law.link, 1.0, 1.0));
        let (binary, mut found, mut slopes) =
            (Law { thresholds: &[], ..law }, Vec::new(), Vec::new());
        for (k, threshold) in std::iter::once(&0.0).chain(law.thresholds).enumerate() {
            let expected = |&mean: &f64| match law.link {
                Link::Log => ((mean + variance / 2.0).exp(), 1.0),
                _ => {
                    let tilted =
                        binary.tilted(&success, Normal { mean: mean - threshold, variance });
                    (tilted.log.exp(), tilted.slopes[0])
                }
            };
            let (values, mut along): (Vec<f64>, Vec<f64>) = means.iter().map(expected).unzip();
            let mean = dot(&values, &weights) / total;
            let rest = if law.link == Link::Log { 1.0 } else { 1.0 - mean };
            (0..along.len())
                .for_each(|i| along[i] *= values[i] * weights[i] / (total * mean * rest));
            let mut gradient = records.x.transpose_times(&along);
            let threshold_slope = -along.iter().sum::<f64>();
            gradient.extend((1..=law.thresholds.len()).map(|other| {
                if other == k {
                    threshold_slope
                } else {
                    0.0
                }
            }));
            found.push((mean / rest).ln());
            slopes.push(newton.standardise(&gradient));
        }
        let size = found.len();
        let covariance = Small::from_fn(size, size, |a, b| {
            dot(&slopes[a], &slopes[b]) + f64::from(a == b) * LEAST_VARIANCE
        });
        let root =
            covariance.cholesky().map_or(Small::repeat(size, size, f64::NAN), |factor| factor.l());
        Self { estimates: found, slopes, root }
    }

    /// The estimates, then the root by columns.
    pub fn flattened(&self) -> impl Iterator<Item = f64> + '_ {
        self.estimates.iter().chain(&self.root).copied()
    }

    /// The least standardised step in the coefficients that takes the margins to `held`.
    pub fn step_to(&self, held: &[f64]) -> Vec<f64> {
        let distance = distance(&Vec::from_iter(self.flattened()), held);
        let weights = self.root.tr_solve_lower_triangular_unchecked(&distance);
        let mut step = vec![0.0; self.slopes[0].len()];
        self.slopes
            .iter()
            .zip(&weights)
            .for_each(|(slope, &weight)| add_scaled(&mut step, weight, slope));
        step
    }
}

/// From flattened margins to `held`, in independent standard errors.
pub fn distance(flattened: &[f64], held: &[f64]) -> DVector<f64> {
    let (estimates, root) = flattened.split_at(held.len());
    let gaps = DVector::from_fn(held.len(), |i, _| held[i] - estimates[i]);
    Small::from_column_slice(held.len(), held.len(), root).solve_lower_triangular_unchecked(&gaps)
}

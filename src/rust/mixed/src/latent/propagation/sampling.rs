//! The exact term of a cluster of records, by sequential importance sampling.
//!
//! As in the simulator of Geweke, Hajivassiliou and Keane, each predictor is drawn given the earlier
//! ones and its own record, and the weight is the product of the records' probabilities. A draw
//! has the first four cumulants of that law (Cornish and Fisher 1938).

use super::site::Sited;
use crate::algebra::small::Small;
use crate::latent::normal::log_density;
use proflik_model::Random;

/// The draws in one stratified set.
pub const DRAWS: usize = 8;
/// The mean of the predictors is drawn first, from a logistic law with this scale, whose tails
/// cover the skewed posterior. It takes this share of its loadings, to leave each record some room.
const LEADING_SCALE: f64 = 0.8;
const LEADING_SHARE: f64 = 0.9;
/// What is left of a variance, given the earlier predictors, is rounding below this share of it.
const DETERMINED: f64 = 1e-8;
/// Limits on the quadratic and the cubic part of a draw. An exponential law is within them.
const LARGEST_PARTS: [f64; 2] = [0.4, 0.05];

/// Standard deviates: for each draw, that of the mean with its log weight, then one for each record.
pub struct Draws {
    leading: [(f64, f64); DRAWS],
    normals: Vec<[f64; DRAWS]>,
}

impl Draws {
    /// The means are evenly spaced in probability, and neighbours have opposite deviates.
    pub fn new(records: usize, random: &mut Random) -> Self {
        let first = random.uniform();
        let leading = std::array::from_fn(|k| {
            let p = (first + k as f64) / DRAWS as f64;
            let z = LEADING_SCALE * (p / (1.0 - p)).ln();
            (z, log_density(z) - (p * (1.0 - p) / LEADING_SCALE).ln())
        });
        let opposed = |_| {
            let half: [f64; DRAWS / 2] = std::array::from_fn(|_| random.normal());
            std::array::from_fn(|k| if k % 2 == 0 { half[k / 2] } else { -half[k / 2] })
        };
        Self { leading, normals: (0..records).map(opposed).collect() }
    }
}

pub struct Cluster {
    members: Vec<usize>,
    /// The loadings on the mean, and Cholesky's factor of what that leaves of the covariance.
    leading: Vec<f64>,
    root: Small,
}

impl Cluster {
    /// From its records, and the covariance of their predictors under the sites.
    pub fn new((members, mut root): (Vec<usize>, Small)) -> Self {
        let (variances, spread) = (root.diagonal(), root.sum().max(f64::MIN_POSITIVE).sqrt());
        let leading = root.column_sum() * (LEADING_SHARE / spread);
        root.ger(-1.0, &leading, &leading, 1.0);
        for k in 0..members.len() {
            let is_left = root[(k, k)] > DETERMINED * variances[k];
            let column = root.column(k) * if is_left { root[(k, k)].sqrt().recip() } else { 0.0 };
            root.columns_range_mut(k..).ger(-1.0, &column, &column.rows_range(k..), 1.0);
            root.set_column(k, &column);
        }
        Self { members, leading: leading.data.into(), root }
    }

    pub fn size(&self) -> usize {
        self.members.len()
    }

    /// The mean of their exponentials is that of the product of the records' ratios, each over its
    /// own mean.
    pub fn log_weights(&self, sited: Sited, draws: &Draws) -> [f64; DRAWS] {
        let apart: f64 = self.members.iter().map(|&i| sited.sites[i].log_ratio()).sum();
        std::array::from_fn(|draw| {
            let (mean, mut weight) = draws.leading[draw];
            let mut shifts = Vec::from_iter(self.leading.iter().map(|loading| loading * mean));
            for (k, &record) in self.members.iter().enumerate() {
                let ((law, outcome, site), deviation) = (sited.at(record), self.root[(k, k)]);
                let given = site.conditioned(shifts[k], deviation * deviation);
                let tilted = law.tilted(outcome, given.cavity);
                weight += tilted.log + given.log_of_site;
                if deviation > 0.0 {
                    let (width, [slope, bend, third, fourth]) =
                        (given.cavity.variance, tilted.slopes);
                    let spread = (width * (1.0 + width * bend)).max(f64::MIN_POSITIVE).sqrt();
                    let shape =
                        [third * (width / spread).powi(3), fourth * (width / spread).powi(4)];
                    let drawn = width * (slope - given.pull)
                        + spread * shaped(draws.normals[k][draw], shape);
                    (k + 1..self.size())
                        .for_each(|j| shifts[j] += self.root[(j, k)] * drawn / deviation);
                }
            }
            weight - apart
        })
    }
}

/// From a standard normal deviate, one with the same mean and variance and about this shape.
fn shaped(z: f64, [skewness, kurtosis]: [f64; 2]) -> f64 {
    let parts = [skewness / 6.0, kurtosis / 24.0 - skewness * skewness / 18.0];
    let [second, third] = [0, 1].map(|k| parts[k].max(-LARGEST_PARTS[k]).min(LARGEST_PARTS[k]));
    let first = (1.0 - 2.0 * second * second - 6.0 * third * third).sqrt();
    first * z + second * (z * z - 1.0) + third * z * (z * z - 3.0)
}

//! An autoregressive field whose variance grows as its correlations near 1 becomes a random walk.
//!
//! Where the fixed effects fit the field's mean, the restricted likelihood has a limit there. The
//! sparse equations lose their digits on the way. So past a certain variance, a point stands for the
//! one of that variance whose differences between neighbours are as large.

use super::evaluator::Evaluator;
use crate::algebra::small::Small;

/// That variance, over the semivariance of neighbours or the records' variance if that is less, with
/// one axis and with more. The likelihood is within about its reciprocal of the limit, and rounding
/// grows as its power of the number of axes.
const LARGEST: (f64, f64) = (1e5, 4e4);
/// The semivariance counts as at least this share of the records' variance. A field of the size that
/// this gives loses no digits.
const LEAST_STEP: f64 = 2.5e-4;
/// An axis whose correlation decays faster than this between neighbours is no part of the walk.
const SLOW_DECAY: f64 = 0.1;

impl Evaluator<'_> {
    /// The point that stands for this one, and its derivatives by rows, if those differ.
    pub fn short_of_random_walks(&self, point: &[f64]) -> Option<(Vec<f64>, Small)> {
        let mut found = None;
        for &k in self.centred.iter().filter(|_| self.prepared.plan.needs_inverses()) {
            let (block, placed) = (&self.prepared.blocks[k], &self.prepared.parameters.blocks[k]);
            let (lags, at) = (&block.kernel.field()?.lattice.lags, placed.entries.start);
            let unit = self.response.total[0] / block.weight(0);
            let decays = placed.kernel_entries().zip(lags);
            let fastest = decays.map(|(i, lags)| -point[i].max(0.0).ln() * lags.usual);
            let step = point[at] * fastest.fold(0.0, f64::max);
            let largest = step.max(LEAST_STEP * unit).min(unit)
                * if lags.len() == 1 { LARGEST.0 } else { LARGEST.1 };
            let excess = point[at] / largest;
            let limits =
                placed.kernel_entries().zip(lags.iter().map(|lags| SLOW_DECAY / lags.usual));
            let slow = Vec::from_iter(limits.filter(|&(i, limit)| point[i] > (-limit).exp()));
            if excess <= 1.0 || slow.is_empty() {
                continue;
            }
            let (moved, slopes) = found
                .get_or_insert_with(|| (point.to_vec(), Small::identity(point.len(), point.len())));
            (moved[at], slopes[(at, at)]) = (largest, 0.0);
            for (i, limit) in slow {
                // The decay grows by the excess while it is slow, and joins the others smoothly.
                let decay = -point[i].ln();
                let damping = 1.0 + (excess - 1.0) * decay / limit;
                moved[i] = (-decay * excess / damping).exp();
                slopes[(i, i)] = moved[i] * excess / (point[i] * damping * damping);
                slopes[(i, at)] =
                    -moved[i] * decay * (1.0 - decay / limit) / (largest * damping * damping);
            }
        }
        found
    }
}

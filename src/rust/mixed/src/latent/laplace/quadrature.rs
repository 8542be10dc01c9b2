//! What adaptive Gauss-Hermite quadrature adds to Laplace's approximation, for one term with one
//! column: for each level, the log mean of the likelihood over its second-order expansion.

use super::likelihood::Modes;
use super::rows::{Triple, MEAN};
use super::Laplace;
use crate::latent::normal::normalise;

/// The nodes are spread as if a level's effect had at least this variance on the predictor's scale,
/// so that the slope along that variance keeps its digits.
const LEAST_VARIANCE: f64 = 1e-12;

/// The correction, and its derivatives with the modes held.
pub struct Quadrature {
    pub value: f64,
    pub along_variance: f64,
    /// For each row. The slopes lack the part that comes through each row's own slope, which is the
    /// change in that times `along_slope`.
    pub along_predictors: Vec<Triple>,
    pub along_slope: Vec<f64>,
    pub along_information: Vec<f64>,
}

impl Laplace<'_> {
    pub(super) fn quadrature(&self, modes: &Modes) -> Quadrature {
        let (count, prior) = (self.y.len(), modes.covariances[0][0]);
        let (along_slope, along_information) = (vec![0.0; count], vec![0.0; count]);
        let along_predictors = vec![[0.0; 3]; count];
        let mut total = Quadrature {
            value: 0.0,
            along_variance: 0.0,
            along_predictors,
            along_slope,
            along_information,
        };
        let (rule, mut nodes, mut logs) = (&self.rows.rule, Vec::new(), Vec::new());
        for level in 0..self.by_level.width() {
            let members = || self.by_level.column(level);
            let largest = members().map(|(_, z)| z * z).fold(f64::MIN_POSITIVE, f64::max);
            let left = (1.0
                + prior * members().map(|(i, z)| z * z * modes.rows[i].information).sum::<f64>())
            .recip();
            let variance = (prior * left).max(LEAST_VARIANCE / largest);
            nodes.clear();
            logs.clear();
            for &(node, weight) in rule {
                let mut log = weight.ln();
                for (i, z) in members() {
                    let (shift, centre, mut at) =
                        (z * node * variance.sqrt(), modes.rows[i], modes.predictors(i));
                    at[MEAN] += shift;
                    let row = self.rows.at(i, self.y[i], at);
                    log += row.log
                        - centre.log
                        - shift * (centre.slopes[MEAN] - 0.5 * centre.information * shift);
                    nodes.push((i, shift, row.slopes));
                }
                logs.push(log);
            }
            total.value += normalise(&mut logs);
            let mut along_posterior = 0.0;
            for (share, rows) in
                logs.iter().zip(nodes.chunks(members().count().max(1))).filter(|node| *node.0 > 0.0)
            {
                for &(i, shift, slopes) in rows {
                    let centre = modes.rows[i];
                    (0..3).for_each(|k| {
                        total.along_predictors[i][k] += share * (slopes[k] - centre.slopes[k])
                    });
                    total.along_slope[i] -= share * shift;
                    total.along_information[i] += share * 0.5 * shift * shift;
                    along_posterior += share
                        * shift
                        * (slopes[MEAN] - centre.slopes[MEAN] + centre.information * shift)
                        / (2.0 * variance);
                }
            }
            total.along_variance += along_posterior * left * left;
            members().for_each(|(i, z)| {
                total.along_information[i] -= along_posterior * (variance * z).powi(2)
            });
        }
        total
    }
}

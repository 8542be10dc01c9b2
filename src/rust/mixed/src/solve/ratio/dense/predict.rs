//! Predictions for many traits from one spectrum. With the eigenvectors U outside the span of X,
//! P = U diag(1 / variances) U', so a trait costs two products with U'ZK and no factorisation.

use super::batch::{DenseProblem, Related, CHUNK};
use super::design::Design;
use super::rotation::Rotation;
use crate::algebra::cross_product;
use crate::solve::costs::TRAITS_PER_SPECTRUM;
use crate::solve::ratio::axis::LEAST_RESIDUAL;
use crate::spec::response::patterns;
use faer::linalg::evd::ComputeEigenvectors;
use faer::Mat;
use proflik_model::{watch, Result};

/// Each level's prediction, its error variance, and its variance before any record is seen.
pub type Predicted = [Vec<f64>; 3];

impl DenseProblem<'_> {
    /// `variances` has each trait's genetic and residual ones. `None` if a spectrum would not pay.
    pub fn predictions(&self, variances: &[f64]) -> Result<Option<Vec<Predicted>>> {
        let Related::Matrix(relation) = self.related else { return Ok(None) };
        let (patterns, (rows, count)) = (patterns(self.y), self.y.shape());
        let (size, workers) = (relation.entries.size(), self.resources.workers(rows));
        let doubles = rows as f64 * (7 * rows + 3 * size) as f64 + (3 * size * count) as f64;
        if count < TRAITS_PER_SPECTRUM * patterns.len() || !self.resources.holds(doubles) {
            return Ok(None);
        }
        let mut all = vec![Predicted::default(); count];
        for traits in patterns {
            let records = self.records(traits[0]);
            let design = Design::new(self.x, rows, &records, self.resources)?;
            let yes = ComputeEigenvectors::Yes;
            let rotation = Rotation::new(&relation, &records, &design, true, yes, &workers)?;
            let (values, scale) = (&rotation.eigenvalues.projected, rotation.eigenvalues.scale);
            let related = Mat::from_fn(records.len(), size, |i, level| {
                relation
                    .level(records[i])
                    .map_or(0.0, |record_level| relation.entry(record_level, level))
            });
            let related = workers.run(|par| rotation.rotate(related.as_ref(), par));
            let squared = Mat::from_fn(values.len(), size, |i, level| related[(i, level)].powi(2));
            for chunk in traits.chunks(CHUNK) {
                watch::checkpoint()?;
                let weights = Mat::from_fn(values.len(), chunk.len(), |i, j| {
                    let (genetic, residual) =
                        (variances[2 * chunk[j]], variances[2 * chunk[j] + 1]);
                    let least = LEAST_RESIDUAL * genetic * scale;
                    genetic / (genetic * scale * values[i] + residual).max(least)
                });
                let (estimates, known) = workers.run(|par| {
                    let (residuals, _) = design.residuals(self.y, &records, chunk, par);
                    let mut rotated = rotation.rotate(residuals.as_ref(), par);
                    faer::zip!(&mut rotated, &weights).for_each(|faer::unzip!(z, w)| *z *= w);
                    let estimates = cross_product(related.as_ref(), rotated.as_ref(), par);
                    (estimates, cross_product(squared.as_ref(), weights.as_ref(), par))
                });
                for (j, &member) in chunk.iter().enumerate() {
                    let prior = |level: usize| variances[2 * member] * relation.entry(level, level);
                    let error =
                        |l: usize| (prior(l) - variances[2 * member] * known[(l, j)]).max(0.0);
                    all[member] = [
                        estimates.col_as_slice(j).to_vec(),
                        (0..size).map(error).collect(),
                        (0..size).map(prior).collect(),
                    ];
                }
            }
        }
        Ok(Some(all))
    }
}

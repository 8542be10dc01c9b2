//! Estimates of the fixed effects, and predictions of the random ones, at given parameters.

use super::choice::Job;
use super::evaluator::Evaluator;
use super::groups::Groups;
use super::parameters::to_point;
use super::square::Square;
use super::{Components, Model};
use crate::algebra::add_scaled;
use faer::Mat;
use proflik_model::{watch, Error, Result};

/// Levels projected between two checkpoints.
const CHUNK: usize = 256;

/// One trait's generalised least-squares estimates, for the columns of X that were kept.
pub struct FixedEffects {
    pub columns: Vec<usize>,
    pub estimates: Vec<f64>,
    pub variances: Vec<f64>,
}

/// One trait's best linear unbiased predictions, for all levels of an effect.
pub struct Predictions {
    pub estimates: Vec<f64>,
    /// The prediction error variances, which allow for the estimation of the fixed effects.
    pub errors: Vec<f64>,
    /// The variances before any record is seen.
    pub variances: Vec<f64>,
}

pub(super) struct Solution<'a> {
    pub evaluator: Evaluator<'a>,
    covariances: Vec<Square>,
    projected: Vec<f64>,
    pub coefficients: Vec<f64>,
}

impl<'a> Components<'a> {
    /// A model opened for `fixed_effects`, or for the `predictions` of the effect `whole`.
    pub fn for_estimates(model: Model<'a>, whole: Option<usize>) -> Result<Self> {
        Self::new(Model { reml: true, ..model }, whole, |batch| {
            Job::Predict(whole.map_or(0, |effect| batch.kernels[effect].size()))
        })
    }

    fn solve(&self, member: usize, x: &[f64]) -> Result<Solution<'a>> {
        let mut evaluator = self.evaluator(member)?;
        let point = evaluator.solvable(&to_point(x, self.model.traits()));
        let Some((projected, coefficients)) = evaluator.factorise(&point)? else {
            let message = "The covariance of the records is singular at these parameters.";
            return Err(Error::refused("numerical", message));
        };
        let (projected, covariances) = (projected.to_vec(), evaluator.covariances(&point));
        Ok(Solution { evaluator, covariances, projected, coefficients })
    }

    pub fn fixed_effects(&self, member: usize, x: &[f64]) -> Result<Vec<FixedEffects>> {
        let Solution { mut evaluator, coefficients, .. } = self.solve(member, x)?;
        let prepared = evaluator.prepared.clone();
        let mut all = Vec::new();
        for part in &prepared.layout.parts {
            let (fixed, own) = (&part.fixed, part.columns.clone());
            let full: Vec<usize> = fixed.full_columns().map(|j| own.start + j).collect();
            let covariance = evaluator.solver.fixed_covariance(&full)?;
            let rows = covariance.columns.subrows(own.start, own.len());
            let given = fixed.to_given(&coefficients[own.clone()]);
            all.push(FixedEffects {
                columns: fixed.kept.clone(),
                estimates: fixed.kept.iter().map(|&j| given[j]).collect(),
                variances: fixed.given_variances(&covariance.diagonal[own], rows),
            });
        }
        Ok(all)
    }

    pub fn predictions(
        &self,
        member: usize,
        x: &[f64],
        effect: usize,
        groups: Option<Groups>,
    ) -> Result<Vec<Predictions>> {
        let mut solution = self.solve(member, x)?;
        let errors = match solution.evaluator.solver.prediction_errors(effect)? {
            Some(errors) => errors,
            None => solution.errors_by_projection(effect)?,
        };
        let (prepared, covariance) = (&solution.evaluator.prepared, solution.covariances[effect]);
        let (kernel, parts) = (&prepared.kernels[effect], &prepared.layout.parts);
        let in_given_order = |value: &dyn Fn(usize) -> f64| {
            kernel.places.iter().map(|&level| value(level as usize)).collect()
        };
        let predictions = |own: usize| {
            let estimates = solution.related(effect, own, &solution.projected);
            let variance = |j: usize| covariance[(own, own)] * kernel.diagonal[j];
            let mut predictions = Predictions {
                estimates: in_given_order(&|j| estimates[j]),
                errors: in_given_order(&|j| errors[j][(own, own)].min(variance(j)).max(0.0)),
                variances: in_given_order(&variance),
            };
            if let Some(groups) = groups {
                solution.add_groups(groups, effect, own, &mut predictions)?;
            }
            Ok(predictions)
        };
        (0..parts.len()).map(predictions).collect()
    }
}

impl Solution<'_> {
    /// The covariance of v'y with each level of an effect on the trait `own`.
    pub fn related(&self, effect: usize, own: usize, vector: &[f64]) -> Vec<f64> {
        let kernel = &self.evaluator.prepared.kernels[effect];
        let mut sums = vec![0.0; kernel.size()];
        for (other, part) in self.evaluator.layout().parts.iter().enumerate() {
            let covariance = self.covariances[effect][(own, other)];
            add_scaled(&mut sums, covariance, &part.relate(kernel, vector));
        }
        sums
    }

    /// Diagonals only: the prior variance less c'Pc, for a level's covariance c with the records.
    fn errors_by_projection(&self, effect: usize) -> Result<Vec<Square>> {
        let (prepared, covariance) = (&self.evaluator.prepared, self.covariances[effect]);
        let (kernel, layout) = (&prepared.kernels[effect], &prepared.layout);
        let mut errors: Vec<Square> = kernel.diagonal.iter().map(|&own| covariance * own).collect();
        for (round, errors) in errors.chunks_mut(CHUNK).enumerate() {
            watch::progress("prediction errors", (round * CHUNK) as f64 / kernel.size() as f64)?;
            let traits = layout.traits();
            let mut columns = Mat::zeros(layout.size(), errors.len() * traits);
            for index in 0..errors.len() {
                let level = round * CHUNK + index;
                let related =
                    kernel.times((0..kernel.size()).map(|j| f64::from(j == level)).collect());
                for own in 0..traits {
                    let column = columns.col_as_slice_mut(index * traits + own);
                    for (other, part) in layout.parts.iter().enumerate() {
                        part.spread(kernel, covariance[(own, other)], &related, column);
                    }
                }
            }
            for (j, fit) in self.evaluator.solver.project(&mut columns).iter().enumerate() {
                errors[j / traits][(j % traits, j % traits)] -= fit.quadratic;
            }
        }
        Ok(errors)
    }
}

//! What a model gives at known parameters, on the scale of the user's linear predictor.

use super::evaluator::{Corrected, LatentEvaluator};
use super::likelihood::NODE_TOLERANCE;
use super::margins::Margins;
use super::Latent;
use crate::algebra::add_scaled;
use crate::covariance::Parameters;
use proflik_model::{Error, Result};

/// An estimate of an error needs few digits.
const ERROR_TOLERANCE: f64 = 2e-3;

pub struct Estimates {
    /// The fixed effects that are not parameters, then the thresholds after the first.
    pub coefficients: Vec<f64>,
    /// Their covariance by columns, with the variances taken as known.
    pub covariance: Vec<f64>,
    /// For each record, the value and the weight of the Gaussian record that stands in for it.
    pub working: Vec<f64>,
    pub weights: Vec<f64>,
    /// The entries of the random terms' covariances, which are finite even without a residual.
    pub entries: Vec<f64>,
    pub families: Vec<i32>,
}

impl Latent<'_> {
    pub fn estimates(&self, x: &[f64]) -> Result<Estimates> {
        let failed =
            || Error::refused("numerical", "The fit does not converge at these parameters.");
        let (point, mut evaluator) =
            (self.scaled(x).ok_or_else(failed)?, LatentEvaluator::new(self));
        let solution = evaluator.solve(&point, NODE_TOLERANCE / 100.0)?.ok_or_else(failed)?;
        let Corrected { state, newton, .. } = evaluator.corrected(&solution)?.ok_or_else(failed)?;
        let unit = point.unit;
        let to_given = |basis: &[f64]| {
            let (effects, thresholds) = basis.split_at(state.effects().len());
            let all = self.fixed.to_given(effects).into_iter().chain(thresholds.iter().copied());
            Vec::from_iter(all.map(|coefficient| coefficient / unit))
        };
        let mut basis = [state.effects(), state.thresholds()].concat();
        if self.margins > 0 {
            let margins = Margins::new(&solution.setting, &state, point.variance, newton);
            add_scaled(
                &mut basis,
                1.0,
                &newton.finish(&margins.step_to(&x[x.len() - self.margins..])),
            );
        }
        let column = |j: usize| {
            let pick = Vec::from_iter((0..basis.len()).map(|i| f64::from(i == j)));
            to_given(&newton.finish(&newton.standardise(&pick)))
        };
        let (coefficients, half) = (to_given(&basis), Vec::from_iter((0..basis.len()).map(column)));
        let row = |i: usize| to_given(&Vec::from_iter(half.iter().map(|column| column[i])));
        let (precisions, shifts) = (state.precisions(), state.shifts());
        let places = || self.places.iter().map(|&place| place as usize);
        let entries = Parameters::point(&point.covariances);
        Ok(Estimates {
            covariance: (0..coefficients.len()).flat_map(row).collect(),
            coefficients,
            families: self.families.clone(),
            working: places().map(|i| shifts[i] / (precisions[i] * unit)).collect(),
            weights: places().map(|i| precisions[i] * unit * unit).collect(),
            entries: entries.into_iter().map(|entry| entry / (unit * unit)).collect(),
        })
    }

    /// For each point, two estimates of what its log-likelihood lacks.
    pub fn errors(&self, points: &[Vec<f64>]) -> Result<Vec<f64>> {
        let (mut evaluator, mut all) = (LatentEvaluator::new(self), Vec::new());
        for x in points {
            let found = self.scaled(x).map(|point| evaluator.errors(&point, ERROR_TOLERANCE));
            all.extend(found.transpose()?.unwrap_or([f64::NAN; 2]));
        }
        Ok(all)
    }
}

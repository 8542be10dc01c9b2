//! A case-control sample of distant relatives, by the likelihood of its pairs given the sampling.
//!
//! To first order in their liabilities' correlation, the score of that likelihood is the regression
//! of the products of two people's residuals on their relationship (Golan, Lander and Rosset 2014;
//! Weissbrod, Flint and Rosset 2018). The pairs are not independent, so the deviance is the score
//! statistic, with the score's variance at the variances that are tested.

mod marginal;
mod pairs;

use super::{scale_penalty, Estimates, LEAST_RESIDUAL};
use crate::algebra::dot;
use crate::algebra::small::Small;
use crate::spec::block::Block;
use crate::spec::family::Ascertainment;
use crate::spec::Model;
use marginal::Marginal;
use nalgebra::DVector;
use pairs::PairScore;
use proflik_model::{Batch, Bounds, Error, Likelihood, Result};

pub struct CaseControl {
    marginal: Marginal,
    score: PairScore,
    /// What each variance counts for in the liability's, with the residual's last.
    weights: Vec<f64>,
    /// The columns whose coefficients are parameters, and the inverse of their covariance.
    held: Vec<usize>,
    held_information: Small,
    bounds: Bounds,
}

impl CaseControl {
    /// Each of the model's terms has one variance.
    pub(crate) fn open(model: Model, sampling: Ascertainment) -> Result<Self> {
        let (marginal, blocks) = (Marginal::fit(&model, sampling)?, Block::all(&model, None)?);
        let score = PairScore::new(&blocks[..blocks.len() - 1], &marginal, model.resources)?;
        let held = Vec::from_iter(model.coefficients.iter().map(|&(_, column)| column));
        let held_information = marginal.covariance(&held).try_inverse();
        Ok(Self {
            held_information: held_information.ok_or_else(super::separation)?,
            weights: sampling.weights.to_vec(),
            bounds: model.bounds,
            marginal,
            score,
            held,
        })
    }

    /// The variances in units of the liability's.
    fn shares(&self, x: &[f64]) -> Option<Vec<f64>> {
        let total = Some(dot(&self.weights, x)).filter(|total| total.is_normal())?;
        Some(x[..self.weights.len()].iter().map(|variance| variance / total).collect())
    }

    pub fn estimates(&self, x: &[f64]) -> Result<Estimates> {
        let shares = self
            .shares(x)
            .ok_or_else(|| Error::refused("numerical", "The liability has no variance."))?;
        let (residual, random) = shares.split_last().expect("a residual");
        let (square, Marginal { coefficients, predictors, residuals, slopes, .. }) =
            (residual.max(LEAST_RESIDUAL), &self.marginal);
        let (unit, all) = (square.sqrt(), Vec::from_iter(0..coefficients.len()));
        Ok(Estimates {
            coefficients: coefficients.iter().map(|coefficient| coefficient / unit).collect(),
            covariance: (self.marginal.covariance(&all) / square).data.into(),
            working: (0..slopes.len())
                .map(|i| (predictors[i] + residuals[i] / slopes[i]) / unit)
                .collect(),
            weights: slopes.iter().map(|slope| slope * slope * square).collect(),
            entries: random.iter().map(|share| share / square).collect(),
            families: Vec::new(),
        })
    }
}

struct CaseControlLikelihood<'m> {
    model: &'m CaseControl,
    evaluations: usize,
}

impl CaseControlLikelihood<'_> {
    fn has_free_scale(&self) -> bool {
        !self.model.bounds.is_fixed(self.model.weights.len() - 1)
    }
}

impl Likelihood for CaseControlLikelihood<'_> {
    fn bounds(&self) -> &Bounds {
        &self.model.bounds
    }

    fn may_level_off(&self) -> bool {
        !self.has_free_scale()
    }

    fn start(&mut self) -> Result<Vec<f64>> {
        let CaseControl { weights, held, marginal, bounds, .. } = self.model;
        let mut x = vec![1.0 / weights.len() as f64; weights.len()];
        x.extend(held.iter().map(|&column| marginal.coefficients[column]));
        bounds.clamp(&mut x);
        Ok(x)
    }

    fn value(&mut self, x: &[f64]) -> Result<f64> {
        let CaseControl { score, marginal, held, held_information, .. } = self.model;
        let Some(shares) = self.model.shares(x) else { return Ok(f64::NEG_INFINITY) };
        let ((residual, random), (variances, effects)) =
            (shares.split_last().expect("a residual"), x.split_at(shares.len()));
        let gaps = DVector::from_fn(held.len(), |j, _| {
            effects[j] * residual.sqrt() - marginal.coefficients[held[j]]
        });
        let penalty = if self.has_free_scale() { scale_penalty(variances) } else { 0.0 };
        self.evaluations += 1;
        Ok(-0.5 * (score.statistic(random) + gaps.dot(&(held_information * &gaps))) - penalty)
    }

    fn evaluations(&self) -> usize {
        self.evaluations
    }
}

impl Batch for CaseControl {
    fn count(&self) -> usize {
        1
    }

    fn likelihood(&self, _: usize) -> Result<Box<dyn Likelihood + '_>> {
        Ok(Box::new(CaseControlLikelihood { model: self, evaluations: 0 }))
    }
}

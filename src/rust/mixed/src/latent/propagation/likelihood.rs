//! The profiler's view of a model of liabilities or counts.
//!
//! Its parameters are those of the covariances, the fixed effects that quantities name, and any
//! margins.

use super::estimates::unconverged;
use super::evaluator::LatentEvaluator;
use super::grid::{Grid, GridAxis};
use super::law::Outcome;
use super::margins::distance;
use super::scaled::Scaled;
use super::Latent;
use crate::algebra::small::Small;
use crate::covariance::{Escapes, OfCovariances, Parameters};
use crate::latent::scale_penalty;
use crate::spec::family::Link;
use nalgebra::DVector;
use proflik_model::{Bounds, Likelihood, Result};
use std::collections::HashMap;

/// How far the sites may still move at a node of the grid, and at a point where the profiler takes
/// differences of its own.
pub const NODE_TOLERANCE: f64 = 1e-5;
const POINT_TOLERANCE: f64 = 1e-9;
/// The share of the variance that the random effects have at the start.
const FIRST_SHARE: f64 = 0.3;
/// A count's log starts with at least this variance.
const LEAST_FIRST_VARIANCE: f64 = 0.01;
/// Without a free scale, the grid reaches variances of this many times the link's.
const WIDEST_VARIANCE: f64 = 1e4;
/// With more variances than this, a grid has more nodes than the profiler has points.
const MOST_AXES: usize = 3;

/// Computes the log-likelihood, then any margins with their covariance.
struct Points<'m, 'a> {
    evaluator: LatentEvaluator<'m, 'a>,
    /// With no coefficient held. Under REML it gives the integral, for each covariance that it met.
    freed: Option<LatentEvaluator<'m, 'a>>,
    integrals: HashMap<Vec<u64>, f64>,
}

pub struct LatentLikelihood<'m, 'a> {
    model: &'m Latent<'a>,
    points: Points<'m, 'a>,
    grid: Option<Grid>,
    /// By the parameters other than the margins.
    known: HashMap<Vec<u64>, Vec<f64>>,
    escapes: Escapes,
}

fn key(x: &[f64]) -> Vec<u64> {
    x.iter().map(|value| value.to_bits()).collect()
}

impl Latent<'_> {
    /// The variances that have a share: all that are free, but a liability's own.
    fn shared(&self) -> Vec<usize> {
        let count = self.parameters.count() - usize::from(self.has_free_scale());
        (0..count).filter(|&k| !self.bounds.is_fixed(k)).collect()
    }

    fn grid(&self) -> Option<Grid> {
        let (shared, count) = (self.shared(), self.stack.count());
        let is_plain = self.parameters.are_variances() && self.stack.held.is_empty();
        let size =
            |y: &Outcome| if self.stack.traits[0].link == Link::Log { y.value } else { y.trials };
        let information =
            (self.stack.outcomes.iter().map(size).sum::<f64>() / count as f64).max(1.0);
        let axis = |&k: &usize| {
            let near_zero = information * self.blocks[k].kernel.greatest_eigenvalue()
                / self.blocks[k].weight(0);
            GridAxis::new(
                [near_zero, f64::from(!self.has_free_scale()) * WIDEST_VARIANCE],
                count,
                shared.len(),
            )
        };
        (is_plain && (1..=MOST_AXES).contains(&shared.len()))
            .then(|| Grid::new(shared.iter().map(axis).collect()))
    }

    fn variances_at(&self, shares: &[f64]) -> Vec<f64> {
        let (mut x, mut left) = (self.bounds.lower[..self.parameters.count()].to_vec(), 1.0);
        for (&k, share) in self.shared().iter().zip(shares) {
            (x[k], left) = (share * left / self.blocks[k].weight(0), left * (1.0 - share));
        }
        let total = match self.has_free_scale() {
            true => {
                x[shares.len()] = left;
                x.iter().sum()
            }
            false => left / self.stack.traits[0].link.variance(),
        };
        (0..x.len()).filter(|&k| !self.bounds.is_fixed(k)).for_each(|k| x[k] /= total);
        x
    }

    fn shares_at(&self, x: &[f64]) -> Vec<f64> {
        let mut left = if self.has_free_scale() {
            x[x.len() - 1]
        } else {
            self.stack.traits[0].link.variance()
        };
        let mut shares = Vec::from_iter(self.shared().into_iter().rev().map(|k| {
            let variance = x[k] * self.blocks[k].weight(0);
            left += variance;
            variance / left.max(f64::MIN_POSITIVE)
        }));
        shares.reverse();
        shares
    }

    /// For each trait, about the variance of its linear predictor with the residual.
    fn typical_variances(&self) -> DVector<f64> {
        DVector::from_fn(self.stack.traits.len(), |t, _| match self.stack.traits[t].link {
            _ if self.has_free_scale() => 1.0,
            Link::Identity => self.first_variances[t],
            Link::Log => self.first_variances[t].max(LEAST_FIRST_VARIANCE),
            link if self.stack.traits[t].is_overdispersed => FIRST_SHARE * link.variance(),
            link => link.variance() / (1.0 - FIRST_SHARE),
        })
    }

    fn even_start(&self) -> Vec<f64> {
        let (totals, random) =
            (Small::from_diagonal(&self.typical_variances()), self.blocks.len() - 1);
        let covariances = Vec::from_iter(self.blocks.iter().enumerate().map(|(k, block)| {
            let share = if k == random { 1.0 - FIRST_SHARE } else { FIRST_SHARE / random as f64 };
            block.contributing(&(&totals * share))
        }));
        self.parameters.at_point(&Parameters::point(&covariances))
    }
}

impl Points<'_, '_> {
    fn at(&mut self, x: &[f64], tolerance: f64) -> Result<Vec<f64>> {
        let model = self.evaluator.model;
        let Some(point) = Scaled::new(model, x) else { return Ok(vec![f64::NEG_INFINITY]) };
        let Some(found) = self.evaluator.evaluate(&point, tolerance)? else {
            return Ok(vec![f64::NAN]);
        };
        let mut integral = found.integral;
        if let Some(freed) = self.freed.as_mut().filter(|_| model.prior.is_some()) {
            let variances = &x[..model.parameters.count()];
            if !self.integrals.contains_key(&key(variances)) {
                let point = Scaled { held: Vec::new(), ..point };
                let found = freed.evaluate(&point, tolerance)?;
                self.integrals
                    .insert(key(variances), found.map_or(f64::NAN, |found| found.integral));
            }
            integral = self.integrals[&key(variances)];
        }
        Ok([found.loglik + integral].into_iter().chain(found.margins.flattened()).collect())
    }

    fn at_shares(&mut self, shares: &[f64]) -> Result<Vec<f64>> {
        self.at(&self.evaluator.model.variances_at(shares), NODE_TOLERANCE)
    }
}

impl<'m, 'a> LatentLikelihood<'m, 'a> {
    pub fn new(model: &'m Latent<'a>) -> Self {
        let points = Points {
            evaluator: LatentEvaluator::new(model, &model.design),
            freed: model.freed.as_ref().map(|design| LatentEvaluator::new(model, design)),
            integrals: HashMap::new(),
        };
        Self {
            model,
            points,
            grid: model.grid(),
            known: HashMap::new(),
            escapes: Escapes::default(),
        }
    }

    /// The log-likelihood and the margins, at parameters that leave the margins out.
    fn found(&mut self, x: &[f64]) -> Result<Vec<f64>> {
        let Self { model, points, grid, known, .. } = self;
        if let Some(grid) = grid {
            if let Some(found) =
                grid.at(&model.shares_at(x), &mut |shares| points.at_shares(shares))?
            {
                return Ok(found);
            }
        }
        if !known.contains_key(&key(x)) {
            known.insert(key(x), points.at(x, POINT_TOLERANCE)?);
        }
        Ok(known[&key(x)].clone())
    }

    /// Climbs from node to node, so that the profiler needs few beyond those around the maximum.
    fn best_node(&mut self, x: &[f64]) -> Result<Option<Vec<f64>>> {
        let Self { model, points, grid: Some(grid), .. } = self else { return Ok(None) };
        let shares = grid.axes.iter().zip(model.shares_at(x));
        let mut node = Vec::from_iter(shares.map(|(axis, share)| axis.position(share) as usize));
        let mut compute = |shares: &[f64]| points.at_shares(shares);
        let (mut best, mut has_moved) = (grid.node(&node, &mut compute)?[0], true);
        while std::mem::take(&mut has_moved) {
            for (k, step) in (0..node.len()).flat_map(|k| [(k, -1), (k, 1)]) {
                let cells = grid.axes[k].cells;
                while let Some(index) =
                    node[k].checked_add_signed(step).filter(|&index| index <= cells)
                {
                    let before = std::mem::replace(&mut node[k], index);
                    let value = grid.node(&node, &mut compute)?[0];
                    if value <= best || value.is_nan() {
                        node[k] = before;
                        break;
                    }
                    (best, has_moved) = (value, true);
                }
            }
        }
        Ok(Some(model.variances_at(&grid.shares(&node))))
    }
}

impl OfCovariances for LatentLikelihood<'_, '_> {
    fn parameters(&self) -> &Parameters {
        &self.model.parameters
    }

    fn units(&self, block: usize) -> Vec<f64> {
        let totals = Small::from_diagonal(&self.model.typical_variances());
        self.model.blocks[block].contributing(&totals).diagonal().map(f64::sqrt).data.into()
    }
}

impl Likelihood for LatentLikelihood<'_, '_> {
    fn bounds(&self) -> &Bounds {
        &self.model.bounds
    }

    fn may_level_off(&self) -> bool {
        !self.model.has_free_scale()
            && self.model.stack.traits.iter().any(|of| of.link.has_liability())
    }

    fn start(&mut self) -> Result<Vec<f64>> {
        let (model, mut x) = (self.model, self.model.even_start());
        let (variances, first_margin) = (x.len(), x.len() + model.stack.held.len());
        x.resize(model.bounds.dimension(), 0.0);
        model.bounds.clamp(&mut x);
        let Points { evaluator, freed, .. } = &mut self.points;
        let fitted =
            model.fitted_parameters(freed.as_mut().unwrap_or(evaluator), &x[..variances])?;
        x[variances..first_margin].copy_from_slice(&fitted);
        if let Some(best) =
            self.best_node(&x[..variances])?.filter(|best| best.iter().all(|v| v.is_finite()))
        {
            x[..variances].copy_from_slice(&best);
        }
        model.bounds.clamp(&mut x);
        let found = Some(self.found(&x[..first_margin])?).filter(|found| found[0].is_finite());
        x[first_margin..]
            .copy_from_slice(&found.ok_or_else(unconverged)?[1..=model.records.margins()]);
        Ok(x)
    }

    fn other_starts(&mut self) -> Result<Option<Vec<Vec<f64>>>> {
        Ok(Some(Vec::new()))
    }

    fn escapes(&mut self, x: &[f64]) -> Result<Vec<Vec<f64>>> {
        Escapes::find(self, |likelihood| &mut likelihood.escapes, x)
    }

    fn neighbours(&self, x: &[f64]) -> Vec<Vec<f64>> {
        self.singular_neighbours(x)
    }

    fn value(&mut self, x: &[f64]) -> Result<f64> {
        let (parameters, margins) = x.split_at(x.len() - self.model.records.margins());
        let found = self.found(parameters)?;
        if !found[0].is_finite() {
            return Ok(found[0]);
        }
        let penalty = if self.model.has_free_scale() { scale_penalty(parameters) } else { 0.0 };
        Ok(found[0] - 0.5 * distance(&found[1..], margins).norm_squared() - penalty)
    }

    fn evaluations(&self) -> usize {
        let Points { evaluator, freed, .. } = &self.points;
        freed.iter().chain([evaluator]).map(|evaluator| evaluator.propagation.sweeps).sum()
    }
}

//! The profiler's view of a model of liabilities or counts.
//!
//! Its parameters are those of the covariances, the fixed effects that quantities name, and any
//! margins. A liability has no scale. So where the residual variance is free, which lets it reach
//! 0, a penalty picks the multiple of the variances that sums to 1. No ratio of them feels that.

use super::evaluator::{LatentEvaluator, Scaled};
use super::grid::Grid;
use super::margins::distance;
use super::Latent;
use crate::algebra::small::Small;
use crate::covariance::{Escapes, OfCovariances, Parameters};
use crate::spec::family::Link;
use nalgebra::DVector;
use proflik_model::{Bounds, Error, Likelihood, Result};
use std::collections::HashMap;

/// How far the sites may still move at a node of the grid, and at a point where the profiler takes
/// differences of its own.
pub const NODE_TOLERANCE: f64 = 1e-5;
const POINT_TOLERANCE: f64 = 1e-9;
/// The penalty's curvature, which is like that of a share in a sample of a few thousand.
const SCALE_INFORMATION: f64 = 400.0;
/// Above this log-likelihood every record is predicted.
const CERTAIN: f64 = -0.01;
/// The share of the variance that the random effects have at the start.
const FIRST_SHARE: f64 = 0.3;

pub struct LatentLikelihood<'m, 'a> {
    evaluator: LatentEvaluator<'m, 'a>,
    grid: Option<Grid>,
    /// By the parameters other than the margins.
    points: HashMap<Vec<u64>, Vec<f64>>,
    escapes: Escapes,
}

impl Latent<'_> {
    /// The variance against which shares are taken, where the residual's is not free.
    fn reference(&self) -> f64 {
        if self.records.link == Link::Log {
            1.0
        } else {
            self.unit()
        }
    }

    /// The lone variances, then the residual's, as parts of their sum.
    fn parts(&self, shares: &[f64]) -> Vec<f64> {
        let mut left = 1.0;
        let mut parts = Vec::from_iter(shares.iter().zip(&self.moments).map(|(share, moments)| {
            let part = share * left;
            left -= part;
            part / moments[0]
        }));
        parts.push(left);
        parts
    }

    fn variances_at(&self, shares: &[f64]) -> Vec<f64> {
        let parts = self.parts(shares);
        let total = match self.has_free_scale() {
            true => parts.iter().sum(),
            false => parts[shares.len()] / self.reference(),
        };
        parts.iter().map(|part| part / total).collect()
    }

    fn shares_at(&self, x: &[f64]) -> Vec<f64> {
        let count = self.moments.len();
        let mut left = if self.has_free_scale() { x[count] } else { self.reference() };
        let mut shares = Vec::from_iter((0..count).rev().map(|k| {
            let variance = x[k] * self.moments[k][0];
            left += variance;
            variance / left.max(f64::MIN_POSITIVE)
        }));
        shares.reverse();
        shares
    }

    pub(super) fn scaled(&self, x: &[f64]) -> Option<Scaled> {
        let (variances, rest) = x.split_at(self.parameters.count());
        let covariances = self.parameters.covariances(&self.parameters.to_point(variances));
        Scaled::new(self, covariances, &rest[..self.records.held.width()])
    }
}

impl LatentEvaluator<'_, '_> {
    fn at(&mut self, x: &[f64], tolerance: f64) -> Result<Vec<f64>> {
        match self.model.scaled(x) {
            Some(point) => self.evaluate(&point, tolerance),
            None => Ok(vec![f64::NEG_INFINITY]),
        }
    }

    fn at_shares(&mut self, shares: &[f64]) -> Result<Vec<f64>> {
        self.at(&self.model.variances_at(shares), NODE_TOLERANCE)
    }
}

impl<'m, 'a> LatentLikelihood<'m, 'a> {
    pub fn new(model: &'m Latent<'a>) -> Self {
        let grid = model.axes.clone().map(Grid::new);
        Self {
            evaluator: LatentEvaluator::new(model),
            grid,
            points: HashMap::new(),
            escapes: Escapes::default(),
        }
    }

    /// The log-likelihood and the margins, at parameters that leave the margins out.
    fn found(&mut self, x: &[f64]) -> Result<Vec<f64>> {
        let Self { evaluator, grid, points, .. } = self;
        if let Some(grid) = grid {
            let shares = evaluator.model.shares_at(x);
            if let Some(found) =
                grid.at(&shares, &mut |node_shares| evaluator.at_shares(node_shares))?
            {
                return Ok(found);
            }
        }
        let key = Vec::from_iter(x.iter().map(|value| value.to_bits()));
        if !points.contains_key(&key) {
            points.insert(key.clone(), evaluator.at(x, POINT_TOLERANCE)?);
        }
        Ok(points[&key].clone())
    }

    /// Climbs from node to node, so that the profiler needs few beyond those around the maximum.
    fn best_node(&mut self) -> Result<Option<Vec<f64>>> {
        let Self { evaluator, grid: Some(grid), .. } = self else { return Ok(None) };
        let share = FIRST_SHARE / grid.axes.len() as f64;
        let mut node = Vec::from_iter(grid.axes.iter().map(|axis| axis.position(share) as usize));
        let mut compute = |shares: &[f64]| evaluator.at_shares(shares);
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
        Ok(Some(evaluator.model.variances_at(&grid.shares(&node))))
    }

    fn even_start(&self) -> Vec<f64> {
        let model = self.evaluator.model;
        let total =
            if model.has_free_scale() { 1.0 } else { model.reference() / (1.0 - FIRST_SHARE) };
        let rows: usize = model.moments.iter().map(Small::nrows).sum();
        let variance = |moment: f64| total * FIRST_SHARE / (rows as f64 * moment);
        let diagonal = |moments: &Small| Small::from_diagonal(&moments.diagonal().map(variance));
        let residual = Small::repeat(1, 1, total * (1.0 - FIRST_SHARE));
        let covariances = Vec::from_iter(model.moments.iter().map(diagonal).chain([residual]));
        model.parameters.at_point(&Parameters::point(&covariances))
    }
}

impl OfCovariances for LatentLikelihood<'_, '_> {
    fn parameters(&self) -> &Parameters {
        &self.evaluator.model.parameters
    }

    fn units(&self, block: usize) -> Vec<f64> {
        let model = self.evaluator.model;
        let moments = model.moments.get(block).map_or(DVector::repeat(1, 1.0), Small::diagonal);
        moments.iter().map(|moment| (model.reference() / moment).sqrt()).collect()
    }
}

impl Likelihood for LatentLikelihood<'_, '_> {
    fn bounds(&self) -> &Bounds {
        &self.evaluator.model.bounds
    }

    fn may_level_off(&self) -> bool {
        self.evaluator.model.records.link != Link::Log && !self.evaluator.model.has_free_scale()
    }

    fn start(&mut self) -> Result<Vec<f64>> {
        let (model, mut x) = (self.evaluator.model, self.even_start());
        x.resize(x.len() + model.records.held.width(), 0.0);
        let first_margin = x.len();
        x.resize(first_margin + model.margins, 0.0);
        model.bounds.clamp(&mut x);
        if let Some(best) = self.best_node()?.filter(|best| best.iter().all(|v| v.is_finite())) {
            x[..best.len()].copy_from_slice(&best);
            model.bounds.clamp(&mut x);
        }
        let found = self.found(&x[..first_margin])?;
        if !found[0].is_finite() || found[0] > CERTAIN {
            let message = "The fixed effects have no finite estimates: some combination of them \
                           separates the outcomes. Drop or coarsen the covariate that does.";
            return Err(Error::refused("separation", message));
        }
        x[first_margin..].copy_from_slice(&found[1..=model.margins]);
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
        let model = self.evaluator.model;
        let (parameters, margins) = x.split_at(x.len() - model.margins);
        let total = if model.has_free_scale() { parameters.iter().sum() } else { 1.0 };
        if total <= 0.0 {
            return Ok(f64::NEG_INFINITY);
        }
        let found = self.found(parameters)?;
        if !found[0].is_finite() {
            return Ok(found[0]);
        }
        let penalty = SCALE_INFORMATION * (total - 1.0).powi(2);
        Ok(found[0] - 0.5 * (distance(&found[1..], margins).norm_squared() + penalty))
    }

    fn evaluations(&self) -> usize {
        self.evaluator.propagation.sweeps
    }
}

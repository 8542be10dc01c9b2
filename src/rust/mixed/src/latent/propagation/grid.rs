//! For one free variance: values between the nodes of a fixed grid, each of which is computed when
//! it is first needed. So no value depends on what was asked before.
//!
//! The coordinate is the variance's share of itself and the link's. The nodes are evenly spaced in
//! about its logit, in which a log determinant is analytic far around the real line.

use super::law::Outcome;
use super::points::Points;
use super::Latent;
use crate::algebra::{add_scaled, dot};
use crate::spec::family::Link;
use proflik_model::Result;

/// This spacing gives the log-likelihood of that many records to about 1e-3. The error grows as
/// their number, and as the spacing to the power of the stencil. Fewer records keep that spacing.
const SPACING: (f64, f64) = (0.22, 1e5);
/// The nodes of one polynomial.
const STENCIL: usize = 6;
/// The logit is of the share plus a margin, so that it is finite at the ends.
const WIDEST_MARGIN: f64 = 0.04;
/// Without a free scale, the logit goes on to this many times the link's variance.
const WIDEST_VARIANCE: f64 = 1e4;
/// The weights whose sum with six values is how far, at most, the polynomial through the middle
/// five of them differs from that through all.
const LAST_TERM: [f64; STENCIL] = [-0.012, 0.06, -0.12, 0.12, -0.06, 0.012];
/// A cell is trusted where that is below this, plus this share of the fall across the cell.
const TRUSTED: [f64; 2] = [5e-3, 2e-3];

pub struct Grid<'m, 'a> {
    model: &'m Latent<'a>,
    /// The variance's position among the parameters.
    free: usize,
    /// Below a share of 0, and above 1.
    margins: [f64; 2],
    cells: usize,
}

impl<'m, 'a> Grid<'m, 'a> {
    pub fn new(model: &'m Latent<'a>) -> Option<Self> {
        let (stack, has_free_scale) = (&model.stack, model.has_free_scale());
        let variances = 0..model.parameters.count() - usize::from(has_free_scale);
        let [free] = Vec::from_iter(variances.filter(|&k| !model.bounds.is_fixed(k)))[..] else {
            return None;
        };
        if !model.parameters.are_variances() || !stack.held.is_empty() {
            return None;
        }
        let (block, records) = (&model.blocks[free], stack.count() as f64);
        let size = |y: &Outcome| if stack.traits[0].link == Link::Log { y.value } else { y.trials };
        let information = (stack.outcomes.iter().map(size).sum::<f64>() / records).max(1.0);
        // The likelihood bends within the inverse of these from each end.
        let steepness = [
            information * block.kernel.greatest_eigenvalue() / block.weight(0),
            f64::from(!has_free_scale) * WIDEST_VARIANCE,
        ];
        let margins = steepness.map(|steepness| steepness.recip().min(WIDEST_MARGIN));
        let spacing = SPACING.0 * (SPACING.1 / records).powf((STENCIL as f64).recip()).min(1.0);
        let mut grid = Self { model, free, margins, cells: 1 };
        grid.cells = ((grid.logit(1.0) - grid.logit(0.0)) / spacing).ceil() as usize;
        Some(grid)
    }

    fn logit(&self, share: f64) -> f64 {
        ((share + self.margins[0]) / (1.0 - share + self.margins[1])).ln()
    }

    /// The variance beside which the free one has its share.
    fn rest(&self, x: &[f64]) -> f64 {
        if self.model.has_free_scale() {
            x[x.len() - 1]
        } else {
            self.model.stack.traits[0].link.variance()
        }
    }

    /// Counted in cells.
    fn position(&self, x: &[f64]) -> f64 {
        let variance = x[self.free] * self.model.blocks[self.free].weight(0);
        let share = variance / (variance + self.rest(x)).max(f64::MIN_POSITIVE);
        let [low, logit, high] = [0.0, share, 1.0].map(|at| self.logit(at));
        ((logit - low) / (high - low)).clamp(0.0, 1.0) * self.cells as f64
    }

    fn variances(&self, node: usize) -> Vec<f64> {
        let (low, high) = (self.logit(0.0), self.logit(1.0));
        let odds = (low + (high - low) * node as f64 / self.cells as f64).exp();
        let share = match node % self.cells {
            0 => f64::from(node > 0),
            _ => (odds * (1.0 + self.margins[1]) - self.margins[0]) / (1.0 + odds),
        };
        let variance = share / self.model.blocks[self.free].weight(0);
        if self.model.has_free_scale() {
            return Vec::from([variance, 1.0 - share].map(|part| part / (variance + 1.0 - share)));
        }
        let mut x = self.model.bounds.lower[..self.model.parameters.count()].to_vec();
        x[self.free] = variance * self.rest(&x) / (1.0 - share);
        x
    }

    /// Climbs from node to node, so that the profiler needs few beyond those
    /// around the maximum.
    pub fn best_node(&self, from: &[f64], points: &mut Points) -> Result<Vec<f64>> {
        let mut node = (self.position(from) as usize).min(self.cells - 1);
        let mut best = points.node(&self.variances(node))?[0];
        for direction in [-1, 1] {
            while let Some(next) =
                node.checked_add_signed(direction).filter(|&next| next <= self.cells)
            {
                let value = points.node(&self.variances(next))?[0];
                if value <= best || value.is_nan() {
                    break;
                }
                (node, best) = (next, value);
            }
        }
        Ok(self.variances(node))
    }

    /// `None` where the polynomial cannot be trusted.
    pub fn at(&self, x: &[f64], points: &mut Points) -> Result<Option<Vec<f64>>> {
        let position = self.position(x);
        let cell = position as usize;
        let first = cell.saturating_sub(STENCIL / 2 - 1).min(self.cells + 1 - STENCIL);
        let stencil = if position == cell as f64 { cell..cell + 1 } else { first..first + STENCIL };
        let (mut sum, mut logliks) = (Vec::new(), Vec::new());
        for node in stencil.clone() {
            let values = points.node(&self.variances(node))?;
            if !values[0].is_finite() {
                return Ok(None);
            }
            let others = stencil.clone().filter(|&other| other != node).map(|other| other as f64);
            let weight = others.map(|other| (position - other) / (node as f64 - other)).product();
            sum.resize(values.len(), 0.0);
            add_scaled(&mut sum, weight, &values);
            logliks.push(values[0]);
        }
        let is_trusted = logliks.len() == 1 || {
            let fall = (logliks[cell - first] - logliks[cell - first + 1]).abs();
            dot(&logliks, &LAST_TERM).abs() <= TRUSTED[0] + TRUSTED[1] * fall
        };
        Ok(is_trusted.then_some(sum))
    }
}

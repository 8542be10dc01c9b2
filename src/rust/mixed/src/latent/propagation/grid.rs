//! Values between the nodes of a fixed grid, each of which is computed when it is first needed.
//!
//! A coordinate is a variance's share of itself and those after it. The nodes are evenly spaced in
//! about its logit, in which a log determinant is analytic far around the real line.

use crate::algebra::add_scaled;
use proflik_model::Result;
use std::collections::HashMap;

/// This spacing gives the log-likelihood of that many records to about 1e-3. The error grows as
/// their number, and as the spacing to the power of the stencil.
const SPACING: (f64, f64) = (0.22, 1e5);
/// The widest spacing for one axis, where nodes are few, and for more.
const WIDEST: [f64; 2] = [0.22, 0.55];
/// The nodes of one polynomial.
const STENCIL: usize = 6;
/// The logit is of the share plus a margin, so that it is finite at the ends.
const WIDEST_MARGIN: f64 = 0.04;
/// The weights whose sum with six values is how far, at most, the polynomial through the middle
/// five of them differs from that through all.
const LAST_TERM: [f64; STENCIL] = [-0.012, 0.06, -0.12, 0.12, -0.06, 0.012];
/// A cell is trusted where that is below this, plus this share of the fall across the cell.
const TRUSTED: [f64; 2] = [5e-3, 2e-3];

#[derive(Clone, Copy)]
pub struct GridAxis {
    /// Below 0, and above 1.
    margins: [f64; 2],
    pub cells: usize,
}

impl GridAxis {
    /// The likelihood bends within `1 / steepness` of a share of 0, and of 1.
    pub fn new(steepness: [f64; 2], records: usize, axes: usize) -> Self {
        let spacing = SPACING.0 * (SPACING.1 / records as f64).powf((STENCIL as f64).recip());
        let spacing = spacing.min(WIDEST[usize::from(axes > 1)]);
        let mut axis = Self {
            margins: steepness.map(|steepness| steepness.recip().min(WIDEST_MARGIN)),
            cells: 1,
        };
        axis.cells = ((axis.logit(1.0) - axis.logit(0.0)) / spacing).ceil() as usize;
        axis
    }

    fn logit(&self, share: f64) -> f64 {
        ((share + self.margins[0]) / (1.0 - share + self.margins[1])).ln()
    }

    /// Counted in cells.
    pub fn position(&self, share: f64) -> f64 {
        let [low, logit, high] = [0.0, share, 1.0].map(|at| self.logit(at));
        (logit - low) / (high - low) * self.cells as f64
    }

    pub fn share(&self, node: usize) -> f64 {
        if node == 0 || node == self.cells {
            return f64::from(node > 0);
        }
        let (low, high) = (self.logit(0.0), self.logit(1.0));
        let odds = (low + (high - low) * node as f64 / self.cells as f64).exp();
        (odds * (1.0 + self.margins[1]) - self.margins[0]) / (1.0 + odds)
    }
}

/// Computes the log-likelihood, and any values that go with it, at some shares.
pub type Compute<'c> = &'c mut dyn FnMut(&[f64]) -> Result<Vec<f64>>;

pub struct Grid {
    pub axes: Vec<GridAxis>,
    nodes: HashMap<Vec<usize>, Vec<f64>>,
}

impl Grid {
    pub fn new(axes: Vec<GridAxis>) -> Self {
        Self { axes, nodes: HashMap::new() }
    }

    pub fn shares(&self, node: &[usize]) -> Vec<f64> {
        self.axes.iter().zip(node).map(|(axis, &index)| axis.share(index)).collect()
    }

    pub fn node(&mut self, node: &[usize], compute: Compute) -> Result<&[f64]> {
        if !self.nodes.contains_key(node) {
            self.nodes.insert(node.to_vec(), compute(&self.shares(node))?);
        }
        Ok(&self.nodes[node])
    }

    /// `None` where the polynomial cannot be trusted.
    pub fn at(&mut self, shares: &[f64], compute: Compute) -> Result<Option<Vec<f64>>> {
        self.along(&mut Vec::new(), shares, compute)
    }

    /// Interpolates along the axes after those on which `node` has an index.
    fn along(
        &mut self,
        node: &mut Vec<usize>,
        shares: &[f64],
        compute: Compute,
    ) -> Result<Option<Vec<f64>>> {
        let Some(&axis) = self.axes.get(node.len()) else {
            return Ok(
                Some(self.node(node, compute)?.to_vec()).filter(|values| values[0].is_finite())
            );
        };
        let position = axis.position(shares[node.len()]).clamp(0.0, axis.cells as f64);
        let cell = position as usize;
        let first = cell.saturating_sub(STENCIL / 2 - 1).min(axis.cells + 1 - STENCIL);
        let stencil = if position == cell as f64 { cell..cell + 1 } else { first..first + STENCIL };
        let (mut sum, mut logliks) = (Vec::new(), Vec::new());
        for index in stencil.clone() {
            node.push(index);
            let found = self.along(node, shares, compute)?;
            node.pop();
            let Some(values) = found else { return Ok(None) };
            let others = stencil.clone().filter(|&other| other != index).map(|other| other as f64);
            let weight = others.map(|other| (position - other) / (index as f64 - other)).product();
            sum.resize(values.len(), 0.0);
            add_scaled(&mut sum, weight, &values);
            logliks.push(values[0]);
        }
        let is_trusted = logliks.len() == 1 || {
            let fall = (logliks[cell - first] - logliks[cell - first + 1]).abs();
            let last: f64 =
                logliks.iter().zip(LAST_TERM).map(|(loglik, weight)| loglik * weight).sum();
            last.abs() <= TRUSTED[0] + TRUSTED[1] * fall
        };
        Ok(is_trusted.then_some(sum))
    }
}

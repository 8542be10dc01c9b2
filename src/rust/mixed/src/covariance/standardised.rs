//! The parameters by which loadings and specific variances are fitted, unless some are known.
//!
//! A row has its standard deviation σ, its correlation ρ with its common part, and the angles of that
//! part's direction u among the factors. Its loadings are σρu, and its specific variance σ²(1 - ρ²).
//! Correlations are then smooth where σ is 0, as they are not in the loadings. The parameters are
//! each row's ρ, then each angle of each row, then each row's σ.

use super::products::{EntryFactor, Product, Products};
use proflik_model::Bounds;
use std::f64::consts::PI;

pub struct Standardised {
    rows: usize,
    anchors: Vec<usize>,
    /// They give the loadings by columns, then the specific variances.
    pub products: Products,
}

impl Standardised {
    pub fn new(rows: usize, anchors: &[usize]) -> Self {
        let (factors, mut products) = (anchors.len(), Vec::new());
        for row in 0..rows {
            let deviation = factors * rows + row;
            let mut left = vec![(deviation, EntryFactor::Linear), (row, EntryFactor::Linear)];
            for (entry, angle) in (0..factors).map(|j| (j * rows + row, (j + 1) * rows + row)) {
                let turn = (angle < deviation).then_some((angle, EntryFactor::Cosine));
                products
                    .push(Product { entry, factors: left.iter().copied().chain(turn).collect() });
                left.push((angle, EntryFactor::Sine));
            }
            let factors = vec![(deviation, EntryFactor::Square), (row, EntryFactor::Unexplained)];
            products.push(Product { entry: deviation, factors });
        }
        Self { rows, anchors: anchors.to_vec(), products: Products(products) }
    }

    pub fn count(&self) -> usize {
        (self.anchors.len() + 1) * self.rows
    }

    /// The factor that a row is the anchor of.
    fn anchored(&self, row: usize) -> Option<usize> {
        self.anchors.iter().position(|&anchor| anchor == row)
    }

    /// Of all but the standard deviations.
    pub fn bounds(&self) -> Bounds {
        let limits = |index: usize| match (index / self.rows, self.anchored(index % self.rows)) {
            (0, None) => (-1.0, 1.0),
            (0, Some(_)) => (0.0, 1.0),
            (_, None) => (f64::NEG_INFINITY, f64::INFINITY),
            (angle, Some(factor)) => (0.0, if angle <= factor { PI } else { 0.0 }),
        };
        let (lower, upper) = (0..self.count() - self.rows).map(limits).unzip();
        Bounds { lower, upper }
    }

    /// The parameters of some loadings and specific variances.
    pub fn parameters(&self, values: &[f64]) -> Vec<f64> {
        let (mut x, factors) = (vec![0.0; values.len()], self.anchors.len());
        for row in 0..self.rows {
            let anchored = self.anchored(row);
            let sign = if anchored.is_none() && values[row] < 0.0 { -1.0 } else { 1.0 };
            let last = anchored.unwrap_or(factors - 1);
            let mut later = sign * values[last * self.rows + row];
            for j in (0..last).rev() {
                let loading = sign * values[j * self.rows + row];
                x[(j + 1) * self.rows + row] = later.atan2(loading);
                later = later.hypot(loading);
            }
            let deviation = (later * later + values[factors * self.rows + row]).sqrt();
            x[row] = if deviation > 0.0 { sign * later / deviation } else { 0.0 };
            x[factors * self.rows + row] = deviation;
        }
        x
    }
}

//! The common part ΛΛ' of a factor-analytic covariance. The specific variances are other blocks.
//!
//! Any rotation of Λ gives the same matrix. So each factor has an *anchor*: a row on which it is not
//! negative, and all later factors are 0. A point holds Λ by columns.

use super::singular::{NEIGHBOURING, VANISHED};
use super::standardised::Standardised;
use super::structure::{Labels, Role, Structure};
use crate::algebra::small::{entries, pairs, Small};
use nalgebra::DVector;
use proflik_model::{Bounds, Random};

/// Patterns of loadings that are drawn for each further start, and for a factor that has vanished.
const VARIANTS: usize = 3;
/// A factor has at least this share of the first one's length at a start, since 0 is stationary.
const LEAST_FACTOR: f64 = 0.1;

pub struct Loadings {
    rows: usize,
    anchors: Vec<usize>,
    roles: Vec<Role>,
    standardised: Option<Standardised>,
}

impl Loadings {
    pub fn new(rows: usize, anchors: Vec<usize>, is_standardised: bool) -> Self {
        let roles = anchors.iter().flat_map(|_| (0..rows).map(Role::Loading)).collect();
        let standardised = is_standardised.then(|| Standardised::new(rows, &anchors));
        Self { rows, anchors, roles, standardised }
    }

    /// The rows that hold these loadings best: each factor's largest, given the earlier anchors.
    pub fn best_anchors(&self, x: &[f64]) -> Vec<usize> {
        let (mut left, mut anchors) = (self.matrix(x), Vec::new());
        for _ in &self.anchors {
            let rows = (0..self.rows).rev().filter(|row| !anchors.contains(row));
            let best = rows.max_by(|&a, &b| left.row(a).norm().total_cmp(&left.row(b).norm()));
            anchors.push(best.expect("more rows than factors"));
            if let Some(direction) = left.row(anchors[anchors.len() - 1]).try_normalize(0.0) {
                left -= &left * direction.transpose() * direction;
            }
        }
        anchors
    }

    pub fn rotated(&self, x: &[f64]) -> Vec<f64> {
        self.anchored(self.matrix(x))
    }

    fn matrix(&self, x: &[f64]) -> Small {
        Small::from_column_slice(self.rows, self.anchors.len(), &x[..self.roles.len()])
    }

    fn is_small(&self, x: &[f64], units: &[f64], factor: usize, row: usize) -> bool {
        x[factor * self.rows + row].abs() < VANISHED * units[row]
    }

    fn has_vanished(&self, x: &[f64], units: &[f64], factor: usize) -> bool {
        (0..self.rows).all(|row| self.is_small(x, units, factor, row))
    }

    /// The parameters of any loadings.
    fn anchored(&self, loadings: Small) -> Vec<f64> {
        let mut rotated = &loadings * loadings.select_rows(&self.anchors).transpose().qr().q();
        for (j, mut column) in rotated.column_iter_mut().enumerate() {
            column *= column[self.anchors[j]].signum();
            self.anchors[..j].iter().for_each(|&row| column[row] = 0.0);
        }
        rotated.data.into()
    }
}

impl Structure for Loadings {
    fn rows(&self) -> usize {
        self.rows
    }

    fn roles(&self) -> &[Role] {
        &self.roles
    }

    fn names(&self, labels: &Labels) -> Vec<String> {
        let prefix = |factor: usize| match (&self.standardised, factor) {
            (None, _) => format!("loading{}", factor + 1),
            (Some(_), 0) => "r_common".to_string(),
            (Some(_), _) => format!("angle{factor}"),
        };
        let of_factor =
            |j| labels.variances.iter().map(move |label| format!("{}_{label}", prefix(j)));
        (0..self.anchors.len()).flat_map(of_factor).collect()
    }

    fn standardised(&self) -> Option<&Standardised> {
        self.standardised.as_ref()
    }

    fn bounds(&self) -> Bounds {
        if let Some(standardised) = &self.standardised {
            return standardised.bounds();
        }
        let limits = |index: usize| {
            let anchored = self.anchors.iter().position(|&row| row == index % self.rows);
            match anchored.map(|factor| factor.cmp(&(index / self.rows))) {
                Some(std::cmp::Ordering::Less) => (0.0, 0.0),
                Some(std::cmp::Ordering::Equal) => (0.0, f64::INFINITY),
                _ => (f64::NEG_INFINITY, f64::INFINITY),
            }
        };
        let (lower, upper) = (0..self.roles.len()).map(limits).unzip();
        Bounds { lower, upper }
    }

    fn fill_entries(&self, x: &[f64], filled: &mut [f64]) {
        let product = self.matrix(x) * self.matrix(x).transpose();
        filled.iter_mut().zip(entries(&product)).for_each(|(entry, value)| *entry = value);
    }

    /// The leading principal components.
    fn parameters(&self, covariance: &Small) -> Vec<f64> {
        let parts = covariance.clone().symmetric_eigen();
        let mut order = Vec::from_iter(0..self.rows);
        order.sort_by(|&a, &b| parts.eigenvalues[b].total_cmp(&parts.eigenvalues[a]));
        let least = LEAST_FACTOR.powi(2) * parts.eigenvalues[order[0]];
        self.anchored(Small::from_fn(self.rows, self.anchors.len(), |i, j| {
            parts.eigenvectors[(i, order[j])] * parts.eigenvalues[order[j]].max(least).sqrt()
        }))
    }

    fn jacobian(&self, x: &[f64]) -> Small {
        let mut jacobian = Small::zeros(pairs(self.rows).count(), x.len());
        for (entry, (a, b)) in pairs(self.rows).enumerate() {
            for first in (0..x.len()).step_by(self.rows) {
                jacobian[(entry, first + a)] += x[first + b];
                jacobian[(entry, first + b)] += x[first + a];
            }
        }
        jacobian
    }

    fn rank(&self) -> usize {
        self.anchors.len()
    }

    /// The last factor, which is the weakest, takes other patterns.
    fn variants(&self, x: &[f64]) -> Vec<Vec<f64>> {
        let (mut random, size) = (Random::new(0), self.matrix(x).norm() / (x.len() as f64).sqrt());
        let variant = |_| {
            let mut loadings = self.matrix(x);
            loadings.column_mut(self.rank() - 1).apply(|loading| *loading = size * random.normal());
            self.anchored(loadings)
        };
        (0..VARIANTS).map(variant).collect()
    }

    fn with_new_factor(&self, x: &[f64], units: &[f64], new: &DVector<f64>) -> Option<Vec<f64>> {
        let mut loadings = self.matrix(x);
        let factor = (0..self.rank()).rfind(|&factor| self.has_vanished(x, units, factor))?;
        loadings.set_column(factor, new);
        Some(self.anchored(loadings))
    }

    /// Where a factor is 0 on its anchor, its mirror image is the same model. A row that has no
    /// variance may have any correlation with each factor.
    fn neighbours(&self, x: &[f64], units: &[f64]) -> Vec<Vec<f64>> {
        let (mut random, mut neighbours) = (Random::new(0), Vec::new());
        let is_small = |factor: usize, row: usize| self.is_small(x, units, factor, row);
        for (factor, &anchor) in self.anchors.iter().enumerate().filter(|&(j, &a)| is_small(j, a)) {
            let has_vanished = self.has_vanished(x, units, factor);
            for _ in 0..if has_vanished { VARIANTS } else { 1 } {
                let mut loadings = self.matrix(x);
                for (row, loading) in loadings.column_mut(factor).iter_mut().enumerate() {
                    *loading = match row == anchor {
                        true => NEIGHBOURING * units[row],
                        false if has_vanished => NEIGHBOURING * units[row] * random.normal(),
                        false => -*loading,
                    };
                }
                neighbours.push(self.anchored(loadings));
            }
        }
        let specific = |row: usize| self.roles.len() + row;
        let has_no_variance = |&row: &usize| {
            (0..self.rank()).all(|j| is_small(j, row))
                && x[specific(row)] < (VANISHED * units[row]).powi(2)
        };
        for row in (0..self.rows).filter(has_no_variance) {
            for (factor, sign) in (0..self.rank()).flat_map(|j| [(j, -1.0), (j, 1.0)]) {
                let mut moved = x[..specific(self.rows)].to_vec();
                moved[factor * self.rows + row] = sign * NEIGHBOURING * units[row];
                neighbours.push(moved);
            }
        }
        neighbours
    }
}

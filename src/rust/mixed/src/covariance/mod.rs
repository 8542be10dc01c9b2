//! From the profiler's parameters to covariance matrices, for every likelihood.
//!
//! Each block of a term's covariance has a `Structure`. A *point* lists the blocks' entries in the
//! order of `pairs`. A model's other parameters come after those of its blocks.

mod escapes;
mod faces;
mod log_cholesky;
mod quantity;
mod singular;
mod structure;
#[cfg(test)]
pub(crate) mod tests;
mod unstructured;

pub use escapes::Escapes;
pub use quantity::{at_limits, CovarianceRatio};
pub(crate) use singular::parameter_units;
pub use singular::{EntrySlopes, OfCovariances};
pub use structure::{Labels, Role, Structure};
pub use unstructured::Unstructured;

use crate::algebra::small::{entries, pairs, symmetric, Small};
use std::ops::Range;
use std::sync::Arc;

/// A block's structure, with its positions among the parameters and in a point.
#[derive(Clone)]
pub struct Placed {
    pub structure: Arc<dyn Structure>,
    pub parameters: Range<usize>,
    pub entries: Range<usize>,
}

impl Placed {
    pub fn rows(&self) -> usize {
        self.structure.rows()
    }

    /// Each of its parameters' position and role.
    pub fn roles(&self) -> impl Iterator<Item = (usize, Role)> + '_ {
        self.parameters.clone().zip(self.structure.roles().iter().copied())
    }

    /// Its matrix, at the parameters of the whole model.
    pub fn covariance(&self, x: &[f64]) -> Small {
        let mut entries = vec![0.0; self.entries.len()];
        self.structure.fill_entries(&x[self.parameters.clone()], &mut entries);
        symmetric(self.rows(), &entries)
    }

    /// The parameters of the whole model, with this block's moved to a matrix.
    pub fn moved_to(&self, covariance: &Small, x: &[f64]) -> Vec<f64> {
        let Range { start, end } = self.parameters;
        [&x[..start], &self.structure.parameters(covariance), &x[end..]].concat()
    }
}

#[derive(Clone, Default)]
pub struct Parameters {
    pub blocks: Vec<Placed>,
}

impl Parameters {
    pub fn new(structures: impl IntoIterator<Item = Arc<dyn Structure>>) -> Self {
        let mut all = Self::default();
        for structure in structures {
            let parameters = all.count()..all.count() + structure.roles().len();
            let entries = all.entry_count()..all.entry_count() + pairs(structure.rows()).count();
            all.blocks.push(Placed { structure, parameters, entries });
        }
        all
    }

    pub fn count(&self) -> usize {
        self.blocks.last().map_or(0, |block| block.parameters.end)
    }

    pub fn entry_count(&self) -> usize {
        self.blocks.last().map_or(0, |block| block.entries.end)
    }

    pub fn are_variances(&self) -> bool {
        self.entry_count() == self.blocks.len()
    }

    pub fn roles(&self) -> impl Iterator<Item = (usize, Role)> + '_ {
        self.blocks.iter().flat_map(Placed::roles)
    }

    pub fn to_point(&self, x: &[f64]) -> Vec<f64> {
        let mut point = vec![0.0; self.entry_count()];
        for Placed { structure, parameters, entries } in &self.blocks {
            structure.fill_entries(&x[parameters.clone()], &mut point[entries.clone()]);
        }
        point
    }

    /// What users see: the point, then the model's other parameters.
    pub fn reported(&self, x: &[f64]) -> Vec<f64> {
        let mut reported = self.to_point(x);
        reported.extend(&x[self.count()..]);
        reported
    }

    pub fn at_point(&self, point: &[f64]) -> Vec<f64> {
        let blocks = self.blocks.iter().zip(self.covariances(point));
        blocks.flat_map(|(block, covariance)| block.structure.parameters(&covariance)).collect()
    }

    pub(crate) fn covariances(&self, point: &[f64]) -> Vec<Small> {
        let matrix = |block: &Placed| symmetric(block.rows(), &point[block.entries.clone()]);
        self.blocks.iter().map(matrix).collect()
    }

    pub(crate) fn point(covariances: &[Small]) -> Vec<f64> {
        covariances.iter().flat_map(entries).collect()
    }

    /// The derivatives of the reported values, by row, with respect to all of `x`.
    pub(crate) fn jacobian(&self, x: &[f64]) -> Small {
        let others = x.len() - self.count();
        let mut jacobian = Small::zeros(self.entry_count() + others, x.len());
        for Placed { structure, parameters, entries } in &self.blocks {
            let block = structure.jacobian(&x[parameters.clone()]);
            jacobian.view_range_mut(entries.clone(), parameters.clone()).copy_from(&block);
        }
        jacobian.view_range_mut(self.entry_count().., self.count()..).fill_diagonal(1.0);
        jacobian
    }

    /// As `Structure::curvature`, with respect to all of `x`.
    pub(crate) fn curvature(&self, x: &[f64], score: &[f64]) -> Small {
        let mut curvature = Small::zeros(x.len(), x.len());
        for Placed { structure, parameters, entries } in &self.blocks {
            let block = structure.curvature(&x[parameters.clone()], &score[entries.clone()]);
            curvature.view_range_mut(parameters.clone(), parameters.clone()).copy_from(&block);
        }
        curvature
    }
}

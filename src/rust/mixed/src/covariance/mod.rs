//! From the profiler's parameters to covariance matrices, for every likelihood.
//!
//! Each block of a term's covariance has a `Structure`. A *point* lists the blocks' entries in the
//! order of `pairs`, or the parameters of a block that is not in entries. A model's other parameters come after those of its blocks.

mod absent;
mod escapes;
mod faces;
mod loadings;
mod log_cholesky;
mod patterned;
mod products;
mod quantity;
mod singular;
mod standardised;
mod structure;
#[cfg(test)]
pub(crate) mod tests;
mod unstructured;

pub use absent::Absent;
pub use escapes::Escapes;
pub use loadings::Loadings;
pub use patterned::{Pattern, Patterned};
pub use quantity::{at_limits, CovarianceRatio};
pub(crate) use singular::parameter_units;
pub use singular::{EntrySlopes, OfCovariances};
use standardised::Standardised;
pub use structure::{Labels, Role, Shape, Structure};
pub use unstructured::Unstructured;

use crate::algebra::add_scaled;
use crate::algebra::small::{entries, pairs, slopes_along_entries, symmetric, Small};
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

    pub fn is_in_entries(&self) -> bool {
        self.structure.is_in_entries()
    }

    /// Its matrix, at the parameters of the whole model.
    pub fn covariance(&self, x: &[f64]) -> Small {
        symmetric(self.rows(), &self.entries_at(&x[self.parameters.clone()]))
    }

    fn entries_at(&self, parameters: &[f64]) -> Vec<f64> {
        let mut entries = vec![0.0; pairs(self.rows()).count()];
        self.structure.fill_entries(parameters, &mut entries);
        entries
    }

    /// Its parameters and its places in a point, with any that are standardised together with those.
    fn spans(&self) -> (Range<usize>, Range<usize>) {
        let count =
            self.structure.standardised().map_or(self.parameters.len(), Standardised::count);
        [&self.parameters, &self.entries].map(|all| all.start..all.start + count).into()
    }

    /// The places of its kernel's parameters in a point.
    pub(crate) fn kernel_entries(&self) -> Range<usize> {
        self.entries.end - self.structure.kernel_parameters()..self.entries.end
    }

    /// For each of its places in a point but those: the entries of its matrix that change along it,
    /// each with its derivative.
    pub(crate) fn changes(&self, point: &[f64]) -> Vec<Vec<((usize, usize), f64)>> {
        if self.is_in_entries() {
            return pairs(self.rows()).map(|pair| vec![(pair, 1.0)]).collect();
        }
        let jacobian = self.structure.jacobian(&point[self.entries.clone()]);
        let along = |j: usize| {
            let changes = pairs(self.rows()).zip(jacobian.column(j).into_iter().copied());
            changes.filter(|change| change.1 != 0.0).collect()
        };
        (0..self.kernel_entries().start - self.entries.start).map(along).collect()
    }

    /// The derivatives of the trace of DG along those places.
    pub(crate) fn slopes(&self, point: &[f64], d: &Small) -> Vec<f64> {
        if self.is_in_entries() {
            return slopes_along_entries(d).collect();
        }
        let slope = |&((a, b), change): &((usize, usize), f64)| {
            change * if a == b { d[(a, a)] } else { d[(a, b)] + d[(b, a)] }
        };
        self.changes(point).iter().map(|changes| changes.iter().map(slope).sum()).collect()
    }

    /// For each of its places in a point, the power of the matrix's size that it grows with.
    pub(crate) fn powers(&self) -> impl Iterator<Item = (usize, f64)> + '_ {
        let power =
            |k: usize| if self.is_in_entries() { 1.0 } else { self.structure.roles()[k].power() };
        self.entries.clone().enumerate().map(move |(k, place)| (place, power(k)))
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
            let count = match structure.is_in_entries() {
                true => pairs(structure.rows()).count(),
                false => parameters.len(),
            };
            let entries = all.entry_count()..all.entry_count() + count;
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
        self.entry_count() == self.blocks.len() && self.are_in_entries()
    }

    /// Whether V is linear in a point.
    pub fn are_in_entries(&self) -> bool {
        self.blocks.iter().all(Placed::is_in_entries)
    }

    pub fn roles(&self) -> impl Iterator<Item = (usize, Role)> + '_ {
        self.blocks.iter().flat_map(Placed::roles)
    }

    /// The parameters that lose their effect with a standard deviation.
    pub(crate) fn correlations(&self) -> impl Iterator<Item = usize> + '_ {
        let is_correlation =
            |(_, role): &(usize, Role)| matches!(role, Role::Angle | Role::Correlation);
        let standardised =
            self.blocks.iter().filter(|block| block.structure.standardised().is_some());
        self.roles()
            .filter(is_correlation)
            .chain(standardised.flat_map(Placed::roles))
            .map(|(i, _)| i)
    }

    fn standardised(&self) -> impl Iterator<Item = (&Standardised, (Range<usize>, Range<usize>))> {
        self.blocks
            .iter()
            .filter_map(|block| Some((block.structure.standardised()?, block.spans())))
    }

    pub fn to_point(&self, x: &[f64]) -> Vec<f64> {
        let mut point = vec![0.0; self.entry_count()];
        for Placed { structure, parameters, entries } in &self.blocks {
            let (x, part) = (&x[parameters.clone()], &mut point[entries.clone()]);
            match structure.is_in_entries() {
                true => structure.fill_entries(x, part),
                false => part.copy_from_slice(x),
            }
        }
        for (standardised, (parameters, entries)) in self.standardised() {
            standardised.products.fill_entries(&x[parameters], &mut point[entries]);
        }
        point
    }

    /// What users see: the point, then the model's other parameters.
    pub fn reported(&self, x: &[f64]) -> Vec<f64> {
        let mut reported = self.reporting(self.to_point(x), 1.0);
        reported.extend(&x[self.count()..]);
        reported
    }

    /// The reverse, without other parameters.
    pub fn at_reported(&self, reported: &[f64]) -> Vec<f64> {
        self.at_point(&self.reporting(reported.to_vec(), -1.0))
    }

    fn reporting(&self, mut values: Vec<f64>, sign: f64) -> Vec<f64> {
        self.blocks
            .iter()
            .for_each(|block| block.structure.report(&mut values[block.entries.clone()], sign));
        values
    }

    /// What quantities see: that, then the matrix of each block of several rows that is not in
    /// entries. Loadings include their specific variances, which are the parameters after them.
    pub fn extended(&self, x: &[f64]) -> Vec<f64> {
        let mut values = self.reported(x);
        for block in self.blocks.iter().filter(|block| !block.is_in_entries() && block.rows() > 1) {
            let mut entries = block.entries_at(&values[block.entries.clone()]);
            if block.structure.rank() < block.rows() {
                add_scaled(&mut entries[..block.rows()], 1.0, &values[block.entries.end..]);
            }
            values.extend(entries);
        }
        values
    }

    pub(crate) fn at_point(&self, point: &[f64]) -> Vec<f64> {
        let parameters = |(block, covariance): (&Placed, Small)| match block.is_in_entries() {
            true => block.structure.parameters(&covariance),
            false => point[block.entries.clone()].to_vec(),
        };
        let mut x =
            Vec::from_iter(self.blocks.iter().zip(self.covariances(point)).flat_map(parameters));
        for (standardised, (parameters, entries)) in self.standardised() {
            x[parameters].copy_from_slice(&standardised.parameters(&point[entries]));
        }
        x
    }

    pub(crate) fn covariances(&self, point: &[f64]) -> Vec<Small> {
        let matrix = |block: &Placed| match (&point[block.entries.clone()], block.is_in_entries()) {
            (entries, true) => symmetric(block.rows(), entries),
            (parameters, false) => symmetric(block.rows(), &block.entries_at(parameters)),
        };
        self.blocks.iter().map(matrix).collect()
    }

    /// The point of these matrices. A block that is not in entries keeps its part of the point
    /// `kept`, or without one takes parameters near its matrix.
    pub(crate) fn point_of(&self, covariances: &[Small], kept: Option<&[f64]>) -> Vec<f64> {
        let part = |(block, covariance): (&Placed, &Small)| match kept {
            _ if block.is_in_entries() => entries(covariance).collect(),
            Some(kept) => kept[block.entries.clone()].to_vec(),
            None => block.structure.parameters(covariance),
        };
        self.blocks.iter().zip(covariances).flat_map(part).collect()
    }

    /// The same for blocks that are all in entries.
    pub(crate) fn point(covariances: &[Small]) -> Vec<f64> {
        covariances.iter().flat_map(entries).collect()
    }

    /// The derivatives of the reported values, by row, with respect to all of `x`.
    pub(crate) fn jacobian(&self, x: &[f64]) -> Small {
        let others = x.len() - self.count();
        let mut jacobian = Small::zeros(self.entry_count() + others, x.len());
        for Placed { structure, parameters, entries } in &self.blocks {
            let block = match structure.is_in_entries() {
                true => structure.jacobian(&x[parameters.clone()]),
                false => Small::identity(entries.len(), entries.len()),
            };
            jacobian.view_range_mut(entries.clone(), parameters.clone()).copy_from(&block);
        }
        for (standardised, (parameters, entries)) in self.standardised() {
            let block = standardised.products.jacobian(&x[parameters.clone()]);
            jacobian.view_range_mut(entries, parameters).copy_from(&block);
        }
        jacobian.view_range_mut(self.entry_count().., self.count()..).fill_diagonal(1.0);
        jacobian
    }

    /// As `Structure::curvature`, with respect to all of `x`.
    pub(crate) fn curvature(&self, x: &[f64], score: &[f64]) -> Small {
        let mut curvature = Small::zeros(x.len(), x.len());
        for Placed { structure, parameters, entries } in
            self.blocks.iter().filter(|b| b.is_in_entries())
        {
            let block = structure.curvature(&x[parameters.clone()], &score[entries.clone()]);
            curvature.view_range_mut(parameters.clone(), parameters.clone()).copy_from(&block);
        }
        for (standardised, (parameters, entries)) in self.standardised() {
            let block = standardised.products.curvature(&x[parameters.clone()], &score[entries]);
            curvature.view_range_mut(parameters.clone(), parameters).copy_from(&block);
        }
        curvature
    }
}

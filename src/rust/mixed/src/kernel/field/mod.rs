//! Kernels that have parameters: a *field* of correlated values at positions in space or time.
//!
//! The positions fall into independent *patches*, such as sites or subjects. Within a patch the
//! kernel is a product of one correlation matrix for each axis, over all combinations of the axes'
//! points. So an empty plot is a level without records, and the inverse stays sparse.

mod axis;
mod lattice;
mod matern;
#[cfg(test)]
mod tests;

pub use lattice::{Axis, Lattice, Law, Locations};

use crate::algebra::dot;
use crate::algebra::sparse::Sparse;
use axis::AxisMatrix;
use lattice::Patch;
use std::ops::Range;
use std::sync::Arc;

/// A field's kernel at some parameters: one for each axis, then one for each covariate.
///
/// With `along`, a method gives the derivative of its result along that parameter.
pub struct Field {
    pub lattice: Arc<Lattice>,
    parameters: Vec<f64>,
    /// For each patch and axis.
    matrices: Vec<Vec<AxisMatrix>>,
}

impl Field {
    /// With `is_centred`, the likelihood is blind to a constant within each patch.
    pub fn new(lattice: Arc<Lattice>, parameters: &[f64], is_centred: bool) -> Self {
        let is_centred = is_centred && lattice.axes.len() == 1;
        let of_patch = |patch: &Patch| {
            let axes = lattice.axes.iter().zip(&patch.points).zip(parameters);
            axes.map(|((axis, points), &value)| {
                AxisMatrix::new(axis.law, points, value, is_centred)
            })
            .collect()
        };
        let matrices = lattice.patches.iter().map(of_patch).collect();
        Self { parameters: parameters.to_vec(), matrices, lattice }
    }

    pub fn parameter_count(&self) -> usize {
        self.parameters.len()
    }

    fn patches(&self) -> impl Iterator<Item = (&Patch, &[AxisMatrix])> {
        self.lattice.patches.iter().zip(self.matrices.iter().map(Vec::as_slice))
    }

    fn variance(&self, patch: &Patch) -> f64 {
        dot(&patch.covariates, &self.parameters[self.lattice.axes.len()..]).exp()
    }

    /// The covariate whose coefficient a derivative is taken along.
    fn covariate(&self, patch: &Patch, along: Option<usize>) -> Option<f64> {
        Some(patch.covariates[along?.checked_sub(self.lattice.axes.len())?])
    }

    pub fn diagonal(&self) -> Vec<f64> {
        let of_patch = |(patch, axes): (&Patch, &[AxisMatrix])| {
            let entry =
                self.variance(patch) * axes.iter().map(AxisMatrix::diagonal).product::<f64>();
            std::iter::repeat_n(entry, patch.levels.len())
        };
        self.patches().flat_map(of_patch).collect()
    }

    pub fn times(&self, mut vector: Vec<f64>, along: Option<usize>) -> Vec<f64> {
        for (patch, matrices) in self.patches() {
            let factor = self.variance(patch) * self.covariate(patch, along).unwrap_or(1.0);
            patch.map_lines(&mut vector, factor, |axis, line| {
                matrices[axis].multiply(line, along == Some(axis))
            });
        }
        vector
    }

    /// Values with this covariance, from a normal deviate for each level.
    pub fn draw(&self, normals: &[f64]) -> Vec<f64> {
        let mut values = normals.to_vec();
        for (patch, matrices) in self.patches() {
            let deviation = self.variance(patch).sqrt();
            patch.map_lines(&mut values, deviation, |axis, line| matrices[axis].correlate(line));
        }
        values
    }

    /// Fills columns of the kernel among some `locations`, each from its diagonal down. `column`
    /// gives the part of `values` that each has.
    pub fn fill(
        &self,
        along: Option<usize>,
        locations: &Locations,
        values: &mut [f64],
        column: impl Fn(usize) -> Range<usize>,
    ) {
        let patches = Vec::from_iter(self.patches().map(|(patch, matrices)| {
            let dense = matrices.iter().enumerate().map(|(k, axis)| axis.dense(along == Some(k)));
            (
                self.variance(patch) * self.covariate(patch, along).unwrap_or(1.0),
                Vec::from_iter(dense),
            )
        }));
        for (j, patch) in locations.patches.iter().enumerate() {
            let Some((factor, axes)) = patch.map(|patch| &patches[patch]) else { continue };
            let (values, rows) = (&mut values[column(j)], &locations.patches[j..]);
            values
                .iter_mut()
                .zip(rows)
                .for_each(|(value, row)| *value = factor * f64::from(row == patch));
            for (axis, places) in axes.iter().zip(&locations.places) {
                let entries = &axis.as_slice()[places[j] * axis.nrows()..][..axis.nrows()];
                let pairs = values.iter_mut().zip(&places[j..]);
                // A place beyond these entries is in another patch, whose value is 0.
                pairs.for_each(|(value, &i)| *value *= entries.get(i).unwrap_or(&0.0));
            }
        }
    }

    /// The rest is for a lattice that `has_sparse_inverse`. The pattern is the same at all parameters.
    pub fn precision(&self, along: Option<usize>) -> Sparse {
        let (mut patches, size) = (self.patches().peekable(), self.lattice.size());
        let (mut entries, mut next) = (Vec::new(), Vec::new());
        Sparse::build(size, size, |level, column| {
            patches.next_if(|(patch, _)| patch.levels.end <= level);
            let (patch, matrices) = *patches.peek().expect("a patch for each level");
            let factor = self.covariate(patch, along).map_or(1.0, |value| -value);
            entries.clear();
            entries.push((patch.levels.start, factor / self.variance(patch)));
            for (k, (stride, place)) in patch.places(level).enumerate() {
                next.clear();
                for (other, value) in matrices[k].inverse_column(place, along == Some(k)) {
                    next.extend(
                        entries.iter().map(|(i, entry)| (i + other * stride, entry * value)),
                    );
                }
                std::mem::swap(&mut entries, &mut next);
            }
            column.add_all(entries.iter().copied());
        })
    }

    pub fn log_det(&self, along: Option<usize>) -> f64 {
        let per_level = |patch: &Patch, matrices: &[AxisMatrix]| match along {
            None => {
                let axes = matrices.iter().map(|axis| axis.mean_log_det(false));
                self.variance(patch).ln() + axes.sum::<f64>()
            }
            Some(k) => {
                self.covariate(patch, along).unwrap_or_else(|| matrices[k].mean_log_det(true))
            }
        };
        self.patches().map(|(patch, axes)| patch.levels.len() as f64 * per_level(patch, axes)).sum()
    }

    /// A lower bound of the eigenvalues, at any parameters.
    pub fn least_eigenvalue(&self, parameters: &[f64]) -> f64 {
        let (correlations, coefficients) = parameters.split_at(self.lattice.axes.len());
        let variances = self.lattice.patches.iter().map(|p| dot(&p.covariates, coefficients).exp());
        let axes = correlations.iter().zip(&self.lattice.lags).map(|(&rho, lags)| lags.gap(rho));
        axes.map(|gap| gap / (2.0 - gap)).product::<f64>() * variances.fold(f64::INFINITY, f64::min)
    }
}

//! The numerical Cholesky factorisation.

use super::structure::{Places, Supernode};
use super::FactorStructure;
use crate::algebra::{add_scaled, compensated_sum};
use crate::resources::Workers;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{
    cholesky_in_place, cholesky_in_place_scratch, LltRegularization,
};
use faer::linalg::matmul::matmul;
use faer::linalg::triangular_solve::solve_lower_triangular_in_place;
use faer::prelude::{Reborrow, ReborrowMut};
use faer::{Accum, Mat, MatMut, MatRef, Par};
use proflik_model::Result;

/// The pivot given to a dropped column. It is so large that the column has no effect on the rest.
const DROPPED: f64 = 1e100;
const ROUGH: f64 = 1e-13;

#[derive(Clone, Copy, PartialEq)]
pub enum Pivots {
    Positive,
    /// A column whose pivot is no more than this depends on earlier ones, and is dropped.
    DropBelow(f64),
}

/// The lower triangle of a matrix, which `factorise` replaces by its Cholesky factor.
#[derive(Default)]
pub struct Factor {
    pub values: Vec<f64>,
    /// Whether some pivot was so small a share of its diagonal entry as to be mostly rounding.
    pub rough: bool,
}

impl Factor {
    /// The factor of a small dense matrix, if that is positive definite.
    pub fn of_dense(matrix: &Mat<f64>) -> Result<Option<(FactorStructure, Self)>> {
        let (structure, mut factor) = (FactorStructure::blocks([matrix.ncols()]), Self::default());
        factor.clear(&structure);
        for j in 0..matrix.ncols() {
            factor.values[structure.column(j).0].copy_from_slice(&matrix.col_as_slice(j)[j..]);
        }
        let definite = factor.factorise(&structure, Pivots::Positive, &Workers::new(1))?;
        Ok(definite.then_some((structure, factor)))
    }

    pub fn clear(&mut self, structure: &FactorStructure) {
        self.values.clear();
        self.values.resize(structure.length(), 0.0);
    }

    /// Whether the matrix was positive definite.
    pub fn factorise(
        &mut self,
        structure: &FactorStructure,
        pivots: Pivots,
        workers: &Workers,
    ) -> Result<bool> {
        let diagonal: Vec<f64> =
            (0..structure.size()).map(|j| self.values[structure.diagonal(j)]).collect();
        let (mut scratch, mut update) = (Places::default(), Vec::new());
        for (index, node) in structure.supernodes().iter().enumerate() {
            let (done, panel) = self.values[..node.values().end].split_at_mut(node.values().start);
            structure.for_each_source(index, &mut scratch, |source, span, places| {
                let values = &done[source.values()];
                let mut subtract = |j: usize, factor: f64, values: &[f64]| {
                    let column = &mut panel[places[j] * node.height..][..node.height];
                    places[j..]
                        .iter()
                        .zip(values)
                        .for_each(|(&i, value)| column[i] -= factor * value);
                };
                if source.is_small() {
                    for source_column in values
                        .chunks_exact(source.height)
                        .map(|source_column| &source_column[span.start..])
                    {
                        (0..span.len())
                            .for_each(|j| subtract(j, source_column[j], &source_column[j..]));
                    }
                    return;
                }
                let rows = source.view(values).get(span.start.., ..);
                let (columns, size) = (rows.get(..span.len(), ..), places.len() * span.len());
                update.resize(update.len().max(size), 0.0);
                let product = MatMut::from_column_major_slice_mut(
                    &mut update[..size],
                    places.len(),
                    span.len(),
                );
                run(source, workers, |par| {
                    matmul(product, Accum::Replace, rows, columns.transpose(), 1.0, par)
                });
                (0..span.len()).for_each(|j| subtract(j, 1.0, &update[j * places.len() + j..]));
            })?;
            let definite = match node.is_small() {
                true => factorise_small(node, panel, pivots),
                false => run(node, workers, |par| factorise_blocked(node, panel, pivots, par)),
            };
            if !definite {
                return Ok(false);
            }
        }
        self.rough = (0..).zip(diagonal).any(|(j, entry)| self.pivot(structure, j) < ROUGH * entry);
        Ok(true)
    }

    /// The variance that is left in a column, given the earlier ones.
    fn pivot(&self, structure: &FactorStructure, column: usize) -> f64 {
        self.values[structure.diagonal(column)].powi(2)
    }

    pub fn is_dropped(&self, structure: &FactorStructure, column: usize) -> bool {
        self.pivot(structure, column) > 0.5 * DROPPED
    }

    /// The log determinant of the first `count` rows and columns.
    pub fn log_det(&self, structure: &FactorStructure, count: usize) -> f64 {
        compensated_sum((0..count).map(|column| self.pivot(structure, column).ln()))
    }
}

impl Supernode {
    pub(super) fn view<'a>(&self, panel: &'a [f64]) -> MatRef<'a, f64> {
        MatRef::from_column_major_slice(panel, self.height, self.width)
    }

    pub fn view_mut<'a>(&self, panel: &'a mut [f64]) -> MatMut<'a, f64> {
        MatMut::from_column_major_slice_mut(panel, self.height, self.width)
    }
}

pub(super) fn run<T: Send>(
    node: &Supernode,
    workers: &Workers,
    step: impl FnOnce(Par) -> T + Send,
) -> T {
    if node.is_large() {
        workers.run(step)
    } else {
        step(Par::Seq)
    }
}

fn factorise_small(node: &Supernode, panel: &mut [f64], pivots: Pivots) -> bool {
    for j in 0..node.width {
        let (earlier, rest) = panel.split_at_mut(j * node.height);
        let column = &mut rest[j..node.height];
        for source in earlier.chunks_exact(node.height) {
            add_scaled(column, -source[j], &source[j..]);
        }
        if matches!(pivots, Pivots::DropBelow(least) if column[0] <= least) {
            column[0] = DROPPED;
        }
        if !(column[0] > 0.0 && column[0].is_finite()) {
            return false;
        }
        let scale = column[0].sqrt().recip();
        column.iter_mut().for_each(|value| *value *= scale);
    }
    true
}

fn factorise_blocked(node: &Supernode, panel: &mut [f64], pivots: Pivots, par: Par) -> bool {
    let (mut top, below) = node.view_mut(panel).split_at_row_mut(node.width);
    let regularisation = match pivots {
        Pivots::Positive => LltRegularization::default(),
        Pivots::DropBelow(least) => LltRegularization {
            dynamic_regularization_delta: DROPPED,
            dynamic_regularization_epsilon: least,
        },
    };
    let scratch = cholesky_in_place_scratch::<f64>(node.width, Par::Seq, Default::default());
    let mut buffer = MemBuffer::new(scratch);
    let stack = MemStack::new(&mut buffer);
    let definite =
        cholesky_in_place(top.rb_mut(), regularisation, Par::Seq, stack, Default::default())
            .is_ok();
    // In a dropped column, faer leaves the old diagonal entry over the root of the new pivot.
    if let Pivots::DropBelow(least) = pivots {
        let diagonal = top.rb_mut().diagonal_mut().column_vector_mut().iter_mut();
        diagonal
            .filter(|pivot| **pivot * **pivot <= least)
            .for_each(|pivot| *pivot = DROPPED.sqrt());
    }
    if definite {
        solve_lower_triangular_in_place(top.rb(), below.transpose_mut(), par);
    }
    definite
}

//! Solving with a Cholesky factor.

use super::factor::run;
use super::structure::Supernode;
use super::{Factor, FactorStructure};
use crate::algebra::add_scaled;
use crate::resources::Workers;
use faer::linalg::matmul::matmul;
use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place, solve_upper_triangular_in_place,
};
use faer::prelude::{Reborrow, ReborrowMut};
use faer::{Accum, Mat, MatMut, MatRef};

impl Factor {
    /// Replaces each column of `sides` by the solution for it.
    pub fn solve(&self, structure: &FactorStructure, sides: &mut Mat<f64>, workers: &Workers) {
        self.forward(structure, sides, workers);
        self.backward(structure, sides, workers);
    }

    /// Multiplies by the inverse of the factor.
    pub fn forward(&self, structure: &FactorStructure, sides: &mut Mat<f64>, workers: &Workers) {
        let (size, count) = (sides.nrows(), sides.ncols());
        // Each row's values lie together, so that one entry of the factor serves all sides at once.
        let mut by_row = vec![0.0; size * count];
        MatMut::from_row_major_slice_mut(&mut by_row, size, count).copy_from(&*sides);
        for node in structure.supernodes().iter().filter(|_| count > 0) {
            let (panel, rows) = (&self.values[node.values()], structure.rows(node));
            if is_light(node) {
                match count {
                    1 => eliminate(node, panel, rows, &mut by_row, 1),
                    _ => eliminate(node, panel, rows, &mut by_row, count),
                }
                continue;
            }
            let (top, below) = node.view(panel).split_at_row(node.width);
            let mut update = Mat::zeros(count, below.nrows());
            let part = &mut by_row[node.first * count..][..node.width * count];
            let mut node_sides = MatMut::from_row_major_slice_mut(part, node.width, count);
            run(node, workers, |par| {
                solve_lower_triangular_in_place(top, node_sides.rb_mut(), par);
                matmul(update.transpose_mut(), Accum::Replace, below, node_sides.rb(), 1.0, par);
            });
            for (k, &i) in structure.below(node).iter().enumerate() {
                add_scaled(
                    &mut by_row[i as usize * count..][..count],
                    -1.0,
                    update.col_as_slice(k),
                );
            }
        }
        sides.copy_from(MatRef::from_row_major_slice(&by_row, size, count));
    }

    /// Multiplies by the inverse of the factor's transpose.
    pub fn backward(&self, structure: &FactorStructure, sides: &mut Mat<f64>, workers: &Workers) {
        for node in structure.supernodes().iter().rev() {
            let (panel, rows) = (&self.values[node.values()], structure.rows(node));
            if is_light(node) {
                for side in 0..sides.ncols() {
                    let x = sides.col_as_slice_mut(side);
                    for (j, column) in panel.chunks_exact(node.height).enumerate().rev() {
                        let rest = rows[j + 1..].iter().zip(&column[j + 1..]).rev();
                        let known: f64 = rest.map(|(&i, value)| value * x[i as usize]).sum();
                        x[node.first + j] = (x[node.first + j] - known) * column[j].recip();
                    }
                }
                continue;
            }
            let (top, below) = node.view(panel).split_at_row(node.width);
            let rows = structure.below(node);
            let known =
                Mat::from_fn(rows.len(), sides.ncols(), |i, j| sides[(rows[i] as usize, j)]);
            let mut node_sides = sides.subrows_mut(node.first, node.width);
            run(node, workers, |par| {
                matmul(node_sides.rb_mut(), Accum::Add, below.transpose(), &known, -1.0, par);
                solve_upper_triangular_in_place(top.transpose(), node_sides, par);
            });
        }
    }
}

/// One light supernode's part of a forward solution. Inlining gives a single side its own loops.
#[inline(always)]
fn eliminate(node: &Supernode, panel: &[f64], rows: &[u32], by_row: &mut [f64], count: usize) {
    for (j, column) in panel.chunks_exact(node.height).enumerate() {
        let next = node.first + j + 1;
        let (solved, later) = by_row[(next - 1) * count..].split_at_mut(count);
        // The reciprocal need not wait for the earlier columns, as a quotient would.
        let scale = column[j].recip();
        solved.iter_mut().for_each(|value| *value *= scale);
        for (&i, entry) in rows[j + 1..].iter().zip(&column[j + 1..]) {
            add_scaled(&mut later[(i as usize - next) * count..][..count], -entry, solved);
        }
    }
}

fn is_light(node: &Supernode) -> bool {
    node.width < 16
}

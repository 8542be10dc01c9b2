//! Solving with a Cholesky factor.

use super::factor::run;
use super::structure::Supernode;
use super::{Factor, FactorStructure};
use crate::resources::Workers;
use faer::linalg::matmul::matmul;
use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place, solve_upper_triangular_in_place,
};
use faer::prelude::{Reborrow, ReborrowMut};
use faer::{Accum, Mat};

impl Factor {
    /// Replaces each column of `sides` by the solution for it.
    pub fn solve(&self, structure: &FactorStructure, sides: &mut Mat<f64>, workers: &Workers) {
        self.forward(structure, sides, workers);
        self.backward(structure, sides, workers);
    }

    /// Multiplies by the inverse of the factor.
    pub fn forward(&self, structure: &FactorStructure, sides: &mut Mat<f64>, workers: &Workers) {
        for node in structure.supernodes() {
            let (panel, rows) = (&self.values[node.values()], structure.rows(node));
            if is_light(node) {
                for side in 0..sides.ncols() {
                    let x = sides.col_as_slice_mut(side);
                    for (j, column) in panel.chunks_exact(node.height).enumerate() {
                        // The reciprocal need not wait for the earlier columns, as a quotient would.
                        let solved = x[node.first + j] * column[j].recip();
                        x[node.first + j] = solved;
                        let rest = rows[j + 1..].iter().zip(&column[j + 1..]);
                        rest.for_each(|(&i, value)| x[i as usize] -= value * solved);
                    }
                }
                continue;
            }
            let (top, below) = node.view(panel).split_at_row(node.width);
            let mut update = Mat::zeros(below.nrows(), sides.ncols());
            let mut node_sides = sides.subrows_mut(node.first, node.width);
            run(node, workers, |par| {
                solve_lower_triangular_in_place(top, node_sides.rb_mut(), par);
                matmul(&mut update, Accum::Replace, below, node_sides.rb(), 1.0, par);
            });
            for side in 0..sides.ncols() {
                let x = sides.col_as_slice_mut(side);
                let updates = structure.below(node).iter().zip(update.col_as_slice(side));
                updates.for_each(|(&i, value)| x[i as usize] -= value);
            }
        }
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

fn is_light(node: &Supernode) -> bool {
    node.width < 16
}

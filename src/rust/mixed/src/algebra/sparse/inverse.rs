//! The entries of the inverse that lie in the factor's pattern (Takahashi's recurrence).

use super::factor::run;
use super::structure::{Places, Supernode};
use super::{Factor, FactorStructure};
use crate::algebra::{add_scaled, dot};
use crate::resources::Workers;
use faer::linalg::matmul::matmul;
use faer::linalg::triangular_inverse::invert_lower_triangular;
use faer::prelude::{Reborrow, ReborrowMut};
use faer::{Accum, Mat, MatMut, MatRef, Par};
use proflik_model::Result;

impl Factor {
    /// Writes the selected inverse of the first `count` rows and columns in the factor's layout,
    /// with zeros for the rest. No supernode may straddle `count`.
    pub fn selected_inverse(
        &self,
        structure: &FactorStructure,
        count: usize,
        inverse: &mut Vec<f64>,
        workers: &Workers,
    ) -> Result<()> {
        inverse.clear();
        inverse.resize(structure.length(), 0.0);
        let (mut scratch, mut gathered) = (Places::default(), Vec::new());
        let nodes = structure.supernodes().iter().enumerate().rev();
        for (index, node) in nodes.skip_while(|(_, node)| node.first >= count) {
            // By now the panel's lower part is the inverse among its rows times the factor's.
            let (earlier, panel) = inverse[..node.values().end].split_at_mut(node.values().start);
            let factor = &self.values[node.values()];
            match node.is_small() {
                true => finish_small(node, panel, factor),
                false => run(node, workers, |par| finish_blocked(node, panel, factor, par)),
            }
            structure.for_each_source(index, &mut scratch, |source, span, places| {
                let (product, factor) =
                    (&mut earlier[source.values()], &self.values[source.values()]);
                let column = |j: usize| &panel[places[j] * node.height..][..node.height];
                if source.is_small() {
                    let products = product.chunks_exact_mut(source.height);
                    for (product, factor_column) in products.zip(factor.chunks_exact(source.height))
                    {
                        for (j, row) in span.clone().enumerate() {
                            add_symmetric_column(
                                &mut product[row..],
                                column(j),
                                &places[j..],
                                &factor_column[row..],
                            );
                        }
                    }
                    return;
                }
                gathered.clear();
                for j in 0..span.len() {
                    let inverse_column = column(j);
                    gathered.extend((0..j).map(|i| column(i)[places[j]]));
                    gathered.extend(places[j..].iter().map(|&place| inverse_column[place]));
                }
                let block = MatRef::from_column_major_slice(&gathered, places.len(), span.len());
                let product = source.view_mut(product).get_mut(span.start.., ..);
                let factor_rows = source.view(factor).get(span.start.., ..);
                run(source, workers, |par| add_symmetric_block(product, block, factor_rows, par));
            })?;
        }
        Ok(())
    }
}

/// Adds the part of a symmetric product that comes from one column of its lower triangle.
fn add_symmetric_column(product: &mut [f64], column: &[f64], places: &[usize], source: &[f64]) {
    let mut first_entry = column[places[0]] * source[0];
    for ((product, &place), value) in product.iter_mut().zip(places).zip(source).skip(1) {
        *product += column[place] * source[0];
        first_entry += column[place] * value;
    }
    product[0] += first_entry;
}

/// The same for several columns, whose top square is given in full.
fn add_symmetric_block(
    mut product: MatMut<f64>,
    block: MatRef<f64>,
    source: MatRef<f64>,
    par: Par,
) {
    let width = block.ncols();
    let (top_rows, rest) = source.split_at_row(width);
    matmul(product.rb_mut(), Accum::Add, block, top_rows, 1.0, par);
    let mirrored = block.get(width.., ..).transpose();
    matmul(product.get_mut(..width, ..), Accum::Add, mirrored, rest, 1.0, par);
}

/// Finishes the columns from the last to the first, each by the scalar recurrence.
fn finish_small(node: &Supernode, panel: &mut [f64], factor: &[f64]) {
    for (j, source) in factor.chunks_exact(node.height).enumerate().rev() {
        let (column, finished) = panel[j * node.height..].split_at_mut(node.height);
        for (k, other) in (j + 1..).zip(finished.chunks_exact(node.height)) {
            column[k] += dot(&other[k..], &source[k..]);
            add_scaled(&mut column[k + 1..], source[k], &other[k + 1..]);
        }
        let scale = source[j].recip();
        column[j] = scale * scale * (1.0 + dot(&column[j + 1..], &source[j + 1..]));
        column[j + 1..].iter_mut().for_each(|value| *value *= -scale);
    }
}

fn finish_blocked(node: &Supernode, panel: &mut [f64], factor: &[f64], par: Par) {
    let (diagonal, source) = node.view(factor).split_at_row(node.width);
    let (mut top, mut below) = node.view_mut(panel).split_at_row_mut(node.width);
    let mut undo = Mat::zeros(node.width, node.width);
    invert_lower_triangular(undo.rb_mut(), diagonal, Par::Seq);
    let product = below.to_owned();
    matmul(below.rb_mut(), Accum::Replace, &product, &undo, -1.0, par);
    let mut right = undo.clone();
    matmul(&mut right, Accum::Add, source.transpose(), below.rb(), -1.0, par);
    matmul(top.rb_mut(), Accum::Replace, undo.transpose(), &right, 1.0, par);
}

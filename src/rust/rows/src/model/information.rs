//! The chain rule, from the rows' derivatives in their arguments to a score and an information.

use crate::tape::{Machine, Place};
use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};

/// Rows are taken so many at a time, which keeps their Jacobian in the cache.
const STRETCH: usize = 512;

/// Where a machine leaves the derivatives of one output.
#[derive(Clone)]
pub struct Derivatives {
    pub rows: usize,
    /// For each argument, the parameters that move it, with its derivatives in them.
    pub jacobians: Vec<Vec<(usize, Place)>>,
    /// As in `Terms`, for the arguments that move.
    pub slopes: Vec<(usize, Place)>,
    pub weights: Vec<([usize; 2], Place)>,
}

#[derive(Clone, Default)]
pub struct Scratch {
    jacobians: Vec<Vec<f64>>,
    factors: Vec<f64>,
    weighted: Vec<f64>,
    products: Vec<f64>,
}

impl Derivatives {
    /// Adds to the `score`, and to the `information` by columns.
    pub fn add(
        &self,
        machine: &Machine,
        scratch: &mut Scratch,
        score: &mut [f64],
        information: &mut [f64],
    ) {
        let Scratch { jacobians, factors, weighted, products } = scratch;
        jacobians.resize_with(self.jacobians.len().max(jacobians.len()), Vec::new);
        for first in (0..self.rows).step_by(STRETCH) {
            let len = STRETCH.min(self.rows - first);
            let load = |places: &mut dyn Iterator<Item = Place>, to: &mut Vec<f64>| {
                to.clear();
                places.for_each(|place| match machine.read(place) {
                    &[value] => to.resize(to.len() + len, value),
                    values => to.extend_from_slice(&values[first..first + len]),
                });
            };
            for (columns, to) in self.jacobians.iter().zip(jacobians.iter_mut()) {
                load(&mut columns.iter().map(|column| column.1), to);
            }
            for &(k, place) in &self.slopes {
                load(&mut [place].into_iter(), factors);
                cross_product(&jacobians[k], factors, len, products);
                self.jacobians[k].iter().zip(&*products).for_each(|((i, _), sum)| score[*i] += sum);
            }
            for &([k, l], place) in &self.weights {
                load(&mut [place].into_iter(), factors);
                weighted.clear();
                for column in jacobians[l].chunks(len) {
                    weighted
                        .extend(column.iter().zip(&*factors).map(|(slope, weight)| slope * weight));
                }
                cross_product(&jacobians[k], weighted, len, products);
                for (&(j, _), sums) in
                    self.jacobians[l].iter().zip(products.chunks(self.jacobians[k].len()))
                {
                    for (&(i, _), sum) in self.jacobians[k].iter().zip(sums) {
                        information[i + score.len() * j] += sum;
                        information[j + score.len() * i] += if k == l { 0.0 } else { *sum };
                    }
                }
            }
        }
    }
}

/// Of two matrices that have `rows` rows, all by columns.
fn cross_product(left: &[f64], right: &[f64], rows: usize, products: &mut Vec<f64>) {
    let [left, right] =
        [left, right].map(|all| MatRef::from_column_major_slice(all, rows, all.len() / rows));
    products.resize(left.ncols() * right.ncols(), 0.0);
    let products = MatMut::from_column_major_slice_mut(products, left.ncols(), right.ncols());
    matmul(products, Accum::Replace, left.transpose(), right, 1.0, Par::Seq);
}

//! Reduction of a symmetric matrix to band form by blocks of reflections. Nearly all of its
//! 4n³/3 operations are matrix products, unlike those of a tridiagonal reduction.

use crate::algebra::{cross_product, subtract_product, update_lower};
use crate::resources::Workers;
use faer::linalg::householder::make_householder_in_place;
use faer::linalg::matmul::matmul;
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::prelude::{Reborrow, ReborrowMut};
use faer::{Accum, Mat, MatMut, MatRef, Par};
use proflik_model::{watch, Result};
use BlockStructure::{Rectangular, StrictTriangularUpper, TriangularLower};

/// Some columns of a block tridiagonal matrix. `below` has no rows at the end of a family.
pub struct BlockColumn {
    pub diagonal: Mat<f64>,
    pub below: Mat<f64>,
}

/// Reduces the lower triangle `matrix` to Q'KQ, and replaces `carried` by Q' times it.
pub fn to_band(
    mut matrix: Mat<f64>,
    mut carried: MatMut<f64>,
    workers: &Workers,
) -> Result<Vec<BlockColumn>> {
    let size = matrix.nrows();
    let width = if size > 1500 { 64 } else { 32 };
    let mut panels = Vec::new();
    for first in (0..size).step_by(width) {
        let width = width.min(size - first);
        let (diagonal, _, mut below, mut rest) =
            matrix.get_mut(first.., first..).split_at_mut(width, width);
        if rest.nrows() > width {
            watch::progress("reducing K", 1.0 - (1.0 - first as f64 / size as f64).powi(3))?;
            let mut carried = carried.rb_mut().get_mut(first + width.., ..);
            workers.run(|par| {
                let reflection = Reflection::triangularising(below.rb_mut());
                reflection.apply(carried.rb_mut(), par);
                sandwich(rest.rb_mut(), reflection.u.rb(), reflection.v.rb(), 0.0, par);
            });
        }
        let below = below.rb().get(..width.min(below.nrows()), ..).to_owned();
        panels.push(BlockColumn { diagonal: diagonal.to_owned(), below });
    }
    Ok(panels)
}

/// The orthogonal matrix I - UV'.
struct Reflection {
    u: Mat<f64>,
    v: Mat<f64>,
}

impl Reflection {
    /// Makes a tall `panel` upper triangular. faer's own QR is not used because it stops at the
    /// numerical rank, and the panels of a singular K are rank-deficient.
    fn triangularising(mut panel: MatMut<f64>) -> Self {
        let (rows, width) = panel.shape();
        let (mut u, mut v) = (Mat::zeros(rows, width), Mat::zeros(rows, width));
        if width == 1 {
            let (mut head, mut tail) = panel.col_mut(0).split_at_row_mut(1);
            let tau = make_householder_in_place(&mut head[0], tail.rb_mut()).tau;
            v[(0, 0)] = 1.0;
            v.get_mut(1.., 0).copy_from(tail.rb());
            tail.fill(0.0);
            return Self { u: &v * tau.recip(), v };
        }
        let half = width / 2;
        let (left, mut right) = panel.rb_mut().split_at_col_mut(half);
        let first = Self::triangularising(left);
        first.apply(right.rb_mut(), Par::Seq);
        let second = Self::triangularising(right.get_mut(half.., ..));
        v.get_mut(.., ..half).copy_from(&first.v);
        v.get_mut(half.., half..).copy_from(&second.v);
        u.get_mut(.., ..half).copy_from(&first.u);
        u.get_mut(half.., half..).copy_from(&second.u);
        subtract_product(u.get_mut(.., half..), first.u.rb(), first.v.rb(), Par::Seq);
        Self { u, v }
    }

    /// Multiplies by the transpose.
    fn apply(&self, matrix: MatMut<f64>, par: Par) {
        subtract_product(matrix, self.v.rb(), self.u.rb(), par);
    }
}

/// Replaces the lower triangle of K by that of (I - VU')K(I - UV') + shift VV'.
pub fn sandwich(lower: MatMut<f64>, u: MatRef<f64>, v: MatRef<f64>, shift: f64, par: Par) {
    let (rows, width) = v.shape();
    let mut sides = Mat::zeros(rows, 3 * width);
    let mut w = sides.subcols_mut(width, width);
    for (half, structure) in
        [(lower.rb(), TriangularLower), (lower.rb().transpose(), StrictTriangularUpper)]
    {
        let (w, whole) = (w.rb_mut(), Rectangular);
        triangular::matmul(w, whole, Accum::Add, half, structure, u, whole, 1.0, par);
    }
    let mut inner = cross_product(u, w.rb(), par);
    inner.diagonal_mut().column_vector_mut().iter_mut().for_each(|entry| *entry += shift);
    matmul(w, Accum::Add, v, &inner, -0.5, par);
    sides.subcols_mut(0, width).copy_from(v);
    sides.subcols_mut(2 * width, width).copy_from(v);
    update_lower(lower, sides.subcols(0, 2 * width), sides.subcols(width, 2 * width), -1.0, par);
}

//! Small dense linear algebra.

use nalgebra::{Cholesky, DMatrix, DVector, Dyn};
use proflik_model::Random;

pub type Vector = DVector<f64>;
pub type Matrix = DMatrix<f64>;

/// Squares and products of entries between this and its reciprocal stay within the doubles.
pub const HUGE: f64 = 1e140;

/// Ridges, relative to the diagonal, that absorb the rounding which leaves a flat direction negative.
pub const RIDGES: [f64; 6] = [1e-14, 1e-12, 1e-9, 1e-6, 1e-3, 1e3];

/// A vector that is this nearly in the span of others adds nothing to them.
pub const DEPENDENT: f64 = 1e-10;

/// The Cholesky factor of the chosen rows and columns of a curvature matrix, or of the identity if
/// no ridge can mend them.
pub fn factor(matrix: &Matrix, chosen: &[usize]) -> Cholesky<f64, Dyn> {
    let size = chosen.len();
    let with_ridge = |ridge: f64| {
        Cholesky::new(Matrix::from_fn(size, size, |i, j| {
            matrix[(chosen[i], chosen[j])] * if i == j { 1.0 + ridge } else { 1.0 }
        }))
    };
    let found = RIDGES.into_iter().find_map(with_ridge);
    found.unwrap_or_else(|| Cholesky::pack_dirty(Matrix::identity(size, size)))
}

pub fn gather(values: &[f64], chosen: &[usize]) -> Vector {
    Vector::from_vec(chosen.iter().map(|&i| values[i]).collect())
}

/// The vector whose only entry is `value`.
pub fn along_axis(size: usize, index: usize, value: f64) -> Vector {
    Vector::from_fn(size, |i, _| if i == index { value } else { 0.0 })
}

pub fn quadratic_form(matrix: &Matrix, vector: &Vector) -> f64 {
    matrix.column_iter().zip(vector.iter()).map(|(column, v)| v * column.dot(vector)).sum()
}

/// Whether a matrix can serve as a curvature.
pub fn is_usable(matrix: &Matrix) -> bool {
    let positive = |i: usize| matrix[(i, i)] * HUGE * HUGE >= 1.0;
    matrix.iter().all(|v| v.abs() <= HUGE * HUGE) && (0..matrix.nrows()).all(positive)
}

/// An orthonormal basis whose first columns span `leading`, and how many those are.
pub fn complete_basis(leading: &[Vector], size: usize) -> (Matrix, usize) {
    let mut basis = Matrix::identity(size, size);
    let mut rank = 0;
    for vector in leading {
        let mut mirror = basis.tr_mul(vector) / vector.amax();
        mirror.rows_mut(0, rank).fill(0.0);
        let length = mirror.norm();
        if length > DEPENDENT {
            // A Householder reflection turns the next column onto the vector.
            mirror[rank] += length.copysign(mirror[rank]);
            let image = &basis * &mirror;
            basis.ger(-2.0 / mirror.norm_squared(), &image, &mirror, 1.0);
            rank += 1;
        }
    }
    (basis, rank)
}

pub fn random_normal(size: usize, random: &mut Random) -> Vector {
    Vector::from_fn(size, |_, _| random.normal())
}

//! Small dense linear algebra.

use nalgebra::{Cholesky, DMatrix, DVector, Dyn};
use proflik_model::Random;

pub type Vector = DVector<f64>;
pub type Matrix = DMatrix<f64>;

/// The Cholesky factor of the chosen rows and columns of a curvature matrix.
///
/// A ridge relative to the diagonal absorbs rounding, which may leave a flat direction negative.
pub fn factor(matrix: &Matrix, chosen: &[usize]) -> Cholesky<f64, Dyn> {
    let size = chosen.len();
    let with_ridge = |ridge: f64| {
        Cholesky::new(Matrix::from_fn(size, size, |i, j| {
            matrix[(chosen[i], chosen[j])] * if i == j { 1.0 + ridge } else { 1.0 }
        }))
    };
    let found = [1e-14, 1e-12, 1e-9, 1e-6, 1e-3, 1e3].into_iter().find_map(with_ridge);
    found.expect("curvature has a positive diagonal")
}

pub fn gather(vector: &Vector, chosen: &[usize]) -> Vector {
    Vector::from_fn(chosen.len(), |i, _| vector[chosen[i]])
}

pub fn scatter(part: Vector, chosen: &[usize], size: usize) -> Vector {
    if chosen.len() == size {
        return part;
    }
    let mut whole = Vector::zeros(size);
    chosen.iter().zip(part.iter()).for_each(|(&i, &value)| whole[i] = value);
    whole
}

pub fn quadratic_form(matrix: &Matrix, vector: &Vector) -> f64 {
    matrix.column_iter().zip(vector.iter()).map(|(column, v)| v * column.dot(vector)).sum()
}

/// Whether a matrix can serve as a curvature.
pub fn is_usable(matrix: &Matrix) -> bool {
    matrix.iter().all(|v| v.abs() < 1e290) && (0..matrix.nrows()).all(|i| matrix[(i, i)] > 1e-290)
}

/// An orthonormal basis whose first columns span `leading`, and how many those are.
pub fn complete_basis(leading: &[Vector], size: usize) -> (Matrix, usize) {
    let mut basis = Matrix::identity(size, size);
    let mut rank = 0;
    for vector in leading {
        let mut mirror = basis.tr_mul(vector) / vector.amax();
        mirror.rows_mut(0, rank).fill(0.0);
        let length = mirror.norm();
        if length > 1e-8 {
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

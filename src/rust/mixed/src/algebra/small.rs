//! Covariance matrices, which have a few rows.

use nalgebra::{DMatrix, DVector};

pub type Small = DMatrix<f64>;

/// What is left of a variance, given the others, is rounding below this share of it.
const ROUNDING: f64 = 1e-14;

/// The distinct entries of a covariance matrix: the variances, then the covariances by rows.
pub fn pairs(size: usize) -> impl Iterator<Item = (usize, usize)> + Clone {
    let above = (0..size).flat_map(move |a| (a + 1..size).map(move |b| (a, b)));
    (0..size).map(|a| (a, a)).chain(above)
}

/// From the entries in the order of `pairs`.
pub fn symmetric(size: usize, entries: &[f64]) -> Small {
    let mut matrix = Small::zeros(size, size);
    for ((a, b), &entry) in pairs(size).zip(entries) {
        (matrix[(a, b)], matrix[(b, a)]) = (entry, entry);
    }
    matrix
}

pub fn entries(matrix: &Small) -> impl Iterator<Item = f64> + '_ {
    pairs(matrix.nrows()).map(|pair| matrix[pair])
}

/// The derivatives of the trace of DG along the entries of G.
pub fn slopes_along_entries(d: &Small) -> impl Iterator<Item = f64> + '_ {
    pairs(d.nrows()).map(|(a, b)| if a == b { d[(a, a)] } else { d[(a, b)] + d[(b, a)] })
}

/// The symmetric D that has these derivatives.
pub fn slope_matrix(size: usize, slopes: &[f64]) -> Small {
    symmetric(size, slopes)
        .map_with_location(|a, b, slope| if a == b { slope } else { slope / 2.0 })
}

/// The same eigenvectors, with a function of each eigenvalue. Not finite if the matrix is not.
pub fn map_eigenvalues(matrix: &Small, map: impl Fn(f64) -> f64) -> Small {
    if !matrix.iter().all(|entry| entry.is_finite()) {
        return matrix * f64::NAN;
    }
    let mut parts = matrix.clone().symmetric_eigen();
    parts.eigenvalues.apply(|value| *value = map(*value));
    parts.recompose()
}

/// Multiplies each row and each column by its scale.
pub fn scaled(matrix: &Small, scales: &DVector<f64>) -> Small {
    matrix.map_with_location(|a, b, entry| entry * scales[a] * scales[b])
}

/// A matrix Λ with ΛΛ' = G, which has an inverse even if G has none.
#[derive(Clone)]
pub struct Root {
    pub matrix: Small,
    pub inverse: Small,
}

impl Root {
    /// Cholesky's factor, pivoted so that a small pivot has a small column. No pivot is below its
    /// row's `least`, which must be positive.
    pub fn new(covariance: &Small, least: &[f64]) -> Self {
        let size = least.len();
        let (mut left, mut matrix) = (covariance.clone(), Small::zeros(size, size));
        let mut order: Vec<usize> = (0..size).collect();
        for k in 0..size {
            let variance_left =
                |i: usize| left[(i, i)] * f64::from(left[(i, i)] > ROUNDING * covariance[(i, i)]);
            order[k..].sort_by(|&a, &b| {
                (variance_left(b) / least[b]).total_cmp(&(variance_left(a) / least[a]))
            });
            let (row, variance) = (order[k], variance_left(order[k]));
            matrix[(row, k)] = variance.max(least[row]).sqrt();
            for &other in order[k + 1..].iter().filter(|_| variance > 0.0) {
                matrix[(other, k)] = left[(other, row)] / matrix[(row, k)];
            }
            left.ger(-1.0, &matrix.column(k), &matrix.column(k), 1.0);
        }
        let mut inverse = Small::identity(size, size).select_rows(&order);
        matrix.select_rows(&order).solve_lower_triangular_mut(&mut inverse);
        Self { matrix, inverse }
    }

    /// Its first columns, with a left inverse of those.
    pub fn truncated(self, rank: usize) -> Self {
        Self {
            matrix: self.matrix.columns(0, rank).into(),
            inverse: self.inverse.rows(0, rank).into(),
        }
    }

    /// A symmetric D, given DΛ. Between directions that Λ does not reach, it is arbitrary.
    pub fn divide(&self, product: &Small) -> Small {
        let half = product * &self.inverse;
        match self.matrix.is_square() {
            true => half,
            false => &half + half.transpose() - (&self.matrix * &self.inverse).tr_mul(&half),
        }
    }
}

/// Cholesky's factor of a matrix that may be singular, with its rows in their order.
pub fn lower_root(mut left: Small) -> Small {
    let mut root = &left * 0.0;
    let least = left.diagonal() * f64::EPSILON.sqrt();
    for k in 0..left.ncols() {
        if left[(k, k)] > least[k] {
            root.set_column(k, &(left.column(k) / left[(k, k)].sqrt()));
            left.ger(-1.0, &root.column(k), &root.column(k), 1.0);
        }
    }
    root
}

/// The least multiple of `floor` that, added to a covariance, makes it at least `floor`.
pub fn shortfall(covariance: &Small, floor: &Small) -> f64 {
    let Some(sum) = (covariance + floor).cholesky() else { return 1.0 };
    let whiten =
        |matrix: &Small| sum.l_dirty().solve_lower_triangular_unchecked(matrix).transpose();
    let share = whiten(&whiten(floor)).symmetric_eigenvalues().max();
    if share > 0.5 {
        (2.0 - share.recip()).min(1.0)
    } else {
        0.0
    }
}

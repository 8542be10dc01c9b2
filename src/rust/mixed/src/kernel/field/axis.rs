//! The correlations along one axis of one patch, and their derivatives along the axis's parameter.

use super::matern::Matern;
use super::Law;
use crate::algebra::small::{lower_root, Small};
use nalgebra::DVector;
use std::borrow::Cow;
use std::sync::OnceLock;

/// A constant of this many times the greatest semivariance keeps V positive definite.
const CONSTANT_KEPT: f64 = 1e5;

pub enum AxisMatrix {
    /// Each point's correlation with the one before, which is 0 for the first, and its derivative.
    /// Any other correlation is a product of these.
    Markov(Vec<[f64; 2]>),
    /// The matrix and its derivative, and its Cholesky factor once a draw has needed that.
    Dense([Small; 2], OnceLock<Small>),
}

impl AxisMatrix {
    /// With `is_centred`, the likelihood is blind to a constant in the matrix, so a dense one keeps
    /// no more of that than it needs. Its digits then last however long the range is.
    pub fn new(law: Law, points: &[Vec<f64>], parameter: f64, is_centred: bool) -> Self {
        let distance = |i: usize, j: usize| {
            points[i].iter().zip(&points[j]).map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt()
        };
        let Law::Matern(smoothness) = law else {
            let link = |lag: f64| [parameter.powf(lag), lag * parameter.powf(lag - 1.0)];
            let links = (1..points.len()).map(|i| link(points[i][0] - points[i - 1][0]));
            return Self::Markov([[0.0; 2]].into_iter().chain(links).collect());
        };
        let (size, matern) = (points.len(), Matern::new(smoothness));
        let mut matrices = [Small::zeros(size, size), Small::zeros(size, size)];
        for (i, j) in (0..size).flat_map(|j| (0..j).map(move |i| (i, j))) {
            for (matrix, value) in matrices.iter_mut().zip(matern.at(distance(i, j), parameter)) {
                (matrix[(i, j)], matrix[(j, i)]) = (value, value);
            }
        }
        let constant = if is_centred { (CONSTANT_KEPT * matrices[0].max()).min(1.0) } else { 1.0 };
        matrices[0].apply(|entry| *entry = constant - *entry);
        Self::Dense(matrices, OnceLock::new())
    }

    pub fn diagonal(&self) -> f64 {
        match self {
            Self::Markov(_) => 1.0,
            Self::Dense([matrix, _], _) => matrix[0],
        }
    }

    pub fn multiply(&self, line: &mut [f64], is_slope: bool) {
        let links = match self {
            Self::Markov(links) => links,
            Self::Dense(matrices, _) => return replace(line, &matrices[usize::from(is_slope)]),
        };
        // The weighted sum of the values up to a point, with its derivative, from those of the last.
        let step = |[sum, slope]: [f64; 2], [link, change]: [f64; 2], value: f64| {
            [value + link * sum, change * sum + link * slope]
        };
        let mut later = vec![[0.0; 2]; line.len()];
        for i in (1..line.len()).rev() {
            later[i - 1] = step([later[i][0] + line[i], later[i][1]], links[i], 0.0);
        }
        let (mut earlier, part) = ([0.0; 2], usize::from(is_slope));
        for ((value, &link), later) in line.iter_mut().zip(links).zip(later) {
            earlier = step(earlier, link, *value);
            *value = earlier[part] + later[part];
        }
    }

    /// Multiplies by a root of the matrix.
    pub fn correlate(&self, line: &mut [f64]) {
        match self {
            Self::Markov(links) => (1..line.len()).for_each(|i| {
                line[i] = links[i][0] * line[i - 1] + (1.0 - links[i][0].powi(2)).sqrt() * line[i]
            }),
            Self::Dense([matrix, _], root) => {
                replace(line, root.get_or_init(|| lower_root(matrix.clone())))
            }
        }
    }

    pub fn dense(&self, is_slope: bool) -> Cow<'_, Small> {
        let size = match self {
            Self::Markov(links) => links.len(),
            Self::Dense(matrices, _) => return Cow::Borrowed(&matrices[usize::from(is_slope)]),
        };
        let mut matrix = Small::identity(size, size);
        matrix.as_mut_slice().chunks_mut(size).for_each(|column| self.multiply(column, is_slope));
        Cow::Owned(matrix)
    }

    /// For a point of a Markov axis: its link, and the inverse of its variance given the point
    /// before, each with its derivative.
    fn innovation(&self, point: usize) -> [[f64; 2]; 2] {
        let [link, change] = self.links().get(point).copied().unwrap_or_default();
        let precision = ((1.0 - link) * (1.0 + link)).recip();
        [[link, change], [precision, 2.0 * link * change * precision * precision]]
    }

    fn links(&self) -> &[[f64; 2]] {
        let Self::Markov(links) = self else { unreachable!("an axis with a sparse inverse") };
        links
    }

    /// The rows and entries of a column of the inverse, which is tridiagonal.
    pub fn inverse_column(&self, j: usize, is_slope: bool) -> impl Iterator<Item = (usize, f64)> {
        let (here, next, part) =
            (self.innovation(j), self.innovation(j + 1), usize::from(is_slope));
        let beside = |[[link, change], [precision, slope]]: [[f64; 2]; 2]| {
            [-link * precision, -change * precision - link * slope][part]
        };
        let diagonal = here[1][part] + next[1][part] - f64::from(!is_slope);
        let before = j.checked_sub(1).map(|i| (i, beside(here)));
        let after = (j + 1 < self.links().len()).then(|| (j + 1, beside(next)));
        before.into_iter().chain([(j, diagonal)]).chain(after)
    }

    /// The log determinant over the number of points.
    pub fn mean_log_det(&self, is_slope: bool) -> f64 {
        let term = |point: usize| {
            let [precision, slope] = self.innovation(point)[1];
            -(if is_slope { slope / precision } else { precision.ln() })
        };
        (0..self.links().len()).map(term).sum::<f64>() / self.links().len() as f64
    }
}

fn replace(line: &mut [f64], matrix: &Small) {
    let product = matrix * DVector::from_column_slice(line);
    line.copy_from_slice(product.as_slice());
}

//! Matrices with a row and a column for each trait. One trait uses only the first entry.

use std::array;
use std::iter::Sum;
use std::ops::{Add, Index, IndexMut, Mul};

/// The distinct entries of a covariance matrix, by the number of traits.
pub fn pairs(traits: usize) -> &'static [(usize, usize)] {
    &[(0, 0), (1, 1), (0, 1)][..2 * traits - 1]
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Square(pub [[f64; 2]; 2]);

impl Square {
    pub fn from_fn(entry: impl Fn(usize, usize) -> f64) -> Self {
        Self(array::from_fn(|i| array::from_fn(|j| entry(i, j))))
    }

    pub fn diagonal(first: f64, second: f64) -> Self {
        Self([[first, 0.0], [0.0, second]])
    }

    /// From the entries in the order of `pairs`.
    pub fn symmetric(entries: &[f64]) -> Self {
        let entry = |index: usize| entries.get(index).copied().unwrap_or(0.0);
        Self([[entry(0), entry(2)], [entry(2), entry(1)]])
    }

    pub fn transpose(self) -> Self {
        Self::from_fn(|i, j| self[(j, i)])
    }

    pub fn det(self) -> f64 {
        self[(0, 0)] * self[(1, 1)] - self[(0, 1)] * self[(1, 0)]
    }

    fn adjugate(self) -> Self {
        Self([[self[(1, 1)], -self[(0, 1)]], [-self[(1, 0)], self[(0, 0)]]])
    }

    pub fn inverse(self) -> Self {
        self.adjugate() * self.det().recip()
    }

    /// The rows and columns of the traits `seen`, with `padding` on the rest of the diagonal.
    pub fn restricted(self, seen: [bool; 2], padding: f64) -> Self {
        let unseen = |i, j| if i == j { padding } else { 0.0 };
        Self::from_fn(|i, j| if seen[i] && seen[j] { self[(i, j)] } else { unseen(i, j) })
    }

    /// A Cholesky factor that starts from the trait with more variance in `units`. No pivot is less
    /// than `least` of those units, so the factor has an inverse even if this matrix has none.
    pub fn root(self, units: [f64; 2], least: f64) -> Self {
        let first = usize::from(self[(1, 1)] / units[1] > self[(0, 0)] / units[0]);
        let second = 1 - first;
        let mut root = Self::default();
        root[(first, first)] = self[(first, first)].max(least * units[first]).sqrt();
        root[(second, first)] = self[(second, first)] / root[(first, first)];
        let left = self[(second, second)] - root[(second, first)].powi(2);
        root[(second, second)] = left.max(least * units[second]).sqrt();
        root
    }

    /// The least multiple of `floor` that, added to this covariance, makes it at least `floor`.
    pub fn shortfall(self, floor: Self, traits: usize) -> Self {
        let own = self.restricted([true, traits == 2], 1.0);
        let mixed = own.adjugate() * floor;
        let (trace, det) = (mixed[(0, 0)] + mixed[(1, 1)], own.det().max(0.0));
        let spread = (trace * trace - 4.0 * det * floor.det()).max(0.0).sqrt();
        let least_ratio = if det > 0.0 { 2.0 * det / (trace + spread) } else { 0.0 };
        floor * (1.0 - least_ratio).max(0.0)
    }
}

impl Index<(usize, usize)> for Square {
    type Output = f64;

    fn index(&self, (i, j): (usize, usize)) -> &f64 {
        &self.0[i][j]
    }
}

impl IndexMut<(usize, usize)> for Square {
    fn index_mut(&mut self, (i, j): (usize, usize)) -> &mut f64 {
        &mut self.0[i][j]
    }
}

impl Add for Square {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::from_fn(|i, j| self[(i, j)] + other[(i, j)])
    }
}

impl Sum for Square {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.fold(Self::default(), Add::add)
    }
}

impl Mul for Square {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        Self::from_fn(|i, j| self[(i, 0)] * other[(0, j)] + self[(i, 1)] * other[(1, j)])
    }
}

impl Mul<f64> for Square {
    type Output = Self;

    fn mul(self, factor: f64) -> Self {
        Self::from_fn(|i, j| self[(i, j)] * factor)
    }
}

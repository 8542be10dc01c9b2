//! The records that the sweeps see, each of which may stand for several of the user's.

use super::outcome::Outcome;
use super::repeats::Repeats;
use crate::algebra::sparse::Sparse;
use crate::spec::family::Link;

pub struct Records {
    pub link: Link,
    pub outcomes: Vec<Outcome>,
    pub copies: Vec<f64>,
    /// The number of the user's records.
    pub total: f64,
    /// A basis of the fixed effects that are fitted, and its transpose.
    pub x: Sparse,
    pub rows: Sparse,
    /// The columns of the fixed effects that are parameters.
    pub held: Sparse,
    pub offsets: Vec<f64>,
    pub repeats: Repeats,
    pub probands: Vec<usize>,
    /// 2 unless the trait is ordinal.
    pub categories: usize,
    /// Where the fixed effects start.
    pub first_effects: Vec<f64>,
}

impl Records {
    pub fn count(&self) -> usize {
        self.outcomes.len()
    }

    /// The thresholds start evenly spread over two standard deviations.
    pub fn first_coefficients(&self) -> impl Iterator<Item = f64> + '_ {
        let gap = 2.0 / (self.categories - 1) as f64;
        let thresholds = (1..self.categories - 1).map(move |k| gap * k as f64);
        self.first_effects.iter().copied().chain(thresholds)
    }
}

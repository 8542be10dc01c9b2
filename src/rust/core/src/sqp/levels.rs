//! A fit that holds several quantities, which are all moved at once.

use super::fit::Fit;
use crate::linear::Vector;

impl Fit {
    /// Asks for other values of the quantities held, each with a change in it that counts as large.
    pub fn with_values(mut self, values: &[(f64, f64)]) -> Self {
        for (level, &wanted) in self.levels.iter_mut().zip(values) {
            (level.value, level.spread) = wanted;
        }
        self
    }

    /// The slope of the profile log-likelihood in each quantity held.
    pub fn multipliers(&self) -> impl Iterator<Item = f64> + '_ {
        self.levels.iter().map(|level| level.multiplier)
    }

    /// The gradient of each quantity held.
    pub fn normals(&self) -> impl Iterator<Item = &Vector> {
        self.levels.iter().map(|level| &level.normal)
    }
}

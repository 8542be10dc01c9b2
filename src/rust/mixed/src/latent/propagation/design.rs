//! The fixed effects that Newton's method fits.

use super::records::Merged;
use super::restricted::FLAT_VARIANCE;
use super::stack::Stack;
use crate::algebra::dot;
use crate::algebra::fixed::Fixed;
use crate::algebra::sparse::Sparse;
use crate::resources::Resources;
use crate::spec::family::Link;
use crate::spec::response::check_response;
use proflik_model::Result;

pub struct Design {
    /// Which of the user's they are, apart from any part within the small levels.
    pub columns: Vec<u32>,
    pub fixed: Fixed,
    /// Their basis over the records, and its transpose.
    pub x: Sparse,
    pub rows: Sparse,
    /// For each column of the basis.
    pub traits: Vec<usize>,
    /// Under REML, the precision of each coefficient's prior. Otherwise empty.
    pub ridge: Vec<f64>,
}

impl Stack {
    pub fn columns(&self, columns: &[u32]) -> Sparse {
        self.x.select(&Vec::from_iter(0..self.count() as u32), self.count(), columns)
    }

    /// Those whose coefficients are not parameters.
    pub fn free_columns(&self) -> Vec<u32> {
        (0..self.x.width() as u32).filter(|j| !self.held.contains(j)).collect()
    }

    /// The coefficients that fit the records as measurements, and the variance left to each trait.
    pub fn least_squares(&self, fixed: &Fixed) -> Result<(Vec<f64>, Vec<f64>)> {
        let measured = self.outcomes.iter().map(|y| y.measurement(self.traits[y.trait_index].link));
        let values =
            Vec::from_iter(measured.zip(&self.offsets).map(|(value, offset)| value - offset));
        let (mut left, mut variances) = (values.clone(), Vec::new());
        let coefficients = fixed.to_given(&fixed.remove_from(&mut left));
        for (t, of) in self.traits.iter().enumerate() {
            let squares = |all: &Vec<f64>| dot(&all[self.range(t)], &all[self.range(t)]);
            let [whole, left] = [&values, &left].map(squares);
            if of.link == Link::Identity {
                check_response(whole.sqrt(), left.sqrt())?;
            }
            variances.push(left / self.range(t).len() as f64);
        }
        Ok((coefficients, variances))
    }
}

impl Design {
    /// `x` stands for the user's `columns`.
    pub fn new(
        stack: &Stack,
        merged: &Merged,
        columns: Vec<u32>,
        x: &Sparse,
        reml: bool,
        resources: Resources,
    ) -> Result<Self> {
        let fixed = Fixed::new(x, resources)?;
        let x = merged.rows(&fixed.basis(), &Vec::from_iter(0..fixed.rank() as u32));
        let precision =
            |j| x.column(j).fold(0.0, |most, (_, v)| f64::max(most, v * v)) / FLAT_VARIANCE;
        Ok(Self {
            ridge: (0..x.width()).filter(|_| reml).map(precision).collect(),
            traits: fixed.kept.iter().map(|&j| stack.column_traits[columns[j] as usize]).collect(),
            rows: x.transpose(),
            x,
            columns,
            fixed,
        })
    }

    /// Minus the log of the prior, less its constant.
    pub fn penalty(&self, effects: &[f64]) -> f64 {
        self.ridge
            .iter()
            .zip(effects)
            .map(|(precision, effect)| 0.5 * precision * effect * effect)
            .sum()
    }
}

//! What the sweeps move: the sites' precisions, their shifts, the fixed effects and the thresholds.

use super::design::Design;
use super::law::Law;
use super::records::Records;
use super::site::LEAST_PRECISION;
use crate::algebra::add_scaled;
use crate::spec::family::Link;

/// The precision with which the site of a liability starts.
const FIRST_PRECISION: f64 = 0.5;

#[derive(Clone)]
pub struct State {
    pub values: Vec<f64>,
    records: usize,
    effects: usize,
}

impl State {
    /// The thresholds start evenly spread over two standard deviations.
    pub fn first(records: &Records, design: &Design, laws: &[Law]) -> Self {
        let (count, effects) = (records.count(), design.x.width());
        let mut values = [vec![FIRST_PRECISION; count], vec![0.0; count + effects]].concat();
        for size in records.traits.iter().map(|of| of.thresholds.len()) {
            values.extend((1..=size).map(|k| 2.0 * k as f64 / (size + 1) as f64));
        }
        Self { values, records: count, effects }
            .measuring(records, laws, |link| !link.has_liability())
    }

    /// With the records of some links taken as measurements, which is exact for Gaussian ones.
    pub fn measuring(mut self, records: &Records, laws: &[Law], chosen: fn(Link) -> bool) -> Self {
        for (i, outcome) in records.outcomes.iter().enumerate() {
            let law = &laws[outcome.trait_index];
            if chosen(law.link) {
                self.values[i] = law.blur(outcome).recip();
                self.values[self.records + i] =
                    self.values[i] * law.unit * outcome.measurement(law.link);
            }
        }
        self
    }

    /// The same, where each trait's predictors are multiplied by its factor.
    pub fn rescaled(mut self, records: &Records, design: &Design, factors: &[f64]) -> Self {
        for (i, outcome) in records.outcomes.iter().enumerate() {
            self.values[i] /= factors[outcome.trait_index].powi(2);
            self.values[self.records + i] /= factors[outcome.trait_index];
        }
        let effects = self.values[2 * self.records..].iter_mut();
        effects.zip(&design.traits).for_each(|(effect, &of)| *effect *= factors[of]);
        self
    }

    pub fn precisions(&self) -> &[f64] {
        &self.values[..self.records]
    }

    pub fn shifts(&self) -> &[f64] {
        &self.values[self.records..2 * self.records]
    }

    pub fn effects(&self) -> &[f64] {
        &self.values[2 * self.records..][..self.effects]
    }

    pub fn thresholds(&self) -> &[f64] {
        &self.values[2 * self.records + self.effects..]
    }

    /// The same sites, with a step in the coefficients.
    pub fn stepped(&self, records: &Records, step: &[f64]) -> Option<Self> {
        let mut values = self.values.clone();
        add_scaled(&mut values[2 * self.records..], 1.0, step);
        self.moved_to(records, values)
    }

    /// Takes other values, unless they put the thresholds out of order.
    pub fn moved_to(&self, records: &Records, mut values: Vec<f64>) -> Option<Self> {
        values[..self.records]
            .iter_mut()
            .for_each(|precision| *precision = precision.max(LEAST_PRECISION));
        let moved = Self { values, ..*self };
        let is_ordered =
            |all: &[f64]| [0.0].iter().chain(all).zip(all).all(|(low, high)| low < high);
        let mut thresholds =
            records.traits.iter().map(|of| &moved.thresholds()[of.thresholds.clone()]);
        thresholds.all(is_ordered).then_some(moved)
    }
}

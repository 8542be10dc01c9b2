//! A function of the parameters whose confidence set is wanted.

use crate::Result;

pub trait Quantity {
    /// NaN where the quantity is not defined; infinite at a pole.
    fn value(&mut self, x: &[f64]) -> Result<f64>;

    /// The same, computed afresh even if it is known.
    fn value_again(&mut self, x: &[f64]) -> Result<f64> {
        self.value(x)
    }

    /// The exact gradient, if it has one.
    fn gradient(&mut self, _x: &[f64]) -> Result<Option<Vec<f64>>> {
        Ok(None)
    }

    /// The costly calls made so far, by this quantity and any that share its function.
    fn evaluations(&self) -> usize {
        0
    }

    /// What its absolute value is known never to exceed.
    fn largest_size(&self) -> f64 {
        f64::INFINITY
    }

    /// The closed form, if there is one, which spares finite differences.
    fn as_ratio(&self) -> Option<&Ratio> {
        None
    }
}

/// A weighted sum of the parameters, or a ratio of two: a parameter itself, or a heritability.
#[derive(Clone, Debug, PartialEq)]
pub struct Ratio {
    pub numerator: Vec<f64>,
    pub denominator: Option<Vec<f64>>,
}

impl Ratio {
    pub fn parameter(index: usize, count: usize) -> Self {
        let numerator = (0..count).map(|i| f64::from(i == index)).collect();
        Self { numerator, denominator: None }
    }

    /// The numerator's and the denominator's value.
    pub fn parts(&self, x: &[f64]) -> (f64, f64) {
        let sum = |weights: &Vec<f64>| weights.iter().zip(x).map(|(w, v)| w * v).sum::<f64>();
        (sum(&self.numerator), self.denominator.as_ref().map_or(1.0, sum))
    }
}

impl Quantity for Ratio {
    fn value(&mut self, x: &[f64]) -> Result<f64> {
        let (top, bottom) = self.parts(x);
        Ok(top / bottom)
    }

    fn as_ratio(&self) -> Option<&Ratio> {
        Some(self)
    }
}

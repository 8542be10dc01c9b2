//! The quantities' values, and their derivatives where those have a closed form.

use super::Problem;
use crate::linear::{gather, Vector};
use crate::staircase::Ramp;
use proflik_model::{Quantity, Result};
use std::rc::Rc;

/// What a constraint holds fixed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Subject {
    Quantity(usize),
    Parameter(usize),
}

/// The derivatives of a parameter, or of a ratio of weighted sums.
pub struct ClosedForm {
    pub gradient: Vector,
    /// The gradient of the log of the denominator, if there is one.
    pub log_denominator: Option<Vector>,
}

impl<'a> Problem<'a> {
    pub fn quantity(&mut self, subject: Subject, x: &Vector) -> Result<f64> {
        let index = match subject {
            Subject::Parameter(index) => return Ok(x[index]),
            Subject::Quantity(index) => index,
        };
        if let Some(latest) = self.latest.as_ref().filter(|l| l.0 == index && l.1 == *x) {
            return Ok(latest.2);
        }
        let value = match self.ramps[index].clone() {
            Some(ramp) => ramp.value(&mut |x| self.unsmoothed_value(index, x), x)?,
            None => self.unsmoothed_value(index, x)?,
        };
        if !self.has_closed_form(subject) {
            self.latest = Some((index, x.clone(), value));
        }
        Ok(value)
    }

    /// By how much a quantity differs, when it is computed again, from what it gave before.
    pub fn quantity_drift(&mut self, subject: Subject, x: &Vector) -> Result<f64> {
        let Subject::Quantity(index) = subject else { return Ok(0.0) };
        let before = self.unsmoothed_value(index, x)?;
        Ok((self.counted(index, x, |quantity, x| quantity.value_again(x))? - before).abs())
    }

    fn unsmoothed_value(&mut self, index: usize, x: &Vector) -> Result<f64> {
        self.counted(index, x, |quantity, x| quantity.value(x))
    }

    fn counted(
        &mut self,
        index: usize,
        x: &Vector,
        call: impl FnOnce(&mut dyn Quantity, &[f64]) -> Result<f64>,
    ) -> Result<f64> {
        if !self.load(x) {
            return Ok(f64::NAN);
        } else if self.quantities[index].as_ratio().is_none() {
            self.allow_call()?;
        }
        let quantity = &mut self.quantities[index];
        let (before, value) = (quantity.evaluations(), call(quantity.as_mut(), &self.whole));
        self.quantity_evaluations += quantity.evaluations() - before;
        value
    }

    /// Puts a ramp in a quantity's place, if that is made of steps around the maximum `x`.
    pub fn smooth_steps(&mut self, subject: Subject, x: &Vector, widths: &Vector) -> Result<()> {
        if let (Subject::Quantity(index), false) = (subject, self.has_closed_form(subject)) {
            let ramp = Ramp::new(&mut |x| self.unsmoothed_value(index, x), x, widths)?;
            (self.ramps[index], self.latest) = (ramp.map(Rc::new), None);
        }
        Ok(())
    }

    pub fn is_ramp(&self, subject: Subject) -> bool {
        matches!(subject, Subject::Quantity(index) if self.ramps[index].is_some())
    }

    /// The step that a point lies on, if the quantity is made of steps.
    pub fn step_at(&mut self, subject: Subject, x: &Vector) -> Result<Option<f64>> {
        match subject {
            Subject::Quantity(index) if self.is_ramp(subject) => {
                self.unsmoothed_value(index, x).map(Some)
            }
            _ => Ok(None),
        }
    }

    /// The quantities, or the parameters that they are mere multiples of.
    pub fn subjects(&self) -> impl Iterator<Item = Subject> + use<'_, 'a> {
        self.quantities.iter().enumerate().map(|(index, quantity)| {
            let sum = quantity.as_ratio().filter(|ratio| ratio.denominator.is_none());
            let terms = sum.map(|sum| {
                Vec::from_iter((0..self.free.len()).filter(|&i| sum.numerator[self.free[i]] != 0.0))
            });
            match terms.as_deref() {
                Some(&[only]) => Subject::Parameter(only),
                _ => Subject::Quantity(index),
            }
        })
    }

    /// Such a quantity has no jumps and no turning points.
    pub fn has_closed_form(&self, subject: Subject) -> bool {
        !matches!(subject, Subject::Quantity(index) if self.quantities[index].as_ratio().is_none())
    }

    pub fn largest_size(&self, subject: Subject) -> f64 {
        let Subject::Quantity(index) = subject else { return f64::INFINITY };
        self.quantities[index].largest_size()
    }

    pub fn is_linear(&self, subject: Subject) -> bool {
        let Subject::Quantity(index) = subject else { return true };
        self.quantities[index].as_ratio().is_some_and(|ratio| ratio.denominator.is_none())
    }

    pub fn closed_form(&mut self, subject: Subject, x: &Vector) -> Option<ClosedForm> {
        let ratio = match subject {
            Subject::Parameter(index) => {
                let gradient = Vector::from_fn(x.len(), |i, _| f64::from(i == index));
                return Some(ClosedForm { gradient, log_denominator: None });
            }
            Subject::Quantity(index) => {
                self.load(x);
                self.quantities[index].as_ratio()?
            }
        };
        let (top, bottom) = ratio.parts(&self.whole);
        let mut gradient = gather(&ratio.numerator, &self.free) / bottom;
        let log_denominator = ratio.denominator.as_ref().map(|w| gather(w, &self.free) / bottom);
        if let Some(below) = &log_denominator {
            gradient.axpy(-top / bottom, below, 1.0);
        }
        gradient.apply(|v| *v = if v.is_finite() { *v } else { 0.0 });
        Some(ClosedForm { gradient, log_denominator })
    }
}

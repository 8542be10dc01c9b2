//! The quantities' values, and their derivatives where those have a closed form.

use super::Problem;
use crate::linear::{gather, Vector};
use crate::noise;
use crate::staircase::Ramp;
use proflik_model::{Quantity, Result};
use std::rc::Rc;

/// A limit at a bound is taken at the first of these distances, in widths, that gives a number. A
/// matrix is singular to the last digit within 1e-8 of a standard deviation of 0.
const LIMIT_MARGINS: [f64; 4] = [1e-10, 1e-7, 1e-5, 1e-3];

/// A limit is infinite, or 0, if the last hundredfold approach changes the quantity by this factor.
const LIMIT_GROWTH: f64 = 5.0;

/// A limit is finite if that approach changes it by less than this share.
const LIMIT_AGREEMENT: f64 = 1e-2;

/// How a quantity falls short of a smooth function.
#[derive(Clone, Default)]
pub struct Texture {
    /// What stands in for it, if it is made of steps.
    ramp: Option<Rc<Ramp>>,
    noise: f64,
}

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
        let value = match self.textures[index].ramp.clone() {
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

    /// A quantity that is undefined on a bound, as an inverse is at a singular matrix, takes its
    /// limit.
    fn unsmoothed_value(&mut self, index: usize, x: &Vector) -> Result<f64> {
        let at = |problem: &mut Self, x: &Vector| problem.counted(index, x, |q, x| q.value(x));
        let value = at(self, x)?;
        for margin in LIMIT_MARGINS.into_iter().filter(|_| value.is_nan()) {
            let Some(near) = self.inset(x, |_| margin) else { continue };
            let near = at(self, &near)?;
            // From another direction, since 0 / 0 has no limit.
            let far = self.inset(x, |i| 100.0 * margin * (1.0 + i as f64 / x.len() as f64));
            if let Some(far) = far.filter(|_| !near.is_nan()) {
                return Ok(match near / at(self, &far)? {
                    growth if growth > LIMIT_GROWTH => near * f64::INFINITY,
                    growth if near == 0.0 || growth.abs() * LIMIT_GROWTH < 1.0 => 0.0,
                    growth if (growth - 1.0).abs() < LIMIT_AGREEMENT => near,
                    _ => f64::NAN,
                });
            }
        }
        Ok(value)
    }

    /// The point with each parameter moved to a number of widths from its bounds, unless all are.
    fn inset(&self, x: &Vector, margin: impl Fn(usize) -> f64) -> Option<Vector> {
        let margins = self.widths.as_ref()?.map_with_location(|i, _, width| width * margin(i));
        Some(self.domain.inset(x, &margins)).filter(|inside| inside != x)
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

    /// Learns whether a quantity is made of steps around the maximum `x`, or else how noisy it is.
    pub fn examine_quantity(
        &mut self,
        subject: Subject,
        x: &Vector,
        widths: &Vector,
    ) -> Result<()> {
        let (Subject::Quantity(index), false) = (subject, self.has_closed_form(subject)) else {
            return Ok(());
        };
        self.widths = Some(widths.clone());
        // An error at the first call is the user's to see, so that call keeps off the bounds.
        if let Some(inside) = self.inset(x, |_| LIMIT_MARGINS[LIMIT_MARGINS.len() - 1]) {
            self.unsmoothed_value(index, &inside)?;
        }
        let step = noise::spacing(&self.domain, x, widths);
        let mut value = |x: &Vector| self.unsmoothed_value(index, x);
        let ramp = Ramp::new(&mut value, x, widths)?.map(Rc::new);
        let noise = noise::of_quantity(|position| value(&(x + &step * position)))?;
        (self.textures[index], self.latest) = (Texture { ramp, noise }, None);
        Ok(())
    }

    /// By how much two values of a quantity may differ for no reason, beyond rounding.
    pub fn quantity_noise(&self, subject: Subject) -> f64 {
        let Subject::Quantity(index) = subject else { return 0.0 };
        self.textures[index].noise
    }

    pub fn is_ramp(&self, subject: Subject) -> bool {
        matches!(subject, Subject::Quantity(index) if self.textures[index].ramp.is_some())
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

    /// The exact gradient, if the quantity has one that is finite here. Where it is 0, differences
    /// see further.
    pub fn normal(&mut self, subject: Subject, x: &Vector) -> Result<Option<Vector>> {
        let (Subject::Quantity(index), false) = (subject, self.has_closed_form(subject)) else {
            return Ok(self.closed_form(subject, x).map(|form| form.gradient));
        };
        if self.is_ramp(subject) || !self.load(x) {
            return Ok(None);
        }
        let gradient = self.quantities[index].gradient(&self.whole)?;
        let is_usable =
            |normal: &Vector| normal.iter().all(|v| v.is_finite()) && normal.amax() > 0.0;
        Ok(gradient.map(|all| gather(&all, &self.free)).filter(is_usable))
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

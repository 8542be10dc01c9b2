//! The ways to follow a step: straight, geometrically, or by a power law.
//!
//! Products and ratios of parameters make ridges that are hyperbolas, along which straight steps
//! crawl. A geometric step multiplies each parameter's distance from a pivot, zero or a bound, and
//! so follows such a ridge exactly. Fits try both, and keep to the one that does better.

use super::fit::{Fit, Point};
use crate::domain::Domain;
use crate::linear::Vector;
use crate::problem::Problem;
use proflik_model::Result;

/// A parameter pivots on a bound, and not on zero, once it is this many times nearer to the bound.
const NEARER_BOUND: f64 = 30.0;

/// No step multiplies a distance by more e-folds than this.
const MOST_FOLDS: f64 = 30.0;

/// Each parameter is `origin + step * expm1(rate * t) / rate` after a length t.
#[derive(Clone)]
pub struct Course {
    origin: Vector,
    step: Vector,
    /// `None` if the course is straight.
    rates: Option<Vector>,
    /// For a geometric course: each parameter's pivot, or NaN if it moves straight.
    pivots: Option<Vector>,
}

impl Course {
    pub fn straight(origin: &Vector, step: Vector) -> Self {
        Self { origin: origin.clone(), step, rates: None, pivots: None }
    }

    pub fn exponential(origin: &Vector, step: Vector, rates: Vector) -> Self {
        Self { rates: Some(rates), ..Self::straight(origin, step) }
    }

    /// The geometric course that sets out along `step`. Steps of many e-folds are shortened.
    pub fn geometric(domain: &Domain, fit: &Fit, step: &Vector) -> Self {
        let x = fit.x();
        let pivots = Vector::from_fn(x.len(), |i, _| {
            let room = domain.room(x, i);
            let pivot =
                if x[i].abs() <= NEARER_BOUND * room { 0.0 } else { domain.nearer_bound(x, i) };
            // A parameter that may well be at its pivot must stay free to reach or cross it.
            let clear = (x[i] - pivot).abs() > fit.geometry.conditional_error(i);
            if clear && room > 0.0 && domain.is_box() {
                pivot
            } else {
                f64::NAN
            }
        });
        let rates = step.zip_map(&(x - &pivots), |step, r| if r.is_nan() { 0.0 } else { step / r });
        let folds = rates.amax();
        let share = if folds > 1.0 { (1.0 + folds.ln()) / folds } else { 1.0 };
        Self { pivots: Some(pivots), ..Self::exponential(x, step * share, rates * share) }
    }

    /// The most e-folds by which a parameter's pace changes, which is 0 on a straight course.
    pub fn bend(&self) -> f64 {
        self.rates.as_ref().map_or(0.0, Vector::amax)
    }

    /// The length at which a parameter that moves geometrically has a value, if it ever does.
    pub fn length_to(&self, index: usize, value: f64) -> Option<f64> {
        let (rate, change) = (self.rates.as_ref()?[index], value - self.origin[index]);
        let remaining = (value - self.pivots.as_ref()?[index]) / change;
        let length = (change * rate / self.step[index]).ln_1p() / rate;
        (length.is_finite() && remaining != 0.0).then_some(length)
    }

    pub fn at(&self, domain: &Domain, length: f64) -> Vector {
        let Some(rates) = &self.rates else {
            return domain.displace(&self.origin, &self.step, length);
        };
        let change = self.step.zip_map(rates, |step, rate| match rate == 0.0 {
            true => length * step,
            false => step * (length * rate).clamp(-MOST_FOLDS, MOST_FOLDS).exp_m1() / rate,
        });
        domain.displace(&self.origin, &change, 1.0)
    }

    /// Evaluates a point that this course led to.
    pub fn arrive(&self, problem: &mut Problem, x: Vector) -> Result<Point> {
        Ok(Point { loglik: problem.loglik(&x)?, x, pivots: self.pivots.clone() })
    }
}

//! The scales of the parameters and of one quantity, as seen from the maximum.

use crate::domain::Domain;
use crate::linear::Vector;
use crate::sqp::Fit;

/// Far from the maximum, a parameter's scale is this share of the distance.
const DISTANCE_SHARE: f64 = 1e-2;

/// Parameters that are this many times more widths from 0 than at the maximum have lost five digits.
const LOST_DIGITS: f64 = 1e5;

pub struct Scales {
    centre: Vector,
    widths: Vector,
    value: f64,
    unit: f64,
    steepness: f64,
}

impl Scales {
    /// `unit` is the change in the quantity, from its `value`, over the fit's widths.
    pub fn new(fit: &Fit, value: f64, unit: f64) -> Self {
        let widths = fit.geometry().marginal_widths();
        let change =
            if unit.is_normal() { fit.normal().component_mul(&widths).amax() } else { 0.0 };
        Self { centre: fit.x().clone(), widths, value, unit, steepness: change / unit }
    }

    pub fn centre(&self) -> &Vector {
        &self.centre
    }

    pub fn widths(&self) -> &Vector {
        &self.widths
    }

    pub fn unit(&self) -> f64 {
        self.unit
    }

    /// The most units by which one parameter's width changes the quantity, at the maximum.
    pub fn steepness(&self) -> f64 {
        self.steepness
    }

    /// Whether a fit's parameters need far more digits than those at the maximum, or dwarf them.
    pub fn has_lost_digits(&self, fit: &Fit) -> bool {
        let size = |x: &Vector| x.component_div(&self.widths).amax();
        fit.digits_needed().max(size(fit.x()) / LOST_DIGITS / LOST_DIGITS)
            > LOST_DIGITS * size(&self.centre).max(1.0)
    }

    /// The parameters' scales at a point, for a search without derivatives.
    pub fn widths_at(&self, x: &Vector) -> Vector {
        self.widths.sup(&((x - &self.centre).abs() * DISTANCE_SHARE))
    }

    /// A change in the quantity that counts as large near a value.
    pub fn spread(&self, value: f64) -> f64 {
        Some(self.unit + (value - self.value).abs()).filter(|&s| s > 0.0).unwrap_or(f64::INFINITY)
    }

    /// A point beside a fit, with each parameter that has all but reached a bound put on it.
    pub fn settled(&self, domain: &Domain, fit: &Fit, x: &Vector) -> Vector {
        fit.settled(domain, x, &self.widths)
    }
}

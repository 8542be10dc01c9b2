//! A value with its first two derivatives in one variable.

use std::ops::{Add, Mul, Sub};

#[derive(Clone, Copy, Debug, Default)]
pub struct Jet {
    pub value: f64,
    pub slope: f64,
    pub bend: f64,
}

impl Jet {
    pub fn line(value: f64, slope: f64) -> Self {
        Self { value, slope, bend: 0.0 }
    }

    /// The chain rule, given the outer function's value and derivatives at `self.value`.
    fn through(self, value: f64, slope: f64, bend: f64) -> Self {
        Self {
            value,
            slope: slope * self.slope,
            bend: slope * self.bend + bend * self.slope * self.slope,
        }
    }

    pub fn ln(self) -> Self {
        let inverse = self.value.recip();
        self.through(self.value.ln(), inverse, -inverse * inverse)
    }

    pub fn recip(self) -> Self {
        let inverse = self.value.recip();
        self.through(inverse, -inverse * inverse, 2.0 * inverse.powi(3))
    }

    pub fn exp(self) -> Self {
        let value = self.value.exp();
        self.through(value, value, value)
    }

    /// (x - root) / (x + root), which is below 1 in size for positive x.
    pub fn blaschke(self, root: f64) -> Self {
        let inverse = (self.value + root).recip();
        let slope = 2.0 * root * inverse * inverse;
        self.through((self.value - root) * inverse, slope, -2.0 * slope * inverse)
    }

    /// The Taylor expansion a short step away.
    pub fn shifted(self, step: f64) -> Self {
        Self {
            value: self.value + step * (self.slope + 0.5 * step * self.bend),
            slope: self.slope + step * self.bend,
            bend: self.bend,
        }
    }
}

impl Add for Jet {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            value: self.value + other.value,
            slope: self.slope + other.slope,
            bend: self.bend + other.bend,
        }
    }
}

impl Sub for Jet {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + other * -1.0
    }
}

impl Mul<f64> for Jet {
    type Output = Self;

    fn mul(self, factor: f64) -> Self {
        Self { value: self.value * factor, slope: self.slope * factor, bend: self.bend * factor }
    }
}

impl Mul for Jet {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        Self {
            value: self.value * other.value,
            slope: self.slope * other.value + self.value * other.slope,
            bend: self.bend * other.value
                + 2.0 * self.slope * other.slope
                + self.value * other.bend,
        }
    }
}

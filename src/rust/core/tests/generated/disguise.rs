//! Random changes of parameters, which leave every confidence set as it was.

use crate::draw::Draw;
use nalgebra::{DMatrix, DVector};

#[derive(Clone, Copy, Debug)]
enum Link {
    Identity,
    Log,
    Logit,
    Asinh,
}

/// How one parameter gives one coordinate: `link((parameter - shift) / unit) / rate`.
#[derive(Clone, Copy, Debug)]
pub struct Axis {
    link: Link,
    rate: f64,
    unit: f64,
    shift: f64,
}

impl Axis {
    pub fn random(draw: &mut Draw) -> Self {
        let link = draw.among(&[
            Link::Identity,
            Link::Identity,
            Link::Identity,
            Link::Log,
            Link::Log,
            Link::Logit,
            Link::Asinh,
        ]);
        Self { link, ..Self::linear(draw) }
    }

    pub fn linear(draw: &mut Draw) -> Self {
        let decades = draw.among(&[0.0, 2.0, 6.0]);
        let unit = 10f64.powf(draw.between(-decades, decades)) * draw.among(&[1.0, 1.0, -1.0]);
        let shift = unit * draw.among(&[0.0, 0.0, 0.0, 1.0, -10.0, 100.0, 2000.0]);
        Self { link: Link::Identity, rate: draw.log_between(0.03, 0.7), unit, shift }
    }

    pub fn coordinate(&self, parameter: f64) -> f64 {
        let u = (parameter - self.shift) / self.unit;
        let linked = match self.link {
            Link::Identity => u,
            Link::Log => u.ln(),
            Link::Logit => (u / (1.0 - u)).ln(),
            Link::Asinh => u.asinh(),
        };
        linked / self.rate
    }

    pub fn parameter(&self, coordinate: f64) -> f64 {
        let linked = coordinate * self.rate;
        let u = match self.link {
            Link::Identity => linked,
            Link::Log => linked.exp(),
            Link::Logit => 1.0 / (1.0 + (-linked).exp()),
            Link::Asinh => linked.sinh(),
        };
        self.shift + self.unit * u
    }

    /// The parameter's bounds when the coordinate is at least `least`.
    pub fn bounds(&self, least: f64) -> (f64, f64) {
        let (first, second) = (self.parameter(least), self.parameter(f64::INFINITY));
        (first.min(second), first.max(second))
    }

    /// Whether the coordinate can go as far as a plateau needs, before the parameter's digits end.
    pub fn is_open(&self) -> bool {
        matches!(self.link, Link::Identity | Link::Asinh)
    }
}

/// An axis for each parameter, and then a correlation of the coordinates.
#[derive(Clone, Debug)]
pub struct Disguise {
    pub axes: Vec<Axis>,
    mixing: DMatrix<f64>,
}

impl Disguise {
    /// The coordinates in `apart` each stay a function of one parameter, so that bounds can hold them.
    pub fn new(axes: Vec<Axis>, apart: &[usize], draw: &mut Draw) -> Self {
        let size = axes.len();
        let mut mixing = DMatrix::identity(size, size);
        let strength = draw.among(&[0.0, 0.5, 0.5, 1.5]) / (size as f64).sqrt();
        for _ in 0..2 * size {
            let (i, j) = (draw.below(size), draw.below(size));
            if i != j && !apart.contains(&i) {
                let added = mixing.row(j) * (strength * draw.normal());
                mixing.set_row(i, &(mixing.row(i) + added));
            }
        }
        Self { axes, mixing }
    }

    pub fn coordinates(&self, parameters: &[f64]) -> Vec<f64> {
        let linked: Vec<f64> =
            self.axes.iter().zip(parameters).map(|(axis, &x)| axis.coordinate(x)).collect();
        let mix = |i: usize| {
            let row = self.mixing.row(i);
            row.iter().zip(&linked).filter(|(w, _)| **w != 0.0).map(|(w, y)| w * y).sum()
        };
        (0..linked.len()).map(mix).collect()
    }

    pub fn parameters(&self, coordinates: &[f64]) -> Vec<f64> {
        let linked = self.mixing.clone().lu().solve(&DVector::from_column_slice(coordinates));
        let linked = linked.expect("a product of shears is invertible");
        self.axes.iter().zip(linked.iter()).map(|(axis, &y)| axis.parameter(y)).collect()
    }
}

//! The rectangle in which a region is traced, as a unit square.

use nalgebra::Vector2;

/// A place in the unit square, or a direction there.
pub type Place = Vector2<f64>;

/// A value this share of an axis beyond it still counts as on its side.
const ON_SIDE: f64 = 1e-5;

/// Fits stay this share of an axis inside it, since a model is often undefined on a bound.
const INSET: f64 = 1e-7;

/// The range of one quantity.
#[derive(Clone, Copy, Debug)]
pub struct Axis {
    pub low: f64,
    pub high: f64,
    pub logarithmic: bool,
    /// For the low and the high side, whether the quantity can go on beyond it.
    pub open: [bool; 2],
}

impl Axis {
    fn value(&self, position: f64) -> f64 {
        match self.logarithmic {
            true => self.low.powf(1.0 - position) * self.high.powf(position),
            false => self.low * (1.0 - position) + self.high * position,
        }
    }

    /// The value that a fit holds at a position, and its change per unit of position.
    pub fn level(&self, position: f64) -> (f64, f64) {
        let value = self.value(INSET + (1.0 - 2.0 * INSET) * position);
        match self.logarithmic {
            true => (value, value * (self.high / self.low).ln()),
            false => (value, self.high - self.low),
        }
    }

    /// That value, or on a side the side's own.
    pub fn reported(&self, position: f64) -> f64 {
        match position > 0.0 && position < 1.0 {
            true => self.level(position).0,
            false => self.value(position),
        }
    }

    /// The position at which a fit holds a value, if that is on the axis.
    pub fn position(&self, value: f64) -> Option<f64> {
        let share = match self.logarithmic {
            true => (value / self.low).ln() / (self.high / self.low).ln(),
            false => (value - self.low) / (self.high - self.low),
        };
        let position = ((share - INSET) / (1.0 - 2.0 * INSET)).clamp(0.0, 1.0);
        (-ON_SIDE..=1.0 + ON_SIDE).contains(&share).then_some(position)
    }
}

pub fn clamped(place: Place) -> Place {
    place.map(|position| position.clamp(0.0, 1.0))
}

/// A side of the square: the axis that is constant along it, and whether that is at its high end.
#[derive(Clone, Copy, PartialEq)]
pub struct Side {
    pub axis: usize,
    pub is_high: bool,
}

impl Side {
    pub fn all_at(place: Place) -> impl Iterator<Item = Self> {
        let sides =
            [0, 1].into_iter().flat_map(|axis| [false, true].map(|is_high| Self { axis, is_high }));
        sides.filter(move |side| place[side.axis] == f64::from(side.is_high))
    }

    pub fn shared_by(a: Place, b: Place) -> Option<Self> {
        Self::all_at(a).find(|side| a[side.axis] == b[side.axis])
    }

    /// The way along this side that keeps the square on the left if `turn` is 1, or else the right.
    pub fn heading(self, turn: f64) -> Place {
        let outward = Place::ith(self.axis, if self.is_high { 1.0 } else { -1.0 });
        to_the_left(outward) * turn
    }
}

pub fn to_the_left(direction: Place) -> Place {
    Place::new(-direction.y, direction.x)
}

/// The direction along one axis that is nearest to another.
pub fn nearest_axis(direction: Place) -> Place {
    let axis = direction.iamax();
    Place::ith(axis, direction[axis].signum())
}

/// How far the square reaches from a place, in a direction along one axis.
pub fn room(place: Place, direction: Place) -> f64 {
    (clamped(place + direction) - place).norm()
}

//! Decides from a walk's history whether it will ever end.

use crate::optimize::{State, Vector};

/// A walk that has levelled off is followed to this many times the parameters' scale.
const FAR: f64 = 1e12;

struct Mark {
    /// How far out the walk is, in the parameters or the quantity, relative to their scales.
    distance: f64,
    q: f64,
    deviance: f64,
    x: Vector,
}

pub struct Trail {
    widths: Vector,
    unit: f64,
    marks: Vec<Mark>,
    /// Whether the deviance has levelled off below the cutoff, on the latest stretch that was clear.
    pub levelled: bool,
}

impl Trail {
    pub fn new(origin: &State, deviance: f64, widths: &Vector) -> Self {
        let mark = Mark { distance: 1.0, q: origin.q, deviance, x: origin.x.clone() };
        let unit = origin.normal.component_mul(widths).norm();
        Self { widths: widths.clone(), unit, marks: vec![mark], levelled: false }
    }

    pub fn record(&mut self, state: &State, deviance: f64, cutoff: f64) {
        let origin = &self.marks[0];
        let change = (state.q - origin.q).abs();
        if self.marks.len() == 1 {
            self.unit = self.unit.max(change);
        }
        let travel = (&state.x - &origin.x).component_div(&self.widths).amax();
        let distance = 1.0 + travel.max(change / self.unit);
        if distance < 1.5 * self.last(0).distance && self.marks.len() > 1 {
            return;
        }
        self.marks.push(Mark { distance, q: state.q, deviance, x: state.x.clone() });
        let rise = self.rate(0, |mark| mark.deviance);
        let slowing =
            self.marks.len() > 3 && rise.abs() < 0.7 * self.rate(1, |mark| mark.deviance).abs();
        let still = rise.abs() < 1e-6 + 10.0 * state.noise;
        // Rounding far out may ruffle a plateau, so only a quiet fit can say that it has ended.
        if still || (slowing && rise.abs() < 1e-2 && deviance + 100.0 * rise < cutoff) {
            self.levelled = true;
        } else if state.is_converged() && state.noise == 0.0 && distance < 1e4 {
            self.levelled = false;
        }
    }

    fn last(&self, back: usize) -> &Mark {
        &self.marks[self.marks.len().saturating_sub(1 + back)]
    }

    /// The change per e-fold of distance, over the stretch `back` from the latest.
    fn rate(&self, back: usize, measure: impl Fn(&Mark) -> f64) -> f64 {
        let (outer, inner) = (self.last(back), self.last(back + 1));
        (measure(outer) - measure(inner)) / (outer.distance / inner.distance).ln()
    }

    pub fn distance(&self) -> f64 {
        self.last(0).distance
    }

    /// How many times its reach a parameter may move next. Steps lengthen as a plateau goes on.
    pub fn growth(&self) -> f64 {
        match self.marks.len() {
            1 => 30.0,
            _ if self.levelled && self.distance() > 1e3 => 10.0,
            _ => 1.5,
        }
    }

    pub fn is_far(&self) -> bool {
        let settled = self.diverges() || self.rate(0, |mark| mark.q).abs() < 1e-7 * self.covered();
        let still_rising = self.rate(0, |mark| mark.deviance) > 1e-3;
        self.levelled && self.distance() > FAR && settled && !still_rising
    }

    /// How far the quantity has come.
    pub fn covered(&self) -> f64 {
        (self.last(0).q - self.marks[0].q).abs()
    }

    /// Whether the quantity keeps pace with the distance, rather than nearing a limit.
    pub fn diverges(&self) -> bool {
        self.rate(0, |mark| mark.q).abs() > 0.02 * self.covered()
    }

    /// The parameters' change over the latest stretch.
    pub fn heading(&self) -> Vector {
        &self.last(0).x - &self.last(1).x
    }

    /// The parameter that carries the walk outward, unless it is the quantity that runs ahead.
    pub fn runner(&self) -> Option<usize> {
        let pace = self.heading().component_div(&self.widths).abs();
        let stretch = self.last(0).distance - self.last(1).distance;
        (!pace.is_empty() && pace.max() > 0.1 * stretch).then(|| pace.imax())
    }
}

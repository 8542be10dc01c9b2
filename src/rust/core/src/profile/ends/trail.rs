//! Decides from a walk's history whether it will ever end.

use crate::optimize::{State, Vector};

/// A walk that has levelled off is followed to this many times the parameters' scale.
const FAR: f64 = 1e12;

struct Mark {
    /// How far out the walk is, in the parameters or the quantity, relative to their scales.
    distance: f64,
    q: f64,
    deviance: f64,
    /// How far off the deviance may be.
    error: f64,
    x: Vector,
}

pub struct Trail {
    widths: Vector,
    unit: f64,
    marks: Vec<Mark>,
    /// Whether the deviance has levelled off below the cutoff, on the latest stretch that was
    /// clear.
    pub levelled: bool,
}

impl Trail {
    pub fn new(origin: &State, deviance: f64, widths: &Vector, least_unit: f64) -> Self {
        let mark = Mark { distance: 1.0, q: origin.q, deviance, error: 0.0, x: origin.x.clone() };
        let unit = origin.normal.component_mul(widths).norm().max(least_unit);
        Self { widths: widths.clone(), unit, marks: vec![mark], levelled: false }
    }

    pub fn record(&mut self, state: &State, deviance: f64, cutoff: f64) {
        let change = (state.q - self.marks[0].q).abs();
        if self.marks.len() == 1 {
            self.unit = self.unit.max(change);
        }
        let distance = 1.0 + self.travel_to(state).max(change / self.unit);
        if distance < 1.5 * self.last(0).distance && self.marks.len() > 1 {
            return;
        }
        let error = 1e-6 + 10.0 * state.noise + 4.0 * state.gain;
        self.marks.push(Mark { distance, q: state.q, deviance, error, x: state.x.clone() });
        let rise = self.rate(0, |mark| mark.deviance);
        let still = (deviance - self.last(1).deviance).abs() < error + self.last(1).error;
        // The rise per e-fold at this very point, which is less than over the stretch if it is
        // fading.
        let smooth = state.is_smooth();
        let local =
            if smooth { -2.0 * state.multiplier * self.rate(0, |mark| mark.q) } else { rise };
        let slowing =
            self.marks.len() > 3 && rise.abs() < 0.7 * self.rate(1, |mark| mark.deviance).abs();
        let fades = |rate: f64| rate.abs() < 1e-2 && deviance + 100.0 * rate < cutoff;
        let flattened =
            self.marks.len() > 2 && local.abs() < 0.1 * rise.abs().min(0.1) && fades(local);
        if (still && error < 1e-3 + 10.0 * state.noise) || (slowing && fades(rise)) || flattened {
            self.levelled = true;
        } else if smooth && state.noise == 0.0 && !still && rise.abs() > 1e-2 {
            // Rounding far out may ruffle a plateau, so only a quiet fit can say that it has ended.
            self.levelled = false;
        }
    }

    /// How far a fit's parameters are from the origin, relative to their scales.
    pub fn travel_to(&self, state: &State) -> f64 {
        (&state.x - &self.marks[0].x).component_div(&self.widths).amax()
    }

    /// Whether the deviance rose much less over the latest stretch than before.
    pub fn is_fading(&self) -> bool {
        let rise = |back: usize| self.rate(back, |mark| mark.deviance).abs();
        self.marks.len() > 2 && rise(0) < 0.5 * rise(1) && rise(0) < 0.3
    }

    /// Whether the walk has gone on for longer than a regular end needs.
    pub fn is_long(&self) -> bool {
        self.marks.len() > 2 || self.levelled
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

    /// Whether the walk has gone as far as it need, or as the digits of the parameters allow.
    pub fn is_far(&self, here: &State) -> bool {
        let digits = if self.distance() > 1e3 { 1e9 } else { 1e11 };
        let exhausted = here.digits_needed() > digits;
        let settled = self.diverges() || self.rate(0, |mark| mark.q).abs() < 1e-7 * self.covered();
        let still_rising = self.rate(0, |mark| mark.deviance) > 1e-3;
        let arrived = self.marks.len() > 2
            && (self.last(0).q - self.last(1).q).abs() < 1e-10 * self.covered();
        let far = self.distance() > FAR && settled && !self.heads_inland();
        self.levelled && !still_rising && (arrived || exhausted || far)
    }

    /// Whether the parameters are on their way back from a plateau. An exponential quantity grows
    /// by many decades on that way, and has gone nowhere.
    fn heads_inland(&self) -> bool {
        let pace = self.pace();
        let shrinks = |i: usize| self.last(0).x[i].abs() < self.last(1).x[i].abs();
        !pace.is_empty() && pace.max() > 1e-3 && shrinks(pace.imax())
    }

    /// How far the quantity has come.
    pub fn covered(&self) -> f64 {
        (self.last(0).q - self.marks[0].q).abs()
    }

    /// Whether the quantity keeps pace with the distance, rather than nearing a limit.
    pub fn diverges(&self) -> bool {
        self.rate(0, |mark| mark.q).abs() > 0.02 * self.covered()
    }

    /// Whether a limit is zero, for all that the walk could tell.
    pub fn vanishes(&self, limit: f64) -> bool {
        let remaining = 3.0 * self.rate(0, |mark| mark.q).abs();
        limit.abs() < remaining.clamp(1e-6 * self.covered(), 1e-3 * self.covered())
    }

    /// The parameters' change over the latest stretch.
    pub fn heading(&self) -> Vector {
        &self.last(0).x - &self.last(1).x
    }

    /// How far each parameter moved over the latest stretch, relative to its scale.
    fn pace(&self) -> Vector {
        self.heading().component_div(&self.widths).abs()
    }

    /// The parameter that carries the walk outward, unless it is the quantity that runs ahead.
    pub fn runner(&self) -> Option<usize> {
        let pace = self.pace();
        let stretch = self.last(0).distance - self.last(1).distance;
        (!pace.is_empty() && pace.max() > 0.1 * stretch).then(|| pace.imax())
    }
}

//! Where the free parameters may go: a box, cut by the likelihood's linear constraints.

use crate::linear::{Matrix, Vector};
use proflik_model::LinearConstraint;

const SLACK: f64 = LinearConstraint::SLACK;

/// The points with `lower <= x <= upper` and `weights'x >= least`.
pub struct Domain {
    lower: Vector,
    upper: Vector,
    /// A column for each constraint.
    weights: Matrix,
    least: Vector,
}

/// The steps from one point with `lower <= step <= upper` and `weights'step >= -slack`.
pub struct Steps<'d> {
    pub lower: Vector,
    pub upper: Vector,
    pub weights: &'d Matrix,
    pub slack: Vector,
}

impl Domain {
    pub fn new(lower: Vector, upper: Vector, weights: Matrix, least: Vector) -> Self {
        Self { lower, upper, weights, least }
    }

    pub fn bounds(&self, index: usize) -> (f64, f64) {
        (self.lower[index], self.upper[index])
    }

    pub fn is_box(&self) -> bool {
        self.least.is_empty()
    }

    pub fn in_box(&self, x: &Vector) -> bool {
        (0..x.len()).all(|i| self.lower[i] <= x[i] && x[i] <= self.upper[i])
    }

    fn slack(&self, x: &Vector) -> Vector {
        let mut slack = self.least.clone();
        slack.gemv_tr(1.0, &self.weights, x, -1.0);
        slack
    }

    pub fn meets_constraints(&self, x: &Vector) -> bool {
        self.is_box() || self.slack(x).min() >= -SLACK
    }

    /// Whether a point lies on a linear constraint.
    pub fn is_on_constraint(&self, x: &Vector) -> bool {
        !self.is_box() && self.slack(x).min() <= SLACK
    }

    pub fn is_on_boundary(&self, x: &Vector) -> bool {
        (0..x.len()).any(|i| self.room(x, i) == 0.0) || self.is_on_constraint(x)
    }

    pub fn clamp(&self, mut x: Vector) -> Vector {
        x.iter_mut().enumerate().for_each(|(i, v)| *v = v.clamp(self.lower[i], self.upper[i]));
        x
    }

    /// `x + length * step`, landing exactly on any bound that it reaches, and cut short at a
    /// constraint.
    pub fn displace(&self, x: &Vector, step: &Vector, length: f64) -> Vector {
        let moved = Vector::from_fn(x.len(), |i, _| match length * step[i] {
            change if change <= self.lower[i] - x[i] => self.lower[i],
            change if change >= self.upper[i] - x[i] => self.upper[i],
            change => x[i] + change,
        });
        self.toward(x, moved)
    }

    /// `to`, brought into the box and then back toward `from` until it meets the constraints.
    pub fn toward(&self, from: &Vector, to: Vector) -> Vector {
        let to = self.clamp(to);
        if self.meets_constraints(&to) {
            return to;
        }
        let (before, after) = (self.slack(from), self.slack(&to));
        let share = |k: usize| (before[k] / (before[k] - after[k])).max(0.0);
        let share = (0..after.len()).filter(|&k| after[k] < -SLACK).map(share).fold(1.0, f64::min);
        self.clamp(from + (to - from) * share)
    }

    /// The steps that use at most `share` of the room to each limit. An infinite share keeps only
    /// the limits that the point lies on.
    pub fn steps_from(&self, x: &Vector, share: f64) -> Steps<'_> {
        let part = |room: f64| if room == 0.0 { 0.0 } else { share * room };
        Steps {
            lower: Vector::from_fn(x.len(), |i, _| part(self.lower[i] - x[i])),
            upper: Vector::from_fn(x.len(), |i, _| part(self.upper[i] - x[i])),
            weights: &self.weights,
            slack: self.slack(x).map(|slack| if slack <= SLACK { 0.0 } else { part(slack) }),
        }
    }

    /// The distance from a parameter to its nearer bound.
    pub fn room(&self, x: &Vector, index: usize) -> f64 {
        (x[index] - self.lower[index]).min(self.upper[index] - x[index])
    }

    /// The distance from a parameter to the bound that lies in a direction.
    pub fn room_toward(&self, x: &Vector, index: usize, direction: f64) -> f64 {
        match direction < 0.0 {
            true => x[index] - self.lower[index],
            false => self.upper[index] - x[index],
        }
    }

    /// The direction, 1 or -1, in which a parameter has more room.
    pub fn inward(&self, x: &Vector, index: usize) -> f64 {
        match self.room_toward(x, index, -1.0) <= self.room_toward(x, index, 1.0) {
            true => 1.0,
            false => -1.0,
        }
    }

    pub fn nearer_bound(&self, x: &Vector, index: usize) -> f64 {
        match self.inward(x, index) > 0.0 {
            true => self.lower[index],
            false => self.upper[index],
        }
    }

    /// The value of least size that a parameter may take.
    pub fn nearest_zero(&self, index: usize) -> f64 {
        0f64.clamp(self.lower[index], self.upper[index])
    }

    /// Whether a step brings some parameter onto a bound.
    pub fn lands_on_bound(&self, from: &Vector, to: &Vector) -> bool {
        (0..to.len()).any(|i| to[i] != from[i] && self.room(to, i) == 0.0)
    }

    /// Moves each parameter at least its margin from its bounds.
    pub fn inset(&self, x: &Vector, margins: &Vector) -> Vector {
        let inside =
            |i: usize| x[i].max(self.lower[i] + margins[i]).min(self.upper[i] - margins[i]);
        self.clamp(Vector::from_fn(x.len(), |i, _| inside(i)))
    }

    /// Moves onto its bound each parameter that is within its margin of one.
    pub fn snap(&self, x: &Vector, margin: impl Fn(usize) -> f64) -> Vector {
        let near = |i: usize| self.room(x, i) <= margin(i);
        Vector::from_fn(x.len(), |i, _| if near(i) { self.nearer_bound(x, i) } else { x[i] })
    }
}

impl Steps<'_> {
    /// Those in which no parameter moves further than its `radius`.
    pub fn within(mut self, radius: impl Fn(usize) -> f64) -> Self {
        for i in 0..self.lower.len() {
            self.lower[i] = self.lower[i].max(-radius(i));
            self.upper[i] = self.upper[i].min(radius(i));
        }
        self
    }
}

//! One connected family of constrained fits, and the stretches of it that lie in the set.

use super::result::Status;
use crate::optimize::{Site, State};

#[derive(Clone)]
pub struct Terminus {
    pub value: f64,
    /// -1 for a lower end, 1 for an upper one.
    pub side: f64,
    pub status: Status,
    /// The last fit on the way there.
    pub state: State,
}

pub struct Branch {
    pub origin: Site,
    /// In increasing order of the quantity.
    pub points: Vec<State>,
    pub ends: Vec<Terminus>,
}

impl Branch {
    pub fn new(origin: State) -> Self {
        Self { origin: origin.site(), points: vec![origin], ends: Vec::new() }
    }

    /// Where a value falls among the points: the index of the first at or above it.
    pub fn position(&self, q: f64) -> usize {
        self.points.partition_point(|point| point.q < q)
    }

    /// Adds a fit, in place of any earlier one at its value.
    pub fn insert(&mut self, state: State) {
        let index = self.position(state.q);
        match self.points.get_mut(index).filter(|point| point.q == state.q) {
            Some(point) => *point = state,
            None => self.points.insert(index, state),
        }
    }

    /// Adds a fit unless a different one lies within `spacing`.
    pub fn insert_apart(&mut self, state: &State, spacing: f64) {
        let index = self.position(state.q);
        let mut neighbours = self.points.iter().skip(index.saturating_sub(1)).take(2);
        if !neighbours.any(|point| point.q != state.q && (point.q - state.q).abs() < spacing) {
            self.insert(state.clone());
        }
    }

    /// How far beyond this branch's nearest end toward `side` a value lies.
    pub fn gap_to(&self, q: f64, side: f64) -> f64 {
        let gaps =
            self.ends.iter().filter(|end| end.side == side).map(|end| side * (q - end.value));
        gaps.filter(|&gap| gap >= 0.0).fold(f64::INFINITY, f64::min)
    }

    /// Whether a value lies in one of this branch's stretches of the set.
    pub fn covers(&self, q: f64) -> bool {
        let passed =
            |side: f64| self.ends.iter().filter(|end| end.side == side && end.value < q).count();
        passed(-1.0) > passed(1.0) || self.ends.iter().any(|end| end.value == q)
    }
}

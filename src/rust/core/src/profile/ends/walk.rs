//! What a walk toward an end knows, and where it arrives.

use super::trail::Trail;
use crate::optimize::{State, Vector};
use crate::profile::branch::Terminus;
use crate::profile::result::Status;
use crate::profile::tracer::Tracer;

/// The last two fits inside the set, and the nearest outside.
pub(super) struct Walk {
    pub side: f64,
    pub before: Option<State>,
    pub inner: State,
    pub outer: Option<State>,
    /// Steps since `outer` last moved.
    pub outer_age: usize,
    /// Whether a sound fit lies outside the set ahead. Other parameters may then run off to
    /// infinity, but the quantity has an end.
    pub closed_off: bool,
    /// How many long steps in a row were taken back.
    pub retreats: i32,
    pub trail: Trail,
}

pub struct Arrival {
    pub end: Terminus,
    /// Pairs of a pole that the walk reached and the point from which it did so.
    pub pole: Option<(Vector, Vector)>,
}

impl Tracer<'_, '_> {
    /// Takes a new fit as the inner or the outer side of the bracket.
    pub(super) fn place_in(&self, walk: &mut Walk, next: State) {
        walk.retreats = 0;
        if !self.is_inside(&next) {
            if next.q == walk.inner.q {
                walk.inner = walk.before.take().unwrap_or_else(|| next.clone());
            }
            (walk.outer, walk.outer_age) = (Some(next), 0);
            return;
        }
        walk.outer_age += 1;
        if walk.outer.as_ref().is_some_and(|outer| walk.side * (next.q - outer.q) >= 0.0) {
            (walk.outer, walk.closed_off) = (None, false);
        }
        if walk.outer.is_none() {
            walk.trail.record(&next, self.deviance(&next), self.cutoff.at(next.q));
        }
        let last = std::mem::replace(&mut walk.inner, next);
        if last.q != walk.inner.q {
            walk.before = Some(last);
        }
    }

    pub(super) fn nearest<'w>(&self, walk: &'w Walk) -> &'w State {
        let nearer = |outer: &&State| self.excess(outer).abs() < self.excess(&walk.inner).abs();
        walk.outer.as_ref().filter(nearer).unwrap_or(&walk.inner)
    }
}

impl Walk {
    /// Whether the step to a fit went far and was long, and may still be taken back.
    pub(super) fn has_leapt_to(&self, next: &State) -> bool {
        let travel = |state: &State| self.trail.travel_to(state);
        self.outer.is_none()
            && self.retreats < 3
            && travel(next) > 5f64.max(1.5 * travel(&self.inner))
    }

    pub(super) fn end(&self, value: f64, status: Status) -> Arrival {
        Arrival {
            end: Terminus { value, side: self.side, status, state: self.inner.clone() },
            pole: None,
        }
    }
}

//! Walks from a point inside the set to the end on one side, and establishes what kind of end it is.

use super::trail::Trail;
use crate::optimize::{State, Vector};
use crate::profile::branch::{Branch, Terminus};
use crate::profile::path::{Step, Stride};
use crate::profile::result::Status;
use crate::profile::tracer::{Purpose, Traced, Tracer};

const MOST_STEPS: usize = 400;

/// What a walk knows: its last two fits inside the set, and its nearest outside.
pub(super) struct Walk {
    pub side: f64,
    pub before: Option<State>,
    pub inner: State,
    pub outer: Option<State>,
    /// Steps since `outer` last moved.
    pub outer_age: usize,
    pub trail: Trail,
}

pub struct Arrival {
    pub end: Terminus,
    /// Pairs of a pole that the walk reached and the point from which it did so.
    pub pole: Option<(Vector, Vector)>,
}

impl Tracer<'_, '_> {
    /// The end beyond `inner` toward `side`. `outer` is a fit beyond it, if one is known.
    pub fn find_end(
        &mut self,
        branch: &mut Branch,
        inner: State,
        outer: Option<State>,
        side: f64,
    ) -> Traced<Arrival> {
        let trail = Trail::new(&inner, self.deviance(&inner), &self.widths, self.unit);
        let mut walk = Walk { side, before: None, inner, outer, outer_age: 0, trail };
        let mut bracketed_steps = 0;
        for _ in 0..MOST_STEPS {
            let nearest = self.nearest(&walk).clone();
            let miss = (self.deviance(&nearest) - self.cutoff.at(nearest.q)).abs();
            let next = if miss <= 2e-7 + 8.0 * nearest.resolution() && nearest.is_verified() {
                return self.crossing(&walk, nearest, false);
            } else if let Some(nudged) = self.nudge(&walk, &nearest, miss)? {
                nudged
            } else if walk.outer.is_some() {
                bracketed_steps += 1;
                match self.narrow(&mut walk, branch)?.filter(|_| bracketed_steps < 120) {
                    Some(next) => next,
                    None => return self.crossing(&walk, walk.inner.clone(), true),
                }
            } else if walk.trail.is_far(&walk.inner) && !self.has_bound_ahead(&walk) {
                return self.asymptote(&walk);
            } else {
                let purpose =
                    if walk.trail.is_long() && miss > 0.1 { Purpose::Scout } else { Purpose::End };
                match self.advance(&walk.inner, &self.stride(&walk), purpose)? {
                    Step::To(next) => *next,
                    Step::Pole { at, from } => {
                        let state = State { x: at.clone(), ..walk.inner };
                        let end = Terminus {
                            value: side * f64::INFINITY,
                            side,
                            status: Status::Infinite,
                            state,
                        };
                        return Ok(Arrival { end, pole: Some((at, from)) });
                    }
                    Step::Stuck { established } => return self.stuck(&walk, established, miss),
                }
            };
            if self.is_lost_in_rounding(&walk, &next)? {
                return self.asymptote(&walk);
            }
            branch.insert(next.clone());
            self.place_in(&mut walk, next);
        }
        Ok(walk.end(walk.inner.q, Status::Unresolved))
    }

    fn place_in(&self, walk: &mut Walk, next: State) {
        if !self.is_inside(&next) {
            if next.q == walk.inner.q {
                walk.inner = walk.before.take().unwrap_or_else(|| next.clone());
            }
            (walk.outer, walk.outer_age) = (Some(next), 0);
            return;
        }
        walk.outer_age += 1;
        if walk.outer.as_ref().is_some_and(|outer| walk.side * (next.q - outer.q) >= 0.0) {
            walk.outer = None;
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

    fn stride(&self, walk: &Walk) -> Stride {
        let (here, side) = (&walk.inner, walk.side);
        let growth = walk.trail.growth();
        let longest = 2.0 * growth * here.normal.abs().dot(&here.reach);
        let near = self.excess(here) > -0.4;
        // Far from the end, a straight step in the parameters is surer than a curve in the quantity.
        let guide = walk.before.as_ref().filter(|_| near || self.excess_slope(here).is_none());
        let change = match self.estimate_end(here, guide, side) {
            Some(change) => change.abs(),
            None if walk.before.is_none() => self.modelled_change(here, side),
            None if walk.trail.levelled => longest,
            None => 3.0 * self.modelled_change(here, side),
        };
        let exact = near && change < longest && change > 0.0;
        let change = side * change.min(longest).max(f64::MIN_POSITIVE);
        let secant = walk.before.as_ref().map(|before| (&here.x - &before.x) / (here.q - before.q));
        Stride {
            change,
            target: (exact && change.abs() < 0.3 * self.scale(here.q)).then_some(here.q + change),
            growth,
            secant,
        }
    }
}

impl Walk {
    pub(super) fn end(&self, value: f64, status: Status) -> Arrival {
        Arrival {
            end: Terminus { value, side: self.side, status, state: self.inner.clone() },
            pole: None,
        }
    }
}

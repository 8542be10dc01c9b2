//! Walks from a point inside the set to the end on one side, and establishes what kind of end it is.

use super::branch::{Branch, Terminus};
use super::result::Status;
use super::step::{Step, Stride};
use super::tracer::{Purpose, Traced, Tracer};
use super::trail::Trail;
use crate::optimize::{measure_noise, Outcome, State, Vector};
use proflik_model::Result;

const MOST_STEPS: usize = 400;

/// What a walk knows: its last two fits inside the set, and its nearest outside.
struct Walk {
    side: f64,
    before: Option<State>,
    inner: State,
    outer: Option<State>,
    /// Steps since `outer` last moved.
    outer_age: usize,
    trail: Trail,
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
        let trail = Trail::new(&inner, self.deviance(&inner), &self.widths);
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
            } else if walk.trail.is_far() && !self.has_bound_ahead(&walk) {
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

    fn nearest<'w>(&self, walk: &'w Walk) -> &'w State {
        let nearer = |outer: &&State| self.excess(outer).abs() < self.excess(&walk.inner).abs();
        walk.outer.as_ref().filter(nearer).unwrap_or(&walk.inner)
    }

    /// Where the excess should vanish, by inverse interpolation from `near` with help from `far`.
    fn estimate_end(&self, near: &State, far: Option<&State>, side: f64) -> Option<f64> {
        let rising = |state: &State| self.excess_slope(state).filter(|slope| side * slope > 0.0);
        let excess = self.excess(near);
        let chord = far
            .map(|far| (self.excess(far) - excess, far.q - near.q))
            .filter(|(rise, run)| side * rise * run > 0.0);
        let Some(slope) = rising(near) else {
            return chord
                .filter(|_| self.excess_slope(near).is_none())
                .map(|(rise, run)| -excess * run / rise);
        };
        let newton = -excess / slope;
        let Some((rise, run)) = chord else { return Some(newton) };
        let (t, first) = (-excess / rise, rise / slope);
        let cubic = far.and_then(rising).map_or(0.0, |slope| first + rise / slope - 2.0 * run);
        let hermite = first * t + (run - first) * t * t + cubic * t * t * (t - 1.0);
        Some(if (0.3..3.0).contains(&(hermite / newton)) { hermite } else { newton })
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

    /// The size of the change in the quantity that reaches the cutoff, by the local model.
    pub fn modelled_change(&self, here: &State, side: f64) -> f64 {
        let wanted = (here.loglik - self.threshold(here.q)).max(1e-3);
        let mut change =
            (2.0 * wanted).sqrt() * here.normal.dot(&(here.covariance() * &here.normal)).sqrt();
        for _ in 0..4 {
            let (_, loss, multiplier) = self.model_step(here, side * change, 1.0);
            let correction = 2.0 * (loss - (loss * wanted).sqrt()) / (-side * multiplier);
            if !(correction / change).abs().is_finite()
                || side * multiplier >= 0.0
                || (correction / change).abs() < 0.02
            {
                break;
            }
            change = (change - correction).clamp(0.1 * change, 10.0 * change);
        }
        change
    }

    /// Closes a tiny miss from a verified fit, whose derivatives still hold, with a single call.
    fn nudge(&mut self, walk: &Walk, near: &State, miss: f64) -> Traced<Option<State>> {
        if miss > 2e-3 {
            return Ok(None);
        }
        if !near.is_verified() {
            let again = self.refit(near, Purpose::End)?;
            return Ok(Some(again)
                .filter(|again| again.is_verified() || again.loglik > near.loglik + 1e-6));
        }
        let Some(slope) = self.excess_slope(near).filter(|slope| walk.side * slope > 0.0) else {
            return Ok(None);
        };
        let change = -self.excess(near) / slope;
        let (step, ..) = self.model_step(near, change, 1.0);
        let x = self.surface.displace(&near.x, &step, 1.0);
        let short = near.distance_squared(&x) < 1e-5 && near.q + change != near.q;
        let site = if short { self.on_level(near, x, near.q + change)? } else { None };
        Ok(site.and_then(|site| {
            let mut state = near.clone();
            state.score -= &near.curvature * (&site.x - &near.x);
            state.move_to(site);
            (state.outcome, state.measured_at) = (near.outcome, None);
            ((self.deviance(&state) - self.cutoff.at(state.q)).abs() < 0.1 * miss).then_some(state)
        }))
    }

    /// The next fit inside the bracket, or `None` once the bracket has closed on a jump.
    fn narrow(&mut self, walk: &mut Walk, branch: &mut Branch) -> Traced<Option<State>> {
        let (inner, outer) = (&walk.inner, walk.outer.as_ref().expect("a bracket"));
        let span = outer.q - inner.q;
        let closed = span.abs()
            <= 1e-10 * inner.q.abs().min(self.scale(inner.q)) + 4.0 * f64::EPSILON * inner.q.abs()
            || (&outer.x - &inner.x).component_div(&self.widths).amax() < 1e-13;
        // An outer fit that the bracket keeps shrinking toward may have fallen on a lower branch.
        if closed || walk.outer_age % 4 == 3 {
            let again = self
                .travel(inner, outer.q, Purpose::End, &mut |state| branch.insert(state.clone()))?
                .state();
            if let Some(again) = again.filter(|again| {
                again.loglik > outer.loglik + 1e-3 && (!closed || self.is_inside(again))
            }) {
                return Ok(Some(again));
            }
        }
        if closed {
            return Ok(None);
        }
        let near = self.nearest(walk);
        let far = if std::ptr::eq(near, inner) { outer } else { inner };
        let converging = walk.outer_age < 4
            || self.excess(inner).abs()
                < 0.3 * walk.before.as_ref().map_or(0.0, |b| self.excess(b).abs());
        let within = |q: &f64| (1e-9..1.0 - 1e-9).contains(&((q - inner.q) / span));
        let estimate = self.estimate_end(near, Some(far), walk.side).map(|change| near.q + change);
        let q = match estimate.filter(within).filter(|_| converging) {
            Some(q) => q,
            None => {
                let middle = self.surface.quantity(&inner.x.lerp(&outer.x, 0.5))?;
                Some(middle).filter(within).unwrap_or(inner.q + span / 2.0)
            }
        };
        Ok(self.between(inner, outer, q, None, Purpose::End)?.state())
    }

    /// `jumps` says that the deviance leaps over the cutoff just beyond the state.
    fn crossing(&mut self, walk: &Walk, state: State, jumps: bool) -> Traced<Arrival> {
        let ragged = jumps || state.outcome == Outcome::Cornered && self.surface.last_was_nan;
        if (ragged && walk.trail.levelled && walk.trail.distance() > 5.0)
            || self.is_plateau_in_nan(walk, &state)?
        {
            return self.asymptote(walk);
        }
        let closed = |outer: &State| {
            outer.is_converged() && (outer.q - state.q).abs() <= 1e-6 * self.scale(state.q)
        };
        let sure = !jumps || walk.outer.as_ref().is_some_and(closed);
        let status = if sure { Status::Crossing } else { Status::Unresolved };
        Ok(Arrival { end: Terminus { value: state.q, side: walk.side, status, state }, pole: None })
    }

    fn stuck(&mut self, walk: &Walk, established: bool, miss: f64) -> Traced<Arrival> {
        let here = &walk.inner;
        if miss < 1e-5 + 8.0 * here.noise && here.outcome != Outcome::Unfinished {
            return self.crossing(walk, here.clone(), false);
        }
        let settled = self.settled(here);
        let limit = Some(self.surface.quantity(&settled)?)
            .filter(|q| walk.side * (q - here.q) >= 0.0)
            .unwrap_or(here.q);
        if limit.is_infinite() {
            return Ok(walk.end(limit, Status::Infinite));
        }
        let boxed = (0..settled.len()).any(|i| {
            here.normal[i] != 0.0
                && self.surface.room_toward(&settled, i, walk.side * here.normal[i]) == 0.0
        });
        // A plateau that ends in NaN, or where exp() leaves the doubles, has met the arithmetic's
        // limits and not the model's.
        if walk.trail.levelled
            && !boxed
            && !self.has_bound_ahead(walk)
            && (self.surface.last_was_nan || overflows(&here.x) || !established)
        {
            return self.asymptote(walk);
        }
        let vanishes = limit.abs() < 1e-12 * walk.trail.covered() && !boxed;
        Ok(walk.end(
            if vanishes { 0.0 } else { limit },
            if established { Status::Bound } else { Status::Unresolved },
        ))
    }

    fn has_bound_ahead(&self, walk: &Walk) -> bool {
        let heading = walk.trail.heading();
        walk.trail
            .runner()
            .is_some_and(|i| self.surface.room_toward(&walk.inner.x, i, heading[i]).is_finite())
    }

    /// Far out on a plateau, cancellation in the user's arithmetic ends what can be learnt.
    fn is_lost_in_rounding(&mut self, walk: &Walk, state: &State) -> Result<bool> {
        if !walk.trail.levelled || walk.trail.distance() < 5.0 || self.has_bound_ahead(walk) {
            return Ok(false);
        }
        let unavoidable = 1e3 * f64::EPSILON * state.score.abs().dot(&state.x.abs());
        let noise = state.noise.max(measure_noise(self.surface, state)?);
        Ok(noise > 1e-7 + unavoidable + 1e3 * self.top.noise)
    }

    /// Whether a walk that NaN has cornered was on a plateau, such as `log(1 - plogis(x))` cuts short.
    fn is_plateau_in_nan(&mut self, walk: &Walk, state: &State) -> Traced<bool> {
        if state.outcome != Outcome::Cornered
            || !self.surface.last_was_nan
            || self.has_bound_ahead(walk)
        {
            return Ok(false);
        }
        let back = self.top.q - 0.2 * walk.side * (state.q - self.top.q).abs().max(0.1 * self.unit);
        let behind = self.travel(&self.top.clone(), back, Purpose::Scout, &mut |_| ())?.state();
        Ok(behind.is_some_and(|behind| self.deviance(&behind) < 2e-3)
            && self.top.outcome == Outcome::Cornered)
    }

    /// The end of a walk whose deviance has levelled off for good.
    fn asymptote(&mut self, walk: &Walk) -> Traced<Arrival> {
        let here = &walk.inner;
        if self.has_bound_ahead(walk) {
            return Ok(walk.end(here.q, Status::Unresolved));
        }
        let mut limit = here.q;
        if walk.trail.diverges() {
            let heading = walk.trail.heading();
            let mut ahead = |length: f64| {
                self.surface.quantity(&self.surface.displace(&here.x, &heading, length))
            };
            let (near, far) = (ahead(1e2)?, ahead(1e4)?);
            let converges = walk.trail.runner().is_some()
                && walk.side * (far - here.q) >= 0.0
                && far.is_finite()
                && (far - near).abs() <= 0.1 * (near - here.q).abs()
                && walk.trail.distance() < 1e6;
            if !converges {
                return Ok(walk.end(walk.side * f64::INFINITY, Status::Infinite));
            }
            limit = far;
        }
        Ok(walk.end(if walk.trail.vanishes(limit) { 0.0 } else { limit }, Status::Bound))
    }
}

impl Walk {
    fn end(&self, value: f64, status: Status) -> Arrival {
        Arrival {
            end: Terminus { value, side: self.side, status, state: self.inner.clone() },
            pole: None,
        }
    }
}

/// Whether a parameter is where `exp()` or a power of ten leaves the floating-point numbers.
fn overflows(x: &Vector) -> bool {
    x.iter().any(|x| {
        [709.8, 745.1, 308.3, 323.6].iter().any(|edge| (x.abs() / edge - 1.0).abs() < 0.01)
    })
}

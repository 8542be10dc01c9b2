//! Tells what kind of end a walk has come to, and the model's limits from the arithmetic's.

use super::walk::{Arrival, Walk};
use crate::optimize::{is_artefact, measure_noise, Outcome, State, Vector};
use crate::profile::branch::Terminus;
use crate::profile::result::Status;
use crate::profile::tracer::{Purpose, Traced, Tracer};
use proflik_model::Result;

impl Tracer<'_, '_> {
    /// The end at a state on the cutoff, or at the inner side of a bracket that has `closed`.
    pub(super) fn crossing(&mut self, walk: &Walk, state: State, closed: bool) -> Traced<Arrival> {
        let jumps = closed && self.excess(&state) < -1e-3;
        let ragged = jumps || (state.outcome == Outcome::Cornered && self.surface.last_was_nan);
        let far_out = !walk.closed_off && walk.trail.levelled && walk.trail.distance() > 5.0;
        if (far_out && ragged) || self.is_plateau_in_nan(walk, &state)? {
            return self.asymptote(walk);
        }
        let adjoins = |outer: &&State| (outer.q - state.q).abs() <= 1e-6 * self.scale(state.q);
        let outer = walk.outer.as_ref().filter(adjoins);
        // A plateau may last up to a bound, and end only on the bound itself.
        if let Some(outer) =
            outer.filter(|outer| jumps && self.is_boxed(outer, &self.settled(outer), walk.side))
        {
            return Ok(walk.end(outer.q, Status::Bound));
        }
        let sure = !closed || outer.is_some_and(State::is_converged);
        let status = if sure { Status::Crossing } else { Status::Unresolved };
        Ok(Arrival { end: Terminus { value: state.q, side: walk.side, status, state }, pole: None })
    }

    pub(super) fn stuck(&mut self, walk: &Walk, established: bool, miss: f64) -> Traced<Arrival> {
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
        let boxed = self.is_boxed(here, &settled, walk.side);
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

    /// Whether a bound keeps some parameter at `x` from moving the quantity on toward `side`.
    fn is_boxed(&self, fit: &State, x: &Vector, side: f64) -> bool {
        let blocks = |i: usize| self.surface.room_toward(x, i, side * fit.normal[i]) == 0.0;
        (0..x.len()).any(|i| fit.normal[i] != 0.0 && blocks(i))
    }

    pub(super) fn has_bound_ahead(&self, walk: &Walk) -> bool {
        let heading = walk.trail.heading();
        walk.trail
            .runner()
            .is_some_and(|i| self.surface.room_toward(&walk.inner.x, i, heading[i]).is_finite())
    }

    /// Whether a walk has all but reached a plateau that nothing bounds.
    pub(super) fn is_on_plateau(&self, walk: &Walk) -> bool {
        let trail = &walk.trail;
        !walk.closed_off
            && trail.distance() >= 5.0
            && (trail.levelled || trail.is_fading())
            && !self.has_bound_ahead(walk)
    }

    /// Far out, cancellation in the user's arithmetic ends what can be learnt.
    pub(super) fn is_lost_in_rounding(&mut self, state: &State) -> Result<bool> {
        let unavoidable = 1e3 * f64::EPSILON * state.score.abs().dot(&state.x.abs());
        let noise = state.noise.max(measure_noise(self.surface, state)?);
        Ok(noise > 1e-7 + unavoidable + 1e3 * self.top.noise
            || is_artefact(self.surface, state, &self.top)?)
    }

    /// Whether a walk that NaN has cornered was on a plateau, such as `log(1 - plogis(x))` cuts
    /// short.
    fn is_plateau_in_nan(&mut self, walk: &Walk, state: &State) -> Traced<bool> {
        if state.outcome != Outcome::Cornered
            || !self.surface.last_was_nan
            || self.has_bound_ahead(walk)
        {
            return Ok(false);
        }
        let back = self.top.q - 0.2 * walk.side * (state.q - self.top.q).abs().max(0.1 * self.unit);
        let behind = self.follow(&self.top.clone(), back, Purpose::Scout)?;
        Ok(behind.is_some_and(|behind| self.deviance(&behind) < 2e-3)
            && self.top.outcome == Outcome::Cornered)
    }

    /// The end of a walk whose deviance has levelled off for good.
    pub(super) fn asymptote(&mut self, walk: &Walk) -> Traced<Arrival> {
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
            let converges = walk.side * (far - here.q) >= 0.0
                && far.is_finite()
                && (far - near).abs() <= 0.1 * (near - here.q).abs();
            if !converges {
                return Ok(walk.end(walk.side * f64::INFINITY, Status::Infinite));
            }
            limit = far;
        }
        Ok(walk.end(if walk.trail.vanishes(limit) { 0.0 } else { limit }, Status::Bound))
    }
}

/// Whether a parameter is where `exp()` or a power of ten leaves the floating-point numbers.
fn overflows(x: &Vector) -> bool {
    x.iter().any(|x| {
        [709.8, 745.1, 308.3, 323.6].iter().any(|edge| (x.abs() / edge - 1.0).abs() < 0.01)
    })
}

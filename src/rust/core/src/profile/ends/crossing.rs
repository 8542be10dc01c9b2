//! Closes in on the value at which the deviance equals the cutoff.

use super::walk::Walk;
use crate::optimize::State;
use crate::profile::branch::Branch;
use crate::profile::tracer::{Purpose, Traced, Tracer};

impl Tracer<'_, '_> {
    /// Where the excess should vanish, by inverse interpolation from `near` with help from `far`.
    pub(super) fn estimate_end(&self, near: &State, far: Option<&State>, side: f64) -> Option<f64> {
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

    /// Closes a tiny miss from a verified fit, whose derivatives still hold, with a single call.
    pub(super) fn nudge(&mut self, walk: &Walk, near: &State, miss: f64) -> Traced<Option<State>> {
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
            state.creep_to(site);
            (state.outcome, state.measured_at) = (near.outcome, None);
            ((self.deviance(&state) - self.cutoff.at(state.q)).abs() < 0.1 * miss).then_some(state)
        }))
    }

    /// The next fit inside the bracket, or `None` once the bracket has closed on a jump.
    pub(super) fn narrow(&mut self, walk: &mut Walk, branch: &mut Branch) -> Traced<Option<State>> {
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
}

//! What a careful user would check of a profile.

use super::set::Found;
use super::tracer::{Purpose, Traced, Tracer};
use crate::optimize::{Outcome, State, Vector};

impl Tracer<'_, '_> {
    pub fn run_checks(&mut self, found: &mut Found, curve: &[State]) -> Traced<()> {
        let crossings: Vec<State> = found.crossings().cloned().collect();
        let checks = &mut found.checks;
        for state in crossings.iter().chain([&self.top.clone()]) {
            checks.cornered |= state.outcome == Outcome::Cornered || self.is_kink(state)?;
        }
        for state in curve.iter().chain(&crossings) {
            let miss = (self.surface.quantity(&state.x)? - state.q).abs();
            checks.constraint_error = checks.constraint_error.max(miss / self.scale(state.q));
            checks.unconverged += usize::from(!state.is_converged());
        }
        let leaps = |state: &&State| {
            (self.deviance(state) - self.cutoff.at(state.q)).abs() > 1e-2 + 10.0 * state.noise
        };
        checks.breaks.extend(crossings.iter().filter(leaps).map(|state| state.q));
        checks.top_gap = self.top_gap(curve)?;
        for index in 0..curve.len().saturating_sub(1) {
            if self.stands_out(curve, index)
                && found.covers((curve[index].q + curve[index + 1].q) / 2.0)
            {
                self.confirm_jump(found, curve[index].clone(), curve[index + 1].clone())?;
            }
        }
        Ok(())
    }

    /// How far from the maximum the path comes back from a neighbour, which owes nothing to the
    /// free fit. One neighbour may lie on another branch, and the other is then tried.
    fn top_gap(&mut self, curve: &[State]) -> Traced<f64> {
        let (q, mut gap) = (self.top.q, f64::NAN);
        let neighbours =
            [curve.iter().rfind(|state| state.q < q), curve.iter().find(|state| state.q > q)];
        for neighbour in neighbours.into_iter().flatten() {
            if self.top.loglik != self.summit || gap < 1e-5 {
                break;
            }
            if let Some(back) = self.follow(neighbour, q, Purpose::Curve)? {
                gap = gap.min((self.deviance(&back).abs() / 2.0 - 10.0 * back.noise).max(0.0));
            }
        }
        Ok(gap)
    }

    /// Whether the quantity bends at a point as much as it slopes: a kink, or a vanishing gradient.
    fn is_kink(&mut self, state: &State) -> Traced<bool> {
        if self.surface.ratio().is_some() {
            return Ok(false);
        }
        let room = |i: usize| self.surface.room(&state.x, i);
        let step = Vector::from_fn(state.x.len(), |i, _| {
            1e-3 * state.width(i).min(room(i)) / (1.0 + i as f64)
        });
        let mut at = |length: f64| self.surface.quantity(&(&state.x + &step * length));
        let bend = at(1.0)? + at(-1.0)? - 2.0 * at(0.0)?;
        Ok(bend.abs() > 1e-4 * state.quantity_width() + 1e-12 * state.q.abs())
    }

    /// How far the parameters and the deviance move between two fits.
    fn separation(&self, left: &State, right: &State) -> (f64, f64) {
        (left.separation(right), (self.deviance(left) - self.deviance(right)).abs())
    }

    /// Whether a segment of the curve changes much faster than both of its neighbours.
    fn stands_out(&self, curve: &[State], index: usize) -> bool {
        let rates = |k: usize| {
            let (distance, rise) = self.separation(curve.get(k)?, curve.get(k + 1)?);
            let run = curve[k + 1].q - curve[k].q;
            Some((distance / run, rise / run))
        };
        let (distance, rise) = self.separation(&curve[index], &curve[index + 1]);
        let run = curve[index + 1].q - curve[index].q;
        let around = [rates(index.wrapping_sub(1).min(curve.len())), rates(index + 1)];
        let around = || around.iter().flatten();
        (distance > 1.0 && around().all(|rates| distance / run > 3.0 * rates.0))
            || (rise > 0.1 && around().all(|rates| rise / run > 3.0 * rates.1))
    }

    /// A true jump stays the same size as the segment that holds it is halved.
    fn confirm_jump(&mut self, found: &mut Found, mut left: State, mut right: State) -> Traced<()> {
        let (first_distance, first_rise) = self.separation(&left, &right);
        for _ in 0..10 {
            let q = (left.q + right.q) / 2.0;
            let Some(middle) = self.solve_all(&mut found.branches, q, Purpose::Curve)?.state()
            else {
                break;
            };
            let rivals =
                [self.follow(&left, q, Purpose::Scout)?, self.follow(&right, q, Purpose::Scout)?];
            let middle =
                self.winner(&middle, rivals.into_iter().flatten().collect())?.unwrap_or(middle);
            let size = |(distance, rise): (f64, f64)| distance + 10.0 * rise;
            if size(self.separation(&left, &middle)) > size(self.separation(&middle, &right)) {
                right = middle;
            } else {
                left = middle;
            }
            let (distance, rise) = self.separation(&left, &right);
            if distance < 0.3 * first_distance.max(1.0) && rise < 0.3 * first_rise.max(0.1) {
                return Ok(());
            }
        }
        let (distance, rise) = self.separation(&left, &right);
        found.checks.jumps.extend((distance >= 0.3).then_some(left.q));
        // At a true break, the path from the higher side falls too.
        let (high, low) =
            if left.loglik > right.loglik { (&left, &right) } else { (&right, &left) };
        if rise >= 0.03
            && self
                .follow(high, low.q, Purpose::Curve)?
                .is_none_or(|across| self.separation(high, &across).1 >= 0.03)
        {
            found.checks.breaks.push(left.q);
        }
        Ok(())
    }
}

//! What a careful user would check of a profile, and whether its top is a plateau.

use super::branch::{union, Terminus};
use super::result::{End, Status};
use super::set::Found;
use super::tracer::{Purpose, Traced, Tracer};
use crate::optimize::{Outcome, State, Vector};

impl Tracer<'_, '_> {
    pub fn run_checks(&mut self, found: &mut Found, curve: &[State]) -> Traced<()> {
        let pieces = union(&found.branches);
        let crossings: Vec<State> = pieces
            .iter()
            .flat_map(|(low, high)| [*low, *high])
            .filter(|end| end.status == Status::Crossing)
            .map(|end| end.state.clone())
            .collect();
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
        // The way back from a neighbour owes nothing to the free fit.
        let distance = |state: &&State| (state.q - self.top.q).abs();
        let neighbour = curve
            .iter()
            .filter(|state| distance(state) > 0.0)
            .min_by(|a, b| distance(a).total_cmp(&distance(b)));
        checks.top_gap = f64::NAN;
        if let Some(neighbour) = neighbour.filter(|_| self.top.loglik == self.summit) {
            let back = self.travel(neighbour, self.top.q, Purpose::Curve, &mut |_| ())?.state();
            checks.top_gap = back.map_or(f64::NAN, |back| {
                (self.deviance(&back).abs() / 2.0 - 10.0 * back.noise).max(0.0)
            });
        }
        for index in 0..curve.len().saturating_sub(1) {
            if self.stands_out(curve, index)
                && found.covers((curve[index].q + curve[index + 1].q) / 2.0)
            {
                self.confirm_jump(found, curve[index].clone(), curve[index + 1].clone())?;
            }
        }
        Ok(())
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

    /// How far the parameters and the deviance move between two fits. Flat directions do not count.
    fn separation(&self, left: &State, right: &State) -> (f64, f64) {
        let distance = left.distance_squared(&right.x).min(right.distance_squared(&left.x));
        (distance.sqrt(), (self.deviance(left) - self.deviance(right)).abs())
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
        found.checks.breaks.extend((rise >= 0.03).then_some(left.q));
        Ok(())
    }

    /// The parameters that move along a plateau at the top, if the quantity moves with them.
    pub fn plateau(&mut self, found: &Found, standard_error: f64) -> Traced<Vec<usize>> {
        let branch = &found.branches[0];
        let level = 1e-7 + 10.0 * self.top.resolution();
        for end in &branch.ends[..2] {
            let distance = (end.state.q - self.top.q).abs();
            let regular =
                (self.deviance(&end.state).sqrt() * standard_error / distance).ln().abs() < 0.4;
            if regular || distance == 0.0 {
                continue;
            }
            let state = if self.deviance(&end.state).abs() < level {
                Some(end.state.clone())
            } else {
                let nearest = branch.points.iter().filter(|point| {
                    self.deviance(point) > 0.5 && end.side * (point.q - self.top.q) > 0.0
                });
                let distance =
                    nearest.map(|point| (point.q - self.top.q).abs()).fold(distance, f64::min);
                let near = self.top.q + end.side * 0.03 * distance;
                self.travel(&self.top.clone(), near, Purpose::Curve, &mut |_| ())?.state()
            };
            if let Some(state) = state.filter(|state| self.deviance(state) < level) {
                let moves = (&state.x - &self.top.x).component_div(&self.widths).abs();
                if moves.max() > 1e-3 {
                    return Ok(self.surface.positions(|i| moves[i] > 1e-2 * moves.max().min(1.0)));
                }
            }
        }
        Ok(Vec::new())
    }

    pub fn describe_end(&self, end: &Terminus, resolved: bool) -> End {
        let (settled, top) = (self.settled(&end.state), self.settled(&self.top));
        let active = |i: usize| self.surface.room(&settled, i) == 0.0;
        let pull = |i: usize| {
            let state = &end.state;
            (state.score[i] - state.multiplier * state.normal[i]).abs() * state.width(i)
        };
        let limiting = |i: usize| {
            end.status == Status::Crossing && active(i) && settled[i] != top[i] && pull(i) > 1e-4
        };
        End {
            value: end.value,
            status: if resolved { end.status } else { Status::Unresolved },
            active: self.surface.positions(active),
            limiting: self.surface.positions(limiting),
        }
    }
}

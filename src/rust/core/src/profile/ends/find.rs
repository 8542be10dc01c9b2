//! Walks from a point inside the set to the end on one side.

use super::trail::Trail;
use super::walk::{Arrival, Walk};
use crate::optimize::State;
use crate::profile::branch::Branch;
use crate::profile::path::{Step, Stride};
use crate::profile::result::Status;
use crate::profile::tracer::{Purpose, Traced, Tracer};

const MOST_STEPS: usize = 400;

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
        let mut walk = Walk {
            side,
            before: None,
            inner,
            outer,
            outer_age: 0,
            retreats: 0,
            closed_off: false,
            trail,
        };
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
                        walk.inner.x = at.clone();
                        let arrival = walk.end(side * f64::INFINITY, Status::Infinite);
                        return Ok(Arrival { pole: Some((at, from)), ..arrival });
                    }
                    Step::Stuck { established } => return self.stuck(&walk, established, miss),
                }
            };
            let on_plateau = self.is_on_plateau(&walk);
            let tested = on_plateau || walk.has_leapt_to(&next);
            if tested && self.is_lost_in_rounding(&next)? {
                if on_plateau {
                    return self.asymptote(&walk);
                }
                // The plateau that lies on the way must be seen before it can be believed.
                walk.retreats += 1;
                continue;
            }
            if !walk.closed_off && !self.is_inside(&next) && next.is_smooth() {
                let near = walk.trail.travel_to(&next) <= 5.0;
                walk.closed_off = tested || near || !self.is_lost_in_rounding(&next)?;
            }
            branch.insert(next.clone());
            self.place_in(&mut walk, next);
        }
        Ok(walk.end(walk.inner.q, Status::Unresolved))
    }

    fn stride(&self, walk: &Walk) -> Stride {
        let (here, side) = (&walk.inner, walk.side);
        let growth = walk.trail.growth();
        let caution = 0.3f64.powi(walk.retreats);
        let longest = 2.0 * growth * here.normal.abs().dot(&here.reach);
        let near = self.excess(here) > -0.4;
        // Far from the end, a straight step in the parameters is surer than a curve in the
        // quantity.
        let guide = walk.before.as_ref().filter(|_| near || self.excess_slope(here).is_none());
        let change = match self.estimate_end(here, guide, side) {
            Some(change) => change.abs(),
            None if walk.before.is_none() => self.modelled_change(here, side),
            None if walk.trail.levelled => longest,
            None => 3.0 * self.modelled_change(here, side),
        };
        let exact = near && change < longest && change > 0.0;
        let change = side * (change.min(longest) * caution).max(f64::MIN_POSITIVE);
        let secant = walk.before.as_ref().map(|before| (&here.x - &before.x) / (here.q - before.q));
        Stride {
            change,
            target: (exact && change.abs() < 0.3 * self.scale(here.q)).then_some(here.q + change),
            growth: growth * caution,
            secant,
        }
    }
}

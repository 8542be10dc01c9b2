//! Finds the stretches between a branch's ends that lie outside the set.

use super::found::MOST_BRANCHES;
use crate::optimize::State;
use crate::profile::branch::Branch;
use crate::profile::tracer::{Purpose, Traced, Tracer};

impl Tracer<'_, '_> {
    /// Fits between neighbours whose slopes betray a hump or a hollow that a long step passed over.
    pub(super) fn inspect_humps(&mut self, branch: &mut Branch) -> Traced<()> {
        for _ in 0..12 {
            let suspect = branch.points.windows(2).find(|pair| {
                branch.covers((pair[0].q + pair[1].q) / 2.0)
                    && self.hides_something(&pair[0], &pair[1])
            });
            let Some(q) = suspect.map(|pair| (pair[0].q + pair[1].q) / 2.0) else { break };
            if self.solve(branch, q, Purpose::End)?.state().is_none() {
                break;
            }
        }
        Ok(())
    }

    /// Whether two fits lie far apart, or the deviance, led on by their slopes, turns between them.
    fn hides_something(&self, left: &State, right: &State) -> bool {
        let slope = |state: &State| {
            self.excess_slope(state).map(|_| -2.0 * state.multiplier * (right.q - left.q))
        };
        let rise = self.deviance(right) - self.deviance(left);
        let against =
            |slope: Option<f64>| slope.is_some_and(|slope| slope * rise < 0.0 && slope.abs() > 0.5);
        let steep =
            |slope: Option<f64>| slope.is_some_and(|slope| slope.abs() > 3.0 * rise.abs() + 0.5);
        let (first, second) = (slope(left), slope(right));
        let leapt = rise.abs() > 0.3 && left.separation(right) > 4.0;
        leapt || against(first) || against(second) || (steep(first) && steep(second))
    }

    /// Turns any fit that lies outside the set, between a branch's ends, into a gap.
    pub(super) fn split_at_gaps(&mut self, branch: &mut Branch) -> Traced<()> {
        for _ in 0..MOST_BRANCHES {
            let clear = |point: &State| {
                self.deviance(point) - self.cutoff.at(point.q) > 1e-3 + 20.0 * point.noise
                    && point.digits_needed() < 1e12
            };
            let within = |q: f64| branch.covers(q) && branch.ends.iter().all(|end| end.value != q);
            let Some(index) =
                branch.points.iter().position(|point| clear(point) && within(point.q))
            else {
                break;
            };
            let outer = self.refit(&branch.points[index], Purpose::Curve)?;
            let inside = |point: &&State| self.excess(point) < -1e-4 && branch.covers(point.q);
            let left = branch.points[..index].iter().rev().find(inside).cloned();
            let right = branch.points[index + 1..].iter().find(inside).cloned();
            branch.points.remove(index);
            let (Some(left), Some(right), true) =
                (left, right, outer.is_converged() && !self.is_inside(&outer))
            else {
                continue;
            };
            let high = self.find_end(branch, left, Some(outer.clone()), 1.0)?.end;
            let low = self.find_end(branch, right, Some(outer), -1.0)?.end;
            // The ends overlap if the fit between them had only fallen on a lower branch.
            if high.value < low.value {
                branch.ends.extend([high, low]);
            }
        }
        Ok(())
    }
}

//! Gathers the branches that make up one quantity's whole set.
//!
//! Any point inside the region whose quantity is outside the set found so far is a witness to a
//! missing branch. Witnesses come from other optima, the far side of poles, probes around the
//! maximum, and refits of each end from other starting values.

use super::branch::{union, Branch};
use super::maximum::Optima;
use super::result::{Checks, Status};
use super::tracer::{Purpose, Traced, Tracer};
use crate::optimize::{measure_normal, random_normal, Site, State, Vector};
use proflik_model::Random;

/// More branches than this means a quantity that oscillates; its ends are then left unresolved.
const MOST_BRANCHES: usize = 40;

#[derive(Default)]
pub struct Found {
    pub branches: Vec<Branch>,
    pub checks: Checks,
    /// Whether witnesses were left over when the branches ran out.
    pub overflowed: bool,
}

impl Found {
    pub fn covers(&self, q: f64) -> bool {
        self.branches.iter().any(|branch| branch.covers(q))
    }
}

impl Tracer<'_, '_> {
    pub fn whole_set(&mut self, optima: &Optima, rechecks: usize) -> Traced<Found> {
        let mut found = Found::default();
        self.grow(&mut found, self.top.clone())?;
        let mut twins = Vec::new();
        for optimum in &optima.found[1..] {
            let Some(seed) = self.seed_at(optimum)? else { continue };
            if self.is_above(&mut found, &seed)? {
                self.grow(&mut found, seed)?;
            } else {
                twins.push(seed);
            }
        }
        if optima.scattered {
            self.probe_region(&mut found, &[0.95, 0.7, 1.3, 2.5])?;
        } else if self.surface.ratio().is_none() {
            self.probe_region(&mut found, &[0.9])?;
        }
        twins.truncate(3);
        if rechecks > 0 || !twins.is_empty() {
            self.recheck_ends(&mut found, optima, &twins, rechecks)?;
        }
        Ok(found)
    }

    /// The fit from which another optimum's branch sets out, if the optimum is inside the region.
    fn seed_at(&mut self, optimum: &State) -> Traced<Option<State>> {
        let mut seed = optimum.clone();
        measure_normal(self.surface, &mut seed)?;
        if !self.is_inside(&seed) {
            return Ok(None);
        }
        if seed.q.is_finite() && !self.is_beside_pole(&seed)? {
            return Ok(Some(seed));
        }
        let Some(site) = self.step_aside(&seed)? else { return Ok(None) };
        self.fit_afresh(optimum, site, Purpose::Curve).map(Some)
    }

    /// Adds the branch through a fit inside the set, and any branches across its poles.
    pub fn grow(&mut self, found: &mut Found, seed: State) -> Traced<()> {
        if found.branches.len() == MOST_BRANCHES {
            found.overflowed = true;
            return Ok(());
        }
        let mut branch = Branch::new(seed.clone());
        let mut poles = Vec::new();
        for side in [-1.0, 1.0] {
            let arrival = self.find_end(&mut branch, seed.clone(), None, side)?;
            branch.ends.push(arrival.end);
            poles.extend(arrival.pole);
        }
        self.inspect_humps(&mut branch)?;
        self.split_at_gaps(&mut branch)?;
        found.branches.push(branch);
        for (pole, from) in poles {
            for length in [0.5, 0.1, 1e-2, 1e-4, 1e-7] {
                let x = self.surface.displace(&pole, &(&pole - &from), length);
                if self.try_witness(found, x)? {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Mends the set where a curve contradicts it, and tells whether it did.
    pub fn learn_from(&mut self, found: &mut Found, curve: &[State]) -> Traced<bool> {
        let count =
            |found: &Found| found.branches.iter().map(|branch| branch.ends.len()).sum::<usize>();
        let before = count(found);
        for branch in &mut found.branches {
            self.split_at_gaps(branch)?;
        }
        for state in curve {
            if !found.covers(state.q)
                && state.loglik > self.threshold(state.q) + 1e-4 + 10.0 * state.noise
            {
                self.grow(found, state.clone())?;
            }
        }
        Ok(count(found) > before)
    }

    /// Grows a branch from a point if it is inside the region and outside the set so far.
    fn try_witness(&mut self, found: &mut Found, x: Vector) -> Traced<bool> {
        let q = self.surface.quantity(&x)?;
        if !q.is_finite() || found.covers(q) {
            return Ok(false);
        }
        let site = self.surface.site(x, q)?;
        if site.loglik <= self.threshold(q) + 1e-5 + 10.0 * self.top.noise {
            return Ok(false);
        }
        let seed = self.fit_afresh(&self.top.clone(), site, Purpose::End)?;
        self.grow(found, seed)?;
        Ok(true)
    }

    /// A constrained fit that takes only its first curvature from an optimum, and nothing from any path.
    fn fit_afresh(&mut self, optimum: &State, site: Site, purpose: Purpose) -> Traced<State> {
        let mut state =
            State { x: site.x.clone(), measured_at: None, multiplier: 0.0, ..optimum.clone() };
        state.spread = self.scale(site.q).max(f64::MIN_POSITIVE);
        measure_normal(self.surface, &mut state)?;
        self.fit(&state, site, purpose)
    }

    /// Whether a fit lies clearly above the profile found so far.
    fn is_above(&mut self, found: &mut Found, state: &State) -> Traced<bool> {
        if !found.covers(state.q) {
            return Ok(true);
        }
        let known = self.solve_all(&mut found.branches, state.q, Purpose::Scout)?.state();
        Ok(known.is_none_or(|known| {
            state.loglik > known.loglik + known.gain + 1e-3 + 10.0 * state.noise
        }))
    }

    /// Tries points around the maximum, at multiples of the region's radius. Most are dismissed by
    /// their quantity, without a call.
    fn probe_region(&mut self, found: &mut Found, radii: &[f64]) -> Traced<()> {
        let size = self.top.x.len();
        let Some(root) = self.top.covariance().cholesky().map(|factor| factor.unpack()) else {
            return Ok(());
        };
        let mut random = Random::new(2);
        for k in 0..radii.len() * (8 + 2 * size).min(40) {
            let radius = self.cutoff.at(self.top.q).sqrt() * radii[k % radii.len()];
            let step = &root * random_normal(size, &mut random).normalize() * radius;
            let length = (3.0 / step.component_div(&self.widths).amax()).min(1.0);
            self.try_witness(found, self.surface.displace(&self.top.x, &step, length))?;
        }
        Ok(())
    }

    /// Refits at each end from other starting values, and grows any branch that lies higher.
    fn recheck_ends(
        &mut self,
        found: &mut Found,
        optima: &Optima,
        twins: &[State],
        rechecks: usize,
    ) -> Traced<()> {
        let mut checked: Vec<f64> = Vec::new();
        let mut random = Random::new(3);
        loop {
            let pieces = union(&found.branches);
            let ends = pieces.iter().flat_map(|(low, high)| [*low, *high]);
            let Some(end) = ends
                .filter(|end| end.status == Status::Crossing)
                .find(|end| !checked.contains(&end.value))
            else {
                return Ok(());
            };
            let end = end.state.clone();
            checked.push(end.q);
            let mut rivals = Vec::new();
            for twin in twins {
                rivals.extend(self.travel(twin, end.q, Purpose::Scout, &mut |_| ())?.state());
            }
            for x in self.rival_starts(&end, optima, rechecks, &mut random) {
                let mut guide = State { x: x.clone(), ..end.clone() };
                measure_normal(self.surface, &mut guide)?;
                if let Some(site) = self.on_level(&guide, x, end.q)? {
                    rivals.push(self.fit_afresh(&self.top.clone(), site, Purpose::Scout)?);
                }
            }
            found.checks.restarts += rivals.len();
            let best = rivals.into_iter().max_by(|a, b| a.loglik.total_cmp(&b.loglik));
            if let Some(best) =
                best.filter(|best| best.loglik > end.loglik + 1e-4 + 10.0 * end.noise)
            {
                found.checks.improved += 1;
                let seed = self.refit(&best, Purpose::End)?;
                self.grow(found, seed)?;
            }
        }
    }

    /// The end with a parameter put on a bound that the region may touch, then scattered points.
    fn rival_starts(
        &self,
        end: &State,
        optima: &Optima,
        count: usize,
        random: &mut Random,
    ) -> Vec<Vector> {
        let size = end.x.len();
        let mut starts = Vec::new();
        if count == 0 || size < 2 {
            return starts;
        }
        let reach = 1.5 * self.cutoff.at(end.q).sqrt();
        for i in (0..size)
            .filter(|&i| self.surface.room(&self.top.x, i) < reach * self.widths[i])
            .take(4)
        {
            let mut x = end.x.clone();
            x[i] = self.surface.nearer_bound(&self.top.x, i);
            starts.extend((x != end.x).then_some(x));
        }
        for k in 0..count {
            let jolt = random_normal(size, random).component_mul(&self.widths) * 3.0;
            let jolt = Vector::from_fn(size, |i, _| {
                jolt[i]
                    / (1.0
                        + jolt[i].abs()
                            / self
                                .surface
                                .room_toward(&self.top.x, i, jolt[i])
                                .max(f64::MIN_POSITIVE))
            });
            starts.push(match k % 2 == 1 && !optima.starts.is_empty() {
                true => optima.starts[random.below(optima.starts.len())].clone(),
                false => self.surface.displace(&self.top.x, &jolt, 1.0),
            });
        }
        starts
    }

    /// Fits between neighbours whose slopes betray a hump or a hollow that a long step passed over.
    fn inspect_humps(&mut self, branch: &mut Branch) -> Traced<()> {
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

    /// Whether the deviance, led on by its slopes at two fits, turns by much between them.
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
        against(first) || against(second) || (steep(first) && steep(second))
    }

    /// Turns any fit that lies outside the set, between a branch's ends, into a gap.
    pub fn split_at_gaps(&mut self, branch: &mut Branch) -> Traced<()> {
        for _ in 0..MOST_BRANCHES {
            let clear = |point: &State| {
                self.deviance(point) - self.cutoff.at(point.q) > 1e-3 + 20.0 * point.noise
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

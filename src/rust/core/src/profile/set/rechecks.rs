//! Refits each end, and the curve, from other starting values.

use super::found::{Found, MOST_BRANCHES};
use crate::optimize::{measure_normal, random_normal, State, Vector};
use crate::profile::optima::Optima;
use crate::profile::path::Solved;
use crate::profile::settings::Settings;
use crate::profile::tracer::{Purpose, Traced, Tracer};
use proflik_model::Random;

impl Tracer<'_, '_> {
    /// Grows any branch that passes over an end. `twins` are optima that lie under the profile.
    pub(super) fn recheck_ends(
        &mut self,
        found: &mut Found,
        optima: &Optima,
        twins: &[State],
        settings: &Settings,
    ) -> Traced<()> {
        let mut checked: Vec<f64> = Vec::new();
        let mut random = Random::new(3);
        loop {
            let Some(end) = found.crossings().find(|end| !checked.contains(&end.q)).cloned() else {
                return Ok(());
            };
            checked.push(end.q);
            let mut rivals = if settings.scans { self.scan_level(&end)? } else { Vec::new() };
            for twin in twins {
                rivals.extend(self.follow(twin, end.q, Purpose::Scout)?);
            }
            // Far out on a plateau no slope shows that the path has turned back inland.
            for inland in optima.inland() {
                rivals.extend(self.fit_from_afar(inland.clone(), inland, end.q)?);
            }
            for x in self.rival_starts(&end, optima, settings.rechecks, &mut random) {
                let guide = State { x, ..end.clone() };
                rivals.extend(self.fit_from_afar(guide, &self.top.clone(), end.q)?);
            }
            found.checks.restarts += rivals.len();
            if let Some(seed) = self.winner(&end, rivals)? {
                found.checks.improved += 1;
                self.grow(found, seed)?;
            }
        }
    }

    /// The rough fit at `q` from a point elsewhere, with only the curvature of `optimum` to go
    /// by.
    fn fit_from_afar(
        &mut self,
        mut guide: State,
        optimum: &State,
        q: f64,
    ) -> Traced<Option<State>> {
        measure_normal(self.surface, &mut guide)?;
        let site = self.on_level(&guide, guide.x.clone(), q)?;
        site.map(|site| self.fit_afresh(optimum, site, Purpose::Scout)).transpose()
    }

    /// Raises the fits of a curve that lie under another branch. Each fit is carried to a neighbour
    /// that is unlike it, so that a branch found at one value is followed for as long as it leads.
    pub fn recheck_curve(&mut self, found: &mut Found, curve: &mut [Solved]) -> Traced<()> {
        let mut fits: Vec<&mut State> = curve.iter_mut().filter_map(Solved::state_mut).collect();
        for fit in &mut fits {
            if self.is_near_set(fit) {
                let rivals = self.scan_level(fit)?;
                self.raise(found, fit, rivals)?;
            }
        }
        let forth = (1..fits.len()).map(|index| (index - 1, index));
        for (from, to) in forth.clone().chain(forth.rev().map(|(from, to)| (to, from))) {
            if fits[from].distance_squared(&fits[to].x) > 2.0 && self.is_near_set(fits[from]) {
                let rival = self.follow(fits[from], fits[to].q, Purpose::Scout)?;
                self.raise(found, fits[to], Vec::from_iter(rival))?;
            }
        }
        Ok(())
    }

    fn is_near_set(&self, fit: &State) -> bool {
        self.deviance(fit) < self.cutoff.at(fit.q) + 2.0
    }

    /// Puts a winning rival in a fit's place.
    fn raise(&mut self, found: &mut Found, fit: &mut State, rivals: Vec<State>) -> Traced<()> {
        let Some(winner) = self.winner(fit, rivals)? else { return Ok(()) };
        for branch in &mut found.branches {
            if branch.points.get(branch.position(fit.q)).is_some_and(|point| point.q == fit.q) {
                branch.insert(winner.clone());
            }
        }
        found.checks.improved += 1;
        let is_new = found.detours.iter().all(|detour| winner.distance_squared(detour) > 2.0);
        if is_new && found.detours.len() < MOST_BRANCHES {
            found.detours.push(winner.x.clone());
        }
        *fit = winner;
        Ok(())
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
        let touches = |i: &usize| self.surface.room(&self.top.x, *i) < reach * self.widths[*i];
        for i in (0..size).filter(touches).take(4) {
            let mut x = end.x.clone();
            x[i] = self.surface.nearer_bound(&self.top.x, i);
            starts.extend((x != end.x).then_some(x));
        }
        for k in 0..count {
            let jolt = random_normal(size, random).component_mul(&self.widths) * 3.0;
            let room =
                |i: usize| self.surface.room_toward(&self.top.x, i, jolt[i]).max(f64::MIN_POSITIVE);
            let jolt = Vector::from_fn(size, |i, _| jolt[i] / (1.0 + jolt[i].abs() / room(i)));
            starts.push(match k % 2 == 1 && !optima.starts.is_empty() {
                true => optima.starts[random.below(optima.starts.len())].clone(),
                false => self.surface.displace(&self.top.x, &jolt, 1.0),
            });
        }
        starts
    }
}

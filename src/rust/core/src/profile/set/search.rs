//! Gathers the branches that make up one quantity's whole set.
//!
//! Any point inside the region whose quantity is outside the set found so far is a witness to a
//! missing branch. Witnesses come from other optima, the far side of poles, probes around the
//! maximum, and refits of each end from other starting values.

use super::found::Found;
use crate::optimize::{measure_normal, random_normal, State};
use crate::profile::optima::Optima;
use crate::profile::settings::Settings;
use crate::profile::tracer::{Purpose, Traced, Tracer};
use proflik_model::Random;

impl Tracer<'_, '_> {
    pub fn whole_set(&mut self, optima: &Optima, settings: &Settings) -> Traced<Found> {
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
        self.recheck_ends(&mut found, optima, &twins, settings)?;
        Ok(found)
    }

    /// The fit from which another optimum's branch sets out, if the optimum is inside the region.
    fn seed_at(&mut self, optimum: &State) -> Traced<Option<State>> {
        let mut seed = State { inland: None, ..optimum.clone() };
        measure_normal(self.surface, &mut seed)?;
        if !self.is_inside(&seed) || seed.digits_needed() > 1e9 + 1e3 * self.top.digits_needed() {
            return Ok(None);
        }
        if seed.q.is_finite() && !self.is_beside_pole(&seed)? {
            return Ok(Some(seed));
        }
        let Some(site) = self.step_aside(&seed)? else { return Ok(None) };
        self.fit_afresh(optimum, site, Purpose::Curve).map(Some)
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
            let open = !found.covers(state.q) || found.crossings().any(|end| end.q == state.q);
            if open && state.loglik > self.threshold(state.q) + 1e-4 + 10.0 * state.noise {
                self.grow(found, state.clone())?;
            }
        }
        Ok(count(found) > before)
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
}

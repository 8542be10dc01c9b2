//! Refits each end from other starting values, in case a higher branch passes over it.

use super::found::Found;
use crate::optimize::{
    is_on_staircase, measure_noise, measure_normal, random_normal, State, Vector,
};
use crate::profile::optima::Optima;
use crate::profile::tracer::{Purpose, Traced, Tracer};
use proflik_model::Random;

impl Tracer<'_, '_> {
    /// Refits at each end from other starting values, and grows any branch that lies higher.
    pub(super) fn recheck_ends(
        &mut self,
        found: &mut Found,
        optima: &Optima,
        twins: &[State],
        rechecks: usize,
    ) -> Traced<()> {
        let mut checked: Vec<f64> = Vec::new();
        let mut random = Random::new(3);
        loop {
            let Some(end) = found.crossings().find(|end| !checked.contains(&end.q)).cloned() else {
                return Ok(());
            };
            checked.push(end.q);
            let mut rivals = Vec::new();
            for twin in twins {
                rivals.extend(self.follow(twin, end.q, Purpose::Scout)?);
            }
            // Far out on a plateau no slope shows that the path has turned back inland.
            for inland in optima.inland() {
                let mut guide = inland.clone();
                measure_normal(self.surface, &mut guide)?;
                if let Some(site) = self.on_level(&guide, guide.x.clone(), end.q)? {
                    rivals.push(self.fit_afresh(&guide, site, Purpose::Scout)?);
                }
            }
            for x in self.rival_starts(&end, optima, rechecks, &mut random) {
                let mut guide = State { x: x.clone(), ..end.clone() };
                measure_normal(self.surface, &mut guide)?;
                if let Some(site) = self.on_level(&guide, x, end.q)? {
                    rivals.push(self.fit_afresh(&self.top.clone(), site, Purpose::Scout)?);
                }
            }
            found.checks.restarts += rivals.len();
            // A rival that ran far out may owe its lead to rounding.
            let mut ahead = Vec::new();
            for rival in rivals.into_iter().filter(|rival| rival.loglik > end.loglik + 1e-4) {
                let noise = rival.noise.max(measure_noise(self.surface, &rival)?);
                let sound = rival.digits_needed() < 1e8 + 1e3 * self.top.digits_needed()
                    && !is_on_staircase(self.surface, &rival, &self.top)?;
                if sound && rival.loglik > end.loglik + 30.0 * noise {
                    ahead.push(rival);
                }
            }
            let best = ahead.into_iter().max_by(|a, b| a.loglik.total_cmp(&b.loglik));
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
}

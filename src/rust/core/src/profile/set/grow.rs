//! Adds a branch to the set, from any point that is known to lie in the region.

use super::found::{Found, MOST_BRANCHES};
use crate::optimize::{State, Vector};
use crate::profile::branch::Branch;
use crate::profile::tracer::{Purpose, Traced, Tracer};

impl Tracer<'_, '_> {
    /// Adds the branch through a fit inside the set, and any branches across its poles.
    pub(super) fn grow(&mut self, found: &mut Found, seed: State) -> Traced<()> {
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

    /// Grows a branch from a point if it is inside the region and outside the set so far.
    pub(super) fn try_witness(&mut self, found: &mut Found, x: Vector) -> Traced<bool> {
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
}

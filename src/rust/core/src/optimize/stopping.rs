//! Decides whether a fit is finished.

use super::climber::{Climber, Next, MOST_VERIFIED};
use super::line_search::visit;
use super::linear::Vector;
use super::state::Outcome;
use proflik_model::Result;

impl Climber<'_, '_, '_> {
    /// The model promises no more. Looks for a way off a saddle, then takes the last small step.
    pub fn conclude(&mut self, step: &Vector, escape: Option<Vector>, fresh: bool) -> Result<Next> {
        // A start far off the path was predicted by stale curvature, which would mislead the next
        // step too.
        let misled = self.goal.constrained
            && self.gains.iter().sum::<f64>() > 1.0
            && self.age >= self.steps
            && self.state.x.len() <= 8;
        if (self.must_verify() || misled) && !fresh {
            return Ok(Next::Refresh);
        }
        let (state, constrained) = (&mut self.state, self.goal.constrained);
        let mut tries = self.surface.rivals(&state.x)?;
        if let Some(direction) = escape {
            let longest = direction.component_div(&state.reach).amax().recip().min(1.0);
            let along = |length| self.surface.displace(&state.x, &direction, length * longest);
            tries.extend([0.3, -0.3, 0.02, -0.02].map(along));
        }
        let enough = state.loglik + self.goal.tolerance + 10.0 * state.resolution();
        for x in tries {
            let site = visit(self.surface, state, x, constrained)?;
            if let Some(site) = site.filter(|site| site.loglik > enough) {
                state.move_to(site);
                return Ok(Next::Refresh);
            }
        }
        if self.state.gain > self.strict_tolerance() {
            return Ok(Next::Done(Outcome::Rough));
        }
        if fresh && self.goal.verify && self.is_on_kink()? {
            return self.corner();
        }
        if self.goal.tolerance < 1e-8 || (fresh && self.goal.verify && !self.informed) {
            self.polish(step)?;
        }
        let vouched = fresh || self.state.x.len() > MOST_VERIFIED;
        Ok(Next::Done(if vouched { Outcome::Verified } else { Outcome::Converged }))
    }

    /// Takes a step too small to test, which sharpens the parameters and settles them on a bound.
    fn polish(&mut self, step: &Vector) -> Result<()> {
        let state = &mut self.state;
        let x = self.surface.displace(&state.x, step, 1.0);
        let snapped = self.surface.snap(&x, |i| 1e-6 * state.width(i));
        let candidates = if snapped == x { vec![x] } else { vec![snapped, x] };
        for x in candidates {
            if x == state.x {
                break;
            }
            let least = state.loglik - 4.0 * state.resolution() - 1e-11;
            if let Some(site) =
                visit(self.surface, state, x, self.goal.constrained)?.filter(|s| s.loglik >= least)
            {
                state.measured_at = Some(site.x.clone());
                state.creep_to(site);
                break;
            }
        }
        Ok(())
    }
}

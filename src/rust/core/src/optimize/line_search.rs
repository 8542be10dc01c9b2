//! How far to go along a Newton step. A trial costs one call, and a gradient many, so it pays to
//! search well.

use super::course::Course;
use super::level::retract;
use super::linear::Vector;
use super::state::State;
use super::surface::{Site, Surface};
use proflik_model::Result;

pub struct Accepted {
    pub site: Site,
    /// As a multiple of the step.
    pub length: f64,
}

/// The point at `x`, moved onto the state's level if the fit is constrained.
pub fn visit(
    surface: &mut Surface,
    state: &State,
    x: Vector,
    constrained: bool,
) -> Result<Option<Site>> {
    let x = if constrained { retract(surface, state, x, state.q, state.spread)? } else { Some(x) };
    let site = x.map(|x| surface.site(x, state.q)).transpose()?;
    Ok(site.filter(|site| site.loglik.is_finite()))
}

pub struct LineSearch<'s, 'a> {
    pub surface: &'s mut Surface<'a>,
    pub state: &'s State,
    pub constrained: bool,
}

impl LineSearch<'_, '_> {
    /// `promised` is the gain that the model expects of the whole step.
    pub fn run(&mut self, step: &Vector, promised: f64) -> Result<Option<Accepted>> {
        let state = self.state;
        let slope = state.score.dot(step);
        let (course, mut trial) = self.choose_course(step, promised)?;
        let mut length = 1.0;
        for _ in 0..14 {
            match trial {
                Some(site) if site.loglik - state.loglik > 1e-4 * length * slope => {
                    let mut accepted = Accepted { site, length };
                    if length == 1.0 {
                        accepted = self.extend(&course, step, accepted)?;
                    }
                    return Ok(Some(accepted));
                }
                Some(site) => {
                    let shortfall = length * slope - (site.loglik - state.loglik);
                    length *= (0.5 * length * slope / shortfall).clamp(0.1, 0.5);
                }
                // Many likelihoods are undefined on a bound and fine just inside it.
                None if length == 1.0 && self.lands(&course.at(self.surface, 1.0)) => {
                    length = 0.999
                }
                None => length *= 0.25,
            }
            if length * slope <= state.resolution() {
                break;
            }
            trial = self.visit(&course, length)?;
        }
        Ok(None)
    }

    fn lands(&self, x: &Vector) -> bool {
        (0..x.len()).any(|i| x[i] != self.state.x[i] && self.surface.room(x, i) == 0.0)
    }

    fn visit(&mut self, course: &Course, length: f64) -> Result<Option<Site>> {
        let x = course.at(self.surface, length);
        let site = visit(self.surface, self.state, x, self.constrained)?;
        Ok(site.map(|site| Site { pivots: course.pivots.clone(), ..site }))
    }

    /// Tries the kind of course that worked last, and the other kind too if that one surprises.
    fn choose_course(&mut self, step: &Vector, promised: f64) -> Result<(Course, Option<Site>)> {
        let straight = Course::straight(&self.state.x, step.clone());
        let (geometric, change) = Course::geometric(self.surface, self.state, step);
        let lands = self.lands(&straight.at(self.surface, 1.0));
        let (first, second) = if self.state.pivots.is_some() && !lands {
            (geometric, straight)
        } else {
            (straight, geometric)
        };
        let gain = |site: &Option<Site>| {
            site.as_ref().map_or(f64::NEG_INFINITY, |site| site.loglik - self.state.loglik)
        };
        let trial = self.visit(&first, 1.0)?;
        let as_promised = (gain(&trial) / promised - 1.0).abs() < 0.25;
        if as_promised || change < 0.02 || (lands && trial.is_none()) {
            return Ok((first, trial));
        }
        let other = self.visit(&second, 1.0)?;
        Ok(if gain(&other) > gain(&trial) { (second, other) } else { (first, trial) })
    }

    /// Goes on while the surface bends less than the model said.
    fn extend(&mut self, course: &Course, step: &Vector, mut best: Accepted) -> Result<Accepted> {
        let state = self.state;
        let slope = state.score.dot(step);
        let mut linearity = (best.site.loglik - state.loglik) / slope;
        let nears_bound =
            |i: usize| step[i].abs() > 0.5 * self.surface.room_toward(&state.x, i, step[i]);
        let hasty = slope > 4.0 && (0..step.len()).any(nears_bound);
        // Near the end of a plateau, a long leap gains nothing and may land in rounding noise.
        let fading = slope < 1e-4 && course.pivots.is_some();
        if hasty || fading || slope < 100.0 * state.resolution() {
            return Ok(best);
        }
        for _ in 0..4 {
            if linearity < 0.62 {
                break;
            }
            let length = best.length * (0.5 / (1.0 - linearity.min(0.9))).clamp(2.0, 4.0);
            let x = course.at(self.surface, length);
            let too_far = |i: usize| (x[i] - state.x[i]).abs() > 30.0 * state.reach[i];
            let further = if x == best.site.x || (0..x.len()).any(too_far) {
                None
            } else {
                self.visit(course, length)?
            };
            let Some(site) = further.filter(|site| site.loglik > best.site.loglik) else { break };
            linearity = 0.4 + (site.loglik - best.site.loglik) / (site.loglik - state.loglik);
            best = Accepted { site, length };
        }
        Ok(best)
    }
}

//! How far to go along a Newton step. A trial costs one call, and a gradient many, so it pays to
//! search well.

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
    let x = if constrained { retract(surface, state, x, state.q)? } else { Some(x) };
    let site = x.map(|x| surface.site(x, state.q)).transpose()?;
    Ok(site.filter(|site| site.loglik.is_finite()))
}

pub fn line_search(
    surface: &mut Surface,
    state: &State,
    step: &Vector,
    constrained: bool,
) -> Result<Option<Accepted>> {
    let slope = state.score.dot(step);
    let mut length = 1.0;
    for _ in 0..14 {
        let x = surface.displace(&state.x, step, length);
        let lands = (0..x.len()).any(|i| x[i] != state.x[i] && surface.room(&x, i) == 0.0);
        match visit(surface, state, x, constrained)? {
            Some(site) if site.loglik - state.loglik > 1e-4 * length * slope => {
                let accepted = Accepted { site, length };
                return match length == 1.0 {
                    true => extend(surface, state, step, accepted, constrained).map(Some),
                    false => Ok(Some(accepted)),
                };
            }
            Some(site) => {
                let shortfall = length * slope - (site.loglik - state.loglik);
                length *= (0.5 * length * slope / shortfall).clamp(0.1, 0.5);
            }
            // Many likelihoods are undefined on a bound and fine just inside it.
            None if lands && length == 1.0 => length = 0.999,
            None => length *= 0.25,
        }
        if length * slope <= state.resolution() {
            break;
        }
    }
    Ok(None)
}

/// Goes on while the surface bends less than the model said.
fn extend(
    surface: &mut Surface,
    state: &State,
    step: &Vector,
    mut best: Accepted,
    constrained: bool,
) -> Result<Accepted> {
    let slope = state.score.dot(step);
    let mut linearity = (best.site.loglik - state.loglik) / slope;
    let bounded =
        (0..step.len()).any(|i| step[i].abs() > 0.5 * surface.room_toward(&state.x, i, step[i]));
    for _ in 0..4 {
        if linearity < 0.62 || slope < 100.0 * state.resolution() || (bounded && slope > 4.0) {
            break;
        }
        let length = best.length * (0.5 / (1.0 - linearity.min(0.9))).clamp(2.0, 4.0);
        let x = surface.displace(&state.x, step, length);
        let further = if x == best.site.x { None } else { visit(surface, state, x, constrained)? };
        let Some(site) = further.filter(|site| site.loglik > best.site.loglik) else { break };
        linearity = 0.4 + (site.loglik - best.site.loglik) / (site.loglik - state.loglik);
        best = Accepted { site, length };
    }
    Ok(best)
}

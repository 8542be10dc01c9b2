//! The free fit, with its guards against plateaus and unbounded likelihoods.

use crate::optimize::{
    begin, climb, is_needle, measure_noise, Goal, Outcome, Site, State, Surface, Vector,
};
use proflik_model::Result;

/// The verified optimum above a state.
pub fn ascend(surface: &mut Surface, mut state: State) -> Result<State> {
    let (widths, start) = (state.marginal_widths(), state.x.clone());
    let goal = Goal {
        constrained: false,
        tolerance: 1e-9,
        verify: true,
        aim: None,
        fallback: Some(&widths),
        record: state.loglik,
        known: &[],
    };
    (state.multiplier, state.spread, state.measured_at) = (0.0, f64::INFINITY, None);
    state.normal.fill(0.0);
    state = climb(surface, state, goal)?;
    if let Some(site) = back_from_plateau(surface, &state, &start)? {
        let nearer = begin(surface, site.x, Some(state.noise))?;
        state = climb(surface, State { inland: state.inland, ..nearer }, goal)?;
    }
    // Noise that was measured at a poor start overstates the noise at the optimum.
    if state.noise > 0.0 {
        let noise = measure_noise(surface, &state)?;
        if noise < 0.1 * state.noise {
            state.noise = noise;
            state = climb(surface, state, goal)?;
        }
    }
    let sharp = (0..start.len()).any(|i| state.width(i) < 1e-7 * widths[i]);
    let quiet = state.outcome == Outcome::Verified && state.noise == 0.0;
    let suspect = state.loglik > goal.record + 10.0 && (sharp || !quiet);
    if suspect && (is_needle(surface, &state)? || is_singularity(surface, &state, &start)?) {
        return Err(surface.unbounded(&state.x));
    }
    Ok(state)
}

/// A long step can land far out on a plateau, past an optimum or just where numbers overflow.
/// Returns a point on the way back to the start that is higher, or else one that is as high.
fn back_from_plateau(surface: &mut Surface, state: &State, start: &Vector) -> Result<Option<Site>> {
    let travelled = &state.x - start;
    let is_flat = |i: usize| {
        state.curvature[(i, i)] * travelled[i].powi(2) < 1e-2
            && travelled[i].abs() > 0.01 * state.reach[i]
    };
    let flat: Vec<usize> = (0..start.len()).filter(|&i| is_flat(i)).collect();
    let groups = flat.chunks(1).chain((flat.len() > 1).then_some(&flat[..]));
    let (mut higher, mut level): (Option<Site>, _) = (None, None);
    for group in groups {
        let mut share: f64 = 0.7;
        while share > 1e-15 {
            let mut x = state.x.clone();
            group.iter().for_each(|&i| x[i] = start[i] + share * travelled[i]);
            let site = surface.site(x, f64::NAN)?;
            let least = state.loglik + 1e-7 + 10.0 * state.resolution();
            if site.loglik > higher.as_ref().map_or(least, |best| best.loglik) {
                higher = Some(site);
            } else if site.loglik < state.loglik - 1.0 {
                break;
            } else if site.loglik >= state.loglik - 1e-10 - state.resolution() && share < 0.5 {
                level = Some(site);
            }
            share *= if share > 1e-3 { 0.4 } else { 0.1 };
        }
    }
    Ok(higher.or(level))
}

/// Whether each hundredfold approach to a point gains as much as the one before, as far as the
/// arithmetic can tell. Toward a true maximum the gains die away.
fn is_singularity(surface: &mut Surface, state: &State, from: &Vector) -> Result<bool> {
    let mut logliks = Vec::new();
    for share in [1e-8, 1e-10, 1e-12, 1e-14] {
        logliks.push(surface.loglik(&state.x.lerp(from, share))?);
    }
    let gains: Vec<f64> = logliks.windows(2).map(|pair| pair[1] - pair[0]).collect();
    Ok(gains[0] > 0.5 && gains[1] > 0.8 * gains[0] && gains[2] > 0.2 * gains[1])
}

//! The maximum, and the other optima that a search finds.

use super::passes::beyond_passes;
use super::starts::Scatter;
use crate::optimize::{begin, climb, measure_noise, Goal, Outcome, Site, State, Surface, Vector};
use proflik_model::{watch, Error, Result};

const MOST_ROUNDS: u64 = 5;

pub struct Optima {
    /// Best first.
    pub found: Vec<State>,
    /// The starting points tried besides the first.
    pub starts: Vec<Vector>,
    /// The heights of the distinct, well-defined peaks met, however low.
    peaks: Vec<f64>,
    /// How many searches were made, the first fit included.
    pub tried: usize,
    /// Whether those came from the general search, and not from the model.
    pub scattered: bool,
}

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
        let inland = begin(surface, site.x, Some(state.noise))?;
        state = climb(surface, inland, goal)?;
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
    if suspect && is_singularity(surface, &state, &start)? {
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

impl Optima {
    /// Fits from `start`, and from up to `count - 1` other points. Optima whose deviance exceeds
    /// `cutoff` by far are located only roughly.
    pub fn search(surface: &mut Surface, start: Vector, count: usize, cutoff: f64) -> Result<Self> {
        let first = begin(surface, start.clone(), None)?;
        let mut optima = Self::at(ascend(surface, first)?);
        if count == 1 {
            return Ok(optima);
        }
        if let Some(own) = surface.other_starts()? {
            optima.tried += own.len();
            optima.explore_all(surface, own, cutoff)?;
            return Ok(optima);
        }
        let walks = (count / 2).min(2 * start.len());
        optima.tried += walks;
        // A surface that keeps yielding new peaks is rugged, and gets further rounds.
        for round in 0..MOST_ROUNDS {
            let (batch, known) =
                (if round == 0 { count - 1 - walks } else { count }, optima.peaks.len());
            let scattered = Scatter::new(optima.top(), &start).starts(surface, batch, round)?;
            optima.explore_all(surface, scattered, cutoff)?;
            optima.tried += batch;
            if optima.peaks.len() < known + if round == 0 { 3 } else { 1 } {
                break;
            }
        }
        // The passes that matter lead from the best optimum, which a walk may itself displace.
        for _ in 0..3 {
            let top = optima.top().clone();
            let beyond = beyond_passes(surface, &top, walks)?;
            optima.explore_all(surface, beyond, cutoff)?;
            if optima.top().loglik < top.loglik + 1e-3 {
                break;
            }
        }
        Ok(Self { scattered: true, ..optima })
    }

    fn explore_all(
        &mut self,
        surface: &mut Surface,
        starts: Vec<Vector>,
        cutoff: f64,
    ) -> Result<()> {
        for (k, x) in starts.iter().enumerate() {
            watch::progress("Searching for other optima", k as f64 / starts.len() as f64)?;
            self.explore(surface, x.clone(), cutoff)?;
        }
        self.starts.extend(starts);
        Ok(())
    }

    pub fn at(top: State) -> Self {
        Self { found: vec![top], starts: Vec::new(), peaks: Vec::new(), tried: 1, scattered: false }
    }

    pub fn top(&self) -> &State {
        &self.found[0]
    }

    pub fn explore(&mut self, surface: &mut Surface, x: Vector, cutoff: f64) -> Result<()> {
        let state = match begin(surface, x, Some(self.top().noise)) {
            Err(Error::NonFiniteStart) => return Ok(()),
            other => other?,
        };
        let aim = Some(self.top().loglik);
        let goal = Goal {
            constrained: false,
            tolerance: 1e-4,
            verify: false,
            aim,
            fallback: None,
            record: self.top().loglik,
            known: &self.found,
        };
        let state = climb(surface, state, goal)?;
        let defined =
            |i: usize| state.width(i) < 0.3 * state.reach[i] && surface.room(&state.x, i) > 0.0;
        let new = self
            .peaks
            .iter()
            .chain([&self.top().loglik])
            .all(|peak| (peak - state.loglik).abs() > 0.05);
        if new && state.outcome != Outcome::Unfinished && (0..state.x.len()).all(defined) {
            self.peaks.push(state.loglik);
        }
        if state.loglik > self.top().loglik - cutoff / 2.0 - 2.0 && !self.knows(&state, 0.3) {
            let optimum = ascend(surface, state)?;
            // An optimum much noisier than the first is an accident of rounding, far out on a plateau.
            if optimum.noise <= 1e-5 + 100.0 * self.top().noise {
                self.add(optimum);
            }
        }
        Ok(())
    }

    /// Whether a point is on the slopes of a known optimum, at most `depth` below it.
    fn knows(&self, state: &State, depth: f64) -> bool {
        self.found.iter().any(|known| known.overlooks(state, depth))
    }

    /// Makes an optimum that a profile ran into the maximum.
    pub fn adopt(&mut self, optimum: State) {
        self.found.retain(|known| !optimum.overlooks(known, 0.3));
        self.found.insert(0, optimum);
    }

    /// Keeps an optimum unless it is known. A tie leaves the maximum nearest the user's start.
    fn add(&mut self, optimum: State) {
        if !self.knows(&optimum, 1e-2) {
            let margin = 5e-7 + 5.0 * optimum.resolution();
            self.found.retain(|known| {
                known.loglik >= optimum.loglik - margin || !optimum.overlooks(known, 0.3)
            });
            let index = self.found.partition_point(|known| known.loglik >= optimum.loglik - margin);
            self.found.insert(index, optimum);
        }
    }
}

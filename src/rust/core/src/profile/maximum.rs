//! The maximum, and the other optima that a search finds.

use super::starts::Scatter;
use crate::optimize::{begin, climb, measure_noise, Goal, State, Surface, Vector};
use proflik_model::{watch, Error, Result};

pub struct Optima {
    /// Best first.
    pub found: Vec<State>,
    /// The starting points tried besides the first.
    pub starts: Vec<Vector>,
    /// Whether those came from the general search, and not from the model.
    pub scattered: bool,
}

/// The verified optimum above a state.
pub fn ascend(surface: &mut Surface, mut state: State) -> Result<State> {
    let widths = state.marginal_widths();
    let goal = Goal {
        constrained: false,
        tolerance: 1e-9,
        verify: true,
        aim: None,
        fallback: Some(&widths),
        known: &[],
    };
    (state.multiplier, state.spread, state.measured_at) = (0.0, f64::INFINITY, None);
    state.normal.fill(0.0);
    state = climb(surface, state, goal)?;
    // Noise that was measured at a poor start overstates the noise at the optimum.
    if state.noise > 0.0 {
        let noise = measure_noise(surface, &state)?;
        if noise < 0.1 * state.noise {
            state.noise = noise;
            state = climb(surface, state, goal)?;
        }
    }
    Ok(state)
}

impl Optima {
    /// Fits from `start`, and from up to `count - 1` other points. Optima whose deviance exceeds
    /// `cutoff` by far are located only roughly.
    pub fn search(surface: &mut Surface, start: Vector, count: usize, cutoff: f64) -> Result<Self> {
        let first = begin(surface, start.clone(), None)?;
        let top = ascend(surface, first)?;
        let own = if count > 1 { surface.other_starts()? } else { Some(Vec::new()) };
        let scattered = own.is_none();
        let starts = match own {
            Some(own) => own,
            None => Scatter::new(&top, &start).starts(surface, count - 1)?,
        };
        let mut optima = Self { found: vec![top], starts: starts.clone(), scattered };
        for (k, x) in starts.iter().enumerate() {
            watch::progress("Searching for other optima", k as f64 / starts.len() as f64)?;
            optima.explore(surface, x.clone(), cutoff)?;
        }
        Ok(optima)
    }

    pub fn at(top: State) -> Self {
        Self { found: vec![top], starts: Vec::new(), scattered: false }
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
            known: &self.found,
        };
        let state = climb(surface, state, goal)?;
        if state.loglik > self.top().loglik - cutoff / 2.0 - 2.0 && !self.knows(&state, 0.3) {
            let optimum = ascend(surface, state)?;
            self.add(optimum);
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
            self.found.retain(|known| !optimum.overlooks(known, 0.3));
            let margin = 5e-7 + 5.0 * optimum.resolution();
            let index = self.found.partition_point(|known| known.loglik >= optimum.loglik - margin);
            self.found.insert(index, optimum);
        }
    }
}

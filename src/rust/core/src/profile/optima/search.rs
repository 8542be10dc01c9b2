//! The maximum, and the other optima that a search finds.

use super::ascent::ascend;
use super::passes::beyond_passes;
use super::starts::Scatter;
use crate::optimize::{begin, climb, is_artefact, Goal, Outcome, State, Surface, Vector};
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
        (optima.scattered, optima.tried) = (true, 1 + walks);
        optima.scatter(surface, &start, count - 1 - walks, count, cutoff)?;
        let mirrored = optima.through_infinity(surface);
        optima.explore_all(surface, mirrored, cutoff)?;
        // The passes that matter lead from the best optimum, which a walk may itself displace.
        for _ in 0..3 {
            let top = optima.top().clone();
            let beyond = beyond_passes(surface, &top, walks)?;
            optima.explore_all(surface, beyond, cutoff)?;
            if optima.top().loglik < top.loglik + 1e-3 {
                break;
            }
        }
        Ok(optima)
    }

    /// Fits from `first` scattered starts. A surface that shows other peaks is rugged, and gets
    /// further rounds of `later` starts until two in a row find no new one.
    fn scatter(
        &mut self,
        surface: &mut Surface,
        start: &Vector,
        first: usize,
        later: usize,
        cutoff: f64,
    ) -> Result<()> {
        let mut fruitless = 0;
        for round in 0..MOST_ROUNDS {
            let (count, known) = (if round == 0 { first } else { later }, self.peaks.len());
            let starts = Scatter::new(self.top(), start).starts(surface, count, round)?;
            self.explore_all(surface, starts, cutoff)?;
            self.tried += count;
            fruitless = if self.peaks.len() > known { 0 } else { fruitless + 1 };
            if self.peaks.len() < 2 || fruitless == 2 {
                break;
            }
        }
        Ok(())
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

    /// The last points with visible slopes, of fits that ran out on a plateau: one for each
    /// orthant.
    pub fn inland(&self) -> Vec<&State> {
        let mut points: Vec<&State> = Vec::new();
        for point in self.found.iter().filter_map(|optimum| optimum.inland.as_deref()) {
            let elsewhere = |known: &&State| known.x.component_mul(&point.x).min() < 0.0;
            if points.len() < 3 && points.iter().all(elsewhere) {
                points.push(point);
            }
        }
        points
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
        let widths =
            (self.top().outcome == Outcome::Cornered).then(|| self.top().marginal_widths());
        let goal = Goal {
            constrained: false,
            tolerance: 1e-4,
            verify: false,
            aim,
            fallback: widths.as_ref(),
            record: self.top().loglik,
            known: &self.found,
        };
        let mut state = climb(surface, state, goal)?;
        let contends =
            state.loglik > self.top().loglik - cutoff / 2.0 - 2.0 && !self.knows(&state, 0.3);
        if contends {
            state = ascend(surface, state)?;
        }
        let defined = |i: usize| state.width(i) < state.reach[i] && surface.room(&state.x, i) > 0.0;
        let is_peak = state.outcome != Outcome::Unfinished
            && state.inland.is_none()
            && (0..state.x.len()).all(defined);
        let new_height = self
            .peaks
            .iter()
            .chain([&self.top().loglik])
            .all(|peak| (peak - state.loglik).abs() > 0.05);
        if is_peak && (new_height || (contends && !self.knows(&state, 0.3))) {
            self.peaks.push(state.loglik);
        }
        // An optimum much rougher than the first is an accident of rounding, far out on a plateau.
        let noisy = state.noise > 1e-5 + 100.0 * self.top().noise;
        if contends && !noisy && !(self.scattered && is_artefact(surface, &state, self.top())?) {
            self.add(state);
        }
        Ok(())
    }

    /// A ridge that runs out to infinity may come back from the other side, with opposite signs.
    fn through_infinity(&self, surface: &Surface) -> Vec<Vector> {
        let mirror = |optimum: &State| {
            let inland = optimum.inland.as_ref()?;
            let runs = |i: usize| (optimum.x[i] / inland.x[i]).ln().abs() > 1.5;
            Some(Vector::from_fn(
                inland.x.len(),
                |i, _| if runs(i) { -inland.x[i] } else { inland.x[i] },
            ))
        };
        self.found.iter().filter_map(mirror).filter(|x| surface.contains(x)).take(2).collect()
    }

    /// Whether a point is on the slopes of a known optimum, at most `depth` below it.
    fn knows(&self, state: &State, depth: f64) -> bool {
        self.found.iter().any(|known| known.overlooks(state, depth))
    }

    /// Makes an optimum that a profile ran into the maximum.
    pub fn adopt(&mut self, optimum: State) {
        let inland = optimum.inland.clone().or_else(|| self.top().inland.clone());
        self.found.retain(|known| !optimum.overlooks(known, 0.3));
        self.found.insert(0, State { inland, ..optimum });
    }

    /// Keeps an optimum unless it is known. A tie leaves the maximum nearest the user's start.
    fn add(&mut self, optimum: State) {
        if !self.knows(&optimum, 1e-2) {
            let margin = optimum.tie_margin();
            self.found.retain(|known| {
                known.loglik >= optimum.loglik - margin || !optimum.overlooks(known, 0.3)
            });
            let index = self.found.partition_point(|known| known.loglik >= optimum.loglik - margin);
            self.found.insert(index, optimum);
        }
    }
}

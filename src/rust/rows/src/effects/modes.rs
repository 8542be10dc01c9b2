//! Each subject's most probable effects, and the spread around them.

use super::conditional::{Columns, Conditional};
use crate::special::normalise;
use nalgebra::{DMatrix, DVector};

/// A mode is found when a step would gain less than this, and so move it by 1e-8 of its spread.
const LEAST_GAIN: f64 = 1e-16;

/// Below this gain the model's error in curvature is learnt from the steps, which then converge
/// quickly.
const NEAR_GAIN: f64 = 0.1;

/// A step that loses less than this share of the log density has met the noise of its computation.
const NOISE: f64 = 1e-9;

/// A step goes at most so many standard deviations of the effects, and is halved down to the second
/// share of that.
const STEP_LIMITS: (f64, f64) = (3.0, 1e-6);

const MOST_ITERATIONS: usize = 100;

/// Standard deviations from 0 at which a search for another mode starts.
const OTHER_STARTS: [f64; 10] = [-3.75, -3.0, -2.25, -1.5, -0.75, 0.75, 1.5, 2.25, 3.0, 3.75];

/// A finer rule around one mode covers another that is within so many of its spreads.
const COVERED_SPREADS: f64 = 3.0;

/// The log density of one subject's data and effects to second order, at some effects.
#[derive(Clone)]
pub struct Centre {
    pub effects: DVector<f64>,
    pub log: f64,
    pub score: DVector<f64>,
    /// By Gauss and Newton's rule, with the effects' own law.
    pub information: DMatrix<f64>,
}

impl Centre {
    /// `columns` were computed at the `effects`.
    pub fn of(subject: usize, effects: &Columns, columns: &Columns) -> Self {
        let count = effects.len();
        let effects = DVector::from_fn(count, |k, _| effects[k][subject]);
        let entry = |i: usize, j: usize| columns[1 + count + i.max(j) + count * i.min(j)][subject];
        Self {
            log: columns[0][subject] - 0.5 * effects.norm_squared(),
            score: DVector::from_fn(count, |k, _| columns[1 + k][subject] - effects[k]),
            information: DMatrix::from_fn(count, count, |i, j| entry(i, j) + f64::from(i == j)),
            effects,
        }
    }

    fn is_apart_from(&self, other: &Self) -> bool {
        let gap = &other.effects - &self.effects;
        gap.dot(&(&self.information * &gap)) > COVERED_SPREADS * COVERED_SPREADS
    }

    /// An upper triangular root of the covariance. Where the information gives none, the effects'
    /// own law stands in.
    pub fn spread(&self) -> DMatrix<f64> {
        let mut spread = DMatrix::identity(self.effects.len(), self.effects.len());
        if let Some(factor) = self.information.clone().cholesky() {
            factor.l_dirty().tr_solve_lower_triangular_mut(&mut spread);
        }
        spread
    }
}

struct Search {
    best: Centre,
    /// What the steps have shown the information to lack.
    correction: DMatrix<f64>,
    step: DVector<f64>,
    gain: f64,
    length: f64,
}

impl Search {
    fn new(best: Centre) -> Self {
        let (correction, step) = (&best.information * 0.0, &best.score * 0.0);
        let mut search = Self { best, correction, step, gain: 0.0, length: 1.0 };
        search.plan();
        search
    }

    fn is_done(&self) -> bool {
        self.gain < LEAST_GAIN || self.gain.is_nan() || self.length < STEP_LIMITS.1
    }

    fn plan(&mut self) {
        let Centre { score, information, .. } = &self.best;
        let factor =
            (information + &self.correction).cholesky().or_else(|| information.clone().cholesky());
        self.step = factor.map_or_else(|| score.clone(), |factor| factor.solve(score));
        (self.gain, self.length) = (0.5 * self.step.dot(score), 1.0);
        self.step *= (STEP_LIMITS.0 / self.step.norm()).min(1.0);
    }

    fn consider(&mut self, trial: Centre) {
        let is_higher = trial.log >= self.best.log - NOISE * (1.0 + self.best.log.abs());
        if !is_higher || !trial.score.iter().all(|slope| slope.is_finite()) {
            self.length /= 2.0;
            return;
        }
        // Powell's symmetric update, which is the least change that fits the step.
        let step = &trial.effects - &self.best.effects;
        let miss =
            &self.best.score - &trial.score - (&trial.information + &self.correction) * &step;
        let along = &step / step.norm_squared();
        self.correction +=
            &miss * along.transpose() + &along * (&miss - &along * miss.dot(&step)).transpose();
        if self.gain > NEAR_GAIN || !self.correction.sum().is_finite() {
            self.correction.fill(0.0);
        }
        self.best = trial;
        self.plan();
    }
}

/// Each search starts at 0, so that the result depends on `x` alone.
pub fn find_modes(conditional: &mut Conditional, x: &[f64], count: usize) -> Vec<Centre> {
    modes_from(conditional, x, &vec![0.0; count])
}

/// What other modes than those that `find_modes` gives would add to the log-likelihood, by
/// Laplace's approximation. They are sought from points along each effect.
pub fn missed_log(conditional: &mut Conditional, x: &[f64], count: usize) -> f64 {
    let mut modes = Vec::from_iter(find_modes(conditional, x, count).into_iter().map(|m| vec![m]));
    for (k, distance) in (0..count).flat_map(|k| OTHER_STARTS.map(|distance| (k, distance))) {
        let start = Vec::from_iter((0..count).map(|j| f64::from(j == k) * distance));
        for (known, mode) in modes.iter_mut().zip(modes_from(conditional, x, &start)) {
            if mode.log.is_finite() && known.iter().all(|other| other.is_apart_from(&mode)) {
                known.push(mode);
            }
        }
    }
    let missed = |modes: &Vec<Centre>| {
        let mass = |mode: &Centre| mode.log + mode.spread().diagonal().product().ln();
        normalise(&mut Vec::from_iter(modes.iter().map(mass))) - mass(&modes[0])
    };
    modes.iter().map(missed).sum()
}

fn modes_from(conditional: &mut Conditional, x: &[f64], start: &[f64]) -> Vec<Centre> {
    let (subjects, count) = (conditional.columns[0].len(), start.len());
    let mut effects = Vec::from_iter(start.iter().map(|&effect| vec![effect; subjects]));
    conditional.run(x, &effects, true);
    let mut searches = Vec::from_iter(
        (0..subjects).map(|i| Search::new(Centre::of(i, &effects, &conditional.columns))),
    );
    for _ in 0..MOST_ITERATIONS {
        let open = Vec::from_iter((0..subjects).filter(|&i| !searches[i].is_done()));
        if open.is_empty() {
            break;
        }
        for (&i, k) in open.iter().flat_map(|i| (0..count).map(move |k| (i, k))) {
            effects[k][i] = searches[i].best.effects[k] + searches[i].length * searches[i].step[k];
        }
        conditional.run(x, &effects, true);
        open.iter()
            .for_each(|&i| searches[i].consider(Centre::of(i, &effects, &conditional.columns)));
    }
    searches.into_iter().map(|search| search.best).collect()
}

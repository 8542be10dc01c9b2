//! Each subject's most probable effects, and the spread around them.

use super::conditional::{Columns, Conditional};
use nalgebra::allocator::Allocator;
use nalgebra::{DefaultAllocator, Dim, OMatrix, OVector, U1};

/// A mode is found when a step would gain less than this, and so move it by 1e-8 of its spread.
const LEAST_GAIN: f64 = 1e-16;

/// Gains below this that no longer fall are the noise of a solver or of differences.
const NOISY_GAIN: f64 = 1e-11;

/// Below this gain the model's error in curvature is learnt from the steps, which then converge
/// quickly.
const NEAR_GAIN: f64 = 0.1;

/// A step that loses less than this share of the log density has met the noise of its computation.
const NOISE: f64 = 1e-7;

/// A step goes at most so many standard deviations of the effects, and is halved down to the second
/// share of that.
const STEP_LIMITS: (f64, f64) = (3.0, 1e-6);

const MOST_ITERATIONS: usize = 100;

/// `D` is the number of a subject's effects.
pub type Vector<D> = OVector<f64, D>;
pub type Matrix<D> = OMatrix<f64, D, D>;

/// The log density of one subject's data and effects to second order, at some effects.
#[derive(Clone)]
pub struct Centre<D: Dim>
where
    DefaultAllocator: Allocator<D> + Allocator<D, D>,
{
    pub effects: Vector<D>,
    pub log: f64,
    pub score: Vector<D>,
    /// By Gauss and Newton's rule, with the effects' own law.
    pub information: Matrix<D>,
}

impl<D: Dim> Centre<D>
where
    DefaultAllocator: Allocator<D> + Allocator<D, D>,
{
    /// `columns` were computed at the `effects`.
    fn of(subject: usize, effects: &Columns, columns: &Columns, size: D) -> Self {
        let count = size.value();
        let effects = Vector::from_fn_generic(size, U1, |k, _| effects[k][subject]);
        let entry = |i: usize, j: usize| {
            columns[1 + count + i.max(j) + count * i.min(j)][subject] + f64::from(i == j)
        };
        Self {
            log: columns[0][subject] - 0.5 * effects.norm_squared(),
            score: Vector::from_fn_generic(size, U1, |k, _| columns[1 + k][subject] - effects[k]),
            information: Matrix::from_fn_generic(size, size, entry),
            effects,
        }
    }

    /// In this one's spreads.
    pub fn distance_to(&self, other: &Self) -> f64 {
        let gap = &other.effects - &self.effects;
        gap.dot(&(&self.information * &gap)).sqrt()
    }

    /// An upper triangular root of the covariance. Where the information gives none, the effects'
    /// own law stands in.
    pub fn spread(&self) -> Matrix<D> {
        let size = self.effects.shape_generic().0;
        let mut spread = Matrix::identity_generic(size, size);
        if let Some(factor) = self.information.clone().cholesky() {
            factor.l_dirty().tr_solve_lower_triangular_mut(&mut spread);
        }
        spread
    }
}

struct Search<D: Dim>
where
    DefaultAllocator: Allocator<D> + Allocator<D, D>,
{
    best: Centre<D>,
    /// What the steps have shown the information to lack.
    correction: Matrix<D>,
    step: Vector<D>,
    gain: f64,
    length: f64,
    has_stalled: bool,
}

impl<D: Dim> Search<D>
where
    DefaultAllocator: Allocator<D> + Allocator<D, D>,
{
    fn new(best: Centre<D>) -> Self {
        let (correction, step) = (&best.information * 0.0, &best.score * 0.0);
        let mut search =
            Self { best, correction, step, gain: 0.0, length: 1.0, has_stalled: false };
        search.plan();
        search
    }

    fn is_done(&self) -> bool {
        let is_still = self.gain < LEAST_GAIN || self.gain.is_nan();
        is_still || self.has_stalled || self.length < STEP_LIMITS.1
    }

    fn plan(&mut self) {
        let Centre { score, information, .. } = &self.best;
        let factor =
            (information + &self.correction).cholesky().or_else(|| information.clone().cholesky());
        self.step = factor.map_or_else(|| score.clone(), |factor| factor.solve(score));
        (self.gain, self.length) = (0.5 * self.step.dot(score), 1.0);
        self.step *= (STEP_LIMITS.0 / self.step.norm()).min(1.0);
    }

    fn consider(&mut self, trial: Centre<D>) {
        let is_higher = trial.log >= self.best.log - NOISE * (1.0 + self.best.log.abs());
        if !is_higher || !trial.score.iter().all(|slope| slope.is_finite()) {
            (self.length, self.has_stalled) = (self.length / 2.0, self.gain < NOISY_GAIN);
            return;
        }
        // Powell's symmetric update, which is the least change that fits the step.
        let step = &trial.effects - &self.best.effects;
        let miss =
            &self.best.score - &trial.score - (&trial.information + &self.correction) * &step;
        let along = &step / step.norm_squared();
        self.correction.ger(1.0, &miss, &along, 1.0);
        self.correction.ger(1.0, &along, &(&miss - &along * miss.dot(&step)), 1.0);
        if self.gain > NEAR_GAIN || !self.correction.sum().is_finite() {
            self.correction.fill(0.0);
        }
        let before = self.gain;
        self.best = trial;
        self.plan();
        self.has_stalled = before < NOISY_GAIN && self.gain > before;
    }
}

/// Each subject at its `effects`.
pub fn centres<D: Dim>(
    conditional: &mut Conditional,
    x: &[f64],
    effects: &Columns,
    size: D,
) -> Vec<Centre<D>>
where
    DefaultAllocator: Allocator<D> + Allocator<D, D>,
{
    conditional.run(x, effects, true);
    (0..effects[0].len()).map(|i| Centre::of(i, effects, &conditional.columns, size)).collect()
}

/// Each search starts at 0, so that the result depends on `x` alone.
pub fn find_modes<D: Dim>(conditional: &mut Conditional, x: &[f64], size: D) -> Vec<Centre<D>>
where
    DefaultAllocator: Allocator<D> + Allocator<D, D>,
{
    modes_from(conditional, x, conditional.same_for_all(|_| 0.0), size, |_, _| false)
}

/// A subject's search also ends at a point that `is_enough`.
pub fn modes_from<D: Dim>(
    conditional: &mut Conditional,
    x: &[f64],
    mut effects: Columns,
    size: D,
    is_enough: impl Fn(usize, &Centre<D>) -> bool,
) -> Vec<Centre<D>>
where
    DefaultAllocator: Allocator<D> + Allocator<D, D>,
{
    let first = centres(conditional, x, &effects, size);
    let mut searches = Vec::from_iter(first.into_iter().map(Search::new));
    let mut open = Vec::from_iter(0..searches.len());
    for _ in 0..MOST_ITERATIONS {
        open.retain(|&i| !searches[i].is_done() && !is_enough(i, &searches[i].best));
        if open.is_empty() {
            break;
        }
        for (&i, k) in open.iter().flat_map(|i| (0..size.value()).map(move |k| (i, k))) {
            effects[k][i] = searches[i].best.effects[k] + searches[i].length * searches[i].step[k];
        }
        conditional.run(x, &effects, true);
        for &i in &open {
            searches[i].consider(Centre::of(i, &effects, &conditional.columns, size));
        }
    }
    searches.into_iter().map(|search| search.best).collect()
}

//! Steps of an implicit Runge-Kutta method, for stiff and other systems alike. The sensitivities
//! are solved after the states, all at once, with the states' factorisation.

use super::collocation::{PAIRS, RADAU, STAGES};
use super::sparse::{Factors, Pattern};
use super::{add_scaled, Solved, Undefined};
use nalgebra::Complex;

/// What the estimate of a step's error may be, as a share of each state, and of each sensitivity.
/// The estimate has order 6 and the step 11, so the true errors are near 1e-10 and 1e-7. With 1,000
/// values that are each known to 0.1%, that moves an end by 1e-6 of its set's width.
const TOLERANCES: [f64; 2] = [1e-6, 1e-4];

/// Newton's method leaves these shares of the tolerances, to match the true errors.
const NEWTON_SHARES: [f64; 2] = [1e-4, 1e-3];

/// If it stalls below this share, it has met the rounding of fast reactions.
const STALLED_SHARE: f64 = 1e-2;

/// It is given up after so many iterations, and a step does not grow after half of them.
const MOST_ITERATIONS: usize = 20;

/// A state keeps its relative accuracy down to this share of its peak, which is far below what can
/// be measured. Each further factor of 10 costs a step or two.
const LEAST_SHARE: f64 = 1e-30;

/// One whose rate of decay varies may grow back from any depth, so it keeps its accuracy for as
/// long as the squares of its errors are numbers.
const LEAST_REGROWING_SHARE: f64 = 1e-120;

/// A sensitivity keeps its relative accuracy down to this share of its peak.
const LEAST_SLOPE_SHARE: f64 = 1e-4;

/// A state below this share of its peak, which runs out within this share of the time on the clock,
/// does so at once. The clock has too few digits to follow it much further.
const RUN_OUT_SHARE: f64 = 1e-10;

/// Errors below this share of the fluxes that a state is the balance of are rounding.
const ROUNDING: f64 = 1e-11;

/// A state that leaves 0 as a high power of time has the same relative error in a step of any
/// length. It is not held against a step that is shorter than this share of the way.
const FIRST_STEP_SHARE: f64 = 1e-6;

/// A step aims at this share of the longest that would pass, and changes within these factors.
const SAFETY: f64 = 0.85;
const STEP_FACTORS: (f64, f64) = (0.1, 5.0);

/// The last step's polynomial gives a start for one that is at most so many times as long.
const FARTHEST_EXTRAPOLATION: f64 = 2.0;

pub trait Equations {
    fn rates(&mut self, time: f64, y: &[f64], rates: &mut [f64]);

    /// The entries of the Jacobian, and the rates' derivatives in the parameters by rows, if any.
    fn slopes(&mut self, time: f64, y: &[f64], jacobian: &mut [f64], forcing: &mut [f64]);
}

#[derive(Clone, Default)]
pub struct State {
    pub time: f64,
    pub y: Vec<f64>,
    /// A row of derivatives in the parameters for each state.
    pub slopes: Vec<f64>,
}

impl State {
    pub fn width(&self) -> usize {
        self.slopes.len() / self.y.len()
    }
}

/// The unknowns of a step, for the states or for their sensitivities. Each stage has `len` of them.
#[derive(Clone, Default)]
struct Stages {
    len: usize,
    /// The changes from the start of the step.
    changes: Vec<f64>,
    /// Their rates, and then those at the start.
    rates: Vec<f64>,
    transformed: Vec<Complex<f64>>,
    side: Vec<Complex<f64>>,
    /// The reciprocals of the errors that are allowed.
    weights: Vec<f64>,
    /// The changes of the last step that was taken.
    earlier: Vec<f64>,
}

impl Stages {
    fn stage(&self, index: usize) -> &[f64] {
        &self.changes[index * self.len..][..self.len]
    }

    /// `ratio` is this step's length over the last one's, if that can be continued.
    fn begin(&mut self, len: usize, ratio: Option<f64>) {
        self.len = len;
        self.changes.clear();
        self.changes.resize(STAGES * len, 0.0);
        self.rates.resize((STAGES + 1) * len, 0.0);
        self.transformed.clear();
        self.transformed.resize(PAIRS * len, Complex::ZERO);
        self.side.resize(len, Complex::ZERO);
        self.weights.resize(len, 0.0);
        let Some(ratio) = ratio else { return };
        for (changes, node) in self.changes.chunks_mut(len).zip(RADAU.nodes) {
            let mut weights = RADAU.weights(1.0 + ratio * node);
            weights[STAGES - 1] -= 1.0;
            self.earlier
                .chunks(len)
                .zip(weights)
                .for_each(|(old, weight)| add_scaled(changes, weight, old));
        }
        for (transformed, left) in self.transformed.chunks_mut(len).zip(&RADAU.left) {
            add_transformed(transformed, left, &self.changes);
        }
    }

    /// One step of Newton's method, after the `rates` are set. Gives the change's weighted size.
    #[inline(always)]
    fn improve(
        &mut self,
        pattern: &Pattern,
        factors: &[Factors],
        length: f64,
        width: usize,
    ) -> f64 {
        let mut size = 0f64;
        self.changes.fill(0.0);
        for (k, transformed) in self.transformed.chunks_mut(self.len).enumerate() {
            let shift = RADAU.eigenvalues[k] / length;
            self.side
                .iter_mut()
                .zip(&*transformed)
                .for_each(|(side, value)| *side = -shift * value);
            add_transformed(&mut self.side, &RADAU.left[k], &self.rates);
            pattern.solve(&factors[k], &mut self.side, width);
            transformed.iter_mut().zip(&self.side).for_each(|(value, change)| *value += change);
            size += weighted_squares(&self.side, &self.weights);
            for (changes, right) in self.changes.chunks_mut(self.len).zip(&RADAU.right[k]) {
                let add =
                    |(sum, z): (&mut f64, &Complex<f64>)| *sum += right.re * z.re - right.im * z.im;
                changes.iter_mut().zip(&*transformed).for_each(add);
            }
        }
        size.sqrt()
    }

    /// The polynomial's defect at the start, damped as the stiff components are (Hairer and Wanner
    /// 1996, section IV.8).
    #[inline(always)]
    fn error(&mut self, pattern: &Pattern, factors: &Factors, length: f64, width: usize) -> f64 {
        for (i, side) in self.side.iter_mut().enumerate() {
            let slopes =
                (0..STAGES).map(|j| RADAU.first_slopes[j] * self.changes[j * self.len + i]);
            *side = (self.rates[STAGES * self.len + i] - slopes.sum::<f64>() / length).into();
        }
        pattern.solve(factors, &mut self.side, width);
        weighted_squares(&self.side, &self.weights).sqrt()
    }
}

fn weighted_squares(values: &[Complex<f64>], weights: &[f64]) -> f64 {
    values.iter().zip(weights).map(|(value, &weight)| (value * weight).norm_sqr()).sum()
}

#[inline(always)]
fn add_transformed(to: &mut [Complex<f64>], left: &[Complex<f64>; STAGES], stages: &[f64]) {
    for (stage, factor) in stages.chunks(to.len()).zip(left) {
        to.iter_mut().zip(stage).for_each(|(to, &value)| *to += factor * value);
    }
}

/// How many iterations it took, unless they diverge. `iterate` gives the size of its change.
fn converge(share: f64, mut iterate: impl FnMut() -> f64) -> Option<usize> {
    let mut last = f64::NAN;
    for count in 1..=MOST_ITERATIONS {
        let size = iterate();
        let rate = size / last;
        if size < share
            || rate < 0.5 && rate * size < share * (1.0 - rate)
            || rate >= 0.5 && size < STALLED_SHARE
        {
            return Some(count);
        } else if !size.is_finite() || rate > 0.7 && count > 3 {
            return None;
        }
        last = size;
    }
    None
}

fn weight_of(allowed: f64) -> f64 {
    if allowed > f64::MIN_POSITIVE.sqrt() {
        allowed.recip()
    } else {
        0.0
    }
}

#[derive(Clone)]
pub struct Radau {
    entries: Vec<[usize; 2]>,
    pattern: Pattern,
    factors: [Factors; PAIRS],
    stages: [Stages; 2],
    /// For each stage, and then for the start.
    jacobians: Vec<f64>,
    forcing: Vec<f64>,
    point: Vec<f64>,
    /// Each state's fluxes, and its rate of decay.
    fluxes: Vec<[f64; 2]>,
    peaks: Vec<f64>,
    least_shares: Vec<f64>,
    /// The states that were set to 0 because they had become too small to follow.
    are_lost: Vec<bool>,
    /// For each parameter, the greatest relative sensitivity so far, and at present.
    reaches: Vec<[f64; 2]>,
    /// The length of the step that was found, of the next to try, and of the last that was taken.
    pub length: f64,
    next: Option<f64>,
    taken: Option<f64>,
    pub attempts: usize,
}

impl Radau {
    /// `entries` are the rows and columns of the Jacobian's.
    pub fn new(size: usize, entries: Vec<[usize; 2]>, may_regrow: &[usize]) -> Self {
        let mut least_shares = vec![LEAST_SHARE; size];
        may_regrow.iter().for_each(|&i| least_shares[i] = LEAST_REGROWING_SHARE);
        Self {
            pattern: Pattern::new(size, &entries),
            factors: Default::default(),
            stages: Default::default(),
            jacobians: vec![0.0; (STAGES + 1) * entries.len()],
            forcing: Vec::new(),
            point: vec![0.0; size],
            fluxes: vec![[0.0; 2]; size],
            peaks: vec![0.0; size],
            least_shares,
            are_lost: vec![false; size],
            reaches: Vec::new(),
            length: 0.0,
            next: None,
            taken: None,
            attempts: 0,
            entries,
        }
    }

    /// For a new solution, which then does not depend on those before it.
    pub fn forget(&mut self) {
        self.peaks.fill(0.0);
        self.are_lost.fill(false);
        self.reaches.clear();
        self.restart();
    }

    /// After a jump in the states or their rates.
    pub fn restart(&mut self) {
        (self.next, self.taken) = (None, None);
    }

    /// Finds a step that ends at `limit` or before, and gives its end. It is not yet taken.
    pub fn find_step(
        &mut self,
        equations: &mut impl Equations,
        from: &State,
        limit: f64,
        longest: f64,
    ) -> Solved<f64> {
        let (way, count, len) = (limit - from.time, self.entries.len(), from.slopes.len());
        self.forcing.resize((STAGES + 1) * len, 0.0);
        self.reaches.resize(from.width(), [0.0; 2]);
        let jacobian = &mut self.jacobians[STAGES * count..];
        equations.slopes(from.time, &from.y, jacobian, &mut self.forcing[STAGES * len..]);
        self.fluxes.fill([0.0; 2]);
        for (&[i, j], entry) in self.entries.iter().zip(jacobian) {
            // A root has no derivative at 0. The Jacobian only steers Newton's method.
            *entry = if entry.is_finite() { *entry } else { 0.0 };
            self.fluxes[i][0] += (*entry * from.y[j]).abs();
            self.fluxes[i][1] += if i == j { entry.abs() } else { 0.0 };
            // What was left of it would grow back, from a depth that is not known.
            if i == j && *entry > 0.0 && self.are_lost[i] && from.y[i] == 0.0 {
                return Err(Undefined);
            }
        }
        let fastest = self.fluxes.iter().fold(0.0, |most, fluxes| fluxes[1].max(most));
        let mut wanted = self.next.unwrap_or(fastest.recip().min(way)).min(longest);
        loop {
            // A sliver at the end would cost a whole step.
            let parts = (way * SAFETY / wanted).ceil().max(1.0);
            self.length = if parts <= 2.0 { way / parts } else { wanted };
            self.attempts += 1;
            let (error, iterations) =
                self.attempt(equations, from, self.length < FIRST_STEP_SHARE * way);
            let factor = (SAFETY * error.powf(-1.0 / (STAGES + 1) as f64))
                .clamp(STEP_FACTORS.0, STEP_FACTORS.1);
            if error <= 1.0 {
                let is_cut = self.length < wanted && factor > 1.0;
                let factor =
                    if 2 * iterations > MOST_ITERATIONS { factor.min(1.0) } else { factor };
                self.next = Some((self.length * factor).max(if is_cut { wanted } else { 0.0 }));
                return Ok(if parts == 1.0 { limit } else { from.time + self.length });
            }
            wanted = self.length * if error.is_nan() { SAFETY / 3.0 } else { factor };
            self.taken = self.taken.filter(|_| !error.is_nan());
            if from.time + wanted == from.time || wanted < f64::EPSILON.powi(3) * way {
                return Err(Undefined);
            }
        }
    }

    /// The error, which is NaN if Newton's method fails, and the iterations of that.
    fn attempt(
        &mut self,
        equations: &mut impl Equations,
        from: &State,
        is_first: bool,
    ) -> (f64, usize) {
        let (size, length) = (from.y.len(), self.length);
        let jacobian = &self.jacobians[STAGES * self.entries.len()..];
        for (factors, eigenvalue) in self.factors.iter_mut().zip(RADAU.eigenvalues) {
            self.pattern.factor(eigenvalue / length, jacobian, factors);
        }
        let ratio =
            self.taken.map(|taken| length / taken).filter(|&ratio| ratio <= FARTHEST_EXTRAPOLATION);
        let Self {
            stages: [stages, _], pattern, factors, point, peaks, fluxes, least_shares, ..
        } = self;
        stages.begin(size, ratio);
        let mut is_weighed = false;
        let Some(iterations) = converge(NEWTON_SHARES[0], || {
            for (j, node) in RADAU.nodes.iter().enumerate() {
                point
                    .iter_mut()
                    .zip(&from.y)
                    .zip(stages.stage(j))
                    .for_each(|((to, y), z)| *to = y + z);
                equations.rates(
                    from.time + node * length,
                    point,
                    &mut stages.rates[j * size..][..size],
                );
            }
            // `point` is the end of the step, or on a first pass a guess at it.
            for (i, weight) in stages.weights.iter_mut().enumerate() {
                let damped = length / (1.0 + length * fluxes[i][1]);
                let guess = if is_weighed {
                    point[i]
                } else {
                    damped * stages.rates[(STAGES - 1) * size + i]
                };
                let scale = from.y[i].abs().max(guess.abs()) + least_shares[i] * peaks[i];
                let is_spared = is_first && peaks[i] == 0.0 && from.y[i] == 0.0;
                *weight = if is_spared {
                    0.0
                } else {
                    weight_of(TOLERANCES[0] * scale + ROUNDING * damped * fluxes[i][0])
                };
            }
            is_weighed = true;
            stages.improve(pattern, factors, length, 1)
        }) else {
            return (f64::NAN, 0);
        };
        equations.rates(from.time, &from.y, &mut stages.rates[STAGES * size..]);
        let error = if stages.rates[STAGES * size..].iter().all(|rate| rate.is_finite()) {
            stages.error(pattern, &factors[0], length, 1)
        } else {
            // A rate with a pole at the start, as Weibull's has, is left by a step that is too
            // short for its whole change to matter.
            let changes = stages.stage(STAGES - 1).iter().zip(&stages.weights);
            changes.map(|(change, weight)| (change * weight).abs()).sum::<f64>() / NEWTON_SHARES[0]
        };
        if error <= 1.0 && self.passes_barrier(equations, from) {
            return (f64::NAN, 0);
        }
        if from.slopes.is_empty() || error > 1.0 || error.is_nan() {
            return (error, iterations);
        }
        // Sensitivities that cannot be had are NaN, and do not hold the states up.
        let of_slopes = self.sensitivities(equations, from, ratio);
        (if is_first || of_slopes.is_nan() { error } else { of_slopes.max(error) }, iterations)
    }

    /// Whether the step takes a state through 0, where its rate would have stopped it. A saturated
    /// elimination looks the same on both sides, so the error does not show that.
    fn passes_barrier(&mut self, equations: &mut impl Equations, from: &State) -> bool {
        let stages = &self.stages[0];
        stages.stage(STAGES - 1).iter().zip(&from.y).enumerate().any(|(i, (change, &y))| {
            y * (y + change) < 0.0 && y.abs() * stages.weights[i] > 1.0 && {
                let (share, mut point, mut rates) = (-y / change, Vec::new(), from.y.clone());
                self.states_at(from, share, &mut point);
                point[i] = 0.0;
                equations.rates(from.time + share * self.length, &point, &mut rates);
                rates[i] * y.signum() >= 0.0
            }
        })
    }

    /// A state that is as good as 0 and would stay there, with its rate if it runs out in a finite
    /// time. Left alone it would turn negative, where its powers are not defined.
    pub fn spent_state(
        &mut self,
        equations: &mut impl Equations,
        at: &State,
    ) -> Option<(usize, Option<f64>)> {
        let moment = RUN_OUT_SHARE * at.time.abs();
        for (i, &y) in at.y.iter().enumerate().filter(|pair| *pair.1 != 0.0) {
            let is_lost = y.abs() < self.least_shares[i] * self.peaks[i];
            if !(is_lost || self.length < moment && y.abs() < RUN_OUT_SHARE * self.peaks[i]) {
                continue;
            }
            let mut rates = at.y.clone();
            equations.rates(at.time, &at.y, &mut rates);
            let rate = rates[i];
            self.point.copy_from_slice(&at.y);
            self.point[i] = 0.0;
            equations.rates(at.time, &self.point, &mut rates);
            if rates[i] == 0.0 && (is_lost || (0.0..moment).contains(&(-y / rate))) {
                self.are_lost[i] = true;
                self.taken = None;
                return Some((i, (!is_lost).then_some(rate)));
            }
        }
        None
    }

    fn sensitivities(
        &mut self,
        equations: &mut impl Equations,
        from: &State,
        ratio: Option<f64>,
    ) -> f64 {
        let (width, len, count, length) =
            (from.width(), from.slopes.len(), self.entries.len(), self.length);
        let Self {
            stages: [states, stages],
            pattern,
            factors,
            point,
            entries,
            jacobians,
            forcing,
            reaches,
            ..
        } = self;
        for (j, node) in RADAU.nodes.iter().enumerate() {
            point.iter_mut().zip(&from.y).zip(states.stage(j)).for_each(|((to, y), z)| *to = y + z);
            let (jacobian, forcing) =
                (&mut jacobians[j * count..][..count], &mut forcing[j * len..][..len]);
            equations.slopes(from.time + node * length, point, jacobian, forcing);
            add_product(forcing, entries, jacobian, &from.slopes, width);
        }
        stages.begin(len, ratio);
        let iterate = |stages: &mut Stages| {
            stages.rates.copy_from_slice(forcing);
            for (j, rates) in stages.rates.chunks_mut(len).enumerate().take(STAGES) {
                add_product(
                    rates,
                    entries,
                    &jacobians[j * count..],
                    &stages.changes[j * len..],
                    width,
                );
            }
            stages.improve(pattern, factors, length, width)
        };
        iterate(stages);
        weigh_slopes(stages, from, &states.weights, reaches);
        let iterations = converge(NEWTON_SHARES[1], || iterate(stages));
        if stages.changes.iter().any(|change| change.is_nan()) {
            return f64::NAN;
        }
        add_product(
            &mut stages.rates[STAGES * len..],
            entries,
            &jacobians[STAGES * count..],
            &from.slopes,
            width,
        );
        iterations.map_or(f64::INFINITY, |_| stages.error(pattern, &factors[0], length, width))
    }

    /// The states at a share of the step that was found.
    pub fn states_at(&self, from: &State, share: f64, y: &mut Vec<f64>) {
        y.clone_from(&from.y);
        RADAU
            .weights(share)
            .iter()
            .enumerate()
            .for_each(|(j, &weight)| add_scaled(y, weight, self.stages[0].stage(j)));
    }

    /// Takes the step that was found, whose `end` that gave.
    pub fn take_step(&mut self, state: &mut State, end: f64) {
        for (stages, values) in self.stages.iter_mut().zip([&mut state.y, &mut state.slopes]) {
            if !values.is_empty() {
                add_scaled(values, 1.0, stages.stage(STAGES - 1));
                std::mem::swap(&mut stages.changes, &mut stages.earlier);
            }
        }
        self.peaks.iter_mut().zip(&state.y).for_each(|(peak, y)| *peak = peak.max(y.abs()));
        self.reaches.iter_mut().for_each(|reach| reach[0] = reach[0].max(reach[1]));
        (state.time, self.taken) = (end, Some(self.length));
    }
}

/// Adds a sparse matrix times one that has `width` columns, by rows.
#[inline(always)]
pub fn add_product(
    to: &mut [f64],
    entries: &[[usize; 2]],
    values: &[f64],
    from: &[f64],
    width: usize,
) {
    for (&[i, j], &value) in entries.iter().zip(values) {
        // A root has no derivative at 0, which does no harm to a state that nothing moves.
        if value.is_finite() || from[j * width..][..width].iter().any(|&slope| slope != 0.0) {
            add_scaled(&mut to[i * width..][..width], value, &from[j * width..][..width]);
        }
    }
}

/// A sensitivity's error is measured against itself, and against its parameter's greatest relative
/// effect on any state.
fn weigh_slopes(stages: &mut Stages, from: &State, of_states: &[f64], reaches: &mut [[f64; 2]]) {
    let (width, last) = (from.width(), (STAGES - 1) * stages.len);
    let size =
        |k: usize| from.slopes[k].abs().max((from.slopes[k] + stages.changes[last + k]).abs());
    for (j, reach) in reaches.iter_mut().enumerate() {
        let relative = of_states.iter().enumerate().map(|(i, weight)| size(i * width + j) * weight);
        reach[1] = relative.fold(0.0, f64::max);
        let least = reach[1].max(LEAST_SLOPE_SHARE * reach[0]);
        for (i, &weight) in of_states.iter().enumerate() {
            let allowed = size(i * width + j) + if weight > 0.0 { least / weight } else { 0.0 };
            stages.weights[i * width + j] = weight_of(TOLERANCES[1] * allowed);
        }
    }
}

//! Points spread over the region and its surroundings, whatever its shape.
//!
//! This is differential evolution as a Markov chain (ter Braak 2006): a walker steps by the
//! difference of two others, so the steps take on the region's scales and need no derivative.

use super::multistart::latin_hypercube;
use crate::linear::Vector;
use crate::problem::Problem;
use proflik_model::{watch, Random, Result};

pub const WALKERS: usize = 32;

/// Each walker takes this many steps for each parameter, up to the number of parameters that follows.
const STEPS: usize = 8;
const MOST_PARAMETERS: usize = 10;

/// The walkers' log-likelihood is divided by this, so that they cross the valleys between optima.
const TEMPERATURE: f64 = 1.5;

/// A step is a difference times one of these. The short ones suit a narrow part of the region.
const STEP_SHARES: [f64; 4] = [1.0, 0.5, 0.2, 0.05];

/// Walkers keep within this many e-folds of a parameter's scale, lest a plateau swallow them all.
const MOST_FOLDS: f64 = 9.0;

/// The standard deviation, in e-folds, by which a user's start is taken to be off.
pub const START_FOLDS: f64 = 1.5;

/// Coordinates without bounds, in which a parameter that is far out moves by e-folds.
struct Folds {
    bounds: Vec<(f64, f64)>,
    scales: Vector,
}

impl Folds {
    fn new(problem: &Problem, start: &Vector, widths: &Vector) -> Self {
        let bounds = Vec::from_iter((0..start.len()).map(|i| problem.domain().bounds(i)));
        let scale = |i: usize| match problem.domain().room(start, i).min(start[i].abs()) {
            0.0 => widths[i].min(1.0),
            size => size,
        };
        Self { bounds, scales: Vector::from_fn(start.len(), |i, _| scale(i)) }
    }

    fn of(&self, x: &Vector) -> Vector {
        let fold = |i: usize| match self.bounds[i] {
            (lower, upper) if (upper - lower).is_finite() => ((x[i] - lower) / (upper - x[i])).ln(),
            (lower, _) if lower.is_finite() => ((x[i] - lower) / self.scales[i]).ln(),
            (_, upper) if upper.is_finite() => ((upper - x[i]) / self.scales[i]).ln(),
            _ => (x[i] / self.scales[i]).asinh(),
        };
        Vector::from_fn(x.len(), |i, _| fold(i))
    }

    fn point(&self, folds: &Vector) -> Vector {
        Vector::from_fn(folds.len(), |i, _| match self.bounds[i] {
            (lower, upper) if (upper - lower).is_finite() => {
                lower + (upper - lower) / (1.0 + (-folds[i]).exp())
            }
            (lower, _) if lower.is_finite() => lower + self.scales[i] * folds[i].exp(),
            (_, upper) if upper.is_finite() => upper - self.scales[i] * folds[i].exp(),
            _ => self.scales[i] * folds[i].sinh(),
        })
    }
}

/// The user's start, and `count` points of a Latin hypercube around it, with a `spread` in e-folds.
pub fn around(
    problem: &Problem,
    start: &Vector,
    widths: &Vector,
    (count, spread): (usize, f64),
) -> Vec<Vector> {
    let folds = Folds::new(problem, start, widths);
    let point = |scores: Vector| folds.point(&(folds.of(start) + scores * spread));
    let points = latin_hypercube(count, start.len(), 0).into_iter().map(point);
    [start.clone()].into_iter().chain(points.map(|x| problem.domain().toward(start, x))).collect()
}

/// The places that walkers from the `known` points reach, with their log-likelihoods. `start` is the
/// user's, and `widths` are the standard errors at the first known point.
pub fn sample(
    problem: &mut Problem,
    known: &[Vector],
    start: &Vector,
    widths: &Vector,
) -> Result<Vec<(f64, Vector)>> {
    let (size, mut random) = (start.len(), Random::new(5));
    let folds = Folds::new(problem, start, widths);
    let (centre, top) = (folds.of(start), folds.of(&known[0]));
    // A start may be far from the data's scale, so the range takes in the maximum too.
    let range = |i: usize| {
        let ends = [centre[i], top[i]].map(|end| if end.is_finite() { end } else { 0.0 });
        let reach = MOST_FOLDS.max((ends[1] - ends[0]).abs() + 1.0);
        (ends[0] - reach, ends[0] + reach)
    };
    let within = |at: Vector| Vector::from_fn(size, |i, _| at[i].clamp(range(i).0, range(i).1));
    let mut walkers = Vec::new();
    for k in 0..WALKERS {
        let jolt = widths.map(|width| width * random.normal() * f64::from(k >= known.len()));
        let x = problem.domain().displace(&known[k % known.len()], &jolt, 0.5);
        let at = within(folds.of(&x));
        walkers.push((problem.loglik(&folds.point(&at))?, at));
    }
    let (rounds, mut visited) = (STEPS * size.min(MOST_PARAMETERS), Vec::new());
    for round in 0..rounds {
        watch::checkpoint()?;
        for k in 0..WALKERS {
            let [from, to] = [(); 2].map(|()| &walkers[random.below(WALKERS)].1);
            let mut step = (to - from) * STEP_SHARES[random.below(STEP_SHARES.len())];
            // Where only some parameters are weakly determined, those must move without the others.
            let moved = if random.below(2) == 0 { 1.0 } else { 0.5 };
            step.apply(|step| *step *= f64::from(random.uniform() < moved));
            let at = within(&walkers[k].1 + step);
            if at != walkers[k].1 {
                let loglik = problem.loglik(&folds.point(&at))?;
                if loglik > walkers[k].0 + TEMPERATURE * random.uniform().ln() {
                    walkers[k] = (loglik, at);
                }
            }
        }
        if (round + 1) % (rounds / 4) == 0 {
            visited.extend(walkers.iter().map(|(loglik, at)| (*loglik, folds.point(at))));
        }
    }
    Ok(visited)
}

/// Up to `count` of the points, each as far as can be from those before it. Distances are between
/// the parameters' ranks, which no change of scale alters.
pub fn spread_out(points: &[Vector], count: usize) -> Vec<Vector> {
    let rank = |x: &Vector, i: usize| points.iter().filter(|other| other[i] < x[i]).count() as f64;
    let ranks = Vec::from_iter(points.iter().map(|x| Vector::from_fn(x.len(), |i, _| rank(x, i))));
    let (mut gaps, mut chosen) = (vec![f64::INFINITY; points.len()], Vec::new());
    for _ in 0..count.min(points.len()) {
        let next = (0..gaps.len()).max_by(|&a, &b| gaps[a].total_cmp(&gaps[b])).expect("a point");
        for (gap, other) in gaps.iter_mut().zip(&ranks) {
            *gap = gap.min(other.metric_distance(&ranks[next]));
        }
        chosen.push(points[next].clone());
    }
    chosen
}

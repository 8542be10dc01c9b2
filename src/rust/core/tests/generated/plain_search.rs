//! A search that owes nothing to the profiler: BFGS by differences, from many starts.

use crate::draw::Draw;
use crate::models::{Model, Target};
use crate::view::Scale;
use nalgebra::{DMatrix, DVector};

const FREE_STARTS: usize = 12;
const MOST_ITERATIONS: usize = 50;

/// A point in the model's own parameters, with its log-likelihood.
#[derive(Clone)]
pub struct Point {
    pub x: Vec<f64>,
    pub loglik: f64,
}

impl Model {
    pub fn point(&self, x: Vec<f64>) -> Point {
        Point { loglik: (self.loglik)(&x).max(f64::NEG_INFINITY), x }
    }

    /// The user's start, moved at random on a scale without bounds.
    pub fn scattered(&self, draw: &mut Draw, spread: f64) -> Vec<f64> {
        let moved = |&[start, lower, upper]: &[f64; 3]| {
            let scale = Scale::open(lower, upper);
            scale.natural(scale.of(start) + spread * draw.normal())
        };
        self.parameters.iter().map(moved).collect()
    }

    pub fn local_maxima(&self, draw: &mut Draw) -> Vec<Point> {
        let fit = |_| self.climb(&self.scattered(draw, 1.5), None, &|_| 0.0);
        (0..FREE_STARTS).map(fit).collect()
    }

    /// The best point from a start with a target at a value, to within a small share of `width`.
    pub fn fit_near(&self, start: &[f64], target: &Target, value: f64, width: f64) -> Point {
        match *target {
            Target::Parameter(index) => self.climb(start, Some((index, value)), &|_| 0.0),
            _ => self.climb(start, None, &|x| (20.0 * (target.at(x) - value) / width).powi(2)),
        }
    }

    fn climb(
        &self,
        start: &[f64],
        held: Option<(usize, f64)>,
        penalty: &dyn Fn(&[f64]) -> f64,
    ) -> Point {
        let scales = Vec::from_iter(self.parameters.iter().map(|p| Scale::open(p[1], p[2])));
        let natural = |u: &DVector<f64>| {
            let mut x = Vec::from_iter(scales.iter().zip(u).map(|(scale, &u)| scale.natural(u)));
            for (index, value) in held.into_iter() {
                x[index] = value.clamp(self.parameters[index][1], self.parameters[index][2]);
            }
            x
        };
        let cost = |u: &DVector<f64>| {
            let x = natural(u);
            (penalty(&x) - (self.loglik)(&x)).min(f64::INFINITY)
        };
        let start = DVector::from_fn(start.len(), |i, _| scales[i].of(start[i]));
        self.point(natural(&minimise(&cost, start)))
    }
}

fn minimise(cost: &dyn Fn(&DVector<f64>) -> f64, mut u: DVector<f64>) -> DVector<f64> {
    let gradient = |u: &DVector<f64>, centre: f64| {
        let mut moved = u.clone();
        DVector::from_fn(u.len(), |i, _| {
            moved[i] += 1e-7 * (1.0 + u[i].abs());
            let slope = (cost(&moved) - centre) / (moved[i] - u[i]);
            moved[i] = u[i];
            Some(slope).filter(|slope| slope.is_finite()).unwrap_or(0.0)
        })
    };
    let (mut value, identity) = (cost(&u), DMatrix::identity(u.len(), u.len()));
    let mut slope = gradient(&u, value);
    let mut inverse = &identity / (1.0 + slope.norm());
    for _ in 0..MOST_ITERATIONS {
        let direction = -&inverse * &slope;
        let trials = (0..14).map(|cuts| &direction * 0.3f64.powi(cuts));
        let mut trials = trials.map(|step| (cost(&(&u + &step)), step));
        let Some((lower, step)) = trials.find(|trial| trial.0 < value) else { break };
        u += &step;
        if value - lower < 1e-6 {
            break;
        }
        let next = gradient(&u, lower);
        let (change, bend) = (&next - &slope, (&next - &slope).dot(&step));
        if bend > 0.0 {
            let turn = &identity - &step * change.transpose() / bend;
            inverse = &turn * inverse * turn.transpose() + &step * step.transpose() / bend;
        } else {
            inverse *= 2.0;
        }
        (value, slope) = (lower, next);
    }
    u
}

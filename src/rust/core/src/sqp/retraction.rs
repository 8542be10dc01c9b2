//! Brings a point back onto the level sets of the quantities, without calling the likelihood.

use super::course::Course;
use super::fit::{Fit, Level, Point};
use super::quadratic::Quadratic;
use crate::linear::{Matrix, Vector};
use crate::problem::{Problem, Subject};
use crate::scalar::root;
use crate::thresholds::{EXACT_SHARE, MOST_ROUNDS, NO_MOVE};
use proflik_model::Result;

/// The miss that is accepted between points on both sides of the level: a solver's noise.
const NOISY_MISS: f64 = 1e-5;

/// A secant step may be this many times as long as the last, and a failed one is cut by as much.
const SECANT_GROWTH: f64 = 4.0;

/// The point on the fit's levels that a course leads to, if the likelihood is defined there.
pub fn visit(
    problem: &mut Problem,
    fit: &Fit,
    course: &Course,
    length: f64,
) -> Result<Option<Point>> {
    let x = course.at(problem.domain(), length);
    let point = retract(problem, fit, x)?.map(|x| course.arrive(problem, x)).transpose()?;
    Ok(point.filter(|point| point.loglik.is_finite()))
}

/// The point near `x` on the fit's levels, along the direction that costs the least likelihood by
/// the fit's model. Limits that the point lies on are kept if the other parameters can do the work.
pub fn retract(problem: &mut Problem, fit: &Fit, mut x: Vector) -> Result<Option<Vector>> {
    for _ in 0..MOST_ROUNDS {
        let mut moved = false;
        for (index, level) in fit.levels.iter().enumerate() {
            let target = Target::new(level, fit.geometry.change_over_widths(&level.normal), &x);
            let miss = target.miss(problem, &x)?;
            if target.is_met(miss, if fit.levels.len() > 1 { NO_MOVE } else { EXACT_SHARE }) {
                continue;
            }
            let mut found = None;
            for keep_limits in [true, false] {
                if let Some(direction) = direction(problem, fit, &x, (index, miss), keep_limits) {
                    found = target.solve_along(problem, &x, &direction, miss)?;
                }
                if found.is_some() {
                    break;
                }
            }
            let Some(found) = found else { return Ok(None) };
            (x, moved) = (found, true);
        }
        if !moved || fit.levels.len() == 1 {
            return Ok(Some(x));
        }
    }
    Ok(None)
}

/// A direction in which one quantity rises at a rate of 1 and the others stay: the cheapest that
/// keeps to the limits in use, or else the steepest.
fn direction(
    problem: &Problem,
    fit: &Fit,
    x: &Vector,
    (index, miss): (usize, f64),
    keep_limits: bool,
) -> Option<Vector> {
    let (mut steps, mut tight, diagonal) =
        (problem.domain().steps_from(x, f64::INFINITY), Vec::new(), Matrix::from_diagonal);
    let curvature = if keep_limits {
        for i in (0..x.len()).filter(|&i| problem.domain().room(x, i) == 0.0) {
            (steps.lower[i], steps.upper[i]) = (0.0, 0.0);
        }
        let columns = steps.weights.column_iter().zip(steps.slack.iter());
        tight.extend(columns.filter(|(_, &slack)| slack == 0.0).map(|(w, _)| w.clone_owned()));
        &fit.geometry.curvature
    } else {
        &diagonal(&fit.geometry.widths().map(|width| width.powi(-2)))
    };
    let normal = &fit.levels[index].normal;
    let wanted = -miss.signum() * fit.geometry.change_over_widths(normal);
    let others = fit.levels.iter().enumerate().filter(|(k, _)| *k != index).map(|(_, l)| &l.normal);
    let kept = tight.iter().chain(others).map(|normal| (normal, 0.0));
    let equalities = &Vec::from_iter(kept.chain([(normal, wanted)]));
    let step =
        Quadratic { curvature, score: &Vector::zeros(x.len()), equalities, steps }.solve().step;
    let made = normal.dot(&step);
    (made / wanted > 0.5).then(|| step / made)
}

/// A value of a quantity, and how closely it can and must be met.
#[derive(Clone, Copy)]
pub struct Target {
    subject: Subject,
    value: f64,
    scale: f64,
    /// The quantity's change when the parameters are rounded.
    rounding: f64,
    noise: f64,
}

impl Target {
    /// `width` is the quantity's change over the parameters' widths.
    pub(super) fn new(level: &Level, width: f64, x: &Vector) -> Self {
        let (value, scale) = (level.value, width.min(level.spread));
        let terms: f64 = level.normal.iter().zip(x.iter()).map(|(n, x)| (n * x).abs()).sum();
        let rounding = (f64::EPSILON * terms).min(NOISY_MISS * scale) + f64::EPSILON * value.abs();
        Self { subject: level.subject, value, scale, rounding: 2.0 * rounding, noise: level.noise }
    }

    pub fn miss(&self, problem: &mut Problem, x: &Vector) -> Result<f64> {
        Ok(problem.quantity(self.subject, x)? - self.value)
    }

    /// A value many decades below the scale is met to its own size.
    fn is_met(&self, miss: f64, share: f64) -> bool {
        let size = if self.value == 0.0 { self.scale } else { self.scale.min(self.value.abs()) };
        miss.abs() <= share * size + self.rounding + self.noise
    }

    /// Solves for the value along a direction in which the quantity rises at a rate of about 1.
    pub fn solve_along(
        &self,
        problem: &mut Problem,
        x: &Vector,
        direction: &Vector,
        miss: f64,
    ) -> Result<Option<Vector>> {
        if !miss.is_finite() || !direction.iter().all(|v| v.is_finite()) {
            return Ok(None);
        }
        let mut miss_at = |t: f64| {
            let moved = problem.domain().displace(x, direction, t);
            self.miss(problem, &moved)
        };
        let (mut best, mut beyond, mut t) = ((0.0, miss), None, -miss);
        for _ in 0..MOST_ROUNDS {
            if self.is_met(best.1, EXACT_SHARE) {
                break;
            }
            let there = miss_at(t)?;
            beyond = (there * miss.signum() < 0.0).then_some(t).or(beyond);
            if there.abs() < best.1.abs() {
                let secant = -there * ((t - best.0) / (there - best.1));
                let longest = SECANT_GROWTH * (t - best.0).abs();
                best = (t, there);
                t += secant.max(-longest).min(longest);
            } else if beyond.is_some() {
                break;
            } else {
                t = best.0 + (t - best.0) / SECANT_GROWTH;
            }
        }
        if let Some(beyond) = beyond.filter(|_| !self.is_met(best.1, NOISY_MISS / 10.0)) {
            if let Some(t) = root(&mut miss_at, 0.0, beyond)? {
                best = (t, miss_at(t)?);
            }
        }
        let share = if beyond.is_some() { NOISY_MISS } else { NO_MOVE };
        let met = best.1.abs() <= share * self.scale + 8.0 * self.rounding + 2.0 * self.noise;
        Ok(met.then(|| problem.domain().displace(x, direction, best.0)))
    }
}

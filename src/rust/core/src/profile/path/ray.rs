//! What the quantity does along a step: it advances, reaches a target, turns, or meets a pole.

use crate::optimize::scalar::{peak, root};
use crate::optimize::{Course, State, Vector};
use crate::profile::tracer::Tracer;
use proflik_model::Result;

/// A path from a fit, along which the quantity should move toward `sign`.
pub(super) struct Ray<'r> {
    pub from: &'r State,
    pub course: Course,
    pub sign: f64,
    pub target: Option<f64>,
    /// Whether the whole step is meant to reach the target.
    pub arrives: bool,
    /// The least log-likelihood from which a fit may set out.
    pub floor: f64,
}

pub(super) enum Placed {
    /// The point, its quantity, and how far along the ray it is.
    At(Vector, f64, f64),
    /// How far along the ray a pole is.
    Pole(f64),
    Nowhere,
}

impl Tracer<'_, '_> {
    pub(super) fn on_ray(&self, ray: &Ray, length: f64) -> Vector {
        ray.course.at(self.surface, length)
    }

    /// The furthest point, up to `length`, to which the quantity makes progress along the ray.
    pub(super) fn place(&mut self, ray: &Ray, length: f64) -> Result<Placed> {
        let start = self.progress(ray, 0.0)?;
        let (mut length, mut reached) = (length, self.progress(ray, length)?);
        let turned = self.surface.ratio().is_none() && self.progress(ray, 0.99 * length)? > reached;
        if turned || !(reached > start && reached.is_finite()) {
            (length, reached) = self.turning_point(ray, length, start)?;
            if ray.target.is_none() && reached > start && self.is_pole(ray, length, reached)? {
                return Ok(Placed::Pole(length));
            }
        }
        if reached - start <= 2.0 * f64::EPSILON * start.abs() {
            return Ok(Placed::Nowhere);
        }
        let x = self.on_ray(ray, length);
        let Some(target) = ray.target else { return Ok(Placed::At(x, ray.sign * reached, length)) };
        let goal = ray.sign * target;
        if ray.arrives && length == 1.0 && (reached - goal).abs() <= 0.5 * (goal - start) {
            if let Some(x) = self.retract(ray.from, x.clone(), target)? {
                return Ok(Placed::At(x, target, length));
            }
        }
        if reached < goal {
            return Ok(Placed::At(x, ray.sign * reached, length));
        }
        let length = root(|t| Ok(self.progress(ray, t)? - goal), 0.0, length)?.unwrap_or(0.0);
        let x = self.on_ray(ray, length);
        let q = self.surface.quantity(&x)?;
        // From very far away the root is coarse, and only a step on the way.
        let (miss, way, scale) =
            ((q - target).abs(), (ray.from.q - target).abs(), self.scale(target));
        let magnitude = target.abs() + ray.from.normal.abs().dot(&x.abs()).min(1e9 * scale);
        Ok(if miss <= 1e-9 * way.min(scale) + 4.0 * f64::EPSILON * magnitude {
            Placed::At(x, target, length)
        } else if miss < 1e-3 * way {
            Placed::At(x, q, length)
        } else {
            Placed::Nowhere
        })
    }

    /// The quantity along the ray, signed so that more is further. NaN counts as no progress.
    fn progress(&mut self, ray: &Ray, length: f64) -> Result<f64> {
        let q = self.surface.quantity(&self.on_ray(ray, length))?;
        Ok(if q.is_nan() { f64::NEG_INFINITY } else { ray.sign * q })
    }

    /// Where the quantity peaks along the ray: at a pole, a kink, a smooth turn or an edge.
    fn turning_point(&mut self, ray: &Ray, length: f64, start: f64) -> Result<(f64, f64)> {
        let (mut best, mut beyond) = ((0.0, start), length);
        if ray.course.is_still() {
            return Ok(best);
        }
        // Bisection finds a pole where the sign changes, which would mislead Brent's method.
        for _ in 0..50 {
            let middle = (best.0 + beyond) / 2.0;
            match self.progress(ray, middle)? {
                value if value > best.1 && value.is_finite() => best = (middle, value),
                _ => beyond = middle,
            }
        }
        // It only brackets a smooth peak.
        if best.0 > 0.0 {
            let turn = peak(|t| self.progress(ray, t), 0.0, beyond)?.unwrap_or(best.0);
            let value = self.progress(ray, turn)?;
            if value > best.1 {
                best = (turn, value);
            }
        }
        Ok(best)
    }

    /// At a pole, each thousandfold approach adds at least as much as the one before.
    fn is_pole(&mut self, ray: &Ray, length: f64, reached: f64) -> Result<bool> {
        let near = self.progress(ray, length * (1.0 - 1e-9))?;
        let far = self.progress(ray, length * (1.0 - 1e-6))?;
        let noticeable = near - far > 1e-3 * self.unit;
        Ok(reached == f64::INFINITY || (noticeable && reached - near > 0.5 * (near - far)))
    }
}

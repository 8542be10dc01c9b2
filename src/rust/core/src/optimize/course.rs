//! The two ways to follow a step: straight, or geometrically.
//!
//! Products and ratios of parameters make ridges that are hyperbolas, along which straight steps
//! crawl. A geometric step multiplies each parameter's distance from a pivot, zero or a bound, and
//! so follows any power law exactly. Fits try both, and keep to the one that does better.

use super::linear::Vector;
use super::state::State;
use super::surface::Surface;

#[derive(Clone)]
pub struct Course {
    origin: Vector,
    step: Vector,
    /// Each parameter's pivot, or NaN if it moves straight. `None` if they all do.
    pub pivots: Option<Vector>,
}

impl Course {
    pub fn straight(origin: &Vector, step: Vector) -> Self {
        Self { origin: origin.clone(), step, pivots: None }
    }

    /// The geometric course that sets out along `step`, and the largest relative change in the
    /// step.
    pub fn geometric(surface: &Surface, state: &State, step: &Vector) -> (Self, f64) {
        let x = &state.x;
        let pivots = Vector::from_fn(x.len(), |i, _| {
            let room = surface.room(x, i);
            let pivot = if x[i].abs() <= 30.0 * room { 0.0 } else { surface.nearer_bound(x, i) };
            // A parameter that may well be at its pivot must stay free to reach or cross it.
            let clear = (x[i] - pivot).abs() > state.curvature[(i, i)].sqrt().recip();
            if clear && room > 0.0 {
                pivot
            } else {
                f64::NAN
            }
        });
        let change = (0..x.len()).map(|i| (step[i] / (x[i] - pivots[i])).abs()).fold(0.0, f64::max);
        let step = step * if change > 1.0 { (1.0 + change.ln()) / change } else { 1.0 };
        (Self { origin: x.clone(), step, pivots: Some(pivots) }, change)
    }

    /// The course on which one parameter falls toward zero, by an e-fold in each unit of length.
    pub fn shrinking(origin: &Vector, index: usize) -> Self {
        let only = |value: f64, other: f64| {
            Vector::from_fn(origin.len(), |i, _| if i == index { value } else { other })
        };
        Self {
            origin: origin.clone(),
            step: only(-origin[index], 0.0),
            pivots: Some(only(0.0, f64::NAN)),
        }
    }

    pub fn is_still(&self) -> bool {
        self.step.iter().all(|&change| change == 0.0)
    }

    pub fn at(&self, surface: &Surface, length: f64) -> Vector {
        let Some(pivots) = &self.pivots else {
            return surface.displace(&self.origin, &self.step, length);
        };
        let change = Vector::from_fn(self.step.len(), |i, _| match self.origin[i] - pivots[i] {
            radius if radius.is_nan() => length * self.step[i],
            radius => radius * (length * self.step[i] / radius).clamp(-30.0, 30.0).exp_m1(),
        });
        surface.displace(&self.origin, &change, 1.0)
    }
}

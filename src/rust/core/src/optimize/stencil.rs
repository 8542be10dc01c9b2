//! Finite differences that stay inside the bounds and step around undefined regions.

use super::linear::{factor, Matrix, Vector};
use super::state::State;
use super::surface::Surface;
use nalgebra::Vector2;
use proflik_model::Result;

/// The log-likelihood and the quantity, differenced together.
pub type Pair = Vector2<f64>;

/// Whether the log-likelihood falls so far that it must be a mark for an undefined region.
pub fn is_cliff(from: f64, to: f64) -> bool {
    from - to > 1e4 * (from.abs() + 10.0)
}

/// Evaluates changes from a centre, of only those functions that are wanted.
pub struct Probe<'s, 'a> {
    pub surface: &'s mut Surface<'a>,
    pub centre: &'s Vector,
    /// Makes the steps geometric, so that long ones stay on a curved ridge.
    pub pivots: Option<&'s Vector>,
    pub loglik: Option<f64>,
    pub q: Option<f64>,
}

/// Differences along one step, in units of that step.
#[derive(Clone)]
pub struct Line {
    pub step: Vector,
    pub change: Pair,
    pub slope: Pair,
    pub bend: Pair,
}

impl Probe<'_, '_> {
    /// `None` outside the bounds, and where a function is undefined.
    pub fn change(&mut self, step: &Vector, length: f64) -> Result<Option<Pair>> {
        let x = Vector::from_fn(step.len(), |i, _| {
            let radius = self.pivots.map_or(f64::NAN, |pivots| self.centre[i] - pivots[i]);
            let change = length * step[i];
            self.centre[i]
                + if radius.abs() > 0.0 { radius * (change / radius).exp_m1() } else { change }
        });
        if !self.surface.contains(&x) {
            return Ok(None);
        }
        let mut change = Pair::zeros();
        if let Some(loglik) = self.loglik {
            change[0] = self.surface.loglik(&x)? - loglik;
            if is_cliff(loglik, loglik + change[0]) {
                return Ok(None);
            }
        }
        if let Some(q) = self.q {
            change[1] = self.surface.quantity(&x)? - q;
        }
        Ok(change[1].is_finite().then_some(change))
    }

    /// The step as the floating-point numbers around the centre can represent it.
    pub fn representable(&self, step: &Vector, main: usize) -> Vector {
        let least = 8.0 * f64::EPSILON * self.centre[main].abs() + 1e-140;
        let mut step = step.clone();
        step[main] = step[main].abs().max(least).copysign(step[main]);
        step.zip_apply(self.centre, |step, centre| *step = (centre + *step) - centre);
        step
    }

    /// Central differences if both sides are open, else one-sided ones, else a shorter step.
    pub fn line(&mut self, step: &Vector, main: usize) -> Result<Option<Line>> {
        for shrinks in 0..8 {
            let step = self.representable(&(step * 0.1f64.powi(shrinks)), main);
            let (step, change) = match (self.change(&step, 1.0)?, self.change(&step, -1.0)?) {
                (Some(change), Some(back)) => {
                    let (slope, bend) = ((change - back) / 2.0, change + back);
                    return Ok(Some(Line { step, change, slope, bend }));
                }
                (Some(change), None) => (step, change),
                (None, Some(change)) => (-step, change),
                (None, None) => continue,
            };
            if let Some(twice) = self.change(&step, 2.0)? {
                let bend = twice - change * 2.0;
                return Ok(Some(Line { step, change, slope: change - bend / 2.0, bend }));
            }
        }
        Ok(None)
    }
}

/// Steps of `length` standard errors along conjugate directions, as an upper triangular matrix.
///
/// Such directions keep differences accurate when parameters are strongly correlated. A parameter
/// beside a bound gets a step of its own, inward.
pub fn conjugate_steps(surface: &Surface, state: &State, length: f64) -> Matrix {
    let size = state.x.len();
    let mut metric = state.curvature.clone();
    // Near a pole the quantity varies over a much shorter distance than the likelihood does.
    let stiffness = &state.normal / state.spread;
    if stiffness.amax() < 1e140 {
        metric.ger(1.0, &stiffness, &stiffness, 1.0);
    }
    let own = |i: usize| (length / metric[(i, i)].sqrt()).min(0.1 * state.reach[i]);
    let open: Vec<usize> = (0..size).filter(|&i| surface.room(&state.x, i) > own(i)).collect();
    let mut steps = Matrix::zeros(size, size);
    for i in 0..size {
        let (up, down) = (surface.upper[i] - state.x[i], state.x[i] - surface.lower[i]);
        steps[(i, i)] = own(i).min(0.45 * up.max(down)) * if up >= down { 1.0 } else { -1.0 };
    }
    let mut inverse = Matrix::identity(open.len(), open.len());
    factor(&metric, &open).l_dirty().tr_solve_lower_triangular_mut(&mut inverse);
    for (column, &j) in open.iter().enumerate() {
        for (row, &i) in open.iter().enumerate() {
            steps[(i, j)] = length * inverse[(row, column)];
        }
        let allowed = headroom(surface, state, &steps.column(j).into());
        steps.column_mut(j).scale_mut(allowed.min(1.0));
    }
    steps
}

/// By what factor a difference step could grow, and still fit twice in the bounds and the reach.
pub fn headroom(surface: &Surface, state: &State, step: &Vector) -> f64 {
    let alone = step.iter().filter(|&&v| v != 0.0).count() == 1;
    let limit = |i: usize| {
        let beside = alone && surface.room(&state.x, i) < step[i].abs();
        let room = match beside {
            true => surface.room_toward(&state.x, i, step[i]),
            false => surface.room(&state.x, i),
        };
        (0.45 * room).min(0.1 * state.reach[i]) / step[i].abs()
    };
    (0..step.len()).filter(|&i| step[i] != 0.0).map(limit).fold(f64::INFINITY, f64::min)
}

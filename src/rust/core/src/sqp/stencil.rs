//! Finite differences that stay inside the bounds and step around undefined regions.

use super::fit::Fit;
use crate::domain::Domain;
use crate::linear::{factor, Matrix, Vector, HUGE};
use crate::problem::{is_penalty, Problem, Subject};
use proflik_model::Result;

/// A difference step may use this share of the room to a bound, so that two of them fit.
pub const ROOM_SHARE: f64 = 0.45;

/// It may use this share of the trust region.
pub const RADIUS_SHARE: f64 = 0.1;

/// A step that meets undefined regions on both sides is cut tenfold, up to this many times.
const MOST_CUTS: i32 = 8;

/// A step changes its main parameter by at least this many units in the last place.
const LEAST_ULPS: f64 = 8.0;

/// Evaluates changes from a centre. The first entry of each result belongs to the log-likelihood,
/// and the others to the quantities; an entry that is not wanted is 0.
pub struct Probe<'s, 'a> {
    pub problem: &'s mut Problem<'a>,
    pub centre: &'s Vector,
    /// Makes the steps geometric, so that long ones stay on a curved ridge.
    pub pivots: Option<&'s Vector>,
    pub loglik: Option<f64>,
    pub quantities: Vec<Option<(Subject, f64)>>,
}

/// Differences along one step, in units of that step.
#[derive(Clone)]
pub struct Line {
    pub step: Vector,
    pub change: Vector,
    pub slope: Vector,
    pub bend: Vector,
    pub is_central: bool,
}

impl Line {
    fn central(step: Vector, change: Vector, back: Vector) -> Self {
        Self {
            step,
            slope: (&change - &back) / 2.0,
            bend: &change + back,
            change,
            is_central: true,
        }
    }

    pub fn one_sided(step: Vector, change: Vector, bend: Vector) -> Self {
        Self { step, slope: &change - &bend / 2.0, change, bend, is_central: false }
    }
}

impl<'s, 'a> Probe<'s, 'a> {
    /// Straight differences of the log-likelihood alone.
    pub fn of_loglik(problem: &'s mut Problem<'a>, fit: &'s Fit) -> Self {
        let loglik = Some(fit.loglik);
        Self { problem, centre: &fit.x, pivots: None, loglik, quantities: Vec::new() }
    }

    /// Differences of the fit's quantities that have no closed form, and of `loglik` if it is given.
    pub fn around(problem: &'s mut Problem<'a>, fit: &'s Fit, loglik: Option<f64>) -> Result<Self> {
        let mut quantities = Vec::new();
        for subject in fit.levels.iter().map(|level| level.subject) {
            quantities.push(match problem.has_closed_form(subject) {
                true => None,
                false => Some((subject, problem.quantity(subject, &fit.x)?)),
            });
        }
        Ok(Self {
            problem,
            centre: &fit.x,
            pivots: fit.geometry.pivots.as_ref(),
            loglik,
            quantities,
        })
    }

    pub fn is_idle(&self) -> bool {
        self.loglik.is_none() && self.quantities.iter().all(Option::is_none)
    }

    pub fn zeros(&self) -> Vector {
        Vector::zeros(1 + self.quantities.len())
    }

    /// `None` outside the bounds, and where a function is undefined.
    pub fn change(&mut self, step: &Vector, length: f64) -> Result<Option<Vector>> {
        let x = Vector::from_fn(step.len(), |i, _| {
            let radius = self.pivots.map_or(f64::NAN, |pivots| self.centre[i] - pivots[i]);
            let change = length * step[i];
            self.centre[i]
                + if radius.abs() > 0.0 { radius * (change / radius).exp_m1() } else { change }
        });
        if !self.problem.domain().in_box(&x) {
            return Ok(None);
        }
        let mut change = self.zeros();
        if let Some(loglik) = self.loglik {
            change[0] = self.problem.loglik(&x)? - loglik;
            if is_penalty(loglik, loglik + change[0]) {
                return Ok(None);
            }
        }
        for (k, wanted) in self.quantities.iter().enumerate() {
            if let Some((subject, value)) = *wanted {
                change[1 + k] = self.problem.quantity(subject, &x)? - value;
            }
        }
        Ok(change.iter().all(|value| value.is_finite()).then_some(change))
    }

    /// The step as the floating-point numbers around the centre can represent it.
    pub fn representable(&self, mut step: Vector, main: usize) -> Vector {
        let least = LEAST_ULPS * f64::EPSILON * self.centre[main].abs() + HUGE.recip();
        step[main] = step[main].abs().max(least).copysign(step[main]);
        step.zip_apply(self.centre, |step, centre| *step = (centre + *step) - centre);
        step
    }

    /// Central differences if both sides are open, else one-sided ones, else a shorter step.
    pub fn line(&mut self, step: &Vector, main: usize) -> Result<Option<Line>> {
        for cuts in 0..MOST_CUTS {
            let step = self.representable(step / 10f64.powi(cuts), main);
            let line = match (self.change(&step, 1.0)?, self.change(&step, -1.0)?) {
                (Some(change), Some(back)) => Some(Line::central(step, change, back)),
                (Some(change), None) => self.one_sided(step, change)?,
                (None, Some(change)) => self.one_sided(-step, change)?,
                (None, None) => None,
            };
            if line.is_some() {
                return Ok(line);
            }
        }
        Ok(None)
    }

    /// Central differences over the longest tenth, hundredth and so on that is open on both sides.
    pub fn central_line(&mut self, step: &Vector, main: usize) -> Result<Option<Line>> {
        for cuts in 0..MOST_CUTS {
            let step = self.representable(step / 10f64.powi(cuts), main);
            let Some(back) = self.change(&step, -1.0)? else { continue };
            if let Some(change) = self.change(&step, 1.0)? {
                return Ok(Some(Line::central(step, change, back)));
            }
        }
        Ok(None)
    }

    /// `change` is what one step gave.
    fn one_sided(&mut self, step: Vector, change: Vector) -> Result<Option<Line>> {
        let bend = self.change(&step, 2.0)?.map(|twice| twice - &change * 2.0);
        Ok(bend.map(|bend| Line::one_sided(step, change, bend)))
    }
}

/// Steps of `length` standard errors along conjugate directions, as an upper triangular matrix.
///
/// Such directions keep differences accurate when parameters are strongly correlated. A parameter
/// beside a bound gets a step of its own, inward.
pub fn conjugate_steps(domain: &Domain, fit: &Fit, length: f64) -> Matrix {
    let (x, size) = (&fit.x, fit.x.len());
    let mut metric = fit.geometry.curvature.clone();
    // Near a pole a quantity varies over a much shorter distance than the likelihood does.
    for level in fit.levels.iter().filter(|level| level.normal.amax() < HUGE * level.spread) {
        let stiffness = &level.normal / level.spread;
        metric.ger(1.0, &stiffness, &stiffness, 1.0);
    }
    let axis_step =
        |i: usize| (length / metric[(i, i)].sqrt()).min(RADIUS_SHARE * fit.geometry.radius[i]);
    let open: Vec<usize> = (0..size).filter(|&i| domain.room(x, i) > axis_step(i)).collect();
    let mut steps = Matrix::zeros(size, size);
    for i in 0..size {
        let inward = domain.inward(x, i);
        steps[(i, i)] = inward * axis_step(i).min(ROOM_SHARE * domain.room_toward(x, i, inward));
    }
    let mut inverse = Matrix::identity(open.len(), open.len());
    factor(&metric, &open).l_dirty().tr_solve_lower_triangular_mut(&mut inverse);
    for (column, &j) in open.iter().enumerate() {
        for (row, &i) in open.iter().enumerate() {
            steps[(i, j)] = length * inverse[(row, column)];
        }
        let allowed = headroom(domain, fit, steps.column(j).as_slice());
        steps.column_mut(j).scale_mut(allowed.min(1.0));
    }
    steps
}

/// By what factor a difference step could grow, and still keep within its shares.
pub fn headroom(domain: &Domain, fit: &Fit, step: &[f64]) -> f64 {
    let alone = step.iter().filter(|&&v| v != 0.0).count() == 1;
    let limit = |i: usize| {
        let room = match domain.room(&fit.x, i) {
            room if alone && room < step[i].abs() => domain.room_toward(&fit.x, i, step[i]),
            room => room,
        };
        (ROOM_SHARE * room).min(RADIUS_SHARE * fit.geometry.radius[i]) / step[i].abs()
    };
    (0..step.len()).filter(|&i| step[i] != 0.0).map(limit).fold(f64::INFINITY, f64::min)
}

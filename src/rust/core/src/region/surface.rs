//! The profile deviance over the frame: fits that hold both quantities.

use super::frame::{Axis, Place};
use crate::linear::Vector;
use crate::precision::Accuracy;
use crate::problem::{is_penalty, Problem, Subject};
use crate::sqp::{begin, hold, maximise, retract, Fit, Goal, Point};
use proflik_model::Result;

/// A point of the boundary is within this of the cutoff, unless the likelihood is noisier.
const DEVIANCE_TOLERANCE: f64 = 1e-6;

/// The change in a quantity that counts as large is this share of its axis.
const SPREAD: f64 = 0.25;

/// Gradients at a smaller angle than this are parallel but for the error of their differences.
const LEAST_ANGLE: f64 = 1e-6;

/// A constrained fit at a place.
#[derive(Clone)]
pub struct Sample {
    pub place: Place,
    pub fit: Fit,
    /// The root of the deviance over the cutoff, less 1: nearly linear, and negative inside.
    pub excess: f64,
    /// The gradient of the excess, if the fit's multipliers can be believed.
    pub gradient: Option<Place>,
    /// An excess within this is none.
    tolerance: f64,
}

impl Sample {
    pub fn is_on_cutoff(&self) -> bool {
        self.excess.abs() <= self.tolerance
    }

    pub fn is_inside(&self) -> bool {
        self.excess <= self.tolerance
    }

    /// Whether this fit is on a higher optimum than another at its place.
    pub fn leads(&self, other: &Self) -> bool {
        self.fit.loglik() > other.fit.loglik() + self.fit.precision().branch_gap()
    }

    pub fn best(samples: impl IntoIterator<Item = Self>) -> Option<Self> {
        samples.into_iter().min_by(|a, b| a.excess.total_cmp(&b.excess))
    }
}

/// Fits by place: anything from which a search for the boundary can ask for one.
pub trait Sampler {
    /// `None` if the quantities cannot be brought there from `guide`, or the model is undefined.
    fn sample(&mut self, guide: &Sample, place: Place) -> Result<Option<Sample>>;
}

pub struct Surface<'p, 'a> {
    problem: &'p mut Problem<'a>,
    axes: [Axis; 2],
    maximum: f64,
    cutoff: f64,
    /// The noise in the log-likelihood, once the first fit has measured it.
    noise: Option<f64>,
    /// The greatest log-likelihood that any fit reached.
    pub highest: f64,
}

impl<'p, 'a> Surface<'p, 'a> {
    pub fn new(problem: &'p mut Problem<'a>, axes: [Axis; 2], maximum: f64, cutoff: f64) -> Self {
        Self { problem, axes, maximum, cutoff, noise: None, highest: maximum }
    }

    /// The place of a point of the parameters, if that is within the frame.
    pub fn place_of(&mut self, point: &[f64]) -> Result<Option<Place>> {
        let (x, mut place) = (self.problem.reduce(point), Place::zeros());
        for (k, axis) in self.axes.iter().enumerate() {
            match axis.position(self.problem.quantity(Subject::Quantity(k), &x)?) {
                Some(position) => place[k] = position,
                None => return Ok(None),
            }
        }
        Ok(Some(place))
    }

    /// The fit that sets out from a point, unless the quantities cannot move apart there.
    pub fn sample_from(&mut self, point: &[f64], place: Place) -> Result<Option<Sample>> {
        let x = self.problem.reduce(point);
        if !self.problem.loglik(&x)?.is_finite() {
            return Ok(None);
        }
        let mut fit = begin(self.problem, x, self.noise)?;
        self.noise = Some(fit.noise());
        for (k, (_, spread)) in self.levels(place).into_iter().enumerate() {
            fit = hold(self.problem, fit, Subject::Quantity(k), spread)?;
        }
        if are_independent(&fit) {
            self.fit_at(&fit, place)
        } else {
            Ok(None)
        }
    }

    fn levels(&self, place: Place) -> [(f64, f64); 2] {
        [0, 1].map(|k| self.axes[k].level(place[k])).map(|(value, rate)| (value, SPREAD * rate))
    }

    fn fit_at(&mut self, guide: &Fit, place: Place) -> Result<Option<Sample>> {
        let mut fit = guide.clone().with_values(&self.levels(place));
        let Some(x) = retract(self.problem, &fit, guide.x().clone())? else { return Ok(None) };
        let loglik = self.problem.loglik(&x)?;
        if !loglik.is_finite() || is_penalty(self.maximum, loglik) && !self.rises_smoothly(&fit, &x)
        {
            return Ok(None);
        }
        let widths = guide.geometry().marginal_widths();
        let goal = Goal {
            accuracy: Accuracy::Curve,
            aim: None,
            fallback: Some(&widths),
            record: self.maximum,
            known: &[],
        };
        fit.move_to(Point { x, loglik, pivots: None });
        let fit = maximise(self.problem, fit, goal)?;
        self.highest = self.highest.max(fit.loglik());
        Ok(Some(self.describe(fit, place)))
    }

    /// Whether the guide's curvature foresaw so great a fall, which is then no penalty.
    fn rises_smoothly(&self, guide: &Fit, x: &Vector) -> bool {
        is_penalty(self.maximum, guide.loglik() - guide.distance_squared(x))
    }

    fn describe(&self, fit: Fit, place: Place) -> Sample {
        let root = (2.0 * (self.maximum - fit.loglik()).max(0.0) / self.cutoff).sqrt();
        let rates = [0, 1].map(|k| self.axes[k].level(place[k]).1);
        let slopes = fit.multipliers().zip(rates).map(|(multiplier, rate)| multiplier * rate);
        let gradient = Place::from_iterator(slopes) / -(root * self.cutoff);
        let believed = fit.stop().is_smooth() && gradient.norm().is_normal();
        let tolerance =
            DEVIANCE_TOLERANCE.max(fit.precision().end_tolerance()) / (2.0 * self.cutoff);
        Sample { place, fit, excess: root - 1.0, gradient: believed.then_some(gradient), tolerance }
    }
}

impl Sampler for Surface<'_, '_> {
    fn sample(&mut self, guide: &Sample, place: Place) -> Result<Option<Sample>> {
        self.fit_at(&guide.fit, place)
    }
}

fn are_independent(fit: &Fit) -> bool {
    let widths = fit.geometry().widths();
    let normals =
        Vec::from_iter(fit.normals().map(|normal| normal.component_mul(&widths).normalize()));
    (&normals[1] - &normals[0] * normals[0].dot(&normals[1])).norm() > LEAST_ANGLE
}

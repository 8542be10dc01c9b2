//! A point, with all that has been learnt of the log-likelihood around it.

use super::geometry::Geometry;
use super::goal::Stop;
use super::jacobian::Jacobian;
use crate::domain::Domain;
use crate::linear::{Matrix, Vector};
use crate::precision::Precision;
use crate::problem::Subject;
use crate::thresholds::{SAME_PLACE, SAME_VALUE};
use std::rc::{Rc, Weak};

/// A place for a fit to move to.
#[derive(Clone, Debug)]
pub struct Point {
    pub x: Vector,
    pub loglik: f64,
    /// The pivots of the geometric course that led here, if one did.
    pub pivots: Option<Vector>,
}

/// The constraint that a quantity has a given value.
#[derive(Clone, Debug)]
pub(super) struct Level {
    pub subject: Subject,
    pub value: f64,
    /// A change in the quantity that counts as large.
    pub spread: f64,
    /// A miss of the value that counts as none.
    pub noise: f64,
    /// The quantity's gradient.
    pub normal: Vector,
    /// The slope of the profile log-likelihood in the value.
    pub multiplier: f64,
}

#[derive(Clone, Debug)]
pub struct Fit {
    pub(super) x: Vector,
    pub(super) loglik: f64,
    pub(super) score: Vector,
    /// Whether the score is the model's own, and not from differences.
    pub(super) has_exact_score: bool,
    pub(super) geometry: Geometry,
    /// The last that was measured on the way here, in a model of observations.
    pub(super) jacobian: Weak<Jacobian>,
    pub(super) levels: Vec<Level>,
    /// Where the gradients were measured, if they can serve a secant update.
    pub(super) measured_at: Option<Vector>,
    /// The measured noise in the log-likelihood, beyond rounding.
    pub(super) noise: f64,
    /// What one more Newton step is predicted to add.
    pub(super) gain: f64,
    pub(super) stop: Stop,
    pub(super) warm_start: Option<Rc<Fit>>,
    /// Whether what it leaves undetermined is known to be a ridge, and no plateau.
    pub(super) on_ridge: bool,
}

impl Fit {
    pub fn x(&self) -> &Vector {
        &self.x
    }

    pub fn loglik(&self) -> f64 {
        self.loglik
    }

    /// With the gain that the fit still expects, so that rough fits can steer.
    pub fn expected_loglik(&self) -> f64 {
        self.loglik + self.gain
    }

    pub fn score(&self) -> &Vector {
        &self.score
    }

    pub fn geometry(&self) -> &Geometry {
        &self.geometry
    }

    pub fn stop(&self) -> Stop {
        self.stop
    }

    pub fn noise(&self) -> f64 {
        self.noise
    }

    pub fn precision(&self) -> Precision {
        Precision::new(self.loglik, self.noise)
    }

    pub fn point(&self) -> Point {
        Point { x: self.x.clone(), loglik: self.loglik, pivots: None }
    }

    /// The value of the quantity that was held last.
    pub fn value(&self) -> f64 {
        self.levels.last().map_or(f64::NAN, |level| level.value)
    }

    /// That quantity's gradient.
    pub fn normal(&self) -> &Vector {
        &self.levels[self.levels.len() - 1].normal
    }

    pub fn multiplier(&self) -> f64 {
        self.levels.last().map_or(0.0, |level| level.multiplier)
    }

    /// How much that quantity changes over the parameters' widths.
    pub fn quantity_width(&self) -> f64 {
        self.geometry.change_over_widths(self.normal())
    }

    pub fn with_noise(self, noise: f64) -> Self {
        let warm_start =
            self.warm_start.as_deref().map(|start| Rc::new(start.clone().with_noise(noise)));
        Self { noise, warm_start, jacobian: Weak::new(), ..self }
    }

    /// Asks for another value of the quantity that was held last.
    pub fn with_value(mut self, value: f64, spread: f64) -> Self {
        if let Some(level) = self.levels.last_mut() {
            (level.value, level.spread) = (value, spread);
        }
        self
    }

    /// Without the constraint that was added last.
    pub fn released(mut self) -> Self {
        self.levels.pop();
        Self { measured_at: None, ..self }
    }

    /// With a trust region of one width, so that the next step stays in this basin.
    pub fn cautious(mut self) -> Self {
        self.geometry.radius = self.geometry.widths();
        self
    }

    /// The same curvature at a distant point, of which nothing else is known.
    pub fn placed_at(&self, point: Point) -> Self {
        let (x, loglik) = (point.x, point.loglik);
        let mut fit = Self {
            x,
            loglik,
            measured_at: None,
            warm_start: None,
            jacobian: Weak::new(),
            ..self.clone()
        };
        (fit.gain, fit.stop) = (0.0, Stop::Unfinished);
        fit.geometry.carried += self.geometry.extent(&(&fit.x - &self.x));
        fit.levels.iter_mut().for_each(|level| level.multiplier = 0.0);
        fit
    }

    /// The copy of a free fit under a symmetry, which exchanges parameters or changes their signs.
    pub fn mirrored(&self, symmetry: &Matrix, shift: &Vector) -> Self {
        let curvature = symmetry * &self.geometry.curvature * symmetry.transpose();
        let geometry = Geometry {
            curvature,
            radius: symmetry.abs() * &self.geometry.radius,
            pivots: None,
            carried: 0.0,
        };
        let warm_start =
            self.warm_start.as_ref().map(|start| Rc::new(start.mirrored(symmetry, shift)));
        let (x, score) = (symmetry * &self.x + shift, symmetry * &self.score);
        Self {
            x,
            score,
            geometry,
            warm_start,
            measured_at: None,
            jacobian: Weak::new(),
            ..self.clone()
        }
    }

    /// The mean of fits on one path, with weights that sum to 1.
    pub fn blend(fits: &[&Self], weights: &[f64]) -> Self {
        let mut mean = Self { stop: Stop::Interpolated, gain: 0.0, ..fits[0].clone() };
        for (fit, &weight) in fits.iter().zip(weights) {
            mean.x += (&fit.x - &fits[0].x) * weight;
            mean.loglik += (fit.loglik - fits[0].loglik) * weight;
            mean.score += (&fit.score - &fits[0].score) * weight;
            for ((mean, level), first) in
                mean.levels.iter_mut().zip(&fit.levels).zip(&fits[0].levels)
            {
                mean.normal += (&level.normal - &first.normal) * weight;
                mean.multiplier += (level.multiplier - first.multiplier) * weight;
            }
        }
        mean
    }

    /// Carries the derivatives along a step.
    pub fn move_to(&mut self, point: Point) {
        let pivots = point.pivots.clone();
        let stretch = self.geometry.carry(&self.x, &point.x, point.pivots);
        if let Some((stretch, pivots)) = stretch.zip(pivots) {
            self.score.component_div_assign(&stretch);
            self.levels.iter_mut().for_each(|level| level.normal.component_div_assign(&stretch));
            // The secant update sees the step as straight, in the units of its far end.
            for (i, before) in self.measured_at.iter_mut().flatten().enumerate() {
                if stretch[i] != 1.0 {
                    let step = (point.x[i] - pivots[i]) * stretch[i].ln();
                    *before = point.x[i] - step - (self.x[i] - *before) * stretch[i];
                }
            }
        }
        (self.x, self.loglik) = (point.x, point.loglik);
        (self.gain, self.stop, self.warm_start) = (0.0, Stop::Unfinished, None);
    }

    /// A move so short that the curvature predicts the new score, and the fit stays what it was.
    pub fn creep_to(&mut self, point: Point) {
        self.score -= &self.geometry.curvature * (&point.x - &self.x);
        (self.x, self.loglik, self.gain) = (point.x, point.loglik, 0.0);
        self.measured_at = Some(self.x.clone());
    }

    /// A point nearby, with each parameter that has all but reached a bound put on it. Where the fit
    /// is flat, the `usual` widths say what is near.
    pub fn settled(&self, domain: &Domain, x: &Vector, usual: &Vector) -> Vector {
        domain.snap(x, |i| SAME_VALUE * self.geometry.width(i).min(usual[i]))
    }

    /// The largest ratio of a parameter's size to its width.
    pub fn digits_needed(&self) -> f64 {
        self.geometry.extent(&self.x)
    }

    /// The squared distance to another point, in standard errors.
    pub fn distance_squared(&self, other: &Vector) -> f64 {
        self.geometry.length_squared(&(other - &self.x))
    }

    /// The distance to another fit in standard errors. What is flat at either does not count.
    pub fn separation(&self, other: &Self) -> f64 {
        let (this, other) = (self.warm_start(), other.warm_start());
        this.distance_squared(&other.x).min(other.distance_squared(&this.x)).sqrt()
    }

    /// Whether another point lies on this optimum's own slopes, at most `depth` below it.
    pub fn has_in_basin(&self, other: &Self, depth: f64) -> bool {
        let (drop, tie) = (self.loglik - other.loglik, self.precision().tie());
        // A point that is much higher than the curvature says may lead to another optimum. On a
        // plateau the curvature says nothing, so the point's own must agree.
        let near = |centre: &Self| {
            let back = if self.is_on_plateau() { other.distance_squared(&centre.x) } else { 0.0 };
            centre.distance_squared(&other.x).max(back) < SAME_PLACE + 3.0 * drop
        };
        (-tie..depth + tie).contains(&drop) && (near(self) || near(self.warm_start()))
    }
}

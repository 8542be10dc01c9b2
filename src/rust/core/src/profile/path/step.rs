//! One step along the path: a prediction in parameter space, then a constrained fit.
//!
//! The quantity takes whatever value the prediction gives it, so a step never asks for a value out
//! of range, and meets poles and turning points on the way instead of jumping them.

use super::predict::Prediction;
use super::ray::{Placed, Ray};
use super::tangent::Stride;
use crate::optimize::{Course, State, Vector};
use crate::profile::tracer::{Purpose, Traced, Tracer};
use proflik_model::{Error, Result};

pub enum Step {
    To(Box<State>),
    /// The quantity is infinite at a point inside the set, approached from `from`.
    Pole {
        at: Vector,
        from: Vector,
    },
    /// The quantity can go no further, or the search for a way on gave up.
    Stuck {
        established: bool,
    },
}

impl Tracer<'_, '_> {
    pub fn advance(&mut self, from: &State, stride: &Stride, purpose: Purpose) -> Traced<Step> {
        let (step, share) = self.tangent(from, stride, 1.0);
        let loss = (self.cutoff.at(from.q) + 4.0).max(2.0 * self.deviance(from));
        let (sign, target) = (stride.change.signum(), stride.target);
        let ray = Ray {
            from,
            course: Course::straight(&from.x, step),
            sign,
            target,
            arrives: share == 1.0,
            floor: from.loglik - loss,
        };
        let ray = self.across_ridge(ray, stride)?;
        let site = match self.predict(&ray, stride)? {
            Prediction::At(site) => site,
            Prediction::Pole(at) => return Ok(Step::Pole { at, from: from.x.clone() }),
            Prediction::None if purpose == Purpose::Survey => {
                return Ok(Step::Stuck { established: false })
            }
            Prediction::None => match self.push(&ray)? {
                (Prediction::At(site), _) => site,
                (Prediction::Pole(at), _) => return Ok(Step::Pole { at, from: from.x.clone() }),
                (Prediction::None, established) => return Ok(Step::Stuck { established }),
            },
        };
        let passing = target.is_some_and(|target| site.q != target) && purpose != Purpose::End;
        let purpose = if passing { Purpose::Scout } else { purpose };
        Ok(Step::To(Box::new(self.fit(from, site, purpose)?)))
    }

    /// On a ridge, a trace of error makes sliding along it look like the cheapest way to change the
    /// quantity, which then hardly changes. The steepest step takes its place if it does far
    /// better.
    fn across_ridge<'r>(&mut self, ray: Ray<'r>, stride: &Stride) -> Result<Ray<'r>> {
        if self.surface.ratio().is_some() {
            return Ok(ray);
        }
        let from = ray.from;
        let end = self.on_ray(&ray, 1.0);
        let planned = from.normal.dot(&(&end - &from.x)).abs();
        if ray.sign * (self.surface.quantity(&end)? - from.q) > 0.01 * planned {
            return Ok(ray);
        }
        let steepest = Vector::from_fn(end.len(), |i, _| {
            from.normal[i] / from.quantity_width() * from.width(i).powi(2)
        });
        let rate = from.normal.dot(&steepest);
        let change = ray.sign * stride.change.abs().min(2.0 * rate);
        let course = Course::straight(&from.x, steepest * (change / rate));
        let steep = Ray { course, arrives: change == stride.change, ..ray };
        let mut advance = |ray: &Ray| {
            let placed = self.place(ray, 1.0)?;
            Ok::<f64, Error>(match placed {
                Placed::At(_, q, _) => (q - from.q).abs(),
                Placed::Pole(_) => f64::INFINITY,
                Placed::Nowhere => 0.0,
            })
        };
        Ok(if rate > 0.0 && advance(&steep)? > 20.0 * advance(&ray)? { steep } else { ray })
    }
}

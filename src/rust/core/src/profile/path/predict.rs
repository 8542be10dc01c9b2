//! Finds a point along a ray from which the next constrained fit can set out.

use super::ray::{Placed, Ray};
use super::tangent::Stride;
use crate::optimize::{find_finite, push_quantity, Course, Outcome, Site, State, Vector};
use crate::profile::tracer::Tracer;
use proflik_model::Result;

pub(super) enum Prediction {
    At(Site),
    Pole(Vector),
    None,
}

impl Tracer<'_, '_> {
    pub(super) fn predict(&mut self, ray: &Ray, stride: &Stride) -> Result<Prediction> {
        let mut length = 1.0;
        let mut failed = None;
        for attempt in 0..30 {
            let (x, q);
            (x, q, length) = match self.place(ray, length)? {
                Placed::At(x, q, length) => (x, q, length),
                Placed::Pole(pole) => {
                    let near = pole * (1.0 - 1e-10);
                    let x = self.on_ray(ray, near);
                    if self.surface.loglik(&x)? >= self.threshold(ray.sign * f64::INFINITY) {
                        return Ok(Prediction::Pole(self.on_ray(ray, pole)));
                    }
                    length = 0.6 * near;
                    continue;
                }
                Placed::Nowhere => break,
            };
            if !self.moves(ray.from, &x) && Some(q) != ray.target {
                break;
            }
            let site = self.surface.site(x, q)?;
            if site.loglik >= ray.floor {
                return self.close_in(ray, site, length, failed).map(Prediction::At);
            }
            if attempt == 0 {
                if let Some(site) = self.detour(ray, stride)? {
                    return Ok(Prediction::At(site));
                }
            }
            let loss = (ray.from.loglik - site.loglik) / (ray.from.loglik - ray.floor);
            let at_edge = loss > 1e6 && (ray.from.outcome == Outcome::Cornered || attempt == 4);
            if at_edge {
                let scale = self.scale(q);
                if let Some(site) =
                    find_finite(self.surface, &site.x, &self.widths, (q, scale), ray.floor)?
                {
                    return Ok(Prediction::At(site));
                }
            }
            failed = (loss > 1e6).then_some(length);
            length *=
                if loss > 1e6 && attempt < 5 { 0.5 } else { (0.7 / loss.sqrt()).clamp(0.1, 0.6) };
        }
        Ok(Prediction::None)
    }

    /// Whether a point differs from a fit by more than the precision of either.
    fn moves(&self, from: &State, x: &Vector) -> bool {
        (0..x.len()).any(|i| {
            let lands = x[i] != from.x[i] && self.surface.room(x, i) == 0.0;
            lands || (x[i] - from.x[i]).abs() > 1e-9 * from.width(i).min(self.widths[i])
        })
    }

    /// When the straight step fails: the path up to the first bound that it meets, or else the
    /// geometric step, which keeps to a curved ridge.
    fn detour(&mut self, ray: &Ray, stride: &Stride) -> Result<Option<Site>> {
        let from = ray.from;
        let (step, share) = self.tangent(from, stride, f64::INFINITY);
        let room = |i: usize| self.surface.room_toward(&from.x, i, step[i]) / step[i].abs();
        let open = (0..step.len()).map(room).fold(1.0, f64::min);
        let to_bound =
            (open < 1.0).then(|| Course::straight(&from.x, &step * (open * (1.0 + 1e-12))));
        let (geometric, change) = Course::geometric(self.surface, from, &step);
        for course in to_bound.into_iter().chain((change > 0.05).then_some(geometric)) {
            let arrives = course.pivots.is_some() && share == 1.0 && change <= 1.0;
            // A geometric step that only slides along a level set is no advance.
            let least = course
                .pivots
                .as_ref()
                .map_or(0.0, |_| 0.01 * from.normal.dot(&step).abs().min(from.quantity_width()));
            let other = Ray { course, arrives, ..*ray };
            if let Placed::At(x, q, _) = self.place(&other, 1.0)? {
                let site = Site { pivots: other.course.pivots, ..self.surface.site(x, q)? };
                if site.loglik >= ray.floor
                    && self.moves(from, &site.x)
                    && (q - from.q).abs() >= least
                {
                    return Ok(Some(site));
                }
            }
        }
        Ok(None)
    }

    /// After a step into an undefined region, goes up to its edge unless the likelihood falls
    /// first.
    fn close_in(
        &mut self,
        ray: &Ray,
        mut site: Site,
        mut length: f64,
        failed: Option<f64>,
    ) -> Result<Site> {
        let Some(mut beyond) = failed else { return Ok(site) };
        for _ in 0..40 {
            if site.loglik < self.threshold(site.q).min(ray.from.loglik - 0.5) {
                break;
            }
            let middle = (length + beyond) / 2.0;
            let Placed::At(x, q, _) = self.place(ray, middle)? else { break };
            match self.surface.site(x, q)? {
                next if next.loglik >= ray.floor => (site, length) = (next, middle),
                _ => beyond = middle,
            }
        }
        Ok(site)
    }

    /// Looks for a way on without derivatives, where they vanish or mislead.
    pub(super) fn push(&mut self, ray: &Ray) -> Result<(Prediction, bool)> {
        let from = ray.from;
        let blocked = |i: usize| {
            from.normal[i] == 0.0
                || self.surface.room_toward(&from.x, i, ray.sign * from.normal[i]) == 0.0
        };
        // A ratio has no turning points, so the bounds alone decide.
        if self.surface.ratio().is_some() && (0..from.x.len()).all(blocked) {
            return Ok((Prediction::None, true));
        }
        let floor = if ray.target.is_some() { ray.floor } else { self.threshold(from.q) };
        let widths = self.widths_at(&from.x);
        let (site, settled) = push_quantity(self.surface, from, &widths, ray.sign, floor)?;
        let advance = ray.sign * (site.q - from.q);
        let precision = if from.outcome == Outcome::Cornered { 1e-7 } else { 1e-9 };
        if advance <= precision * self.scale(from.q).min(from.q.abs()) || !self.moves(from, &site.x)
        {
            return Ok((Prediction::None, settled));
        }
        if ray.target.is_some_and(|target| ray.sign * (site.q - target) > 0.0) {
            let chord = Ray {
                course: Course::straight(&from.x, &site.x - &from.x),
                arrives: false,
                ..*ray
            };
            if let Placed::At(x, q, _) = self.place(&chord, 1.0)? {
                let nearer = self.surface.site(x, q)?;
                if nearer.loglik.is_finite() {
                    return Ok((Prediction::At(nearer), settled));
                }
            }
        }
        let found =
            if site.q.is_finite() { Prediction::At(site) } else { Prediction::Pole(site.x) };
        Ok((found, settled))
    }
}

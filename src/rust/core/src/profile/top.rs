//! Sets a tracer up at the maximum, or beside it if the quantity is not finite there.

use super::cutoff::Cutoff;
use super::tracer::{Purpose, Traced, Tracer};
use crate::optimize::{measure_normal, random_normal, Site, State, Surface, Vector};
use proflik_model::{Error, Random};

impl<'s, 'a> Tracer<'s, 'a> {
    /// `None` if the quantity is not finite anywhere near the maximum.
    pub fn new(
        surface: &'s mut Surface<'a>,
        cutoff: &'s Cutoff,
        top: State,
        adopts: bool,
    ) -> Traced<Option<Self>> {
        let widths = top.marginal_widths();
        let top = State { inland: None, ..top };
        let mut tracer = Self {
            surface,
            cutoff,
            summit: top.loglik,
            estimate: f64::NAN,
            top,
            widths,
            unit: 0.0,
            adopts,
        };
        tracer.measure_top()?;
        // At a bound where the model is undefined, the estimate is a limit.
        let settled = tracer.settled(&tracer.top);
        tracer.estimate = tracer.top.q;
        if settled != tracer.top.x {
            tracer.estimate = Some(tracer.surface.quantity(&settled)?)
                .filter(|q| !q.is_nan())
                .unwrap_or(tracer.top.q);
        }
        if tracer.estimate.is_finite() && !tracer.is_beside_pole(&tracer.top.clone())? {
            return Ok(Some(tracer));
        }
        let Some(site) = tracer.step_aside(&tracer.top.clone())? else { return Ok(None) };
        tracer.top.move_to(site);
        tracer.top.measured_at = None;
        tracer.measure_top()?;
        tracer.top = tracer.refit(&tracer.top.clone(), Purpose::Curve)?;
        Ok(Some(tracer))
    }

    fn measure_top(&mut self) -> Result<(), Error> {
        measure_normal(self.surface, &mut self.top)?;
        self.unit = self.top.normal.component_mul(&self.widths).norm();
        if self.surface.ratio().is_none() {
            // Where the gradient vanishes, only a real step shows the quantity's scale.
            let step = random_normal(self.widths.len(), &mut Random::new(6))
                .abs()
                .component_mul(&self.widths);
            let change =
                (self.surface.quantity(&self.surface.displace(&self.top.x, &step, 0.1))?
                    - self.top.q)
                    .abs();
            if change.is_finite() && change > 1e2 * self.unit {
                self.unit = change;
            }
        }
        Ok(())
    }

    /// Whether the quantity falls more over a tiny step than over a thousand times longer one.
    pub fn is_beside_pole(&mut self, state: &State) -> Result<bool, Error> {
        if self.surface.ratio().is_some() {
            return Ok(false);
        }
        let step = Vector::from_fn(state.x.len(), |i, _| {
            state.width(i).copysign(state.x[i] - self.surface.nearer_bound(&state.x, i))
                / (1.3 + i as f64)
        });
        let mut at =
            |length: f64| self.surface.quantity(&self.surface.displace(&state.x, &step, length));
        let (near, far) = (at(1e-5)?, at(1e-2)?);
        let falls = state.q.abs() > near.abs() && near.abs() > far.abs();
        Ok(falls && (state.q - near).abs() > (near - far).abs().max(0.3 * state.q.abs()))
    }

    /// A point near an optimum, inside the set, where the quantity is finite.
    pub fn step_aside(&mut self, optimum: &State) -> Result<Option<Site>, Error> {
        let widths = optimum.marginal_widths();
        let mut random = Random::new(4);
        for attempt in 0..80 {
            let step = random_normal(widths.len(), &mut random).component_mul(&widths);
            let x = self.surface.displace(&optimum.x, &step, 0.5 * 0.8f64.powi(attempt));
            let q = self.surface.quantity(&x)?;
            if q.is_finite() {
                let site = self.surface.site(x, q)?;
                if optimum.loglik - site.loglik < (optimum.loglik - self.threshold(q)) / 4.0 {
                    return Ok(Some(site));
                }
            }
        }
        Ok(None)
    }
}

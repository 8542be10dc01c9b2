//! One quantity's view of the surface: constrained fits, and where they stand against the cutoff.

use super::cutoff::Cutoff;
use crate::optimize::{
    climb, is_on_staircase, measure_noise, measure_normal, random_normal, retract, Goal, Outcome,
    Site, State, Surface, Vector,
};
use proflik_model::{Derivatives, Error, Random};

/// Why tracing stopped early.
pub enum Stop {
    /// A point above the maximum, from which everything must be redone.
    Better(Box<State>),
    Failed(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

pub type Traced<T> = std::result::Result<T, Stop>;

/// What a constrained fit is for, which sets how hard it works.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// Finding an end: rough far from the cutoff, verified near it.
    End,
    /// Only passing through, or looking for a higher branch.
    Scout,
    /// Crossing country far outside the set, in search of other optima.
    Survey,
    /// A point of the default curve.
    Curve,
    /// A value that the user asked for.
    Exact,
}

pub struct Tracer<'s, 'a> {
    pub surface: &'s mut Surface<'a>,
    pub cutoff: &'s Cutoff,
    /// The greatest log-likelihood, and the quantity there.
    pub summit: f64,
    pub estimate: f64,
    /// The maximum, with the quantity's gradient; or a fit beside it if the quantity is not finite there.
    pub top: State,
    /// The parameters' scales at the maximum.
    pub widths: Vector,
    /// The quantity's scale there.
    pub unit: f64,
    /// Whether a point above the maximum stops the tracing.
    pub adopts: bool,
}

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

    /// The scales for a search without derivatives, which grow with the distance from the maximum.
    pub fn widths_at(&self, x: &Vector) -> Vector {
        self.widths.sup(&((x - &self.top.x).abs() * 1e-2))
    }

    /// A change in the quantity that counts as large near `q`.
    pub fn scale(&self, q: f64) -> f64 {
        self.unit + (q - self.top.q).abs()
    }

    pub fn retract(&mut self, state: &State, x: Vector, q: f64) -> Result<Option<Vector>, Error> {
        let spread = self.scale(q);
        retract(self.surface, state, x, q, spread)
    }

    /// The constrained fit at a site, set out with what is known at a neighbour.
    pub fn fit(&mut self, neighbour: &State, site: Site, purpose: Purpose) -> Traced<State> {
        let mut state = neighbour.clone();
        state.move_to(site);
        state.spread = Some(self.scale(state.q)).filter(|&s| s > 0.0).unwrap_or(f64::INFINITY);
        let informed = self.surface.derivatives() == Derivatives::GradientAndInformation;
        let (tolerance, verify) = match purpose {
            Purpose::End => (1e-8, true),
            Purpose::Scout => (1e-5, false),
            Purpose::Survey => (0.02, false),
            // Fresh information makes the predicted gain trustworthy, so less margin is needed.
            Purpose::Curve if informed => (2e-6, false),
            Purpose::Curve => (2e-10, false),
            Purpose::Exact => (1e-9, true),
        };
        let patient = match purpose {
            Purpose::Survey => false,
            Purpose::Scout => neighbour.outcome == Outcome::Cornered,
            _ => true,
        };
        let widths = patient.then(|| self.widths_at(&state.x));
        let goal = Goal {
            constrained: true,
            tolerance,
            verify,
            aim: (purpose == Purpose::End).then(|| self.threshold(state.q)),
            fallback: widths.as_ref(),
            record: self.summit,
            known: &[],
        };
        let mut state = climb(self.surface, state, goal)?;
        if state.outcome == Outcome::Cornered {
            let q = state.q;
            measure_normal(self.surface, &mut state)?;
            state.q = q;
        }
        let excess = state.loglik - self.summit;
        if self.adopts && excess > 1e-6 + 10.0 * state.resolution() {
            state.noise = state.noise.max(measure_noise(self.surface, &state)?);
            let ragged = !informed && is_on_staircase(self.surface, &state, &self.top)?;
            if excess > 30.0 * state.noise && !ragged {
                return Err(Stop::Better(Box::new(state)));
            }
        }
        Ok(state)
    }

    pub fn refit(&mut self, state: &State, purpose: Purpose) -> Traced<State> {
        self.fit(state, state.site(), purpose)
    }

    /// The log-likelihood at the cutoff.
    pub fn threshold(&self, q: f64) -> f64 {
        self.summit - self.cutoff.at(q) / 2.0
    }

    /// Counts the gain that the fit still expects, so that rough fits can steer.
    pub fn deviance(&self, state: &State) -> f64 {
        2.0 * (self.summit - state.loglik - state.gain)
    }

    pub fn is_inside(&self, state: &State) -> bool {
        self.deviance(state) <= self.cutoff.at(state.q)
    }

    /// The root deviance less the root cutoff: nearly linear in the quantity, and zero at an end.
    pub fn excess(&self, state: &State) -> f64 {
        self.deviance(state).max(0.0).sqrt() - self.cutoff.at(state.q).sqrt()
    }

    /// The slope of `excess` in the quantity, where the fit gives one.
    pub fn excess_slope(&self, state: &State) -> Option<f64> {
        let (cutoff, cutoff_slope) = self.cutoff.with_slope(state.q);
        let deviance = self.deviance(state);
        let smooth = !matches!(state.outcome, Outcome::Cornered | Outcome::Unfinished);
        let slope = -state.multiplier / deviance.sqrt() - cutoff_slope / (2.0 * cutoff.sqrt());
        (smooth && deviance > 1e-6 + 100.0 * state.noise && slope.is_finite()).then_some(slope)
    }

    /// The point with every parameter that has all but reached a bound put on it.
    pub fn settled(&self, state: &State) -> Vector {
        self.surface.snap(&state.x, |i| 1e-7 * state.width(i).min(self.widths[i]))
    }
}

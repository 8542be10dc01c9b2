//! One quantity's view of the surface: constrained fits, and where they stand against the cutoff.

use super::cutoff::Cutoff;
use crate::optimize::{
    climb, is_artefact, measure_noise, measure_normal, retract, Goal, Outcome, Site, State,
    Surface, Vector,
};
use proflik_model::{Derivatives, Error};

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
    /// The maximum, with the quantity's gradient; or a fit beside it if the quantity is not finite
    /// there.
    pub top: State,
    /// The parameters' scales at the maximum.
    pub widths: Vector,
    /// The quantity's scale there.
    pub unit: f64,
    /// Whether a point above the maximum stops the tracing.
    pub adopts: bool,
}

impl Tracer<'_, '_> {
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

    /// The point near `x` on the level `q`, if the likelihood is defined there.
    pub fn on_level(&mut self, state: &State, x: Vector, q: f64) -> Result<Option<Site>, Error> {
        let Some(x) = self.retract(state, self.surface.clamp(x), q)? else {
            return Ok(None);
        };
        Ok(Some(self.surface.site(x, q)?).filter(|site| site.loglik.is_finite()))
    }

    /// The constrained fit at a site, set out with what is known at a neighbour. Its `q` is
    /// the site's, unless that proves to be wrong.
    pub fn fit(&mut self, neighbour: &State, site: Site, purpose: Purpose) -> Traced<State> {
        let mut state = neighbour.clone();
        state.move_to(site);
        state.spread = Some(self.scale(state.q)).filter(|&s| s > 0.0).unwrap_or(f64::INFINITY);
        let informed = self.surface.derivatives() == Derivatives::GradientAndInformation;
        // Curvature that was carried far beyond its widths may hide any slope.
        let stale = state.digits_needed() > 1e3 + 100.0 * self.top.digits_needed();
        let (tolerance, verify) = match purpose {
            Purpose::End => (1e-8, true),
            Purpose::Scout => (1e-5, false),
            Purpose::Survey => (0.02, false),
            // Fresh information makes the predicted gain trustworthy, so less margin is needed.
            Purpose::Curve if informed => (2e-6, false),
            Purpose::Curve => (2e-10, stale),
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
        let mut state = self.climb_on_level(state, goal)?;
        let excess = state.loglik - self.summit;
        if self.adopts && excess > 1e-6 + 10.0 * state.resolution() {
            state.noise = state.noise.max(measure_noise(self.surface, &state)?);
            let ragged = !informed && is_artefact(self.surface, &state, &self.top)?;
            if excess > 30.0 * state.noise && !ragged {
                return Err(Stop::Better(Box::new(state)));
            }
        }
        Ok(state)
    }

    /// A site was put on its level to the quantity's scale at the neighbour. On the way back from a
    /// plateau that is far too coarse, so the level is checked against the fit's own scale.
    fn climb_on_level(&mut self, state: State, goal: Goal) -> Result<State, Error> {
        let q = state.q;
        let mut state = climb(self.surface, state, goal)?;
        for _ in 0..3 {
            if state.outcome == Outcome::Cornered {
                measure_normal(self.surface, &mut state)?;
            }
            let reached = self.surface.quantity(&state.x)?;
            let (miss, width) = ((reached - q).abs(), state.quantity_width());
            state.q = q;
            if miss <= 1e-7 * width + 1e-9 * q.abs() {
                break;
            }
            let Some(site) =
                self.on_level(&state, state.x.clone(), q)?.filter(|site| site.x != state.x)
            else {
                let gross = miss > 1e-4 * width && q != 0.0 && miss > 0.01 * q.abs();
                return Ok(State {
                    q: if gross && state.is_smooth() { reached } else { q },
                    ..state
                });
            };
            state.move_to(site);
            state = climb(self.surface, state, goal)?;
        }
        Ok(state)
    }

    pub fn refit(&mut self, state: &State, purpose: Purpose) -> Traced<State> {
        self.fit(state, state.site(), purpose)
    }

    /// A constrained fit that takes only its first curvature from an optimum, and nothing from any
    /// path.
    pub fn fit_afresh(&mut self, optimum: &State, site: Site, purpose: Purpose) -> Traced<State> {
        let mut state =
            State { x: site.x.clone(), measured_at: None, multiplier: 0.0, ..optimum.clone() };
        state.spread = self.scale(site.q).max(f64::MIN_POSITIVE);
        measure_normal(self.surface, &mut state)?;
        self.fit(&state, site, purpose)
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

        let slope = -state.multiplier / deviance.sqrt() - cutoff_slope / (2.0 * cutoff.sqrt());
        (state.is_smooth() && deviance > 1e-6 + 100.0 * state.noise && slope.is_finite())
            .then_some(slope)
    }

    /// The point with every parameter that has all but reached a bound put on it.
    pub fn settled(&self, state: &State) -> Vector {
        self.surface.snap(&state.x, |i| 1e-7 * state.width(i).min(self.widths[i]))
    }
}

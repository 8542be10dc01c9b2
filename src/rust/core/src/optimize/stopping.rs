//! When a fit is finished, and what it does when it stalls.

use super::climb::{Fit, Next};
use super::direct;
use super::line_search::visit;
use super::linear::{quadratic_form, Matrix, Vector};
use super::quadratic::Quadratic;
use super::scaling::measure_noise;
use super::state::Outcome;
use proflik_model::{Derivatives, Result};

/// Beyond this many parameters, differencing a whole Hessian to vouch for each end costs too much.
const MOST_VERIFIED: usize = 40;

impl Fit<'_, '_, '_> {
    fn distance_from_aim(&self) -> f64 {
        self.goal.aim.map_or(0.0, |aim| (self.state.loglik + self.state.gain - aim).abs().min(1.0))
    }

    fn strict_tolerance(&self) -> f64 {
        self.goal.tolerance.max(self.state.resolution())
    }

    pub(super) fn tolerance(&self) -> f64 {
        self.strict_tolerance().max(3e-3 * self.distance_from_aim().powi(2))
    }

    pub(super) fn must_verify(&self) -> bool {
        let affordable = !self.goal.constrained || self.state.x.len() <= MOST_VERIFIED;
        self.goal.verify && affordable && self.distance_from_aim() < 1e-3 + 10.0 * self.state.noise
    }

    /// The model promises no more. Looks for a way off a saddle, then takes the last small step.
    pub(super) fn conclude(
        &mut self,
        step: &Vector,
        escape: Option<Vector>,
        fresh: bool,
    ) -> Result<Next> {
        // A start far off the path was predicted by stale curvature, which would mislead the next step too.
        let misled = self.goal.constrained
            && self.gains.iter().sum::<f64>() > 1.0
            && self.age >= self.steps
            && self.state.x.len() <= 8;
        if (self.must_verify() || misled) && !fresh {
            return Ok(Next::Refresh);
        }
        let (state, constrained) = (&mut self.state, self.goal.constrained);
        let mut tries = self.surface.rivals(&state.x)?;
        if let Some(direction) = escape {
            let longest = direction.component_div(&state.reach).amax().recip().min(1.0);
            let along = |length| self.surface.displace(&state.x, &direction, length * longest);
            tries.extend([0.3, -0.3, 0.02, -0.02].map(along));
        }
        let enough = state.loglik + self.goal.tolerance + 10.0 * state.resolution();
        for x in tries {
            let site = visit(self.surface, state, x, constrained)?;
            if let Some(site) = site.filter(|site| site.loglik > enough) {
                state.move_to(site);
                return Ok(Next::Refresh);
            }
        }
        if self.state.gain > self.strict_tolerance() {
            return Ok(Next::Done(Outcome::Rough));
        }
        if fresh && self.goal.verify && self.is_on_kink()? {
            return self.corner();
        }
        if self.goal.tolerance < 1e-8 || (fresh && self.goal.verify && !self.informed) {
            self.polish(step)?;
        }
        let vouched = fresh || self.state.x.len() > MOST_VERIFIED;
        Ok(Next::Done(if vouched { Outcome::Verified } else { Outcome::Converged }))
    }

    /// Differences across a kink pass for very high curvature, under which any point looks optimal.
    /// Steps of a third of a standard error then lose far less than that curvature predicts.
    fn is_on_kink(&mut self) -> Result<bool> {
        let Some(widths) = self.goal.fallback.filter(|_| !self.informed) else { return Ok(false) };
        let (state, size) = (&self.state, self.state.x.len());
        let mut sharp: Vec<usize> =
            (0..size).filter(|&i| state.width(i) < 0.2 * widths[i]).collect();
        sharp.sort_by(|&a, &b| {
            (state.width(a) / widths[a]).total_cmp(&(state.width(b) / widths[b]))
        });
        for &i in sharp.iter().take(2) {
            let room = Vector::from_fn(size, |j, _| self.surface.room(&state.x, j));
            let score = state.curvature.column(i) * state.width(i);
            let equality = self.goal.constrained.then_some((&state.normal, 0.0));
            let (lower, upper) = (-&room, room);
            let open =
                Quadratic { curvature: &state.curvature, score: &score, equality, lower, upper }
                    .solve();
            let predicted = 0.1 * quadratic_form(&state.curvature, &open.step);
            let mut loss = 0.0;
            for length in
                [0.316, -0.316].into_iter().filter(|_| predicted > 1e-4 + 30.0 * state.noise)
            {
                let x = self.surface.displace(&state.x, &open.step, length);
                let site = visit(self.surface, state, x, self.goal.constrained)?;
                loss += site.map_or(f64::INFINITY, |site| state.loglik - site.loglik);
            }
            if loss != 0.0 && loss < 0.3 * predicted {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Takes a step too small to test, which sharpens the parameters and settles them on a bound.
    fn polish(&mut self, step: &Vector) -> Result<()> {
        let state = &mut self.state;
        let x = self.surface.displace(&state.x, step, 1.0);
        let snapped = self.surface.snap(&x, |i| 1e-6 * state.width(i));
        let candidates = if snapped == x { vec![x] } else { vec![snapped, x] };
        for x in candidates {
            if x == state.x {
                break;
            }
            let least = state.loglik - 4.0 * state.resolution() - 1e-11;
            if let Some(site) =
                visit(self.surface, state, x, self.goal.constrained)?.filter(|s| s.loglik >= least)
            {
                state.score -= &state.curvature * (&site.x - &state.x);
                state.measured_at = Some(site.x.clone());
                state.move_to(site);
                break;
            }
        }
        Ok(())
    }

    /// Whether the fit still gains in earnest after its scales have changed beyond all reason.
    pub(super) fn runs_away(&self, first_widths: &Vector) -> bool {
        let state = &self.state;
        let extreme = |i: usize| {
            state.width(i) < 1e-9 * first_widths[i] || state.reach[i] > 1e15 * first_widths[i]
        };
        let recent: f64 = self.gains.iter().sum();
        // The climb out of a dreadful start also gains much, but by shrinking a huge deficit.
        let recovering = -state.loglik > 1e3 && recent > -0.01 * state.loglik;

        state.loglik > self.goal.record + 3.0
            && !recovering
            && recent > 0.5
            && (0..state.x.len()).any(extreme)
    }

    /// Fresh derivatives lead nowhere. The cause is noise, a kink, or the edge of the domain.
    pub(super) fn recover(&mut self) -> Result<Next> {
        let promised = std::mem::take(&mut self.state.gain);
        if self.surface.derivatives() != Derivatives::None && promised < 1e-6 && self.strikes == 0 {
            return Ok(Next::Done(Outcome::Verified));
        }
        let noise = measure_noise(self.surface, &self.state)?;
        (self.strikes, self.radius) = (0, 1.0);
        if noise > 4.0 * self.state.noise && noise < 0.1 {
            self.state.noise = noise;
            return Ok(Next::Refresh);
        }
        if promised > 0.0 && promised < 30.0 * self.state.resolution() {
            return Ok(Next::Done(Outcome::Verified));
        }
        self.corner()
    }

    /// Finishes without derivatives.
    fn corner(&mut self) -> Result<Next> {
        self.state.gain = 0.0;
        let Some(widths) = self.goal.fallback else { return Ok(Next::Done(Outcome::Unfinished)) };
        let widths = &direct::spans(self.surface, &self.state, widths)?;
        let verify = self.goal.verify && self.distance_from_aim() < 0.3;
        let (site, settled) =
            direct::search(self.surface, &self.state, widths, self.goal.constrained, verify)?;
        let gained = site.as_ref().map_or(0.0, |site| site.loglik - self.state.loglik);
        if let Some(site) = site {
            self.state.move_to(site);
        }
        // What was measured across a kink or an edge is no guide to anything.
        self.state.curvature = Matrix::from_diagonal(&widths.map(|w| w.powi(-2)));
        (self.state.measured_at, self.state.pivots) = (None, None);
        self.gains = [0.0; 4];
        if gained > 0.1 && settled {
            return Ok(Next::Refresh);
        }
        Ok(Next::Done(if settled { Outcome::Cornered } else { Outcome::Unfinished }))
    }
}

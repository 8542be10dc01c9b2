//! What a fit does when derivatives lead nowhere.

use super::climber::{Climber, Next};
use super::direct;
use super::line_search::visit;
use super::linear::{quadratic_form, Matrix, Vector};
use super::quadratic::Quadratic;
use super::scaling::measure_noise;
use super::state::Outcome;
use proflik_model::{Derivatives, Result};

impl Climber<'_, '_, '_> {
    /// Fresh derivatives lead nowhere. The cause is noise, a kink, or the edge of the domain.
    pub fn recover(&mut self) -> Result<Next> {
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

    /// Differences across a kink pass for very high curvature, under which any point looks optimal.
    /// Steps of a third of a standard error then lose far less than that curvature predicts.
    pub fn is_on_kink(&mut self) -> Result<bool> {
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
            if predicted <= 1e-4 + 30.0 * state.noise {
                continue;
            }
            let mut loss = 0.0;
            for length in [0.316, -0.316] {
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

    /// Finishes without derivatives.
    pub fn corner(&mut self) -> Result<Next> {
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

//! The fit: sequential quadratic programming that stays within the bounds and on the level set.

use super::climber::{Climber, Goal, Next};
use super::linear::Vector;
use super::scaling::measure_noise;
use super::state::State;
use super::surface::Surface;
use proflik_model::{watch, Result};

pub fn climb(surface: &mut Surface, state: State, goal: Goal) -> Result<State> {
    let size = state.x.len();
    let first_widths = state.widths();
    let mut quiet_widths = first_widths.clone();
    let mut climber = Climber::new(surface, state, goal);
    let (mut next, mut inland) = (Next::Secant, None);
    let limit = if goal.fallback.is_some() { 300 + 10 * size } else { 50 + 3 * size };
    for _ in 0..limit {
        watch::checkpoint()?;
        next = match climber.iterate(next)? {
            Next::Stalled if climber.runs_away(&first_widths) => break,
            Next::Stalled => climber.recover()?,
            other => other,
        };
        inland = inland.or_else(|| climber.as_inland());
        climber.track_noise(&mut quiet_widths)?;
        if let Next::Done(outcome) = next {
            let state = climber.state;
            let inland = inland.filter(|inland| inland.distance_squared(&state.x) > 3.0);
            return Ok(State { outcome, inland: inland.or(state.inland), ..state });
        }
    }
    if climber.runs_away(&first_widths) {
        return Err(climber.surface.unbounded(&climber.state.x));
    }
    Ok(State { gain: 0.0, ..climber.state })
}

impl Climber<'_, '_, '_> {
    /// The state of a free fit whose gains have begun to fade, in case it goes on to a plateau.
    fn as_inland(&self) -> Option<Box<State>> {
        let fading = (1e-7..0.02).contains(&self.latest_gain());
        let wanted = !self.goal.constrained && self.state.inland.is_none();
        (fading && wanted).then(|| Box::new(self.state.clone()))
    }

    /// Far out on a ridge, cancellation grows until it outweighs what is left to gain. So the noise
    /// is measured again once the widths have strayed from those at which it was last measured.
    fn track_noise(&mut self, quiet_widths: &mut Vector) -> Result<()> {
        let state = &self.state;
        let on_ridge = state.pivots.is_some() && self.latest_gain() < 1e-4 && !self.informed;
        let strayed = |i: usize| (state.width(i) / quiet_widths[i]).ln().abs() > 1.0;
        if on_ridge && (0..state.x.len()).any(strayed) {
            *quiet_widths = state.widths();
            self.state.noise = state.noise.max(measure_noise(self.surface, state)?.min(1e-3));
        }
        Ok(())
    }

    /// Whether the fit still gains in earnest after its scales have changed beyond all reason.
    fn runs_away(&self, first_widths: &Vector) -> bool {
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
}

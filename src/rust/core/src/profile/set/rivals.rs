//! Judges other fits at the same value of the quantity: does another branch pass overhead?

use crate::optimize::{is_artefact, measure_noise, State};
use crate::profile::tracer::{Purpose, Traced, Tracer};
use proflik_model::Result;

impl Tracer<'_, '_> {
    /// The best of the rivals, refitted, if it is clearly above `fit`.
    pub fn winner(&mut self, fit: &State, rivals: Vec<State>) -> Traced<Option<State>> {
        let mut best: Option<State> = None;
        for rival in rivals.into_iter().filter(|rival| rival.q == fit.q) {
            let least =
                best.as_ref().map_or(fit.loglik + 1e-4 + 10.0 * fit.noise, |best| best.loglik);
            if rival.loglik > least && self.is_sound(&rival, rival.loglik - fit.loglik)? {
                best = Some(rival);
            }
        }
        best.map(|best| self.refit(&best, Purpose::Exact)).transpose()
    }

    /// A rival that ran far out may owe its lead to rounding.
    fn is_sound(&mut self, rival: &State, lead: f64) -> Result<bool> {
        let noise = rival.noise.max(measure_noise(self.surface, rival)?);
        Ok(lead > 30.0 * noise
            && rival.digits_needed() < 1e8 + 1e3 * self.top.digits_needed()
            && !is_artefact(self.surface, rival, &self.top)?)
    }
}

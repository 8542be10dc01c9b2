//! Constrained fits at given values, with no set to find.

use super::branch::Branch;
use super::cutoff::Cutoff;
use super::optima::{ascend, Optima};
use super::path::Solved;
use super::result::Point;
use super::tracer::{Purpose, Stop, Traced, Tracer};
use crate::optimize::{begin, measure_normal, State, Surface};
use proflik_model::{Error, Likelihood, Quantity, Result};

/// Paces the steps, and says which optima matter, where there is no set to find.
const USUAL_CUTOFF: f64 = 4.0;

/// Constrained fits at the values, each the best over paths from the maximum and from the seeds.
/// `scans` also looks for a higher branch around each fit.
pub fn profile_at<'a>(
    likelihood: &'a mut dyn Likelihood,
    quantity: Box<dyn Quantity + 'a>,
    maximum: &[f64],
    seeds: &[Vec<f64>],
    values: &[f64],
    scans: bool,
) -> Result<Vec<Point>> {
    let mut surface = Surface::new(likelihood, vec![quantity], maximum, |_| true);
    let top = fit_from(&mut surface, maximum)?;
    with_tracer(&mut surface, top, |tracer| {
        let mut branches = vec![Branch::new(tracer.top.clone())];
        for seed in seeds {
            let mut state =
                begin(tracer.surface, tracer.surface.reduce(seed), Some(tracer.top.noise))?;
            measure_normal(tracer.surface, &mut state)?;
            if state.q.is_finite() {
                branches.push(Branch::new(tracer.refit(&state, Purpose::Exact)?));
            }
        }
        let mut solved = tracer.fit_values(&mut branches, values)?;
        for fit in solved.iter_mut().filter_map(Solved::state_mut).filter(|_| scans) {
            let rivals = tracer.scan_level(fit)?;
            if let Some(winner) = tracer.winner(fit, rivals)? {
                *fit = winner;
            }
        }
        Ok(tracer.describe_curve(values, &solved))
    })
}

/// The deviance at one value, for simulated data: `truth` is where they were drawn, on that level.
/// The fits also start from `others`, and from the `starts` of a search for other optima.
/// NaN if the constrained fit fails. If only the free one does, the deviance reached is a lower
/// bound, and comes with a minus sign.
pub fn null_deviance<'a>(
    likelihood: &'a mut dyn Likelihood,
    quantity: Box<dyn Quantity + 'a>,
    truth: &[f64],
    value: f64,
    others: &[Vec<f64>],
    starts: usize,
) -> Result<f64> {
    let mut surface = Surface::new(likelihood, vec![quantity], truth, |_| true);
    let x = surface.reduce(truth);
    let first = begin(&mut surface, x.clone(), None)?;
    let mut optima = Optima::search(&mut surface, x, starts, USUAL_CUTOFF)?;
    for other in others {
        let x = surface.reduce(other);
        optima.explore(&mut surface, x, USUAL_CUTOFF)?;
    }
    let top = optima.top().clone();
    let null = with_tracer(&mut surface, top.clone(), |tracer| {
        let mut best = fit_on_level(tracer, &first, value)?;
        for optimum in optima.found.iter().filter(|_| optima.found.len() > 1) {
            let record = best.as_ref().map_or(f64::NEG_INFINITY, |best| best.loglik);
            if optimum.loglik > record {
                best = fit_on_level(tracer, optimum, value)?.filter(|s| s.loglik > record).or(best);
            }
        }
        Ok(best)
    })?;
    let Some(null) = null else { return Ok(f64::NAN) };
    let top =
        if null.loglik > top.loglik + 1e-6 { ascend(&mut surface, null.clone())? } else { top };
    Ok(2.0 * (top.loglik - null.loglik).max(0.0) * if top.is_converged() { 1.0 } else { -1.0 })
}

/// The constrained fit at a value that is reached from `from`, if it converges.
fn fit_on_level(tracer: &mut Tracer, from: &State, value: f64) -> Traced<Option<State>> {
    let mut guide = State { inland: None, ..from.clone() };
    measure_normal(tracer.surface, &mut guide)?;
    if let Some(site) = tracer.on_level(&guide, guide.x.clone(), value)? {
        guide = tracer.fit(&guide, site, Purpose::Curve)?;
    }
    Ok(tracer.follow(&guide, value, Purpose::Curve)?.filter(State::is_converged))
}

fn fit_from(surface: &mut Surface, start: &[f64]) -> Result<State> {
    let first = begin(surface, surface.reduce(start), None)?;
    ascend(surface, first)
}

/// Runs constrained fits that have no set to find, so the cutoff only paces their steps.
fn with_tracer<T>(
    surface: &mut Surface,
    top: State,
    body: impl FnOnce(&mut Tracer) -> Traced<T>,
) -> Result<T> {
    let cutoff = Cutoff::Constant(USUAL_CUTOFF);
    let undefined = || Error::refused("quantity", "The quantity is not a number near the maximum.");
    let traced = Tracer::new(surface, &cutoff, top, false)
        .and_then(|tracer| body(&mut tracer.ok_or_else(undefined)?));
    traced.map_err(|stop| match stop {
        Stop::Failed(error) => error,
        Stop::Better(_) => {
            Error::refused("internal", "A fit that adopts nothing adopted an optimum.")
        }
    })
}

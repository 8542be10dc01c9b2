//! Constrained fits at given values, with no set to find.

use super::result::CurvePoint;
use crate::continuation::{follow, origin_near, Interrupt, Path, Solved, Top, Traced};
use crate::cutoff::Cutoff;
use crate::precision::Accuracy;
use crate::problem::{Problem, Subject};
use crate::search::{ascend, Optima};
use crate::set::{best_lead, scan_level, Set};
use crate::sqp::{begin, Fit};
use proflik_model::{Error, Likelihood, Quantity, Result};

/// Paces the steps, and says which optima matter, where there is no set to find.
const USUAL_CUTOFF: f64 = 4.0;

/// Constrained fits at the values, each the best over paths from the maximum and from the seeds.
/// `scans` also looks for a higher branch around each fit.
/// They come after the maximum's log-likelihood.
pub fn profile_at<'a>(
    likelihood: &'a mut dyn Likelihood,
    quantity: Box<dyn Quantity + 'a>,
    maximum: &[f64],
    seeds: &[Vec<f64>],
    values: &[f64],
    scans: bool,
) -> Result<(f64, Vec<CurvePoint>)> {
    let mut problem = Problem::new(likelihood, vec![quantity], maximum, |_| true);
    let start = problem.reduce(maximum);
    let optima = Optima::search(&mut problem, &start, 1, USUAL_CUTOFF)?;
    with_path(&mut problem, optima.top(), |path, top| {
        let mut origins = vec![top.origin];
        for seed in seeds {
            let x = path.problem().reduce(seed);
            if let Some(fit) = path.begin_at(&x, top.maximum.noise())? {
                let fit = path.refit(&fit, Accuracy::Exact)?;
                origins.push(path.leave_plateau(&fit)?);
            }
        }
        let mut solved = Set::of_origins(origins).solve_each(path, values)?;
        for fit in solved.iter_mut().filter_map(Solved::fit_mut) {
            let mut others = if scans { scan_level(path, fit)? } else { Vec::new() };
            others.push(path.leave_plateau(fit)?);
            if let Some(better) = best_lead(path, fit, others)? {
                *fit = better;
            }
        }
        Ok((top.maximum.loglik(), CurvePoint::each(path.problem(), values, &solved)))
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
    let mut problem = Problem::new(likelihood, vec![quantity], truth, |_| true);
    let x = problem.reduce(truth);
    let first = begin(&mut problem, x.clone(), None)?;
    let mut optima = Optima::search(&mut problem, &x, starts, USUAL_CUTOFF)?;
    for other in others {
        let x = problem.reduce(other);
        optima.explore(&mut problem, x)?;
    }
    let null = with_path(&mut problem, optima.top(), |path, top| {
        let first = path.hold(first.clone())?;
        let mut best = fit_on_level(path, first, value)?;
        let mut origins = vec![top.origin];
        for optimum in optima.others() {
            origins.extend(origin_near(path, optimum)?);
        }
        for origin in origins.into_iter().filter(|_| !optima.others().is_empty()) {
            let record = best.as_ref().map_or(f64::NEG_INFINITY, Fit::loglik);
            if origin.loglik() > record || origin.is_on_plateau() {
                best =
                    fit_on_level(path, origin, value)?.filter(|fit| fit.loglik() > record).or(best);
            }
        }
        Ok(best)
    })?;
    let Some(null) = null else { return Ok(f64::NAN) };
    let (loglik, mut top) = (null.loglik(), optima.top().clone());
    if loglik > top.loglik() + top.precision().tie() {
        top = ascend(&mut problem, null.released())?;
    }
    Ok(2.0 * (top.loglik() - loglik).max(0.0) * if top.stop().is_converged() { 1.0 } else { -1.0 })
}

/// The constrained fit at a value that is reached from `guide`, if it converges.
fn fit_on_level(path: &mut Path, mut guide: Fit, value: f64) -> Traced<Option<Fit>> {
    let start = guide.warm_start().clone();
    if let Some(site) = path.on_level(&start, start.x().clone(), value)? {
        guide = path.correct(&start, site, Accuracy::Curve)?;
    }
    Ok(follow(path, &guide, value, Accuracy::Curve)?.filter(|fit| fit.stop().is_converged()))
}

/// Runs constrained fits that have no set to find, so the cutoff only paces their steps.
fn with_path<T>(
    problem: &mut Problem,
    maximum: &Fit,
    mut body: impl FnMut(&mut Path, Top) -> Traced<T>,
) -> Result<T> {
    let cutoff = Cutoff::Constant(USUAL_CUTOFF);
    let undefined = || Error::refused("quantity", "The quantity is not a number near the maximum.");
    problem.minding_plateaus(|problem| {
        let opened = Path::open(problem, Subject::Quantity(0), &cutoff, maximum, false);
        let traced = opened.and_then(|opened| {
            let (mut path, top) = opened.ok_or_else(undefined)?;
            body(&mut path, top)
        });
        traced.map_err(|interrupt| match interrupt {
            Interrupt::Failed(error) => error,
            Interrupt::Higher(_) => {
                Error::refused("internal", "A path that adopts nothing adopted an optimum.")
            }
        })
    })
}

//! The profiler's entry points.

use super::branch::{union, Branch};
use super::cutoff::Cutoff;
use super::maximum::{ascend, Optima};
use super::result::{Fit, Piece, Point, Profile, TermProfile};
use super::solve::Solved;
use super::tracer::{Purpose, Stop, Traced, Tracer};
use crate::optimize::{begin, measure_normal, State, Surface};
use proflik_model::{watch, Error, Likelihood, Quantity, Result};

/// A likelihood that yields a better optimum this often is taken to have no maximum.
const MOST_ADOPTIONS: usize = 30;

pub struct Term<'a> {
    pub quantity: Box<dyn Quantity + 'a>,
    pub cutoff: Cutoff,
    /// The curve's values, if the user chose them.
    pub at: Option<Vec<f64>>,
}

#[derive(Clone, Debug)]
pub struct Settings {
    /// Starting points in the search for other optima, the first included.
    pub starts: usize,
    /// Refits of each end from other starting values.
    pub rechecks: usize,
    /// The size of each curve.
    pub points: usize,
    /// Replaces the likelihood's own start.
    pub start: Option<Vec<f64>>,
    /// Lets only this parameter move, for a slice. The deviance is measured from the start.
    pub only: Option<usize>,
}

pub fn profile<'a>(
    likelihood: &'a mut dyn Likelihood,
    terms: Vec<Term<'a>>,
    settings: &Settings,
) -> Result<Profile> {
    let start = settings.start.clone().map_or_else(|| likelihood.start(), Ok)?;
    let (quantities, requests): (Vec<_>, Vec<_>) =
        terms.into_iter().map(|term| (term.quantity, (term.cutoff, term.at))).unzip();
    let mut surface = Surface::new(likelihood, quantities, &start, |i| {
        settings.only.is_none_or(|only| i == only)
    });
    let largest = requests.iter().map(|(cutoff, _)| cutoff.largest()).fold(0.0, f64::max);
    let start = surface.reduce(&start);
    let mut optima = Optima::search(&mut surface, start, settings.starts, largest)?;
    for _ in 0..MOST_ADOPTIONS {
        let traced: Traced<Vec<_>> = (requests.iter().enumerate())
            .map(|(index, (cutoff, at))| {
                watch::progress("Profiling", index as f64 / requests.len() as f64)?;
                surface.term = index;
                let tracer = Tracer::new(
                    &mut surface,
                    cutoff,
                    optima.top().clone(),
                    settings.only.is_none(),
                )?;
                tracer
                    .map(|mut tracer| trace_term(&mut tracer, &optima, at.as_deref(), settings))
                    .transpose()
            })
            .collect();
        match traced {
            Ok(terms) => return Ok(Profile { fit: describe_fit(&surface, &optima), terms }),
            Err(Stop::Failed(error)) => return Err(error),
            Err(Stop::Better(state)) => optima.adopt(ascend(&mut surface, *state)?),
        }
    }
    Err(surface.unbounded(&optima.top().x))
}

fn trace_term(
    tracer: &mut Tracer,
    optima: &Optima,
    at: Option<&[f64]>,
    settings: &Settings,
) -> Traced<TermProfile> {
    let standard_error =
        tracer.top.normal.dot(&(tracer.top.covariance() * &tracer.top.normal)).sqrt();
    let mut found = tracer.whole_set(optima, settings.rechecks)?;
    let flat = tracer.plateau(&mut found, standard_error)?;
    let (mut values, mut solved) = (Vec::new(), Vec::new());
    // The curve may show a gap or a piece that the walks missed. It is then drawn again.
    for _ in 0..4 {
        if let Some(at) = at {
            (values, solved) = (at.to_vec(), tracer.fit_values(&mut found.branches, at)?);
        } else if settings.points > 0 {
            let curve = tracer.trace_curve(&mut found, settings.points)?;
            (values, solved) =
                curve.into_iter().map(|state| (state.q, Solved::At(Box::new(state)))).unzip();
        }
        if !tracer.learn_from(&mut found, &states_of(&solved))? {
            break;
        }
    }
    let mut curve = states_of(&solved);
    curve.sort_by(|a, b| a.q.total_cmp(&b.q));
    curve.dedup_by(|a, b| a.q == b.q);
    tracer.run_checks(&mut found, &curve)?;
    found.checks.unconverged +=
        solved.iter().filter(|solved| matches!(solved, Solved::Failed)).count();
    let describe = |end| tracer.describe_end(end, !found.overflowed);
    Ok(TermProfile {
        estimate: tracer.estimate,
        standard_error: if tracer.estimate.is_finite() { standard_error } else { f64::NAN },
        flat,
        pieces: union(&found.branches)
            .into_iter()
            .map(|(low, high)| Piece { low: describe(low), high: describe(high) })
            .collect(),
        curve: values
            .iter()
            .zip(&solved)
            .map(|(&value, solved)| tracer.report(value, solved))
            .collect(),
        seeds: found.branches[1..]
            .iter()
            .map(|branch| tracer.surface.expand(&branch.origin.x))
            .collect(),
        checks: found.checks,
    })
}

fn states_of(solved: &[Solved]) -> Vec<State> {
    solved
        .iter()
        .filter_map(
            |solved| if let Solved::At(state) = solved { Some((**state).clone()) } else { None },
        )
        .collect()
}

fn describe_fit(surface: &Surface, optima: &Optima) -> Fit {
    let top = optima.top();
    Fit {
        parameters: surface.expand(&top.x),
        loglik: top.loglik,
        converged: top.is_converged(),
        active: surface.positions(|i| surface.room(&top.x, i) <= 1e-7 * top.width(i)),
        starts: optima.tried,
        others: optima.found[1..]
            .iter()
            .map(|state| (state.loglik, surface.expand(&state.x)))
            .collect(),
    }
}

/// Constrained fits at the values, each the best over paths from the maximum and from the seeds.
pub fn profile_at<'a>(
    likelihood: &'a mut dyn Likelihood,
    quantity: Box<dyn Quantity + 'a>,
    maximum: &[f64],
    seeds: &[Vec<f64>],
    values: &[f64],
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
        let solved = tracer.fit_values(&mut branches, values)?;
        Ok(values
            .iter()
            .zip(&solved)
            .map(|(&value, solved)| tracer.report(value, solved))
            .collect())
    })
}

/// The deviance at one value, for simulated data: `truth` is where they were drawn, on that level.
/// NaN if the constrained fit fails. If only the free one does, the deviance reached is a lower
/// bound, and comes with a minus sign.
pub fn null_deviance<'a>(
    likelihood: &'a mut dyn Likelihood,
    quantity: Box<dyn Quantity + 'a>,
    truth: &[f64],
    value: f64,
) -> Result<f64> {
    let mut surface = Surface::new(likelihood, vec![quantity], truth, |_| true);
    let x = surface.reduce(truth);
    let first = begin(&mut surface, x, None)?;
    let mut optima = Optima::at(ascend(&mut surface, first.clone())?);
    for x in surface.other_starts()?.unwrap_or_default() {
        optima.explore(&mut surface, x, 0.0)?;
    }
    let top = optima.top().clone();
    let null = with_tracer(&mut surface, top.clone(), |tracer| {
        let mut guide = first;
        measure_normal(tracer.surface, &mut guide)?;
        let site = tracer.on_level(&guide, guide.x.clone(), value)?;
        match site {
            Some(site) => tracer.fit(&guide, site, Purpose::Curve).map(Some),
            None => Ok(tracer.travel(&guide, value, Purpose::Curve, &mut |_| ())?.state()),
        }
    })?;
    let Some(null) = null.filter(State::is_converged) else { return Ok(f64::NAN) };
    let top =
        if null.loglik > top.loglik + 1e-6 { ascend(&mut surface, null.clone())? } else { top };
    Ok(2.0 * (top.loglik - null.loglik).max(0.0) * if top.is_converged() { 1.0 } else { -1.0 })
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
    let cutoff = Cutoff::Constant(4.0);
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

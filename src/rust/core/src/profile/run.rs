//! A whole profile: the maximum, then each quantity's set, curve and checks.

use super::optima::{ascend, Optima};
use super::path::Solved;
use super::report::describe_fit;
use super::result::{Piece, Profile, TermProfile};
use super::settings::{Settings, Term};
use super::tracer::{Stop, Traced, Tracer};
use crate::optimize::{State, Surface};
use proflik_model::{watch, Likelihood, Result};

/// A likelihood that yields a better optimum this often is taken to have no maximum.
const MOST_ADOPTIONS: usize = 30;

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
                let (top, adopts) = (optima.top().clone(), settings.only.is_none());
                let Some(mut tracer) = Tracer::new(&mut surface, cutoff, top, adopts)? else {
                    return Ok(None);
                };
                trace_term(&mut tracer, &optima, at.as_deref(), settings).map(Some)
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
    let mut found = tracer.whole_set(optima, settings)?;
    let flat = tracer.plateau(&found, standard_error)?;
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
        // A model that knows its own optima is costly, and its curve is doubted only with cause.
        if settings.scans && (optima.scattered || found.branches.len() > 1) {
            tracer.recheck_curve(&mut found, &mut solved)?;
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
        pieces: found
            .pieces()
            .into_iter()
            .map(|[low, high]| Piece { low: describe(low), high: describe(high) })
            .collect(),
        curve: tracer.describe_curve(&values, &solved),
        seeds: found.seeds().map(|x| tracer.surface.expand(x)).collect(),
        checks: found.checks,
    })
}

fn states_of(solved: &[Solved]) -> Vec<State> {
    solved.iter().cloned().filter_map(Solved::state).collect()
}

//! One quantity's set, curve and checks.

use super::result::{CurvePoint, End, Piece, TermProfile};
use super::settings::{Settings, Term};
use crate::continuation::{Interrupt, Path, Solved, Top, Traced};
use crate::cutoff::Cutoff;
use crate::diagnostics::{flat_parameters, limit_at_maximum, run_checks};
use crate::endpoint::Basis;
use crate::problem::{Problem, Subject};
use crate::search::Optima;
use crate::set::{find_set, learn_from, recheck_curve, trace_curve, Band, Effort, Set};
use crate::thresholds::MOST_TRIES;
use proflik_model::{watch, Quantity, Result};

/// A term without its quantity, which the problem holds.
pub struct TermRequest {
    pub cutoff: Cutoff,
    pub at: Option<Vec<f64>>,
    pub follows: bool,
}

impl TermRequest {
    pub fn split(term: Term<'_>) -> (Box<dyn Quantity + '_>, Self) {
        (term.quantity, Self { cutoff: term.cutoff, at: term.at, follows: term.follows })
    }
}

/// Adds the term's profile to `terms`, or as much of it as there is when the work is stopped.
pub fn profile_term(
    problem: &mut Problem,
    optima: &Optima,
    (index, request, effort): (usize, &TermRequest, Effort),
    settings: &Settings,
    band: &mut Band,
    terms: &mut Vec<Option<TermProfile>>,
) -> Traced<()> {
    let (subject, adopts) = (Subject::Quantity(index), settings.only.is_none());
    let opened = Path::open(problem, subject, &request.cutoff, optima.top(), adopts)?;
    let Some((mut path, top)) = opened else {
        terms.push(None);
        return Ok(());
    };
    let standard_error =
        if top.estimate.is_finite() { top.maximum.standard_error() } else { f64::NAN };
    let profile = TermProfile { estimate: top.estimate, standard_error, ..TermProfile::unbegun() };
    let mut job = TermJob { path: &mut path, top, optima, effort, set: Set::default(), profile };
    let outcome = find_set(job.path, &mut job.set, &job.top.origin, optima, (effort, band));
    let doubt = outcome.is_err().then_some(Basis::Stopped);
    let outcome = outcome.and_then(|()| job.finish(request.at.as_deref(), settings.points));
    if let Err(Interrupt::Higher(_)) = outcome {
        return outcome;
    }
    let reported = job.report_set(doubt);
    terms.push(Some(job.profile));
    outcome?;
    if effort.leads {
        band.follow(job.path, &job.set);
    }
    Ok(reported?)
}

struct TermJob<'j, 'p, 'a> {
    path: &'j mut Path<'p, 'a>,
    top: Top,
    optima: &'j Optima,
    effort: Effort,
    set: Set,
    profile: TermProfile,
}

impl TermJob<'_, '_, '_> {
    /// Everything that follows the set.
    fn finish(&mut self, at: Option<&[f64]>, points: usize) -> Traced<()> {
        let Self { path, top, set, profile, effort, optima } = self;
        let limit = limit_at_maximum(path, set)?;
        if let Some(limit) = limit {
            (profile.estimate, profile.standard_error) = (limit, f64::NAN);
        }
        profile.flat = flat_parameters(path, set, top)?;
        let is_attained = limit.is_none() && profile.flat.is_empty();
        let estimate = Some(top.estimate)
            .filter(|&value| is_attained && value.is_finite() && value == top.maximum.value());
        let (mut values, mut solved, mut curve) =
            (at.unwrap_or_default().to_vec(), Vec::new(), Vec::new());
        // The least curve, of the top and the ends, is too coarse to check.
        let is_drawn = at.is_some() || points > 1;
        for _ in 0..MOST_TRIES {
            path.problem().trace.phase = "curve";
            if at.is_some() {
                solved = set.solve_each(path, &values)?;
            } else if points > 0 {
                let fits = trace_curve(path, set, estimate, points)?;
                (values, solved) =
                    fits.into_iter().map(|fit| (fit.value(), Solved::at(fit))).unzip();
            }
            profile.curve = CurvePoint::each(path.problem(), &values, &solved);
            watch::share()?;
            // A model that knows its own optima is costly, and its curve is doubted only with cause.
            if effort.scans
                && is_drawn
                && !path.is_ramp()
                && (optima.is_general() || set.parts().len() > 1)
            {
                recheck_curve(path, set, &mut solved)?;
            }
            curve = solved.iter().cloned().filter_map(Solved::fit).collect();
            if !learn_from(path, set, &curve)? {
                break;
            }
        }
        profile.curve = CurvePoint::each(path.problem(), &values, &solved);
        curve.retain(|_| is_drawn);
        curve.sort_by(|a, b| a.value().total_cmp(&b.value()));
        curve.dedup_by(|a, b| a.value() == b.value());
        watch::checkpoint()?;
        profile.checks = run_checks(path, set, top, &curve, *effort)?;
        profile.checks.unconverged +=
            solved.iter().filter(|solved| matches!(solved, Solved::Failed)).count();
        profile.finished = true;
        Ok(())
    }

    /// `doubt` is why none of the ends can be relied on, if they cannot.
    fn report_set(&mut self, doubt: Option<Basis>) -> Result<()> {
        let Self { path, top, set, profile, .. } = self;
        let doubt = doubt.or((!set.is_complete()).then_some(Basis::TooManyBranches));
        if set.parts().is_empty() {
            return Ok(());
        }
        profile.seeds = set.seeds().map(|x| path.problem().expand(x)).collect();
        let piece = |ends: [_; 2]| {
            let [low, high] = ends.map(|end| End::of(path, top, end, doubt));
            Ok(Piece { low: low?, high: high? })
        };
        profile.pieces = set.pieces().into_iter().map(piece).collect::<Result<_>>()?;
        Ok(())
    }
}

//! A whole profile: the maximum, then each quantity's set, curve and checks.

use super::result::{End, Fit, Piece, Point, Profile, TermProfile};
use super::settings::{Settings, Term};
use crate::continuation::{Interrupt, Path, Solved, Top, Traced};
use crate::diagnostics::{flat_parameters, limit_at_maximum, run_checks};
use crate::problem::{Problem, Subject};
use crate::search::{ascend, Optima};
use crate::set::{find_set, learn_from, recheck_curve, trace_curve, Effort};
use proflik_model::{watch, Error, Likelihood, Result};

/// A search that yields a better optimum this often is given up.
const MOST_ADOPTIONS: usize = 30;

/// A curve may show a gap or a piece that was missed, and is then drawn again, up to this often.
const MOST_DRAWINGS: usize = 4;

const CONSTANT: &str =
    "The log-likelihood is level in every parameter, as a penalty for an invalid \
    model would be. Give values at which the model is valid in place of the start.";

pub fn profile<'a>(
    likelihood: &'a mut dyn Likelihood,
    terms: Vec<Term<'a>>,
    settings: &Settings,
) -> Result<Profile> {
    let start = settings.start.clone().map_or_else(|| likelihood.start(), Ok)?;
    let (quantities, requests): (Vec<_>, Vec<_>) =
        terms.into_iter().map(|term| (term.quantity, (term.cutoff, term.at))).unzip();
    let mut problem = Problem::new(likelihood, quantities, &start, |i| {
        settings.only.is_none_or(|only| i == only)
    });
    problem.trace.rows = settings.trace.then(Vec::new);
    let largest = requests.iter().map(|(cutoff, _)| cutoff.largest()).fold(0.0, f64::max);
    let start = problem.reduce(&start);
    let mut optima = Optima::search(&mut problem, &start, settings.starts, largest)?;
    let first = optima.top().loglik();
    for _ in 0..MOST_ADOPTIONS {
        let profile_term = |(index, (cutoff, at)): (usize, &(_, Option<Vec<f64>>))| {
            watch::progress("Profiling", index as f64 / requests.len() as f64)?;
            problem.trace.term = Some(index);
            let opened = Path::open(
                &mut problem,
                Subject::Quantity(index),
                cutoff,
                optima.top(),
                settings.only.is_none(),
            )?;
            opened
                .map(|(mut path, top)| {
                    profile_term(&mut path, &top, &optima, at.as_deref(), settings)
                })
                .transpose()
        };
        match requests.iter().enumerate().map(profile_term).collect::<Traced<Vec<_>>>() {
            Ok(_)
                if settings.only.is_none()
                    && problem.is_stuck_on_penalty(optima.top().loglik(), optima.top().score())
                    && is_level(optima.top()) =>
            {
                return Err(Error::refused("start", CONSTANT))
            }
            Ok(terms) => {
                return Ok(Profile {
                    fit: Fit::of(&problem, &optima),
                    terms,
                    trace: problem.trace.rows.unwrap_or_default(),
                })
            }
            Err(Interrupt::Failed(error)) => return Err(error),
            Err(Interrupt::Higher(fit)) => {
                (problem.trace.phase, problem.trace.term) = ("maximum", None);
                optima.adopt(ascend(&mut problem, *fit)?);
            }
        }
    }
    // Gains that add up to less than the cutoff are no sign of an unbounded likelihood.
    Err(match optima.top().loglik() - first > largest {
        true => problem.unbounded(optima.top().x()),
        false => Error::refused(
            "convergence",
            "The maximum could not be located: each profile led to a slightly higher point.",
        ),
    })
}

/// Whether no parameter's standard error is within its trust region.
fn is_level(fit: &crate::sqp::Fit) -> bool {
    fit.geometry().widths() == *fit.geometry().radius()
}

fn profile_term(
    path: &mut Path,
    top: &Top,
    optima: &Optima,
    at: Option<&[f64]>,
    settings: &Settings,
) -> Traced<TermProfile> {
    let effort = Effort { rechecks: settings.rechecks, scans: settings.scans };
    let mut set = find_set(path, &top.origin, optima, effort)?;
    let (limit, flat) = (limit_at_maximum(path, &set)?, flat_parameters(path, &mut set, top)?);
    let (mut values, mut solved, mut curve) =
        (at.unwrap_or_default().to_vec(), Vec::new(), Vec::new());
    for _ in 0..MOST_DRAWINGS {
        path.problem().trace.phase = "curve";
        if at.is_some() {
            solved = set.solve_each(path, &values)?;
        } else if settings.points > 0 {
            let estimate = Some(top.estimate).filter(|&estimate| {
                limit.is_none()
                    && flat.is_empty()
                    && estimate.is_finite()
                    && estimate == top.maximum.value()
            });
            let fits = trace_curve(path, &mut set, estimate, settings.points)?;
            (values, solved) = fits.into_iter().map(|fit| (fit.value(), Solved::at(fit))).unzip();
        }
        // A model that knows its own optima is costly, and its curve is doubted only with cause.
        if settings.scans && !path.is_ramp() && (optima.is_general() || set.parts().len() > 1) {
            recheck_curve(path, &mut set, &mut solved)?;
        }
        curve = solved.iter().cloned().filter_map(Solved::fit).collect();
        if !learn_from(path, &mut set, &curve)? {
            break;
        }
    }
    curve.sort_by(|a, b| a.value().total_cmp(&b.value()));
    curve.dedup_by(|a, b| a.value() == b.value());
    let mut checks = run_checks(path, &mut set, top, &curve)?;
    checks.unconverged += solved.iter().filter(|solved| matches!(solved, Solved::Failed)).count();
    let estimate = limit.unwrap_or(top.estimate);
    let piece = |ends: [_; 2]| {
        let [low, high] = ends.map(|end| End::of(path, top, end, set.is_complete()));
        Ok(Piece { low: low?, high: high? })
    };
    Ok(TermProfile {
        estimate,
        standard_error: if estimate.is_finite() && limit.is_none() {
            top.maximum.standard_error()
        } else {
            f64::NAN
        },
        flat,
        pieces: set.pieces().into_iter().map(piece).collect::<Result<_>>()?,
        curve: Point::each(path.problem(), &values, &solved),
        seeds: set.seeds().map(|x| path.problem().expand(x)).collect(),
        checks,
    })
}

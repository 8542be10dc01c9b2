//! A whole profile: the maximum, then each quantity in turn.

use super::consistency::{curve_points, left_out};
use super::result::{Profile, ReportedFit, TermProfile};
use super::settings::{Settings, Term};
use super::term::{profile_term, TermRequest};
use crate::continuation::{Interrupt, Traced};
use crate::problem::Problem;
use crate::search::{ascend, Optima};
use crate::set::{Band, Effort};
use proflik_model::{watch, Error, Likelihood, Result};

/// A search that yields a better optimum this often is given up.
const MOST_ADOPTIONS: usize = 30;

const CONSTANT: &str =
    "The log-likelihood is level in every parameter, as a penalty for an invalid \
    model would be. Give values at which the model is valid in place of the start.";

/// A profile that is interrupted, or runs out of its budget, gives what it has finished.
pub fn profile<'a>(
    likelihood: &'a mut dyn Likelihood,
    terms: Vec<Term<'a>>,
    settings: &Settings,
) -> Result<Profile> {
    let start = settings.start.clone().map_or_else(|| likelihood.start(), Ok)?;
    let (quantities, requests): (Vec<_>, Vec<_>) =
        terms.into_iter().map(TermRequest::split).unzip();
    let mut problem = Problem::new(likelihood, quantities, &start, |i| {
        settings.only.is_none_or(|only| i == only)
    });
    (problem.budget, problem.trace.rows) = (settings.budget, settings.trace.then(Vec::new));
    let mut run = Run { problem, requests: &requests, settings, optima: None, terms: Vec::new() };
    let finished = match run.all(&start) {
        Err(Error::Interrupted | Error::OutOfBudget) if run.problem.best().is_some() => false,
        outcome => outcome.map(|()| true)?,
    };
    let Run { problem, optima, mut terms, .. } = run;
    terms.resize(requests.len(), Some(TermProfile::unbegun()));
    let fit = optima.map_or_else(
        || ReportedFit::unfinished(&problem),
        |optima| ReportedFit::of(&problem, &optima),
    );
    let quantity_evaluations = problem.quantity_evaluations();
    let trace = problem.trace.rows.unwrap_or_default();
    Ok(Profile { fit, terms, finished, quantity_evaluations, trace })
}

struct Run<'r, 'a> {
    problem: Problem<'a>,
    requests: &'r [TermRequest],
    settings: &'r Settings,
    optima: Option<Optima>,
    /// Those that have been begun, from the present maximum.
    terms: Vec<Option<TermProfile>>,
}

impl Run<'_, '_> {
    fn all(&mut self, start: &[f64]) -> Result<()> {
        let (problem, settings) = (&mut self.problem, self.settings);
        let cutoffs = self.requests.iter().map(|request| request.cutoff.largest());
        let (largest, start) = (cutoffs.fold(0.0, f64::max), problem.reduce(start));
        // One value is always allowed, so that there is a result to give.
        let _deadline = match settings.budget.deadline {
            Some(deadline) => problem.loglik(&start).map(|_| Some(watch::until(deadline)))?,
            None => None,
        };
        let optima = self.optima.insert(match &settings.known {
            Some(record) => Optima::restore(problem, record, largest)?,
            None => Optima::fit(problem, &start, largest)?,
        });
        if optima.tried() < settings.starts {
            optima.search_further(problem, &start, settings.starts, settings.rechecks)?;
        }
        let first = optima.top().loglik();
        for _ in 0..MOST_ADOPTIONS {
            match each_term(problem, optima, self.requests, settings, &mut self.terms) {
                Ok(()) if settings.only.is_none() && is_stuck(problem, optima.top()) => {
                    return Err(Error::refused("start", CONSTANT))
                }
                Ok(()) => return Ok(()),
                Err(Interrupt::Failed(error)) => return Err(error),
                Err(Interrupt::Higher(fit)) => {
                    (problem.trace.phase, problem.trace.term) = ("maximum", None);
                    self.terms.clear();
                    let top = ascend(problem, (*fit).clone())?;
                    let again = top.gives_up_jacobians(problem);
                    let top = if again { ascend(problem, *fit)? } else { top };
                    optima.adopt(problem, top, settings.starts)?;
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
}

fn each_term(
    problem: &mut Problem,
    optima: &mut Optima,
    requests: &[TermRequest],
    settings: &Settings,
    terms: &mut Vec<Option<TermProfile>>,
) -> Traced<()> {
    let indices = Vec::from_iter(0..requests.len());
    let bands = Vec::from_iter(indices.chunk_by(|_, &next| requests[next].follows));
    watch::share()?;
    // Workers share the bands, or else the parts of the only term.
    let mine = if requests.len() == 1 { bands } else { watch::jobs(bands).collect() };
    let _whole = (requests.len() > 1).then(watch::as_one_job);
    for indices in mine {
        let mut band = Band::default();
        for &index in indices {
            watch::progress("Profiling", index as f64 / requests.len() as f64)?;
            one_term(problem, optima, (index, requests), settings, &mut band, terms)?;
        }
    }
    // A point of one term's curve may refute another term's set, which is then found again.
    let points = curve_points(problem, optima, terms, requests);
    for index in (0..requests.len()).filter(|_| terms.len() == requests.len()).collect::<Vec<_>>() {
        let witnesses = left_out(problem, optima.top(), &points, index, requests, &terms[index])?;
        if !witnesses.is_empty() {
            optima.add_witnesses(witnesses);
            let (mut band, mut again) = (Band::default(), Vec::new());
            terms[index] = Some(TermProfile::unbegun());
            one_term(problem, optima, (index, requests), settings, &mut band, &mut again)?;
            terms[index] = again.remove(0);
        }
    }
    Ok(())
}

fn one_term(
    problem: &mut Problem,
    optima: &Optima,
    (index, requests): (usize, &[TermRequest]),
    settings: &Settings,
    band: &mut Band,
    terms: &mut Vec<Option<TermProfile>>,
) -> Traced<()> {
    problem.trace.term = Some(index);
    let (is_led, begun) = (band.has_edges(), terms.len());
    let (rechecks, scans) = if is_led { (0, false) } else { (settings.rechecks, settings.scans) };
    let leads = requests.get(index + 1).is_some_and(|next| next.follows);
    let task = (index, &requests[index], Effort { rechecks, scans, is_led, leads });
    problem.minding_plateaus(|problem| {
        terms.truncate(begun);
        match profile_term(problem, optima, task, settings, band, terms) {
            Err(Interrupt::Failed(error)) => Err(error),
            outcome => Ok(outcome),
        }
    })?
}

/// Whether the maximum is on a penalty, with no parameter's standard error within its trust region.
fn is_stuck(problem: &Problem, top: &crate::sqp::Fit) -> bool {
    problem.is_stuck_on_penalty(top.loglik(), top.score())
        && top.geometry().widths() == *top.geometry().radius()
}

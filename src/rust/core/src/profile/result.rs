//! What the profiler reports. Parameter vectors and positions here cover the fixed ones too.

use crate::continuation::{Path, Solved, Top};
use crate::diagnostics::Checks;
use crate::endpoint::{self, Basis, Status};
use crate::problem::Problem;
use crate::search::{Optima, Record};
use crate::sqp;
use crate::thresholds::BRANCH_GAP;
use crate::trace::Iteration;
use proflik_model::Result;

#[derive(Clone, Debug)]
pub struct End {
    pub value: f64,
    pub status: Status,
    pub basis: Basis,
    /// Whether the search was stopped by a log-likelihood of NaN.
    pub met_nan: bool,
    /// The value and the deviance of the last fit on the way there.
    pub last: (f64, f64),
    /// The parameters on a bound there.
    pub active: Vec<usize>,
    /// Those of them that came to the bound on the way from the maximum, and press against it:
    /// with other bounds on these, the end would lie elsewhere.
    pub limiting: Vec<usize>,
    /// Whether it lies on a linear constraint.
    pub constrained: bool,
    /// The standard error that a likelihood's random probes add to a crossing.
    pub probe_error: f64,
}

impl End {
    pub(super) fn of(
        path: &mut Path,
        top: &Top,
        end: &endpoint::FoundEnd,
        doubt: Option<Basis>,
    ) -> Result<Self> {
        let is_crossing = end.verdict.status == Status::Crossing && doubt.is_none();
        let step = if is_crossing { path.step_at(end.fit.x())? } else { None };
        let (fit, verdict, domain, scales) = (&end.fit, end.verdict, path.domain(), path.scales());
        let x =
            scales.settled(domain, fit, end.barrier.as_ref().map_or(fit.x(), |barrier| &barrier.x));
        let maximum = scales.settled(domain, &top.maximum, top.maximum.x());
        let active = Vec::from_iter((0..x.len()).map(|i| domain.room(&x, i) == 0.0));
        let pull = |i: usize| {
            (fit.score()[i] - fit.multiplier() * fit.normal()[i]).abs() * fit.geometry().width(i)
        };
        let limiting = |i: usize| {
            verdict.status == Status::Crossing
                && active[i]
                && x[i] != maximum[i]
                && pull(i) > BRANCH_GAP
        };
        let (status, basis) =
            doubt.map_or((verdict.status, verdict.basis), |basis| (Status::Unresolved, basis));
        Ok(Self {
            value: step.unwrap_or(verdict.value),
            status,
            basis,
            met_nan: verdict.met_nan,
            last: (fit.value(), path.reference().deviance(fit)),
            constrained: domain.is_on_constraint(&x),
            active: path.problem().positions(|i| active[i]),
            limiting: path.problem().positions(limiting),
            probe_error: if is_crossing {
                probe_error(path.problem(), &top.maximum, fit)
            } else {
                0.0
            },
        })
    }
}

/// An error in the log-likelihood's fall from the top moves an end by that over the profile's slope.
fn probe_error(problem: &Problem, top: &sqp::Fit, end: &sqp::Fit) -> f64 {
    match (problem.probe_errors(end.x()) - problem.probe_errors(top.x())).norm() {
        0.0 => 0.0,
        error => error / end.multiplier().abs(),
    }
}

#[derive(Clone, Debug)]
pub struct Piece {
    pub low: End,
    pub high: End,
}

/// One constrained fit. The log-likelihood is minus infinity at a value out of the quantity's
/// range, and NaN where the search failed; `parameters` is then empty.
#[derive(Clone, Debug)]
pub struct CurvePoint {
    pub value: f64,
    pub loglik: f64,
    pub converged: bool,
    pub parameters: Vec<f64>,
}

impl CurvePoint {
    pub(super) fn each(problem: &Problem, values: &[f64], solved: &[Solved]) -> Vec<Self> {
        let point = |(&value, solved): (&f64, &Solved)| {
            let (loglik, converged, parameters) = match solved {
                Solved::At(fit) => {
                    (fit.loglik(), fit.stop().is_converged(), problem.expand(fit.x()))
                }
                Solved::OutOfRange => (f64::NEG_INFINITY, true, Vec::new()),
                Solved::Failed => (f64::NAN, false, Vec::new()),
            };
            Self { value, loglik, converged, parameters }
        };
        values.iter().zip(solved).map(point).collect()
    }
}

#[derive(Clone, Debug)]
pub struct TermProfile {
    /// A limit, which may be infinite, if the maximum is a supremum.
    pub estimate: f64,
    /// The delta method's standard error.
    pub standard_error: f64,
    /// The parameters that can move with the quantity at no cost. Empty unless the top is a
    /// plateau.
    pub flat: Vec<usize>,
    pub pieces: Vec<Piece>,
    pub curve: Vec<CurvePoint>,
    pub checks: Checks,
    /// The points from which branches set out, other than the maximum.
    pub seeds: Vec<Vec<f64>>,
    /// Whether the curve and the checks are complete too.
    pub finished: bool,
}

impl TermProfile {
    pub(super) fn unbegun() -> Self {
        let end = End {
            value: f64::NAN,
            status: Status::Unresolved,
            basis: Basis::Stopped,
            met_nan: false,
            last: (f64::NAN, f64::NAN),
            active: Vec::new(),
            limiting: Vec::new(),
            constrained: false,
            probe_error: 0.0,
        };
        Self {
            estimate: f64::NAN,
            standard_error: f64::NAN,
            flat: Vec::new(),
            pieces: vec![Piece { low: end.clone(), high: end }],
            curve: Vec::new(),
            checks: Checks { constraint_error: f64::NAN, top_gap: f64::NAN, ..Checks::default() },
            seeds: Vec::new(),
            finished: false,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct ReportedFit {
    pub parameters: Vec<f64>,
    pub loglik: f64,
    pub converged: bool,
    pub active: Vec<usize>,
    /// Whether it lies on a linear constraint.
    pub constrained: bool,
    pub search: Record,
    /// The other optima found, best first, with their log-likelihoods.
    pub others: Vec<(f64, Vec<f64>)>,
    /// As `Likelihood::probe_errors` gives them.
    pub probe_errors: Vec<f64>,
}

impl ReportedFit {
    /// The highest point met by a first fit that was stopped.
    pub(super) fn unfinished(problem: &Problem) -> Self {
        let (loglik, parameters) = problem.best().cloned().unwrap_or_default();
        let x = problem.reduce(&parameters);
        Self {
            loglik,
            parameters,
            active: problem.positions(|i| problem.domain().room(&x, i) == 0.0),
            search: Record { tried: 1, ..Record::default() },
            ..Self::default()
        }
    }

    pub(super) fn of(problem: &Problem, optima: &Optima) -> Self {
        let (top, domain) = (optima.top(), problem.domain());
        let settled = top.settled(domain, top.x(), &top.geometry().widths());
        Self {
            parameters: problem.expand(top.x()),
            loglik: top.loglik(),
            converged: top.stop().is_converged(),
            active: problem.positions(|i| domain.room(&settled, i) == 0.0),
            constrained: domain.is_on_constraint(top.x()),
            search: optima.record(problem),
            probe_errors: problem.probe_errors(top.x()).data.into(),
            others: optima
                .others()
                .iter()
                .map(|fit| (fit.loglik(), problem.expand(fit.x())))
                .collect(),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Profile {
    pub fit: ReportedFit,
    /// `None` for a quantity that is not a number at the maximum.
    pub terms: Vec<Option<TermProfile>>,
    /// False if the work was stopped.
    pub finished: bool,
    pub quantity_evaluations: usize,
    /// Empty unless the settings ask for it.
    pub trace: Vec<Iteration>,
}

impl Profile {
    /// Leaves it as if the work had been stopped before the first set.
    pub fn withdraw(&mut self) {
        self.terms.fill(Some(TermProfile::unbegun()));
        (self.finished, self.fit.converged) = (false, false);
    }
}

//! A problem with its right answer, and the verdict on what the profiler makes of it.

use proflik_core::density::Density;
use proflik_core::profile::{profile, Cutoff, Profile, Settings, Status, Term, TermProfile};
use proflik_model::{Bounds, Expansion, Likelihood, Observations, Quantity, Result};
use std::panic::{catch_unwind, AssertUnwindSafe};
use std::sync::Arc;

pub const CUTOFF: f64 = 3.841_458_820_694_124;

/// The relative error that an end may have.
const END_TOLERANCE: f64 = 1e-4;

/// The error in deviance that a point of the curve may have.
const CURVE_TOLERANCE: f64 = 1e-3;

/// So many calls of a quantity are as bad as a hang.
const ENDLESS: usize = 20_000_000;

pub type Function<T = f64> = Box<dyn Fn(&[f64]) -> T>;

pub struct Normal {
    pub y: Vec<f64>,
    /// The means, then the standard deviations.
    pub arguments: Function<Vec<f64>>,
}

/// What a user gives the profiler of a model.
pub struct Statement {
    pub loglik: Function,
    /// The same log-likelihood as a model of observations, but for a constant.
    pub normal: Option<Normal>,
    pub bounds: Bounds,
    pub start: Vec<f64>,
}

pub struct Problem {
    pub kind: &'static str,
    pub statement: Statement,
    pub quantity: Function,
    /// The ends of the pieces, in increasing order.
    pub ends: Vec<(f64, Status)>,
    /// The profile deviance, where it is known.
    pub deviance: Option<Box<dyn Fn(f64) -> f64>>,
    /// Whether the path has no jump, so that a check which reports one is a false alarm.
    pub smooth: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Right,
    /// Right, but a check failed.
    FalseAlarm,
    /// Not right, and the user is told: by an error, an unresolved end or a failed check.
    Flagged,
    /// Not right with nothing said, or a panic.
    SilentlyWrong,
}

impl Verdict {
    pub fn of(is_right: bool, alarms: &[&str]) -> Self {
        match (is_right, alarms.is_empty()) {
            (true, true) => Self::Right,
            (true, false) => Self::FalseAlarm,
            (false, false) => Self::Flagged,
            (false, true) => Self::SilentlyWrong,
        }
    }
}

pub struct Outcome {
    pub kind: &'static str,
    pub verdict: Verdict,
    pub calls: usize,
    pub detail: String,
}

pub struct Counted<T> {
    counted: T,
    pub calls: usize,
}

impl<T> Counted<T> {
    pub fn new(counted: T) -> Self {
        Self { counted, calls: 0 }
    }
}

impl Likelihood for Counted<&Statement> {
    fn bounds(&self) -> &Bounds {
        &self.counted.bounds
    }

    fn start(&mut self) -> Result<Vec<f64>> {
        Ok(self.counted.start.clone())
    }

    fn value(&mut self, x: &[f64]) -> Result<f64> {
        assert!(self.counted.bounds.contains(x), "called outside the bounds");
        self.calls += 1;
        Ok((self.counted.loglik)(x))
    }

    fn observations(&mut self) -> Option<&mut dyn Observations> {
        self.counted.normal.is_some().then_some(self)
    }

    fn evaluations(&self) -> usize {
        self.calls
    }
}

impl Observations for Counted<&Statement> {
    fn arguments(&mut self, x: &[f64]) -> Result<Arc<[f64]>> {
        assert!(self.counted.bounds.contains(x), "called outside the bounds");
        self.calls += 1;
        Ok((self.counted.normal.as_ref().expect("observations").arguments)(x).into())
    }

    fn expand(&mut self, arguments: &[f64], spreads: &[f64]) -> Result<Expansion> {
        let y = self.counted.normal.as_ref().expect("observations").y.clone();
        Density::Normal { y }.expand(arguments, spreads)
    }
}

impl<F: Fn(&[f64]) -> f64> Quantity for Counted<F> {
    fn value(&mut self, x: &[f64]) -> Result<f64> {
        self.calls += 1;
        assert!(self.calls < ENDLESS, "the search does not end");
        Ok((self.counted)(x))
    }
}

/// The defaults of `profile_lik()`.
pub fn defaults(trace: bool) -> Settings {
    Settings { starts: 16, rechecks: 2, scans: true, points: 31, trace, ..Settings::default() }
}

/// The checks that fail, of those that tell a user that a set may be wrong.
pub fn alarms(profile: &Profile, term: &TermProfile) -> Vec<&'static str> {
    let (mut ends, checks) = (term.pieces.iter().flat_map(|p| [&p.low, &p.high]), &term.checks);
    let alarms = [
        ("maximum", !profile.fit.converged),
        ("unresolved", ends.any(|end| end.status == Status::Unresolved)),
        ("unconverged", checks.unconverged > 0),
        ("constraint", checks.constraint_error > 1e-6),
        ("top", checks.top_gap > 1e-4),
        ("break", !checks.breaks.is_empty()),
    ];
    alarms.iter().filter(|alarm| alarm.1).map(|alarm| alarm.0).collect()
}

impl Problem {
    pub fn solve(&self, trace: bool) -> Outcome {
        let mut likelihood = Counted::new(&self.statement);
        let quantity = Box::new(Counted::new(&self.quantity));
        let term = Term { quantity, cutoff: Cutoff::Constant(CUTOFF), at: None, follows: false };
        let run = AssertUnwindSafe(|| profile(&mut likelihood, vec![term], &defaults(trace)));
        let (verdict, detail) = match catch_unwind(run) {
            Ok(Ok(profile)) => self.judge(&profile),
            Ok(Err(error)) => (Verdict::Flagged, format!("{error:?}")),
            Err(_) => (Verdict::SilentlyWrong, "a panic".into()),
        };
        Outcome { kind: self.kind, verdict, calls: likelihood.calls, detail }
    }

    fn judge(&self, profile: &Profile) -> (Verdict, String) {
        profile.trace.iter().for_each(|step| println!("{step:.8?}"));
        let Some(term) = &profile.terms[0] else {
            return (Verdict::Flagged, "no value of the quantity".into());
        };
        let ends = term.pieces.iter().flat_map(|piece| [&piece.low, &piece.high]);
        let ends: Vec<_> = ends.map(|end| (end.value, end.status)).collect();
        let off_curve = self.worst_curve_error(profile.fit.loglik, term);
        let right = self.has_ends(&ends) && off_curve <= CURVE_TOLERANCE;
        let mut alarms = alarms(profile, term);
        // A jump is reported as harmless, so it excuses no wrong answer.
        alarms.extend((!term.checks.jumps.is_empty() && self.smooth && right).then_some("jump"));
        let (found, wanted) = (show(&ends), show(&self.ends));
        let detail = format!("{alarms:?} curve {off_curve:.0e}; found {found}; right {wanted}");
        (Verdict::of(right, &alarms), detail)
    }

    fn has_ends(&self, found: &[(f64, Status)]) -> bool {
        let sizes = self.ends.iter().map(|end| end.0.abs()).filter(|size| size.is_finite());
        let largest = sizes.fold(0.0, f64::max);
        let agree = |(found, right): (&(f64, Status), &(f64, Status))| {
            // An end at or near zero has no relative error of its own.
            let size = right.0.abs().max(1e-2 * largest.min(1.0));
            let near = right.0.is_finite() && (found.0 - right.0).abs() <= END_TOLERANCE * size;
            found.1 == right.1 && (near || found.0 == right.0)
        };
        found.len() == self.ends.len() && found.iter().zip(&self.ends).all(agree)
    }

    fn worst_curve_error(&self, maximum: f64, term: &TermProfile) -> f64 {
        let Some(deviance) = &self.deviance else { return 0.0 };
        let errors = term.curve.iter().map(|point| (deviance(point.value), point.loglik));
        let errors = errors.filter(|(right, _)| *right < CUTOFF);
        errors.map(|(right, loglik)| (2.0 * (maximum - loglik) - right).abs()).fold(0.0, f64::max)
    }
}

fn show(ends: &[(f64, Status)]) -> String {
    let end = |(value, status): &(f64, Status)| format!("{value:.6e}{:.1}", format!("{status:?}"));
    ends.iter().take(8).map(end).collect::<Vec<_>>().join(" ")
}

//! The profiler's results as columns, which R turns into data frames.
//!
//! `fit` and `term` count from 1. Sets of parameters are their names, joined by commas.

use crate::host::describe;
use extendr_api::{list, List, Robj};
use proflik_core::profile::{Basis, CurvePoint, End, Piece, Profile, Record, Status, TermProfile};
use proflik_model::{Caveat, Probes, Result};

/// Stands among the names of the parameters on a bound, where a linear constraint holds.
const CONSTRAINT: &str = "(constraint)";

pub struct Profiled {
    pub profile: Profile,
    pub evaluations: usize,
    pub probes: Probes,
    pub caveats: Vec<Caveat>,
}

fn column<R, T>(rows: &[R], cell: impl Fn(&R) -> T) -> Robj
where
    Vec<T>: Into<Robj>,
{
    rows.iter().map(cell).collect::<Vec<T>>().into()
}

/// The rows of a matrix, one after another. An empty row is filled with NaN.
fn rows_of<R>(rows: &[R], size: usize, row: impl Fn(&R) -> &[f64]) -> Robj {
    let cells = rows.iter().flat_map(|each| {
        let row = row(each);
        (0..size).map(move |i| row.get(i).copied().unwrap_or(f64::NAN))
    });
    cells.collect::<Vec<f64>>().into()
}

pub fn points(points: &[&CurvePoint], size: usize) -> List {
    list!(
        value = column(points, |point| point.value),
        loglik = column(points, |point| point.loglik),
        converged = column(points, |point| point.converged),
        parameters = rows_of(points, size, |point| &point.parameters)
    )
}

pub fn profiles(results: &[Result<Profiled>], names: &[&str]) -> List {
    let size = names.len();
    let limits = |positions: &[usize], constrained: bool| {
        let named = positions.iter().map(|&i| names[i]).chain(constrained.then_some(CONSTRAINT));
        named.collect::<Vec<_>>().join(",")
    };
    let joined = |positions: &[usize]| limits(positions, false);
    let numbered = || (1..).zip(results);
    let fits: Vec<(i32, &Profiled)> =
        numbered().filter_map(|(fit, result)| Some((fit, result.as_ref().ok()?))).collect();
    let failures: Vec<(i32, List)> = numbered()
        .filter_map(|(fit, result)| Some((fit, describe(result.as_ref().err()?))))
        .collect();
    let terms: Vec<(i32, i32, &TermProfile)> = (fits.iter())
        .flat_map(|(fit, done)| {
            (1..)
                .zip(&done.profile.terms)
                .filter_map(|(term, profile)| Some((*fit, term, profile.as_ref()?)))
        })
        .collect();
    let pieces: Vec<(i32, &Piece)> = within(&terms, |term| &term.2.pieces);
    let curve: Vec<(i32, &CurvePoint)> = within(&terms, |term| &term.2.curve);
    let seeds = within(&terms, |term| &term.2.seeds);
    let others = within(&fits, |fit| &fit.1.profile.fit.others);
    let caveats = within(&fits, |fit| &fit.1.caveats);
    let trace = within(&fits, |fit| &fit.1.profile.trace);
    let ends = |end: fn(&Piece) -> &End| {
        list!(
            value = column(&pieces, |piece| end(piece.1).value),
            status = column(&pieces, |piece| status_name(end(piece.1).status)),
            active =
                column(&pieces, |piece| limits(&end(piece.1).active, end(piece.1).constrained)),
            limiting = column(&pieces, |piece| joined(&end(piece.1).limiting)),
            basis = column(&pieces, |piece| basis_name(end(piece.1).basis)),
            met_nan = column(&pieces, |piece| end(piece.1).met_nan),
            probe_error = column(&pieces, |piece| end(piece.1).probe_error),
            last_value = column(&pieces, |piece| end(piece.1).last.0),
            last_deviance = column(&pieces, |piece| end(piece.1).last.1)
        )
    };
    let first = |values: &[f64]| values.first().copied().unwrap_or(f64::NAN);
    list!(
        fits = list!(
            fit = column(&fits, |fit| fit.0),
            loglik = column(&fits, |fit| fit.1.profile.fit.loglik),
            converged = column(&fits, |fit| fit.1.profile.fit.converged),
            evaluations = column(&fits, |fit| fit.1.evaluations as f64),
            active = column(&fits, |fit| limits(
                &fit.1.profile.fit.active,
                fit.1.profile.fit.constrained
            )),
            starts = column(&fits, |fit| fit.1.profile.fit.search.tried as i32),
            quantity_evaluations = column(&fits, |fit| fit.1.profile.quantity_evaluations as f64),
            noise = column(&fits, |fit| fit.1.profile.fit.search.noise),
            finished = column(&fits, |fit| fit.1.profile.finished)
        ),
        probes = list!(
            count = column(&fits, |fit| fit.1.probes.count as i32),
            centres = rows_of(&fits, size, |fit| &fit.1.probes.centre),
            variance = column(&fits, |fit| {
                fit.1.profile.fit.probe_errors.iter().map(|error| error * error).sum::<f64>()
            })
        ),
        estimates = rows_of(&fits, size, |fit| &fit.1.profile.fit.parameters),
        failures = list!(
            fit = column(&failures, |failure| failure.0),
            error = List::from_values(failures.iter().map(|failure| &failure.1))
        ),
        terms = list!(
            fit = column(&terms, |term| term.0),
            term = column(&terms, |term| term.1),
            estimate = column(&terms, |term| term.2.estimate),
            se = column(&terms, |term| term.2.standard_error),
            flat = column(&terms, |term| joined(&term.2.flat)),
            constraint = column(&terms, |term| term.2.checks.constraint_error),
            unconverged = column(&terms, |term| term.2.checks.unconverged as i32),
            top_gap = column(&terms, |term| term.2.checks.top_gap),
            jump_at = column(&terms, |term| first(&term.2.checks.jumps)),
            break_at = column(&terms, |term| first(&term.2.checks.breaks)),
            restarts = column(&terms, |term| term.2.checks.restarts as i32),
            improved = column(&terms, |term| term.2.checks.improved as i32),
            branches = column(&terms, |term| 1 + term.2.seeds.len() as i32),
            cornered = column(&terms, |term| term.2.checks.cornered),
            finished = column(&terms, |term| term.2.finished)
        ),
        pieces = list!(
            row = column(&pieces, |piece| piece.0),
            low = ends(|piece| &piece.low),
            high = ends(|piece| &piece.high)
        ),
        curve = list!(
            row = column(&curve, |point| point.0),
            points = points(&curve.iter().map(|point| point.1).collect::<Vec<_>>(), size)
        ),
        seeds = list!(
            row = column(&seeds, |seed| seed.0),
            parameters = rows_of(&seeds, size, |seed| seed.1)
        ),
        optima = list!(
            row = column(&others, |other| other.0),
            loglik = column(&others, |other| other.1 .0),
            parameters = rows_of(&others, size, |other| &other.1 .1)
        ),
        search =
            search(fits.first().map_or(&Record::default(), |fit| &fit.1.profile.fit.search), size),
        trace = list!(
            row = column(&trace, |step| step.0),
            term = column(&trace, |step| step.1.term.map(|term| term as i32 + 1)),
            phase = column(&trace, |step| step.1.phase),
            iteration = column(&trace, |step| step.1.number as i32),
            evaluations = column(&trace, |step| step.1.evaluations as f64),
            value = column(&trace, |step| step.1.value),
            loglik = column(&trace, |step| step.1.loglik),
            predicted_gain = column(&trace, |step| step.1.predicted_gain),
            outcome = column(&trace, |step| step.1.outcome)
        ),
        caveats = list!(
            row = column(&caveats, |caveat| caveat.0),
            check = column(&caveats, |caveat| caveat.1.check),
            detail = column(&caveats, |caveat| caveat.1.detail.clone())
        )
    )
}

fn search(record: &Record, size: usize) -> List {
    list!(
        loglik = column(&record.optima, |optimum| optimum.0),
        optima = rows_of(&record.optima, size, |optimum| &optimum.1),
        starts = rows_of(&record.starts, size, |start| start),
        witnesses = rows_of(&record.witnesses, size, |witness| witness)
    )
}

/// Every child of every parent, with the parent's row number.
fn within<'p, P, C>(parents: &'p [P], children: impl Fn(&'p P) -> &'p Vec<C>) -> Vec<(i32, &'p C)> {
    (1..)
        .zip(parents)
        .flat_map(|(row, parent)| children(parent).iter().map(move |child| (row, child)))
        .collect()
}

fn status_name(status: Status) -> &'static str {
    match status {
        Status::Crossing => "crossing",
        Status::Bound => "bound",
        Status::Infinite => "infinite",
        Status::Unresolved => "unresolved",
    }
}

/// R/result-checks-ends.R has a sentence for each.
fn basis_name(basis: Basis) -> &'static str {
    match basis {
        Basis::Verified => "verified",
        Basis::Unverified => "unverified",
        Basis::DerivativeFree => "derivative_free",
        Basis::DevianceJump => "deviance_jump",
        Basis::Pole => "pole",
        Basis::Bounds => "bounds",
        Basis::Extreme => "extreme",
        Basis::QuantityJump => "quantity_jump",
        Basis::Edge => "edge",
        Basis::Plateau => "plateau",
        Basis::UnknownLimit => "unknown_limit",
        Basis::Overflow => "overflow",
        Basis::Unconverged => "unconverged",
        Basis::GaveUp => "gave_up",
        Basis::TooManyBranches => "too_many_branches",
        Basis::NearCutoff => "near_cutoff",
        Basis::Stopped => "stopped",
    }
}

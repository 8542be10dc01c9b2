//! Holds each term's set against the points that the other terms' curves have found, and their images.

use super::result::TermProfile;
use super::term::TermRequest;
use crate::endpoint::Status;
use crate::heuristic::Heuristic;
use crate::linear::Vector;
use crate::problem::{Problem, Subject};
use crate::search::Optima;
use crate::sqp::Fit;
use proflik_model::Result;

/// Each point costs a call of each quantity. Of more than this many, an even selection is tested.
const MOST_POINTS: usize = 200;

/// A value refutes a set if it lies outside by this share of its distance from the estimate, which
/// is more than the error of any end.
const CLEARLY_OUTSIDE: f64 = 1e-4;

pub struct KnownPoint {
    /// Whose curve it lies on. An image lies on none.
    term: Option<usize>,
    x: Vector,
    loglik: f64,
}

pub fn curve_points(
    problem: &Problem,
    optima: &Optima,
    terms: &[Option<TermProfile>],
    requests: &[TermRequest],
) -> Vec<KnownPoint> {
    let curves =
        terms.iter().enumerate().filter(|_| requests.len() > 1 && Heuristic::Consistency.is_on());
    let points = curves.flat_map(|(term, found)| {
        found.iter().flat_map(|found| &found.curve).map(move |point| (term, point))
    });
    let points = Vec::from_iter(points.filter(|(_, point)| point.loglik.is_finite()));
    let chosen = points.iter().step_by(points.len().div_ceil(MOST_POINTS).max(1));
    Vec::from_iter(chosen.flat_map(|&(term, point)| {
        let images = optima.with_images(problem, &problem.reduce(&point.parameters));
        images.into_iter().enumerate().map(move |(k, x)| KnownPoint {
            term: (k == 0).then_some(term),
            x,
            loglik: point.loglik,
        })
    }))
}

/// The points of the region whose values the set of the term at `index` lacks.
pub fn left_out(
    problem: &mut Problem,
    top: &Fit,
    points: &[KnownPoint],
    index: usize,
    requests: &[TermRequest],
    term: &Option<TermProfile>,
) -> Result<Vec<Vector>> {
    let (cutoff, mut witnesses) = (&requests[index].cutoff, Vec::new());
    let Some(term) = term else { return Ok(witnesses) };
    let is_within = |point: &KnownPoint, cutoff: f64| {
        point.loglik > top.loglik() - cutoff / 2.0 - top.precision().tie()
    };
    for point in points.iter().filter(|p| p.term != Some(index) && is_within(p, cutoff.largest())) {
        let subject = Subject::Quantity(index);
        let value = match problem.step_at(subject, &point.x)? {
            Some(step) => step,
            None => problem.quantity(subject, &point.x)?,
        };
        let margin = CLEARLY_OUTSIDE * (value - term.estimate).abs().min(value.abs());
        let is_outside = term.pieces.iter().all(|piece| {
            (value < piece.low.value - margin && piece.low.status != Status::Unresolved)
                || (value > piece.high.value + margin && piece.high.status != Status::Unresolved)
        });
        if is_outside && value.is_finite() && is_within(point, cutoff.at(value)) {
            witnesses.push(point.x.clone());
        }
    }
    Ok(witnesses)
}

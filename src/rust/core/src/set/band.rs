//! The ends of a band's element, from those of the elements before it.
//!
//! Neighbouring elements have their ends at nearly the same parameters. An element so like the last
//! that a fit would gain next to nothing shares that fit, so a finer band takes no more calls.

use super::union::Set;
use crate::continuation::{Branch, Path, Traced};
use crate::endpoint::{find_end, Basis, End, Verdict};
use crate::linear::Vector;
use crate::precision::Accuracy;
use crate::sqp::{expect_gain, Fit, Point};

/// A fit is shared while it is predicted to gain less than this. The end allows for that gain, and
/// is then within about 1e-5 of the set's half-width.
const SHARED_GAIN: f64 = 2.5e-4;

/// An end that this much log-likelihood separates from a neighbour's is sought afresh.
const UNLIKE_GAIN: f64 = 1.0;

/// The ends' parameters are extrapolated at most this many times their last spacing.
const FURTHEST: f64 = 2.0;

/// The last two fits that were made at one edge of the band, with their elements' positions.
#[derive(Clone)]
struct Edge {
    latest: (usize, End),
    before: Option<(usize, Vector)>,
}

#[derive(Clone, Default)]
pub struct Band {
    /// The lower and the upper one.
    edges: [Option<Edge>; 2],
    position: usize,
}

impl Band {
    /// Whether the next element has anything to set out from.
    pub fn has_edges(&self) -> bool {
        self.edges.iter().all(Option::is_some)
    }

    /// Moves on from an element. Only verified ends, of a branch that nothing outdid, lead the next.
    pub fn follow(&mut self, set: &Set) {
        let ends = &set.parts[0].ends;
        for (edge, end) in self.edges.iter_mut().zip(ends) {
            let sound = ends.len() == 2 && set.improved == 0 && !end.fit.is_on_plateau();
            *edge = match edge.take() {
                _ if !sound || end.verdict.basis != Basis::Verified => None,
                Some(edge) if edge.latest.1.fit.x() == end.fit.x() => Some(edge),
                edge => Some(Edge {
                    before: edge.map(|edge| (edge.latest.0, edge.latest.1.fit.x().clone())),
                    latest: (self.position, end.clone()),
                }),
            };
        }
        self.position += 1;
    }

    /// `None` if the last element's end is no guide.
    pub fn find_end(&self, path: &mut Path, branch: &mut Branch, side: f64) -> Traced<Option<End>> {
        let Some(edge) = &self.edges[usize::from(side > 0.0)] else { return Ok(None) };
        let (end, origin) = (&edge.latest.1, branch.origin().clone());
        let mut held = path.hold(end.fit.clone().released())?;
        let is_outward = |fit: &Fit| side * (fit.value() - origin.value()) > 0.0;
        if !is_outward(&held) {
            return Ok(None);
        }
        let (gain, reference) = (expect_gain(path.domain(), &mut held), path.reference());
        let Some(slope) = reference.excess_slope(&held).filter(|slope| side * slope > 0.0) else {
            return Ok(None);
        };
        if gain < SHARED_GAIN && reference.miss(&held).abs() < 3.0 * SHARED_GAIN {
            let value = held.value() - reference.excess(&held) / slope;
            let verdict = Verdict { value, ..end.verdict };
            branch.insert(held.clone());
            return Ok(Some(End { verdict, fit: held, ..end.clone() }));
        } else if gain > UNLIKE_GAIN {
            return Ok(None);
        }
        let mut site = path.site(held.x().clone(), held.value())?;
        if let Some(x) = self.extrapolate(path, edge) {
            let value = path.quantity(&x)?;
            let ahead = path.site(x, value)?;
            // Both are judged by where they put the cutoff.
            let reach = |Point { loglik, .. }: &Point, value: f64| {
                side * value + (loglik - held.loglik()) / held.multiplier().abs()
            };
            let is_near = (ahead.point.loglik - held.loglik()).abs() < UNLIKE_GAIN;
            if is_near && reach(&ahead.point, value) > reach(&site.point, site.value) {
                site = ahead;
            }
        }
        let fit = path.correct(&held, site, Accuracy::End)?;
        if !is_outward(&fit) {
            return Ok(None);
        }
        branch.insert(fit.clone());
        let bracket = if reference.is_inside(&fit) { (fit, None) } else { (origin, Some(fit)) };
        find_end(path, branch, bracket, side).map(Some)
    }

    fn extrapolate(&self, path: &Path, edge: &Edge) -> Option<Vector> {
        let ((position, end), (earlier, x)) = (&edge.latest, edge.before.as_ref()?);
        let length = (self.position - position) as f64 / (position - earlier) as f64;
        Some(path.domain().displace(end.fit.x(), &(end.fit.x() - x), length.min(FURTHEST)))
    }
}

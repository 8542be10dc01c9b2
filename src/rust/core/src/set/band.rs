//! The ends of a band's element, from those of the elements before it.
//!
//! Neighbouring elements have their ends at nearly the same parameters. So one fit near the cutoff,
//! and the Newton step from there, gives an end. Elements so alike that the step is short from the
//! same fit share it, and a finer band then takes no more calls.

use super::union::Set;
use crate::continuation::{is_unbroken, Path, Traced};
use crate::endpoint::{Basis, FoundEnd, Verdict};
use crate::linear::Vector;
use crate::sqp::{appraise, newton_step, Fit};
use crate::thresholds::{BASIN_DEPTH, MOST_TRIES};

/// A fit gives an end if it is predicted to gain less than the first of these, and then misses the
/// cutoff by less than the second. The end is within about 1e-5 of the set's width.
const NEAR_END: (f64, f64) = (2.5e-4, 8e-3);

/// The ends' parameters are extrapolated at most this many times their last spacing.
const FURTHEST: f64 = 2.0;

/// The way to an earlier end vouches for this one if the quantity has less than the first share of
/// its change left to make from there, and its slopes account for that to within the second share.
const UNEXAMINED: (f64, f64) = (0.15, 5e-3);

/// The lower or the upper edge of a band, as far as it has come.
#[derive(Clone)]
struct Edge {
    end: FoundEnd,
    /// The position of each element that had a fit of its own, and the parameters at its end.
    fitted: Vec<(usize, Vector)>,
    /// The fit at an earlier end. The quantities are known all along the way to it.
    examined: Fit,
}

#[derive(Clone, Default)]
pub struct Band {
    edges: [Option<Edge>; 2],
    position: usize,
}

impl Band {
    /// Whether the next element has anything to set out from.
    pub fn has_edges(&self) -> bool {
        self.edges.iter().all(Option::is_some)
    }

    /// Moves on from an element. Only verified ends, of a branch that nothing outdid, lead the next.
    pub fn follow(&mut self, path: &Path, set: &Set) {
        let ends = &set.parts[0].ends;
        for (edge, end) in self.edges.iter_mut().zip(ends) {
            let is_sound = matches!(end.verdict.basis, Basis::Verified | Basis::NearCutoff)
                && (ends.len(), set.improved) == (2, 0)
                && !end.fit.is_on_plateau();
            let is_new = edge.as_ref().is_none_or(|edge| edge.end.fit.x() != end.fit.x());
            let (mut fitted, examined) = edge
                .take()
                .map_or((Vec::new(), end.fit.clone()), |edge| (edge.fitted, edge.examined));
            if is_sound {
                fitted.extend(
                    is_new.then(|| (self.position, aim(path, &end.fit, end.verdict.value))),
                );
                *edge = Some(Edge { end: end.clone(), fitted, examined });
            }
        }
        self.position += 1;
    }

    /// The end beyond the origin, unless the last element's is no guide to it, or the quantity turns
    /// or jumps on the way there.
    pub fn find_end(
        &mut self,
        path: &mut Path,
        origin: &Fit,
        side: f64,
    ) -> Traced<Option<FoundEnd>> {
        let Some(end) = self.follow_edge(path, origin.value(), side)? else { return Ok(None) };
        let Some(edge) = &mut self.edges[usize::from(side > 0.0)] else { return Ok(None) };
        let (earlier, fit) = (path.hold(edge.examined.clone().released())?, &end.fit);
        let (rest, whole) = (fit.value() - earlier.value(), fit.value() - origin.value());
        let by_slopes = (earlier.normal() + fit.normal()).dot(&(fit.x() - earlier.x())) / 2.0;
        if !(rest / whole < UNEXAMINED.0 && ((rest - by_slopes) / whole).abs() < UNEXAMINED.1) {
            edge.examined = fit.clone();
        }
        Ok(is_unbroken(path, origin, edge.examined.x(), side)?.then_some(end))
    }

    fn follow_edge(&self, path: &mut Path, estimate: f64, side: f64) -> Traced<Option<FoundEnd>> {
        let Some(edge) = &self.edges[usize::from(side > 0.0)] else { return Ok(None) };
        let (mut fit, reference) = (path.hold(edge.end.fit.clone().released())?, path.reference());
        if !fit.value().is_finite() {
            return Ok(None);
        }
        newton_step(path.domain(), &mut fit, 1.0);
        for attempt in 0..=MOST_TRIES {
            let (gain, miss) = (fit.expected_loglik() - fit.loglik(), reference.miss(&fit).abs());
            let is_like =
                gain.max(miss / 2.0) < BASIN_DEPTH && side * (fit.value() - estimate) > 0.0;
            let slope = reference.excess_slope(&fit).filter(|slope| is_like && side * slope > 0.0);
            let Some(slope) = slope else { break };
            let value = fit.value() - reference.excess(&fit) / slope;
            if gain < NEAR_END.0 && miss < NEAR_END.1 {
                let verdict = Verdict { value, basis: Basis::NearCutoff, ..edge.end.verdict };
                return Ok(Some(FoundEnd { verdict, fit, ..edge.end.clone() }));
            }
            let ahead = (attempt == 0).then(|| self.extrapolate(path, &edge.fitted)).flatten();
            let x = ahead.unwrap_or_else(|| aim(path, &fit, value));
            let value = path.quantity(&x)?;
            let point = path.site(x, value)?.point;
            if attempt == MOST_TRIES || !(point.loglik + value).is_finite() {
                break;
            }
            fit = fit.with_value(value, path.scales().spread(value));
            fit.move_to(point);
            let Some(appraised) = appraise(path.problem(), fit)? else { break };
            fit = appraised;
        }
        Ok(None)
    }

    /// The parabola through the last three ends, or the line through two.
    fn extrapolate(&self, path: &Path, fitted: &[(usize, Vector)]) -> Option<Vector> {
        let slope =
            |pair: &[(usize, Vector)]| (&pair[1].1 - &pair[0].1) / (pair[1].0 - pair[0].0) as f64;
        let recent = &fitted[fitted.len().saturating_sub(3)..];
        let [.., (before, _), (last, x)] = recent else { return None };
        let (spacing, mut step) = ((last - before) as f64, slope(&recent[recent.len() - 2..]));
        let ahead = ((self.position - last) as f64).min(FURTHEST * spacing);
        if recent.len() == 3 {
            step += (&step - slope(recent)) * ((ahead + spacing) / (last - recent[0].0) as f64);
        }
        Some(path.domain().displace(x, &step, ahead))
    }
}

/// The parameters at which a fit's model puts the constrained fit at a value.
fn aim(path: &Path, fit: &Fit, value: f64) -> Vector {
    let step = fit.tangent(path.domain(), value - fit.value(), 1.0).step;
    path.domain().displace(fit.x(), &step, 1.0)
}

//! From a fit inside the set to the end on one side.

use super::bracket::{Bracket, CLOSED_FAR_OUT};
use super::evidence::{classify, Evidence, Finding, Limit, Verdict};
use super::limit::find_limit;
use super::trend::Trend;
use crate::continuation::{
    advance, modelled_change, Barrier, Branch, Cause, Path, Step, Stride, Traced, ValuedPoint,
};
use crate::precision::{rounding, Accuracy};
use crate::sqp::direct::failure_beside;
use crate::sqp::{along_cone, is_beyond_horizon, Fit, Stop};
use crate::thresholds::{CLEAR_CHANGE, QUIET, VISIBLE};

/// An end is polished while it may move by this share of itself, a tenth of the 1e-4 that it is
/// held to.
const END_DIGITS: f64 = 1e-5;

/// A quantity within this share of its largest size can go no further.
const AT_LARGEST: f64 = 1e-12;

/// Enough to cross the range of the doubles, or to halve a bracket to its last digit twice over.
const MOST_STEPS: usize = 400;

/// Within this of the cutoff in deviance, a verified fit's derivatives still hold at the end.
const LAST_STRETCH: f64 = 2e-3;

/// Within this of the root cutoff, a step aims at a value of the quantity. Further off, a straight
/// step in the parameters is surer.
const NEAR_CUTOFF: f64 = 0.4;

/// A step into rounding error is taken back at most this many times, and each time cut as much.
const MOST_RETREATS: i32 = 3;

/// A limit of less than these shares, of the way there and of the quantity's spread, is zero but
/// for rounding.
const ROUNDED_ZERO: (f64, f64) = (1e-12, 1e-6);

#[derive(Clone)]
pub struct FoundEnd {
    pub verdict: Verdict,
    /// -1 for a lower end, 1 for an upper one.
    pub side: f64,
    /// The last fit on the way there.
    pub fit: Fit,
    pub barrier: Option<Barrier>,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    /// No fit lies outside the set yet: step outward.
    Extend,
    /// One does: interpolate between the two sides.
    Narrow,
    /// A fit is all but on the cutoff: verify it, and close the last gap.
    Verify,
}

enum Progress {
    Fit(Box<Fit>),
    Blocked(Barrier),
    Done(Finding),
}

struct Search<'s, 'p, 'a> {
    path: &'s mut Path<'p, 'a>,
    side: f64,
    bracket: Bracket,
    trend: Trend,
    origin: Fit,
    retreats: i32,
}

/// The end beyond `inner` toward `side`. `outer` is a fit beyond it, if one is known.
pub fn find_end(
    path: &mut Path,
    branch: &mut Branch,
    (inner, outer): (Fit, Option<Fit>),
    side: f64,
) -> Traced<FoundEnd> {
    let (trend, origin) = (Trend::new(path, &inner), inner.warm_start().clone());
    let mut search = Search {
        path,
        side,
        bracket: Bracket::new(side, inner, outer),
        trend,
        origin,
        retreats: 0,
    };
    for _ in 0..MOST_STEPS {
        match search.run(search.phase())? {
            Progress::Fit(fit) => {
                if let Some(finding) = search.accept(*fit, branch)? {
                    return search.conclude(finding, None);
                }
            }
            Progress::Blocked(barrier) => {
                return search.conclude(Finding::Barrier(barrier.cause), Some(barrier))
            }
            Progress::Done(finding) => return search.conclude(finding, None),
        }
    }
    search.conclude(Finding::Failure, None)
}

impl Search<'_, '_, '_> {
    fn nearest(&self) -> &Fit {
        self.bracket.nearest(self.path.reference())
    }

    fn miss(&self) -> f64 {
        self.path.reference().miss(self.nearest()).abs()
    }

    fn phase(&self) -> Phase {
        if self.miss() < LAST_STRETCH + self.nearest().precision().end_tolerance() {
            Phase::Verify
        } else {
            self.approach()
        }
    }

    fn approach(&self) -> Phase {
        if self.bracket.outer().is_some() {
            Phase::Narrow
        } else {
            Phase::Extend
        }
    }

    fn run(&mut self, phase: Phase) -> Traced<Progress> {
        self.path.problem().trace.phase = match phase {
            Phase::Extend => "extend",
            Phase::Narrow => "narrow",
            Phase::Verify => "verify",
        };
        match phase {
            Phase::Extend => self.extend(),
            Phase::Narrow => self.narrow(),
            Phase::Verify => self.verify()?.map_or_else(|| self.run(self.approach()), Ok),
        }
    }

    fn extend(&mut self) -> Traced<Progress> {
        let (trend, last) = (&self.trend, self.bracket.inner());
        if self.side * last.value() >= (1.0 - AT_LARGEST) * self.path.largest_size() {
            return Ok(Progress::Blocked(Barrier::at(
                Cause::Extreme,
                last.x().clone(),
                last.value(),
            )));
        }
        if trend.is_at_horizon(last) && !trend.has_bound_ahead(self.path) {
            match find_limit(self.path, trend, last, self.side)? {
                Limit::Finite(limit) => return self.cross_limit(limit).map(Progress::Done),
                Limit::Unknown if trend.has_arrived(last) => {
                    return self.cross_limit(last.value()).map(Progress::Done)
                }
                Limit::Unknown if !trend.is_exhausted(last) => (),
                _ => return Ok(Progress::Done(Finding::Horizon)),
            }
        }
        let passing = self.trend.is_long() && self.miss() > NEAR_CUTOFF;
        let accuracy = if passing { Accuracy::Rough } else { Accuracy::End };
        if let Some(fit) = self.scale_up(accuracy)? {
            return Ok(Progress::Fit(Box::new(fit)));
        }
        let stride = self.stride();
        Ok(match advance(self.path, self.bracket.inner(), &stride, accuracy)? {
            Step::To(fit) => Progress::Fit(fit),
            // At the cutoff, the region itself is what bars the way.
            Step::Blocked(barrier)
                if barrier.cause != Cause::Pole
                    && self.miss() < 50.0 * self.nearest().precision().end_tolerance() =>
            {
                Progress::Done(Finding::Cutoff)
            }
            Step::Blocked(barrier)
                if barrier.cause == Cause::Extreme
                    && is_beyond_horizon(self.path.problem(), &barrier.x) =>
            {
                Progress::Done(Finding::OutOfRange)
            }
            Step::Blocked(barrier) => Progress::Blocked(barrier),
        })
    }

    /// The next fit of a search that crawls because its plateau is a cone.
    fn scale_up(&mut self, accuracy: Accuracy) -> Traced<Option<Fit>> {
        let (here, widths) = (self.bracket.inner(), self.path.scales().widths().clone());
        let further = self
            .trend
            .has_crawled()
            .then(|| along_cone(self.path.problem(), &here.point(), &widths));
        let Some(point) = further.transpose()?.flatten() else { return Ok(None) };
        let value = self.path.quantity(&point.x)?;
        // A quantity that is constant along the cone moves only by rounding.
        let advances = value.is_finite() && self.side * (value - here.value()) > rounding(value);
        advances
            .then(|| self.path.correct(here, ValuedPoint { point, value }, accuracy))
            .transpose()
    }

    /// The quantity's limit along a plateau need not be its own. Under separation, the deviance of
    /// a median dose jumps there.
    fn cross_limit(&mut self, limit: f64) -> Traced<Finding> {
        let value = limit + self.side * CLOSED_FAR_OUT / 4.0 * self.path.scales().spread(limit);
        let Some(site) = self.path.on_level(&self.origin, self.origin.x().clone(), value)? else {
            return Ok(Finding::Horizon);
        };
        let fit = self.path.correct(&self.origin, site, Accuracy::End)?;
        if self.path.reference().is_inside(&fit) {
            return Ok(Finding::Failure);
        }
        let outer = fit.stop();
        Ok(Finding::Straddle { outer, at_bound: false })
    }

    /// Rounding error has cut a plateau short. If the quantity has all but stopped, and its limit
    /// is still in doubt, a fit just beyond may show that the deviance jumps there.
    fn cut_short(&mut self) -> Traced<Finding> {
        let last = self.bracket.inner();
        let is_in_doubt = self.trend.late_pace() < VISIBLE
            && find_limit(self.path, &self.trend, last, self.side)? == Limit::Unknown;
        if is_in_doubt {
            self.cross_limit(last.value())
        } else {
            Ok(Finding::Horizon)
        }
    }

    fn stride(&self) -> Stride {
        let (here, before, reference) =
            (self.bracket.inner(), self.bracket.before(), self.path.reference());
        let caution = f64::from(MOST_RETREATS).powi(-self.retreats);
        let (guide, radii) = (here.warm_start(), self.trend.radii() * caution);
        let longest = 2.0 * radii * guide.normal().abs().dot(guide.geometry().radius());
        let near = reference.excess(here) > -NEAR_CUTOFF;
        let helper = before.filter(|_| near || reference.excess_slope(here).is_none());
        let change = match self.bracket.estimate(reference, here, helper) {
            Some(change) => change.abs(),
            None if before.is_none() => modelled_change(self.path, guide, self.side),
            None if self.trend.is_level() => longest,
            None => 3.0 * modelled_change(self.path, guide, self.side),
        };
        let aimed = near
            && 0.0 < change
            && change < longest.min(NEAR_CUTOFF * self.path.scales().spread(here.value()));
        let change = self.side * (change * caution).min(longest).max(f64::MIN_POSITIVE);
        let secant = before.map(|before| (here.x() - before.x()) / (here.value() - before.value()));
        Stride { change, target: aimed.then_some(here.value() + change), radii, secant }
    }

    fn narrow(&mut self) -> Traced<Progress> {
        if let Some(fit) = self.bracket.narrow(self.path)? {
            return Ok(Progress::Fit(Box::new(fit)));
        }
        let Some(outer) = self.bracket.outer().filter(|_| self.bracket.is_closed(self.path)) else {
            return Ok(Progress::Done(Finding::Failure));
        };
        if self.miss() < LAST_STRETCH {
            return Ok(Progress::Done(Finding::Cutoff));
        }
        // A plateau may last up to a bound, and end only on the bound itself.
        let (domain, normal) = (self.path.domain(), outer.normal());
        let x = self.path.scales().settled(domain, outer, outer.x());
        let at_bound = (0..x.len())
            .any(|i| normal[i] != 0.0 && domain.room_toward(&x, i, self.side * normal[i]) == 0.0);
        Ok(Progress::Done(Finding::Straddle { outer: outer.stop(), at_bound }))
    }

    /// `None` if only a whole step will do.
    fn verify(&mut self) -> Traced<Option<Progress>> {
        let (near, miss, reference) = (self.nearest().clone(), self.miss(), self.path.reference());
        if !near.is_vouched_for(self.path.problem()) {
            let again = self.path.refit(&near, Accuracy::End)?;
            let better = again.is_vouched_for(self.path.problem())
                || again.loglik() > near.loglik() + near.precision().tie();
            let stuck = miss <= near.precision().end_tolerance();
            return Ok(if better {
                Some(Progress::Fit(Box::new(again)))
            } else {
                stuck.then_some(Progress::Done(Finding::Cutoff))
            });
        }
        let done =
            (miss <= near.precision().end_tolerance()).then_some(Progress::Done(Finding::Cutoff));
        let Some(slope) = reference.excess_slope(&near).filter(|slope| self.side * slope > 0.0)
        else {
            return Ok(done);
        };
        let value = near.value() - reference.excess(&near) / slope;
        // Where the profile is shallow, a miss within the tolerance may still cost the end its
        // digits.
        let has_digits = (value - near.value()).abs() < END_DIGITS * value.abs();
        if done.is_some() && (has_digits || miss < near.precision().margin()) {
            return Ok(done);
        }
        let x = near.x() + near.tangent(self.path.domain(), value - near.value(), 1.0).step;
        // On a shallow profile a step may cost next to nothing, and yet leave the ridge.
        let short = near.distance_squared(&x).sqrt() < 1.5 * LAST_STRETCH
            && (f64::MIN_POSITIVE..VISIBLE * self.path.scales().spread(value))
                .contains(&(value - near.value()).abs());
        let Some(site) = (if short { self.path.on_level(&near, x, value)? } else { None }) else {
            return Ok(done);
        };
        let mut fit = near.with_value(value, self.path.scales().spread(value));
        fit.creep_to(site.point);
        let is_nearer = reference.miss(&fit).abs() < (miss / 10.0).max(fit.precision().margin());
        Ok(is_nearer.then(|| Progress::Fit(Box::new(fit))).or(done))
    }

    /// Takes a new fit into the bracket, unless it is lost in rounding error. A finding ends the
    /// search.
    fn accept(&mut self, fit: Fit, branch: &mut Branch) -> Traced<Option<Finding>> {
        if self.trend.is_out_of_range(self.path, &fit) {
            return Ok(Some(Finding::OutOfRange));
        }
        let extending = self.bracket.outer().is_none();
        if extending && self.is_unresolvable_rise(&fit) {
            if let jump @ Finding::Straddle { .. } = self.cross_limit(fit.value())? {
                return Ok(Some(jump));
            }
        }
        let far_out =
            extending && self.trend.is_far_out() && !self.trend.has_bound_ahead(self.path);
        let leapt =
            extending && self.retreats < MOST_RETREATS && self.trend.would_leap_to(self.path, &fit);
        if (far_out || leapt) && !self.is_sound(&fit)? {
            // The plateau that lies on the way must be seen before it can be believed.
            self.retreats += 1;
            let seen = far_out && (self.trend.is_level() || self.retreats > MOST_RETREATS);
            return seen.then(|| self.cut_short()).transpose();
        }
        self.retreats = 0;
        branch.insert(fit.clone());
        // A refit may slide far along a ridge, which would pass for a plateau.
        let is_refit = fit.value() == self.bracket.inner().value();
        self.bracket.insert(self.path.reference(), fit);
        if self.bracket.outer().is_none() && !is_refit {
            self.trend.record(self.path, self.bracket.inner());
        }
        Ok(None)
    }

    /// Whether the deviance seems to rise between values that the parameters have too few digits to
    /// tell apart. Fits there only follow the rounding, and one just beyond shows if it jumps.
    fn is_unresolvable_rise(&self, fit: &Fit) -> bool {
        let (last, scales, reference) =
            (self.bracket.inner(), self.path.scales(), self.path.reference());
        scales.has_lost_digits(fit)
            && (fit.value() - last.value()).abs()
                < CLOSED_FAR_OUT / 2.0 * scales.spread(fit.value())
            && reference.deviance(fit) > reference.deviance(last) + CLEAR_CHANGE
    }

    fn is_sound(&mut self, fit: &Fit) -> Traced<bool> {
        let fit = fit.warm_start();
        // Rounding the parameters themselves causes an error that no arithmetic could avoid.
        let unavoidable = f64::EPSILON * fit.score().abs().dot(&fit.x().abs());
        Ok(self.path.error_bound(fit)? <= QUIET + 1e3 * (unavoidable + self.origin.noise()))
    }

    fn conclude(self, finding: Finding, barrier: Option<Barrier>) -> Traced<FoundEnd> {
        let fit =
            if finding == Finding::Cutoff { self.nearest() } else { self.bracket.inner() }.clone();
        let Self { path, side, trend, bracket, .. } = self;
        let is_zero = |value: f64| {
            let way = (fit.value() - value).abs().max(trend.covered());
            value.abs() < (ROUNDED_ZERO.0 * way).min(ROUNDED_ZERO.1 * path.scales().spread(0.0))
        };
        let value = match (&barrier, finding, bracket.outer()) {
            (Some(barrier), ..)
                if (barrier.cause != Cause::Bounds || !path.has_closed_form())
                    && is_zero(barrier.value) =>
            {
                0.0
            }
            (Some(barrier), ..) => barrier.value,
            (_, Finding::Straddle { at_bound: true, .. }, Some(outer)) => outer.value(),
            _ => fit.value(),
        };
        let widths = path.scales().widths_at(fit.x());
        let failure = match finding {
            Finding::Barrier(Cause::Edge(failure)) => Some(failure),
            Finding::Horizon => None,
            _ if fit.stop() == Stop::DerivativeFree || !fit.stop().is_smooth() => {
                failure_beside(path.problem(), &fit.point(), &widths)?
            }
            _ => None,
        };
        let cut_short = finding == Finding::Horizon || (trend.is_plateau() && failure.is_some());
        let wanted = cut_short && !trend.has_bound_ahead(path);
        let plateau = if wanted { Some(find_limit(path, &trend, &fit, side)?) } else { None };
        let fit = if finding == Finding::Cutoff { path.confirm_far_fit(fit)? } else { fit };
        let verdict =
            classify(&Evidence { finding, side, value, stop: fit.stop(), failure, plateau });
        Ok(FoundEnd { verdict, side, fit, barrier })
    }
}

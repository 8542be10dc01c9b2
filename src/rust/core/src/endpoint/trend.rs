//! Tells from the fits on the way to an end whether the deviance has levelled off.
//!
//! Changes are measured per e-fold of distance, so that a deviance that grows as slowly as a
//! logarithm is still seen to grow.

use super::bracket::CLOSED_FAR_OUT;
use crate::continuation::Path;
use crate::linear::Vector;
use crate::precision::MOST_DIGITS;
use crate::sqp::{Fit, Stop};
use crate::thresholds::{CLEAR_CHANGE, CLOSED, LAST_HORIZON, QUIET};

/// A plateau is followed to this many times the scales at the maximum.
const HORIZON: f64 = 1e12;

/// Beyond this distance, the arithmetic of a plateau is suspect.
const FAR_OUT: f64 = 5.0;

/// A fit is recorded once the distance has grown by this factor.
const LEAST_STRETCH: f64 = 1.5;

/// A search crawls if this many steps in a row fall short of that.
const CRAWLING: usize = 2;

/// The deviance is level if it rises by less than this per e-fold, and would stay below the cutoff
/// for `FOLDS_AHEAD` more at that rate.
const LEVEL_RISE: f64 = 1e-2;
const FOLDS_AHEAD: f64 = 100.0;

/// A rise that is at most this share of the one before is dying away.
const SLOWING: f64 = 0.7;

/// A search that has come this many times nearer is judged afresh from there.
const COME_IN: f64 = 100.0;

/// A rise of this many times the fits' errors is real.
const CLEAR_RISE: f64 = 5.0;

struct Mark {
    /// How far out the fit is, in the parameters or the quantity, relative to their scales.
    distance: f64,
    value: f64,
    deviance: f64,
    /// How far off the deviance may be.
    error: f64,
    /// Whether the fit was finished, without which the deviance is only a bound.
    is_fitted: bool,
    x: Vector,
}

pub struct Trend {
    marks: Vec<Mark>,
    unit: f64,
    levelled: bool,
    /// Whether the slope at the latest mark shows more of a rise than the stretch before it had.
    is_steep: bool,
    /// Whether the deviance has fallen to that of a maximum at infinity.
    at_supremum: bool,
    /// How many fits in a row have not gone far enough to be recorded. It stays at a crawl.
    short_steps: usize,
}

impl Trend {
    pub fn new(path: &Path, origin: &Fit) -> Self {
        let (deviance, x) = (path.reference().deviance(origin), origin.warm_start().x().clone());
        let unit =
            origin.normal().component_mul(path.scales().widths()).norm().max(path.scales().unit());
        Self {
            marks: vec![Mark {
                distance: 1.0,
                value: origin.value(),
                deviance,
                error: 0.0,
                is_fitted: true,
                x,
            }],
            unit,
            levelled: false,
            is_steep: false,
            at_supremum: false,
            short_steps: 0,
        }
    }

    /// Whether a search that set out from far away is heading for the start, or has come much
    /// nearer to it in some parameter, or to the estimate. That way says nothing of what lies
    /// ahead.
    fn has_come_in(&self, path: &Path, fit: &Fit) -> bool {
        let (origin, x, scales) = (&self.marks[0], fit.warm_start().x(), path.scales());
        let is_nearer = |(i, &start): (usize, &f64)| {
            let size = if start == 0.0 { 1.0 } else { start.abs() };
            (origin.x[i] - start).abs() > COME_IN * ((x[i] - start).abs() + size)
        };
        let remoteness = |x: &Vector| (x - path.start()).component_div(scales.widths()).amax();
        (remoteness(x) < remoteness(&origin.x) && remoteness(x) > FAR_OUT)
            || path.start().iter().enumerate().any(is_nearer)
            || scales.spread(origin.value) > COME_IN * scales.spread(fit.value())
    }

    pub fn record(&mut self, path: &Path, fit: &Fit) {
        if self.has_come_in(path, fit) {
            *self = Self::new(path, fit);
            return;
        }
        let (deviance, cutoff) =
            (path.reference().deviance(fit), path.reference().cutoff(fit.value()));
        let change = (fit.value() - self.marks[0].value).abs();
        self.at_supremum |=
            path.reference().is_near_supremum(fit) && deviance < self.marks[0].deviance / 2.0;
        if self.marks.len() == 1 {
            self.unit = self.unit.max(change);
        }
        let distance = self.distance_to(path, fit).max(1.0 + change / self.unit);
        if distance < LEAST_STRETCH * self.mark(0).distance && self.marks.len() > 1 {
            self.short_steps += 1;
            return;
        }
        if self.short_steps < CRAWLING {
            self.short_steps = 0;
        }
        let error = 2.0 * fit.precision().tie() + 4.0 * (fit.expected_loglik() - fit.loglik());
        self.marks.push(Mark {
            distance,
            value: fit.value(),
            deviance,
            error,
            is_fitted: fit.stop() != Stop::Unfinished,
            x: fit.warm_start().x().clone(),
        });
        let (rise, smooth) = (self.rise(0), fit.stop().is_smooth());
        let is_level =
            |rise: f64| rise.abs() < LEVEL_RISE && deviance + FOLDS_AHEAD * rise < cutoff;
        let still = (deviance - self.mark(1).deviance).abs() < error + self.mark(1).error;
        // A rise may die away within one stretch, as the slope at its far end then shows.
        let local = -2.0 * fit.multiplier() * self.rate(0, |mark| mark.value);
        let faded =
            smooth && self.marks.len() > 2 && local.abs() < rise.abs() / 10.0 && is_level(local);
        // Two fits may also be equally high on either side of a hollow.
        let steepness = local.min(self.rise_ahead(fit));
        self.is_steep = smooth && fit.noise() < QUIET && steepness > rise.abs() + CLEAR_CHANGE;
        if (still && error < LEVEL_RISE) || faded || (self.is_slowing() && is_level(rise)) {
            self.levelled |= !self.is_steep;
        } else if smooth && fit.noise() < QUIET && !still && rise.abs() > LEVEL_RISE {
            // Rounding far out may ruffle a plateau, so only a quiet fit can say that it has ended.
            self.levelled = false;
        }
    }

    /// How far a fit's parameters have come: in their widths, or by the factor by which they have
    /// neared a bound.
    pub fn distance_to(&self, path: &Path, fit: &Fit) -> f64 {
        let (x, origin, domain) = (fit.warm_start().x(), &self.marks[0].x, path.domain());
        let neared = (0..x.len())
            .map(|i| domain.room(origin, i) / domain.room(x, i))
            .filter(|r| r.is_finite());
        neared.fold(1.0 + (x - origin).component_div(path.scales().widths()).amax(), f64::max)
    }

    fn mark(&self, back: usize) -> &Mark {
        &self.marks[self.marks.len().saturating_sub(1 + back)]
    }

    /// The change per e-fold of distance, over the stretch `back` from the latest.
    fn rate(&self, back: usize, measure: impl Fn(&Mark) -> f64) -> f64 {
        let (outer, inner) = (self.mark(back), self.mark(back + 1));
        (measure(outer) - measure(inner)) / (outer.distance / inner.distance).ln()
    }

    fn rise(&self, back: usize) -> f64 {
        self.rate(back, |mark| mark.deviance)
    }

    /// The rise per e-fold if the parameters go straight on from the latest fit. The quantity's
    /// mean pace over the stretch would overstate it, where the quantity nears a limit.
    fn rise_ahead(&self, latest: &Fit) -> f64 {
        let share = 1.0 - self.mark(1).distance / self.mark(0).distance;
        -2.0 * latest.multiplier() * latest.normal().dot(&self.heading()) / share
    }

    fn is_slowing(&self) -> bool {
        let earlier = [1, self.marks.len() / 2].map(|back| self.rise(back).abs());
        self.marks.len() > 2
            && !self.is_steep
            && self.rise(0).abs() < SLOWING * earlier[0].max(earlier[1])
    }

    pub fn is_level(&self) -> bool {
        self.levelled
    }

    /// Whether there is a plateau, which the arithmetic may cut short.
    pub fn is_plateau(&self) -> bool {
        self.at_supremum || (self.levelled && self.is_far_out())
    }

    /// Whether the deviance is level or nearly so, at a distance where rounding may take over.
    pub fn is_far_out(&self) -> bool {
        self.mark(0).distance >= FAR_OUT
            && (self.levelled || (self.is_slowing() && self.rise(0).abs() < 30.0 * LEVEL_RISE))
    }

    pub fn has_crawled(&self) -> bool {
        self.short_steps >= CRAWLING
    }

    /// Whether a step to a fit would go far out, and further than any before.
    pub fn would_leap_to(&self, path: &Path, fit: &Fit) -> bool {
        self.distance_to(path, fit) > FAR_OUT.max(LEAST_STRETCH * self.mark(0).distance)
    }

    /// Whether the search has gone on for longer than a regular end needs.
    pub fn is_long(&self) -> bool {
        self.marks.len() > 2 || self.levelled
    }

    /// How many radii a parameter may move next: freely at first, and ever more on a plateau.
    pub fn radii(&self) -> f64 {
        match self.marks.len() {
            1 => 30.0,
            _ if self.levelled && self.mark(0).distance > HORIZON.powf(0.25) => 10.0,
            _ => 1.5,
        }
    }

    /// Whether a plateau has been followed far enough to ask where the quantity goes.
    pub fn is_at_horizon(&self, last: &Fit) -> bool {
        // A deviance that grows by a power of the quantity is tiny for many decades before it
        // shows.
        let (latest, before) = (self.mark(0), self.mark(1));
        let has_risen = |from: &Mark| {
            latest.deviance - from.deviance > CLEAR_RISE * (latest.error + from.error)
        };
        // While it still rises, the quantity itself must have come as far as the horizon.
        let enough = if has_risen(self.mark_at(0.75)) { HORIZON } else { HORIZON.sqrt() };
        let far = self.covered() > enough * self.unit || self.late_pace() < SLOWING / 2.0;
        let steady = self.rise(0)
            < self.rise(1).max(if has_risen(before) { 0.0 } else { LEVEL_RISE / 10.0 });
        // A parameter that leaps toward its bound need not move the quantity, which then seems to
        // stop.
        let has_leapt =
            latest.distance > HORIZON.sqrt() * before.distance && self.late_pace() < SLOWING / 2.0;
        self.levelled
            && steady
            && !has_leapt
            && (self.is_exhausted(last) || (self.mark(0).distance > HORIZON && far))
    }

    /// Whether there is nothing to gain by following it further.
    pub fn is_exhausted(&self, last: &Fit) -> bool {
        let distance = self.mark(0).distance;
        self.has_arrived(last)
            || distance > LAST_HORIZON
            || (last.warm_start().digits_needed() > MOST_DIGITS && distance > FAR_OUT)
    }

    /// Whether the quantity has stopped changing. Many digits in the parameters leave fewer for it.
    pub fn has_arrived(&self, last: &Fit) -> bool {
        let share = (CLOSED * last.digits_needed()).clamp(CLOSED, CLOSED_FAR_OUT / 2.0);
        let change = (self.mark(0).value - self.mark(1).value).abs();
        self.marks.len() > 2 && change < share * self.covered()
    }

    /// Whether the rise of the deviance dies away per e-fold of the quantity too. Other parameters
    /// may run through many decades while it has hardly begun. And the last quarter of them,
    /// had it come again, must not have reached the cutoff.
    pub fn is_level_in_quantity(&self, cutoff: f64) -> bool {
        // A rise that rounding cut short must leave room to go on up to the horizon.
        if !self.is_long_plateau() {
            let ahead = self.rise(0) * (HORIZON / self.mark(0).distance).ln();
            return self.levelled || self.at_supremum || self.mark(0).deviance + ahead < cutoff;
        }
        let folds = |mark: &Mark| ((mark.value - self.marks[0].value).abs() / self.unit).ln_1p();
        let rise =
            |from: &Mark, to: &Mark| (to.deviance - from.deviance) / (folds(to) - folds(from));
        let (early, middle, late) = (self.mark_at(0.25), self.mark_at(0.75), self.mark(0));
        let last = rise(middle, late)
            .min(rise(self.mark(1), late).abs() + rise(self.mark(2), self.mark(1)).abs());
        // A rise that keeps slowing adds up to this much more.
        let ahead = (late.deviance - middle.deviance).max(last / (1.0 - SLOWING));
        // A fit that stopped short makes the rise before it steep, and the one after it slow.
        let is_measured = |mark: &Mark| mark.is_fitted || mark.distance < early.distance;
        let earlier = if self.marks.iter().all(is_measured) { rise(early, middle) } else { 0.0 };
        late.deviance + ahead < cutoff && last.abs() < LEVEL_RISE.max(SLOWING * earlier)
    }

    /// The last mark within a share of the e-folds so far.
    fn mark_at(&self, share: f64) -> &Mark {
        let distance = self.mark(0).distance.powf(share);
        self.marks.iter().rfind(|mark| mark.distance <= distance).unwrap_or(&self.marks[0])
    }

    /// Whether a fit has run out toward the end of the doubles, with no plateau to show for it.
    pub fn is_out_of_range(&self, path: &Path, fit: &Fit) -> bool {
        !self.levelled && fit.x().component_div(path.scales().widths()).amax() > LAST_HORIZON
    }

    /// Whether the parameter that carries the search outward is heading for a bound.
    pub fn has_bound_ahead(&self, path: &Path) -> bool {
        let heading = self.heading();
        let pace = heading.component_div(path.scales().widths()).abs();
        let carries =
            !pace.is_empty() && pace.max() > (self.mark(0).distance - self.mark(1).distance) / 10.0;
        carries
            && path
                .domain()
                .room_toward(&self.mark(0).x, pace.imax(), heading[pace.imax()])
                .is_finite()
    }

    /// How far the quantity has come.
    pub fn covered(&self) -> f64 {
        (self.mark(0).value - self.marks[0].value).abs()
    }

    /// Its pace per e-fold over the last quarter of the e-folds, relative to its pace over all.
    pub fn late_pace(&self) -> f64 {
        let (last, folds) = (self.mark(0), self.mark(0).distance.ln());
        let from = self.mark_at(0.75);
        (last.value - from.value).abs() / self.covered() * folds
            / (last.distance / from.distance).ln()
    }

    /// The quantity at each e-fold that was recorded.
    pub fn values(&self) -> Vec<(f64, f64)> {
        self.marks.iter().map(|mark| (mark.distance.ln(), mark.value)).collect()
    }

    /// Whether the plateau has been followed over many decades.
    pub fn is_long_plateau(&self) -> bool {
        self.mark(0).distance > HORIZON.sqrt()
    }

    /// The parameters' change over the latest stretch.
    pub fn heading(&self) -> Vector {
        &self.mark(0).x - &self.mark(1).x
    }
}

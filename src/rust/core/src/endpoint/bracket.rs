//! The fits that lie nearest to an end, and the next value to try between them.

use crate::continuation::{between, follow, Path, Reference, Traced};

use crate::precision::Accuracy;
use crate::sqp::Fit;
use crate::thresholds::{CLOSED, MOST_TRIES};

/// Where the parameters have lost digits, values are told apart only to this share of their spread.
pub const CLOSED_FAR_OUT: f64 = 2e-5;

/// Hermite's estimate is believed within this factor of Newton's.
const HERMITE_RANGE: f64 = 3.0;

/// The last two fits inside the set, and the nearest outside.
pub struct Bracket {
    side: f64,
    before: Option<Fit>,
    inner: Fit,
    outer: Option<Fit>,
    /// Steps since `outer` last moved.
    outer_age: usize,
}

impl Bracket {
    pub fn new(side: f64, inner: Fit, outer: Option<Fit>) -> Self {
        Self { side, before: None, inner, outer, outer_age: 0 }
    }

    pub fn before(&self) -> Option<&Fit> {
        self.before.as_ref()
    }

    pub fn inner(&self) -> &Fit {
        &self.inner
    }

    pub fn outer(&self) -> Option<&Fit> {
        self.outer.as_ref()
    }

    pub fn nearest(&self, reference: Reference) -> &Fit {
        let nearer =
            |outer: &&Fit| reference.excess(outer).abs() < reference.excess(&self.inner).abs();
        self.outer().filter(nearer).unwrap_or(&self.inner)
    }

    pub fn insert(&mut self, reference: Reference, fit: Fit) {
        if !reference.is_inside(&fit) {
            if fit.value() == self.inner.value() {
                self.inner = self.before.take().unwrap_or_else(|| fit.clone());
            }
            (self.outer, self.outer_age) = (Some(fit), 0);
            return;
        }
        self.outer_age += 1;
        self.outer.take_if(|outer| self.side * (fit.value() - outer.value()) >= 0.0);
        let last = std::mem::replace(&mut self.inner, fit);
        if last.value() != self.inner.value() {
            self.before = Some(last);
        }
    }

    /// The change from `near` at which the excess should vanish, by inverse interpolation with help
    /// from `far`.
    pub fn estimate(&self, reference: Reference, near: &Fit, far: Option<&Fit>) -> Option<f64> {
        let rising =
            |fit: &Fit| reference.excess_slope(fit).filter(|slope| self.side * slope > 0.0);
        let excess = reference.excess(near);
        let chord = far.map(|far| (reference.excess(far) - excess, far.value() - near.value()));
        let chord = chord.filter(|(rise, run)| self.side * rise * run > 0.0);
        let Some(slope) = rising(near) else {
            return chord
                .filter(|_| reference.excess_slope(near).is_none())
                .map(|(rise, run)| -excess * run / rise);
        };
        let newton = -excess / slope;
        let Some((rise, run)) = chord else { return Some(newton) };
        let (t, first) = (-excess / rise, rise / slope);
        let cubic = far.and_then(rising).map_or(0.0, |slope| first + rise / slope - 2.0 * run);
        let hermite = first * t + (run - first) * t * t + cubic * t * t * (t - 1.0);
        Some(if (hermite / newton).ln().abs() < HERMITE_RANGE.ln() { hermite } else { newton })
    }

    /// Whether the two sides adjoin, so that the deviance jumps between them.
    pub fn is_closed(&self, path: &Path) -> bool {
        self.outer().is_some_and(|outer| {
            let (value, scales) = (self.inner.value(), path.scales());
            let least = match scales.has_lost_digits(&self.inner) {
                true => CLOSED_FAR_OUT * scales.spread(value),
                false => {
                    CLOSED * value.abs().min(scales.spread(value))
                        + 4.0 * f64::EPSILON * value.abs()
                }
            };
            let apart = (outer.x() - self.inner.x())
                .component_div(&scales.widths().inf(&self.inner.geometry().widths()))
                .amax();
            (outer.value() - value).abs() <= least || apart < CLOSED / 1e3
        })
    }

    /// The next fit within the bracket, if there is room for one and it succeeds.
    pub fn narrow(&self, path: &mut Path) -> Traced<Option<Fit>> {
        let (Some(outer), inner, reference) = (self.outer(), &self.inner, path.reference()) else {
            return Ok(None);
        };
        if self.is_closed(path) {
            // The outer fit may only have fallen on a lower branch.
            let least = outer.loglik() + 10.0 * outer.precision().branch_gap();
            let again = follow(path, inner, outer.value(), Accuracy::End)?;
            return Ok(again.filter(|again| again.loglik() > least && reference.is_inside(again)));
        }
        let near = self.nearest(reference);
        let far = if std::ptr::eq(near, inner) { outer } else { inner };
        let gaining =
            |before: &Fit| reference.excess(inner) > reference.excess(before) / HERMITE_RANGE;
        let converging = self.outer_age < MOST_TRIES || self.before().is_some_and(gaining);
        let span = outer.value() - inner.value();
        let within =
            |value: &f64| (CLOSED..1.0 - CLOSED).contains(&((value - inner.value()) / span));
        let estimate =
            self.estimate(reference, near, Some(far)).map(|change| near.value() + change);
        let value = match estimate.filter(within).filter(|_| converging) {
            Some(value) => value,
            // Halving in the parameters suits a quantity that spans many decades, and halving its
            // value suits parameters that do.
            None if self.outer_age % 2 == 1 => inner.value() + span / 2.0,
            None => Some(path.quantity(&inner.warm_start().x().lerp(outer.warm_start().x(), 0.5))?)
                .filter(within)
                .unwrap_or(inner.value() + span / 2.0),
        };
        Ok(between(path, [inner, outer], value, None, Accuracy::End)?.fit())
    }
}

//! What a careful user would check of a profile.

mod flat;
mod jumps;

pub use flat::{flat_parameters, limit_at_maximum};

use crate::continuation::{follow, Path, Top, Traced};
use crate::endpoint::{Basis, FoundEnd};
use crate::linear::Vector;
use crate::precision::Accuracy;
use crate::set::{Effort, Set};
use crate::sqp::{Fit, Stop};
use crate::thresholds::{LEVEL, VISIBLE};
use proflik_model::{watch, Result};

/// Over the least visible step, a kink bends a quantity by this share of its change.
const KINK_BEND: f64 = 0.1;

#[derive(Clone, Debug, Default)]
pub struct Checks {
    /// The largest miss of g(x) = q on the curve and at the ends, relative to the quantity's scale.
    pub constraint_error: f64,
    pub unconverged: usize,
    /// How far from the maximum the path comes back to the estimate. NaN if it was not tried.
    pub top_gap: f64,
    /// Values of the quantity at which the other parameters jump.
    pub jumps: Vec<f64>,
    /// Values at which the deviance jumps.
    pub breaks: Vec<f64>,
    /// How many fits from other starting values were compared with the profile.
    pub restarts: usize,
    /// How many of them lay above it, and were added to it.
    pub improved: usize,
    /// Whether some end lies on a kink or at the edge of an undefined region.
    pub cornered: bool,
}

/// `curve` is in increasing order.
pub fn run_checks(
    path: &mut Path,
    set: &mut Set,
    top: &Top,
    curve: &[Fit],
    effort: Effort,
) -> Traced<Checks> {
    path.problem().trace.phase = "checks";
    let (crossings, reference) =
        (Vec::from_iter(set.crossings().map(|end| end.fit.clone())), path.reference());
    let (restarts, improved) = set.restarts();
    let mut checks = Checks { restarts, improved, ..Checks::default() };
    for is_first in watch::jobs([true, false]) {
        match is_first {
            true if curve.is_empty() => checks.top_gap = f64::NAN,
            true => checks.top_gap = top_gap(path, top, set.parts()[0].branch.fits())?,
            false => jumps::find_jumps(path, set, curve, &mut checks)?,
        }
    }
    // Values are remembered, which would hide a quantity that does not repeat them.
    if !effort.is_led {
        checks.constraint_error = path.quantity_drift(&top.origin)?;
    }
    for fit in crossings.iter().chain([&top.origin]) {
        checks.cornered |= fit.stop() == Stop::DerivativeFree || is_kink(path, fit.warm_start())?;
    }
    for fit in curve.iter().chain(&crossings) {
        let miss =
            (path.quantity(fit.x())? - fit.value()).abs() / path.scales().spread(fit.value());
        checks.constraint_error = checks.constraint_error.max(miss);
        checks.unconverged += usize::from(!fit.stop().is_converged());
    }
    let is_break = |end: &&FoundEnd| {
        end.verdict.basis == Basis::DevianceJump
            || reference.miss(&end.fit).abs() > LEVEL + end.fit.precision().end_tolerance()
    };
    checks.breaks.extend(set.crossings().filter(is_break).map(|end| end.fit.value()));
    Ok(checks)
}

/// How far from the maximum the path comes back from a neighbour, which owes nothing to the free
/// fit. One neighbour may lie on another branch, and the other is then tried.
fn top_gap(path: &mut Path, top: &Top, branch: &[Fit]) -> Traced<f64> {
    let (value, mut gap) = (top.maximum.value(), f64::NAN);
    let neighbours = [
        branch.iter().rfind(|fit| fit.value() < value),
        branch.iter().find(|fit| fit.value() > value),
    ];
    // A maximum at infinity or at a pole is no point of the path.
    for neighbour in neighbours.into_iter().flatten().filter(|_| top.origin.x() == top.maximum.x())
    {
        if gap < neighbour.precision().tolerance(Accuracy::Rough) {
            break;
        }
        if let Some(back) = follow(path, neighbour, value, Accuracy::Curve)? {
            gap = gap.min(
                (path.reference().deviance(&back).abs() / 2.0 - back.precision().margin()).max(0.0),
            );
        }
    }
    Ok(gap)
}

/// Whether the quantity bends at a point as much as it slopes: a kink, or a vanishing gradient.
fn is_kink(path: &mut Path, fit: &Fit) -> Result<bool> {
    if path.has_closed_form() {
        return Ok(false);
    }
    let width = |i: usize| fit.geometry().width(i).min(path.domain().room(fit.x(), i));
    let step = Vector::from_fn(fit.x().len(), |i, _| VISIBLE * width(i) / (1.0 + i as f64));
    let mut at = |length: f64| path.quantity(&(fit.x() + &step * length));
    let bend = at(1.0)? + at(-1.0)? - 2.0 * at(0.0)?;
    let error = 4.0 * path.quantity_noise() + 1e3 * f64::EPSILON * fit.value().abs();
    Ok(bend.abs() > KINK_BEND * VISIBLE * fit.quantity_width() + error)
}

//! Tells whether the estimate is one of many, or a limit that no fit attains.

use crate::continuation::{Path, Top, Traced};
use crate::endpoint::Basis;
use crate::precision::Accuracy;
use crate::set::Set;
use crate::sqp::Fit;
use crate::thresholds::UNIT_LOSS;

/// The top is probed at this share of the distance at which the deviance passes `UNIT_LOSS`.
const PROBE_SHARE: f64 = 0.03;

/// A parameter takes part if it moves by this share of the one that moves most, or of its width.
const LEAST_MOVE: f64 = 1e-2;

/// A solver's error tilts a ridge smoothly, which no measure of noise shows. So a fit that is the
/// first of these in widths from the maximum may have the second as its deviance.
const TILTED_RIDGE: (f64, f64) = (10.0, 0.01);

fn is_at_maximum(path: &Path, maximum: &Fit, fit: &Fit) -> bool {
    let is_far = maximum.geometry().extent(&(fit.x() - maximum.x())) > TILTED_RIDGE.0;
    let exact = fit.precision().tie() / 5.0 + fit.precision().margin();
    path.reference().deviance(fit) < if is_far { exact.max(TILTED_RIDGE.1) } else { exact }
}

/// The end toward which the profile falls for good, if the maximum lies there.
pub fn limit_at_maximum(path: &mut Path, set: &Set) -> Traced<Option<f64>> {
    let (reference, mut limits) = (path.reference(), Vec::new());
    for end in set.parts()[0].ends[..2].iter().filter(|end| reference.is_near_supremum(&end.fit)) {
        // The fits along a plateau are rough.
        let fit = path.refit(&end.fit, Accuracy::Curve)?;
        if reference.deviance(&fit).min(reference.deviance(&end.fit)) < fit.precision().branch_gap()
        {
            limits.push(
                matches!(end.verdict.basis, Basis::Plateau | Basis::Extreme)
                    .then_some(end.verdict.value),
            );
        }
    }
    Ok(if limits.len() == 1 { limits[0] } else { None })
}

/// The parameters that move along a plateau at the top, if the quantity moves with them.
pub fn flat_parameters(path: &mut Path, set: &mut Set, top: &Top) -> Traced<Vec<usize>> {
    let (reference, centre) = (path.reference(), top.maximum.value());
    let (error, gap) = (top.maximum.standard_error(), top.maximum.precision().branch_gap());
    for index in 0..2 {
        let (part, maximum) = (&set.parts()[0], &top.maximum);
        let (end, from_centre) = (&part.ends[index], |fit: &Fit| (fit.value() - centre).abs());
        let distance = from_centre(&end.fit);
        if !distance.is_normal() {
            continue;
        }
        let clear = |fit: &&Fit| {
            reference.deviance(fit) > UNIT_LOSS && end.side * (fit.value() - centre) > 0.0
        };
        let near = centre
            + end.side
                * PROBE_SHARE
                * part.branch.fits().iter().filter(clear).map(from_centre).fold(distance, f64::min);
        let fit = match is_at_maximum(path, maximum, &end.fit) {
            true => Some(end.fit.clone()),
            // Where the curvature foresees a clear loss, no fit is needed.
            false
                if ((near - centre) / error).powi(2) > 2.0 * gap
                    || -maximum.tangent(path.domain(), near - centre, 1.0).gain > gap =>
            {
                None
            }
            false => set.solve(path, near, Accuracy::Curve)?.fit(),
        };
        if let Some(fit) = fit.filter(|fit| is_at_maximum(path, maximum, fit)) {
            let moves = (fit.x() - maximum.x()).component_div(path.scales().widths()).abs();
            // The fit's own error moves the parameters a little.
            let least =
                (LEAST_MOVE * moves.amax().min(1.0)).max((2.0 * fit.precision().tie()).sqrt());
            if moves.amax() > least {
                return Ok(path.problem().positions(|i| moves[i] > least));
            }
        }
    }
    Ok(Vec::new())
}

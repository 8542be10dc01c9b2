//! Where the quantity goes along a plateau. The likelihood cannot be followed to infinity, but the
//! quantity often can.

use super::evidence::Limit;
use super::trend::Trend;
use crate::continuation::Path;
use crate::linear::Vector;
use crate::sqp::Fit;
use crate::thresholds::{SAME_VALUE, VISIBLE};
use proflik_model::Result;

/// The quantity is evaluated at these multiples of the last step. As each is the square of the one
/// before, even log(log(distance)) rises steadily.
const LENGTHS: [f64; 7] = [1e2, 1e4, 1e8, 1e16, 1e32, 1e64, 1e128];

/// Increments that keep this share of their size diverge.
const STEADY: f64 = 0.95;

/// A quantity whose late pace is below the first of these has converged. Above the second it may
/// diverge, and above the third it does, as a logarithm would.
const PACES: (f64, f64, f64) = (2e-5, 0.4, 0.7);

/// A limit is believed only within this share of the way so far.
const MOST_REMAINING: f64 = 0.2;

/// The limit on which the fits so far and the quantity's own values further on agree.
pub fn find_limit(path: &mut Path, trend: &Trend, last: &Fit, side: f64) -> Result<Limit> {
    let (pace, value, covered) = (trend.late_pace(), last.value(), trend.covered());
    let reach = covered * ((pace + SAME_VALUE) / (1.0 - STEADY)).min(MOST_REMAINING);
    let agreed = |limit: Limit| match limit {
        // The last fit is in the set, so no limit lies clearly short of it.
        Limit::Finite(limit) => (-reach.min(PACES.0 * covered)..=reach)
            .contains(&(side * (limit - value)))
            .then_some(limit),
        _ => None,
    };
    let heading = trend.heading();
    let further = extrapolate(path, last, &heading, side, covered)?;
    let mut limit = agreed(further);
    if limit.is_none() && pace < PACES.1 {
        let widths = path.scales().widths();
        let least = VISIBLE * heading.component_div(widths).amax();
        let main = heading
            .zip_map(widths, |step, width| if step.abs() < least * width { 0.0 } else { step });
        limit = agreed(extrapolate(path, last, &main, side, covered)?)
            .or(agreed(finite_limit(&trend.values(), covered)))
            .or((pace < PACES.0).then_some(value));
    }
    let steady = pace > PACES.2 && trend.is_long_plateau() && covered > path.scales().unit();
    // A quantity that is on its way back from far out has shown nothing of what lies beyond.
    let is_outbound =
        side * value > 0.0 || side * (value - path.quantity(&path.start().clone())?) > 0.0;
    let diverges = is_outbound && (steady || (further == Limit::Infinite && pace > PACES.1));
    Ok(match limit {
        Some(limit) if limit.abs() < SAME_VALUE * covered => Limit::Finite(0.0),
        Some(limit) if (limit.abs() - 1.0).abs() < SAME_VALUE * covered.min(1.0) => {
            Limit::Finite(limit.signum())
        }
        Some(limit) => Limit::Finite(limit),
        None if diverges && trend.is_level_in_quantity(path.reference().cutoff(value)) => {
            Limit::Infinite
        }
        None => Limit::Unknown,
    })
}

/// Follows a step in a straight line. `covered` is how far the quantity has come.
fn extrapolate(
    path: &mut Path,
    last: &Fit,
    heading: &Vector,
    side: f64,
    covered: f64,
) -> Result<Limit> {
    let mut values = vec![(0.0, last.value())];
    for length in LENGTHS {
        let value =
            path.quantity(&path.domain().clamp(last.warm_start().x() + heading * length))?;
        match side * (value - values[values.len() - 1].1) {
            f64::INFINITY => return Ok(Limit::Infinite),
            increment if increment.abs() <= f64::EPSILON * covered && values.len() > 1 => {
                return Ok(Limit::Finite(value))
            }
            increment if increment > 0.0 => values.push((length.ln(), value)),
            _ => break,
        }
    }
    Ok(match values[..] {
        [_, .., b, c, d] if (d.1 - c.1) / (c.1 - b.1) > STEADY => Limit::Infinite,
        _ => finite_limit(&values, covered),
    })
}

/// The limit of values at growing logarithms of the distance, if two estimates of it agree.
fn finite_limit(values: &[(f64, f64)], covered: f64) -> Limit {
    let [.., a, b, c, d] = values[..] else { return Limit::Unknown };
    let [first, second] = [[a, b, c], [b, c, d]].map(rational_limit);
    if (second - first).abs() < PACES.0 * covered {
        Limit::Finite(second)
    } else {
        Limit::Unknown
    }
}

/// The limit of `limit + a / (t + b)` through three points (Wynn's rho algorithm, 1956).
fn rational_limit([first, second, third]: [(f64, f64); 3]) -> f64 {
    let reciprocal = |from: (f64, f64), to: (f64, f64)| (to.0 - from.0) / (to.1 - from.1);
    second.1 + (third.0 - first.0) / (reciprocal(second, third) - reciprocal(first, second))
}

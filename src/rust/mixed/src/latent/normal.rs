//! Normal probabilities of intervals and rectangles.

use proflik_rows::special::{gauss_rule, Law};
pub use proflik_rows::special::{log_normal_density as log_density, normalise};
use std::f64::consts::PI;
use std::sync::LazyLock;

/// A rectangle this much less likely than under independence is lost in the quadrature's error.
const LEAST_DEPENDENCE: f64 = 1e-9;

static LEGENDRE: LazyLock<Vec<(f64, f64)>> =
    LazyLock::new(|| gauss_rule(8, |k| k / (4.0 * k * k - 1.0).sqrt()));

/// The probability between two ends, one of which is infinite.
pub fn tail([low, high]: [f64; 2]) -> f64 {
    Law::Normal.below(if low.is_finite() { -low } else { high })
}

fn log_below(z: f64) -> f64 {
    Law::Normal.log_below(z, Law::Normal.shared(z))
}

pub fn log_between([low, high]: [f64; 2]) -> f64 {
    let (low, high) = if low + high > 0.0 { (-high, -low) } else { (low, high) };
    let whole = log_below(high);
    match low.is_finite() {
        true => whole + (-(log_below(low) - whole).exp_m1()).ln(),
        false => whole,
    }
}

/// The probability of a rectangle, over what it would be without the correlation. It is Plackett's
/// (1954) integral along the correlation r, in w² = (1 - r) / (1 + r), on panels that halve w.
/// `log_apart` is the log of the probability without correlation.
pub fn dependence(first: [f64; 2], second: [f64; 2], correlation: f64, log_apart: f64) -> f64 {
    let second = if correlation < 0.0 { [-second[1], -second[0]] } else { second };
    let correlation = correlation.abs().min(1.0 - f64::EPSILON);
    let least = ((1.0 - correlation) / (1.0 + correlation)).sqrt();
    let mut total = 0.0;
    for (i, j) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
        let (h, k) = (first[i], second[j]);
        if h.is_infinite() || k.is_infinite() {
            continue;
        }
        let (across, along) = ((h - k).powi(2) / 8.0, (h + k).powi(2) / 8.0);
        let mut top = 1.0;
        while top > least {
            let bottom = least.max(top / 2.0);
            let integrand = |&(node, weight): &(f64, f64)| {
                let square = (0.5 * (top + bottom + node * (top - bottom))).powi(2);
                let exponent = -(1.0 + square) * (across / square + along) - log_apart;
                weight * exponent.exp() / (1.0 + square)
            };
            let panel = (top - bottom) * LEGENDRE.iter().map(integrand).sum::<f64>();
            total += if i == j { panel } else { -panel };
            top = bottom;
        }
    }
    (1.0 + total / PI).max(LEAST_DEPENDENCE)
}

//! The laws behind links, thresholds and survival times, each at location 0 and scale 1.

use super::arithmetic::{log_one_minus_exp, log_one_plus};
use std::f64::consts::{FRAC_1_SQRT_2, LN_2, PI};

pub const LOG_ROOT_TAU: f64 = 0.918_938_533_204_672_7;

/// Below this, the inverse Mills ratio's excess over -z is better taken from Laplace's continued
/// fraction than by subtraction. So many of its terms are right to the last digit there.
const FAR_NORMAL_TAIL: (f64, u8) = (-20.0, 9);

/// Below this, log(1 - exp(-exp(z))) is z to the last digit.
const FAR_EXTREME_TAIL: f64 = -40.0;

/// Newton's method reaches a normal quantile in at most seven steps.
const MOST_NEWTON_STEPS: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Law {
    Normal,
    Logistic,
    Cauchy,
    /// Of a minimum, as the complementary log-log link and the log of a Weibull time have.
    Extreme,
    /// Of a maximum.
    Gumbel,
}

pub fn log_normal_density(z: f64) -> f64 {
    -0.5 * z * z - LOG_ROOT_TAU
}

fn mills_excess(z: f64) -> f64 {
    (1..=FAR_NORMAL_TAIL.1).rev().fold(0.0, |rest, k| f64::from(k) / (rest - z))
}

/// The log probability below z, from the probability `beyond` it, away from 0.
fn log_below_from(z: f64, beyond: f64) -> f64 {
    if z > 0.0 {
        log_one_plus(-beyond)
    } else {
        beyond.ln()
    }
}

impl Law {
    /// The law of minus the variable.
    pub fn mirrored(self) -> Self {
        match self {
            Self::Extreme => Self::Gumbel,
            Self::Gumbel => Self::Extreme,
            symmetric => symmetric,
        }
    }

    #[inline(always)]
    pub fn below(self, z: f64) -> f64 {
        match self {
            Self::Normal => 0.5 * libm::erfc(-z * FRAC_1_SQRT_2),
            Self::Logistic => 1.0 / (1.0 + (-z).exp()),
            Self::Cauchy => 1f64.atan2(-z) / PI,
            Self::Extreme => -(-z.exp()).exp_m1(),
            Self::Gumbel => (-(-z).exp()).exp(),
        }
    }

    /// The costly part of the next three functions, which each takes as `shared`.
    #[inline(always)]
    pub fn shared(self, z: f64) -> f64 {
        match self {
            Self::Normal if z < FAR_NORMAL_TAIL.0 => {
                log_normal_density(z) - (mills_excess(z) - z).ln()
            }
            Self::Normal | Self::Cauchy => log_below_from(z, self.below(-z.abs())),
            Self::Logistic => (-z.abs()).exp(),
            Self::Extreme => z.exp(),
            Self::Gumbel => (-z).exp(),
        }
    }

    #[inline(always)]
    pub fn log_below(self, z: f64, shared: f64) -> f64 {
        match self {
            Self::Normal | Self::Cauchy => shared,
            Self::Logistic => z.min(0.0) - log_one_plus(shared),
            Self::Extreme if z < FAR_EXTREME_TAIL => z,
            Self::Extreme => log_one_minus_exp(-shared),
            Self::Gumbel => -shared,
        }
    }

    /// The derivative of `log_below`.
    #[inline(always)]
    pub fn slope(self, z: f64, shared: f64) -> f64 {
        match self {
            Self::Normal if z < FAR_NORMAL_TAIL.0 => mills_excess(z) - z,
            Self::Normal => (log_normal_density(z) - shared).exp(),
            Self::Logistic => (if z > 0.0 { shared } else { 1.0 }) / (1.0 + shared),
            Self::Cauchy => (-shared).exp() / (PI * (1.0 + z * z)),
            Self::Extreme if z < FAR_EXTREME_TAIL => 1.0,
            Self::Extreme if shared == f64::INFINITY => 0.0,
            Self::Extreme => shared / shared.exp_m1(),
            Self::Gumbel => shared,
        }
    }

    /// Minus the derivative of that `slope`.
    #[inline(always)]
    pub fn bend(self, z: f64, shared: f64, slope: f64) -> f64 {
        match self {
            Self::Logistic => shared / ((1.0 + shared) * (1.0 + shared)),
            _ if slope == 0.0 => 0.0,
            Self::Normal if z < FAR_NORMAL_TAIL.0 => slope * mills_excess(z),
            Self::Normal => slope * (slope + z),
            Self::Cauchy => slope * (slope + 2.0 * z / (1.0 + z * z)),
            Self::Extreme => slope * (shared + slope - 1.0),
            Self::Gumbel => shared,
        }
    }
}

/// The point below which the normal law has the log probability `log`.
pub fn normal_quantile(log: f64) -> f64 {
    if log > -LN_2 {
        return if log > 0.0 { f64::NAN } else { -normal_quantile(log_one_minus_exp(log)) };
    }
    // The log probability is concave, so the steps approach from below.
    let mut z = -(-2.0 * log).sqrt();
    for _ in (0..MOST_NEWTON_STEPS).filter(|_| log.is_finite()) {
        let here = Law::Normal.shared(z);
        let step = (log - here) / Law::Normal.slope(z, here);
        z += step;
        if step.abs() < f64::EPSILON.sqrt() {
            break;
        }
    }
    z
}

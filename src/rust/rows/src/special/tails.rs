//! The logs of the incomplete gamma and beta functions, and their inverses.

use super::arithmetic::log_one_minus_exp;
use super::gamma::{poisson_deviance, stirling_error};
use super::latent::{Law, LOG_ROOT_TAU};
use std::f64::consts::LN_2;

/// The terms that a series needs grow as the root of its shape, so this allows shapes up to 1e10.
const MOST_TERMS: u32 = 1 << 20;

/// Each takes a point and up to two shapes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Family {
    Gamma,
    Beta,
    /// The odds of a beta variable, which keep their digits at both ends.
    BetaPrime,
    Student,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tail {
    Lower,
    Upper,
}

impl Tail {
    pub fn other(self) -> Self {
        match self {
            Self::Lower => Self::Upper,
            Self::Upper => Self::Lower,
        }
    }
}

/// The log probability of the one tail that was computed without cancellation.
type Known = (Tail, f64);

impl Family {
    pub fn log_tail(self, tail: Tail, x: f64, a: f64, b: f64) -> f64 {
        if x.is_nan() || a.is_nan() || b.is_nan() || a < 0.0 || b < 0.0 {
            return f64::NAN;
        }
        let (known, log) = match self {
            Self::Gamma => gamma(x, a),
            Self::Beta => beta([x, 1.0 - x], [a, b]),
            Self::BetaPrime => beta_prime(x, [a, b]),
            Self::Student => student(x, a),
        };
        if known == tail {
            log
        } else {
            log_one_minus_exp(log)
        }
    }

    /// Bisects the floating-point numbers themselves, which takes 64 steps at any scale.
    pub fn quantile(self, tail: Tail, log: f64, a: f64, b: f64) -> f64 {
        let (least, most) = match self {
            Self::Gamma | Self::BetaPrime => (0.0, f64::INFINITY),
            Self::Beta => (0.0, 1.0),
            Self::Student => (f64::NEG_INFINITY, f64::INFINITY),
        };
        if log > 0.0 || log.is_nan() || self.log_tail(tail, least, a, b).is_nan() {
            return f64::NAN;
        } else if log == 0.0 || log.is_infinite() {
            return if (log == 0.0) == (tail == Tail::Lower) { most } else { least };
        }
        let number = |rank: i64| f64::from_bits(rank.unsigned_abs()).copysign(rank as f64);
        let (mut low, mut high) = (-(least.abs().to_bits() as i64), most.to_bits() as i64);
        while low + 1 < high {
            let middle = low.midpoint(high);
            match (self.log_tail(tail, number(middle), a, b) < log) == (tail == Tail::Lower) {
                true => low = middle,
                false => high = middle,
            }
        }
        number(if low == 0 { low } else { high })
    }
}

/// `first` + a₁ / (b₁ + a₂ / ...), by Lentz's method. `term` gives each a and b.
fn continued_fraction(first: f64, term: impl Fn(f64) -> (f64, f64)) -> f64 {
    let (mut value, mut upper, mut lower) = (first, first, 0.0);
    for (a, b) in (1..MOST_TERMS).map(|m| term(f64::from(m))) {
        (upper, lower) = (b + a / upper, (b + a * lower).recip());
        value *= upper * lower;
        if (upper * lower - 1.0).abs() <= f64::EPSILON || value.is_nan() {
            return value;
        }
    }
    f64::NAN
}

/// The log of x^a exp(-x) / Γ(a).
fn gamma_kernel(x: f64, a: f64) -> f64 {
    0.5 * a.ln() - LOG_ROOT_TAU - stirling_error(a, 0) - poisson_deviance(a, x)
}

fn gamma(x: f64, a: f64) -> Known {
    if x <= 0.0 || a == f64::INFINITY && x < a {
        return (Tail::Lower, f64::NEG_INFINITY);
    } else if a == 0.0 || x == f64::INFINITY {
        return (Tail::Upper, f64::NEG_INFINITY);
    } else if x >= a + 1.0 {
        let fraction = continued_fraction(x - a + 1.0, |m| (m * (a - m), x - a + 1.0 + 2.0 * m));
        return (Tail::Upper, gamma_kernel(x, a) - fraction.ln());
    }
    let (mut term, mut series) = (1.0, 1.0);
    for m in 1..MOST_TERMS {
        term *= x / (a + f64::from(m));
        if series + term == series {
            return (Tail::Lower, (gamma_kernel(x, a) + (series / a).ln()).min(0.0));
        }
        series += term;
    }
    (Tail::Lower, f64::NAN)
}

/// `x` comes with 1 - x. The continued fraction is DiDonato and Morris's (1992).
fn beta([x, y]: [f64; 2], [a, b]: [f64; 2]) -> Known {
    if x <= 0.0 {
        return (Tail::Lower, f64::NEG_INFINITY);
    } else if y <= 0.0 || a / b == 0.0 {
        return (Tail::Upper, f64::NEG_INFINITY);
    } else if b / a == 0.0 {
        return (Tail::Lower, f64::NEG_INFINITY);
    }
    let is_low = x * (b + 1.0) < y * (a + 1.0);
    let (tail, x, y, a, b) =
        if is_low { (Tail::Lower, x, y, a, b) } else { (Tail::Upper, y, x, b, a) };
    let (total, lead) = (a + b, a * y - b * x + 1.0);
    let fraction = continued_fraction(a * lead / (a + 1.0), |m| {
        let (span, part) = (a + 2.0 * m - 1.0, m * (b - m) * x);
        let numerator = (a + m - 1.0) / span * ((total + m - 1.0) * x / span) * part;
        (numerator, m + part / span + (a + m) / (span + 2.0) * (lead + m * (1.0 + y)))
    });
    let kernel =
        gamma_kernel(total * x, a) + gamma_kernel(total * y, b) - gamma_kernel(total, total);
    (tail, (kernel - fraction.ln()).min(0.0))
}

fn beta_prime(odds: f64, shapes: [f64; 2]) -> Known {
    let odds = odds.max(0.0);
    beta([1.0 / (1.0 + odds.recip()), 1.0 / (1.0 + odds)], shapes)
}

fn student(x: f64, df: f64) -> Known {
    let log = match df {
        f64::INFINITY => Law::Normal.shared(-x.abs()),
        0.0 => f64::NAN,
        _ => Family::BetaPrime.log_tail(Tail::Upper, x * x / df, 0.5, df / 2.0) - LN_2,
    };
    (if x < 0.0 { Tail::Lower } else { Tail::Upper }, log)
}

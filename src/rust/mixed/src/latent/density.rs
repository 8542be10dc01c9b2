//! The log probability of one record at known predictors, with its derivatives.

use crate::spec::family::Link;
use proflik_rows::special::{log_add_exp, stirling_error, Law};

/// A log probability, its slope along the predictor, and minus its second derivative.
#[derive(Clone, Copy, Default)]
pub struct LogTerms {
    pub log: f64,
    pub slope: f64,
    pub bend: f64,
}

impl LogTerms {
    /// Adds a multiple of `other`. A multiple of 0 adds nothing, even to an impossible outcome.
    pub fn add(&mut self, count: f64, other: impl FnOnce() -> Self) {
        if count != 0.0 {
            let Self { log, slope, bend } = other();
            (self.log, self.slope, self.bend) =
                (self.log + count * log, self.slope + count * slope, self.bend + count * bend);
        }
    }
}

/// Of a success.
pub fn success(link: Link, z: f64) -> LogTerms {
    below(law_of(link), z)
}

fn law_of(link: Link) -> Law {
    match link {
        Link::Logit => Law::Logistic,
        Link::Probit => Law::Normal,
        Link::Cloglog => Law::Extreme,
        Link::Cauchit => Law::Cauchy,
        Link::Log | Link::Identity => unreachable!("a link without trials"),
    }
}

fn below(law: Law, z: f64) -> LogTerms {
    let shared = law.shared(z);
    let slope = law.slope(z, shared);
    LogTerms { log: law.log_below(z, shared), slope, bend: law.bend(z, shared, slope) }
}

/// Of a failure.
pub fn failure(link: Link, z: f64) -> LogTerms {
    let mirrored = below(law_of(link).mirrored(), -z);
    LogTerms { slope: -mirrored.slope, ..mirrored }
}

/// Without the binomial coefficient.
pub fn binomial(link: Link, successes: f64, failures: f64, z: f64) -> LogTerms {
    let mut total = LogTerms::default();
    total.add(successes, || success(link, z));
    total.add(failures, || failure(link, z));
    total
}

/// The chance of a success at `upper` less that at `lower`, as the two move together. Also gives
/// the slope along each alone. One of them may be infinite.
pub fn between(link: Link, [lower, upper]: [f64; 2]) -> (LogTerms, [f64; 2]) {
    // It is a difference in the tail where no digits cancel.
    let is_above = lower + upper > 0.0;
    let (tail, near, far): (fn(Link, f64) -> LogTerms, _, _) =
        if is_above { (failure, lower, upper) } else { (success, upper, lower) };
    let mut whole = tail(link, near);
    let mut slopes = [whole.slope, 0.0];
    if far.is_finite() {
        let cut = tail(link, far);
        let gap = (whole.log - cut.log).max(0.0);
        let excess = gap.exp_m1().recip();
        // A cut without a share has no say, though its slope may be infinite.
        if excess > 0.0 {
            let steeper = whole.slope - cut.slope;
            slopes = [(1.0 + excess) * whole.slope, -excess * cut.slope];
            whole = LogTerms {
                log: whole.log - excess.ln_1p(),
                slope: whole.slope + excess * steeper,
                bend: whole.bend
                    + excess * (whole.bend - cut.bend + (1.0 + excess) * steeper * steeper),
            };
        }
    }
    (whole, if is_above { slopes } else { [slopes[1], slopes[0]] })
}

/// Without the count's factorial.
pub fn poisson(count: f64, log_mean: f64) -> LogTerms {
    let mean = log_mean.exp();
    LogTerms { log: count * log_mean - mean, slope: count - mean, bend: mean }
}

pub fn log_factorial(count: f64) -> f64 {
    libm::lgamma(count + 1.0)
}

/// Without `log_ways` and the count's factorial. No term grows with the size, so a huge one gives
/// Poisson's values. Also gives the slope along the log size.
pub fn negative_binomial(count: f64, log_mean: f64, log_size: f64) -> (LogTerms, f64) {
    let (size, log_odds) = (log_size.exp(), log_mean - log_size);
    let (spread, share) = (log_add_exp(log_odds, 0.0), 1.0 / (1.0 + (-log_odds).exp()));
    let rest = (-spread).exp();
    let slope = count * rest - size * share;
    let terms = LogTerms {
        log: count * log_mean - (count + size) * spread,
        slope,
        bend: (count + size) * share * rest,
    };
    (terms, count - slope - size * spread)
}

/// The log of Γ(count + size) over Γ(size) size^count, and its slope along the log size.
pub fn log_ways(count: f64, size: f64) -> (f64, f64) {
    if count == 0.0 || size.is_infinite() {
        return (0.0, 0.0);
    }
    let (total, growth) = (count + size, (count / size).ln_1p());
    let errors = |order: i32| stirling_error(total, order) - stirling_error(size, order);
    let slope = size * (growth + errors(1)) + count / (2.0 * total) - count;
    ((total - 0.5) * growth - count + errors(0), slope)
}

#[cfg(test)]
mod tests {
    use super::*;
    use statrs::distribution::{Discrete, NegativeBinomial};

    #[test]
    fn slopes_match_differences_and_outcomes_add_up() {
        for link in [Link::Logit, Link::Probit, Link::Cloglog, Link::Cauchit] {
            for z in [-30.0, -4.0, -0.3, 0.0, 1.7, 4.0] {
                let at = |z| binomial(link, 2.0, 3.0, z);
                let (here, above, below) = (at(z), at(z + 1e-5), at(z - 1e-5));
                assert!((here.slope - (above.log - below.log) / 2e-5).abs() < 1e-6, "{link:?} {z}");
                assert!(
                    (here.bend + (above.slope - below.slope) / 2e-5).abs() < 1e-6,
                    "{link:?} {z}"
                );
                assert!(
                    (success(link, z).log.exp() + failure(link, z).log.exp() - 1.0).abs() < 1e-14
                );
            }
        }
    }

    #[test]
    fn intervals_match_differences() {
        let pairs = [[-9.0, -8.0], [-1.0, 0.4], [0.2, 0.3], [2.0, 3.5]];
        for link in [Link::Logit, Link::Probit, Link::Cloglog, Link::Cauchit] {
            for [low, high] in
                pairs.into_iter().chain([[-f64::INFINITY, 1.0], [-1.0, f64::INFINITY]])
            {
                let at = |a: f64, b: f64| between(link, [low + a, high + b]).0;
                let (here, slopes) = between(link, [low, high]);
                let chance = |z: f64| match z.is_finite() {
                    true => success(link, z).log.exp(),
                    false => f64::from(z > 0.0),
                };
                assert!((here.log.exp() - chance(high) + chance(low)).abs() < 1e-14);
                let rate = |a: f64, b: f64| (at(a, b).log - at(-a, -b).log) / 2e-6;
                assert!((slopes[0] - rate(1e-6, 0.0)).abs() < 1e-6, "{link:?} {low}");
                assert!((slopes[1] - rate(0.0, 1e-6)).abs() < 1e-6, "{link:?} {low}");
                assert!((here.slope - rate(1e-6, 1e-6)).abs() < 1e-6, "{link:?} {low}");
                let change = at(1e-5, 1e-5).slope - at(-1e-5, -1e-5).slope;
                assert!((here.bend + change / 2e-5).abs() < 1e-6, "{link:?} {low}");
            }
            assert_eq!(between(link, [0.5, 0.4]).0.log, f64::NEG_INFINITY);
        }
    }

    #[test]
    fn the_negative_binomial_is_right_at_any_size() {
        let whole = |count: f64, log_size: f64| {
            let ((terms, along_size), ways) =
                (negative_binomial(count, 1.2, log_size), log_ways(count, log_size.exp()));
            (terms.log + ways.0 - log_factorial(count), along_size + ways.1)
        };
        for count in [0, 1, 7] {
            for size in [0.05, 3.0, 900.0, 1100.0f64] {
                let law = NegativeBinomial::new(size, size / (size + 1.2f64.exp())).unwrap();
                let at = |step: f64| whole(count as f64, size.ln() + step);
                assert!((at(0.0).0 - law.ln_pmf(count)).abs() < 1e-9);
                assert!((at(0.0).1 - (at(1e-4).0 - at(-1e-4).0) / 2e-4).abs() < 1e-6);
            }
            let limit = poisson(count as f64, 1.2).log - log_factorial(count as f64);
            assert!((whole(count as f64, 40.0).0 - limit).abs() < 1e-12);
        }
    }
}

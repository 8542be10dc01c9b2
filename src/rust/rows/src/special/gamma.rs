//! The gamma function's relatives, from which the densities are built in Loader's (2000) form. In
//! that form no term grows with a count or a shape, so huge ones lose no digits.

use super::arithmetic::log_one_plus;
use super::latent::LOG_ROOT_TAU;

/// The coefficients of Stirling's series, of 1/x, 1/x³ and so on.
const STIRLING: [f64; 8] = [
    1.0 / 12.0,
    -1.0 / 360.0,
    1.0 / 1260.0,
    -1.0 / 1680.0,
    1.0 / 1188.0,
    -691.0 / 360_360.0,
    1.0 / 156.0,
    -3617.0 / 122_400.0,
];

/// From here on, that series is right to the last digit.
const LARGE: f64 = 10.0;

/// The recurrence from a negative number takes a step for each unit, and is not begun below this.
const LEAST_RECURRED: f64 = -1e6;

/// A ratio this near to 1 has its logarithm taken from the difference.
const NEAR_ONE: f64 = 0.5;

/// The factor that differentiating x to the power `exponent` so many times brings down.
fn falling(exponent: i32, order: i32) -> f64 {
    (0..order).map(|step| f64::from(exponent - step)).product()
}

/// A derivative of Stirling's approximation to the log of the gamma function.
fn stirling(x: f64, order: i32) -> f64 {
    match order {
        0 => (x - 0.5) * x.ln() - x + LOG_ROOT_TAU,
        1 => x.ln() - 0.5 / x,
        _ => (falling(-1, order - 2) - 0.5 * falling(-1, order - 1) / x) * x.powi(1 - order),
    }
}

/// A derivative of what that approximation leaves out.
pub fn stirling_error(x: f64, order: i32) -> f64 {
    if x < LARGE || x.is_nan() {
        return log_gamma_slope(x, order) - stirling(x, order);
    }
    let (inverse_square, terms) = ((x * x).recip(), STIRLING.iter().enumerate().rev());
    let series = terms.fold(0.0, |later, (j, coefficient)| {
        later * inverse_square + coefficient * falling(-1 - 2 * j as i32, order)
    });
    series * x.powi(-1 - order)
}

/// The log of the gamma function at `order` 0, the digamma function at 1, and so on.
pub fn log_gamma_slope(mut x: f64, order: i32) -> f64 {
    if order == 0 {
        return libm::lgamma(x);
    } else if x <= 0.0 && x == x.floor() {
        return if order % 2 == 0 { f64::INFINITY } else { f64::NAN };
    } else if x < LEAST_RECURRED || x.is_nan() {
        return f64::NAN;
    }
    let mut passed = 0.0;
    while x < LARGE {
        passed += x.powi(-order);
        x += 1.0;
    }
    stirling(x, order) + stirling_error(x, order) - falling(-1, order - 1) * passed
}

/// `weight` times the log of a ratio, whose `excess` over 1 is known more exactly than it is.
fn times_log(weight: f64, excess: f64, ratio: impl FnOnce() -> f64) -> f64 {
    match weight == 0.0 {
        true => 0.0,
        false if excess.abs() < NEAR_ONE => weight * log_one_plus(excess),
        false => weight * ratio().ln(),
    }
}

/// Half of the Poisson deviance.
pub fn poisson_deviance(count: f64, mean: f64) -> f64 {
    match mean {
        f64::INFINITY => mean,
        0.0.. => (mean - count) - times_log(count, (mean - count) / count, || mean / count),
        _ => f64::NAN,
    }
}

/// Half of the negative binomial deviance. A huge size gives Poisson's.
pub fn negative_binomial_deviance(count: f64, mean: f64, size: f64) -> f64 {
    if mean < 0.0 {
        return f64::NAN;
    }
    let (excess, ratio) = ((count - mean) / (size + mean), || (size + count) / (size + mean));
    -times_log(size, excess, ratio)
        - times_log(count, -size * excess / count, || mean / count * ratio())
}

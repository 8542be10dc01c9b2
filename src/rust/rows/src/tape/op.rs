//! The operations that go element by element. Each has R's value at NaN and at infinities.

use super::edges::{whole_number, Edge};
use crate::special::{self, Family, Law, Tail};

pub const MOST_OPERANDS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Add,
    Subtract,
    Multiply,
    Divide,
    Negate,
    Square,
    Power,
    Modulo,
    Less,
    LessOrEqual,
    Equal,
    Not,
    And,
    /// The second operand where the first is true, and else the third.
    Select,
    IsNan,
    Max,
    Abs,
    Sign,
    Floor,
    Round,
    Sqrt,
    Exp,
    Expm1,
    Log,
    Log1p,
    Log2,
    Log10,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan2,
    Sinh,
    Cosh,
    Tanh,
    Asinh,
    Acosh,
    Atanh,
    Gamma,
    /// A derivative of the log of the gamma function.
    LogGamma(u8),
    StirlingError(u8),
    LogOneMinusExp,
    LogAddExp,
    PoissonDeviance,
    NegativeBinomialDeviance,
    Below(Law),
    Shared(Law),
    LogBelow(Law),
    Slope(Law),
    Bend(Law),
    NormalQuantile,
    LogTail(Family, Tail),
    Quantile(Family, Tail),
    /// A density, and where that is NaN its value by the other operands; see `Edge`.
    AtEdge(Edge),
    /// The count that a number stands for, or NaN.
    Count,
    /// The first operand where the second is true, and else NaN.
    Require,
    /// The first operand, moved between the other two. It keeps its derivative there.
    Clamp,
    /// The operand, as a constant.
    Frozen,
    /// A quotient that is 0 if the numerator is.
    Share,
    /// A partial derivative times a tangent.
    Chain,
    /// NaN if the operands are equal, and else 0: the derivative of a comparison.
    Tie,
    /// A reciprocal that is NaN at 0, as a derivative is at a pole.
    Reciprocal,
}

/// Applies a function of numbers to operands, which may be numbers or blocks of them.
pub trait Kernel: Sized {
    type Output;

    fn four(self, function: impl Fn(f64, f64, f64, f64) -> f64) -> Self::Output;

    #[inline(always)]
    fn three(self, function: impl Fn(f64, f64, f64) -> f64) -> Self::Output {
        self.four(|a, b, c, _| function(a, b, c))
    }

    #[inline(always)]
    fn two(self, function: impl Fn(f64, f64) -> f64) -> Self::Output {
        self.four(|a, b, _, _| function(a, b))
    }

    #[inline(always)]
    fn one(self, function: impl Fn(f64) -> f64) -> Self::Output {
        self.four(|a, _, _, _| function(a))
    }
}

/// Numbers, by their positions among many.
pub struct Numbers<'a>(pub &'a [f64], pub &'a [u32; MOST_OPERANDS]);

impl Kernel for Numbers<'_> {
    type Output = f64;

    #[inline(always)]
    fn four(self, function: impl Fn(f64, f64, f64, f64) -> f64) -> f64 {
        // A lookup that cannot panic costs nothing for an operand that goes unused.
        let at = |k: usize| self.0.get(self.1[k] as usize).copied().unwrap_or(f64::NAN);
        function(at(0), at(1), at(2), at(3))
    }
}

/// Where the results go, and the operands.
pub struct Blocks<'a>(pub &'a mut [f64], pub [&'a [f64]; MOST_OPERANDS]);

impl Kernel for Blocks<'_> {
    type Output = ();

    #[inline(always)]
    fn four(self, function: impl Fn(f64, f64, f64, f64) -> f64) {
        let Self(results, [a, b, c, d]) = self;
        for (result, (((a, b), c), d)) in results.iter_mut().zip(a.iter().zip(b).zip(c).zip(d)) {
            *result = function(*a, *b, *c, *d);
        }
    }
}

#[inline(always)]
fn either(condition: bool, yes: f64, no: f64) -> f64 {
    if condition {
        yes
    } else {
        no
    }
}

/// A comparison with NaN is NA.
#[inline(always)]
fn compared(a: f64, b: f64, holds: bool) -> f64 {
    either(a.is_nan() | b.is_nan(), f64::NAN, either(holds, 1.0, 0.0))
}

/// What does not move has no effect, whatever the slope there. Nor has an infinite tangent where
/// the function has levelled off, as at the log of a dose of 0.
#[inline(always)]
fn chain(partial: f64, tangent: f64) -> f64 {
    either((tangent == 0.0) | ((partial == 0.0) & tangent.is_infinite()), 0.0, partial * tangent)
}

impl Op {
    #[inline(always)]
    pub fn apply<K: Kernel>(self, to: K) -> K::Output {
        match self {
            Self::Add => to.two(|a, b| a + b),
            Self::Subtract => to.two(|a, b| a - b),
            Self::Multiply => to.two(|a, b| a * b),
            Self::Divide => to.two(|a, b| a / b),
            Self::Negate => to.one(|a| -a),
            Self::Square => to.one(|a| a * a),
            Self::Power => to.two(special::power),
            Self::Modulo => to.two(special::modulo),
            Self::Less => to.two(|a, b| compared(a, b, a < b)),
            Self::LessOrEqual => to.two(|a, b| compared(a, b, a <= b)),
            Self::Equal => to.two(|a, b| compared(a, b, a == b)),
            Self::Not => to.one(|a| compared(a, a, a == 0.0)),
            Self::And => to.two(|a, b| either((a == 0.0) | (b == 0.0), 0.0, compared(a, b, true))),
            Self::Select => to.three(|test, yes, no| {
                either(test == 0.0, no, either(test.is_nan(), f64::NAN, yes))
            }),
            Self::IsNan => to.one(|a| f64::from(a.is_nan())),
            Self::Max => to.two(|a, b| either((a > b) | a.is_nan(), a, b)),
            Self::Abs => to.one(f64::abs),
            Self::Sign => to.one(|a| either(a == 0.0, 0.0, a.signum())),
            Self::Floor => to.one(f64::floor),
            Self::Round => to.one(f64::round_ties_even),
            Self::Sqrt => to.one(f64::sqrt),
            Self::Exp => to.one(f64::exp),
            Self::Expm1 => to.one(f64::exp_m1),
            Self::Log => to.one(f64::ln),
            Self::Log1p => to.one(special::log_one_plus),
            Self::Log2 => to.one(f64::log2),
            Self::Log10 => to.one(f64::log10),
            Self::Sin => to.one(f64::sin),
            Self::Cos => to.one(f64::cos),
            Self::Tan => to.one(f64::tan),
            Self::Asin => to.one(f64::asin),
            Self::Acos => to.one(f64::acos),
            Self::Atan2 => to.two(f64::atan2),
            Self::Sinh => to.one(f64::sinh),
            Self::Cosh => to.one(f64::cosh),
            Self::Tanh => to.one(f64::tanh),
            Self::Asinh => to.one(libm::asinh),
            Self::Acosh => to.one(|a| either(a < 1.0, f64::NAN, libm::acosh(a))),
            Self::Atanh => to.one(libm::atanh),
            Self::Gamma => to.one(|a| either(a == 0.0, f64::NAN, libm::tgamma(a))),
            Self::LogGamma(order) => to.one(|a| special::log_gamma_slope(a, order.into())),
            Self::StirlingError(order) => to.one(|a| special::stirling_error(a, order.into())),
            Self::LogOneMinusExp => to.one(special::log_one_minus_exp),
            Self::LogAddExp => to.two(special::log_add_exp),
            Self::PoissonDeviance => to.two(special::poisson_deviance),
            Self::NegativeBinomialDeviance => to.three(special::negative_binomial_deviance),
            Self::Below(law) => to.one(|z| law.below(z)),
            Self::Shared(law) => to.one(|z| law.shared(z)),
            Self::LogBelow(law) => to.two(|z, shared| law.log_below(z, shared)),
            Self::Slope(law) => to.two(|z, shared| law.slope(z, shared)),
            Self::Bend(law) => to.three(|z, shared, slope| law.bend(z, shared, slope)),
            Self::NormalQuantile => to.one(special::normal_quantile),
            Self::LogTail(family, tail) => to.three(|x, a, b| family.log_tail(tail, x, a, b)),
            Self::Quantile(family, tail) => to.three(|log, a, b| family.quantile(tail, log, a, b)),
            Self::AtEdge(edge) => {
                to.four(|log, x, a, b| if log.is_nan() { edge.log_density(x, a, b) } else { log })
            }
            Self::Count => to.one(whole_number),
            Self::Require => to.two(|a, holds| either(holds == 1.0, a, f64::NAN)),
            Self::Clamp => to.three(|a, low, high| either(a < low, low, either(a > high, high, a))),
            Self::Frozen => to.one(|a| a),
            Self::Share => to.two(|a, b| either(a == 0.0, 0.0, a / b)),
            Self::Chain => to.two(chain),
            Self::Tie => to.two(|a, b| either(a == b, f64::NAN, 0.0)),
            Self::Reciprocal => to.one(|a| either(a == 0.0, f64::NAN, 1.0 / a)),
        }
    }

    /// Whether its value can jump, or its slope.
    pub fn is_rough(self) -> bool {
        use Op::{Abs, Count, Equal, Floor, Less, LessOrEqual, Max, Modulo, Round, Sign};
        matches!(
            self,
            Abs | Count | Equal | Floor | Less | LessOrEqual | Max | Modulo | Round | Sign
        )
    }
}

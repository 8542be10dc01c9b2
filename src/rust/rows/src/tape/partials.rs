//! The derivative of each operation in each of its operands.
//!
//! A derivative is NaN at a kink, a pole or a branch point. The profiler then takes differences,
//! which see each side for what it is.

use super::edges::Edge;
use super::op::Op;
use super::term::Term;
use crate::special::{Family, Law, Tail, LOG_ROOT_TAU};
use std::f64::consts::{LN_10, LN_2};

/// A tail has no closed derivative in its shapes. Central differences over this share of the scale
/// on which it bends are right to 1e-9, and second ones to 1e-7.
const SHAPE_STEP: f64 = 1e-4;

/// The log of x^a exp(-x) / Γ(a).
pub fn gamma_kernel<'g>(x: Term<'g>, a: Term<'g>) -> Term<'g> {
    gamma_kernel_peak(a) - a.with(Op::PoissonDeviance, x)
}

/// That at x = a.
pub fn gamma_kernel_peak(a: Term<'_>) -> Term<'_> {
    0.5 * a.ln() - LOG_ROOT_TAU - a.to(Op::StirlingError(0))
}

/// The log of x^a y^b / B(a, b), where y is 1 - x.
pub fn beta_kernel<'g>([x, y]: [Term<'g>; 2], [a, b]: [Term<'g>; 2]) -> Term<'g> {
    let total = a + b;

    gamma_kernel(total * x, a) + gamma_kernel(total * y, b) - gamma_kernel_peak(total)
}

pub fn student_density<'g>(x: Term<'g>, df: Term<'g>) -> Term<'g> {
    let (half, error) = (df / 2.0, |shape: Term<'g>| shape.to(Op::StirlingError(0)));
    let constant = half * (1.0 / df).to(Op::Log1p) - 0.5 + error(half + 0.5) - error(half);
    let log = (constant - LOG_ROOT_TAU) - (half + 0.5) * (x.square() / df).to(Op::Log1p);
    x.graph.apply(Op::AtEdge(Edge::Student), &[log, x, df, df])
}

/// Of a log tail at `operands`, which are the point and the shapes.
fn of_log_tail<'g>(family: Family, tail: Tail, operands: [Term<'g>; 3], index: usize) -> Term<'g> {
    let [x, a, b] = operands;
    let at = |operands: [Term<'g>; 3]| x.graph.apply(Op::LogTail(family, tail), &operands);
    if index > 0 {
        let shape = operands[index].to(Op::Frozen);
        let scale =
            if family == Family::Student { shape } else { shape / (shape + 1.0).to(Op::Sqrt) };
        let moved = |by: f64| {
            at(std::array::from_fn(|k| match k == index {
                true => operands[k] + by * scale,
                false => operands[k],
            }))
        };
        return (moved(SHAPE_STEP) - moved(-SHAPE_STEP)) / (2.0 * SHAPE_STEP * scale);
    }
    let log_density = match family {
        Family::Gamma => gamma_kernel(x, a) - x.ln(),
        Family::Beta => beta_kernel([x, 1.0 - x], [a, b]) - (x * (1.0 - x)).ln(),
        Family::BetaPrime => beta_kernel([x / (1.0 + x), 1.0 / (1.0 + x)], [a, b]) - x.ln(),
        Family::Student => student_density(x, a),
    };
    let hazard = (log_density - at(operands)).exp();
    if tail == Tail::Lower {
        hazard
    } else {
        -hazard
    }
}

fn of_density(law: Law, z: Term<'_>) -> Term<'_> {
    match law {
        Law::Normal => (-0.5 * z.square() - LOG_ROOT_TAU).exp(),
        Law::Logistic => {
            let shared = z.to(Op::Shared(law));
            z.with_two(Op::Bend(law), shared, z.with(Op::Slope(law), shared))
        }
        _ => z.to(Op::Below(law)) * z.with(Op::Slope(law), z.to(Op::Shared(law))),
    }
}

/// Of `value`, which is `op` of the `operands`, in the one at `index`. `None` stands for 0.
pub fn partial<'g>(
    op: Op,
    operands: &[Term<'g>],
    value: Term<'g>,
    index: usize,
) -> Option<Term<'g>> {
    let [a, b, c] = [0, 1, 2].map(|k| operands[k.min(operands.len() - 1)]);
    let (one, inverse) = (a.graph.number(1.0), |term: Term<'g>| term.to(Op::Reciprocal));
    Some(match (op, index) {
        (Op::Add | Op::Not | Op::And, _) | (Op::Subtract | Op::Modulo | Op::Select, 0) => one,
        (Op::AtEdge(_) | Op::Require | Op::Clamp, 0) => one,
        (Op::Subtract | Op::Negate, _) => -one,
        (Op::Multiply | Op::Chain, _) => operands[1 - index],
        (Op::Divide | Op::Share, 0) => 1.0 / b,
        (Op::Divide, _) => -value * inverse(b),
        (Op::Share, _) => -value.with(Op::Share, b),
        (Op::Reciprocal, _) => -value.square(),
        (Op::Square, _) => 2.0 * a,
        (Op::Power, 0) => {
            let is_singular = a.test(Op::Equal, 0.0).with(Op::And, b.test(Op::Less, 1.0));
            (b * a.with(Op::Power, b - 1.0)).with(Op::Require, is_singular.to(Op::Not))
        }
        (Op::Power, _) => value.with(Op::Chain, a.ln()),
        (Op::Modulo, _) => (value - a) / b,
        (Op::Less | Op::LessOrEqual | Op::Equal, _) => a.with(Op::Tie, b),
        (Op::Max, _) => operands[1 - index].test(Op::Less, operands[index]) + a.with(Op::Tie, b),
        (Op::Abs, _) => a.to(Op::Sign) + a.with(Op::Tie, 0.0),
        (Op::Sqrt, _) => 0.5 * inverse(value),
        (Op::Exp, _) => value,
        (Op::Expm1, _) => a.exp(),
        (Op::Log, _) => inverse(a),
        (Op::Log1p, _) => inverse(1.0 + a),
        (Op::Log2, _) => inverse(a * LN_2),
        (Op::Log10, _) => inverse(a * LN_10),
        (Op::Sin, _) => a.to(Op::Cos),
        (Op::Cos, _) => -a.to(Op::Sin),
        (Op::Tan, _) => 1.0 + value.square(),
        (Op::Asin, _) => inverse(((1.0 - a) * (1.0 + a)).to(Op::Sqrt)),
        (Op::Acos, _) => -inverse(((1.0 - a) * (1.0 + a)).to(Op::Sqrt)),
        (Op::Atan2, _) => [b, -a][index] / (a.square() + b.square()),
        (Op::Sinh, _) => a.to(Op::Cosh),
        (Op::Cosh, _) => a.to(Op::Sinh),
        (Op::Tanh, _) => 1.0 / a.to(Op::Cosh).square(),
        (Op::Asinh, _) => 1.0 / value.to(Op::Cosh),
        (Op::Acosh, _) => inverse(value.to(Op::Sinh)),
        (Op::Atanh, _) => inverse((1.0 - a) * (1.0 + a)),
        (Op::Gamma, _) => value * a.to(Op::LogGamma(1)),
        (Op::LogGamma(order), _) => a.to(Op::LogGamma(order + 1)),
        (Op::StirlingError(order), _) => a.to(Op::StirlingError(order + 1)),
        (Op::LogOneMinusExp, _) => -inverse_expm1(a),
        (Op::LogAddExp, _) => (operands[index] - operands[1 - index]).to(Op::Below(Law::Logistic)),
        (Op::PoissonDeviance, 0) => (a / b).ln(),
        (Op::PoissonDeviance, _) => 1.0 - a.with(Op::Share, b),
        (Op::NegativeBinomialDeviance, 0) => (a / b * ((c + b) / (c + a))).ln(),
        (Op::NegativeBinomialDeviance, 1) => (1.0 - a.with(Op::Share, b)) / (1.0 + b / c),
        (Op::NegativeBinomialDeviance, _) => one.with(Op::PoissonDeviance, (c + a) / (c + b)),
        (Op::Below(law), _) => of_density(law, a),
        (Op::LogBelow(law), 0) => a.with(Op::Slope(law), b),
        (Op::Slope(law), 0) => -a.with_two(Op::Bend(law), b, value),
        (Op::Bend(Law::Logistic), 0) => -value * (a / 2.0).to(Op::Tanh),
        (Op::Bend(_), 0) => a.graph.number(f64::NAN),
        (Op::NormalQuantile, _) => {
            inverse(value.with(Op::Slope(Law::Normal), value.to(Op::Shared(Law::Normal))))
        }
        (Op::LogTail(Family::Gamma | Family::Student, _), 2) => return None,
        (Op::LogTail(family, tail), _) => of_log_tail(family, tail, [a, b, c], index),
        (Op::Quantile(Family::Gamma | Family::Student, _), 2) => return None,
        (Op::Quantile(family, tail), _) => {
            let of = |index: usize| of_log_tail(family, tail, [value, b, c], index);
            (if index == 0 { one } else { -of(index) }) * inverse(of(0))
        }
        (Op::Sign | Op::Floor | Op::Round | Op::Count | Op::IsNan | Op::Frozen | Op::Tie, _)
        | (Op::Shared(_) | Op::LogBelow(_) | Op::Slope(_) | Op::Bend(_), _)
        | (Op::AtEdge(_) | Op::Require | Op::Clamp | Op::Select, _) => return None,
    })
}

/// 1 / (exp(-x) - 1), in a form whose own derivative does not overflow.
fn inverse_expm1(x: Term<'_>) -> Term<'_> {
    -x.exp() / x.to(Op::Expm1)
}

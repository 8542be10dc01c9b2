//! R's functions that go element by element, by their names.

use crate::density::{log_beta, log_density, log_tail, probability, quantile};
use crate::special::Tail;
use crate::tape::{Op, Term};
use std::f64::consts::PI;

/// Those that are one operation.
fn operation(name: &str) -> Option<Op> {
    Some(match name {
        "+" => Op::Add,
        "-" => Op::Subtract,
        "*" => Op::Multiply,
        "/" => Op::Divide,
        "^" => Op::Power,
        "%%" => Op::Modulo,
        "<" => Op::Less,
        "<=" => Op::LessOrEqual,
        "==" => Op::Equal,
        "!" => Op::Not,
        "&" => Op::And,
        "ifelse" => Op::Select,
        "is.na" => Op::IsNan,
        "abs" => Op::Abs,
        "sign" => Op::Sign,
        "floor" => Op::Floor,
        "round" => Op::Round,
        "sqrt" => Op::Sqrt,
        "exp" => Op::Exp,
        "expm1" => Op::Expm1,
        "log" => Op::Log,
        "log1p" => Op::Log1p,
        "log2" => Op::Log2,
        "log10" => Op::Log10,
        "sin" => Op::Sin,
        "cos" => Op::Cos,
        "tan" => Op::Tan,
        "asin" => Op::Asin,
        "acos" => Op::Acos,
        "atan2" => Op::Atan2,
        "sinh" => Op::Sinh,
        "cosh" => Op::Cosh,
        "tanh" => Op::Tanh,
        "asinh" => Op::Asinh,
        "acosh" => Op::Acosh,
        "atanh" => Op::Atanh,
        "gamma" => Op::Gamma,
        "lgamma" => Op::LogGamma(0),
        "digamma" => Op::LogGamma(1),
        "trigamma" => Op::LogGamma(2),
        _ => return None,
    })
}

/// `operands` are all of the function's arguments, in order. Its flags are constants.
pub fn call<'g>(name: &str, operands: &[Term<'g>]) -> Option<Term<'g>> {
    let (graph, rest) = (operands.first()?.graph, operands[1..].iter());
    let log_gamma = |x: Term<'g>| x.to(Op::LogGamma(0));
    Some(match (name, operands) {
        ("+", &[a]) => a,
        ("-", &[a]) => -a,
        ("pmax", &[a, ..]) => rest.fold(a, |most, &b| most.with(Op::Max, b)),
        ("pmin", &[a, ..]) => -rest.fold(-a, |most, &b| most.with(Op::Max, -b)),
        (">", &[a, b]) => b.with(Op::Less, a),
        (">=", &[a, b]) => b.with(Op::LessOrEqual, a),
        ("!=", &[a, b]) => a.with(Op::Equal, b).to(Op::Not),
        ("|", &[a, b]) => a.to(Op::Not).with(Op::And, b.to(Op::Not)).to(Op::Not),
        ("%/%", &[a, b]) => {
            let rest = a.with(Op::Modulo, b);
            let whole = ((a - rest) / b).to(Op::Round);
            let is_endless = rest.to(Op::Abs).test(Op::Equal, f64::INFINITY);
            let at_limit = rest.to(Op::IsNan).select((a / b).to(Op::Floor), -is_endless);
            is_finite(whole).select(whole, at_limit)
        }
        ("ceiling", &[a]) => -(-a).to(Op::Floor),
        ("trunc", &[a]) => a.to(Op::Sign) * a.to(Op::Abs).to(Op::Floor),
        ("is.finite", &[a]) => is_finite(a),
        ("log", &[a, base]) => a.ln() / base.ln(),
        ("atan", &[a]) => a.with(Op::Atan2, 1.0),
        ("sinpi", &[a]) => (PI * a).to(Op::Sin),
        ("cospi", &[a]) => (PI * a).to(Op::Cos),
        ("factorial", &[a]) => (a + 1.0).to(Op::Gamma),
        ("lfactorial", &[a]) => log_gamma(a + 1.0),
        ("lbeta", &[a, b]) => log_beta(a, b),
        ("beta", &[a, b]) => log_beta(a, b).exp(),
        ("lchoose", &[n, k]) => {
            let k = k.to(Op::Round);
            log_gamma(n + 1.0) - log_gamma(k + 1.0) - log_gamma(n - k + 1.0)
        }
        _ => match operation(name) {
            Some(op) => graph.apply(op, operands),
            None => of_distribution(name, operands)?,
        },
    })
}

fn of_distribution<'g>(name: &str, operands: &[Term<'g>]) -> Option<Term<'g>> {
    let ((role, family), (&x, rest)) = (name.split_at_checked(1)?, operands.split_first()?);
    let flag = |term: &Term| term.as_number().map(|flag| flag != 0.0);
    let (is_log, rest) = rest.split_last().and_then(|(log, rest)| Some((flag(log)?, rest)))?;
    if role == "d" {
        return log_density(family, x, rest).map(|log| if is_log { log } else { log.exp() });
    }
    let (is_lower, parameters) = rest.split_last()?;
    let tail = if flag(is_lower)? { Tail::Lower } else { Tail::Upper };
    match (role, is_log) {
        ("p", true) => log_tail(family, tail, x, parameters),
        ("p", false) => probability(family, tail, x, parameters),
        ("q", _) => quantile(family, tail, if is_log { x } else { x.ln() }, parameters),
        _ => None,
    }
}

fn is_finite(a: Term<'_>) -> Term<'_> {
    let is_endless = a.to(Op::Abs).test(Op::Equal, f64::INFINITY);
    a.to(Op::IsNan).select(a.graph.number(0.0), is_endless.to(Op::Not))
}

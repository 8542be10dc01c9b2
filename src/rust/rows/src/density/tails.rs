//! R's distribution and quantile functions. Names and parameters are as in `log_density`.

use super::standard::mean_failures;
use crate::special::{Family, Law, Tail};
use crate::tape::{Op, Term, WHOLE_NUMBER};
use std::f64::consts::{LN_2, PI};

/// A variable that a rising function takes to one of the standard laws.
enum Standard<'g> {
    Latent(Law),
    Shaped(Family, Term<'g>, Term<'g>),
    Uniform,
}

/// That function: the log of the variable is taken or not, and then shifted and scaled.
struct Continuous<'g> {
    standard: Standard<'g>,
    is_logged: bool,
    location: Term<'g>,
    scale: Term<'g>,
}

impl<'g> Continuous<'g> {
    fn new(family: &str, parameters: &[Term<'g>]) -> Option<Self> {
        use Standard::{Latent, Shaped, Uniform};
        let (a, b) = (*parameters.first()?, *parameters.last()?);
        let [zero, one, two] = [0.0, 1.0, 2.0].map(|value| a.graph.number(value));
        let (standard, location, scale) = match family {
            "norm" | "lnorm" => (Latent(Law::Normal), a, b.not_negative()),
            "logis" => (Latent(Law::Logistic), a, b.positive()),
            "cauchy" => (Latent(Law::Cauchy), a, b.positive()),
            "exp" => (Latent(Law::Extreme), -a.ln(), one),
            "weibull" => (Latent(Law::Extreme), b.positive().ln(), 1.0 / a.positive()),
            "unif" => (Uniform, a, (b - a).not_negative()),
            "t" => (Shaped(Family::Student, a, a), zero, one),
            "gamma" => (Shaped(Family::Gamma, a, a), zero, b.positive()),
            "chisq" => (Shaped(Family::Gamma, a / 2.0, a / 2.0), zero, two),
            "beta" => (Shaped(Family::Beta, a, b), zero, one),
            "f" => (Shaped(Family::BetaPrime, a.positive() / 2.0, b.positive() / 2.0), zero, b / a),
            _ => return None,
        };
        let is_logged = matches!(family, "lnorm" | "exp" | "weibull");
        Some(Self { standard, is_logged, location, scale })
    }

    fn standardised(&self, x: Term<'g>) -> Term<'g> {
        let x = if self.is_logged { x.with(Op::Max, 0.0).ln() } else { x };
        (x - self.location) / self.scale
    }

    fn log_tail(&self, tail: Tail, x: Term<'g>) -> Term<'g> {
        let z = self.standardised(x);
        match (&self.standard, tail) {
            (Standard::Latent(law), Tail::Lower) => z.log_below(*law),
            (Standard::Latent(law), Tail::Upper) => z.log_above(*law),
            (Standard::Shaped(family, a, b), _) => z.with_two(Op::LogTail(*family, tail), *a, *b),
            (Standard::Uniform, _) => uniform(tail, z).ln(),
        }
    }
}

fn uniform(tail: Tail, z: Term<'_>) -> Term<'_> {
    let share = if tail == Tail::Lower { z } else { 1.0 - z };
    -(-share.with(Op::Max, 0.0)).with(Op::Max, -1.0)
}

/// A count's tail is the opposite tail of a waiting time.
fn of_counts<'g>(family: &str, tail: Tail, x: Term<'g>, [a, b]: [Term<'g>; 2]) -> Option<Term<'g>> {
    let next = ((x + WHOLE_NUMBER).to(Op::Floor) + 1.0).with(Op::Max, 0.0);
    let [none, all] =
        if tail == Tail::Lower { [f64::NEG_INFINITY, 0.0] } else { [0.0, f64::NEG_INFINITY] };
    let waiting = |family: Family| Op::LogTail(family, tail.other());
    let log = match family {
        "pois" => a.not_negative().with_two(waiting(Family::Gamma), next, next),
        "binom" => {
            let rest = (a.to(Op::Count) + 1.0 - next).with(Op::Max, 0.0);
            let chance = b.not_negative().with(Op::Require, b.test(Op::LessOrEqual, 1.0));
            let log = chance.with_two(waiting(Family::Beta), next, rest);
            (rest + 0.0 * chance).test(Op::Equal, 0.0).select(all, log)
        }
        "nbinom_mu" => {
            b.not_negative().with(Op::Share, a).with_two(waiting(Family::BetaPrime), next, a)
        }
        "nbinom" => return of_counts("nbinom_mu", tail, x, [a, mean_failures(a, b)]),
        "geom" => return of_counts("nbinom", tail, x, [a.graph.number(1.0), a]),
        _ => return None,
    };
    Some(next.test(Op::Equal, 0.0).with(Op::And, log.to(Op::IsNan).to(Op::Not)).select(none, log))
}

pub fn log_tail<'g>(
    family: &str,
    tail: Tail,
    x: Term<'g>,
    parameters: &[Term<'g>],
) -> Option<Term<'g>> {
    match Continuous::new(family, parameters) {
        Some(law) => Some(law.log_tail(tail, x)),
        None => of_counts(family, tail, x, [*parameters.first()?, *parameters.last()?]),
    }
}

pub fn probability<'g>(
    family: &str,
    tail: Tail,
    x: Term<'g>,
    parameters: &[Term<'g>],
) -> Option<Term<'g>> {
    let law = Continuous::new(family, parameters);
    Some(match (law.as_ref().map(|law| (&law.standard, law.standardised(x))), tail) {
        (Some((Standard::Latent(law), z)), Tail::Lower) => z.to(Op::Below(*law)),
        (Some((Standard::Latent(law), z)), Tail::Upper) => (-z).to(Op::Below(law.mirrored())),
        (Some((Standard::Uniform, z)), _) => uniform(tail, z),
        _ => log_tail(family, tail, x, parameters)?.exp(),
    })
}

/// Of a continuous law. `log` is the log probability of the tail.
pub fn quantile<'g>(
    family: &str,
    tail: Tail,
    log: Term<'g>,
    parameters: &[Term<'g>],
) -> Option<Term<'g>> {
    let law = Continuous::new(family, parameters)?;
    let log = -(-log).not_negative();
    let rest = log.to(Op::LogOneMinusExp);
    let ([below, above], sign) =
        if tail == Tail::Lower { ([log, rest], 1.0) } else { ([rest, log], -1.0) };
    let cotangent = |log: Term<'g>| 1.0 / (PI * log.exp()).to(Op::Tan);
    let z = match law.standard {
        Standard::Latent(Law::Normal) => sign * log.to(Op::NormalQuantile),
        Standard::Latent(Law::Logistic) => below - above,
        Standard::Latent(Law::Cauchy) => {
            below.test(Op::Less, -LN_2).select(-cotangent(below), cotangent(above))
        }
        Standard::Latent(Law::Extreme) => (-above).ln(),
        Standard::Latent(Law::Gumbel) => -(-below).ln(),
        Standard::Shaped(family, a, b) => log.with_two(Op::Quantile(family, tail), a, b),
        Standard::Uniform => below.exp(),
    };
    let x = law.location + law.scale * z;
    Some(if law.is_logged { x.exp() } else { x })
}

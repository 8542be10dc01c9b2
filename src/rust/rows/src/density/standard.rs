//! The logs of R's densities.

use crate::special::{Law, LOG_ROOT_TAU};
use crate::tape::{beta_kernel, gamma_kernel, gamma_kernel_peak, student_density, Edge, Op, Term};
use std::f64::consts::PI;

/// At location 0 and scale 1.
pub fn of_law(law: Law, z: Term<'_>) -> Term<'_> {
    match law {
        Law::Normal => -0.5 * z.square() - LOG_ROOT_TAU,
        Law::Logistic => z.log_below(law) + z.log_above(law),
        Law::Cauchy => -z.square().to(Op::Log1p) - PI.ln(),
        Law::Extreme => z - z.exp(),
        Law::Gumbel => -z - (-z).exp(),
    }
}

/// The log probability of a count under the Poisson law of that mean.
fn saturated(count: Term<'_>) -> Term<'_> {
    let log = -0.5 * count.ln() - LOG_ROOT_TAU - count.to(Op::StirlingError(0));
    count.test(Op::Equal, 0.0).select(0.0, log)
}

/// This and the next take a count that is not whole too, as fitted models do.
pub fn poisson<'g>(count: Term<'g>, mean: Term<'g>) -> Term<'g> {
    saturated(count) - count.with(Op::PoissonDeviance, mean)
}

pub fn negative_binomial<'g>(count: Term<'g>, size: Term<'g>, mean: Term<'g>) -> Term<'g> {
    let error = |shape: Term<'g>| shape.to(Op::StirlingError(0));
    let spread = error(count + size) - error(size) - 0.5 * (count / size).to(Op::Log1p);
    saturated(count) + spread - count.with_two(Op::NegativeBinomialDeviance, mean, size)
}

fn binomial<'g>(count: Term<'g>, size: Term<'g>, chance: Term<'g>) -> Term<'g> {
    let (rest, deviance) = ((size - count).not_negative(), Op::PoissonDeviance);
    let other = (1.0 - chance.not_negative()).not_negative();
    (saturated(count) + saturated(rest) - saturated(size))
        - count.with(deviance, size * chance)
        - rest.with(deviance, size * other)
}

pub fn log_beta<'g>(a: Term<'g>, b: Term<'g>) -> Term<'g> {
    let kernel = gamma_kernel_peak;
    let shares = a * (b / a).to(Op::Log1p) + b * (a / b).to(Op::Log1p);
    let has_zero = (a.not_negative() * b.not_negative()).test(Op::Equal, 0.0);
    has_zero.select(f64::INFINITY, kernel(a + b) - kernel(a) - kernel(b) - shares)
}

/// The mean of a negative binomial law with the chance of a success.
pub fn mean_failures<'g>(size: Term<'g>, chance: Term<'g>) -> Term<'g> {
    size * ((1.0 - chance).not_negative() / chance.positive())
}

/// `family` is R's name without its `d`, and the `parameters` are in R's order. The gamma law takes
/// its scale, and `nbinom_mu` its mean.
pub fn log_density<'g>(family: &str, x: Term<'g>, parameters: &[Term<'g>]) -> Option<Term<'g>> {
    let (graph, a, b) = (x.graph, *parameters.first()?, *parameters.last()?);
    let at_edges = |edge: Edge, log: Term<'g>| graph.apply(Op::AtEdge(edge), &[log, x, a, b]);
    let shifted =
        |law: Law, x: Term<'g>, scale: Term<'g>| of_law(law, (x - a) / scale) - scale.ln();
    let count = || x.to(Op::Count);
    Some(match family {
        "norm" => at_edges(Edge::Normal, shifted(Law::Normal, x, b)),
        "lnorm" => at_edges(Edge::LogNormal, shifted(Law::Normal, x.ln(), b) - x.ln()),
        "logis" => shifted(Law::Logistic, x, b.positive()),
        "cauchy" => shifted(Law::Cauchy, x, b.positive()),
        "t" => student_density(x, a),
        "exp" => {
            let log = a.ln() - a * x.not_negative();
            graph.apply(Op::AtEdge(Edge::Gamma), &[log, x, graph.number(1.0), 1.0 / a])
        }
        "gamma" => at_edges(Edge::Gamma, gamma_kernel(x / b.positive(), a) - x.ln()),
        "chisq" => return log_density("gamma", x, &[a / 2.0, graph.number(2.0)]),
        "weibull" => {
            let z = a.positive() * (x.ln() - b.positive().ln());
            at_edges(Edge::Weibull, of_law(Law::Extreme, z) + (a.ln() - x.ln()))
        }
        "beta" => at_edges(Edge::Beta, beta_kernel([x, 1.0 - x], [a, b]) - (x * (1.0 - x)).ln()),
        "f" => {
            let total = a * x + b;
            at_edges(
                Edge::Fisher,
                beta_kernel([a * x / total, b / total], [a / 2.0, b / 2.0]) - x.ln(),
            )
        }
        "unif" => {
            let is_inside = a.with(Op::LessOrEqual, x).with(Op::And, x.with(Op::LessOrEqual, b));
            is_inside.select(0.0, f64::NEG_INFINITY) - (b - a).positive().ln()
        }
        "pois" => at_edges(Edge::Poisson, poisson(count(), a)),
        "binom" => at_edges(Edge::Binomial, binomial(count(), a.to(Op::Count), b)),
        "nbinom_mu" => at_edges(Edge::NegativeBinomial, negative_binomial(count(), a, b)),
        "nbinom" => return log_density("nbinom_mu", x, &[a, mean_failures(a, b)]),
        "geom" => return log_density("nbinom", x, &[graph.number(1.0), a]),
        _ => return None,
    })
}

//! Gauss's quadrature rules.

use nalgebra::DMatrix;
use proflik_model::Random;

/// So many random nodes stand in where a product of rules would have too many.
const SAMPLED_NODES: usize = 4096;

/// Gauss and Hermite's rule for a standard normal variable.
pub fn hermite_rule(count: usize) -> Vec<(f64, f64)> {
    gauss_rule(count, f64::sqrt)
}

/// The nodes and weights, which sum to 1, of a symmetric law's rule, from the coefficients of its
/// polynomials' `recurrence` (Golub and Welsch 1969). The weights come from the polynomials, since
/// eigenvectors would leave the smallest no digits.
pub fn gauss_rule(count: usize, recurrence: fn(f64) -> f64) -> Vec<(f64, f64)> {
    let entry = |i: usize, j: usize| match i.abs_diff(j) {
        1 => recurrence(i.max(j) as f64),
        _ => 0.0,
    };
    let weighted = |&node: &f64| {
        let (mut carried, mut value, mut squares) = (0.0, 1.0, 1.0);
        for coefficient in (1..count).map(|k| recurrence(k as f64)) {
            (carried, value) = (coefficient * value, (node * value - carried) / coefficient);
            squares += value * value;
        }
        (node, 1.0 / squares)
    };
    DMatrix::from_fn(count, count, entry)
        .symmetric_eigen()
        .eigenvalues
        .iter()
        .map(weighted)
        .collect()
}

/// For so many independent standard normal variables, with `nodes` along each. With 0 it is a fixed
/// random sample, in pairs of opposite sign.
pub fn product_rule(nodes: usize, dimensions: usize) -> Vec<(Vec<f64>, f64)> {
    if nodes == 0 {
        let mut random = Random::new(0);
        let draws = (0..SAMPLED_NODES / 2)
            .map(|_| Vec::from_iter((0..dimensions).map(|_| random.normal())));
        let pairs = draws.flat_map(|node| [node.iter().map(|z| -z).collect(), node]);
        return pairs.map(|node| (node, 1.0 / SAMPLED_NODES as f64)).collect();
    }
    let mut line = hermite_rule(nodes);
    line.sort_by(|a, b| a.0.total_cmp(&b.0));
    // Exact symmetry keeps the digits of the slope along a variance of 0.
    let line = Vec::from_iter(
        line.iter().zip(line.iter().rev()).map(|(a, b)| ((a.0 - b.0) / 2.0, (a.1 + b.1) / 2.0)),
    );
    (0..dimensions).fold(vec![(Vec::new(), 1.0)], |rule, _| {
        let extended = |(node, weight): &(Vec<f64>, f64)| {
            Vec::from_iter(line.iter().map(|(z, w)| ([&node[..], &[*z]].concat(), weight * w)))
        };
        rule.iter().flat_map(extended).collect()
    })
}

/// The log of a sum of exponentials, and each one's share of it in place of its log.
pub fn normalise(logs: &mut [f64]) -> f64 {
    let top = logs.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    logs.iter_mut().for_each(|term| *term = (*term - top).exp());
    let total: f64 = logs.iter().sum();
    logs.iter_mut().for_each(|term| *term /= total);
    top + total.ln()
}

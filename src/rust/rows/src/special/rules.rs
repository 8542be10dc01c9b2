//! Gauss's quadrature rules.

use nalgebra::DMatrix;
use proflik_model::Random;

/// No rule has so many nodes along one variable, so a greater number is the size of a sample.
const MOST_ALONG: usize = 1000;

/// A product rule drops the nodes in its corners that weigh less than this, and less than the
/// furthest on an axis.
const LEAST_WEIGHT: f64 = 1e-9;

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

/// A fixed random sample of standard normal vectors, whose first three moments are exact.
fn sampled_rule(count: usize, dimensions: usize) -> Vec<(Vec<f64>, f64)> {
    let mut random = Random::new(0);
    let mut draws = DMatrix::from_fn(dimensions, count / 2, |_, _| random.normal());
    if let Some(factor) = (&draws * draws.transpose() / (count / 2) as f64).cholesky() {
        factor.l_dirty().solve_lower_triangular_mut(&mut draws);
    }
    let pairs = draws.column_iter().flat_map(|node| [-node, node.into_owned()]);
    pairs.map(|node| (node.data.into(), 1.0 / count as f64)).collect()
}

/// For so many independent standard normal variables, with `nodes` along each or in a sample.
pub fn normal_rule(nodes: usize, dimensions: usize) -> Vec<(Vec<f64>, f64)> {
    if nodes > MOST_ALONG {
        return sampled_rule(nodes, dimensions);
    }
    // Gauss and Hermite's.
    let mut line = gauss_rule(nodes, f64::sqrt);
    line.sort_by(|a, b| a.0.total_cmp(&b.0));
    // Exact symmetry keeps the digits of the slope along a variance of 0.
    let line = Vec::from_iter(
        line.iter().zip(line.iter().rev()).map(|(a, b)| ((a.0 - b.0) / 2.0, (a.1 + b.1) / 2.0)),
    );
    let least = (line[0].1 * line[nodes / 2].1.powi(dimensions as i32 - 1)).min(LEAST_WEIGHT);
    let mut rule = (0..dimensions).fold(vec![(Vec::new(), 1.0)], |rule, _| {
        let extended = |(node, weight): &(Vec<f64>, f64)| {
            Vec::from_iter(line.iter().map(|(z, w)| ([&node[..], &[*z]].concat(), weight * w)))
        };
        rule.iter().flat_map(extended).collect()
    });
    rule.retain(|node| node.1 > 0.5 * least);
    rule
}

/// The log of a sum of exponentials, and each one's share of it in place of its log.
pub fn normalise(logs: &mut [f64]) -> f64 {
    let top = logs.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    logs.iter_mut().for_each(|term| *term = (*term - top).exp());
    let total: f64 = logs.iter().sum();
    logs.iter_mut().for_each(|term| *term /= total);
    top + total.ln()
}

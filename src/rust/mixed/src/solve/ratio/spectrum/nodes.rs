//! A few dozen nodes that stand in for any number of eigenvalues.
//!
//! An inverse variance is analytic in the logarithm of the eigenvalue, within π of the real line.
//! So on a panel of eigenvalues it equals its interpolant at Chebyshev's nodes, at every share, and
//! a weighted sum over the eigenvalues is one over the nodes.

use std::array;
use std::f64::consts::PI;

/// A panel has this many nodes, and spans this many e-folds at most. The interpolant's relative
/// error is then near 1e-13.
const PANEL_NODES: usize = 20;
const PANEL_WIDTH: f64 = 2.8;

pub struct EigenvalueNodes {
    pub values: Vec<f64>,
    panels: Vec<NodePanel>,
}

enum NodePanel {
    /// An eigenvalue that is its own node.
    Single,
    /// Lagrange's polynomials at each eigenvalue.
    Interpolated(Vec<[f64; PANEL_NODES]>),
}

impl EigenvalueNodes {
    /// Takes the distinct eigenvalues in increasing order.
    pub fn new(mut eigenvalues: &[f64]) -> Self {
        let (mut values, mut panels) = (Vec::new(), Vec::new());
        while let Some(&least) = eigenvalues.first() {
            let count = eigenvalues.partition_point(|&value| value < least * PANEL_WIDTH.exp());
            if count <= 2 * PANEL_NODES {
                values.push(least);
                panels.push(NodePanel::Single);
                eigenvalues = &eigenvalues[1..];
                continue;
            }
            let (panel, rest) = eigenvalues.split_at(count);
            let width = (panel[count - 1] / least).ln();
            let places: [f64; PANEL_NODES] =
                array::from_fn(|k| 0.5 - 0.5 * (PI * (k as f64 + 0.5) / PANEL_NODES as f64).cos());
            values.extend(places.map(|place| least * (place * width).exp()));
            let basis = |value: &f64| lagrange(&places, (value / least).ln() / width);
            panels.push(NodePanel::Interpolated(panel.iter().map(basis).collect()));
            eigenvalues = rest;
        }
        Self { values, panels }
    }

    /// Appends the `weights` of the nodes, from those of the eigenvalues. Some may be negative.
    pub fn weigh(&self, mut given: impl Iterator<Item = f64>, weights: &mut Vec<f64>) {
        for panel in &self.panels {
            match panel {
                NodePanel::Single => weights.extend(given.next()),
                NodePanel::Interpolated(bases) => {
                    let mut sums = [0.0; PANEL_NODES];
                    for (basis, weight) in bases.iter().zip(&mut given) {
                        sums.iter_mut().zip(basis).for_each(|(sum, part)| *sum += weight * part);
                    }
                    weights.extend(sums);
                }
            }
        }
    }
}

fn lagrange(places: &[f64; PANEL_NODES], at: f64) -> [f64; PANEL_NODES] {
    places.map(|place| {
        let others = places.iter().filter(|&&other| other != place);
        let (top, bottom) = others.fold((1.0, 1.0), |(top, bottom), other| {
            (top * (at - other), bottom * (place - other))
        });
        top / bottom
    })
}

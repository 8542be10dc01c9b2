//! Adaptive quadrature over each subject's effects, and the gradient of that.

use super::conditional::{Columns, Conditional};
use super::correction::{Anchor, Gap};
use super::modes::{centres, find_modes, Centre, Matrix, Vector};
use super::Integration;
use crate::model::{Model, Shape, Spec, Total};
use crate::special::{normal_rule, normalise, sum};
use nalgebra::allocator::Allocator;
use nalgebra::{DefaultAllocator, Dim, U1};
use proflik_model::{watch, Result};
use std::sync::Arc;

/// How the nodes move with the parameters is differenced over this share of each one's spread. That
/// part of the gradient is as small as the rule's error.
const STEP: f64 = 1e-6;

/// The effects have infinite derivatives at a variance of 0 and at a correlation of 1 or -1, though
/// the likelihood has not. Its gradient is taken this far inside, where differences still have
/// their digits. A variance is measured by what it does to a subject's log-likelihood.
const EDGE: f64 = 1e-6;

/// That is found in proportion from a variance whose root's square does not underflow.
const LEAST_VARIANCE: f64 = 1e-200;

/// The effects are roots in a variance near 0 and in a correlation near 1 or -1, so a step there is
/// this share of the way. It is larger than `STEP`, since the differences are small.
const STEP_BY_EDGE: f64 = 1e-5;

fn step_at(x: f64, spread: f64) -> f64 {
    let spread = if spread.is_finite() { spread } else { 1.0 };
    let room = x.abs().min((1.0 - x.abs()).abs()).max(STEP_BY_EDGE * spread);
    (STEP * spread).min(STEP_BY_EDGE * room).max(4.0 * f64::EPSILON * x.abs())
}

#[derive(Clone)]
pub struct Population<D: Dim>
where
    DefaultAllocator: Allocator<D> + Allocator<D, D>,
{
    at_centres: Conditional,
    at_nodes: Conditional,
    size: D,
    /// Nodes for standard normal effects, each with the log of its weight over their density.
    rule: Arc<[(Vector<D>, f64)]>,
    variances: Vec<(usize, usize)>,
    correlations: Vec<usize>,
    constant: f64,
    /// The latest point, which is empty unless the rest holds what was computed there.
    x: Vec<f64>,
    centres: Vec<Centre<D>>,
    spreads: Vec<Matrix<D>>,
    /// For each subject, each node's share of its integral.
    shares: Vec<f64>,
}

impl<D: Dim> Population<D>
where
    DefaultAllocator: Allocator<D> + Allocator<D, D>,
{
    pub fn new(spec: &Spec, integration: &Integration, size: D) -> Result<Self> {
        let [at_centres, at_nodes] = Conditional::both(spec)?;
        let weighted = |(node, weight): (Vec<f64>, f64)| {
            let node = Vector::from_vec_generic(size, U1, node);
            let log = weight.ln() + 0.5 * node.norm_squared();
            (node, log)
        };
        let (x, centres, spreads, shares) = Default::default();
        Ok(Self {
            at_centres,
            at_nodes,
            size,
            rule: normal_rule(integration.nodes, size.value()).into_iter().map(weighted).collect(),
            variances: integration.variances.clone(),
            correlations: integration.correlations.clone(),
            constant: if let Total::Sum { constant, .. } = spec.total { constant } else { 0.0 },
            x,
            centres,
            spreads,
            shares,
        })
    }

    /// Runs the node numbered `index` for all subjects, and gives their effects there.
    fn run_node(&mut self, x: &[f64], index: usize, with_slopes: bool, effects: &mut Columns) {
        let node = &self.rule[index].0;
        for (k, column) in effects.iter_mut().enumerate() {
            for ((effect, centre), spread) in
                column.iter_mut().zip(&self.centres).zip(&self.spreads)
            {
                *effect = centre.effects[k]
                    + (k..node.len()).map(|j| spread[(k, j)] * node[j]).sum::<f64>();
            }
        }
        self.at_nodes.run(x, effects, with_slopes);
    }

    /// The centres at other parameters, where `change` may also move each subject's effects.
    fn centres_at(&mut self, x: &[f64], change: impl Fn(usize, usize) -> f64) -> Vec<Centre<D>> {
        let moved = |k: usize| {
            let subjects = self.centres.iter().enumerate();
            subjects.map(|(i, centre)| centre.effects[k] + change(i, k)).collect()
        };
        let effects = Vec::from_iter((0..self.size.value()).map(moved));
        centres(&mut self.at_centres, x, &effects, self.size)
    }

    /// Adds what the parameters do by moving the nodes. For each subject, `pulls` has the
    /// derivatives of its log integral in its centre and, but for the determinant, in its spread.
    fn add_motion(
        &mut self,
        gradient: &mut [f64],
        steps: &[f64],
        pulls: &[(Vector<D>, Matrix<D>)],
    ) {
        let (x, centres, size) = (self.x.clone(), self.centres.clone(), self.size);
        let by_spread = |i: usize, centre: &Centre<D>| {
            let spread = centre.spread();
            pulls[i].1.dot(&spread) + spread.diagonal().product().ln()
        };
        let before =
            Vec::from_iter(centres.iter().enumerate().map(|(i, centre)| by_spread(i, centre)));
        let mut systems = Vec::from_iter(
            pulls.iter().map(|pull| (Matrix::zeros_generic(size, size), pull.0.clone())),
        );
        for k in 0..size.value() {
            let step = |i: usize| STEP / centres[i].information[(k, k)].abs().sqrt();
            for (i, moved) in
                self.centres_at(&x, |i, j| f64::from(j == k) * step(i)).iter().enumerate()
            {
                systems[i].0.set_column(k, &((&centres[i].score - &moved.score) / step(i)));
                systems[i].1[k] += (by_spread(i, moved) - before[i]) / step(i);
            }
        }
        let solved = |(bend, pull): (Matrix<D>, Vector<D>)| {
            bend.cholesky().map_or(&pull * 0.0, |factor| factor.solve(&pull))
        };
        let multipliers = Vec::from_iter(systems.into_iter().map(solved));
        for (j, (slope, &step)) in gradient.iter_mut().zip(steps).enumerate() {
            let mut differences = [step, -step].into_iter().map(|step| {
                let mut moved = x.clone();
                moved[j] += step;
                let change = |(i, centre): (usize, &Centre<D>)| {
                    by_spread(i, centre) - before[i]
                        + multipliers[i].dot(&(&centre.score - &centres[i].score))
                };
                self.centres_at(&moved, |_, _| 0.0).iter().enumerate().map(change).sum::<f64>()
                    / (moved[j] - x[j])
            });
            *slope += differences.find(|slope| slope.is_finite()).unwrap_or(f64::NAN);
        }
    }

    /// How much an effect changes the log-likelihood of the mean subject, which is in proportion to
    /// a small variance.
    fn weight_of(centres: &[Centre<D>], k: usize) -> f64 {
        let of_one = |centre: &Centre<D>| {
            (centre.score[k] + centre.effects[k]).powi(2) + (centre.information[(k, k)] - 1.0).abs()
        };
        centres.iter().map(of_one).sum::<f64>() / centres.len() as f64
    }

    fn off_the_edges(&mut self, x: &[f64]) -> Vec<f64> {
        let is_clear = |&(_, k): &(usize, usize)| Self::weight_of(&self.centres, k) >= EDGE;
        let (are_clear, mut x) = (self.x == x && self.variances.iter().all(is_clear), x.to_vec());
        self.correlations.iter().for_each(|&j| x[j] = x[j].clamp(EDGE - 1.0, 1.0 - EDGE));
        if are_clear || self.variances.is_empty() {
            return x;
        }
        self.variances.iter().for_each(|&(j, _)| x[j] = x[j].max(LEAST_VARIANCE));
        self.at_centres.run(&x, &self.at_centres.same_for_all(|_| 0.0), true);
        let (columns, count) = (&self.at_centres.columns, self.size.value());
        for &(j, k) in &self.variances {
            let rows = columns[1 + k].iter().zip(&columns[1 + count + k * (count + 1)]);
            let weight: f64 =
                rows.map(|(score, information)| score * score + information.abs()).sum();
            if weight > 0.0 {
                x[j] *= (EDGE * columns[0].len() as f64 / weight).max(1.0);
            }
        }
        x
    }

    /// A node at which the model is not defined adds nothing.
    fn integrate(&mut self, x: &[f64]) -> f64 {
        self.x.clear();
        self.centres = find_modes(&mut self.at_centres, x, self.size);
        if let Some(undefined) = self.centres.iter().find(|centre| !centre.log.is_finite()) {
            return undefined.log;
        }
        self.spreads = self.centres.iter().map(Centre::spread).collect();
        let (nodes, mut effects) = (self.rule.len(), self.at_nodes.same_for_all(|_| 0.0));
        self.shares.clear();
        // Laplace's one node is the centre.
        self.shares.extend(self.centres.iter().map(|centre| centre.log));
        self.shares.resize(nodes * self.centres.len(), 0.0);
        for index in (0..nodes).filter(|_| nodes > 1) {
            self.run_node(x, index, false, &mut effects);
            for (i, log) in self.at_nodes.columns[0].iter().enumerate() {
                let squares = effects.iter().map(|column| column[i] * column[i]).sum::<f64>();
                self.shares[i * nodes + index] =
                    (self.rule[index].1 + log - 0.5 * squares).max(f64::NEG_INFINITY);
            }
            // The caller sees the interrupt too, and drops this value.
            if watch::checkpoint().is_err() {
                return f64::NAN;
            }
        }
        x.clone_into(&mut self.x);
        let integral = |(logs, spread): (&mut [f64], &Matrix<D>)| {
            normalise(logs) + spread.diagonal().product().ln()
        };
        let integrals = self.shares.chunks_mut(nodes).zip(&self.spreads).map(integral);
        self.constant + sum(&Vec::from_iter(integrals))
    }

    /// The gradient, and the sum of the squares of the subjects' scores.
    fn scores(&mut self, x: &[f64]) -> [Vec<f64>; 2] {
        let x = &self.off_the_edges(x)[..];
        if self.x != x && !self.integrate(x).is_finite() {
            return [0, 1].map(|_| vec![f64::NAN; x.len()]);
        }
        let (nodes, size, subjects) = (self.rule.len(), self.size, self.centres.len());
        let (mut scores, mut squares) = (vec![vec![0.0; subjects]; x.len()], vec![0.0; x.len()]);
        let mut effects = self.at_nodes.same_for_all(|_| 0.0);
        let none = (Vector::zeros_generic(size, U1), Matrix::zeros_generic(size, size));
        let mut pulls = vec![none; subjects];
        for index in 0..nodes {
            self.run_node(x, index, true, &mut effects);
            let (of_parameters, of_effects) = self.at_nodes.columns[1..].split_at(x.len());
            let shares = self.shares.iter().skip(index).step_by(nodes).enumerate();
            for (i, &share) in shares.filter(|share| *share.1 > f64::EPSILON) {
                for ((score, square), column) in
                    scores.iter_mut().zip(&mut squares).zip(of_parameters)
                {
                    score[i] += share * column[i];
                    *square += share * column[i] * column[i];
                }
                for (k, column) in of_effects.iter().enumerate() {
                    let (pull, node) = (share * (column[i] - effects[k][i]), &self.rule[index].0);
                    pulls[i].0[k] += pull;
                    (k..node.len()).for_each(|j| pulls[i].1[(k, j)] += pull * node[j]);
                }
            }
            if index > 0 && watch::checkpoint().is_err() {
                return [0, 1].map(|_| vec![f64::NAN; x.len()]);
            }
        }
        let steps = Vec::from_iter(
            squares.iter().zip(x).map(|(square, &x)| step_at(x, (subjects as f64 / square).sqrt())),
        );
        let mut gradient = Vec::from_iter(scores.iter().map(|column| sum(column)));
        self.add_motion(&mut gradient, &steps, &pulls);
        [gradient, scores.iter().map(|column| column.iter().map(|s| s * s).sum()).collect()]
    }

    pub fn gap_to(&mut self, finer: &Anchor) -> Gap {
        let (value, [gradient, information]) = (self.integrate(&finer.x), self.scores(&finer.x));
        let gradient = finer.gradient.iter().zip(gradient).map(|(fine, own)| fine - own).collect();
        let difference = Anchor { x: finer.x.clone(), value: finer.value - value, gradient };
        Gap { difference, information }
    }
}

impl<D: Dim> Model for Population<D>
where
    DefaultAllocator: Allocator<D> + Allocator<D, D>,
    Self: Send + Sync,
{
    fn shape(&self) -> Shape {
        Shape { is_by_rows: false, is_linear: false, is_rough: self.at_nodes.is_rough }
    }

    fn copy(&self) -> Box<dyn Model> {
        Box::new(self.clone())
    }

    fn value(&mut self, x: &[f64]) -> f64 {
        self.integrate(x)
    }

    fn derivatives(&mut self, x: &[f64]) -> Vec<f64> {
        let [gradient, _] = self.scores(x);
        gradient
    }
}

//! Adaptive quadrature over each subject's effects, and the gradient of that.

use super::conditional::{Columns, Conditional};
use super::modes::{find_modes, missed_log, Centre};
use crate::model::{Code, Model, Shape, Spec};
use crate::special::{normalise, product_rule, sum};
use crate::tape::{Ancestry, Graph};
use nalgebra::{DMatrix, DVector};
use proflik_model::{watch, Error, Result};
use std::sync::Arc;

/// How the nodes move with the parameters is differenced over this share of each one's spread. That
/// part of the gradient is as small as the rule's error.
const STEP: f64 = 1e-5;

/// The effects have infinite derivatives at a variance of 0 and at a correlation of 1 or -1, though
/// the likelihood has not. Its gradient is taken this far inside, where differences still have
/// their digits. A variance is measured by what it does to a subject's log-likelihood.
const EDGE: f64 = 1e-6;

/// That is found in proportion from a variance whose root's square does not underflow.
const LEAST_VARIANCE: f64 = 1e-200;

/// The effects are roots in a variance near 0 and in a correlation near 1 or -1, so steps shrink
/// there.
fn step_at(x: f64, spread: f64) -> f64 {
    let spread = if spread.is_finite() { spread } else { 1.0 };
    let room = x.abs().min((1.0 - x.abs()).abs());
    (STEP * room.clamp(STEP * spread, spread)).max(4.0 * f64::EPSILON * x.abs())
}

/// What was computed at one point.
#[derive(Clone, Default)]
struct Integrated {
    x: Vec<f64>,
    centres: Vec<Centre>,
    spreads: Vec<DMatrix<f64>>,
    /// For each subject, each node's share of its integral.
    shares: Vec<f64>,
}

#[derive(Clone)]
pub struct Population {
    at_centres: Conditional,
    at_nodes: Conditional,
    /// Nodes for standard normal effects, each with the log of its weight over their density.
    rule: Arc<[(DVector<f64>, f64)]>,
    /// The first parameters are then the effects' variances. Otherwise the last of their
    /// covariance's is a correlation.
    is_independent: bool,
    latest: Integrated,
    is_rough: bool,
}

/// For each subject: its modes, and their covariance and their information at 0, both by columns.
pub struct Summary {
    pub modes: Vec<f64>,
    pub covariances: Vec<f64>,
    pub information: Vec<f64>,
}

impl Population {
    /// `nodes` is as in `product_rule`.
    pub fn new(spec: &Spec, nodes: usize, is_independent: bool) -> Result<Self> {
        let graph = &Graph::default();
        let code = Code::read(graph, &spec.tape)?;
        let effects = &code.inputs[spec.tape.parameters..];
        let outputs = Vec::from_iter(
            spec.formulas.iter().map(|one| (code.output(one), one.subjects.clone())),
        );
        let logs =
            Ancestry::of(graph, &Vec::from_iter(outputs.iter().map(|output| output.0.terms.log)));
        if logs.adds_rows_of(effects) {
            let message =
                "A formula adds up rows with effects, so its subjects are not independent.";
            return Err(Error::refused("formula", message));
        }
        let [at_centres, at_nodes] =
            Conditional::both(&code, &outputs, effects.len(), effects[0].len())?;
        let weighted = |(node, weight): (Vec<f64>, f64)| {
            let node = DVector::from_vec(node);
            let log = weight.ln() + 0.5 * node.norm_squared();
            (node, log)
        };
        let rule = product_rule(nodes, effects.len()).into_iter().map(weighted).collect();
        Ok(Self {
            at_centres,
            at_nodes,
            rule,
            is_independent,
            latest: Integrated::default(),
            is_rough: logs.is_rough(),
        })
    }

    /// Runs the node numbered `index` for all subjects, and gives their effects there.
    fn run_node(&mut self, index: usize, with_slopes: bool, effects: &mut Columns) {
        let (Integrated { x, centres, spreads, .. }, node) = (&self.latest, &self.rule[index].0);
        effects.resize(node.len(), vec![0.0; centres.len()]);
        for (k, column) in effects.iter_mut().enumerate() {
            for ((effect, centre), spread) in column.iter_mut().zip(centres).zip(spreads) {
                *effect = centre.effects[k]
                    + (k..node.len()).map(|j| spread[(k, j)] * node[j]).sum::<f64>();
            }
        }
        self.at_nodes.run(x, effects, with_slopes);
    }

    /// The centres' effects in columns, where `change` may move each.
    fn centres_at(&mut self, x: &[f64], change: impl Fn(usize, usize) -> f64) -> Vec<Centre> {
        let centres = &self.latest.centres;
        let column = |k: usize| {
            centres.iter().enumerate().map(|(i, centre)| centre.effects[k] + change(i, k)).collect()
        };
        let effects = Vec::from_iter((0..self.rule[0].0.len()).map(column));
        self.at_centres.run(x, &effects, true);
        (0..centres.len()).map(|i| Centre::of(i, &effects, &self.at_centres.columns)).collect()
    }

    /// Adds what the parameters do by moving the nodes. For each subject, `pulls` has the
    /// derivatives of its log integral in its centre and, but for the determinant, in its spread.
    fn add_motion(
        &mut self,
        gradient: &mut [f64],
        steps: &[f64],
        pulls: &[(DVector<f64>, DMatrix<f64>)],
    ) {
        let (x, centres, count) =
            (self.latest.x.clone(), self.latest.centres.clone(), self.rule[0].0.len());
        let by_spread = |i: usize, centre: &Centre| {
            let spread = centre.spread();
            pulls[i].1.dot(&spread) + spread.diagonal().product().ln()
        };
        let before =
            Vec::from_iter(centres.iter().enumerate().map(|(i, centre)| by_spread(i, centre)));
        let mut systems =
            Vec::from_iter(pulls.iter().map(|pull| (DMatrix::zeros(count, count), pull.0.clone())));
        for k in 0..count {
            let step = |i: usize| STEP / centres[i].information[(k, k)].abs().sqrt();
            for (i, moved) in
                self.centres_at(&x, |i, j| f64::from(j == k) * step(i)).iter().enumerate()
            {
                systems[i].0.set_column(k, &((&centres[i].score - &moved.score) / step(i)));
                systems[i].1[k] += (by_spread(i, moved) - before[i]) / step(i);
            }
        }
        let solved = |(bend, pull): (DMatrix<f64>, DVector<f64>)| {
            bend.lu().solve(&pull).unwrap_or(pull * 0.0)
        };
        let multipliers = Vec::from_iter(systems.into_iter().map(solved));
        for (j, (slope, &step)) in gradient.iter_mut().zip(steps).enumerate() {
            let mut differences = [step, -step].into_iter().map(|step| {
                let mut moved = x.clone();
                moved[j] += step;
                let change = |(i, centre): (usize, &Centre)| {
                    by_spread(i, centre) - before[i]
                        + multipliers[i].dot(&(&centre.score - &centres[i].score))
                };
                self.centres_at(&moved, |_, _| 0.0).iter().enumerate().map(change).sum::<f64>()
                    / (moved[j] - x[j])
            });
            *slope += differences.find(|slope| slope.is_finite()).unwrap_or(f64::NAN);
        }
    }

    fn off_the_edges(&mut self, x: &[f64]) -> Vec<f64> {
        let (mut x, count) = (x.to_vec(), self.rule[0].0.len());
        if !self.is_independent {
            let last = &mut x[count * (count + 1) / 2 - 1];
            *last = last.clamp(EDGE - 1.0, 1.0 - EDGE);
            return x;
        }
        x[..count].iter_mut().for_each(|variance| *variance = variance.max(LEAST_VARIANCE));
        let subjects = self.at_centres.columns[0].len();
        self.at_centres.run(&x, &vec![vec![0.0; subjects]; count], true);
        for (k, variance) in x[..count].iter_mut().enumerate() {
            let columns = &self.at_centres.columns;
            let rows = columns[1 + k].iter().zip(&columns[1 + count + k * (count + 1)]);
            let effect: f64 =
                rows.map(|(score, information)| score * score + information.abs()).sum();
            if effect > 0.0 {
                *variance *= (EDGE * subjects as f64 / effect).max(1.0);
            }
        }
        x
    }

    /// As `missed_log`.
    pub fn missed(&mut self, x: &[f64]) -> f64 {
        missed_log(&mut self.at_centres, x, self.rule[0].0.len())
    }

    pub fn summary(&mut self, x: &[f64]) -> Summary {
        self.latest = Integrated {
            centres: find_modes(&mut self.at_centres, x, self.rule[0].0.len()),
            ..Integrated::default()
        };
        let centres = self.latest.centres.clone();
        let at_zero = self.centres_at(x, |i, k| -centres[i].effects[k]);
        let covariance =
            |centre: &Centre| (centre.spread() * centre.spread().transpose()).data.as_vec().clone();
        Summary {
            modes: centres.iter().flat_map(|centre| &centre.effects).copied().collect(),
            covariances: centres.iter().flat_map(covariance).collect(),
            information: at_zero.iter().flat_map(|centre| &centre.information).copied().collect(),
        }
    }
}

impl Model for Population {
    fn shape(&self) -> Shape {
        Shape { is_by_rows: false, is_linear: false, is_rough: self.is_rough }
    }

    fn copy(&self) -> Box<dyn Model> {
        Box::new(self.clone())
    }

    /// A node at which the model is not defined adds nothing.
    fn value(&mut self, x: &[f64]) -> f64 {
        let centres = find_modes(&mut self.at_centres, x, self.rule[0].0.len());
        if let Some(undefined) = centres.iter().find(|centre| !centre.log.is_finite()) {
            self.latest = Integrated::default();
            return undefined.log;
        }
        let (spreads, nodes) = (centres.iter().map(Centre::spread).collect(), self.rule.len());
        let (mut shares, mut effects) = (vec![0.0; nodes * centres.len()], Vec::new());
        self.latest = Integrated { x: x.to_vec(), centres, spreads, shares: Vec::new() };
        for index in 0..nodes {
            self.run_node(index, false, &mut effects);
            for (i, log) in self.at_nodes.columns[0].iter().enumerate() {
                let squares = effects.iter().map(|column| column[i] * column[i]).sum::<f64>();
                shares[i * nodes + index] =
                    (self.rule[index].1 + log - 0.5 * squares).max(f64::NEG_INFINITY);
            }
            // The caller sees the interrupt too, and drops this value.
            if index > 0 && watch::checkpoint().is_err() {
                self.latest = Integrated::default();
                return f64::NAN;
            }
        }
        let integral = |(logs, spread): (&mut [f64], &DMatrix<f64>)| {
            normalise(logs) + spread.diagonal().product().ln()
        };
        let total =
            sum(&Vec::from_iter(shares.chunks_mut(nodes).zip(&self.latest.spreads).map(integral)));
        self.latest.shares = shares;
        total
    }

    fn derivatives(&mut self, x: &[f64]) -> Vec<f64> {
        let x = &self.off_the_edges(x)[..];
        if self.latest.x != x && !self.value(x).is_finite() {
            return vec![f64::NAN; x.len()];
        }
        let (nodes, count, subjects) =
            (self.rule.len(), self.rule[0].0.len(), self.latest.centres.len());
        let (mut gradient, mut squares, mut effects) =
            (vec![0.0; x.len()], vec![0.0; x.len()], Vec::new());
        let mut pulls = vec![(DVector::zeros(count), DMatrix::zeros(count, count)); subjects];
        for index in 0..nodes {
            self.run_node(index, true, &mut effects);
            let (of_parameters, of_effects) = self.at_nodes.columns[1..].split_at(x.len());
            let shares = self.latest.shares.iter().skip(index).step_by(nodes).enumerate();
            for (i, &share) in shares.filter(|share| *share.1 > f64::EPSILON) {
                for ((slope, square), column) in
                    gradient.iter_mut().zip(&mut squares).zip(of_parameters)
                {
                    *slope += share * column[i];
                    *square += share * column[i] * column[i];
                }
                for (k, column) in of_effects.iter().enumerate() {
                    let pull = share * (column[i] - effects[k][i]);
                    pulls[i].0[k] += pull;
                    (k..count).for_each(|j| pulls[i].1[(k, j)] += pull * self.rule[index].0[j]);
                }
            }
        }
        let steps = Vec::from_iter(
            squares.iter().zip(x).map(|(square, &x)| step_at(x, (subjects as f64 / square).sqrt())),
        );
        self.add_motion(&mut gradient, &steps, &pulls);
        gradient
    }
}

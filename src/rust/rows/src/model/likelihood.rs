//! A log-likelihood that is a sum over rows, with its score and Gauss and Newton's information.

use super::code::{Code, Formula, Output, Tape};
use super::evaluator::Evaluator;
use super::information::{Derivatives, Scratch};
use super::table::Table;
use crate::tape::{Ancestry, Graph, Machine, Map, Place, Term};
use proflik_model::{watch, Error, Result};
use std::f64::consts::TAU;

/// Derivatives are not made of more operations than this, which take seconds to build.
const MOST_NODES: usize = 5_000_000;

/// How the sum over the rows gives the log-likelihood.
#[derive(Clone, Copy)]
pub enum Total {
    Sum {
        constant: f64,
        dispersion: f64,
    },
    /// It is minus half a sum of squares of `rows` normal errors, whose variance is fitted.
    Squares {
        rows: f64,
        log_weights: f64,
    },
}

pub struct Spec<'a> {
    pub tape: Tape<'a>,
    pub formulas: Vec<Formula>,
    pub tables: Vec<Table<'a>>,
    pub total: Total,
}

/// A log-likelihood with its own memory. A copy can run on another thread.
pub trait Model: Send + Sync {
    fn shape(&self) -> Shape;

    fn copy(&self) -> Box<dyn Model>;

    /// Is computed afresh at each call.
    fn value(&mut self, x: &[f64]) -> f64;

    /// The score, and then any information by columns.
    fn derivatives(&mut self, x: &[f64]) -> Vec<f64>;
}

#[derive(Clone)]
pub struct Rows {
    evaluator: Evaluator,
    sum: Place,
    outputs: Vec<Derivatives>,
    total: Total,
    scratch: Scratch,
    /// Where the machine's values were computed.
    at: Vec<f64>,
    shape: Shape,
}

#[derive(Clone, Copy)]
pub struct Shape {
    /// Whether each row has a density of its own, without which there is no information.
    pub is_by_rows: bool,
    /// Whether the arguments are linear in the parameters, so that the information is exact.
    pub is_linear: bool,
    /// Whether the log-likelihood can jump or has kinks.
    pub is_rough: bool,
}

/// For each argument, the parameters that move it, with its derivatives in them.
type Jacobians<'g> = Vec<Vec<(usize, Term<'g>)>>;

pub fn jacobians<'g>(output: &Output<'g>, code: &Code<'_, 'g>) -> Result<Jacobians<'g>> {
    let graph = output.terms.log.graph;
    let ancestry = Ancestry::of(graph, &output.arguments);
    let mut jacobians = vec![Vec::new(); output.arguments.len()];
    for index in 0..code.inputs.len() {
        watch::checkpoint()?;
        if graph.nodes().len() + ancestry.size() > MOST_NODES {
            return Err(Error::refused("compile", "the size of its derivatives"));
        }
        for (columns, slope) in jacobians.iter_mut().zip(ancestry.tangents(&code.rates(index))) {
            columns.extend(slope.map(|slope| (index, slope)));
        }
    }
    Ok(jacobians)
}

impl Rows {
    pub fn new(spec: &Spec) -> Result<Self> {
        let graph = &Graph::default();
        let code = Code::read(graph, &spec.tape)?;
        let outputs = code.outputs(spec);
        let is_by_rows = spec.formulas.iter().all(|formula| formula.is_by_rows);
        let is_rough = code.is_rough(spec, &outputs);
        let sums =
            outputs.iter().map(|output| graph.map(&Map::Sum, output.terms.log, [output.rows, 1]));
        let sum = sums.fold(graph.number(0.0), |total, sum| total + sum);
        let (mut all, mut wanted) = (Vec::new(), Vec::new());
        for output in outputs {
            let (jacobians, terms) = (jacobians(&output, &code)?, output.terms);
            let moves = |k: usize| !jacobians[k].is_empty();
            let slopes = terms.slopes.into_iter().enumerate();
            let slopes = Vec::from_iter(
                slopes.filter(|(k, slope)| moves(*k) && slope.unless_zero().is_some()),
            );
            let weights = Vec::from_iter(
                terms.weights.into_iter().filter(|([k, l], _)| moves(*k) && moves(*l)),
            );
            wanted.extend(jacobians.iter().flatten().chain(&slopes).map(|pair| pair.1));
            wanted.extend(weights.iter().map(|pair| pair.1));
            all.push((output.rows, jacobians, slopes, weights));
        }
        let evaluator = code.evaluator([vec![sum], wanted]);
        let machine = &evaluator.machine;
        let outputs = all.iter().map(|(rows, jacobians, slopes, weights)| Derivatives {
            rows: *rows,
            jacobians: jacobians.iter().map(|columns| placed(machine, columns)).collect(),
            slopes: placed(machine, slopes),
            weights: placed(machine, weights),
        });
        Ok(Self {
            sum: machine.output(sum),
            outputs: outputs.collect(),
            evaluator,
            total: spec.total,
            scratch: Scratch::default(),
            at: Vec::new(),
            shape: Shape { is_by_rows, is_linear: spec.formulas.is_empty(), is_rough },
        })
    }
}

impl Model for Rows {
    fn shape(&self) -> Shape {
        self.shape
    }

    fn copy(&self) -> Box<dyn Model> {
        Box::new(self.clone())
    }

    fn value(&mut self, x: &[f64]) -> f64 {
        self.evaluator.run(x, false);
        x.clone_into(&mut self.at);
        let sum = self.evaluator.machine.number(self.sum);
        match self.total {
            // The parameters of a fitted model are out of their range, as thresholds out of order
            // are.
            _ if sum.is_nan() && self.shape.is_linear => f64::NEG_INFINITY,
            Total::Sum { constant, dispersion } => constant + sum / dispersion,
            Total::Squares { rows, log_weights } => {
                (log_weights - rows * ((-2.0 * TAU * sum / rows).abs().ln() + 1.0)) / 2.0
            }
        }
    }

    /// A fitted variance is held in the information.
    fn derivatives(&mut self, x: &[f64]) -> Vec<f64> {
        if self.at != x {
            self.value(x);
        }
        self.evaluator.run(x, true);
        let mut all = vec![0.0; x.len() * (1 + x.len())];
        let (score, information) = all.split_at_mut(x.len());
        for output in &self.outputs {
            output.add(&self.evaluator.machine, &mut self.scratch, score, information);
        }
        let dispersion = match self.total {
            Total::Sum { dispersion, .. } => dispersion,
            Total::Squares { rows, .. } => -2.0 * self.evaluator.machine.number(self.sum) / rows,
        };
        all.iter_mut().for_each(|value| *value /= dispersion);
        all
    }
}

fn placed<K: Copy>(machine: &Machine, terms: &[(K, Term)]) -> Vec<(K, Place)> {
    terms.iter().map(|&(key, term)| (key, machine.output(term))).collect()
}

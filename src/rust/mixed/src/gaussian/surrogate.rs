//! Predicts evaluations from those already made, for a costly model.
//!
//! If the kernels commuted, the log determinant would be a sum of terms log λ'θ, one for each joint
//! eigenvector. It, the logarithm of the quadratic form and the fit of the fixed effects are all
//! close to such sums anyway. So each is taken as one of the `LogSums`, given the values and scores
//! at the *nodes*. A point whose error may matter is evaluated, and becomes a node.

use super::evaluation::{Coefficients, Evaluation, Order, Slopes};
use super::evaluator::Evaluator;
use super::surrogate_terms::SurrogateTerms;
use crate::algebra::dot;
use crate::algebra::log_sums::LogSums;
use crate::algebra::small::{scaled, Small};
use crate::covariance::Parameters;
use nalgebra::DVector;
use proflik_model::Result;

/// Below this many observations a factorisation costs little more than a prediction.
const LEAST_OBSERVATIONS: usize = 600;
/// Beyond this many variances, the nodes that would be needed cost more than they save.
const MOST_VARIANCES: usize = 12;

/// The estimated error of a deviance D is held below this times 1 + D.
const TOLERANCE: f64 = 2e-6;
/// The error of an estimate is the root of that of the deviance, so below the first of these
/// deviances the error is held below the second.
const AT_MAXIMUM: (f64, f64) = (1e-4, 1e-10);

/// The scale of the errors is the root mean square of those at this many of the latest nodes.
/// Nothing is predicted from fewer.
const LATEST_NODES: usize = 4;
/// When there are this many nodes, all are forgotten but the best, and the latest one in this many.
const MOST_NODES: usize = 64;
const KEPT_ONE_IN: usize = 3;
/// There are this many terms for each value that the nodes can give.
const TERMS_PER_VALUE: usize = 2;

struct Node {
    point: Vec<f64>,
    evaluation: Evaluation,
}

pub struct Surrogate {
    freedom: f64,
    sums: LogSums,
    in_every_term: Vec<usize>,
    nodes: Vec<Node>,
    /// The functions at the first node.
    origin: DVector<f64>,
    least_deviance: f64,
    /// Until a fit asks for slopes, every value is computed.
    fitting: bool,
    latest: Option<Node>,
}

/// The functions that are predicted, by row, with their derivatives in the later columns. The fixed
/// effects' covariance is divided by what would scale it.
fn functions(evaluation: &Evaluation, freedom: f64) -> Small {
    let (Slopes { traces, squares, coefficients, .. }, q) =
        (evaluation.slopes(), evaluation.quadratic);
    let Coefficients { estimates, covariance } = &evaluation.coefficients;
    let mut all = vec![evaluation.scale_free_deviance(freedom), q.ln()];
    all.extend(estimates.iter().chain((covariance * q).iter()));
    for ((trace, square), slope) in traces.iter().zip(squares).zip(coefficients) {
        all.extend([trace - freedom * square / q, -square / q]);
        all.extend(
            slope.estimates.iter().chain((&slope.covariance * q - covariance * *square).iter()),
        );
    }
    Small::from_vec(all.len() / (1 + traces.len()), 1 + traces.len(), all)
}

/// The reverse, with the information of a node nearby.
fn from_functions(all: &Small, freedom: f64, near: &Evaluation) -> Evaluation {
    let (q, held) = (all[(1, 0)].exp(), near.coefficients.estimates.len());
    let part = |j: usize| {
        let entries = &all.as_slice()[j * all.nrows() + 2..(j + 1) * all.nrows()];
        let covariance = Small::from_column_slice(held, held, &entries[held..]) / q;
        Coefficients { estimates: DVector::from_column_slice(&entries[..held]), covariance }
    };
    let (coefficients, slopes) = (part(0), 1..all.ncols());
    let traces: Vec<f64> = slopes.clone().map(|j| all[(0, j)] - freedom * all[(1, j)]).collect();
    let known = &near.slopes().traces;
    let growth = DVector::from_fn(traces.len(), |i, _| (traces[i] / known[i]).abs());
    let slopes = Slopes {
        squares: slopes.clone().map(|j| -q * all[(1, j)]).collect(),
        products: scaled(&near.slopes().products, &growth) * (q / near.quadratic),
        coefficients: Vec::from_iter(slopes.map(|j| {
            let mut slope = part(j);
            slope.covariance -= &coefficients.covariance * all[(1, j)];
            slope
        })),
        traces,
    };
    let log_det = all[(0, 0)] - freedom * all[(1, 0)];
    Evaluation { log_det, quadratic: q, coefficients, rough: false, slopes: Some(slopes) }
}

/// The terms would follow covariances too loosely.
pub fn suits_surrogate(parameters: &Parameters, observations: usize) -> bool {
    parameters.are_variances()
        && parameters.are_in_entries()
        && (2..=MOST_VARIANCES).contains(&parameters.entry_count())
        && observations >= LEAST_OBSERVATIONS
}

impl Surrogate {
    pub fn new(evaluator: &Evaluator) -> Option<Self> {
        let prepared = &evaluator.prepared;
        let is_exact = !prepared.is_iterative() && !prepared.unseen.contains(&true);
        if !is_exact || !suits_surrogate(&prepared.parameters, prepared.layout.size()) {
            return None;
        }
        let SurrogateTerms { eigenvalues, in_every_term } =
            SurrogateTerms::random(evaluator, TERMS_PER_VALUE * MOST_NODES);
        let (nodes, origin) = Default::default();
        let (freedom, least_deviance) = (prepared.layout.freedom(), f64::INFINITY);
        Some(Self {
            freedom,
            sums: LogSums::new(eigenvalues),
            in_every_term,
            nodes,
            origin,
            least_deviance,
            fitting: false,
            latest: None,
        })
    }

    pub fn evaluate(
        &mut self,
        evaluator: &mut Evaluator,
        point: &[f64],
        order: Order,
    ) -> Result<Option<Evaluation>> {
        self.fitting |= order > Order::Value;
        let regular = || self.in_every_term.iter().any(|&k| point[k] > 0.0);
        if !self.fitting || !regular() {
            return evaluator.evaluate(point, order);
        }
        if self.latest.as_ref().is_none_or(|latest| latest.point != point) {
            let evaluation = match self.predict(point) {
                Some(predicted) => predicted,
                None => match evaluator.evaluate(point, Order::Information)? {
                    Some(found) if !found.rough => {
                        self.add(Node { point: point.to_vec(), evaluation: found.clone() });
                        found
                    }
                    unusable => return Ok(unusable),
                },
            };
            self.latest = Some(Node { point: point.to_vec(), evaluation });
        }
        Ok(self.latest.as_ref().map(|latest| latest.evaluation.clone()))
    }

    /// The part of the functions that follows from the scale alone: log q falls as the mean term
    /// rises.
    fn trend(&self, point: &[f64]) -> Small {
        let reference = self.sums.eigenvalues.row_mean();
        let scale = dot(reference.as_slice(), point);
        let mut trend = Small::zeros(self.origin.len(), 1 + point.len());
        trend.set_column(0, &self.origin);
        trend[(1, 0)] -= scale.ln();
        (0..point.len()).for_each(|j| trend[(1, 1 + j)] = -reference[j] / scale);
        trend
    }

    fn predict(&self, point: &[f64]) -> Option<Evaluation> {
        if self.nodes.len() < LATEST_NODES {
            return None;
        }
        let terms = self.sums.terms(point);
        let scale = self.sums.scale(LATEST_NODES * point.len());
        let error = scale * self.sums.outside(terms.columns(0, 1).into()).norm();
        let all = self.trend(point) + self.sums.weights.tr_mul(&terms);
        let deviance = all[(0, 0)] - self.least_deviance;
        let distance = |node: &&Node| {
            let traces = &node.evaluation.slopes().traces;
            let scale = dot(traces, point) / self.freedom;
            let weights = traces.iter().map(|trace| trace.abs());
            let gaps = point
                .iter()
                .zip(&node.point)
                .zip(weights)
                .map(|((a, b), weight)| (a / scale - b) * weight);
            gaps.map(f64::abs).sum::<f64>()
        };
        let near = self.nodes.iter().min_by(|a, b| distance(a).total_cmp(&distance(b)))?;
        let allowed =
            if deviance < AT_MAXIMUM.0 { AT_MAXIMUM.1 } else { TOLERANCE * (1.0 + deviance) };
        (error <= allowed).then(|| from_functions(&all, self.freedom, &near.evaluation))
    }

    fn add(&mut self, node: Node) {
        if self.nodes.len() == MOST_NODES {
            let older = self.nodes.len() - self.nodes.len() / KEPT_ONE_IN;
            let mut kept = std::mem::take(&mut self.nodes);
            let deviance = |node: &Node| node.evaluation.scale_free_deviance(self.freedom);
            kept[..older].sort_by(|a, b| deviance(a).total_cmp(&deviance(b)));
            kept.drain(1..older);
            kept.into_iter().for_each(|node| self.add(node));
        }
        let found = functions(&node.evaluation, self.freedom);
        if self.nodes.is_empty() {
            self.sums.restart(&node.point, found.nrows());
            self.origin = found.column(0).into();
        }
        self.least_deviance = self.least_deviance.min(found[(0, 0)]);
        let (terms, found) = (self.sums.terms(&node.point), found - self.trend(&node.point));
        // The scale makes one derivative follow from the others: that of the largest share.
        let share = |j: usize| node.point[j] * node.evaluation.slopes().traces[j];
        let implied = (0..node.point.len()).max_by(|&a, &b| share(a).total_cmp(&share(b)));
        for j in (1..terms.ncols())
            .filter(|&j| Some(j - 1) != implied)
            .chain((!self.nodes.is_empty()).then_some(0))
        {
            self.sums.condition(terms.column(j), found.column(j), 0.0);
        }
        self.nodes.push(node);
    }
}

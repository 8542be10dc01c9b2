//! Predicts the log-likelihood and the margins from the points that were computed, the *nodes*.
//!
//! A value whose error may matter is computed. Where the profiler asks for slopes whose errors may
//! matter, nodes are added around the point, each in the direction in which the slope is least known.

use super::points::Points;
use super::Latent;
use crate::algebra::log_sums::LogSums;
use crate::algebra::small::{map_eigenvalues, scaled, Small};
use nalgebra::DVector;
use proflik_model::Result;

/// Beyond this many variances, the nodes that would be needed cost more than they save.
const MOST_VARIANCES: usize = 8;
/// The nodes that are kept for each free parameter, and the terms for each node.
const NODES_PER_PARAMETER: usize = 45;
const TERMS_PER_NODE: usize = 2;
/// A likelihood that has needed that many nodes this often is too rough to be predicted.
const MOST_RENEWALS: usize = 3;
/// The error of a log-likelihood at the deviance D is held below this times 1 + D.
const TOLERANCE: f64 = 4e-4;
/// From this deviance on, a step is likely to be rejected, and this share of it will do. A point
/// that is accepted is asked for its slopes, and is then held to the tolerance.
const FAR: (f64, f64) = (20.0, 0.02);
/// An estimate's error is the root of what its slopes cost. So below the first of these deviances
/// that cost is held below the second, or on the way up below the third's share of what is to gain.
const AT_MAXIMUM: (f64, f64, f64) = (0.01, 3e-6, 0.03);
/// The error of a node's own log-likelihood.
const NOISE: f64 = 1.5e-4;
/// The scale of the errors is this many times the root mean square of the latest, of which there
/// are this many for each parameter.
const SAFETY: f64 = 1.5;
const LATEST_PER_PARAMETER: usize = 3;
/// A node for a slope lies this many standard errors away, and at most this share of a unit.
const STEP: [f64; 2] = [0.6, 0.15];
/// The error of a slope that holds a variance at 0 counts for this share, since only its sign matters.
const AT_BOUND: f64 = 0.15;
/// Slopes that were trusted at a point are trusted within this many standard errors of it.
const TRUSTED_WITHIN: f64 = 0.1;

/// The functions by row, with their derivatives along the parameters in the later columns.
pub type Prediction = Small;

pub struct Surrogate<'m, 'a> {
    model: &'m Latent<'a>,
    sums: LogSums,
    /// A change in each parameter that would matter much; 0 for one that is held.
    units: DVector<f64>,
    free: usize,
    /// Each one's parameters and functions. The first is the origin.
    nodes: Vec<(Vec<f64>, DVector<f64>)>,
    computed: usize,
    best: f64,
    /// The latest point whose slopes were trusted, and a root of the information there.
    trusted: Option<(DVector<f64>, Small)>,
    /// The tolerance grows with each repeat of the work, or that might never end.
    repeats: f64,
    has_changed: bool,
}

fn with_constant(x: &[f64]) -> Vec<f64> {
    [x, &[1.0]].concat()
}

impl<'m, 'a> Surrogate<'m, 'a> {
    pub fn new(model: &'m Latent<'a>, units: &[f64]) -> Option<Self> {
        let count = model.parameters.count();
        let units = DVector::from_fn(count, |j, _| f64::from(!model.bounds.is_fixed(j)) * units[j]);
        let free = units.iter().filter(|&&unit| unit > 0.0).count();
        let is_plain = model.parameters.are_variances() && model.stack.held.is_empty();
        (is_plain && (1..=MOST_VARIANCES).contains(&free)).then(|| Self {
            sums: LogSums::new(model.random_terms(TERMS_PER_NODE * NODES_PER_PARAMETER * free)),
            nodes: Vec::new(),
            computed: 0,
            best: f64::NEG_INFINITY,
            trusted: None,
            repeats: 0.0,
            has_changed: false,
            model,
            units,
            free,
        })
    }

    /// As `Likelihood::settle`.
    pub fn settle(&mut self) -> bool {
        self.repeats += f64::from(self.has_changed);
        std::mem::take(&mut self.has_changed)
    }

    pub fn has_failed(&self) -> bool {
        self.computed > MOST_RENEWALS * NODES_PER_PARAMETER * self.free
    }

    /// The terms, and their derivatives along the variances.
    fn terms(&self, x: &[f64]) -> Small {
        self.sums.terms(&with_constant(x)).remove_column(1 + x.len())
    }

    fn predict(&self, terms: &Small) -> Prediction {
        let mut all = self.sums.weights.tr_mul(terms);
        all.column_mut(0).axpy(1.0, &self.nodes[0].1, 1.0);
        all
    }

    /// Minus the Hessian of the log-likelihood.
    pub fn information(&self, x: &[f64]) -> Small {
        self.sums.information(&with_constant(x)).resize(x.len(), x.len(), 0.0)
    }

    /// The standard deviation of the terms' weights. Nothing is known of it before any curvature is.
    fn scale(&self) -> f64 {
        match self.sums.conditions() > self.free + 1 {
            true => SAFETY * self.sums.scale(LATEST_PER_PARAMETER * self.free),
            false => self.model.records.total,
        }
    }

    fn deviance(&self, loglik: f64) -> f64 {
        2.0 * (self.best - loglik).max(0.0)
    }

    fn allowed(&self, deviance: f64) -> f64 {
        TOLERANCE * (1.0 + deviance) * (1.0 + self.repeats)
    }

    fn error(&self, x: &[f64]) -> (Small, f64) {
        let terms = self.terms(x).columns(0, 1).into_owned();
        let error = self.scale() * self.sums.outside(terms.clone()).norm();
        (terms, error)
    }

    pub fn values(&mut self, x: &[f64], points: &mut Points) -> Result<Vec<f64>> {
        if self.has_failed() {
            return points.point(x);
        } else if !self.nodes.is_empty() {
            let (terms, error) = self.error(x);
            let predicted = self.predict(&terms);
            let deviance = self.deviance(predicted[0]);
            if error <= self.allowed(deviance) || deviance > FAR.0 && error <= FAR.1 * deviance {
                return Ok(predicted.data.into());
            }
        }
        self.compute(x, points)
    }

    fn compute(&mut self, x: &[f64], points: &mut Points) -> Result<Vec<f64>> {
        let found = points.node(x)?;
        self.computed += 1;
        self.has_changed |= self.has_failed();
        if found.iter().all(|value| value.is_finite()) {
            if self.nodes.len() == NODES_PER_PARAMETER * self.free {
                self.forget();
            }
            self.has_changed |= self.add(x.to_vec(), found.clone().into());
        }
        Ok(found)
    }

    /// Keeps the higher half of the nodes.
    fn forget(&mut self) {
        let mut kept = std::mem::take(&mut self.nodes);
        kept.sort_by(|a, b| b.1[0].total_cmp(&a.1[0]));
        kept.truncate(kept.len() / 2);
        kept.into_iter().for_each(|(x, values)| _ = self.add(x, values));
    }

    /// Tells whether it was news.
    fn add(&mut self, x: Vec<f64>, values: DVector<f64>) -> bool {
        self.best = self.best.max(values[0]);
        let is_news = match self.nodes.first() {
            None => {
                self.sums.restart(&with_constant(&x), values.len());
                true
            }
            Some((_, origin)) => {
                let (terms, least) = (self.terms(&x), NOISE / self.scale());
                self.sums.condition(terms.column(0), (&values - origin).column(0), least)
            }
        };
        if is_news {
            self.nodes.push((x, values));
            self.trusted = None;
        }
        is_news
    }

    /// With slopes that can be trusted. `None` where there are none.
    pub fn slopes(&mut self, x: &[f64], points: &mut Points) -> Result<Option<Prediction>> {
        if self.has_failed() || self.nodes.is_empty() && !self.compute(x, points)?[0].is_finite() {
            return Ok(None);
        }
        let at = DVector::from_column_slice(x);
        let is_near =
            |(from, root): &(DVector<f64>, Small)| (root * (&at - from)).norm() < TRUSTED_WITHIN;
        for _ in 0..=2 * self.free + 2 {
            if self.trusted.as_ref().is_some_and(is_near) {
                break;
            }
            let (Some(wanted), nodes) = (self.next_node(x), self.nodes.len()) else { break };
            if !self.compute(&wanted, points)?[0].is_finite() && wanted == x {
                return Ok(None);
            } else if self.nodes.len() == nodes {
                break;
            }
        }
        Ok(Some(self.predict(&self.terms(x))))
    }

    /// The point that would tell most of the value or the slopes at `x`, unless those are known.
    fn next_node(&mut self, x: &[f64]) -> Option<Vec<f64>> {
        let (terms, size, bounds) = (self.terms(x), x.len(), &self.model.bounds);
        let (predicted, errors) = (self.predict(&terms), self.sums.outside(terms) * self.scale());
        let deviance = self.deviance(predicted[0]);
        if errors.column(0).norm() > self.allowed(deviance) {
            return Some(x.to_vec());
        }
        // Each column of `widths` is a step of one standard error.
        let floor = (STEP[0] / STEP[1]).powi(2);
        let information = scaled(&self.information(x), &self.units);
        let root =
            |power: f64| map_eigenvalues(&information, |value| (value.abs() + floor).powf(power));
        let widths = Small::from_diagonal(&self.units) * root(-0.5);
        let is_stopped = |j: usize| x[j] == bounds.lower[j] && predicted[(0, 1 + j)] < 0.0;
        let counted = DVector::from_fn(size, |j, _| if is_stopped(j) { AT_BOUND } else { 1.0 });
        let missed = errors.columns(1, size) * (Small::from_diagonal(&counted) * &widths);
        let slopes =
            DVector::from_fn(size, |j, _| f64::from(!is_stopped(j)) * predicted[(0, 1 + j)]);
        let is_at_top = deviance < AT_MAXIMUM.0;
        let allowed = match is_at_top {
            true => (AT_MAXIMUM.1 * (1.0 + self.repeats).powi(2))
                .max(AT_MAXIMUM.2 * 0.5 * widths.tr_mul(&slopes).norm_squared()),
            false => self.allowed(deviance),
        };
        if 0.5 * missed.norm_squared() <= allowed || !missed.norm().is_finite() {
            let inverses = self.units.map(|unit| if unit > 0.0 { unit.recip() } else { 0.0 });
            self.trusted = (deviance > 1.0).then(|| {
                (DVector::from_column_slice(x), root(0.5) * Small::from_diagonal(&inverses))
            });
            return None;
        }
        let parts = missed.tr_mul(&missed).symmetric_eigen();
        let step = widths * parts.eigenvectors.column(parts.eigenvalues.imax()) * STEP[0];
        let sides = [1.0, -1.0].map(|sign| {
            let moved = Vec::from_iter(
                (0..size).map(|j| (x[j] + sign * step[j]).clamp(bounds.lower[j], bounds.upper[j])),
            );
            (self.error(&moved).1, moved)
        });
        sides
            .into_iter()
            .max_by(|a, b| a.0.total_cmp(&b.0))
            .filter(|side| side.0 > 2.0 * NOISE)
            .map(|side| side.1)
    }
}

//! The iterative likelihood of a model with any number of variances, as a reduced model.
//!
//! The costly work is done at one point, the *centre*. Each vector that V's inverse or logarithm
//! must act on gets a small subspace, in which any other point is cheap. Where fits end, the
//! subspaces are checked against V itself, and grow until they are accurate there.

mod checks;
mod cover;
mod growth;
mod log_det;
mod subspace;
mod traces;

use super::evaluation::{Coefficients, Evaluation, Slopes};
use super::evaluator::Prepared;
use crate::algebra::krylov::{probe, Lanczos, Operator};
use crate::algebra::small::Small;
use crate::solve::iterative::{curved_probes, Power, Variance};
use crate::spec::layout::Response;
use checks::Checks;
use growth::add_derivatives;
use log_det::{Logarithms, Regression};
use nalgebra::DVector;
use proflik_model::Result;
use std::sync::Arc;
use subspace::Subspace;
use traces::{Controls, Probed, Traces};

/// The error that the runs at the centre leave in the deviance.
const AT_CENTRE: f64 = 2e-3;
/// Far from the centre the subspaces make the fit too good, and would draw the profiler there. So
/// the deviance has a penalty beyond a squared distance, in standard errors. That is the first of
/// these and one for each entry, which holds most sets, or the second for each observation.
const TRUSTED: (f64, f64) = (40.0, 0.01);

pub struct ReducedModel<'a> {
    prepared: Arc<Prepared<'a>>,
    /// At the centre.
    variance: Variance<'a>,
    centre: Vec<f64>,
    /// The residuals, and the weights and values of the least-squares estimates that are parameters.
    response: Vec<f64>,
    estimators: Vec<Vec<f64>>,
    estimates: DVector<f64>,
    controls: Controls,
    probes: Vec<Probed>,
    traces: Traces,
    /// The response's, and then those of the first probes.
    subspaces: Vec<Subspace>,
    regression: Regression,
    /// The squared distance from the centre, in standard errors, within which there is no penalty.
    trusted: f64,
    checks: Checks,
    /// The centres and rounds of checks so far.
    pub steps: usize,
}

impl<'a> ReducedModel<'a> {
    /// It is of no use until it has been given a centre.
    pub fn new(
        prepared: Arc<Prepared<'a>>,
        response: &Response,
        mut variance: Variance<'a>,
    ) -> Result<Self> {
        variance.ignored.clone_from(&prepared.unseen);
        let weights = prepared.coefficients.iter().map(|(.., weights)| weights);
        let (centre, probes, traces, subspaces, regression) = Default::default();
        let (trusted, checks, steps) = Default::default();
        Ok(Self {
            response: variance.scaled(&response.residuals, 1),
            estimators: weights.map(|weights| variance.scaled(weights, -1)).collect(),
            estimates: prepared.held_estimates(&response.coefficients),
            controls: Controls { means: variance.mean_forms()?, by_probe: Vec::new() },
            prepared,
            variance,
            centre,
            probes,
            traces,
            subspaces,
            regression,
            trusted,
            checks,
            steps,
        })
    }

    pub fn probes(&self) -> usize {
        self.probes.len()
    }

    pub fn most_probes(&self) -> usize {
        self.variance.most_probes(self.centre.len())
    }

    /// Begins anew. The residual must be definite at the `centre`.
    pub fn centre_on(&mut self, centre: Vec<f64>, probes: usize) -> Result<()> {
        let mut variance = self.variance.clone();
        variance.covariances = self.prepared.parameters.covariances(&centre);
        self.rebuild(variance, centre, 0, probes)
    }

    /// Adds probes up to this `count`.
    pub fn use_probes(&mut self, count: usize) -> Result<()> {
        self.rebuild(self.variance.clone(), self.centre.clone(), self.probes(), count)
    }

    /// Keeps the work of the first `kept` probes. If it is stopped, the model stays as it was.
    fn rebuild(
        &mut self,
        variance: Variance<'a>,
        centre: Vec<f64>,
        kept: usize,
        count: usize,
    ) -> Result<()> {
        let (reml, tolerance) = (self.prepared.layout.reml, AT_CENTRE / variance.freedom());
        let start = |index: usize| probe(&variance, index, reml);
        for group in Vec::from_iter(self.controls.by_probe.len()..count).chunks(variance.width()) {
            let starts = variance.workers().map(group, |&index| start(index).vectors.remove(0))?;
            self.controls.by_probe.extend(variance.forms(&starts)?);
        }
        let mut sides = Vec::new();
        if kept == 0 {
            let at_centre = vec![&variance.covariances[..]; self.estimators.len()];
            sides = variance.times_at(&at_centre, &self.estimators)?;
            sides.iter_mut().for_each(|side| drop(variance.remove_fixed(side)));
            sides.insert(0, self.response.clone());
        }
        let power = |start, exponent| Power { start, exponent, tolerance, negligible: 0.0 };
        let solved = sides.len();
        let solves = sides.into_iter().map(|side| power(Lanczos::new(side, true), -1.0));
        let mut found =
            variance.powers(solves.chain((kept..count).map(|i| power(start(i), -0.5))))?;
        let (log_forms, whitened): (Vec<_>, Vec<_>) =
            found.drain(solved..).map(|found| (found.log_form, found.vector)).unzip();
        let slopes = variance.forms(&whitened)?;
        let added = Vec::from_iter(
            (log_forms.into_iter().zip(slopes).zip(whitened))
                .map(|((log_form, slopes), whitened)| Probed { log_form, slopes, whitened }),
        );

        let mut subspaces = Vec::new();
        if kept == 0 {
            subspaces.push(Subspace::new(&self.estimators, self.response.clone(), true));
            subspaces[0].add(found.into_iter().map(|found| (found.vector, 0.0)).collect());
        }
        let curved = |count: usize| curved_probes(count, centre.len());
        let all = self.probes[..kept].iter().chain(&added).take(curved(count));
        let firsts = Vec::from_iter(all.skip(curved(kept)).map(|probe| &probe.whitened[..]));
        for group in firsts.chunks(variance.width()) {
            for (side, first) in variance.times(group)?.into_iter().zip(group) {
                let mut subspace = Subspace::new(&[], side, reml);
                subspace.add(vec![(first.to_vec(), 0.0)]);
                subspaces.push(subspace);
            }
        }
        add_derivatives(&mut subspaces, &variance, &centre)?;

        self.subspaces.truncate(if kept == 0 { 0 } else { 1 + curved(kept) });
        self.subspaces.extend(subspaces);
        self.probes.truncate(kept);
        self.probes.extend(added);
        self.traces = self.controls.traces(&centre, &self.probes);
        self.regression = Regression::new(&self.subspaces[1..], &self.traces);
        if kept == 0 {
            self.trusted = (TRUSTED.0 + centre.len() as f64).max(TRUSTED.1 * variance.freedom());
        }
        (self.variance, self.centre, self.steps) = (variance, centre, self.steps + 1);
        self.checks = Checks::default();
        Ok(())
    }

    fn logarithms(&self, point: &[f64]) -> Option<Logarithms> {
        self.regression.at(&self.subspaces[1..], &self.traces, point)
    }

    /// What is added to the deviance at a squared distance from the centre, and its slope.
    fn penalty(&self, remoteness: f64) -> (f64, f64) {
        let beyond = (remoteness - self.trusted).max(0.0);
        (beyond * beyond / self.trusted, 2.0 * beyond / self.trusted)
    }

    /// `None` where V is singular.
    pub fn evaluate(&self, point: &[f64]) -> Option<Evaluation> {
        let (at, freedom) = (self.logarithms(point)?, self.variance.freedom());
        let (penalty, pull) = self.penalty(self.place_of(&at).norm_squared());
        let (response, held) = (&self.subspaces[0], self.estimators.len());
        let matrix = response.at(point);
        let (solutions, factor) = response.solve(&matrix)?;
        let (mut forms, mut working) =
            (Vec::new(), Small::zeros(matrix.nrows() - held, point.len()));
        for (form, mut column) in response.forms.iter().zip(working.column_iter_mut()) {
            let images = form * &solutions;
            column.copy_from(&images.view_range(held.., 0));
            forms.push(solutions.tr_mul(&images));
        }
        let images = matrix * &solutions;
        let whole = solutions.tr_mul(&images);
        let slopes = self.regression.slopes(&self.subspaces[1..], &self.traces, &at, 0.5 * pull);
        let traces = (slopes * freedom).data.into();
        let log_det = freedom * (self.traces.log_det + self.regression.log_det(&at));
        Some(Evaluation {
            log_det: self.variance.log_det_offset() + log_det + penalty,
            quadratic: whole[0],
            coefficients: Coefficients {
                estimates: &self.estimates - images.view_range(..held, 0),
                covariance: whole.view_range(1.., 1..).into(),
            },
            rough: false,
            slopes: Some(Slopes::new(traces, &forms, working.tr_mul(&factor.solve(&working)))),
        })
    }

    /// In standard errors from the centre.
    fn place_of(&self, at: &Logarithms) -> DVector<f64> {
        self.regression.place(at) * (0.5 * self.variance.freedom()).sqrt()
    }

    fn place(&self, point: &[f64]) -> Option<DVector<f64>> {
        Some(self.place_of(&self.logarithms(point)?))
    }

    /// The point to which a step of Fisher's scoring leads from the centre.
    pub fn scored(&self) -> Option<Vec<f64>> {
        let (at, freedom) = (self.evaluate(&self.centre)?, self.variance.freedom());
        let scale = at.quadratic / freedom;
        let score = DVector::from_vec(at.rescaled(scale, freedom).score());
        let step = &self.regression.inverse * score * (2.0 * scale * scale / freedom);
        Some(self.centre.iter().zip(&step).map(|(entry, step)| scale * entry + step).collect())
    }

    /// The squared distance from the centre, in standard errors.
    pub fn remoteness(&self, point: &[f64]) -> f64 {
        self.place(point).map_or(f64::INFINITY, |place| place.norm_squared())
    }

    /// As `Likelihood::probe_errors`.
    pub fn probe_errors(&self, point: &[f64]) -> Vec<f64> {
        let Some(at) = self.logarithms(point) else { return Vec::new() };
        let errors = self.regression.errors(&self.traces, &at);
        errors.iter().map(|error| -0.5 * self.variance.freedom() * error).collect()
    }
}

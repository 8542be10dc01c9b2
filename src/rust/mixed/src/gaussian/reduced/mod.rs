//! The iterative likelihood of a model with any number of variances, as a reduced model.
//!
//! The costly work is done at one point, the *centre*. Each vector that V's inverse or logarithm
//! must act on gets a small subspace, in which any other point is cheap. Where fits end, the
//! subspaces are checked against V itself, and grow until they are accurate there.

mod cover;
mod growth;
mod log_det;
mod subspace;
mod traces;

use super::evaluation::{Coefficients, Evaluation, Slopes};
use super::evaluator::Prepared;
use crate::algebra::krylov::{probe, unconverged, Lanczos, Operator};
use crate::algebra::small::Small;
use crate::solve::iterative::{curved_probes, Power, Variance};
use crate::spec::layout::Response;
use cover::Segment;
use growth::{add_derivatives, correct, Check, Excess, ROUND};
use log_det::{Logarithms, Regression};
use nalgebra::DVector;
use proflik_model::Result;
use std::sync::Arc;
use subspace::Subspace;
use traces::{Controls, Probed, Traces};

/// The error that the runs at the centre leave in the deviance.
const AT_CENTRE: f64 = 2e-3;
/// A bound on the error of a deviance D is held below this times 1 + D. At an end that is 0.01
/// standard errors, of which the true error is about half.
const TOLERANCE: f64 = 0.008;
/// Beyond this deviance, the share that is allowed grows in proportion, up to the second.
const FAR: (f64, f64) = (100.0, 0.05);
/// With an error of more than this many times what is allowed, a point's corrections may not serve
/// the way to it.
const SLIGHT: f64 = 10.0;
/// A point needs about as many corrections as a run takes steps. One that no set could reach gets
/// at most the second of these.
const MOST_CORRECTIONS: (usize, usize) = (150, 10);

/// Probes have like errors, so only the first of these are checked, unless one has over the second
/// share of what is allowed.
const SAMPLED: (usize, f64) = (3, 0.7);

/// Far from the centre the subspaces make the fit too good, and would draw the profiler there. So
/// the deviance has a penalty beyond a squared distance, in standard errors. That is the first of
/// these and one for each entry, which holds most sets, or the second for each observation.
const TRUSTED: (f64, f64) = (40.0, 0.01);
/// No result has the penalty. Where a fit ends beyond that distance, it grows to this multiple.
const TRUST_GROWTH: f64 = 2.0;

/// A point at which a result may be reported.
struct Reported {
    point: Vec<f64>,
    /// At its best scale.
    deviance: f64,
    place: DVector<f64>,
}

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
    unchecked: Vec<Reported>,
    checked: Vec<Segment>,
    best: Option<Reported>,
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
        let (trusted, unchecked, checked, best, steps) = Default::default();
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
            unchecked,
            checked,
            best,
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
        (self.unchecked, self.checked, self.best) = Default::default();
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

    /// Notes a point for `confirm`.
    pub fn report(&mut self, point: &[f64], evaluation: &Evaluation) {
        let Some(place) = self.place(point) else { return };
        let deviance = evaluation.log_det + self.variance.freedom() * evaluation.quadratic.ln()
            - self.penalty(place.norm_squared()).0;
        if self.best.as_ref().is_none_or(|best| deviance < best.deviance) {
            self.best = Some(Reported { point: point.to_vec(), deviance, place: place.clone() });
        }
        self.unchecked.push(Reported { point: point.to_vec(), deviance, place });
    }

    /// Checks the points that were reported. Tells whether the model has stayed as it was.
    pub fn confirm(&mut self) -> Result<bool> {
        let mut open = std::mem::take(&mut self.unchecked);
        let Some(best) = self.best.take() else { return Ok(true) };
        let distance = |reported: &Reported| reported.place.metric_distance(&best.place);
        open.sort_by(|a, b| distance(b).total_cmp(&distance(a)));
        let size = |model: &Self| model.subspaces.iter().map(Subspace::size).sum::<usize>();
        let (before, most) = (size(self), ROUND / (1 + SAMPLED.0 + self.estimators.len()));
        let furthest = open.iter().map(|at| at.place.norm_squared()).fold(0.0, f64::max);
        let was_trusted = furthest <= self.trusted;
        self.trusted = if was_trusted { self.trusted } else { TRUST_GROWTH * furthest };
        let mut chosen = vec![&best];
        chosen.retain(|best| !self.checked.iter().any(|known| known.ends_near(&best.place)));
        loop {
            let way = |reported: &Reported| Segment::new(&best.place, &reported.place);
            let mut ways = Vec::from_iter(chosen.iter().copied().map(way));
            for reported in &open {
                let mut all = ways.iter().chain(&self.checked);
                if ways.len() < most.max(1) && !all.any(|way| way.covers(&reported.place)) {
                    chosen.push(reported);
                    ways.push(way(reported));
                }
            }
            if chosen.is_empty() {
                return Ok(was_trusted && size(self) == before);
            }
            let checks =
                chosen.drain(..).map(|at| self.check(&at.point, at.deviance - best.deviance));
            let checks = Vec::from_iter(checks);
            for (way, excess) in ways.into_iter().zip(self.make_accurate(checks)?) {
                self.checked.extend([way.clone().end()]);
                self.checked.extend((excess <= SLIGHT).then_some(way));
            }
        }
    }

    fn check(&self, point: &[f64], deviance: f64) -> Check {
        let relative = (TOLERANCE * deviance / FAR.0).clamp(TOLERANCE, FAR.1);
        Check {
            covariances: self.prepared.parameters.covariances(point),
            point: point.to_vec(),
            absolute: relative * (1.0 + deviance),
            relative,
            rounds: if relative < FAR.1 { usize::MAX } else { MOST_CORRECTIONS.1 },
            subspaces: 1 + SAMPLED.0,
        }
    }

    /// Gives each point's first error, as a multiple of what is allowed.
    fn make_accurate(&mut self, mut open: Vec<Check>) -> Result<Vec<f64>> {
        let mut first = None;
        for round in 1..=MOST_CORRECTIONS.0 {
            let (count, mut excesses) = (self.subspaces.len(), Vec::new());
            let widest = open.iter().map(|check| check.subspaces).fold(1, usize::max);
            for checks in open.chunks(ROUND.div_ceil(widest)) {
                let found = correct(&mut self.subspaces, &self.variance, &self.centre, checks);
                // Subspaces that have grown stay so, even if the work was stopped.
                self.regression = Regression::new(&self.subspaces[1..], &self.traces);
                excesses.extend(found?);
            }
            self.steps += 1;
            first.get_or_insert(Vec::from_iter(
                excesses.iter().map(|at| at.response.max(at.probes)),
            ));
            let mut excesses = excesses.into_iter();
            open.retain_mut(|check| {
                let Excess { response, probes } = excesses.next().expect("one for each");
                let widens = probes > SAMPLED.1 && check.subspaces < count;
                check.subspaces = if widens { count } else { check.subspaces };
                (widens || response.max(probes) > 1.0) && round < check.rounds
            });
            if open.is_empty() {
                return Ok(first.unwrap_or_default());
            }
        }
        Err(unconverged())
    }
}

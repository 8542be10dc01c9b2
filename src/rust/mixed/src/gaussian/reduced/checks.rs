//! The checks of a reduced model against V itself, at the points that may become results.

use super::cover::Segment;
use super::growth::{correct, Check, Excess, ROUND};
use super::log_det::Regression;
use super::subspace::Subspace;
use super::ReducedModel;
use crate::algebra::krylov::unconverged;
use nalgebra::DVector;
use proflik_model::{watch, Result};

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

/// Probes have like errors, so only as many as the first of these are checked, unless
/// one has over the second share of what is allowed.
const SAMPLED: (usize, f64) = (3, 0.7);

/// No result has the penalty. Where a fit ends beyond that distance, it grows to this multiple.
const TRUST_GROWTH: f64 = 2.0;
/// A maximum within this many standard errors of one that was checked needs no check.
const SAME_MAXIMUM: f64 = 0.1;

#[derive(Default)]
pub struct Checks {
    unchecked: Vec<Vec<f64>>,
    vouched: Vec<Segment>,
    /// These places were held to a smaller error than any other.
    maxima: Vec<DVector<f64>>,
}

#[derive(Clone)]
struct Reported {
    point: Vec<f64>,
    /// At its best scale, and without the penalty.
    deviance: f64,
    place: DVector<f64>,
}

impl ReducedModel<'_> {
    /// Notes a point for `confirm`.
    pub fn report(&mut self, point: Vec<f64>) {
        self.checks.unchecked.push(point);
    }

    fn reported(&self, mut point: Vec<f64>) -> Option<Reported> {
        point
            .iter_mut()
            .zip(&self.prepared.unseen)
            .for_each(|(x, &unseen)| *x *= f64::from(!unseen));
        let place = self.place(&point)?;
        let deviance = self.evaluate(&point)?.scale_free_deviance(self.variance.freedom());
        Some(Reported { deviance: deviance - self.penalty(place.norm_squared()).0, point, place })
    }

    /// Checks the points that were reported. Tells whether the model has stayed as it was.
    pub fn confirm(&mut self) -> Result<bool> {
        let (mut open, unchecked) = (Vec::new(), std::mem::take(&mut self.checks.unchecked));
        // A lone point's deviance is taken from the centre's.
        let centre = (!unchecked.is_empty()).then(|| self.centre.clone());
        for point in unchecked.into_iter().chain(centre) {
            watch::checkpoint()?;
            open.extend(self.reported(point));
        }
        let least = open.iter().min_by(|a, b| a.deviance.total_cmp(&b.deviance));
        let Some(best) = least.cloned() else { return Ok(true) };
        let distance = |reported: &Reported| reported.place.metric_distance(&best.place);
        open.sort_by(|a, b| distance(b).total_cmp(&distance(a)));
        let size = |model: &Self| model.subspaces.iter().map(Subspace::size).sum::<usize>();
        let (before, most) = (size(self), ROUND / (1 + SAMPLED.0 + self.estimators.len()));
        let furthest = open.iter().map(|at| at.place.norm_squared()).fold(0.0, f64::max);
        let was_trusted = furthest <= self.trusted;
        self.trusted = if was_trusted { self.trusted } else { TRUST_GROWTH * furthest };
        let mut chosen = vec![&best];
        chosen.retain(|best| {
            self.checks.maxima.iter().all(|known| known.metric_distance(&best.place) > SAME_MAXIMUM)
        });
        loop {
            let way = |reported: &Reported| Segment::new(&best.place, &reported.place);
            let mut ways = Vec::from_iter(chosen.iter().copied().map(way));
            for reported in &open {
                let mut all = ways.iter().chain(&self.checks.vouched);
                if ways.len() < most.max(1) && !all.any(|way| way.covers(&reported.place)) {
                    chosen.push(reported);
                    ways.push(way(reported));
                }
            }
            if chosen.is_empty() {
                self.checks.maxima.push(best.place.clone());
                return Ok(was_trusted && size(self) == before);
            }
            let checks =
                chosen.drain(..).map(|at| self.check(&at.point, at.deviance - best.deviance));
            let checks = Vec::from_iter(checks);
            for (way, excess) in ways.into_iter().zip(self.make_accurate(checks)?) {
                self.checks.vouched.extend([way.clone().end()]);
                self.checks.vouched.extend((excess <= SLIGHT).then_some(way));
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
            probes: SAMPLED.0,
        }
    }

    /// Gives each point's first error, as a multiple of what is allowed.
    fn make_accurate(&mut self, mut open: Vec<Check>) -> Result<Vec<f64>> {
        let mut first = None;
        for round in 1..=MOST_CORRECTIONS.0 {
            let (count, mut excesses) = (self.subspaces.len() - 1, Vec::new());
            let widest = open.iter().map(|check| check.probes).fold(1, usize::max);
            for checks in open.chunks(ROUND.div_ceil(widest)) {
                excesses.extend(correct(
                    &mut self.subspaces,
                    &self.variance,
                    &self.centre,
                    checks,
                )?);
                self.regression = Regression::new(&self.subspaces[1..], &self.traces);
            }
            self.steps += 1;
            first.get_or_insert(Vec::from_iter(
                excesses.iter().map(|at| at.response.max(at.probes)),
            ));
            let mut excesses = excesses.into_iter();
            open.retain_mut(|check| {
                let Excess { response, probes } = excesses.next().expect("one for each");
                let widens = probes > SAMPLED.1 && check.probes < count;
                check.probes = if widens { count } else { check.probes };
                (widens || response.max(probes) > 1.0) && round < check.rounds
            });
            if open.is_empty() {
                return Ok(first.unwrap_or_default());
            }
        }
        Err(unconverged())
    }
}

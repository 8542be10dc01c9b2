//! The log-likelihood at given covariances, maximised over the fixed effects and the thresholds.

use super::correction::{pairs, triples};
use super::fixed::Newton;
use super::margins::Margins;
use super::site::Sweep;
use super::sweeps::{Propagation, Setting, State};
use super::Latent;
use crate::algebra::small::Small;
use crate::algebra::{add_scaled, dot};
use crate::spec::family::Link;
use nalgebra::DVector;
use proflik_model::Result;
use std::collections::VecDeque;

/// A liability keeps this share of its variance as a residual, so that every record is possible.
const LEAST_RESIDUAL: f64 = 1e-6;
/// The log of a mean count with a larger variance than this is beyond the quadrature.
const LARGEST_LOG_VARIANCE: f64 = 100.0;
/// The states kept to start from.
const REMEMBERED: usize = 8;
/// A start is extrapolated from at most this many states, by weights no larger than these.
const EXTRAPOLATED: usize = 4;
const LARGEST_WEIGHT: f64 = 8.0;

/// The model at a point, scaled so that a typical liability has a variance of 1.
#[derive(Clone)]
pub struct Scaled {
    pub covariances: Vec<Small>,
    /// The variance of a typical record's random effects.
    pub variance: f64,
    pub residual: f64,
    /// One unit of the user's linear predictor.
    pub unit: f64,
    pub held: Vec<f64>,
}

impl Scaled {
    /// `covariances` ends with the residual's.
    pub fn new(model: &Latent, mut covariances: Vec<Small>, held: &[f64]) -> Option<Self> {
        let residual = covariances.pop()?[0];
        let parts = model.moments.iter().zip(&covariances);
        let variance: f64 = parts.map(|(moments, covariance)| moments.dot(covariance)).sum();
        let mut held = held.to_vec();
        if model.records.link == Link::Log {
            let scaled = Self { covariances, variance, residual: 0.0, unit: 1.0, held };
            return (variance <= LARGEST_LOG_VARIANCE).then_some(scaled);
        }
        // Where the residual is raised, the coefficients keep their size beside the variance.
        let (given, residual) = (residual, residual.max(LEAST_RESIDUAL * variance));
        held.iter_mut().for_each(|coefficient| *coefficient *= (given / residual).sqrt());
        let total = Some(variance + residual).filter(|total| *total > 0.0 && total.is_finite())?;
        covariances.iter_mut().for_each(|covariance| *covariance /= total);
        let (variance, residual) = (variance / total, residual / total);
        Some(Self { covariances, variance, residual, unit: (residual / model.unit()).sqrt(), held })
    }

    fn coordinates(&self) -> DVector<f64> {
        let entries = self.covariances.iter().flatten().chain(&self.held);
        DVector::from_vec(entries.copied().collect())
    }
}

pub struct ConvergedSites<'m> {
    pub setting: Setting<'m>,
    pub state: State,
    pub sweep: Sweep,
}

pub struct Corrected<'e> {
    pub loglik: f64,
    pub state: State,
    pub newton: &'e Newton,
}

pub struct LatentEvaluator<'m, 'a> {
    pub model: &'m Latent<'a>,
    pub propagation: Propagation<'m>,
    recent: VecDeque<(DVector<f64>, State)>,
}

impl<'m, 'a> LatentEvaluator<'m, 'a> {
    pub fn new(model: &'m Latent<'a>) -> Self {
        let propagation = Propagation { posterior: model.posterior(), newton: None, sweeps: 0 };
        Self { model, propagation, recent: VecDeque::new() }
    }

    /// The nearest state, or better the polynomial through it and others in line with the point.
    fn warm_start(&self, at: &DVector<f64>) -> Option<State> {
        let mut near = Vec::from_iter(self.recent.iter().map(|(from, state)| (from - at, state)));
        near.sort_by(|a, b| a.0.norm().total_cmp(&b.0.norm()));
        let (direction, nearest) = (near.first()?.0.clone(), near[0].1);
        let along = |(offset, state): &(DVector<f64>, _)| {
            let position = offset.dot(&direction) / direction.norm_squared();
            ((offset - &direction * position).norm() < 1e-6 * offset.norm())
                .then_some((position, *state))
        };
        let line: Vec<(f64, &State)> = near.iter().filter_map(along).take(EXTRAPOLATED).collect();
        let through = |count: usize| {
            let mut values = vec![0.0; nearest.values.len()];
            for (k, (position, state)) in line[..count].iter().enumerate() {
                let others = line[..count].iter().enumerate().filter(|other| other.0 != k);
                let weight: f64 =
                    others.map(|(_, (other, _))| other / (other - position)).product();
                add_scaled(
                    &mut values,
                    Some(weight).filter(|w| w.abs() <= LARGEST_WEIGHT)?,
                    &state.values,
                );
            }
            nearest.moved_to(values)
        };
        (2..=line.len()).rev().find_map(through).or_else(|| Some(nearest.clone()))
    }

    /// `None` if the sweeps do not converge.
    pub fn solve(&mut self, point: &Scaled, tolerance: f64) -> Result<Option<ConvergedSites<'m>>> {
        let (records, posterior) = (&self.model.records, &mut self.propagation.posterior);
        posterior.set(&point.covariances);
        let mut proband_variances = Vec::new();
        if !records.probands.is_empty() {
            let Some(all) = posterior.prior_variances()? else { return Ok(None) };
            proband_variances.extend(records.probands.iter().map(|&i| all[i]));
        }
        let mut offsets = records.held.times(&point.held);
        offsets
            .iter_mut()
            .zip(&records.offsets)
            .for_each(|(offset, o)| *offset = point.unit * (*offset + o));
        let setting = Setting { records, residual: point.residual, offsets, proband_variances };
        let at = point.coordinates();
        let cold = std::iter::once_with(|| State::first(records));
        for start in self.warm_start(&at).into_iter().chain(cold) {
            if let Some((state, sweep)) = self.propagation.converge(&setting, start, tolerance)? {
                self.recent.truncate(REMEMBERED - 1);
                self.recent.push_front((at, state.clone()));
                return Ok(Some(ConvergedSites { setting, state, sweep }));
            }
        }
        Ok(None)
    }

    /// Adds the pairs to the latest solution, with one step of the coefficients for their sake.
    pub fn corrected(
        &mut self,
        ConvergedSites { setting, state, sweep }: &ConvergedSites,
    ) -> Result<Option<Corrected<'_>>> {
        let Propagation { posterior, newton, .. } = &mut self.propagation;
        let (records, law) = (setting.records, setting.law(state));
        let correction = pairs(records, law, &sweep.sites, posterior)?;
        *newton = Newton::new(records, law, sweep, posterior)?;
        Ok(newton.as_ref().and_then(|newton| {
            let step = newton.standardise(&correction.score);
            let loglik = sweep.loglik(records) + correction.value + 0.5 * dot(&step, &step);
            Some(Corrected { loglik, state: state.stepped(&newton.finish(&step))?, newton })
        }))
    }

    /// The log-likelihood, then any margins with their covariance. It is NaN on a failure.
    pub fn evaluate(&mut self, point: &Scaled, tolerance: f64) -> Result<Vec<f64>> {
        let has_margins = self.model.margins > 0;
        let Some(solution) = self.solve(point, tolerance)? else { return Ok(vec![f64::NAN]) };
        let Some(corrected) = self.corrected(&solution)? else { return Ok(vec![f64::NAN]) };
        let mut found = vec![corrected.loglik];
        if has_margins {
            found.extend(
                Margins::new(&solution.setting, &corrected.state, point.variance, corrected.newton)
                    .flattened(),
            );
        }
        Ok(found)
    }

    /// Estimates of what the log-likelihood lacks: the triples, and the pairs that were left out.
    pub fn errors(&mut self, point: &Scaled, tolerance: f64) -> Result<[f64; 2]> {
        let Some(ConvergedSites { setting, state, sweep }) = self.solve(point, tolerance)? else {
            return Ok([f64::NAN; 2]);
        };
        let (records, law) = (setting.records, setting.law(&state));
        let posterior = &mut self.propagation.posterior;
        let omitted = match posterior.omitted_share {
            share if share > 0.0 => share * pairs(records, law, &sweep.sites, posterior)?.of_pairs,
            _ => 0.0,
        };
        Ok([triples(records, law, &sweep.sites, posterior)?, omitted])
    }
}

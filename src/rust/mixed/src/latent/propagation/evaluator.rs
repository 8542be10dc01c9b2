//! The log-likelihood at given covariances, maximised over the fixed effects and the thresholds.

use super::correction::correction;
use super::design::Design;
use super::margins::Margins;
use super::newton::Newton;
use super::restricted::bias_adjustment;
use super::scaled::Scaled;
use super::site::Sweep;
use super::state::State;
use super::sweeps::{Propagation, Setting};
use super::Latent;
use crate::algebra::{add_scaled, dot};
use crate::spec::family::Link;
use nalgebra::DVector;
use proflik_model::Result;
use std::collections::VecDeque;

/// The states kept to start from.
const REMEMBERED: usize = 8;
/// A start is extrapolated from at most this many states, by weights no larger than these.
const EXTRAPOLATED: usize = 4;
const LARGEST_WEIGHT: f64 = 8.0;

pub struct ConvergedSites<'m> {
    pub setting: Setting<'m>,
    pub state: State,
    pub sweep: Sweep,
}

/// A solution with what the sites leave out.
pub struct Corrected<'e> {
    pub loglik: f64,
    /// What REML adds to that.
    pub integral: f64,
    /// The step that the coefficients take for the correction's sake, in standard errors.
    pub step: Vec<f64>,
    pub newton: &'e Newton,
    pub margins: Margins,
}

pub struct LatentEvaluator<'m, 'a> {
    pub model: &'m Latent<'a>,
    pub design: &'m Design,
    pub propagation: Propagation<'m>,
    /// A trait that has a scale is in the user's units here, since its sites change less in those.
    recent: VecDeque<(DVector<f64>, State)>,
}

impl<'m, 'a> LatentEvaluator<'m, 'a> {
    pub fn new(model: &'m Latent<'a>, design: &'m Design) -> Self {
        let propagation = Propagation { posterior: model.posterior(), newton: None, sweeps: 0 };
        Self { model, design, propagation, recent: VecDeque::new() }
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
            nearest.moved_to(&self.model.records, values)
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
        let (design, laws) = (self.design, point.laws.clone());
        let mut offsets = self.model.held_offsets(point);
        for ((offset, given), outcome) in
            offsets.iter_mut().zip(&records.offsets).zip(&records.outcomes)
        {
            *offset += laws[outcome.trait_index].unit * given;
        }
        let setting = Setting { records, design, laws, offsets, proband_variances };
        let units = records.traits.iter().zip(&point.laws);
        let units =
            Vec::from_iter(units.map(|(of, law)| if of.is_overdispersed { law.unit } else { 1.0 }));
        let at = point.coordinates();
        let warm = self.warm_start(&at).map(|state| {
            let state = state.rescaled(records, design, &units);
            state.measuring(records, &point.laws, |link| link == Link::Identity)
        });
        let cold = std::iter::once_with(|| State::first(records, design, &point.laws));
        for start in warm.into_iter().chain(cold) {
            if let Some((state, sweep)) = self.propagation.converge(&setting, start, tolerance)? {
                let inverses = Vec::from_iter(units.iter().map(|unit| unit.recip()));
                self.recent.truncate(REMEMBERED - 1);
                self.recent.push_front((at, state.clone().rescaled(records, design, &inverses)));
                return Ok(Some(ConvergedSites { setting, state, sweep }));
            }
        }
        Ok(None)
    }

    /// For the latest solution, which is at `point`.
    pub fn corrected(
        &mut self,
        point: &Scaled,
        solution: &ConvergedSites,
    ) -> Result<Option<Corrected<'_>>> {
        let (ConvergedSites { setting, state, sweep }, model) = (solution, self.model);
        let (Propagation { posterior, newton, .. }, laws) =
            (&mut self.propagation, setting.laws(state));
        let sited = setting.sited(&laws, sweep);
        let (mut terms, _) =
            correction(sited, &model.nesting, &mut |visit| posterior.pairs(visit))?;
        *newton = Newton::new(self.design, sited, &sweep.probands, posterior)?;
        let Some(newton) = newton else { return Ok(None) };
        let integral = model.prior.as_ref().map_or(0.0, |prior| {
            let contrasts = prior.contrast_variances(point);
            prior.integral(self.design, newton.log_det, &laws, &contrasts, &mut terms.thresholds)
                + bias_adjustment(&model.levels, sited, &contrasts)
        });
        let score = self.design.x.transpose_times(&sited.unabsorbed(terms.means, posterior));
        let step = newton.standardise(&[score, terms.thresholds].concat());
        let added = dot(&terms.values, &model.records.copies) + 0.5 * dot(&step, &step);
        Ok(Some(Corrected {
            loglik: sweep.loglik(&model.records) + added - self.design.penalty(state.effects()),
            integral,
            margins: Margins::new(model, point, solution, newton, posterior).moved_by(&step),
            step,
            newton,
        }))
    }

    pub fn evaluate(&mut self, point: &Scaled, tolerance: f64) -> Result<Option<Corrected<'_>>> {
        let Some(solution) = self.solve(point, tolerance)? else { return Ok(None) };
        self.corrected(point, &solution)
    }
}

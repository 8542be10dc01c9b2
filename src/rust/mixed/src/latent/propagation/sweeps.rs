//! Expectation propagation (Rasmussen and Williams 2006, 3.6), with all sites updated at once.
//!
//! A *site* stands in for a record as exp(shift · η - precision · η² / 2), where η is its linear
//! predictor. Its *cavity* is the law of η given all other sites. Each sweep also takes a Newton
//! step in the fixed effects and the thresholds, so they converge with the sites.

use super::fixed::Newton;
use super::outcome::{Law, Normal};
use super::posterior::Posterior;
use super::records::Records;
use super::site::{Site, Sweep, LEAST_LEFT, LEAST_PRECISION};
use crate::algebra::{add_scaled, compensated_sum, dot};
use crate::latent::anderson::Anderson;
use crate::spec::family::Link;
use proflik_model::{watch, Result};

/// While sites move by more than this, steps are not mixed and the information is renewed.
const SETTLED: f64 = 0.08;
/// Sites that move by less than this, and no less than before, move by rounding.
const ROUNDING: f64 = 1e-7;
const MOST_SWEEPS: usize = 150;
/// A sweep is damped by this factor more each time that the sites have moved further than before.
const DAMPING: f64 = 0.7;
const LEAST_DAMPED: f64 = 0.2;

/// The precisions, the shifts, then the fixed effects and the thresholds.
#[derive(Clone)]
pub struct State {
    pub values: Vec<f64>,
    records: usize,
    effects: usize,
}

impl State {
    pub fn first(records: &Records) -> Self {
        let site = |index: usize| match records.link {
            Link::Log => {
                let count = records.outcomes[index].value + 0.5;
                [count, count * count.ln()]
            }
            _ => [0.5, 0.0],
        };
        let sites = (0..2).flat_map(|part| (0..records.count()).map(move |i| site(i)[part]));
        let values = sites.chain(records.first_coefficients()).collect();
        Self { values, records: records.count(), effects: records.x.width() }
    }

    pub fn precisions(&self) -> &[f64] {
        &self.values[..self.records]
    }

    pub fn shifts(&self) -> &[f64] {
        &self.values[self.records..2 * self.records]
    }

    pub fn effects(&self) -> &[f64] {
        &self.values[2 * self.records..][..self.effects]
    }

    pub fn thresholds(&self) -> &[f64] {
        &self.values[2 * self.records + self.effects..]
    }

    /// The same sites, with a step in the coefficients.
    pub fn stepped(&self, step: &[f64]) -> Option<Self> {
        let mut values = self.values.clone();
        add_scaled(&mut values[2 * self.records..], 1.0, step);
        self.moved_to(values)
    }

    /// Takes other values, unless they put the thresholds out of order.
    pub fn moved_to(&self, mut values: Vec<f64>) -> Option<Self> {
        values[..self.records]
            .iter_mut()
            .for_each(|precision| *precision = precision.max(LEAST_PRECISION));
        let moved = Self { values, ..*self };
        let below = std::iter::once(&0.0).chain(moved.thresholds());
        below.zip(moved.thresholds()).all(|(low, high)| low < high).then_some(moved)
    }
}

/// What stays the same through the sweeps at one point.
pub struct Setting<'r> {
    pub records: &'r Records,
    pub residual: f64,
    pub offsets: Vec<f64>,
    /// The variance of each proband's predictor before any record is seen.
    pub proband_variances: Vec<f64>,
}

impl Setting<'_> {
    pub fn law<'s>(&self, state: &'s State) -> Law<'s> {
        Law { link: self.records.link, residual: self.residual, thresholds: state.thresholds() }
    }

    pub fn means(&self, state: &State) -> Vec<f64> {
        let fixed = self.records.x.times(state.effects());
        fixed.into_iter().zip(&self.offsets).map(|(mean, offset)| mean + offset).collect()
    }
}

impl Sweep {
    fn new(setting: &Setting, posterior: &mut Posterior, state: &State) -> Result<Option<Self>> {
        watch::checkpoint()?;
        let (records, law, means) = (setting.records, setting.law(state), setting.means(state));
        let (precisions, shifts) = (state.precisions(), state.shifts());
        let Some((log_det, variances)) = posterior.factorise(precisions)? else {
            return Ok(None);
        };
        let pulls = Vec::from_iter((0..means.len()).map(|i| shifts[i] - precisions[i] * means[i]));
        let random = posterior.times(&pulls);
        let site = |i: usize| {
            let posterior = Normal { mean: means[i] + random[i], variance: variances[i].max(0.0) };
            let (precision, pull) = (precisions[i], pulls[i] - precisions[i] * random[i]);
            let variance =
                posterior.variance / (1.0 - precision * posterior.variance).max(LEAST_LEFT);
            let cavity = Normal { mean: posterior.mean - variance * pull, variance };
            Site {
                precision,
                pull,
                posterior,
                cavity,
                tilted: law.tilted(&records.outcomes[i], cavity),
            }
        };
        let sites = (0..means.len()).map(site).collect();
        let alone = |(&i, &variance): (&usize, &f64)| {
            (i, law.tilted(&records.outcomes[i], Normal { mean: means[i], variance }))
        };
        let probands = records.probands.iter().zip(&setting.proband_variances).map(alone).collect();
        Ok(Some(Self { sites, means, probands, log_det }))
    }

    pub fn loglik(&self, records: &Records) -> f64 {
        let sites = self.sites.iter().zip(&self.means).zip(&records.copies);
        let sites = sites.map(|((site, mean), copies)| {
            copies * (site.log_ratio() - 0.5 * site.pull * (site.posterior.mean - mean))
        });
        let probands = self.probands.iter().map(|(i, alone)| -records.copies[*i] * alone.log);
        compensated_sum(sites.chain(probands)) - 0.5 * self.log_det
    }
}

pub struct Propagation<'p> {
    pub posterior: Posterior<'p>,
    pub newton: Option<Newton>,
    pub sweeps: usize,
}

impl Propagation<'_> {
    /// Sweeps until the sites move by less than `tolerance`, in their posterior standard deviations
    /// and in the mean square. `None` if they never do.
    pub fn converge(
        &mut self,
        setting: &Setting,
        mut state: State,
        tolerance: f64,
    ) -> Result<Option<(State, Sweep)>> {
        let (records, count) = (setting.records, setting.records.count());
        let (mut anderson, mut before, mut share) = (Anderson::default(), f64::INFINITY, 1.0);
        for round in 0..MOST_SWEEPS {
            self.sweeps += 1;
            let Some(sweep) = Sweep::new(setting, &mut self.posterior, &state)? else { break };
            let law = setting.law(&state);
            let (mut image, mut moves) = (state.values.clone(), vec![0.0; 2 * count]);
            let mut pulls = vec![0.0; count];
            for (i, site) in sweep.sites.iter().enumerate() {
                let (precision, pull) = site.matched();
                let variance = site.posterior.variance + law.noise(&records.outcomes[i]);
                let variance = variance / (1.0 + precision.max(site.precision) * variance);
                (image[i], image[count + i]) = (precision, pull + precision * site.posterior.mean);
                let root = records.copies[i].sqrt();
                moves[i] = root * (precision - site.precision) * variance;
                moves[count + i] = root * (pull - site.pull) * variance.sqrt();
                pulls[i] = pull;
            }
            let size = |moves: &[f64]| (dot(moves, moves) / records.total).sqrt();
            // A slow iteration may be due to information that is out of date.
            let is_stale = size(&moves) > SETTLED || round % 12 == 11;
            if is_stale || self.newton.is_none() {
                self.newton = Newton::new(records, law, &sweep, &self.posterior)?;
                anderson = Anderson::default();
            }
            let Some(newton) = &self.newton else { break };
            let step = newton.step(records, law, &sweep, &pulls, &self.posterior);
            image[2 * count..]
                .iter_mut()
                .zip(&step.coefficients)
                .for_each(|(coefficient, by)| *coefficient += by);
            for (i, by) in step.shifts.iter().enumerate() {
                image[count + i] -= image[i] * by;
            }
            moves.extend(step.standardised);
            let size = size(&moves);
            if !size.is_finite() {
                break;
            } else if size < tolerance || size < ROUNDING && size > before {
                return Ok(Some((state, sweep)));
            } else if size > before && size > SETTLED {
                share = f64::max(share * DAMPING, LEAST_DAMPED);
            }
            before = size;
            image
                .iter_mut()
                .zip(&state.values)
                .for_each(|(to, from)| *to = from + share * (*to - from));
            let mixed = (size <= SETTLED).then(|| anderson.mix(image.clone(), moves));
            match mixed.and_then(|values| state.moved_to(values)).or_else(|| state.moved_to(image))
            {
                Some(next) => state = next,
                None => break,
            }
        }
        self.newton = None;
        Ok(None)
    }
}

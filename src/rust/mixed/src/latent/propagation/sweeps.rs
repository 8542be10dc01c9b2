//! Expectation propagation (Rasmussen and Williams 2006, 3.6), with all sites updated at once.
//!
//! A *site* stands in for a record as exp(shift · η - precision · η² / 2), where η is its linear
//! predictor. Its *cavity* is the law of η given all other sites. Each sweep also takes a Newton
//! step in the fixed effects and the thresholds, so they converge with the sites.

use super::anderson::Anderson;
use super::design::Design;
use super::law::{Law, Normal};
use super::newton::{Newton, Score};
use super::posterior::Posterior;
use super::records::Records;
use super::site::{cavity, Site, Sited, Sweep};
use super::state::State;
use crate::algebra::{compensated_sum, dot};
use crate::latent::separation;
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

/// What stays the same through the sweeps at one point.
pub struct Setting<'r> {
    pub records: &'r Records,
    pub design: &'r Design,
    /// Without their thresholds.
    pub laws: Vec<Law<'static>>,
    pub offsets: Vec<f64>,
    /// The variance of each proband's predictor before any record is seen.
    pub proband_variances: Vec<f64>,
}

impl Setting<'_> {
    pub fn laws<'s>(&self, state: &'s State) -> Vec<Law<'s>> {
        let thresholds =
            self.records.traits.iter().map(|of| &state.thresholds()[of.thresholds.clone()]);
        self.laws
            .iter()
            .zip(thresholds)
            .map(|(&law, thresholds)| Law { thresholds, ..law })
            .collect()
    }

    pub fn sited<'s>(&'s self, laws: &'s [Law], sweep: &'s Sweep) -> Sited<'s> {
        Sited { records: self.records, laws, sites: &sweep.sites }
    }

    fn means(&self, state: &State) -> Vec<f64> {
        let fixed = self.design.x.times(state.effects());
        fixed.into_iter().zip(&self.offsets).map(|(mean, offset)| mean + offset).collect()
    }
}

impl Sweep {
    pub fn new(
        setting: &Setting,
        posterior: &mut Posterior,
        state: &State,
    ) -> Result<Option<Self>> {
        watch::checkpoint()?;
        let (records, laws, means) = (setting.records, setting.laws(state), setting.means(state));
        let tilted = |i: usize, predictor: Normal| {
            laws[records.outcomes[i].trait_index].tilted(&records.outcomes[i], predictor)
        };
        let (precisions, shifts) = (state.precisions(), state.shifts());
        let Some((log_det, variances)) = posterior.factorise(precisions)? else {
            return Ok(None);
        };
        let pulls = Vec::from_iter((0..means.len()).map(|i| shifts[i] - precisions[i] * means[i]));
        let random = posterior.times(&pulls);
        let site = |i: usize| {
            let posterior = Normal { mean: means[i] + random[i], variance: variances[i].max(0.0) };
            let (precision, pull) = (precisions[i], pulls[i] - precisions[i] * random[i]);
            let cavity = cavity(posterior, precision, pull);
            Site { precision, pull, posterior, cavity, tilted: tilted(i, cavity) }
        };
        let sites = (0..means.len()).map(site).collect();
        let alone =
            |(&i, &variance): (&usize, &f64)| (i, tilted(i, Normal { mean: means[i], variance }));
        let probands = records.probands.iter().zip(&setting.proband_variances).map(alone).collect();
        Ok(Some(Self { sites, means, probands, log_det }))
    }

    /// Refuses fixed effects that, multiplied without limit, would predict every record of a trait.
    fn check_separation(&self, setting: &Setting, sited: Sited) -> Result<()> {
        for (t, law) in sited.laws.iter().enumerate().filter(|(_, law)| law.link.has_liability()) {
            let mut outcomes =
                sited.records.outcomes.iter().enumerate().filter(|at| at.1.trait_index == t);
            if outcomes
                .all(|(i, outcome)| law.is_separated(outcome, self.means[i] - setting.offsets[i]))
            {
                return Err(separation());
            }
        }
        Ok(())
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
        let mut longest = 0.0;
        for round in 0..MOST_SWEEPS {
            self.sweeps += 1;
            let Some(sweep) = Sweep::new(setting, &mut self.posterior, &state)? else { break };
            let laws = setting.laws(&state);
            let sited = setting.sited(&laws, &sweep);
            sweep.check_separation(setting, sited)?;
            let (mut image, mut moves) = (state.values.clone(), vec![0.0; 2 * count]);
            let mut pulls = Vec::from_iter(sweep.sites.iter().map(|site| site.pull));
            for i in 0..count {
                let (law, outcome, site) = sited.at(i);
                if law.link == Link::Identity {
                    continue;
                }
                let (precision, pull) = site.matched();
                let variance = site.posterior.variance + law.blur(outcome);
                let variance = variance / (1.0 + precision.max(site.precision) * variance);
                (image[i], image[count + i]) = (precision, pull + precision * site.posterior.mean);
                let root = records.copies[i].sqrt();
                moves[i] = root * (precision - site.precision) * variance;
                moves[count + i] = root * (pull - site.pull) * variance.sqrt();
                pulls[i] = pull;
            }
            let size = |moves: &[f64]| (dot(moves, moves) / records.total).sqrt();
            // A slow iteration may be due to information that is out of date.
            let is_stale = size(&moves).max(longest) > SETTLED || round % 12 == 11;
            if is_stale || self.newton.is_none() {
                self.newton = Newton::new(setting.design, sited, &sweep.probands, &self.posterior)?;
                anderson = Anderson::default();
            }
            let Some(newton) = &self.newton else { break };
            let score = Score::new(setting, &state, &sweep, &pulls, &self.posterior);
            let step = newton.step(setting.design, sited, score);
            // The integral over a coefficient feels where it lies, even if the likelihood does not.
            longest = if setting.design.ridge.is_empty() { 0.0 } else { step.longest };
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
            } else if longest < tolerance.sqrt()
                && (size < tolerance || size < ROUNDING && size > before)
            {
                return Ok(Some((state, sweep)));
            } else if size > before && size > SETTLED {
                share = f64::max(share * DAMPING, LEAST_DAMPED);
            }
            before = size;
            image
                .iter_mut()
                .zip(&state.values)
                .for_each(|(to, from)| *to = from + share * (*to - from));
            let mixed = (size.max(longest) <= SETTLED).then(|| anderson.mix(image.clone(), moves));
            match mixed
                .and_then(|values| state.moved_to(records, values))
                .or_else(|| state.moved_to(records, image))
            {
                Some(next) => state = next,
                None => break,
            }
        }
        self.newton = None;
        Ok(None)
    }
}

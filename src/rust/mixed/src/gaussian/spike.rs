//! The spike of the ML likelihood.
//!
//! Where the fixed effects can fit the data exactly in the null space of some effects' matrices,
//! the likelihood rises without limit as all other variances, the cover, go to 0. It is held level
//! from the valley before that rise. Where the residual has a variance for each level of a factor,
//! the records of one level may make a spike of their own.

use super::evaluation::Order;
use super::evaluator::Evaluator;
use super::starts::{is_known, shared};
use crate::algebra::dot;
use crate::solve::spike::{no_regular_maximum, spike_caveat, Cause, Rates};
use crate::spec::block::{raise_residual, total_of};
use proflik_model::{Bounds, Caveat, Result};

/// A share of cover that is deep in any spike, yet above the rounding of single precision.
const DEEP: f64 = 1e-5;
/// Shares from `DEEP` up to about 1e4 are tried, each this many times the last.
const STRIDE: f64 = 3.0;
const STRIDES: i32 = 19;
const BISECTIONS: usize = 8;

pub struct Spike {
    /// The blocks that are not part of the cover.
    singular: Vec<bool>,
    /// The least ratio of the cover to their variance.
    valley: f64,
    cause: Cause,
}

impl Spike {
    pub fn all(evaluator: &mut Evaluator, bounds: &Bounds) -> Result<Vec<Self>> {
        let prepared = evaluator.prepared.clone();
        // Probes do not resolve the few eigenvalues that make a spike.
        if prepared.layout.reml || prepared.is_iterative() {
            return Ok(Vec::new());
        }
        let (blocks, records) = (&prepared.blocks, prepared.layout.records);
        let is_free = |k: usize| !is_known(&prepared.parameters.blocks[k], bounds);
        let mut spikes = Vec::new();
        if is_free(blocks.len() - 1) {
            spikes.extend(Self::find(evaluator, None, &Vec::from_iter(0..records))?);
        }
        for k in (0..blocks.len()).filter(|&k| blocks[k].is_residual && is_free(k)) {
            let mut within = Vec::from_iter(prepared.layout.observations().map(|(_, r)| r));
            within.retain(|&record| blocks[k].columns[0].value(record) != 0.0);
            if within.len() < prepared.layout.size() {
                within.sort_unstable();
                within.dedup();
                spikes.extend(Self::find(evaluator, Some(k), &within)?);
            }
        }
        Ok(spikes)
    }

    /// The spike among the `records` of one `level` of the residual, or else of all.
    fn find(
        evaluator: &mut Evaluator,
        level: Option<usize>,
        records: &[usize],
    ) -> Result<Option<Self>> {
        let (blocks, layout) = (evaluator.prepared.blocks.clone(), evaluator.layout());
        let fixed = layout.parts.iter().map(|part| part.columns.len()).max().unwrap_or(0);
        let freedom = layout.freedom();
        let beside_other_levels = |effects: &[usize]| {
            let is_other =
                |k: usize| blocks[k].is_residual && level.is_some_and(|level| level != k);
            Vec::from_iter((0..blocks.len()).map(|k| effects.contains(&k) || is_other(k)))
        };
        let mut spikes = |effects: &[usize]| {
            rates_at(evaluator, &beside_other_levels(effects), DEEP)
                .map(|rates| rates.show_spike(freedom, false))
        };
        let mut effects = Vec::from_iter(0..blocks.len());
        effects.retain(|&k| !blocks[k].is_residual && blocks[k].kernel.may_spike(records, fixed));
        if !effects.is_empty() && !spikes(&effects)? {
            let suspects = std::mem::take(&mut effects);
            for &effect in suspects.iter().filter(|_| suspects.len() > 1) {
                effects.extend(spikes(&[effect])?.then_some(effect));
            }
        }
        if effects.is_empty() && !(level.is_some() && records.len() <= fixed && spikes(&[])?) {
            return Ok(None);
        }
        let singular = beside_other_levels(&effects);
        let cause = if level.is_some() { Cause::SmallLevel } else { Cause::SingularMatrix };
        let mut falls = |cover: f64| {
            rates_at(evaluator, &singular, cover).map(|rates| rates.gain(freedom) > 0.0)
        };
        for stride in 1..=STRIDES {
            let mut high = DEEP * STRIDE.powi(stride);
            if falls(high)? {
                continue;
            }
            let mut low = high / STRIDE;
            for _ in 0..BISECTIONS {
                let middle = (low * high).sqrt();
                *(if falls(middle)? { &mut low } else { &mut high }) = middle;
            }
            return Ok(Some(Self { singular, valley: high, cause }));
        }
        Err(no_regular_maximum(cause, false))
    }

    /// For a point within the spike, the one with just enough residual to be outside it.
    pub fn nearest_regular(&self, evaluator: &Evaluator, point: &[f64]) -> Option<Vec<f64>> {
        let mut covariances = evaluator.covariances(point);
        let (blocks, traits) = (&evaluator.prepared.blocks, evaluator.layout().traits());
        let floor = total_of(blocks, &covariances, traits, |k| self.singular[k]) * self.valley;
        let cover =
            total_of(blocks, &covariances, traits, |k| !self.singular[k] && !blocks[k].is_residual);
        raise_residual(blocks, &mut covariances, &cover, &floor, |k| !self.singular[k])
            .then(|| evaluator.prepared.parameters.point_of(&covariances, Some(point)))
    }

    pub fn caveat(&self) -> Caveat {
        spike_caveat(self.cause, self.valley / (1.0 + self.valley))
    }
}

fn rates_at(evaluator: &mut Evaluator, singular: &[bool], cover: f64) -> Result<Rates> {
    let among = |effect: usize| singular.iter().filter(|&&s| s == singular[effect]).count() as f64;
    let total = &evaluator.response.total;
    let share = |effect: usize| if singular[effect] { 1.0 } else { cover } / among(effect);
    let point = shared(evaluator, total, share);
    let blocks = evaluator.prepared.parameters.blocks.iter().zip(singular);
    let direction = Vec::from_iter(
        blocks
            .flat_map(|(block, &singular)| {
                block.powers().map(move |(place, power)| (place, f64::from(!singular) * power))
            })
            .map(|(place, power)| power * point[place]),
    );
    let Some(found) = evaluator.evaluate(&point, Order::Information)? else {
        return Ok(Rates::default());
    };
    let quadratic = dot(&direction, &found.slopes().squares) / found.quadratic;
    Ok(Rates { log_det: dot(&direction, &found.slopes().traces), quadratic })
}

//! The spike of the ML likelihood.
//!
//! Where the fixed effects can fit the data exactly in the null space of some effects' matrices,
//! the likelihood rises without limit as all other variances, the cover, go to 0. It is held level
//! from the valley before that rise.

use super::evaluator::Evaluator;
use super::starts::shared;
use crate::algebra::dot;
use crate::covariance::Parameters;
use crate::solve::spike::{no_regular_maximum, spike_caveat, Rates};
use crate::spec::block::{raise_residual, total_of};
use proflik_model::{Bounds, Caveat, Result};

/// A share of cover that is deep in any spike, yet above the rounding of single precision.
const DEEP: f64 = 1e-5;
/// Shares from `DEEP` up to about 1e4 are tried, each this many times the last.
const STRIDE: f64 = 3.0;
const STRIDES: i32 = 19;
const BISECTIONS: usize = 8;

pub struct Spike {
    singular: Vec<bool>,
    /// The least ratio of the cover to the singular effects' variance.
    valley: f64,
}

impl Spike {
    pub fn find(evaluator: &mut Evaluator, bounds: &Bounds) -> Result<Option<Self>> {
        let (prepared, layout) = (evaluator.prepared.clone(), evaluator.layout());
        let residual = &prepared.parameters.blocks.last().expect("a residual").parameters;
        // Probes do not resolve the few eigenvalues that make a spike.
        if layout.reml || bounds.is_fixed(residual.start) || prepared.is_iterative() {
            return Ok(None);
        }
        let fixed = layout.parts.iter().map(|part| part.columns.len()).max().unwrap_or(0);
        let suspects =
            prepared.blocks.iter().map(|block| !block.is_residual && block.kernel.may_spike(fixed));
        let suspects: Vec<bool> = suspects.collect();
        let freedom = layout.freedom();
        let count = suspects.iter().filter(|&&suspect| suspect).count();
        let mut singular = suspects.clone();
        if count == 0 || !rates_at(evaluator, &suspects, DEEP)?.show_spike(freedom, false) {
            for (effect, singular) in singular.iter_mut().enumerate() {
                let alone: Vec<bool> = (0..suspects.len()).map(|other| other == effect).collect();
                *singular &=
                    count > 1 && rates_at(evaluator, &alone, DEEP)?.show_spike(freedom, false);
            }
        }
        if !singular.contains(&true) {
            return Ok(None);
        }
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
            return Ok(Some(Self { singular, valley: high }));
        }
        Err(no_regular_maximum(false))
    }

    /// For a point within the spike, the one with just enough residual to be outside it.
    pub fn nearest_regular(&self, evaluator: &Evaluator, point: &[f64]) -> Option<Vec<f64>> {
        let mut covariances = evaluator.covariances(point);
        let (blocks, traits) = (&evaluator.prepared.blocks, evaluator.layout().traits());
        let floor = total_of(blocks, &covariances, traits, |k| self.singular[k]) * self.valley;
        let cover =
            total_of(blocks, &covariances, traits, |k| !self.singular[k] && !blocks[k].is_residual);
        raise_residual(blocks, &mut covariances, &cover, &floor)
            .then(|| Parameters::point(&covariances))
    }

    pub fn caveat(&self) -> Caveat {
        spike_caveat(self.valley / (1.0 + self.valley))
    }
}

fn rates_at(evaluator: &mut Evaluator, singular: &[bool], cover: f64) -> Result<Rates> {
    let among = |effect: usize| singular.iter().filter(|&&s| s == singular[effect]).count() as f64;
    let total = &evaluator.response.total;
    let share =
        |effect: usize, whole: f64| if singular[effect] { whole } else { cover } / among(effect);
    let point = shared(evaluator, total, |effect| share(effect, 1.0));
    let direction = shared(evaluator, total, |effect| share(effect, 0.0));
    let Some(found) = evaluator.evaluate(&point, true)? else { return Ok(Rates::default()) };
    let quadratic = dot(&direction, &found.slopes().squares) / found.quadratic;
    Ok(Rates { log_det: dot(&direction, &found.slopes().traces), quadratic })
}

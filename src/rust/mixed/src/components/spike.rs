//! The spike of the ML likelihood.
//!
//! Where the fixed effects can fit the data exactly in the null space of some effects' matrices,
//! the likelihood rises without limit as all other variances, the cover, go to 0. It is held level
//! from the valley before that rise.

use super::block::{raise_residual, total_of};
use super::evaluator::Evaluator;
use super::parameters::Parameters;
use super::starts::shared;
use crate::algebra::dot;
use crate::spike::{no_regular_maximum, spike_caveat};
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
        let (_, residual) = prepared.parameters.blocks.last().expect("a residual");
        if layout.reml || bounds.is_fixed(residual.start) {
            return Ok(None);
        }
        let fixed = layout.parts.iter().map(|part| part.columns.len()).max().unwrap_or(0);
        let suspects =
            prepared.blocks.iter().map(|own| !own.is_residual && own.kernel.may_spike(fixed));
        let suspects: Vec<bool> = suspects.collect();
        let count = suspects.iter().filter(|&&suspect| suspect).count();
        let mut singular = suspects.clone();
        if count == 0 || !Rates::at(evaluator, &suspects, DEEP)?.show_spike() {
            for (effect, singular) in singular.iter_mut().enumerate() {
                let alone: Vec<bool> = (0..suspects.len()).map(|other| other == effect).collect();
                *singular &= count > 1 && Rates::at(evaluator, &alone, DEEP)?.show_spike();
            }
        }
        if !singular.contains(&true) {
            return Ok(None);
        }
        let freedom = evaluator.layout().freedom();
        let mut falls = |cover: f64| {
            Rates::at(evaluator, &singular, cover).map(|own| own.log_det > freedom * own.quadratic)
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

/// As the logarithm of the cover falls: how fast the log determinant falls, and how fast the
/// logarithm of the quadratic form rises.
#[derive(Default)]
struct Rates {
    log_det: f64,
    quadratic: f64,
}

impl Rates {
    fn at(evaluator: &mut Evaluator, singular: &[bool], cover: f64) -> Result<Self> {
        let among =
            |effect: usize| singular.iter().filter(|&&s| s == singular[effect]).count() as f64;
        let total = &evaluator.response.total;
        let share =
            |effect: usize, own: f64| if singular[effect] { own } else { cover } / among(effect);
        let point = shared(evaluator, total, |effect| share(effect, 1.0));
        let direction = shared(evaluator, total, |effect| share(effect, 0.0));
        let Some(found) = evaluator.evaluate(&point, true)? else { return Ok(Self::default()) };
        let quadratic = dot(&direction, &found.slopes().squares) / found.quadratic;
        Ok(Self { log_det: dot(&direction, &found.slopes().traces), quadratic })
    }

    /// The first rate counts the null directions. The second nears 1 unless the data fit there.
    fn show_spike(&self) -> bool {
        self.log_det >= 0.5 && self.quadratic < 0.25
    }
}

//! The spike of the ML likelihood.
//!
//! Where the fixed effects can fit the data exactly in the null space of some effects' matrices,
//! the likelihood rises without limit as all other variances, the cover, go to 0. It is held level
//! from the valley before that rise.

use super::evaluator::Evaluator;
use super::square::Square;
use super::starts::{shared, total_covariance};
use crate::one_ratio::{no_regular_maximum, spike_caveat};
use proflik_model::{Caveat, Result};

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
    pub fn find(evaluator: &mut Evaluator) -> Result<Option<Self>> {
        let (prepared, layout) = (evaluator.prepared.clone(), evaluator.layout());
        if layout.reml {
            return Ok(None);
        }
        let fixed = layout.parts.iter().map(|part| part.columns.len()).max().unwrap_or(0);
        let suspects: Vec<bool> = prepared.kernels.iter().map(|k| k.may_spike(fixed)).collect();
        let count = suspects.iter().filter(|&&suspect| suspect).count();
        let mut singular = suspects.clone();
        // Each null direction pulls with a strength of 1.
        if count == 0 || pull(evaluator, &suspects, DEEP)? < 0.5 {
            for (effect, singular) in singular.iter_mut().enumerate() {
                let alone: Vec<bool> = (0..suspects.len()).map(|other| other == effect).collect();
                *singular &= count > 1 && pull(evaluator, &alone, DEEP)? >= 0.5;
            }
        }
        if !singular.contains(&true) {
            return Ok(None);
        }
        for stride in 1..=STRIDES {
            let mut high = DEEP * STRIDE.powi(stride);
            if pull(evaluator, &singular, high)? > 0.0 {
                continue;
            }
            let mut low = high / STRIDE;
            for _ in 0..BISECTIONS {
                let middle = (low * high).sqrt();
                *(if pull(evaluator, &singular, middle)? > 0.0 { &mut low } else { &mut high }) =
                    middle;
            }
            return Ok(Some(Self { singular, valley: high }));
        }
        Err(no_regular_maximum(false))
    }

    /// For a point within the spike, the one with just enough residual to be outside it.
    pub fn nearest_regular(&self, evaluator: &Evaluator, point: &[f64]) -> Option<Vec<f64>> {
        let mut covariances = evaluator.covariances(point);
        let sum = |wanted: bool| -> Square {
            let effects = covariances.iter().zip(&*evaluator.prepared.kernels).zip(&self.singular);
            let chosen = effects.filter(|(_, &singular)| singular == wanted);
            chosen.map(|((&covariance, kernel), _)| covariance * kernel.mean_diagonal).sum()
        };
        let missing = sum(false).shortfall(sum(true) * self.valley, evaluator.layout().traits());
        let residual = covariances.last_mut()?;
        *residual = *residual + missing;
        (missing != Square::default()).then(|| evaluator.point(&covariances))
    }

    pub fn caveat(&self) -> Caveat {
        spike_caveat(self.valley / (1.0 + self.valley))
    }
}

/// How fast the deviance, with its scale fitted, falls as the logarithm of the cover does.
fn pull(evaluator: &mut Evaluator, singular: &[bool], cover: f64) -> Result<f64> {
    let among = |effect: usize| singular.iter().filter(|&&s| s == singular[effect]).count() as f64;
    let total = total_covariance(evaluator);
    let share =
        |effect: usize, own: f64| if singular[effect] { own } else { cover } / among(effect);
    let point = shared(evaluator, total, |effect| share(effect, 1.0));
    let direction = shared(evaluator, total, |effect| share(effect, 0.0));
    let Some(evaluation) = evaluator.evaluate(&point, true)? else { return Ok(0.0) };
    let (slopes, scale) =
        (evaluation.slopes(), evaluator.layout().freedom() / evaluation.quadratic);
    let entries = direction.iter().zip(&slopes.traces).zip(&slopes.squares);
    Ok(entries.map(|((step, trace), square)| step * (trace - scale * square)).sum())
}

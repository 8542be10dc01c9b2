//! The conditional modes of the random effects, by Newton's method.

use crate::algebra::{add_scaled, dot};
use proflik_model::{watch, Result};

/// The modes are found to this many of their prior standard deviations. The determinant's error is
/// of the same order.
const TOLERANCE: f64 = 1e-10;
/// Steps below this that no longer shrink are rounding.
const ROUNDING: f64 = 1e-7;
const MOST_STEPS: usize = 100;
/// A step that loses height is cut by this factor.
const SHORTENING: f64 = 0.25;

/// Random effects, as `values` = covariance × `pulls`. That holds for any mixture of two such, and
/// gives the prior's penalty without an inverse of the covariance.
#[derive(Clone)]
pub struct Effects {
    pub pulls: Vec<f64>,
    pub values: Vec<f64>,
}

impl Effects {
    pub fn zero(size: usize) -> Self {
        Self { pulls: vec![0.0; size], values: vec![0.0; size] }
    }

    pub fn penalty(&self) -> f64 {
        0.5 * dot(&self.pulls, &self.values)
    }

    pub fn plus(&self, share: f64, other: &Self) -> Self {
        let mut sum = self.clone();
        add_scaled(&mut sum.pulls, share, &other.pulls);
        add_scaled(&mut sum.values, share, &other.values);
        sum
    }
}

/// The records' log-likelihood, given the effects.
pub trait Conditional {
    /// Evaluates it at trial values.
    fn loglik(&mut self, values: &[f64]) -> Result<f64>;

    /// Adopts the latest trial. Gives its log-likelihood, and the modes of the model that is linear
    /// about it.
    fn linearise(&mut self, at: &Effects) -> Result<Option<(f64, Effects)>>;
}

/// The modes and their penalised log-likelihood, from a `start`. The model is left
/// linearised there.
pub fn modes(model: &mut impl Conditional, start: Effects) -> Result<Option<(Effects, f64)>> {
    let height =
        |model: &mut dyn Conditional, at: &Effects| Ok(model.loglik(&at.values)? - at.penalty());
    if !height(model, &start)?.is_finite() {
        return Ok(None);
    }
    let (mut at, mut before) = (start, f64::INFINITY);
    for _ in 0..MOST_STEPS {
        watch::checkpoint()?;
        let Some((loglik, target)) = model.linearise(&at)? else { break };
        let (here, step) = (loglik - at.penalty(), target.plus(-1.0, &at));
        let size = (2.0 * step.penalty()).abs().sqrt();
        if !size.is_finite() {
            break;
        } else if size < TOLERANCE || size < ROUNDING && size >= before {
            return Ok(Some((at, here)));
        }
        let shares = std::iter::successors(Some(1.0), |share| Some(SHORTENING * share));
        let along = shares
            .take_while(|share| share * size >= SHORTENING * TOLERANCE)
            .map(|share| at.plus(share, &step));
        let (least, mut next) = (here - TOLERANCE * (1.0 + here.abs()), None);
        for trial in along {
            if height(model, &trial)? >= least {
                next = Some(trial);
                break;
            }
        }
        let Some(next) = next else { break };
        (at, before) = (next, size);
    }
    Ok(None)
}

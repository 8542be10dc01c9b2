//! Where the fits begin.

use super::evaluator::Evaluator;
use super::square::{pairs, Square};
use crate::algebra::dot;
use proflik_model::Result;

/// The first start is improved while some variance asks to change by more than this factor.
const ROUGH: f64 = 2.0;
const MOST_STEPS: usize = 8;
/// Up to this many observations a likelihood may well have several maxima, and is cheap.
const FEW_OBSERVATIONS: usize = 500;

/// The covariance of the traits' least-squares residuals, with its correlation kept moderate.
pub fn total_covariance(evaluator: &Evaluator) -> Square {
    let (layout, residuals) = (evaluator.layout(), &evaluator.response.residuals);
    let mut total = Square::default();
    for (index, part) in layout.parts.iter().enumerate() {
        let own = &residuals[part.observations.clone()];
        total[(index, index)] = dot(own, own) / (own.len() - part.columns.len()) as f64;
    }
    let mut by_record = vec![[0.0; 2]; layout.records];
    layout.observations().zip(residuals).for_each(|((own, r), &value)| by_record[r][own] = value);
    let products = by_record.iter().map(|[a, b]| a * b).filter(|&product| product != 0.0);
    let most = 0.9 * (total[(0, 0)] * total[(1, 1)]).sqrt();
    let across = products.clone().sum::<f64>() / (products.count() + 1) as f64;
    total[(0, 1)] = across.clamp(-most, most);
    total[(1, 0)] = total[(0, 1)];
    total
}

/// The point at which each effect has a share of `total`.
pub fn shared(evaluator: &Evaluator, total: Square, share: impl Fn(usize) -> f64) -> Vec<f64> {
    let kernels = evaluator.prepared.kernels.iter().enumerate();
    let covariances: Vec<Square> =
        kernels.map(|(effect, kernel)| total * (share(effect) / kernel.mean_diagonal)).collect();
    evaluator.point(&covariances)
}

/// Equal shares, moved by multiplicative steps. Unlike Newton's, these cross orders of magnitude.
pub fn first(evaluator: &mut Evaluator) -> Result<Vec<f64>> {
    let (effects, traits) = (evaluator.prepared.kernels.len(), evaluator.layout().traits());
    let mut point = shared(evaluator, total_covariance(evaluator), |_| 1.0 / effects as f64);
    for step in 0..=MOST_STEPS {
        let Some(evaluation) = evaluator.evaluate(&point, true)? else { break };
        let scale = evaluation.quadratic / evaluator.layout().freedom();
        point.iter_mut().for_each(|value| *value *= scale);
        let slopes = evaluation.slopes();
        // A variance that the data say nothing of, or that only the fixed effects see, stays.
        let informed = |i: usize| slopes.traces[i] * point[i] > 1e-6 * scale;
        let ratio = |i: usize| match informed(i) {
            true => (slopes.squares[i] / slopes.traces[i] / scale).max(1e-4),
            false => 1.0,
        };
        let width = pairs(traits).len();
        let factors: Vec<f64> = (0..point.len())
            .map(|i| {
                let (first, (a, b)) = (i - i % width, pairs(traits)[i % width]);
                (ratio(first + a) * ratio(first + b)).sqrt()
            })
            .collect();
        if step == MOST_STEPS || factors.iter().all(|factor| factor.max(factor.recip()) < ROUGH) {
            break;
        }
        point.iter_mut().zip(factors).for_each(|(value, factor)| *value *= factor);
    }
    Ok(point)
}

/// Points at which one effect has most of the variance: the first effect, the residual, and in a
/// small sample each of the others. With two traits the correlation's sign alternates.
pub fn others(evaluator: &Evaluator) -> Vec<Vec<f64>> {
    let (effects, total) = (evaluator.prepared.kernels.len(), total_covariance(evaluator));
    let few = evaluator.layout().size() <= FEW_OBSERVATIONS;
    let leaders = [0, effects - 1].into_iter().chain((1..effects - 1).filter(|_| few));
    let lead = if few { 0.9 } else { 0.7 };
    let start = |(index, leader): (usize, usize)| {
        let sign = if index % 2 == 0 { -1.0 } else { 1.0 };
        let total = Square::from_fn(|a, b| if a == b { 1.0 } else { sign } * total[(a, b)]);
        let rest = (1.0 - lead) / (effects - 1) as f64;
        shared(evaluator, total, |effect| if effect == leader { lead } else { rest })
    };
    leaders.enumerate().map(start).collect()
}

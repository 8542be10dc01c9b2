//! Where the fits begin.

use super::evaluator::{Evaluator, Prepared};
use crate::algebra::small::{map_eigenvalues, scaled, slope_matrix, Small};
use crate::covariance::Parameters;
use nalgebra::DVector;
use proflik_model::{Bounds, Result};

/// The first start is improved while some variance asks to change by more than this factor.
const ROUGH: f64 = 2.0;
const MOST_STEPS: usize = 8;
/// A variance with less than this many degrees of freedom is one that the data say nothing of.
const UNINFORMED: f64 = 1e-6;
/// One step shrinks a lone variance by no more than the first of these. A matrix shrinks by no more
/// than the second in any direction, since its parameters are ill-scaled near a singular one.
const LEAST_FACTORS: (f64, f64) = (1e-4, 0.55);
/// Up to this many observations a likelihood may well have several maxima, and is cheap.
const FEW_OBSERVATIONS: usize = 500;
/// So it may if a term has no more levels than this.
const FEW_LEVELS: usize = 10;
/// The least and the most starts from which an end of such a likelihood is refitted.
const RESTARTS: (usize, usize) = (2, 8);

/// Whether a likelihood may well have several maxima, and a profile several branches.
fn is_weakly_determined(observations: usize, mut levels: impl Iterator<Item = usize>) -> bool {
    observations <= FEW_OBSERVATIONS || levels.any(|count| count <= FEW_LEVELS)
}

/// How often to refit each end. The fewer the observations, the likelier another branch is, and the
/// less a refit costs.
pub fn restarts(observations: usize, levels: impl Iterator<Item = usize>) -> usize {
    match is_weakly_determined(observations, levels) {
        true => (FEW_OBSERVATIONS / observations.max(1)).clamp(RESTARTS.0, RESTARTS.1),
        false => 0,
    }
}

/// The point at which each block adds a share of `total`.
pub fn shared(evaluator: &Evaluator, total: &Small, share: impl Fn(usize) -> f64) -> Vec<f64> {
    let blocks = evaluator.prepared.blocks.iter().enumerate();
    Parameters::point(&Vec::from_iter(
        blocks.map(|(k, block)| block.contributing(total) * share(k)),
    ))
}

/// The number of blocks, with the residual's as one.
fn sources(evaluator: &Evaluator) -> usize {
    1 + evaluator.prepared.blocks.iter().filter(|block| !block.is_residual).count()
}

/// Equal shares, moved by multiplicative steps. Unlike Newton's, these cross orders of magnitude.
pub fn first(evaluator: &mut Evaluator, bounds: &Bounds) -> Result<Vec<f64>> {
    let prepared = evaluator.prepared.clone();
    let Prepared { blocks, parameters, layout, .. } = &*prepared;
    let share = (sources(evaluator) as f64).recip();
    let mut point = shared(evaluator, &evaluator.response.total, |_| share);
    let is_known = |k: usize| bounds.is_fixed(parameters.blocks[k].parameters.start);
    let scalable = !(0..blocks.len()).any(is_known);
    let mut regular = None;
    for step in 0..=MOST_STEPS {
        let mut x = parameters.at_point(&point);
        bounds.clamp(&mut x);
        point = parameters.to_point(&x);
        let Some(mut evaluation) = evaluator.evaluate(&point, true)? else {
            // An indefinite kernel needs more residual. Otherwise no step would help.
            if prepared.plan.deficit() == 0.0 || regular.is_some() {
                return Ok(regular.unwrap_or(point));
            }
            point = with_more_residual(evaluator, &point);
            continue;
        };
        regular = Some(point.clone());
        if scalable {
            let scale = evaluation.quadratic / layout.freedom();
            point.iter_mut().for_each(|value| *value *= scale);
            evaluation = evaluation.rescaled(scale, layout.freedom());
        }
        let (slopes, mut settled) = (evaluation.slopes(), true);
        let mut covariances = parameters.covariances(&point);
        for (k, covariance) in covariances.iter_mut().enumerate().filter(|&(k, _)| !is_known(k)) {
            let (size, entries) = (blocks[k].size(), &parameters.blocks[k].entries);
            let root = blocks[k].root(covariance, &evaluator.response.total).matrix;
            let [seen, expected] = [&slopes.squares, &slopes.traces].map(|all| {
                root.tr_mul(&slope_matrix(size, &all[entries.clone()])) * &root
                    + Small::identity(size, size) * UNINFORMED
            });
            let whiten = map_eigenvalues(&expected, |value| value.max(UNINFORMED).sqrt().recip());
            let least = if size == 1 { LEAST_FACTORS.0 } else { LEAST_FACTORS.1 };
            let factor = map_eigenvalues(&(&whiten * seen * &whiten), |ratio| ratio.max(least));
            let rough = |ratio: f64| f64::from(ratio.max(ratio.recip()) >= ROUGH);
            settled &= map_eigenvalues(&factor, rough).amax() == 0.0;
            *covariance = &root * factor * root.transpose();
        }
        if step == MOST_STEPS || settled {
            break;
        }
        point = Parameters::point(&covariances);
    }
    Ok(point)
}

fn with_more_residual(evaluator: &Evaluator, point: &[f64]) -> Vec<f64> {
    let blocks = evaluator.covariances(point).into_iter().zip(evaluator.prepared.blocks.iter());
    let moved =
        blocks.map(|(covariance, block)| covariance * if block.is_residual { 2.0 } else { 0.5 });
    Parameters::point(&Vec::from_iter(moved))
}

/// Points at which one block has most of the variance: the first, the residual, and in a small
/// sample each of the others. The signs of the correlations between traits alternate.
pub fn others(evaluator: &Evaluator) -> Vec<Vec<f64>> {
    let (sources, total) = (sources(evaluator), &evaluator.response.total);
    let few = evaluator.layout().size() <= FEW_OBSERVATIONS;
    let levels = evaluator.prepared.blocks.iter().map(|block| block.kernel.size());
    let is_weak = is_weakly_determined(evaluator.layout().size(), levels);
    // Far from the maximum, the iterative back end is many times slower.
    if evaluator.prepared.is_iterative() && !is_weak {
        return Vec::new();
    }
    let leaders = [0, sources - 1].into_iter().chain((1..sources - 1).filter(|_| few));
    let lead = if few { 0.9 } else { 0.7 };
    let start = |(index, leader): (usize, usize)| {
        let sign =
            |trait_index: usize| if index % 2 == 0 && trait_index % 2 == 1 { -1.0 } else { 1.0 };
        let total =
            scaled(total, &DVector::from_fn(total.nrows(), |trait_index, _| sign(trait_index)));
        let rest = (1.0 - lead) / (sources - 1) as f64;
        shared(evaluator, &total, |k| if k.min(sources - 1) == leader { lead } else { rest })
    };
    leaders.filter(|_| sources > 1).enumerate().map(start).collect()
}

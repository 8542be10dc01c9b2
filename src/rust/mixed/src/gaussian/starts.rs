//! Where the fits begin.

use super::evaluation::Order;
use super::evaluator::{Evaluator, Prepared};
use crate::algebra::dot;
use crate::algebra::small::{map_eigenvalues, scaled, slope_matrix, Small};
use crate::covariance::Placed;
use crate::spec::block::with_contained;
use nalgebra::DVector;
use proflik_model::{Bounds, Error, Result};

/// The first start is improved while some variance asks to change by more than this factor.
const ROUGH: f64 = 2.0;
const MOST_STEPS: usize = 8;
/// A variance with less than this many degrees of freedom is one that the data say nothing of.
const UNINFORMED: f64 = 1e-6;
/// One step shrinks a lone variance by no more than the first of these. A matrix shrinks by no more
/// than the second in any direction, since its parameters are ill-scaled near a singular one.
const LEAST_FACTORS: (f64, f64) = (1e-4, 0.55);
/// The factors of a term begin with this share of its variance, and a column with at least the
/// second share of the mean variance.
const COMMON_SHARE: (f64, f64) = (0.8, 0.05);
/// Up to this many observations a likelihood may well have several maxima, and is cheap.
pub const FEW_OBSERVATIONS: usize = 500;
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
    let covariances = Vec::from_iter(blocks.map(|(k, block)| block.contributing(total) * share(k)));
    evaluator.prepared.parameters.point_of(&covariances, None)
}

/// Whether a block's size is held.
pub fn is_known(block: &Placed, bounds: &Bounds) -> bool {
    let mut scales =
        block.roles().filter(|(_, role)| role.power() > 0.0).map(|(i, _)| bounds.is_fixed(i));
    match block.is_in_entries() {
        true => scales.next().unwrap_or(true),
        false => scales.all(|is_fixed| is_fixed),
    }
}

fn scale_block(block: &Placed, point: &mut [f64], factor: f64) {
    block.powers().for_each(|(place, power)| point[place] *= factor.powf(power));
}

/// The number of blocks, with the residual's as one.
fn sources(evaluator: &Evaluator) -> usize {
    1 + evaluator.prepared.blocks.iter().filter(|block| !block.is_residual).count()
}

/// Equal shares, balanced. Any loadings then take the pattern that is left in the records.
pub fn first(evaluator: &mut Evaluator, bounds: &Bounds) -> Result<Vec<f64>> {
    let (blocks, share) = (evaluator.prepared.blocks.clone(), (sources(evaluator) as f64).recip());
    let is_common = |k: usize| blocks[k].rank < blocks[k].size();
    let share = |k: usize| if is_common(k) { UNINFORMED } else { share };
    let mut point =
        balanced(evaluator, bounds, shared(evaluator, &evaluator.response.total, share))?;
    if !(0..blocks.len()).any(is_common) {
        return Ok(point);
    }
    let (prepared, covariances) = (evaluator.prepared.clone(), evaluator.covariances(&point));
    let solvable = evaluator.solvable(&point);
    let Some(projected) = evaluator.factorise(&solvable)?.map(|found| found.0.to_vec()) else {
        return Ok(point);
    };
    for k in (0..blocks.len()).filter(|&k| is_common(k)) {
        let (effect, placed) = (&evaluator.effects()[k], &prepared.parameters.blocks[k]);
        let (related, variances) =
            (effect.relate(&projected), with_contained(&blocks, &covariances, k).diagonal());
        let sums = Vec::from_iter(effect.loadings.iter().map(|loading| loading.gather(&projected)));
        let seen = Small::from_fn(sums.len(), sums.len(), |a, b| dot(&sums[a], &related[b]));
        let least = COMMON_SHARE.1 * variances.mean();
        let scales = variances.zip_map(&seen.diagonal(), |variance, square| {
            (COMMON_SHARE.0 * variance.max(least) / square.max(f64::MIN_POSITIVE)).sqrt()
        });
        let common = scaled(&seen, &scales);
        if common.iter().all(|entry| entry.is_finite()) {
            point[placed.entries.clone()].copy_from_slice(&placed.structure.parameters(&common));
        }
    }
    balanced(evaluator, bounds, point)
}

/// A point moved by multiplicative steps. Unlike Newton's, these cross orders of magnitude.
fn balanced(evaluator: &mut Evaluator, bounds: &Bounds, mut point: Vec<f64>) -> Result<Vec<f64>> {
    let prepared = evaluator.prepared.clone();
    let Prepared { blocks, parameters, layout, .. } = &*prepared;
    let is_known = |k: usize| is_known(&parameters.blocks[k], bounds);
    let scalable = parameters.are_in_entries() && !(0..blocks.len()).any(is_known);
    let mut regular = None;
    for step in 0..=MOST_STEPS {
        let mut x = parameters.at_point(&point);
        bounds.clamp(&mut x);
        point = parameters.to_point(&x);
        let evaluation = match evaluator.evaluate(&point, Order::Information) {
            Err(Error::OutOfBudget) => return Ok(regular.unwrap_or(point)),
            evaluation => evaluation?,
        };
        let Some(mut evaluation) = evaluation else {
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
        let (mut covariances, mut next) = (parameters.covariances(&point), point.clone());
        for (k, covariance) in covariances.iter_mut().enumerate().filter(|&(k, _)| !is_known(k)) {
            if !parameters.blocks[k].is_in_entries() {
                let [seen, expected] = [&slopes.squares, &slopes.traces].map(|all| {
                    let growth =
                        parameters.blocks[k].powers().map(|(i, power)| power * point[i] * all[i]);
                    growth.sum::<f64>() + UNINFORMED
                });
                let ratio = (seen / expected).max(LEAST_FACTORS.0);
                settled &= ratio.max(ratio.recip()) < ROUGH;
                scale_block(&parameters.blocks[k], &mut next, ratio);
                continue;
            }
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
        point = parameters.point_of(&covariances, Some(&next));
    }
    Ok(point)
}

fn with_more_residual(evaluator: &Evaluator, point: &[f64]) -> Vec<f64> {
    let (Prepared { blocks, parameters, .. }, mut point) = (&*evaluator.prepared, point.to_vec());
    for (block, placed) in blocks.iter().zip(&parameters.blocks) {
        scale_block(placed, &mut point, if block.is_residual { 2.0 } else { 0.5 });
    }
    point
}

/// The other starts. Those of structures that are not in entries vary the `first`.
pub fn others(evaluator: &Evaluator, first: Option<&[f64]>) -> Vec<Vec<f64>> {
    let share = (sources(evaluator) as f64).recip();
    let first = first
        .map_or_else(|| shared(evaluator, &evaluator.response.total, |_| share), <[f64]>::to_vec);
    let (blocks, mut variants) = (&evaluator.prepared.parameters.blocks, Vec::<Vec<f64>>::new());
    // All blocks vary at once, so that the starts do not grow with the number of sites.
    for block in blocks.iter().filter(|block| !block.is_in_entries()) {
        for (k, part) in block.structure.variants(&first[block.entries.clone()]).iter().enumerate()
        {
            variants.resize(variants.len().max(k + 1), first.clone());
            variants[k][block.entries.clone()].copy_from_slice(part);
        }
    }
    variants.extend(with_leaders(evaluator));
    variants
}

/// In a small sample a covariance may have an optimum of each sign. These are `top` with one row's
/// covariances reversed, for each row of each block of several columns.
pub fn reflected(evaluator: &Evaluator, top: &[f64]) -> Vec<Vec<f64>> {
    let (Prepared { blocks, parameters, layout, .. }, mut points) =
        (&*evaluator.prepared, Vec::new());
    for (k, block) in blocks.iter().enumerate().filter(|_| layout.size() <= FEW_OBSERVATIONS) {
        let has_covariances = block.columns.len() > 1 && parameters.blocks[k].is_in_entries();
        // Of two rows, either gives the same matrix.
        for row in (usize::from(block.size() == 2)..block.size()).filter(|_| has_covariances) {
            let mut covariances = evaluator.covariances(top);
            let signs = DVector::from_fn(block.size(), |a, _| if a == row { -1.0 } else { 1.0 });
            covariances[k] = scaled(&covariances[k], &signs);
            points.push(parameters.point_of(&covariances, Some(top)));
        }
    }
    points
}

/// Points at which one block has most of the variance: the first, the residual, and in a small
/// sample each of the others. The signs of the correlations between traits alternate.
fn with_leaders(evaluator: &Evaluator) -> Vec<Vec<f64>> {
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

//! K where many calls are missing, so that WW' would bias h2.
//!
//! A pair's mean over the markers that both have is its relationship plus an error of known
//! variance. An error in K biases h2 towards 0, as one in a covariate does a slope. So each mean is
//! replaced by the linear prediction of the relationship from it.

use super::calls::Genotypes;
use super::products::Digits;
use crate::algebra::eigen::decompose;
use crate::algebra::update_lower;
use crate::resources::Workers;
use faer::linalg::evd::ComputeEigenvectors;
use faer::prelude::ReborrowMut;
use faer::{Mat, MatMut, MatRef};
use proflik_model::Result;

pub struct Pairs {
    /// Times a person's entry of WW' with someone who has every call, this gives their entry of K.
    pub factors: Vec<f64>,
    /// How far the pairs' shared calls are from what the two call rates imply, as a relative
    /// standard deviation beyond that of chance. Chips and batches make it large.
    pub batching: f64,
}

impl Genotypes<'_> {
    /// Writes K into a square matrix. `shares` are the markers' parts of its variance, and sum to 1.
    /// Everyone must have a call.
    pub fn form_by_pairs(
        mut self,
        matrix: &mut [f64],
        shares: &[f64],
        digits: Digits,
        workers: &Workers,
    ) -> Result<Pairs> {
        let size = self.people();
        self.form(matrix, digits, workers)?;
        let mut shared = vec![0.0; size * size];
        self.marks = Some(shares.iter().map(|share| share.sqrt()).collect());
        self.form(&mut shared, digits, workers)?;
        let mut matrix = MatMut::from_column_major_slice_mut(matrix, size, size);
        let shared = MatRef::from_column_major_slice(&shared, size, size);
        let chance = shares.iter().map(|share| share * share).sum();
        let factors = predict_pairs(matrix.rb_mut(), shared, chance);
        let scale = make_semidefinite(matrix, workers)?;
        let factors = factors.iter().map(|factor| factor * scale).collect();
        Ok(Pairs { factors, batching: batching(shared, chance) })
    }
}

fn pairs(size: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..size).flat_map(move |j| (j + 1..size).map(move |i| (i, j)))
}

/// Turns the `sums` over each pair's `shared` part of the markers into predictions. `chance` is the
/// variance among the relationships of unrelated, outbred people at independent markers.
fn predict_pairs(mut sums: MatMut<f64>, shared: MatRef<f64>, chance: f64) -> Vec<f64> {
    let size = sums.nrows();
    let diagonal = Vec::from_iter((0..size).map(|i| sums[(i, i)] / shared[(i, i)]));
    let typical = diagonal.iter().sum::<f64>() / size as f64;
    // The variance of a mean's error, times its share. That stays finite where the share is 0.
    let error = |variances: f64, share: f64| variances * chance * (1.0 - share).max(0.0);
    // The mean entry off the diagonal of a centred matrix.
    let centre = -typical / (size.max(2) - 1) as f64;
    let (mut spread, mut weight) = (0.0, f64::MIN_POSITIVE);
    for (i, j) in pairs(size) {
        let share = shared[(i, j)];
        spread += (sums[(i, j)] - centre * share).powi(2);
        spread -= share * error(diagonal[i] * diagonal[j], share);
        weight += share * share;
    }
    let signal = (spread / weight).max(typical * typical * chance);
    let factor = |variances: f64, share: f64| {
        signal / (signal * share + error(variances, share)).max(f64::EPSILON * signal)
    };
    for (i, j) in pairs(size) {
        let (share, variances) = (shared[(i, j)], diagonal[i] * diagonal[j]);
        sums[(i, j)] = centre + factor(variances, share) * (sums[(i, j)] - centre * share);
        sums[(j, i)] = sums[(i, j)];
    }
    (0..size).for_each(|i| sums[(i, i)] = diagonal[i]);
    (0..size).map(|i| factor(diagonal[i] * typical, shared[(i, i)])).collect()
}

/// Centres the matrix and drops its negative eigenvalues, which only the errors can have caused.
/// Returns the factor that then restores its trace.
fn make_semidefinite(mut matrix: MatMut<f64>, workers: &Workers) -> Result<f64> {
    let size = matrix.nrows();
    let means = Vec::from_iter((0..size).map(|j| matrix.rb_mut().col(j).sum() / size as f64));
    let mean = means.iter().sum::<f64>() / size as f64;
    let centred = Mat::from_fn(size, size, |i, j| matrix[(i, j)] - means[i] - means[j] + mean);
    let (values, mut root) = decompose(centred, ComputeEigenvectors::Yes, workers)?;
    for (column, value) in root.col_iter_mut().zip(&values) {
        column.iter_mut().for_each(|entry| *entry *= value.max(0.0).sqrt());
    }
    let kept: f64 = values.iter().map(|value| value.max(0.0)).sum();
    let scale = values.iter().sum::<f64>() / kept.max(f64::MIN_POSITIVE);
    matrix.fill(0.0);
    workers.run(|par| update_lower(matrix.rb_mut(), root.as_ref(), root.as_ref(), scale, par));
    pairs(size).for_each(|(i, j)| matrix[(j, i)] = matrix[(i, j)]);
    Ok(scale)
}

fn batching(shared: MatRef<f64>, chance: f64) -> f64 {
    let size = shared.nrows();
    let totals = Vec::from_iter((0..size).map(|j| shared.col(j).sum() - shared[(j, j)]));
    let total = totals.iter().sum::<f64>() * (size - 1) as f64 / size as f64;
    let (mut excess, mut weight) = (0.0, 0.0);
    for (i, j) in pairs(size) {
        let expected = totals[i] * totals[j] / total;
        excess += (shared[(i, j)] - expected).powi(2) - chance * expected * (1.0 - expected);
        weight += expected * expected;
    }
    (excess / weight).max(0.0).sqrt()
}

//! What expectation propagation leaves out of the log-likelihood.
//!
//! The exact likelihood is that of the sites times the posterior mean of a product of *ratios*: each
//! record's probability over its site. The log of that mean is a sum over clusters of records
//! (Opper, Paquet and Winther 2013), to which single records add nothing. The sum over pairs grows
//! without limit where many records are alike. So each set of such records gets one integral over
//! its common factor, and its pairs add only the part of their covariance that the factor lacks.

use super::common_factor::{Factor, Terms};
use super::nesting::{Nesting, Set};
use super::pairs::{blend, PairSum, Shape};
use super::site::Sited;
use crate::algebra::dot;
use proflik_model::{watch, Result};

/// A set whose factor has a skewness and a kurtosis that add up to less than the first of these is
/// left to its pairs, which then err by under a tenth of a small term. From the second it is not.
const INTEGRATED: [f64; 2] = [0.1, 0.2];
/// The same for the correlation that a factor leaves to a pair, below which a series is enough.
const LEFT_TO_PAIR: [f64; 2] = [0.015, 0.03];
/// Each round halves the error of a factor's loadings.
const LOADING_ROUNDS: usize = 8;

/// Is given a function, and calls it with each pair of related records and their covariance.
pub type Pairs<'p> = &'p mut dyn FnMut(&mut dyn FnMut(usize, usize, f64)) -> Result<()>;

/// Two positions among a set's members, and their covariance.
type Owned = ([u32; 2], f64);

/// Also gives the sum of the terms of the pairs that no set owns.
pub fn correction(sited: Sited, nesting: &Nesting, pairs: Pairs) -> Result<(Terms, f64)> {
    let (mut sum, mut owned) = (PairSum::new(sited), vec![Vec::new(); nesting.sets.len()]);
    pairs(&mut |i, j, covariance| match nesting.owner(i, j) {
        None => sum.add([i, j], covariance, 1.0, 1.0),
        Some((set, _)) if nesting.sets[set].is_whole => (),
        Some((set, positions)) => owned[set].push((positions, covariance)),
    })?;
    let of_pairs = dot(&sum.terms.values, &sited.records.copies);
    for (set, owned) in nesting.sets.iter().zip(owned) {
        watch::checkpoint()?;
        add_set(sited, set, &owned, &mut sum);
    }
    Ok((sum.finish(), of_pairs))
}

fn add_set(sited: Sited, set: &Set, owned: &[Owned], sum: &mut PairSum) {
    let deviations = set.members.iter().map(|&i| sited.sites[i].posterior.variance.sqrt());
    let (mut loadings, mut weight) = (Vec::from_iter(deviations), f64::from(set.is_whole));
    // Loadings cannot be told from some of the pairs, which would be the closest.
    if owned.len() == set.owned_pairs() {
        loadings = fitted_loadings(&loadings, owned);
        let departure = |(&record, loading): (&usize, &f64)| {
            let Shape { third, fourth, .. } = sum.shapes[record];
            (third * loading.powi(3)).hypot(fourth * loading.powi(4))
        };
        weight = blend(INTEGRATED, set.members.iter().zip(&loadings).map(departure).sum());
    }
    for &(positions, covariance) in owned {
        let [i, j] = positions.map(|position| set.members[position as usize]);
        let common: f64 = positions.map(|position| loadings[position as usize]).iter().product();
        let left = (covariance - common).abs() * sum.shapes[i].scale * sum.shapes[j].scale;
        let exactness = blend(LEFT_TO_PAIR, left);
        sum.add([i, j], covariance, 1.0, 1.0 - weight + weight * exactness);
        if weight > 0.0 {
            sum.add([i, j], common, -weight, exactness);
        }
    }
    if weight > 0.0 && sum.shapes[set.members[0]].scale > 0.0 {
        let factor =
            Factor { members: &set.members, loadings: &loadings, cell_sizes: &set.cell_sizes };
        factor.add_integral(sited, weight, &mut sum.terms);
    }
}

/// The loadings whose products fit the covariances by least squares, from 0 up to the `deviations`.
fn fitted_loadings(deviations: &[f64], owned: &[Owned]) -> Vec<f64> {
    let (mut loadings, mut sums) = (deviations.to_vec(), Vec::new());
    for _ in 0..LOADING_ROUNDS {
        sums.resize(loadings.len(), (0.0, f64::MIN_POSITIVE));
        for &([a, b], covariance) in owned {
            for (to, from) in [(a, b), (b, a)] {
                let (sum, other) = (&mut sums[to as usize], loadings[from as usize]);
                *sum = (sum.0 + covariance * other, sum.1 + other * other);
            }
        }
        for ((loading, (across, squares)), most) in
            loadings.iter_mut().zip(sums.drain(..)).zip(deviations)
        {
            *loading = (*loading * f64::max(across / squares, 0.0)).sqrt().min(*most);
        }
    }
    loadings
}

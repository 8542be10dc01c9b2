//! What the corrected likelihood still lacks, on the user's own records.
//!
//! The records are cut into clusters of relatives. Each cluster's share of the exact likelihood is
//! found by `sampling`, and set against what the correction makes of that cluster alone.

use super::correction::correction;
use super::evaluator::{ConvergedSites, LatentEvaluator};
use super::nesting::{Grouping, Nesting};
use super::sampling::{Cluster, Draws, DRAWS};
use super::scaled::Scaled;
use super::Latent;
use crate::algebra::dot;
use crate::algebra::small::Small;
use crate::latent::normal::normalise;
use proflik_model::{watch, Random, Result};
use rustc_hash::FxHashSet;

/// An estimate of an error needs few digits.
const TOLERANCE: f64 = 1e-3;
/// Records are relatives if their liabilities have this correlation, given all records.
const RELATED: f64 = 0.015;
const LARGEST_CLUSTER: usize = 32;
/// The correction is exact for two records.
const LEAST_CLUSTER: usize = 3;
/// The first round samples clusters with this many records. Each later one doubles the work.
const FIRST_RECORDS: usize = 250;
/// Sampling ends when its error is below the first of these, or the second's share of what it found.
const ENOUGH: [f64; 2] = [0.06, 0.25];
/// Or when this many predictors have been drawn at each point.
const MOST_DRAWN: usize = 1 << 19;

/// Where relatives overlap, any one set of clusters misses part of the error. Above this, which is a
/// third of what a 95% set tolerates, a second set is examined.
const DOUBTFUL: f64 = 0.13;

/// Joins the most correlated records first, so long as every pair in a cluster is related.
/// Correlations within their tolerance are tied, so that rounding does not choose the clusters.
fn clusters(mut pairs: Vec<(f64, u32, u32)>, records: usize) -> Vec<Vec<usize>> {
    let related =
        FxHashSet::from_iter(pairs.iter().map(|&(_, i, j)| (i.min(j) as usize, i.max(j) as usize)));
    let (mut all, mut of) =
        (Vec::from_iter((0..records).map(|i| vec![i])), Vec::from_iter(0..records));
    pairs.sort_unstable_by_key(|&(correlation, i, j)| {
        (-(correlation / TOLERANCE).round() as i64, i.min(j), i.max(j))
    });
    for (_, i, j) in pairs {
        let (a, b) = (of[i as usize], of[j as usize]);
        let meets_all =
            |&i: &usize| all[b].iter().all(|&j| related.contains(&(i.min(j), i.max(j))));
        if a != b && all[a].len() + all[b].len() <= LARGEST_CLUSTER && all[a].iter().all(meets_all)
        {
            let moved = std::mem::take(&mut all[b]);
            moved.iter().for_each(|&record| of[record] = a);
            all[a].extend(moved);
        }
    }
    all.retain(|members| members.len() >= LEAST_CLUSTER);
    let mut random = Random::new(0);
    (1..all.len()).for_each(|k| all.swap(k, random.below(k + 1)));
    all
}

/// The clusters at one point.
struct Examined<'m> {
    solution: ConvergedSites<'m>,
    clusters: Vec<Cluster>,
    /// For each cluster, the correction's term.
    corrections: Vec<f64>,
    /// About what the pairs would add that the correction left out.
    omitted: f64,
    /// For each cluster that has been sampled, the log weights of two independent halves.
    weights: Vec<[Vec<f64>; 2]>,
}

impl Examined<'_> {
    /// A cluster's error, and the error of that in turn.
    fn error(&self, cluster: usize) -> [f64; 2] {
        let mean = |logs: &[f64]| normalise(&mut logs.to_vec()) - (logs.len() as f64).ln();
        let halves = self.weights[cluster].each_ref().map(|half| mean(half));
        [mean(&halves) - self.corrections[cluster], 0.5 * (halves[0] - halves[1])]
    }
}

impl<'m> LatentEvaluator<'m, '_> {
    fn solved(&mut self, x: &[f64]) -> Result<Option<ConvergedSites<'m>>> {
        Scaled::new(self.model, x).map_or(Ok(None), |point| self.solve(&point, TOLERANCE))
    }

    fn clusters(&mut self, x: &[f64]) -> Result<Option<Vec<Vec<usize>>>> {
        let Some(ConvergedSites { setting, state, sweep }) = self.solved(x)? else {
            return Ok(None);
        };
        let (laws, mut pairs) = (setting.laws(&state), Vec::new());
        let scales =
            Vec::from_iter((0..sweep.sites.len()).map(|i| setting.sited(&laws, &sweep).scale(i)));
        self.propagation.posterior.pairs(&mut |i, j, covariance| {
            let correlation = covariance.abs() * scales[i] * scales[j];
            pairs.extend((correlation > RELATED).then_some((correlation, i as u32, j as u32)));
        })?;
        Ok(Some(clusters(pairs, scales.len())))
    }

    fn examine(
        &mut self,
        x: &[f64],
        members: &[Vec<usize>],
        nesting: &Nesting,
    ) -> Result<Option<Examined<'m>>> {
        let Some(solution) = self.solved(x)? else { return Ok(None) };
        let (laws, posterior) =
            (solution.setting.laws(&solution.state), &mut self.propagation.posterior);
        let sited = solution.setting.sited(&laws, &solution.sweep);
        let (places, mut within) = (places(members, sited.sites.len()), Vec::new());
        let variances = |members: &Vec<usize>| {
            let variance =
                |a: usize, b| f64::from(a == b) * sited.sites[members[a]].posterior.variance;
            Small::from_fn(members.len(), members.len(), variance)
        };
        let mut covariances = Vec::from_iter(members.iter().map(variances));
        let mut keep = |i: usize, j: usize, covariance: f64| {
            if let Some(((cluster, a), (_, b))) =
                places[i].zip(places[j]).filter(|(a, b)| a.0 == b.0)
            {
                (covariances[cluster][(a, b)], covariances[cluster][(b, a)]) =
                    (covariance, covariance);
                within.push((i, j, covariance));
            }
        };
        let mut omitted = posterior.omitted_share;
        if omitted > 0.0 {
            let mut pairs = |visit: &mut dyn FnMut(usize, usize, f64)| {
                posterior.pairs(&mut |i, j, covariance| {
                    keep(i, j, covariance);
                    visit(i, j, covariance);
                })
            };
            omitted *= correction(sited, &self.model.nesting, &mut pairs)?.1;
        } else {
            posterior.pairs(&mut keep)?;
        }
        let (terms, _) = correction(sited, nesting, &mut |visit| {
            within.iter().for_each(|&(i, j, covariance)| visit(i, j, covariance));
            Ok(())
        })?;
        let corrections =
            members.iter().map(|members| members.iter().map(|&i| terms.values[i]).sum()).collect();
        let clusters = members.iter().cloned().zip(covariances).map(Cluster::new).collect();
        Ok(Some(Examined { solution, clusters, corrections, omitted, weights: Vec::new() }))
    }
}

/// Each record's cluster, and its position there.
fn places(members: &[Vec<usize>], records: usize) -> Vec<Option<(usize, usize)>> {
    let mut places = vec![None; records];
    for (cluster, members) in members.iter().enumerate() {
        members.iter().enumerate().for_each(|(position, &i)| places[i] = Some((cluster, position)));
    }
    places
}

/// By how much the error at a point exceeds that at the first, and the standard error of that.
/// `copies` has every cluster, of which only the first have been sampled.
fn difference(first: &Examined, other: &Examined, copies: &[f64]) -> [f64; 2] {
    let sampled = first.weights.len();
    let [errors, noises] = [0, 1].map(|part| {
        Vec::from_iter(
            (0..sampled).map(|k| copies[k] * (other.error(k)[part] - first.error(k)[part])),
        )
    });
    let scale = copies.len() as f64 / sampled.max(1) as f64;
    let variance = scale * (dot(&noises, &noises) + (scale - 1.0) * dot(&errors, &errors));
    [scale * errors.iter().sum::<f64>(), variance.sqrt()]
}

/// Samples until each point's difference from the first is known well enough.
fn differences(all: &mut [Examined], copies: &[f64]) -> Result<Vec<[f64; 2]>> {
    let (mut random, mut work) = (Random::new(1), FIRST_RECORDS);
    let sizes = Vec::from_iter(all[0].clusters.iter().map(Cluster::size));
    let (mut done, mut next) = (0, 0);
    loop {
        while done < work && !sizes.is_empty() || next > sizes.len() && next % sizes.len() > 0 {
            watch::checkpoint()?;
            let cluster = next % sizes.len();
            let draws = [(); 2].map(|()| Draws::new(sizes[cluster], &mut random));
            for Examined { solution, clusters, weights, .. } in all.iter_mut() {
                let laws = solution.setting.laws(&solution.state);
                let sited = solution.setting.sited(&laws, &solution.sweep);
                weights.resize_with(weights.len().max(cluster + 1), Default::default);
                for (half, draws) in weights[cluster].iter_mut().zip(&draws) {
                    half.extend(clusters[cluster].log_weights(sited, draws));
                }
            }
            (done, next) = (done + sizes[cluster], next + 1);
        }
        let found = Vec::from_iter(all[1..].iter().map(|other| difference(&all[0], other, copies)));
        let is_open = |&[error, noise]: &[f64; 2]| noise > ENOUGH[0].max(ENOUGH[1] * error.abs());
        work = 2 * done;
        if !found.iter().any(is_open) || 2 * DRAWS * work > MOST_DRAWN {
            return Ok(found);
        }
    }
}

impl Latent<'_> {
    /// For each point after the first, about how far its log-likelihood is off beside the first's.
    pub fn errors(&self, points: &[Vec<f64>]) -> Result<Vec<f64>> {
        let mean = |j: usize| points.iter().map(|x| x[j]).sum::<f64>() / points.len() as f64;
        let mut errors =
            self.errors_within(points, &Vec::from_iter((0..points[0].len()).map(mean)))?;
        if errors.iter().any(|&error| error > DOUBTFUL) {
            for (error, other) in errors.iter_mut().zip(self.errors_within(points, &points[0])?) {
                *error = if other > *error { other } else { *error };
            }
        }
        Ok(errors)
    }

    /// The same, within the clusters that the records form at `centre`.
    fn errors_within(&self, points: &[Vec<f64>], centre: &[f64]) -> Result<Vec<f64>> {
        let (mut evaluator, unknown) =
            (LatentEvaluator::new(self, &self.design), vec![f64::NAN; points.len() - 1]);
        let Some(members) = evaluator.clusters(centre)? else {
            return Ok(unknown);
        };
        let parts = Vec::from_iter(
            places(&members, self.records.count()).into_iter().map(|place| Some(place?.0)),
        );
        let nesting = Nesting::new(&Vec::from_iter(
            self.groupings.iter().map(|all| Grouping::within(all, &parts)),
        ));
        let (mut all, mut is_known) = (Vec::new(), Vec::new());
        for x in points {
            let examined = evaluator.examine(x, &members, &nesting)?;
            is_known.push(examined.is_some());
            all.extend(examined);
        }
        if !is_known[0] {
            return Ok(unknown);
        }
        let copies = Vec::from_iter(members.iter().map(|members| self.records.copies[members[0]]));
        let found = differences(&mut all, &copies)?;
        let mut errors = found.into_iter().zip(&all[1..]).map(|([error, noise], examined)| {
            error.abs() + (noise - ENOUGH[0]).max(0.0) + (examined.omitted - all[0].omitted).abs()
        });
        let each = |&is_known: &bool| is_known.then(|| errors.next()).flatten().unwrap_or(f64::NAN);
        Ok(is_known[1..].iter().map(each).collect())
    }
}

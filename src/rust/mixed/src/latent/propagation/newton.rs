//! Newton's step in the *coefficients*: the fixed effects, then the thresholds after the first.

use super::design::Design;
use super::law::{Edges, Tilted};
use super::posterior::Posterior;
use super::site::{Site, Sited, Sweep};
use super::state::State;
use super::sweeps::Setting;
use crate::algebra::cholesky;
use crate::algebra::sparse::Sparse;
use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place, solve_upper_triangular_in_place,
};
use faer::{Mat, Par};
use proflik_model::{watch, Result};

/// No step moves a predictor further than this, in standard deviations of its trait.
const LONGEST_STEP: f64 = 1.5;
/// Nor does it take more than this share of the gap between two thresholds.
const GAP_TAKEN: f64 = 0.7;
/// A record whose site has less precision is as good as certain.
const CERTAIN: f64 = 1e-3;

pub struct NewtonStep {
    pub coefficients: Vec<f64>,
    /// The step in standard errors, before any cut.
    pub standardised: Vec<f64>,
    /// The furthest that it would move a predictor.
    pub longest: f64,
    /// With ordinal traits, the change in each predictor that acts as the thresholds' does.
    pub shifts: Vec<f64>,
}

/// What the free thresholds do to the records.
struct Thresholds {
    /// Of the ordinal records.
    edges: Vec<(usize, Edges)>,
    /// Records by thresholds.
    shifts: Sparse,
}

impl Thresholds {
    fn new(sited: Sited) -> Option<Self> {
        let count = Some(sited.records.thresholds()).filter(|&count| count > 0)?;
        let mut edges = Vec::new();
        let shifts = Sparse::build(count, sited.sites.len(), |i, column| {
            let (law, outcome, site) = sited.at(i);
            if !law.thresholds.is_empty() {
                let found = law.edges(outcome, site.cavity, site.tilted.log);
                column.add_all(law.sides(outcome).map(|(side, k)| (k, found.shifts[side])));
                edges.push((i, found));
            }
        });
        Some(Self { edges, shifts: shifts.transpose() })
    }
}

/// The slopes along the coefficients.
pub struct Score {
    slopes: Vec<f64>,
    thresholds: Option<Thresholds>,
}

impl Score {
    /// With new `pulls` of the sites, part of which the random effects take up.
    pub fn new(
        setting: &Setting,
        state: &State,
        sweep: &Sweep,
        pulls: &[f64],
        posterior: &Posterior,
    ) -> Self {
        let (laws, design) = (setting.laws(state), setting.design);
        let (sited, sites, copies) =
            (setting.sited(&laws, sweep), &sweep.sites, &setting.records.copies);
        let changes = pulls.iter().zip(sites).map(|(new, site)| new - site.pull);
        let mut left = sited.unabsorbed(changes.collect(), posterior);
        (0..left.len()).for_each(|i| left[i] += copies[i] * sites[i].pull);
        sweep.probands.iter().for_each(|(i, alone)| left[*i] -= copies[*i] * alone.slopes[0]);
        let (mut slopes, thresholds) = (design.x.transpose_times(&left), Thresholds::new(sited));
        for ((slope, precision), effect) in
            slopes.iter_mut().zip(&design.ridge).zip(state.effects())
        {
            *slope -= precision * effect;
        }
        if let Some(Thresholds { edges, shifts }) = &thresholds {
            (0..left.len()).for_each(|i| left[i] -= copies[i] * sites[i].tilted.slopes[0]);
            slopes.extend(shifts.transpose_times(&left));
            for (i, edges) in edges {
                let (law, outcome, _) = sited.at(*i);
                for (side, k) in law.sides(outcome) {
                    slopes[design.x.width() + k] += copies[*i] * edges.slopes[side];
                }
            }
        }
        Self { slopes, thresholds }
    }
}

/// The coefficients' information, with the sites held.
pub struct Newton {
    factor: Mat<f64>,
    pub log_det: f64,
}

impl Newton {
    pub fn new(
        design: &Design,
        sited: Sited,
        probands: &[(usize, Tilted)],
        posterior: &Posterior,
    ) -> Result<Option<Self>> {
        let (thresholds, effects) = (Thresholds::new(sited), design.x.width());
        let (size, copies) = (effects + sited.records.thresholds(), &sited.records.copies);
        let designs = || [&design.x].into_iter().chain(thresholds.iter().map(|all| &all.shifts));
        let mut information = Mat::zeros(size, size);
        let columns = designs().flat_map(|design| (0..design.width()).map(|j| design.column(j)));
        for (j, column) in columns.enumerate() {
            watch::checkpoint()?;
            let mut weighted = vec![0.0; copies.len()];
            column.for_each(|(i, value)| weighted[i] = sited.sites[i].precision * value);
            let weighted = sited.unabsorbed(weighted, posterior);
            let products =
                Vec::from_iter(designs().flat_map(|design| design.transpose_times(&weighted)));
            information.col_as_slice_mut(j).copy_from_slice(&products);
            information[(j, j)] += design.ridge.get(j).unwrap_or(&0.0);
        }
        for (i, edges) in thresholds.iter().flat_map(|all| &all.edges) {
            let (law, outcome, _) = sited.at(*i);
            for ((_, a), (_, b)) in
                law.sides(outcome).flat_map(|a| law.sides(outcome).map(move |b| (a, b)))
            {
                let sign = if a == b { 1.0 } else { -1.0 };
                information[(effects + a, effects + b)] += sign * copies[*i] * edges.information;
            }
        }
        let mut conditional = information.clone();
        for (i, alone) in probands {
            let row = || design.rows.column(*i);
            for ((a, first), (b, second)) in row().flat_map(|a| row().map(move |b| (a, b))) {
                conditional[(a, b)] += copies[*i] * alone.slopes[1] * first * second;
            }
        }
        // Far from the maximum, the likelihood given the probands need not be concave.
        Ok(Self::of(conditional).or_else(|| Self::of(information)))
    }

    fn of(mut factor: Mat<f64>) -> Option<Self> {
        cholesky(factor.as_mut(), Par::Seq).map(|log_det| Self { factor, log_det })
    }

    /// A vector whose squared length is the variance of this weighted sum of the coefficients.
    pub fn standardise(&self, weights: &[f64]) -> Vec<f64> {
        let mut side = Mat::from_fn(weights.len(), 1, |i, _| weights[i]);
        solve_lower_triangular_in_place(self.factor.as_ref(), side.as_mut(), Par::Seq);
        side.col_as_slice(0).to_vec()
    }

    /// The coefficients' covariance times a vector that has been standardised.
    pub fn finish(&self, standardised: &[f64]) -> Vec<f64> {
        let mut side = Mat::from_fn(standardised.len(), 1, |i, _| standardised[i]);
        solve_upper_triangular_in_place(self.factor.transpose(), side.as_mut(), Par::Seq);
        side.col_as_slice(0).to_vec()
    }

    pub fn step(
        &self,
        design: &Design,
        sited: Sited,
        Score { slopes, thresholds }: Score,
    ) -> NewtonStep {
        let (standardised, effects) = (self.standardise(&slopes), design.x.width());
        let mut coefficients = self.finish(&standardised);
        let moves = design.x.times(&coefficients[..effects]);
        // A record that is already certain may become more so, as beside a covariate that separates.
        let matters = |(by, site): &(f64, &Site)| {
            site.precision > CERTAIN || by * site.tilted.slopes[0] < 0.0
        };
        let longest = moves
            .into_iter()
            .zip(sited.sites)
            .filter(matters)
            .fold(0.0, |most, (by, _)| by.abs().max(most));
        let mut excess = f64::max(longest / LONGEST_STEP, 1.0);
        for law in sited.laws {
            let mut below = (0.0, 0.0);
            for (&at, &by) in
                law.thresholds.iter().zip(&coefficients[effects + law.first_threshold..])
            {
                excess = excess.max((below.1 - by) / (GAP_TAKEN * (at - below.0)));
                below = (at, by);
            }
        }
        coefficients.iter_mut().for_each(|coefficient| *coefficient /= excess);
        let shifts =
            thresholds.map_or(Vec::new(), |all| all.shifts.times(&coefficients[effects..]));
        NewtonStep { coefficients, standardised, longest, shifts }
    }
}

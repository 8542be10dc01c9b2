//! Newton's step in the *coefficients*: the fixed effects, then the thresholds after the first.

use super::outcome::{sides, Edges, Law};
use super::posterior::Posterior;
use super::records::Records;
use super::site::Sweep;
use crate::algebra::cholesky;
use crate::algebra::sparse::Sparse;
use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place, solve_upper_triangular_in_place,
};
use faer::{Mat, Par};
use proflik_model::{watch, Result};

/// No step moves a predictor further than this, in standard deviations of the liability or in the
/// log of a mean.
const LONGEST_STEP: f64 = 1.5;
/// Nor does it take more than this share of the gap between two thresholds.
const GAP_TAKEN: f64 = 0.7;

pub struct NewtonStep {
    pub coefficients: Vec<f64>,
    /// The step in standard errors, before any cut.
    pub standardised: Vec<f64>,
    /// For an ordinal trait, the change in each predictor that acts as the thresholds' does.
    pub shifts: Vec<f64>,
}

/// What the free thresholds do to the records.
struct Thresholds {
    edges: Vec<Edges>,
    /// Records by thresholds.
    shifts: Sparse,
}

impl Thresholds {
    fn new(records: &Records, law: Law, sweep: &Sweep) -> Option<Self> {
        let count = Some(law.thresholds.len()).filter(|&count| count > 0)?;
        let observed = records.outcomes.iter().zip(&sweep.sites);
        let edges =
            Vec::from_iter(observed.map(|(y, site)| law.edges(y, site.cavity, site.tilted.log)));
        let shifts = Sparse::build(count, edges.len(), |i, column| {
            let sides = sides(records.outcomes[i].value, count);
            column.add_all(sides.map(|(side, k)| (k, edges[i].shifts[side])));
        });
        Some(Self { edges, shifts: shifts.transpose() })
    }
}

/// The Cholesky factor of the coefficients' information, with the sites held.
pub struct Newton(Mat<f64>);

impl Newton {
    pub fn new(
        records: &Records,
        law: Law,
        sweep: &Sweep,
        posterior: &Posterior,
    ) -> Result<Option<Self>> {
        let (thresholds, effects) = (Thresholds::new(records, law, sweep), records.x.width());
        let size = effects + law.thresholds.len();
        let designs = || {
            std::iter::once(&records.x)
                .chain(thresholds.iter().map(|thresholds| &thresholds.shifts))
        };
        let mut information = Mat::zeros(size, size);
        let columns = designs().flat_map(|design| (0..design.width()).map(|j| design.column(j)));
        for (j, column) in columns.enumerate() {
            watch::checkpoint()?;
            let mut weighted = vec![0.0; records.count()];
            column.for_each(|(i, value)| weighted[i] = sweep.sites[i].precision * value);
            for (i, absorbed) in posterior.times(&weighted).into_iter().enumerate() {
                weighted[i] =
                    records.copies[i] * (weighted[i] - sweep.sites[i].precision * absorbed);
            }
            let products = designs().flat_map(|design| design.transpose_times(&weighted));
            information
                .col_as_slice_mut(j)
                .iter_mut()
                .zip(products)
                .for_each(|(to, product)| *to = product);
        }
        for (i, edges) in
            thresholds.iter().flat_map(|thresholds| thresholds.edges.iter().enumerate())
        {
            let record_sides = sides(records.outcomes[i].value, law.thresholds.len());
            for ((_, a), (_, b)) in
                record_sides.clone().flat_map(|a| record_sides.clone().map(move |b| (a, b)))
            {
                let sign = if a == b { 1.0 } else { -1.0 };
                information[(effects + a, effects + b)] +=
                    sign * records.copies[i] * edges.information;
            }
        }
        let mut conditional = information.clone();
        for (i, alone) in &sweep.probands {
            let row = || records.rows.column(*i);
            for ((a, first), (b, second)) in row().flat_map(|a| row().map(move |b| (a, b))) {
                conditional[(a, b)] += records.copies[*i] * alone.slopes[1] * first * second;
            }
        }
        // Far from the maximum, the likelihood given the probands need not be concave.
        let factor =
            |mut matrix: Mat<f64>| cholesky(matrix.as_mut(), Par::Seq).map(|_| Self(matrix));
        Ok(factor(conditional).or_else(|| factor(information)))
    }

    /// A vector whose squared length is the variance of this weighted sum of the coefficients.
    pub fn standardise(&self, weights: &[f64]) -> Vec<f64> {
        let mut side = Mat::from_fn(weights.len(), 1, |i, _| weights[i]);
        solve_lower_triangular_in_place(self.0.as_ref(), side.as_mut(), Par::Seq);
        side.col_as_slice(0).to_vec()
    }

    /// The coefficients' covariance times a vector that has been standardised.
    pub fn finish(&self, standardised: &[f64]) -> Vec<f64> {
        let mut side = Mat::from_fn(standardised.len(), 1, |i, _| standardised[i]);
        solve_upper_triangular_in_place(self.0.transpose(), side.as_mut(), Par::Seq);
        side.col_as_slice(0).to_vec()
    }

    /// The step that goes with new `pulls` of the sites, part of which the random effects take up.
    pub fn step(
        &self,
        records: &Records,
        law: Law,
        sweep: &Sweep,
        pulls: &[f64],
        posterior: &Posterior,
    ) -> NewtonStep {
        let (sites, copies) = (&sweep.sites, &records.copies);
        let changes = Vec::from_iter(pulls.iter().zip(sites).map(|(new, site)| new - site.pull));
        let mut left = posterior.times(&changes);
        for (i, entry) in left.iter_mut().enumerate() {
            *entry = copies[i] * (pulls[i] - sites[i].precision * *entry);
        }
        sweep.probands.iter().for_each(|(i, alone)| left[*i] -= copies[*i] * alone.slopes[0]);
        let (mut score, effects) = (records.x.transpose_times(&left), records.x.width());
        let thresholds = Thresholds::new(records, law, sweep);
        if let Some(Thresholds { edges, shifts }) = &thresholds {
            (0..left.len()).for_each(|i| left[i] -= copies[i] * sites[i].tilted.slopes[0]);
            score.extend(shifts.transpose_times(&left));
            for (i, record_edges) in edges.iter().enumerate() {
                for (side, k) in sides(records.outcomes[i].value, law.thresholds.len()) {
                    score[effects + k] += copies[i] * record_edges.slopes[side];
                }
            }
        }
        let standardised = self.standardise(&score);
        let mut coefficients = self.finish(&standardised);
        let moves = records.x.times(&coefficients[..effects]);
        let mut excess =
            moves.iter().fold(1.0, |most, change| f64::max(most, change.abs() / LONGEST_STEP));
        let mut below = (0.0, 0.0);
        for (&at, &by) in law.thresholds.iter().zip(&coefficients[effects..]) {
            excess = excess.max((below.1 - by) / (GAP_TAKEN * (at - below.0)));
            below = (at, by);
        }
        coefficients.iter_mut().for_each(|coefficient| *coefficient /= excess);
        let shifts = thresholds
            .map_or(Vec::new(), |thresholds| thresholds.shifts.times(&coefficients[effects..]));
        NewtonStep { coefficients, standardised, shifts }
    }
}

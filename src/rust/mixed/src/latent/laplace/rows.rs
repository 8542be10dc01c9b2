//! Each row's log-likelihood as a function of its predictors.

use crate::latent::density::{
    between, binomial, failure, log_factorial, log_ways, negative_binomial, poisson, success,
    LogTerms,
};
use crate::spec::family::{Link, Predictor, Rows};
use std::collections::HashMap;

/// In a central difference of this step, rounding and truncation are both about 1e-10.
const STEP: f64 = 1e-5;

/// A row's predictors, or derivatives along them: the mean's, the size's and the zeros'. A category
/// has its lower and its upper threshold in the last two places.
pub type Triple = [f64; 3];
pub const MEAN: usize = 0;
pub const SIZE: usize = 1;
pub const ZERO: usize = 2;

/// All are multiplied by the row's weight.
#[derive(Clone, Copy, Default)]
pub struct Row {
    pub log: f64,
    pub slopes: Triple,
    /// Minus the second derivative along the mean's predictor.
    pub bend: f64,
    /// What stands for that in the determinant.
    pub information: f64,
}

impl<'a> Rows<'a> {
    /// The predictors that the model has, each with its place in a `Triple`.
    pub(super) fn predictors(&self) -> impl Iterator<Item = (usize, &Predictor<'a>)> {
        let all = match self.thresholds.as_deref() {
            Some([lower, upper]) => [Some(&self.mean), Some(lower), Some(upper)],
            None => [Some(&self.mean), self.size.as_ref(), self.zero.as_ref()],
        };
        all.into_iter().enumerate().filter_map(|(place, predictor)| Some((place, predictor?)))
    }

    /// Each row's predictors without its random effects.
    pub(super) fn fixed_parts(&self, x: &[f64]) -> Vec<Triple> {
        let mut all = vec![[0.0; 3]; self.weights.len()];
        for (place, Predictor { design, columns, offsets }) in self.predictors() {
            all.iter_mut().zip(*offsets).for_each(|(row, &offset)| row[place] = offset);
            for (column, &index) in design.chunks(offsets.len()).zip(columns) {
                let coefficient =
                    if self.logged.contains(&index) { x[index].ln() } else { x[index] };
                all.iter_mut()
                    .zip(column.iter())
                    .for_each(|(row, z)| row[place] += coefficient * z);
            }
        }
        all
    }

    /// The terms that the random effects do not touch, and each row's slope of them along its size.
    pub(super) fn constants(&self, y: &[f64], fixed: &[Triple]) -> (f64, Vec<f64>) {
        let (mut total, mut slopes, mut known) =
            (self.constant, vec![0.0; y.len()], HashMap::new());
        for (i, &count) in
            y.iter().enumerate().filter(|&(_, &count)| self.link == Link::Log && count > 0.0)
        {
            let (log, slope) =
                *known.entry([count, fixed[i][SIZE]].map(f64::to_bits)).or_insert_with(|| {
                    let ways = if self.size.is_some() {
                        log_ways(count, fixed[i][SIZE].exp())
                    } else {
                        (0.0, 0.0)
                    };
                    (ways.0 - log_factorial(count), ways.1)
                });
            total += self.weights[i] * log;
            slopes[i] = self.weights[i] * slope;
        }
        (total, slopes)
    }

    pub(super) fn at(&self, record: usize, y: f64, at: Triple) -> Row {
        let weight = self.weights[record];
        if weight == 0.0 {
            return Row::default();
        }
        let (LogTerms { log, slope, bend }, [second, third]) = match self.link {
            link if self.thresholds.is_some() => category(link, at),
            Link::Log if self.size.is_some() => {
                let (terms, along_size) = negative_binomial(y, at[MEAN], at[SIZE]);
                (terms, [along_size, 0.0])
            }
            Link::Log => (poisson(y, at[MEAN]), [0.0; 2]),
            link => (binomial(link, y, 1.0 - y, at[MEAN]), [0.0; 2]),
        };
        let mut row = Row { log, slopes: [slope, second, third], bend, information: bend };
        if self.zero.is_some() {
            row = with_extra_zeros(row, y == 0.0, at[ZERO]);
        } else if self.has_other_information() {
            row.information = match self.link {
                Link::Log => (at[SIZE] + success(Link::Logit, at[MEAN] - at[SIZE]).log).exp(),
                link => -success(link, at[MEAN]).slope * failure(link, at[MEAN]).slope,
            };
        }
        let [log, bend, information] =
            [row.log, row.bend, row.information].map(|value| weight * value);
        Row { log, slopes: row.slopes.map(|slope| weight * slope), bend, information }
    }

    /// Whether rows with negative bends can flatten a mode.
    pub(super) fn may_flatten(&self) -> bool {
        self.zero.is_some() || self.thresholds.is_some() && self.link == Link::Cauchit
    }

    /// Under a canonical link the expected information is the observed.
    pub(super) fn has_other_information(&self) -> bool {
        self.expected && (self.size.is_some() || !matches!(self.link, Link::Logit | Link::Log))
    }

    /// The derivatives of a row's slope along the mean, and of its information, along one predictor.
    pub(super) fn changes(&self, record: usize, y: f64, at: Triple, place: usize) -> (f64, f64) {
        let [above, below] = [STEP, -STEP].map(|step| {
            let mut moved = at;
            moved[place] += step;
            self.at(record, y, moved)
        });
        let rate = |change: f64| change / (2.0 * STEP);
        (rate(above.slopes[MEAN] - below.slopes[MEAN]), rate(above.information - below.information))
    }
}

/// The thresholds are measured from the mean's predictor.
fn category(link: Link, [mean, lower, upper]: Triple) -> (LogTerms, [f64; 2]) {
    let (terms, along_thresholds) = between(link, [lower - mean, upper - mean]);
    (LogTerms { slope: -terms.slope, ..terms }, along_thresholds)
}

fn with_extra_zeros(counted: Row, is_zero: bool, log_odds: f64) -> Row {
    let (extra, ordinary) = (success(Link::Logit, log_odds), failure(Link::Logit, log_odds));
    let [slope, along_size, _] = counted.slopes;
    if !is_zero {
        return Row {
            log: counted.log + ordinary.log,
            slopes: [slope, along_size, ordinary.slope],
            ..counted
        };
    }
    let is_extra = success(Link::Logit, log_odds - counted.log);
    // A part without a share has no say, though its slope may be infinite.
    let (share, log) = (is_extra.slope, extra.log - is_extra.log);
    let shared = |value: f64| if share > 0.0 { share * value } else { 0.0 };
    let bend = shared(counted.bend - (1.0 - share) * slope * slope);
    Row {
        log,
        slopes: [shared(slope), shared(along_size), extra.slope - share],
        bend,
        information: bend,
    }
}

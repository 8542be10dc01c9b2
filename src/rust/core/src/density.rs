//! The densities of models of observations, as functions of their arguments.

use proflik_model::{Expansion, Result};
use std::f64::consts::TAU;

/// A density is differenced over this share of each argument's spread, and over at least the second
/// share of its size, so that rounding does not swallow the step.
const STEP_SHARES: (f64, f64) = (1e-2, 1e-10);

/// Gives the log density of each row.
pub type RowFunction = Box<dyn FnMut(&[f64]) -> Result<Vec<f64>>>;

pub enum Density {
    /// The arguments are the mean and the standard deviation.
    Normal { y: Vec<f64> },
    /// The one argument is a weighted residual, whose variance is fitted.
    Residuals { log_weights: f64 },
    /// Any other, in which a row's density depends only on that row's arguments.
    Rows { rows: usize, function: RowFunction },
}

impl Density {
    pub fn loglik(&mut self, arguments: &[f64]) -> Result<f64> {
        Ok(match self {
            Self::Normal { y } => {
                // Most models have one standard deviation, whose logarithm is then taken once.
                let (mut last, mut log_sd) = (1.0, 0.0);
                let density = |(miss, sd): (f64, f64)| {
                    if sd != last {
                        (last, log_sd) = (sd, sd.ln());
                    }
                    normal_log_density(miss, sd, log_sd)
                };
                normal_rows(y, arguments).map(density).sum()
            }
            Self::Residuals { log_weights } => {
                let rows = arguments.len() as f64;
                (*log_weights - rows * ((TAU * mean_square(arguments)).ln() + 1.0)) / 2.0
            }
            Self::Rows { function, .. } => function(arguments)?.iter().sum(),
        })
    }

    pub fn expand(&mut self, arguments: &[f64], spreads: &[f64]) -> Result<Expansion> {
        Ok(match self {
            Self::Normal { y } => {
                let rows = || normal_rows(y, arguments);
                let in_mean = rows().map(|(miss, sd)| miss / sd / sd);
                let in_sd = rows().map(|(miss, sd)| ((miss / sd).powi(2) - 1.0) / sd);
                let weights = [1.0, 0.0, 0.0, 2.0].map(|w| rows().map(move |(_, sd)| w / sd / sd));
                let weights = weights.into_iter().flatten().collect();
                Expansion { rows: y.len(), slopes: in_mean.chain(in_sd).collect(), weights }
            }
            Self::Residuals { .. } => {
                let (rows, variance) = (arguments.len(), mean_square(arguments));
                let slopes = arguments.iter().map(|residual| -residual / variance).collect();
                Expansion { rows, slopes, weights: vec![variance.recip(); rows] }
            }
            Self::Rows { rows, function } => by_differences(function, *rows, arguments, spreads)?,
        })
    }
}

/// Each row's residual and standard deviation.
fn normal_rows<'a>(y: &'a [f64], arguments: &'a [f64]) -> impl Iterator<Item = (f64, f64)> + 'a {
    let (means, sds) = arguments.split_at(y.len());
    y.iter().zip(means).zip(sds).map(|((y, mean), &sd)| (y - mean, sd))
}

/// As R's `dnorm()`, which takes a standard deviation of 0 for a point mass.
fn normal_log_density(miss: f64, sd: f64, log_sd: f64) -> f64 {
    match (sd == 0.0, miss == 0.0) {
        (true, true) => f64::INFINITY,
        (true, false) => f64::NEG_INFINITY,
        (false, _) => -((miss / sd).powi(2) + TAU.ln()) / 2.0 - log_sd,
    }
}

fn mean_square(values: &[f64]) -> f64 {
    values.iter().map(|value| value * value).sum::<f64>() / values.len() as f64
}

/// Central differences, for all rows at once. An argument that no parameter moves is left alone.
fn by_differences(
    function: &mut RowFunction,
    rows: usize,
    arguments: &[f64],
    spreads: &[f64],
) -> Result<Expansion> {
    let columns = arguments.len() / rows;
    let positive = Vec::from_iter(arguments.chunks(rows).map(|all| all.iter().all(|&v| v > 0.0)));
    let step = |i: usize| {
        let (value, spread) = (arguments[i], spreads[i]);
        // A rate or a scale is undefined below zero, and bends over its own size.
        let spread = if positive[i / rows] { spread.min(value) } else { spread };
        let least = if spread > 0.0 { STEP_SHARES.1 * value.abs() } else { 0.0 };
        if value.is_finite() {
            (value + least.max(STEP_SHARES.0 * spread)) - value
        } else {
            0.0
        }
    };
    let steps = Vec::from_iter((0..arguments.len()).map(step));
    let centre = function(arguments)?;
    // Each row's slope and bend as the chosen arguments move together, in units of their steps.
    let mut line = |chosen: [usize; 2]| -> Result<Vec<(f64, f64)>> {
        let mut at = |sign: f64| {
            let moved = |i: usize| sign * f64::from(chosen.contains(&(i / rows))) * steps[i];
            function(&Vec::from_iter((0..steps.len()).map(|i| arguments[i] + moved(i))))
        };
        let (forth, back) = (at(1.0)?, at(-1.0)?);
        let row = |i: usize| ((forth[i] - back[i]) / 2.0, forth[i] + back[i] - 2.0 * centre[i]);
        Ok((0..rows).map(row).collect())
    };
    let along_axes = (0..columns).map(|k| line([k, k])).collect::<Result<Vec<_>>>()?;
    let per = |change: f64, step: f64| if step == 0.0 { 0.0 } else { change / step };
    let slopes =
        along_axes.iter().flatten().zip(&steps).map(|(row, &step)| per(row.0, step)).collect();
    let mut weights = vec![0.0; rows * columns * columns];
    for (j, k) in (0..columns).flat_map(|j| (0..=j).map(move |k| (j, k))) {
        let both = if j == k { None } else { Some(line([j, k])?) };
        for i in 0..rows {
            let mixed = |both: &Vec<(f64, f64)>| {
                (both[i].1 - along_axes[j][i].1 - along_axes[k][i].1) / 2.0
            };
            let bend = both.as_ref().map_or(along_axes[j][i].1, mixed);
            let weight = -per(per(bend, steps[j * rows + i]), steps[k * rows + i]);
            weights[(j * columns + k) * rows + i] = weight;
            weights[(k * columns + j) * rows + i] = weight;
        }
    }
    Ok(Expansion { rows, slopes, weights })
}

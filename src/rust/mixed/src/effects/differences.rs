//! Differences between the predictions of a term's levels, with their error variances.

use super::{SolvedModel, CHUNK};
use crate::algebra::small::Small;
use crate::algebra::{add_scaled, dot};
use crate::gaussian::GaussianBatch;
use crate::kernel::genotypes::Digits;
use crate::resources::Workers;
use proflik_model::{watch, Result};

/// For one column of a term, on one trait: the first level less each later one, then the second
/// less each later one, and so on.
pub struct Differences {
    pub trait_index: usize,
    pub column: usize,
    pub estimates: Vec<f64>,
    /// The error variances, which allow for the estimation of the fixed effects.
    pub errors: Vec<f64>,
}

/// One coefficient's predictions for some levels, and the covariance matrix of their errors.
#[derive(Clone)]
struct Joint {
    estimates: Vec<f64>,
    errors: Small,
}

impl GaussianBatch<'_> {
    /// Among these `rows` of the term's kernel, counted from 0.
    pub fn differences(
        &self,
        member: usize,
        x: &[f64],
        term: usize,
        rows: &[usize],
    ) -> Result<Vec<Differences>> {
        let (solution, mut all) = (self.solve(member, x)?, Vec::new());
        let pairs = || (0..rows.len()).flat_map(|i| (i + 1..rows.len()).map(move |j| (i, j)));
        for (index, block) in self.predicted_blocks(term) {
            let levels = Vec::from_iter(rows.iter().map(|&row| block.kernel.places[row] as usize));
            for (row, found) in solution.jointly(index, &levels)?.iter().enumerate() {
                let (Joint { estimates, errors }, (trait_index, column)) =
                    (found, block.coefficient(row));
                let error = |(i, j): (usize, usize)| {
                    (errors[(i, i)] - errors[(i, j)]) + (errors[(j, j)] - errors[(j, i)])
                };
                all.push(Differences {
                    trait_index,
                    column: self.model.covariances[index].columns[column],
                    estimates: pairs().map(|(i, j)| estimates[i] - estimates[j]).collect(),
                    errors: pairs().map(|pair| error(pair).max(0.0)).collect(),
                });
            }
        }
        Ok(all)
    }
}

impl SolvedModel<'_> {
    /// For each coefficient of a block. With the levels' covariances C with the records, the errors
    /// are the prior covariance less C'PC. C' is applied through the kernel, so that only a chunk
    /// of C is ever held.
    fn jointly(&self, block: usize, levels: &[usize]) -> Result<Vec<Joint>> {
        let (effect, covariance) = (&self.evaluator.effects()[block], &self.covariances[block]);
        let (width, count) = (covariance.nrows(), levels.len());
        let empty = Joint { estimates: vec![0.0; count], errors: Small::zeros(count, count) };
        let (mut all, at_once) = (vec![empty; width], CHUNK.div_ceil(width));
        for (index, chunk) in levels.chunks(at_once).enumerate() {
            let before = index * at_once;
            watch::progress("errors of differences", before as f64 / count as f64)?;
            let (related, mut columns) = self.with_records(block, chunk)?;
            for j in 0..columns.ncols() {
                all[j % width].estimates[before + j / width] =
                    dot(columns.col_as_slice(j), &self.projected);
            }
            self.evaluator.solver.project(&mut columns)?;
            let gathered = Vec::from_iter((0..columns.ncols()).map(|j| {
                let mut sums = vec![0.0; effect.kernel.size()];
                for (b, loading) in effect.loadings.iter().enumerate() {
                    let by_level = loading.gather(columns.col_as_slice(j));
                    add_scaled(&mut sums, covariance[(j % width, b)], &by_level);
                }
                sums
            }));
            let explained =
                effect.kernel.times_each(&gathered, Digits::Double, &Workers::new(1))?;
            for (j, explained) in explained.iter().enumerate() {
                let (row, place) = (j % width, j / width);
                for (i, &level) in levels.iter().enumerate() {
                    all[row].errors[(i, before + place)] =
                        covariance[(row, row)] * related[place][level] - explained[level];
                }
            }
        }
        Ok(all)
    }
}

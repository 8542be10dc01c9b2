//! Estimates of the fixed effects, and predictions of the random ones, at given parameters.

mod covariance;
mod cullis;
mod differences;
mod draws;
mod groups;

pub use covariance::covariance_products;
pub use differences::Differences;
pub use draws::{draw, normals_per_draw};
pub use groups::Groups;

use crate::algebra::add_scaled;
use crate::algebra::small::Small;
use crate::gaussian::evaluation::Order;
use crate::gaussian::evaluator::{Evaluator, Prepared};
use crate::gaussian::GaussianBatch;
use crate::kernel::genotypes::Digits;
use crate::resources::Workers;
use crate::solve::choice::Job;
use crate::solve::costs::{PRODUCTS_PER_PROJECTION, WORTH_OF_ERRORS};
use crate::spec::block::{rows_within, with_contained, Block};
use crate::spec::products::mixed;
use crate::spec::Model;
use faer::Mat;
use proflik_model::{watch, Error, Result};

/// Vectors projected between two checkpoints.
const CHUNK: usize = 256;
/// A slope is taken over this share of its parameter's standard error, on each side. The fixed
/// effects' covariance is nearly linear over that, and its change is well above a solver's error.
const SLOPE_STEP: f64 = 1e-3;

/// The levels whose prediction errors are wanted.
#[derive(Clone, Copy, PartialEq)]
pub enum Errors<'e> {
    None,
    /// All, unless that would take the iterative back end too long.
    All,
    /// These rows of the kernel, counted from 1.
    Of(&'e [i32]),
}

/// One trait's generalised least-squares estimates, for the columns of X that were kept.
pub struct FixedEffects {
    pub columns: Vec<usize>,
    pub estimates: Vec<f64>,
    pub variances: Vec<f64>,
}

/// The best linear unbiased predictions for all levels of one column of a term, on one trait.
pub struct Predictions {
    pub trait_index: usize,
    pub column: usize,
    pub estimates: Vec<f64>,
    /// The kernel times these gives the estimates, apart from any genetic groups.
    pub weights: Vec<f64>,
    /// The prediction error variances, which allow for the estimation of the fixed effects. NaN for
    /// those that were not computed.
    pub errors: Vec<f64>,
    /// The variances before any record is seen.
    pub variances: Vec<f64>,
}

/// How the covariance of the fixed effects depends on the parameters. Matrices are by columns.
pub struct Sensitivity {
    /// Its derivative along each parameter in turn; 0 for one that is on a bound or has no information.
    pub slopes: Vec<f64>,
    /// The parameters' average information, under REML.
    pub information: Vec<f64>,
}

pub(super) struct SolvedModel<'a> {
    pub evaluator: Evaluator<'a>,
    /// For each block, with those that lie within it.
    pub covariances: Vec<Small>,
    projected: Vec<f64>,
    pub coefficients: Vec<f64>,
}

fn singular() -> Error {
    Error::refused("numerical", "The covariance of the records is singular at these parameters.")
}

impl<'a> GaussianBatch<'a> {
    /// A model opened for its fixed effects, or for the `predictions` of the term `whole`, with
    /// their `errors` or without.
    pub(crate) fn for_estimates(
        model: Model<'a>,
        whole: Option<usize>,
        errors: bool,
    ) -> Result<Self> {
        Self::new(Model { reml: true, ..model }, whole, |batch| {
            let with_errors =
                batch.blocks.iter().filter(|block| errors && Some(block.term) == whole);
            Job::Predict(with_errors.map(|block| block.columns.len() * block.kernel.size()).sum())
        })
    }

    fn solve(&self, member: usize, x: &[f64]) -> Result<SolvedModel<'a>> {
        let mut evaluator = self.evaluator(member)?;
        let point = evaluator.solvable(&evaluator.prepared.parameters.to_point(x));
        let (projected, coefficients) = evaluator.factorise(&point)?.ok_or_else(singular)?;
        let (projected, covariances) = (projected.to_vec(), evaluator.covariances(&point));
        let covariances =
            (0..covariances.len()).map(|k| with_contained(&self.blocks, &covariances, k)).collect();
        Ok(SolvedModel { evaluator, covariances, projected, coefficients })
    }

    pub fn fixed_effects(&self, member: usize, x: &[f64]) -> Result<Vec<FixedEffects>> {
        let SolvedModel { mut evaluator, coefficients, .. } = self.solve(member, x)?;
        let prepared = evaluator.prepared.clone();
        let mut all = Vec::new();
        for part in &prepared.layout.parts {
            let (fixed, trait_columns) = (&part.fixed, part.columns.clone());
            let full: Vec<usize> = fixed.full_columns().map(|j| trait_columns.start + j).collect();
            let covariance = evaluator.solver.fixed_covariance(&full)?;
            let rows = covariance.columns.subrows(trait_columns.start, trait_columns.len());
            let given = fixed.to_given(&coefficients[trait_columns.clone()]);
            all.push(FixedEffects {
                columns: fixed.kept.clone(),
                estimates: fixed.kept.iter().map(|&j| given[j]).collect(),
                variances: fixed.given_variances(&covariance.diagonal[trait_columns], rows),
            });
        }
        Ok(all)
    }

    /// By columns, over all columns of each trait's design in turn. One that was dropped has zeros.
    pub fn fixed_covariance(&self, member: usize, x: &[f64]) -> Result<Vec<f64>> {
        let mut evaluator = self.solve(member, x)?.evaluator;
        let (prepared, rank) = (evaluator.prepared.clone(), evaluator.layout().x.width());
        self.model.resources.require(4.0 * (rank as f64).powi(2))?;
        let to_given = |basis: &[f64]| -> Vec<f64> {
            prepared
                .layout
                .parts
                .iter()
                .flat_map(|part| part.fixed.to_given(&basis[part.columns.clone()]))
                .collect()
        };
        let basis = evaluator.solver.fixed_covariance(&Vec::from_iter(0..rank))?.columns;
        let half: Vec<Vec<f64>> = (0..rank).map(|j| to_given(basis.col_as_slice(j))).collect();
        let rows = 0..self.model.designs.iter().map(|design| design.columns()).sum();
        Ok(rows
            .flat_map(|i| to_given(&Vec::from_iter(half.iter().map(|column| column[i]))))
            .collect())
    }

    /// The slopes are central differences, which unlike exact ones need no dense matrix of the
    /// records by the fixed effects.
    pub fn sensitivity(&self, member: usize, x: &[f64]) -> Result<Sensitivity> {
        let (parameters, bounds) = (self.model.parameters(), &self.model.bounds);
        let evaluation = self
            .evaluator(member)?
            .evaluate(&parameters.to_point(x), Order::Information)?
            .ok_or_else(singular)?;
        let jacobian = parameters.jacobian(x);
        let information = jacobian.tr_mul(&evaluation.slopes().products) * &jacobian * 0.5;
        let entries =
            self.model.designs.iter().map(|design| design.columns()).sum::<usize>().pow(2);
        self.model.resources.require((entries * (2 * x.len() + 4)) as f64)?;
        let mut slopes = vec![0.0; entries * x.len()];
        for (k, slope) in slopes.chunks_mut(entries.max(1)).enumerate() {
            let rooms = [x[k] - bounds.lower[k], bounds.upper[k] - x[k]];
            if rooms.iter().all(|&room| room > 0.0) && information[(k, k)] > 0.0 {
                let step = SLOPE_STEP / information[(k, k)].sqrt();
                let [down, up] = rooms.map(|room| step.min(0.5 * room));
                for change in [-down, up] {
                    let mut moved = x.to_vec();
                    moved[k] += change;
                    let weight = change.signum() / (down + up);
                    add_scaled(slope, weight, &self.fixed_covariance(member, &moved)?);
                }
            }
        }
        Ok(Sensitivity { slopes, information: information.data.into() })
    }

    /// A term's blocks, less any specific variance, which is predicted together with the factors.
    fn predicted_blocks(&self, term: usize) -> impl Iterator<Item = (usize, &Block<'a>)> {
        self.blocks.iter().enumerate().filter(move |&(index, block)| {
            block.term == term
                && self.blocks[..index].iter().all(|outer| rows_within(block, outer).is_none())
        })
    }

    pub fn predictions(
        &self,
        member: usize,
        x: &[f64],
        term: usize,
        groups: Option<Groups>,
        wanted: Errors,
    ) -> Result<Vec<Predictions>> {
        let (mut solution, mut all) = (self.solve(member, x)?, Vec::new());
        for (index, block) in self.predicted_blocks(term) {
            let errors = solution.errors(index, wanted)?;
            let (covariance, effect) =
                (&solution.covariances[index], &solution.evaluator.effects()[index]);
            let (kernel, loadings) = (&effect.kernel, effect.loadings.iter());
            let gathered =
                Vec::from_iter(loadings.map(|loading| loading.gather(&solution.projected)));
            let weights = mixed(covariance, &gathered);
            let in_given_order = |value: &dyn Fn(usize) -> f64| {
                kernel.places.iter().map(|&level| value(level as usize)).collect()
            };
            for (row, weights) in weights.iter().enumerate() {
                let estimates = kernel.times(weights.clone());
                let (trait_index, column) = block.coefficient(row);
                let variance = |j: usize| covariance[(row, row)] * kernel.diagonal[j];
                let error = |j: usize| errors[row][j].clamp(0.0, variance(j).max(0.0));
                let mut predictions = Predictions {
                    trait_index,
                    column: self.model.covariances[index].columns[column],
                    estimates: in_given_order(&|j| estimates[j]),
                    weights: in_given_order(&|j| weights[j]),
                    errors: in_given_order(&error),
                    variances: in_given_order(&variance),
                };
                if let Some(groups) =
                    groups.filter(|groups| groups.direct.contains(&(predictions.column as i32 + 1)))
                {
                    solution.add_groups(groups, (index, row), &mut predictions)?;
                }
                all.push(predictions);
            }
        }
        Ok(all)
    }
}

impl SolvedModel<'_> {
    /// For each coefficient and level: the prior variance less c'Pc, for its covariance c with the
    /// records.
    fn errors(&mut self, block: usize, wanted: Errors) -> Result<Vec<Vec<f64>>> {
        let whole = &self.evaluator.prepared.blocks[block];
        if wanted != Errors::None && whole.rank == whole.size() {
            if let Some(errors) = self.evaluator.solver.prediction_errors(block)? {
                return Ok(errors);
            }
        }
        let covariance = &self.covariances[block];
        let (effect, width) = (&self.evaluator.effects()[block], covariance.nrows());
        let (kernel, levels) = (&effect.kernel, self.levels_for(block, wanted));
        let mut errors = vec![vec![f64::NAN; kernel.size()]; width];
        let at_once = CHUNK.div_ceil(width);
        for (index, chunk) in levels.chunks(at_once).enumerate() {
            watch::progress("prediction errors", (index * at_once) as f64 / levels.len() as f64)?;
            let mut columns = self.with_records(block, chunk)?.1;
            for (j, fit) in self.evaluator.solver.project(&mut columns)?.iter().enumerate() {
                let (row, level) = (j % width, chunk[j / width]);
                errors[row][level] =
                    covariance[(row, row)] * kernel.diagonal[level] - fit.quadratic;
            }
        }
        Ok(errors)
    }

    /// The kernel's column for each level, and the covariances with the records of each level's
    /// coefficients in turn.
    fn with_records(&self, block: usize, levels: &[usize]) -> Result<(Vec<Vec<f64>>, Mat<f64>)> {
        let (layout, covariance) = (self.evaluator.layout(), &self.covariances[block]);
        let effect = &self.evaluator.effects()[block];
        let (kernel, width) = (&effect.kernel, covariance.nrows());
        let unit = |&level: &usize| (0..kernel.size()).map(|j| f64::from(j == level)).collect();
        let units = Vec::from_iter(levels.iter().map(unit));
        let mut columns = Mat::zeros(layout.size(), levels.len() * width);
        let related = kernel.times_each(&units, Digits::Double, &Workers::new(1))?;
        for (index, related) in related.iter().enumerate() {
            for (a, b) in (0..width).flat_map(|a| (0..width).map(move |b| (a, b))) {
                let scaled: Vec<f64> =
                    related.iter().map(|relationship| relationship * covariance[(a, b)]).collect();
                effect.loadings[b].spread(&scaled, columns.col_as_slice_mut(index * width + a));
            }
        }
        Ok((related, columns))
    }

    fn levels_for(&self, block: usize, wanted: Errors) -> Vec<usize> {
        let Prepared { blocks, plan, .. } = &*self.evaluator.prepared;
        let kernel = &blocks[block].kernel;
        let product = plan.clone().as_iterative().map_or(0.0, |plan| plan.product_cost());
        let projections = (blocks[block].size() * kernel.size()) as f64;
        let is_costly = product * PRODUCTS_PER_PROJECTION * projections > WORTH_OF_ERRORS;
        match wanted {
            Errors::Of(rows) => {
                rows.iter().map(|&row| kernel.places[row as usize - 1] as usize).collect()
            }
            Errors::All if !is_costly => (0..kernel.size()).collect(),
            _ => Vec::new(),
        }
    }
}

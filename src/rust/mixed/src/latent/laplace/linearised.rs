//! A nonlinear mixed model, by the likelihood of the model that is linear about the conditional
//! modes (Lindstrom and Bates 1990).
//!
//! Effects are listed term by term, and within a term by columns, each with all its levels.

use super::modes::{modes, Conditional, Effects};
use crate::algebra::small::{map_eigenvalues, scaled, Small};
use crate::covariance::Parameters;
use crate::latent::anderson::Anderson;
use crate::latent::normal::log_density;
use crate::resources::Workers;
use crate::solve::equations::EquationPlan;
use crate::solve::families::Families;
use crate::spec::block::Block;
use crate::spec::products::mixed;
use crate::spec::Model;
use proflik_model::Result;
use std::sync::Arc;

/// A correlation matrix has no extent in a direction whose eigenvalue is below this.
const NULL_EIGENVALUE: f64 = 1e-10;

/// Gives, at some effects, columns over the records: their means, their standard deviations, and the
/// means' derivatives along each column of each term.
pub type Nonlinear<'n> = &'n mut dyn FnMut(&[f64]) -> Result<Vec<f64>>;

/// One column of a random block.
struct EffectColumn {
    /// Its place among all terms' columns.
    index: usize,
    /// The places of its levels among the effects, and of each record's level.
    levels: std::ops::Range<usize>,
    of_records: Vec<usize>,
}

pub struct Linearised<'a> {
    y: Vec<f64>,
    parameters: Parameters,
    /// For each random block.
    columns: Vec<Vec<EffectColumn>>,
    /// The places of each family's effects.
    families: Vec<Vec<usize>>,
    plan: Arc<EquationPlan<'a>>,
}

impl<'a> Linearised<'a> {
    pub fn open(model: Model<'a>) -> Result<Self> {
        let (parameters, count) = (model.parameters(), model.y.nrows());
        let model = model.with_unit_residual();
        let mut blocks = Block::all(&model, None)?;
        // Any slope may come, so the equations have a place for each.
        blocks.iter_mut().flat_map(|block| &mut block.columns).for_each(|c| c.values = None);
        let (mut columns, mut before) = (Vec::new(), (0, 0));
        let random = Vec::from_iter(blocks.iter().zip(&model.covariances).take(blocks.len() - 1));
        for term in random.chunk_by(|a, b| a.0.term == b.0.term) {
            let kernel = &term[0].0.kernel;
            let column = |&column: &usize| {
                let first = before.1 + column * kernel.size();
                let level = |record| kernel.level(0, record).expect("a level for each record");
                EffectColumn {
                    index: before.0 + column,
                    levels: first..first + kernel.size(),
                    of_records: (0..count).map(|record| first + level(record)).collect(),
                }
            };
            columns
                .extend(term.iter().map(|(_, of)| Vec::from_iter(of.columns.iter().map(column))));
            let width: usize = term.iter().map(|(block, _)| block.size()).sum();
            before = (before.0 + width, before.1 + width * kernel.size());
        }
        let (found, mut family_of) = (Families::new(&blocks, count), vec![0; before.1]);
        for column in columns.iter().flatten() {
            (0..count).for_each(|record| family_of[column.of_records[record]] = found.of(record));
        }
        let mut order = Vec::from_iter(0..family_of.len());
        order.sort_by_key(|&effect| family_of[effect]);
        let families = order.chunk_by(|&a, &b| family_of[a] == family_of[b]).map(<[usize]>::to_vec);
        Ok(Self {
            y: model.y.col(0).iter().copied().collect(),
            families: families.collect(),
            plan: EquationPlan::weighted(&blocks.into(), count, model.resources)?,
            parameters,
            columns,
        })
    }

    /// The log-likelihood at `x` and the modes, which are sought from the best of some `starts`.
    /// `None` if there are none. Of the model's residual variance only `function` knows.
    pub fn loglik(
        &mut self,
        x: &[f64],
        starts: &[f64],
        function: Nonlinear,
    ) -> Result<Option<(f64, Vec<f64>)>> {
        let mut covariances = self.parameters.covariances(&self.parameters.to_point(x));
        covariances.truncate(self.columns.len());
        covariances.push(Small::identity(1, 1));
        let size = self.families.iter().map(Vec::len).sum();
        let accelerations = self.families.iter().map(|_| Anderson::default()).collect();
        let (trial, deviations, log_det) = Default::default();
        let mut search = LinearisedSearch {
            model: self,
            function,
            covariances,
            trial,
            deviations,
            log_det,
            accelerations,
        };
        let starts = starts.chunks(size).map(|values| search.nearest(values)).collect();
        let found = modes(&mut search, starts)?;
        Ok(found.map(|(effects, height)| (height - 0.5 * search.log_det, effects.values)))
    }
}

/// The search for the modes at one point.
struct LinearisedSearch<'s, 'a> {
    model: &'s mut Linearised<'a>,
    function: Nonlinear<'s>,
    /// They end with the residual's, of 1.
    covariances: Vec<Small>,
    trial: Vec<f64>,
    /// As in nlme, they are held during each step.
    deviations: Option<Vec<f64>>,
    log_det: f64,
    /// Steps overshoot where residuals are large, and converge slowly. Each family of records mends
    /// that apart, since each has its own rate.
    accelerations: Vec<Anderson>,
}

/// Most models have one standard deviation, or one for each group of records.
fn log_sum(values: &[f64]) -> f64 {
    let runs = values.chunk_by(|a, b| a == b);
    runs.map(|run| run.len() as f64 * run[0].ln()).sum()
}

impl LinearisedSearch<'_, '_> {
    /// Applies a matrix to each block's part of a vector over the effects.
    fn each_block(&self, vector: &[f64], matrix: impl Fn(&Small) -> Small) -> Vec<f64> {
        let mut product = vec![0.0; vector.len()];
        for (columns, covariance) in self.model.columns.iter().zip(&self.covariances) {
            let parts = Vec::from_iter(columns.iter().map(|c| vector[c.levels.clone()].to_vec()));
            for (column, part) in columns.iter().zip(mixed(&matrix(covariance), &parts)) {
                product[column.levels.clone()].copy_from_slice(&part);
            }
        }
        product
    }

    fn pulled(&self, pulls: Vec<f64>) -> Effects {
        Effects { values: self.each_block(&pulls, Small::clone), pulls }
    }

    /// The effects nearest to these values that the covariances allow.
    fn nearest(&self, values: &[f64]) -> Effects {
        self.pulled(self.each_block(values, |covariance| {
            let scales = covariance.diagonal().map(|variance| {
                if variance > 0.0 {
                    variance.sqrt().recip()
                } else {
                    0.0
                }
            });
            let inverse = |value: f64| if value > NULL_EIGENVALUE { value.recip() } else { 0.0 };
            scaled(&map_eigenvalues(&scaled(covariance, &scales), inverse), &scales)
        }))
    }

    fn height(&self) -> f64 {
        let (y, (means, rest)) = (&self.model.y, self.trial.split_at(self.model.y.len()));
        let deviations = self.deviations.as_deref().unwrap_or(&rest[..y.len()]);
        let records = y.iter().zip(means).zip(deviations);
        let densities = records.map(|((y, mean), deviation)| log_density((y - mean) / deviation));
        densities.sum::<f64>() - log_sum(deviations)
    }
}

impl Conditional for LinearisedSearch<'_, '_> {
    fn loglik(&mut self, values: &[f64]) -> Result<f64> {
        self.trial = (self.function)(values)?;
        Ok(self.height())
    }

    fn linearise(&mut self, at: &Effects) -> Result<Option<(f64, Effects)>> {
        let Linearised { y, columns, plan, .. } = &mut *self.model;
        let given = Vec::from_iter(self.trial.chunks(y.len()));
        self.deviations = Some(given[1].to_vec());
        let weights = Vec::from_iter(given[1].iter().map(|deviation| deviation.powi(-2)));
        let design =
            Vec::from_iter(columns.iter().flatten().map(|c| (&c.of_records, given[2 + c.index])));
        let row =
            |record: usize| design.iter().map(move |(of, slopes)| (of[record], slopes[record]));
        let entries = (0..y.len()).flat_map(row).map(|(_, slope)| slope);
        Arc::get_mut(plan).expect("no solver between steps").redesign(entries);
        let mut solver = plan.clone().weighted_solver(Workers::new(1));
        let Some(log_det) = solver.factorise_weighted(&self.covariances, &weights)? else {
            return Ok(None);
        };
        let working = Vec::from_iter((0..y.len()).map(|i| {
            let random: f64 = row(i).map(|(place, slope)| slope * at.values[place]).sum();
            weights[i] * (y[i] - given[0][i] + random)
        }));
        let mut pulls = vec![0.0; at.pulls.len()];
        for (i, fitted) in solver.times(&working).into_iter().enumerate() {
            let pull = working[i] - weights[i] * fitted;
            row(i).for_each(|(place, slope)| pulls[place] += slope * pull);
        }
        self.log_det = log_det;
        Ok(Some((self.height(), self.pulled(pulls))))
    }

    fn accelerated(&mut self, at: &Effects, target: &Effects) -> Option<Effects> {
        let step = target.plus(-1.0, at);
        let root = |covariance: &Small| map_eigenvalues(covariance, |value| value.max(0.0).sqrt());
        let (standardised, mut pulls) = (self.each_block(&step.pulls, root), target.pulls.clone());
        for (places, anderson) in self.model.families.iter().zip(&mut self.accelerations) {
            let part = |all: &[f64]| Vec::from_iter(places.iter().map(|&place| all[place]));
            let mixed = anderson.mix(part(&target.pulls), part(&standardised));
            places.iter().zip(mixed).for_each(|(&place, pull)| pulls[place] = pull);
        }
        (pulls != target.pulls).then(|| self.pulled(pulls))
    }
}

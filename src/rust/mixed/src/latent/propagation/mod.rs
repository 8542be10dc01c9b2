//! Expectation propagation, for binary, ordinal and count records, alone or beside Gaussian ones.
//!
//! The traits are laid out as one `stack`. `sweeps` replace each record by a Gaussian site, through
//! the `posterior`. `correction` adds what relatives make of the difference, and `check` measures
//! what that lacks. The `evaluator` joins them at one point, and `likelihood` shows that to the
//! profiler: through a `grid` for one variance, or a `surrogate` for several.

mod anderson;
mod check;
mod common_factor;
mod correction;
mod design;
mod estimates;
mod evaluator;
mod grid;
mod law;
mod levels;
mod likelihood;
mod margins;
mod nesting;
mod newton;
mod pairs;
mod points;
mod posterior;
mod quadrature;
mod records;
mod relatives;
mod restricted;
mod sampling;
mod scaled;
mod site;
mod stack;
mod state;
mod surrogate;
mod surrogate_terms;
mod sweeps;
#[cfg(test)]
mod tests;

pub use margins::threshold_density;

use crate::algebra::add_scaled;
use crate::algebra::fixed::Fixed;
use crate::algebra::sparse::Sparse;
use crate::covariance::Parameters;
use crate::kernel::Kernel;
use crate::resources::Resources;
use crate::solve::families::Families;
use crate::spec::block::Block;
use crate::spec::Model;
use design::Design;
use levels::Levels;
use nesting::{Grouping, Nesting};
use posterior::{Posterior, PosteriorPlan};
use proflik_model::{Batch, Bounds, Likelihood, Result};
use records::{Merged, Records};
use restricted::{FlatPrior, FLAT_VARIANCE};
use scaled::Scaled;
use stack::Stack;

pub struct Latent<'a> {
    stack: Stack,
    /// One for each of the model's covariances.
    blocks: Vec<Block<'a>>,
    plan: PosteriorPlan<'a>,
    merged: Merged,
    records: Records,
    groupings: Vec<Grouping>,
    nesting: Nesting,
    /// The least-squares coefficients of the user's columns, which are part of the records'
    /// offsets, and the variance that they leave to each trait.
    first_effects: Vec<f64>,
    first_variances: Vec<f64>,
    /// All the user's columns.
    given: Fixed,
    design: Design,
    /// The same with the coefficients that are parameters, if there are any.
    freed: Option<Design>,
    /// Their columns over the records, centred as the design's are.
    held: Sparse,
    /// Under REML: the prior, the number of factors of small levels, and their columns.
    prior: Option<FlatPrior>,
    factors: usize,
    levels: Sparse,
    parameters: Parameters,
    bounds: Bounds,
    /// A number for each observation's family.
    families: Vec<i32>,
    resources: Resources,
}

impl<'a> Latent<'a> {
    /// The model's residual has one block, and no weights.
    pub(crate) fn open(model: Model<'a>) -> Result<Self> {
        let (stack, resources) = (Stack::new(&model)?, model.resources);
        let (blocks, count) = (stack.blocks(&model)?, stack.count());
        let levels = Levels::new(&stack, model.reml, resources)?;
        let mut random = stack.random(&blocks);
        let relating = random.len();
        let next_term = |random: &[Block]| random.last().map_or(0, |last| last.term + 1);
        for factor in 0..levels.factors() {
            random.push(levels.block(factor, next_term(&random), resources)?);
        }
        let families = Families::new(&random, count);
        stack.check_probands(&families)?;

        let unit =
            Block::intercept(next_term(&random), Kernel::independent(vec![1.0; count]), true);
        let (all_blocks, rows) =
            (random.iter().cloned().chain([unit]).collect(), stack.x.transpose());
        let (plan, standing) =
            PosteriorPlan::new(&model, &all_blocks, relating, &families, |i, key| {
                let outcome = &stack.outcomes[i];
                key.extend([outcome.value, outcome.trials, stack.offsets[i]].map(f64::to_bits));
                key.extend(
                    [outcome.trait_index, stack.is_proband[i].into(), rows.rows(i).len()]
                        .map(|v| v as u64),
                );
                key.extend(rows.column(i).flat_map(|(j, value)| [j as u64, value.to_bits()]));
            })?;
        let merged = Merged::new(&standing);
        let groupings = Grouping::all(&random, &merged.kept);

        let given = Fixed::new(&stack.x, resources)?;
        let (first_effects, first_variances) = stack.least_squares(&given)?;
        let (mut offsets, proband) = (stack.offsets.clone(), merged.values(&stack.is_proband));
        add_scaled(&mut offsets, 1.0, &stack.x.times(&first_effects));
        let records = Records {
            traits: stack.traits.clone(),
            outcomes: merged.values(&stack.outcomes),
            copies: merged.copies(),
            total: count as f64,
            offsets: merged.values(&offsets),
            probands: (0..proband.len()).filter(|&i| proband[i]).collect(),
        };
        let design = |freed: &[u32]| {
            let mut columns = [&levels.others[..], freed].concat();
            columns.sort_unstable();
            let x = levels.centred(&stack.columns(&columns));
            Design::new(&stack, &merged, columns, &x, model.reml, resources)
        };
        let all_rows = |x: &Sparse| merged.rows(x, &Vec::from_iter(0..x.width() as u32));
        let prior = || {
            let of_levels = 0.5 * levels.indicators.width() as f64 * FLAT_VARIANCE.ln()
                + levels.log_jacobian(&stack, &given, resources)?;
            FlatPrior::new(&stack, &given, &blocks[..relating], of_levels)
        };
        Ok(Self {
            design: design(&[])?,
            freed: (!stack.held.is_empty()).then(|| design(&stack.held)).transpose()?,
            held: all_rows(&levels.centred(&stack.columns(&stack.held))),
            prior: model.reml.then(prior).transpose()?,
            factors: levels.factors(),
            levels: all_rows(&levels.indicators),
            nesting: Nesting::new(&groupings),
            parameters: model.parameters(),
            bounds: model.bounds,
            families: (0..count).map(|record| families.of(record) as i32 + 1).collect(),
            stack,
            blocks,
            plan,
            merged,
            records,
            groupings,
            first_effects,
            first_variances,
            given,
            resources,
        })
    }

    /// Whether the residual variance of a liability is a parameter, though only its share counts.
    fn has_free_scale(&self) -> bool {
        matches!(&self.stack.traits[..], [only] if !only.is_overdispersed)
            && !self.bounds.is_fixed(self.parameters.count() - 1)
    }

    /// What the coefficients that are parameters add to the records' offsets.
    fn held_offsets(&self, point: &Scaled) -> Vec<f64> {
        let first = |&j: &u32| {
            self.first_effects[j as usize] * point.laws[self.stack.column_traits[j as usize]].unit
        };
        let changes = point
            .held
            .iter()
            .zip(self.stack.held.iter().map(first))
            .map(|(held, first)| held - first);
        self.held.times(&Vec::from_iter(changes))
    }

    fn posterior(&self) -> Posterior<'a> {
        self.plan.posterior(self.resources.workers(self.records.count()))
    }
}

impl Batch for Latent<'_> {
    fn count(&self) -> usize {
        1
    }

    fn likelihood(&self, _: usize) -> Result<Box<dyn Likelihood + '_>> {
        Ok(Box::new(likelihood::LatentLikelihood::new(self)))
    }
}

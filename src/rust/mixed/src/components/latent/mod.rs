//! Binary, ordinal and count records, whose linear predictors follow a Gaussian mixed model.
//!
//! `propagation` replaces each record by a Gaussian site, through a `posterior` that is `dense` or
//! comes from sparse `equations`. `correction` adds what pairs of relatives make of the difference.
//! The `evaluator` joins them at one point, and `likelihood` shows that to the profiler, through a
//! `grid` where there are up to three variances.

mod anderson;
mod correction;
mod dense;
mod equations;
mod estimates;
mod evaluator;
mod fixed;
mod grid;
mod likelihood;
mod margins;
mod normal;
mod outcome;
mod posterior;
mod propagation;
mod records;
mod relatives;
mod repeats;

pub use estimates::Estimates;
pub use outcome::Link;

use super::block::Block;
use super::families::Families;
use super::kernel::Form;
use super::layout::Layout;
use super::small::Small;
use super::{Backend, Model, Parameters};
use crate::fixed::Fixed;
use crate::resources::Resources;
use crate::sparse::{places, Sparse};
use dense::{FamilyPlan, FamilyPosterior};
use equations::{EquationPlan, EquationPosterior, Loadings};
use grid::Axis;
use outcome::{Outcome, LOGISTIC_VARIANCE};
use posterior::Posterior;
use proflik_model::{Batch, Bounds, Error, Likelihood, Result};
use records::Records;
use repeats::{Grouping, Repeats};

/// Families of up to this many records are taken whole, with all their pairs.
const SMALL_FAMILY: usize = 64;
/// A product in a dense factor costs about this share of one that is gathered from a sparse one.
const DENSE_PRODUCT: f64 = 0.02;
/// With more variances than this, a grid has more nodes than the profiler has points.
const MOST_AXES: usize = 3;

/// How the model's one column of records came about.
#[derive(Clone, Copy)]
pub struct Sampling<'a> {
    pub link: Link,
    /// 2 unless the trait is ordinal. Its records are then categories, counted from 0.
    pub categories: usize,
    pub trials: &'a [f64],
    pub offsets: &'a [f64],
    /// 1 for a record on which its family's likelihood is conditional.
    pub probands: &'a [i32],
    /// How many margins end the parameters: none, or one for each threshold.
    pub margins: usize,
}

enum Plan<'a> {
    Families(Box<FamilyPlan>),
    Equations(Box<EquationPlan<'a>>),
}

pub struct Latent<'a> {
    plan: Plan<'a>,
    records: Records,
    /// The place among `records` of each of the user's.
    places: Vec<u32>,
    fixed: Fixed,
    /// For each random block, what its entries count for in a typical record's variance.
    moments: Vec<Small>,
    axes: Option<Vec<Axis>>,
    parameters: Parameters,
    bounds: Bounds,
    margins: usize,
    /// The number of each record's family.
    families: Vec<i32>,
    resources: Resources,
}

/// Each family's records, largest family first.
fn families_of(blocks: &[Block], records: usize) -> Vec<Vec<u32>> {
    let (found, mut families) = (Families::new(blocks, records), vec![Vec::new(); records]);
    (0..records).for_each(|record| families[found.of(record)].push(record as u32));
    families.retain(|own| !own.is_empty());
    families.sort_by_key(|own| std::cmp::Reverse(own.len()));
    families
}

fn check_sampling(sampling: &Sampling, y: &[f64], families: &[Vec<u32>]) -> Result<()> {
    let probands = |own: &Vec<u32>| own.iter().map(|&i| sampling.probands[i as usize]).sum::<i32>();
    if let Some(most) = families.iter().map(probands).max().filter(|&most| most > 1) {
        let message = format!(
            "{most} probands are related, through the pedigree or another random term. The \
             likelihood is conditional on one proband in each unrelated family."
        );
        return Err(Error::refused("proband", message));
    }
    let is_seen = |category: usize| y.contains(&(category as f64));
    match sampling.categories == 2 || (0..sampling.categories).all(is_seen) {
        true => Ok(()),
        false => Err(Error::refused("response", "A category of the trait has no records.")),
    }
}

fn moments(block: &Block) -> Small {
    let size = block.size();
    Small::from_fn(size, size, |a, b| match a == b {
        true => block.weight(a),
        false => block
            .contribution(&Small::from_fn(size, size, |i, j| f64::from((i, j) == (a, b))), 1)[0],
    })
}

impl<'a> Plan<'a> {
    fn new(
        model: &Model<'a>,
        blocks: Vec<Block<'a>>,
        families: &[Vec<u32>],
        describe: impl Fn(usize, &mut Vec<u64>),
    ) -> Result<Self> {
        let has_dense = blocks.iter().any(|own| matches!(own.kernel.form, Form::Dense(..)));
        // This also refuses a matrix that is indefinite.
        let loadings = Loadings::new(blocks, model.y.nrows(), model.resources)?;
        let is_dense = model.backend.map(|own| own == Backend::Dense).unwrap_or_else(|| {
            let cubes: f64 = families.iter().map(|own| (own.len() as f64).powi(3)).sum();
            has_dense
                || families[0].len() <= SMALL_FAMILY
                || DENSE_PRODUCT * cubes < loadings.products()
        });
        Ok(if is_dense {
            let (blocks, layout) = (loadings.blocks(), Layout::of(model, 0)?);
            Self::Families(Box::new(FamilyPlan::new(
                blocks,
                &layout,
                families,
                describe,
                model.resources,
            )?))
        } else {
            Self::Equations(Box::new(EquationPlan::new(loadings, model.resources)?))
        })
    }
}

impl<'a> Latent<'a> {
    /// The model has one trait, and a residual with one variance.
    pub fn open(model: Model<'a>, sampling: Sampling) -> Result<Self> {
        let (count, resources, link) = (model.y.nrows(), model.resources, sampling.link);
        let y = Vec::from_iter(model.y.col(0).iter().copied());
        let mut blocks = Block::all(&model, None)?;
        blocks.pop();
        let families = families_of(&blocks, count);
        check_sampling(&sampling, &y, &families)?;
        let mut numbers = vec![0; count];
        (1..).zip(&families).for_each(|(k, own)| own.iter().for_each(|&i| numbers[i as usize] = k));

        let (design, all) =
            (Sparse::copy_of(model.designs[0], count), Vec::from_iter(0..count as u32));
        let held = Vec::from_iter(model.coefficients.iter().map(|own| own.1 as u32));
        let fitted = Vec::from_iter((0..design.width() as u32).filter(|j| !held.contains(j)));
        let fixed = Fixed::new(&design.select(&all, count, &fitted), resources)?;
        let held = design.select(&all, count, &held);
        let mut means = vec![0.0; count];
        if link == Link::Log {
            (0..count).for_each(|i| means[i] = (y[i] + 0.5).ln() - sampling.offsets[i]);
        }

        let parameters = model.parameters();
        let is_plain = parameters.are_variances() && held.width() == 0 && blocks.len() <= MOST_AXES;
        let sizes = if link == Link::Log { &y } else { sampling.trials };
        let information = (sizes.iter().sum::<f64>() / count as f64).max(1.0);
        let axis = |own: &Block| {
            Axis::new(
                information * own.kernel.greatest_eigenvalue() / own.weight(0),
                count,
                blocks.len(),
            )
        };
        let axes = (is_plain && !(0..blocks.len()).any(|k| model.bounds.is_fixed(k)))
            .then(|| blocks.iter().map(axis).collect());
        let moments = blocks.iter().map(moments).collect();

        let (rows, grouping) = (design.transpose(), Grouping::finest(&blocks, count));
        let plan = Plan::new(&model, blocks, &families, |i, key| {
            let own = [y[i], sampling.trials[i], sampling.offsets[i], sampling.probands[i].into()];
            key.extend(own.map(f64::to_bits));
            key.push(rows.rows(i).len() as u64);
            key.extend(rows.column(i).flat_map(|(j, value)| [j as u64, value.to_bits()]));
        })?;
        let (kept, copies, standing) = match &plan {
            Plan::Families(own) => (own.kept.clone(), own.copies.clone(), own.places.clone()),
            Plan::Equations(_) => (all.clone(), vec![1.0; count], all),
        };
        let (moved, each) = (places(&kept, count), || kept.iter().map(|&i| i as usize));
        let [x, held] = [fixed.basis(), held]
            .map(|own| own.select(&moved, kept.len(), &Vec::from_iter(0..own.width() as u32)));
        let records = Records {
            link,
            outcomes: each().map(|i| Outcome::new(link, y[i], sampling.trials[i])).collect(),
            copies,
            total: count as f64,
            rows: x.transpose(),
            x,
            held,
            offsets: each().map(|i| sampling.offsets[i]).collect(),
            probands: each()
                .enumerate()
                .filter(|own| sampling.probands[own.1] > 0)
                .map(|own| own.0)
                .collect(),
            repeats: Repeats::new(&grouping, each()),
            categories: sampling.categories,
            first_effects: fixed.remove_from(&mut means),
        };
        Ok(Self {
            plan,
            records,
            places: standing,
            fixed,
            moments,
            axes,
            parameters,
            bounds: model.bounds,
            margins: sampling.margins,
            families: numbers,
            resources,
        })
    }

    /// The residual variance on the scale of the user's linear predictor.
    fn unit(&self) -> f64 {
        if self.records.link == Link::Logit {
            LOGISTIC_VARIANCE
        } else {
            1.0
        }
    }

    fn has_free_scale(&self) -> bool {
        !self.bounds.is_fixed(self.parameters.count() - 1)
    }

    fn posterior(&self) -> Box<dyn Posterior + '_> {
        let workers = self.resources.workers(self.records.count());
        match &self.plan {
            Plan::Families(plan) => Box::new(FamilyPosterior::new(plan, workers)),
            Plan::Equations(plan) => Box::new(EquationPosterior::new(plan, workers)),
        }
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

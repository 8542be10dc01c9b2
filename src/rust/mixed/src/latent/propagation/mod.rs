//! Expectation propagation, for binary, ordinal and count records.
//!
//! `sweeps` replace each record by a Gaussian site, through the `posterior`. `correction` adds what
//! pairs of relatives make of the difference. The `evaluator` joins them at one point, and
//! `likelihood` shows that to the profiler, through a `grid` where there are up to three variances.

mod common_factor;
mod correction;
mod estimates;
mod evaluator;
mod fixed;
mod grid;
mod likelihood;
mod margins;
mod outcome;
mod posterior;
mod records;
mod relatives;
mod repeats;
mod site;
mod sweeps;

pub use estimates::Estimates;

use crate::algebra::fixed::Fixed;
use crate::algebra::small::Small;
use crate::algebra::sparse::{places, Sparse};
use crate::covariance::Parameters;
use crate::resources::Resources;
use crate::solve::families::Families;
use crate::spec::block::Block;
use crate::spec::family::{Link, Sampling};
use crate::spec::Model;
use grid::GridAxis;
use outcome::{Outcome, LOGISTIC_VARIANCE};
use posterior::{Posterior, PosteriorPlan};
use proflik_model::{Batch, Bounds, Error, Likelihood, Result};
use records::Records;
use repeats::{Grouping, Repeats};
use std::sync::Arc;

/// With more variances than this, a grid has more nodes than the profiler has points.
const MOST_AXES: usize = 3;

pub struct Latent<'a> {
    plan: PosteriorPlan<'a>,
    records: Records,
    /// The place among `records` of each of the user's.
    places: Vec<u32>,
    fixed: Fixed,
    /// For each random block, what its entries count for in a typical record's variance.
    moments: Vec<Small>,
    axes: Option<Vec<GridAxis>>,
    parameters: Parameters,
    bounds: Bounds,
    margins: usize,
    /// A number for each record's family.
    families: Vec<i32>,
    resources: Resources,
}

fn check_sampling(sampling: &Sampling, y: &[f64], families: &Families) -> Result<()> {
    let mut probands = vec![0; y.len()];
    sampling
        .probands
        .iter()
        .enumerate()
        .for_each(|(record, count)| probands[families.of(record)] += count);
    if let Some(most) = probands.into_iter().max().filter(|&most| most > 1) {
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

impl<'a> Latent<'a> {
    /// The model has one trait, and a residual with one variance.
    pub(crate) fn open(model: Model<'a>, sampling: Sampling) -> Result<Self> {
        let (count, resources, link) = (model.y.nrows(), model.resources, sampling.link);
        let y = Vec::from_iter(model.y.col(0).iter().copied());
        let with_residual: Arc<[Block]> = Block::all(&model, None)?.into();
        let blocks = &with_residual[..with_residual.len() - 1];
        let families = Families::new(blocks, count);
        check_sampling(&sampling, &y, &families)?;

        let (design, all) =
            (Sparse::copy_of(model.designs[0], count), Vec::from_iter(0..count as u32));
        let held = Vec::from_iter(model.coefficients.iter().map(|&(_, column)| column as u32));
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
        let axis = |block: &Block| {
            GridAxis::new(
                information * block.kernel.greatest_eigenvalue() / block.weight(0),
                count,
                blocks.len(),
            )
        };
        let axes = (is_plain && !(0..blocks.len()).any(|k| model.bounds.is_fixed(k)))
            .then(|| blocks.iter().map(axis).collect());
        let moments = blocks.iter().map(moments).collect();

        let (rows, grouping) = (design.transpose(), Grouping::finest(blocks, count));
        let (plan, standing) = PosteriorPlan::new(&model, &with_residual, &families, |i, key| {
            let observed =
                [y[i], sampling.trials[i], sampling.offsets[i], sampling.probands[i].into()];
            key.extend(observed.map(f64::to_bits));
            key.push(rows.rows(i).len() as u64);
            key.extend(rows.column(i).flat_map(|(j, value)| [j as u64, value.to_bits()]));
        })?;
        let kept = Vec::from_iter(all.into_iter().filter(|&i| standing[i as usize] == i));
        let (moved, each) = (places(&kept, count), || kept.iter().map(|&i| i as usize));
        let [x, held] = [fixed.basis(), held].map(|matrix| {
            matrix.select(&moved, kept.len(), &Vec::from_iter(0..matrix.width() as u32))
        });
        let standing = Vec::from_iter(standing.into_iter().map(|record| moved[record as usize]));
        let mut copies = vec![0.0; kept.len()];
        standing.iter().for_each(|&place| copies[place as usize] += 1.0);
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
                .filter(|&(_, record)| sampling.probands[record] > 0)
                .map(|(place, _)| place)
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
            families: (0..count).map(|record| families.of(record) as i32 + 1).collect(),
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

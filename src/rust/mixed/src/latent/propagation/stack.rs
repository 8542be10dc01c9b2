//! The observations of all traits, laid out as the records of one: those of each trait in turn.

use super::law::Outcome;
use super::records::Trait;
use crate::algebra::sparse::Sparse;
use crate::kernel::relation::Entries;
use crate::kernel::{Kernel, Source};
use crate::solve::families::Families;
use crate::spec::block::Block;
use crate::spec::family::{Family, Link};
use crate::spec::layout::Layout;
use crate::spec::Model;
use proflik_model::{Error, Result};
use std::ops::Range;
use std::sync::Arc;

pub struct Stack {
    pub traits: Vec<Trait>,
    /// Each one's trait and record.
    pub observations: Vec<(usize, usize)>,
    pub outcomes: Vec<Outcome>,
    pub offsets: Vec<f64>,
    pub is_proband: Vec<bool>,
    /// The user's designs, as blocks of one, and the trait of each of its columns.
    pub x: Sparse,
    pub column_traits: Vec<usize>,
    /// The columns whose coefficients are parameters.
    pub held: Vec<u32>,
}

impl Stack {
    pub fn new(model: &Model) -> Result<Self> {
        let (mut traits, mut observations, mut outcomes, mut offsets, mut is_proband) =
            (Vec::<Trait>::new(), Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let (mut designs, mut column_traits) = (Vec::new(), Vec::new());
        for (index, family) in model.families.iter().enumerate() {
            let sampling =
                if let Family::Latent(sampling) = family { Some(sampling) } else { None };
            let first_threshold = traits.last().map_or(0, |before| before.thresholds.end);
            let (link, records) = (
                sampling.map_or(Link::Identity, |given| given.link),
                Layout::records_of_design(model, index),
            );
            let free_thresholds = sampling.map_or(0, |given| given.categories - 2);
            for &record in &records {
                let trials = sampling.map_or(1.0, |given| given.trials[record]);
                outcomes.push(Outcome::new(index, link, model.y[(record, index)], trials));
                offsets.push(sampling.map_or(0.0, |given| given.offsets[record]));
                is_proband.push(sampling.is_some_and(|given| given.probands[record] > 0));
                observations.push((index, record));
            }
            let is_seen =
                |category| records.iter().any(|&i| model.y[(i, index)] == category as f64);
            if free_thresholds > 0 && !(0..free_thresholds + 2).all(is_seen) {
                return Err(Error::refused("response", "A category of the trait has no records."));
            }
            traits.push(Trait {
                link,
                is_overdispersed: sampling.is_none_or(|given| given.is_overdispersed),
                thresholds: first_threshold..first_threshold + free_thresholds,
                margins: sampling.map_or(0, |given| given.margins),
            });
            designs.push(Sparse::copy_of(model.designs[index], records.len()));
            column_traits.resize(column_traits.len() + designs[index].width(), index);
        }
        let column = |&(of, column): &(usize, usize)| {
            (column_traits.partition_point(|&other| other < of) + column) as u32
        };
        let (x, held) =
            (Sparse::block_diagonal(&designs), model.coefficients.iter().map(column).collect());
        Ok(Self { traits, observations, outcomes, offsets, is_proband, x, column_traits, held })
    }

    pub fn count(&self) -> usize {
        self.outcomes.len()
    }

    /// One trait's observations.
    pub fn range(&self, trait_index: usize) -> Range<usize> {
        let first = |t: usize| self.observations.partition_point(|&(of, _)| of < t);
        first(trait_index)..first(trait_index + 1)
    }

    /// The model's blocks, with kernels over the observations. With several traits the residual
    /// has a level for each record, as a random term would.
    pub fn blocks<'a>(&self, model: &Model<'a>) -> Result<Vec<Block<'a>>> {
        if self.traits.len() == 1 {
            return Block::all(model, None);
        }
        let mut kernels = Vec::new();
        for term in &model.terms {
            let stacked = |levels: &&[i32]| self.observations.iter().map(|o| levels[o.1]).collect();
            let members: Vec<Vec<i32>> = term.members.iter().map(stacked).collect();
            let source = match term.source {
                Source::Records(_) => Source::Matrix(Entries::Identity(model.y.nrows())),
                source => source,
            };
            let members = Vec::from_iter(members.iter().map(Vec::as_slice));
            kernels.push(Arc::new(Kernel::new(source, &members, false, model.resources)?));
        }
        let blocks = model.covariances.iter();
        Ok(blocks.map(|block| Block::new(model, block, kernels[block.term].clone())).collect())
    }

    /// Those of the `blocks` that relate observations, as blocks of one trait.
    pub fn random<'a>(&self, blocks: &[Block<'a>]) -> Vec<Block<'a>> {
        match self.traits.len() {
            1 => blocks[..blocks.len() - 1].to_vec(),
            _ => blocks.iter().map(|block| block.stacked(&self.observations)).collect(),
        }
    }

    pub fn check_probands(&self, families: &Families) -> Result<()> {
        let mut counts = vec![0; self.count()];
        (0..self.count()).filter(|&i| self.is_proband[i]).for_each(|i| counts[families.of(i)] += 1);
        let Some(most) = counts.into_iter().max().filter(|&most| most > 1) else { return Ok(()) };
        let message = format!(
            "{most} probands are related, through the pedigree or another random term. The \
             likelihood is conditional on one proband in each unrelated family."
        );
        Err(Error::refused("proband", message))
    }
}

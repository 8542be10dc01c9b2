//! Sets of records that share a level, such as those of one animal, one clone or one litter.
//!
//! Their pairs would overstate what the sites leave out. But they are nearly independent given one
//! common factor, so a single integral gives that factor's whole effect. Pairs then add only what
//! the factor does not explain, which is nothing if the records share all their random effects.

use super::site::Site;
use crate::spec::block::{Block, Column};
use std::collections::HashMap;

/// Two records are a pair like any other.
const LEAST_SET: usize = 3;

/// Two records and their posterior covariance.
pub type RelatedPair = (usize, usize, f64);

/// A label for each record, which is the number of some record.
pub struct Grouping {
    labels: Vec<usize>,
    /// Whether records with one label share all their random effects.
    is_whole: bool,
}

impl Grouping {
    /// Joins the records that have the same levels and design in some columns.
    fn by<'b, 'a: 'b>(
        columns: impl Iterator<Item = (&'b Block<'a>, &'b Column)>,
        records: usize,
    ) -> Vec<usize> {
        let (mut labels, mut has_effect) = (vec![0; records], vec![false; records]);
        for (block, column) in columns {
            let mut seen = HashMap::with_capacity(records);
            for (i, label) in labels.iter_mut().enumerate() {
                let level = block.kernel.level(column.member, i).filter(|_| column.value(i) != 0.0);
                has_effect[i] |= level.is_some();
                let key = (*label, level, column.value(i).to_bits());
                *label = *seen.entry(key).or_insert(i);
            }
        }
        (0..records).map(|i| if has_effect[i] { labels[i] } else { i }).collect()
    }

    /// The grouping with the most sets: by all random effects, or else by one term's first.
    pub fn finest(blocks: &[Block], records: usize) -> Self {
        let columns = blocks.iter().flat_map(|block| block.columns.iter().map(move |c| (block, c)));
        let several = if columns.clone().count() > 1 { blocks } else { &[] };
        let parts = several.iter().map(|block| Self {
            labels: Self::by([(block, &block.columns[0])].into_iter(), records),
            is_whole: false,
        });
        let whole = Self { labels: Self::by(columns, records), is_whole: true };
        let count = |grouping: &Self| grouping.sets(0..records).len();
        parts.chain([whole]).max_by_key(count).expect("a grouping")
    }

    /// The sets among some records, which are counted in that order.
    fn sets(&self, records: impl Iterator<Item = usize>) -> Vec<Vec<usize>> {
        let mut sets = vec![Vec::new(); self.labels.len()];
        records.enumerate().for_each(|(place, i)| sets[self.labels[i]].push(place));
        sets.retain(|set| set.len() >= LEAST_SET);
        sets
    }
}

pub struct Repeats {
    pub sets: Vec<Vec<usize>>,
    pub is_whole: bool,
    /// The first record of each one's set, or itself.
    firsts: Vec<usize>,
}

impl Repeats {
    pub fn new(grouping: &Grouping, kept: impl ExactSizeIterator<Item = usize>) -> Self {
        let (mut firsts, sets) = (Vec::from_iter(0..kept.len()), grouping.sets(kept));
        sets.iter().for_each(|set| set.iter().for_each(|&i| firsts[i] = set[0]));
        Self { sets, is_whole: grouping.is_whole, firsts }
    }

    pub fn joins(&self, i: usize, j: usize) -> bool {
        self.firsts[i] == self.firsts[j]
    }

    /// Each record's loading on its set's factor, from the pairs `within` the sets.
    pub fn loadings(&self, sites: &[Site], within: &[RelatedPair]) -> Vec<f64> {
        let mut loadings = Vec::from_iter(sites.iter().map(|site| site.posterior.variance.sqrt()));
        let mut sums = vec![(0.0, 0.0); if self.is_whole { 0 } else { sites.len() }];
        for &(i, j, covariance) in within.iter().filter(|_| !self.is_whole) {
            [i, j].into_iter().for_each(|k| sums[k] = (sums[k].0 + covariance, sums[k].1 + 1.0));
        }
        let mean = |i: usize| f64::max(sums[i].0, 0.0) / f64::max(sums[i].1, 1.0);
        for set in self.sets.iter().filter(|_| !self.is_whole) {
            let common = set.iter().map(|&i| mean(i)).sum::<f64>() / set.len() as f64;
            let scale = common.max(f64::MIN_POSITIVE).sqrt();
            set.iter().for_each(|&i| loadings[i] = loadings[i].min(mean(i) / scale));
        }
        loadings
    }
}

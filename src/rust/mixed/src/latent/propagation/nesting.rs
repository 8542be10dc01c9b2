//! Sets of records that have a common factor: those of one animal, one litter, one sire or one herd.
//!
//! The sets of a coarser grouping are cut into *cells*, which finer sets have joined already. A set
//! *owns* its pairs of records that lie in different cells, so no pair has two owners.

use crate::algebra::disjoint::DisjointSets;
use crate::kernel::{Form, Kernel};
use crate::spec::block::Block;
use rustc_hash::FxHashMap;
use std::hash::Hash;

/// Two records are a pair like any other.
const LEAST_SET: usize = 3;
/// In a supplied matrix, the least relationships of first-degree and of second-degree relatives.
const DEGREES: [f64; 2] = [0.4, 0.2];
const NONE: u32 = u32::MAX;

#[derive(Clone)]
pub struct Grouping {
    /// For each record, the first with its key, or `NONE`.
    labels: Vec<u32>,
    /// Whether records with one label share all their random effects.
    is_whole: bool,
}

impl Grouping {
    fn by<K: Hash + Eq>(keys: impl Iterator<Item = Option<K>>) -> Self {
        let mut seen = FxHashMap::default();
        let label =
            |(key, i): (Option<K>, u32)| key.map_or(NONE, |key| *seen.entry(key).or_insert(i));
        Self { labels: keys.zip(0..).map(label).collect(), is_whole: false }
    }

    /// All that may make sets of the `records`, the finest first.
    pub fn all(blocks: &[Block], records: &[usize]) -> Vec<Self> {
        let mut all = vec![Self::whole(blocks, records)];
        for term in blocks.chunk_by(|a, b| a.term == b.term) {
            let (kernel, families) = (&term[0].kernel, families_of_levels(&term[0].kernel));
            for member in 0..kernel.members() {
                // The first column that acts on a record tells the traits apart, and a factor's classes.
                let key = |record: usize| {
                    let mut columns = term.iter().flat_map(|block| &block.columns);
                    let acts = columns.position(|c| c.member == member && c.value(record) != 0.0);
                    acts.zip(kernel.level(member, record))
                };
                let keys = Vec::from_iter(records.iter().map(|&record| key(record)));
                all.push(Self::by(keys.iter().copied()));
                for Self { labels, .. } in &families {
                    let family = |(acts, level): (_, usize)| {
                        Some((acts, labels[level])).filter(|key| key.1 != NONE)
                    };
                    all.push(Self::by(keys.iter().map(|key| key.and_then(family))));
                }
            }
        }
        all.sort_by_cached_key(Self::mean_size);
        all
    }

    fn whole(blocks: &[Block], records: &[usize]) -> Self {
        let mut whole = Self { labels: vec![NONE; records.len()], is_whole: true };
        for (block, column) in blocks.iter().flat_map(|b| b.columns.iter().map(move |c| (b, c))) {
            let keys = records.iter().zip(&whole.labels).map(|(&i, &label)| {
                let level = block.kernel.level(column.member, i).filter(|_| column.value(i) != 0.0);
                let effect = level.map(|level| (level, column.value(i).to_bits()));
                (effect.is_some() || label != NONE).then_some((label, effect))
            });
            whole.labels = Self::by(keys).labels;
        }
        whole
    }

    /// The same, cut where records have different `parts`.
    pub fn within(&self, parts: &[Option<usize>]) -> Self {
        let keys = self.labels.iter().zip(parts).map(|(&label, part)| part.zip(Some(label)));
        Self {
            is_whole: self.is_whole,
            ..Self::by(keys.map(|key| key.filter(|key| key.1 != NONE)))
        }
    }

    fn sets(&self) -> Vec<Vec<usize>> {
        let mut records =
            Vec::from_iter((0..self.labels.len()).filter(|&i| self.labels[i] != NONE));
        records.sort_by_key(|&i| self.labels[i]);
        let sets = records.chunk_by(|&a, &b| self.labels[a] == self.labels[b]);
        sets.filter(|set| set.len() >= LEAST_SET).map(<[usize]>::to_vec).collect()
    }

    /// Of a typical record's set. Records that share all their effects come first in any case.
    fn mean_size(&self) -> usize {
        let mut sizes = vec![0; self.labels.len()];
        self.labels.iter().filter(|&&label| label != NONE).for_each(|&i| sizes[i as usize] += 1);
        let squares: usize = sizes.iter().map(|size| size * size).sum();
        usize::from(!self.is_whole) * 1000 * squares / sizes.iter().sum::<usize>().max(1)
    }
}

/// Groupings of a kernel's levels into full sibs and into half sibs, or as near as it tells.
fn families_of_levels(kernel: &Kernel) -> Vec<Grouping> {
    let levels = || 0..kernel.size();
    match &kernel.form {
        Form::Lineage(lineage) if levels().all(|i| lineage.parents(i).count() == 0) => Vec::new(),
        Form::Lineage(lineage) => {
            let parent = |level: usize, k: usize| lineage.parents(level).nth(k);
            vec![
                Grouping::by(levels().map(|i| parent(i, 0).zip(parent(i, 1)))),
                Grouping::by(levels().map(|i| parent(i, 0))),
                Grouping::by(levels().map(|i| parent(i, 1))),
            ]
        }
        Form::Precision(given) => {
            let neighbours = |level: usize| {
                let mut rows = given.inverse.rows(level).to_vec();
                rows.retain(|&row| row as usize != level);
                rows.sort_unstable();
                Some(rows).filter(|rows| !rows.is_empty())
            };
            vec![Grouping::by(levels().map(neighbours))]
        }
        _ => Vec::from(DEGREES.map(|least| {
            let mut labels = vec![NONE; kernel.size()];
            for first in levels() {
                if labels[first] == NONE {
                    kernel.visit_column(first, |i, value| {
                        if labels[i] == NONE && value >= least * kernel.diagonal[first] {
                            labels[i] = first as u32;
                        }
                    });
                }
            }
            Grouping { labels, is_whole: false }
        })),
    }
}

pub struct Set {
    /// Cell by cell.
    pub members: Vec<usize>,
    pub cell_sizes: Vec<usize>,
    pub is_whole: bool,
}

impl Set {
    pub fn owned_pairs(&self) -> usize {
        (self.members.len().pow(2) - self.cell_sizes.iter().map(|size| size * size).sum::<usize>())
            / 2
    }
}

/// A record's place in one grouping.
#[derive(Clone, Copy)]
struct Membership {
    set: u32,
    cell: u32,
    position: u32,
}

pub struct Nesting {
    pub sets: Vec<Set>,
    /// For each grouping that has sets, and each record.
    memberships: Vec<Vec<Membership>>,
}

impl Nesting {
    pub fn new(groupings: &[Grouping]) -> Self {
        let mut nesting = Self { sets: Vec::new(), memberships: Vec::new() };
        for grouping in groupings {
            let absent = Membership { set: NONE, cell: NONE, position: NONE };
            let (mut places, before) = (vec![absent; grouping.labels.len()], nesting.sets.len());
            for members in grouping.sets() {
                let mut by_cell = Vec::from_iter(nesting.cells(&members).into_iter().zip(members));
                by_cell.sort_unstable();
                let cell_sizes =
                    Vec::from_iter(by_cell.chunk_by(|a, b| a.0 == b.0).map(<[_]>::len));
                if cell_sizes.len() > 1 {
                    let set = nesting.sets.len() as u32;
                    for (&(cell, record), position) in by_cell.iter().zip(0..) {
                        places[record] = Membership { set, cell, position };
                    }
                    let members = by_cell.into_iter().map(|(_, record)| record).collect();
                    nesting.sets.push(Set { members, cell_sizes, is_whole: grouping.is_whole });
                }
            }
            nesting.memberships.extend((nesting.sets.len() > before).then_some(places));
        }
        nesting
    }

    /// For each of some records, a number that those have in common which the sets so far connect.
    fn cells(&self, members: &[usize]) -> Vec<u32> {
        let (mut joined, mut firsts) = (DisjointSets::default(), FxHashMap::default());
        joined.add(members.len());
        for places in &self.memberships {
            for (k, &record) in members.iter().enumerate().filter(|&(_, &i)| places[i].set != NONE)
            {
                joined.join(k, *firsts.entry(places[record].set).or_insert(k));
            }
        }
        (0..members.len()).map(|k| joined.find(k) as u32).collect()
    }

    /// The set that owns a pair, and the two records' positions among its members.
    pub fn owner(&self, i: usize, j: usize) -> Option<(usize, [u32; 2])> {
        let mut both = self.memberships.iter().map(|places| (places[i], places[j]));
        let (a, b) = both.find(|(a, b)| a.set == b.set && a.set != NONE)?;
        (a.cell != b.cell).then_some((a.set as usize, [a.position, b.position]))
    }
}

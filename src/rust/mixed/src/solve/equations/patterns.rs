//! The records, grouped so that each group has one residual covariance, up to their weights.

use crate::algebra::small::Small;
use crate::spec::block::Block;
use crate::spec::layout::Layout;
use std::collections::BTreeMap;

/// A residual covariance is singular if one trait has less than this share outside the others.
const SINGULAR: f64 = 1e-13;

pub struct Pattern {
    /// The block of the residual, and its rows for the `traits` that are seen.
    pub block: usize,
    pub rows: Vec<usize>,
    pub traits: Vec<usize>,
    pub records: Vec<u32>,
}

impl Pattern {
    pub fn all(blocks: &[Block], layout: &Layout) -> Vec<Self> {
        let mut seen = vec![0u64; layout.records];
        layout.observations().for_each(|(trait_index, record)| seen[record] |= 1 << trait_index);
        let mut groups: BTreeMap<(usize, u64), Vec<u32>> = BTreeMap::new();
        for (index, block) in blocks.iter().enumerate().filter(|(_, block)| block.is_residual) {
            for record in
                (0..layout.records).filter(|&r| seen[r] > 0 && block.columns[0].value(r) != 0.0)
            {
                groups.entry((index, seen[record])).or_default().push(record as u32);
            }
        }
        let pattern = |((block, seen), records): ((usize, u64), _)| {
            let rows = blocks[block]
                .traits
                .iter()
                .enumerate()
                .filter(|(_, &trait_index)| seen >> trait_index & 1 == 1);
            let (rows, traits) = rows.map(|(row, &trait_index)| (row, trait_index)).unzip();
            Self { block, rows, traits, records }
        };
        groups.into_iter().map(pattern).collect()
    }

    /// The inverse of its covariance, with zeros for the other traits, and the log determinant over
    /// all its records.
    pub fn invert(&self, covariances: &[Small], traits: usize) -> Option<(Small, f64)> {
        let covariance = covariances[self.block].select_rows(&self.rows).select_columns(&self.rows);
        let factor = covariance.clone().cholesky()?;
        let pivots = factor.l_dirty().diagonal().map(|pivot| pivot * pivot);
        let regular =
            pivots.iter().zip(&covariance.diagonal()).all(|(pivot, all)| *pivot > SINGULAR * all);
        let chosen = Small::identity(traits, traits).select_rows(&self.traits);
        let log_det = self.records.len() as f64 * pivots.map(f64::ln).sum();
        regular.then(|| (chosen.tr_mul(&factor.solve(&chosen)), log_det))
    }
}

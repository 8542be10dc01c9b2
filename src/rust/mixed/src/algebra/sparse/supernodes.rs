//! The symbolic analysis, done once for a pattern.

use super::{places, FactorStructure, Sparse, NONE};
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::sparse::linalg::cholesky::simplicial::{
    prefactorize_symbolic_cholesky, prefactorize_symbolic_cholesky_scratch,
};
use proflik_model::{watch, Result};

impl FactorStructure {
    /// Analyses a symmetric pattern for an order of elimination, and gives each equation's column.
    /// The first `leading` equations of the order stay ahead of the rest, in supernodes of their
    /// own. `admit` hears the number of entries before any room is taken for them.
    pub fn analyse(
        graph: &Sparse,
        order: &[u32],
        leading: usize,
        admit: impl FnOnce(f64) -> Result<()>,
    ) -> Result<(Self, Vec<u32>)> {
        let size = order.len();
        let (parents, counts) = elimination_tree(&graph.select(&places(order, size), size, order));
        admit(counts.iter().map(|&count| f64::from(count)).sum())?;
        let sequence = postorder(&parents, &counts, leading);
        let order: Vec<u32> = sequence.iter().map(|&j| order[j as usize]).collect();
        let column_of = places(&order, size);
        let joins_next =
            |j: usize| j + 1 != leading && parents[sequence[j] as usize] == sequence[j + 1];
        let count = |j: usize| counts[sequence[j] as usize] as usize;

        let mut structure = Self::default();
        let (mut first_child, mut sibling) = (vec![NONE; size], vec![NONE; size]);
        let (mut seen_by, mut below) = (vec![NONE; size], Vec::new());
        while structure.size() < size {
            let first = structure.size();
            if first % 4096 == 0 {
                watch::checkpoint()?;
            }
            let (mut end, mut entries) = (first + 1, count(first));
            while end < size && joins_next(end - 1) && merges(end - first, entries, count(end)) {
                entries += count(end);
                end += 1;
            }
            below.clear();
            let mut note = |row: u32| {
                let seen = std::mem::replace(&mut seen_by[row as usize], first as u32);
                if row as usize >= end && seen != first as u32 {
                    below.push(row);
                }
            };
            for j in first..end {
                graph.rows(order[j] as usize).iter().for_each(|&i| note(column_of[i as usize]));
                let mut child = first_child[j];
                while child != NONE {
                    structure.below(structure.owner(child as usize)).iter().for_each(|&i| note(i));
                    child = sibling[child as usize];
                }
            }
            below.sort_unstable();
            structure.push(end - first, &below);
            if let Some(&parent) = below.first() {
                let last = end as u32 - 1;
                sibling[end - 1] = std::mem::replace(&mut first_child[parent as usize], last);
            }
        }
        Ok((structure.linked(), column_of))
    }
}

/// Whether a supernode with `entries` should take in a next column of `count` entries. Some
/// explicit zeros are a fair price for wider panels.
fn merges(width: usize, entries: usize, count: usize) -> bool {
    let stored = (width + 1) * count + width * (width + 1) / 2;
    let zeros = stored - entries - count;
    zeros * if width < 16 && count > 32 { 3 } else { 10 } <= stored
}

/// Each column's parent, and its number of entries in the factor.
fn elimination_tree(graph: &Sparse) -> (Vec<u32>, Vec<u32>) {
    let size = graph.width();
    let (mut parents, mut counts) = (vec![0; size], vec![0; size]);
    let scratch = prefactorize_symbolic_cholesky_scratch::<u32>(size, graph.entries());
    let mut buffer = MemBuffer::new(scratch);
    let stack = MemStack::new(&mut buffer);
    prefactorize_symbolic_cholesky::<u32>(&mut parents, &mut counts, graph.pattern(), stack);
    (parents.into_iter().map(|parent| parent.try_into().unwrap_or(NONE)).collect(), counts)
}

/// An equivalent order of the leading columns in which each follows its tallest child directly.
fn postorder(parents: &[u32], counts: &[u32], leading: usize) -> Vec<u32> {
    let parent = |j: usize| Some(parents[j] as usize).filter(|&parent| parent < leading);
    let (mut sizes, mut tallest) = (vec![1u32; leading], vec![NONE; leading]);
    for (j, parent) in (0..leading).filter_map(|j| Some((j, parent(j)?))) {
        sizes[parent] += sizes[j];
        if tallest[parent] == NONE || counts[j] >= counts[tallest[parent] as usize] {
            tallest[parent] = j as u32;
        }
    }
    // Subtrees are laid out from their roots down, each ending where the free room does.
    let mut sequence: Vec<u32> = (0..parents.len() as u32).collect();
    let (mut place, mut free) = (vec![0; leading], vec![0; leading]);
    let mut free_for_roots = leading as u32;
    for j in (0..leading).rev() {
        let take = |free: &mut u32| std::mem::replace(free, *free - sizes[j]) - 1;
        place[j] = match parent(j) {
            Some(parent) if tallest[parent] == j as u32 => place[parent] - 1,
            Some(parent) => take(&mut free[parent]),
            None => take(&mut free_for_roots),
        };
        free[j] = place[j] - sizes.get(tallest[j] as usize).unwrap_or(&0);
        sequence[place[j] as usize] = j as u32;
    }
    sequence
}

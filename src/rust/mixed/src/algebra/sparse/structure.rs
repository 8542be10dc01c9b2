//! Where the entries of a factor lie.
//!
//! A supernode is a run of columns that share their rows below the diagonal block. It is stored by
//! columns, as a dense panel with the diagonal block on top.

use super::{Sparse, NONE};
use proflik_model::{watch, Result};
use std::ops::Range;

/// Wider runs are split, which bounds the work between two checkpoints.
pub const WIDEST: usize = 256;

#[derive(Clone, Copy, Debug)]
pub struct Supernode {
    pub first: usize,
    pub width: usize,
    /// The panel's rows, the diagonal block included.
    pub height: usize,
    rows_start: usize,
    values_start: usize,
}

impl Supernode {
    pub fn values(&self) -> Range<usize> {
        self.values_start..self.values_start + self.width * self.height
    }

    /// Where one of its columns begins.
    fn offset(&self, column: usize) -> usize {
        self.values_start + (column - self.first) * self.height
    }

    /// Whether plain loops beat the set-up of a blocked kernel.
    pub fn is_small(&self) -> bool {
        self.width <= 2 || self.width * self.height * self.height <= 1500
    }

    /// Whether the work on it repays waking other threads.
    pub fn is_large(&self) -> bool {
        self.width * self.height * self.height >= 30_000_000
    }
}

#[derive(Default)]
pub struct FactorStructure {
    pub(super) nodes: Vec<Supernode>,
    owner: Vec<u32>,
    rows: Vec<u32>,
    length: usize,
    /// Each supernode's earlier ones, and how many of their rows below the diagonal it skips.
    sources: Sparse,
}

impl FactorStructure {
    /// Dense blocks along the diagonal.
    pub fn blocks(sizes: impl IntoIterator<Item = usize>) -> Self {
        let mut structure = Self::default();
        sizes.into_iter().for_each(|size| structure.push(size, &[]));
        structure.linked()
    }

    /// Appends `width` columns whose other rows are `below`, in increasing order.
    pub(super) fn push(&mut self, width: usize, below: &[u32]) {
        let (start, end) = (self.size(), self.size() + width);
        let rows_start = self.rows.len();
        self.rows.extend((start as u32..end as u32).chain(below.iter().copied()));
        for first in (start..end).step_by(WIDEST) {
            let (width, height) = (WIDEST.min(end - first), end - first + below.len());
            let (rows_start, values_start) = (rows_start + first - start, self.length);
            self.owner.resize(first + width, self.nodes.len() as u32);
            self.nodes.push(Supernode { first, width, height, rows_start, values_start });
            self.length += width * height;
        }
    }

    pub fn size(&self) -> usize {
        self.owner.len()
    }

    /// The number of values stored.
    pub fn length(&self) -> usize {
        self.length
    }

    /// About those of one factorisation.
    pub fn operations(&self) -> f64 {
        self.nodes.iter().map(|node| node.width as f64 * (node.height as f64).powi(2)).sum()
    }

    pub fn supernodes(&self) -> &[Supernode] {
        &self.nodes
    }

    #[inline]
    pub(super) fn owner(&self, column: usize) -> &Supernode {
        &self.nodes[self.owner[column] as usize]
    }

    #[inline]
    pub(super) fn rows(&self, node: &Supernode) -> &[u32] {
        &self.rows[node.rows_start..][..node.height]
    }

    #[inline]
    pub(super) fn below(&self, node: &Supernode) -> &[u32] {
        &self.rows(node)[node.width..]
    }

    /// The positions of a column's values from the diagonal down, and their rows.
    #[inline]
    pub fn column(&self, column: usize) -> (Range<usize>, &[u32]) {
        let node = self.owner(column);
        let (offset, skipped) = (node.offset(column), column - node.first);
        (offset + skipped..offset + node.height, &self.rows(node)[skipped..])
    }

    #[inline]
    pub fn diagonal(&self, column: usize) -> usize {
        self.column(column).0.start
    }

    /// The position of an entry of the pattern, or of its mirror image.
    pub fn position(&self, i: usize, j: usize) -> usize {
        let (positions, rows) = self.column(i.min(j));
        positions.start + find(rows, i.max(j) as u32)
    }

    /// Completes the structure with each supernode's list of the earlier ones that reach it.
    pub(super) fn linked(mut self) -> Self {
        let targets = Sparse::build(self.nodes.len(), self.nodes.len(), |source, column| {
            let owners =
                self.below(&self.nodes[source]).iter().map(|&row| self.owner[row as usize]);
            let mut last = NONE;
            for (start, owner) in owners.enumerate() {
                if std::mem::replace(&mut last, owner) != owner {
                    column.add(owner as usize, start as f64);
                }
            }
        });
        self.sources = targets.transpose();
        self
    }

    /// Visits the earlier supernodes that have rows among the columns of the supernode `index`.
    /// `visit` gets the span of those rows in the earlier panel, and where the rows from the span's
    /// start on lie in this one. Going target by target keeps the scattered entries in the cache.
    pub(super) fn for_each_source(
        &self,
        index: usize,
        scratch: &mut Places,
        mut visit: impl FnMut(&Supernode, Range<usize>, &[usize]),
    ) -> Result<()> {
        let (target, Places { of_row, places }) = (&self.nodes[index], scratch);
        if index.is_multiple_of(1024) || !target.is_small() {
            watch::checkpoint()?;
        }
        if self.sources.rows(index).is_empty() {
            return Ok(());
        }
        of_row.resize(self.size(), 0);
        (0..).zip(self.rows(target)).for_each(|(place, &row)| of_row[row as usize] = place);
        for (source, start) in self.sources.column(index) {
            let source = &self.nodes[source];
            if source.is_large() {
                watch::checkpoint()?;
            }
            let top = source.width + start as usize;
            places.clear();
            places
                .extend(self.rows(source)[top..].iter().map(|&row| of_row[row as usize] as usize));
            let count = places.iter().take_while(|&&place| place < target.width).count();
            visit(source, top..top + count, places);
        }
        Ok(())
    }
}

/// Working space for `for_each_source`.
#[derive(Default)]
pub(super) struct Places {
    of_row: Vec<u32>,
    places: Vec<usize>,
}

/// The place of a row that is present. In a run without gaps it needs no search.
fn find(rows: &[u32], row: u32) -> usize {
    let furthest = ((row - rows[0]) as usize).min(rows.len() - 1);
    if rows[furthest] == row {
        return furthest;
    }
    let nearest = (rows.len() - 1).saturating_sub((rows[rows.len() - 1] - row) as usize);
    if rows[nearest] == row {
        return nearest;
    }
    nearest + rows[nearest..furthest].partition_point(|&other| other < row)
}

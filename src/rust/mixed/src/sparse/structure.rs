//! Where the entries of a factor lie.
//!
//! A supernode is a run of columns that share their rows below the diagonal block. It is stored by
//! columns, as a dense panel with the diagonal block on top.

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
    pub fn offset(&self, column: usize) -> usize {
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
pub struct Structure {
    pub(super) nodes: Vec<Supernode>,
    owner: Vec<u32>,
    rows: Vec<u32>,
    length: usize,
}

impl Structure {
    /// Dense blocks along the diagonal.
    pub fn blocks(sizes: impl IntoIterator<Item = usize>) -> Self {
        let mut structure = Self::default();
        sizes.into_iter().for_each(|size| structure.push(size, &[]));
        structure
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

    pub fn supernodes(&self) -> &[Supernode] {
        &self.nodes
    }

    pub(super) fn owner(&self, column: usize) -> &Supernode {
        &self.nodes[self.owner[column] as usize]
    }

    pub(super) fn rows(&self, node: &Supernode) -> &[u32] {
        &self.rows[node.rows_start..][..node.height]
    }

    pub(super) fn below(&self, node: &Supernode) -> &[u32] {
        &self.rows(node)[node.width..]
    }

    /// The positions of a column's values from the diagonal down, and their rows.
    pub fn column(&self, column: usize) -> (Range<usize>, &[u32]) {
        let node = self.owner(column);
        let (offset, skipped) = (node.offset(column), column - node.first);
        (offset + skipped..offset + node.height, &self.rows(node)[skipped..])
    }

    pub fn diagonal(&self, column: usize) -> usize {
        self.column(column).0.start
    }

    /// The position of an entry of the pattern, or of its mirror image.
    pub fn position(&self, i: usize, j: usize) -> usize {
        let (positions, rows) = self.column(i.min(j));
        positions.start + find(rows, i.max(j) as u32)
    }

    /// Splits the rows below a supernode by the later supernodes that own them as columns. For each
    /// of those, `visit` gets the span of the rows that it owns, and where the rows from the
    /// span's start on lie in its panel.
    pub(super) fn for_each_target(
        &self,
        source: &Supernode,
        places: &mut Vec<usize>,
        mut visit: impl FnMut(&Supernode, Range<usize>, &[usize]),
    ) {
        let (below, mut start) = (self.below(source), 0);
        while start < below.len() {
            let target = self.owner(below[start] as usize);
            let (rows, mut place) = (self.rows(target), 0);
            places.clear();
            places.extend(below[start..].iter().map(|&row| {
                place += find(&rows[place..], row);
                place
            }));
            let end = start + places.iter().take_while(|&&place| place < target.width).count();
            visit(target, start..end, places);
            start = end;
        }
    }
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

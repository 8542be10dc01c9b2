//! A matrix in compressed columns. Rows within a column are distinct, in no particular order.

use faer::sparse::SymbolicSparseColMatRef;
use proflik_model::{watch, Result};

/// A matrix in compressed columns, as R stores it.
#[derive(Clone, Copy)]
pub struct Compressed<'a> {
    pub starts: &'a [i32],
    pub rows: &'a [i32],
    pub values: &'a [f64],
}

impl Compressed<'_> {
    pub fn columns(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn column(&self, index: usize) -> impl Iterator<Item = (usize, f64)> + '_ {
        let range = self.starts[index] as usize..self.starts[index + 1] as usize;
        range.map(|k| (self.rows[k] as usize, self.values[k]))
    }
}

#[derive(Clone, Debug)]
pub struct Sparse {
    height: usize,
    starts: Vec<u32>,
    rows: Vec<u32>,
    values: Vec<f64>,
}

/// Takes the entries of one column, and sums those of the same row.
pub struct ColumnBuilder {
    matrix: Sparse,
    /// One more than the position of each row's latest entry.
    latest: Vec<u32>,
    start: u32,
}

impl ColumnBuilder {
    pub fn add(&mut self, row: usize, value: f64) {
        let Sparse { rows, values, .. } = &mut self.matrix;
        if self.latest[row] > self.start {
            values[self.latest[row] as usize - 1] += value;
        } else {
            rows.push(row as u32);
            values.push(value);
            self.latest[row] = rows.len() as u32;
        }
    }

    pub fn add_all(&mut self, entries: impl IntoIterator<Item = (usize, f64)>) {
        entries.into_iter().for_each(|(row, value)| self.add(row, value));
    }
}

impl Default for Sparse {
    fn default() -> Self {
        Self { height: 0, starts: vec![0], rows: Vec::new(), values: Vec::new() }
    }
}

impl Sparse {
    pub fn build(
        height: usize,
        width: usize,
        mut fill: impl FnMut(usize, &mut ColumnBuilder),
    ) -> Self {
        let matrix = Self { height, ..Self::default() };
        let mut builder = ColumnBuilder { matrix, latest: vec![0; height], start: 0 };
        for column in 0..width {
            fill(column, &mut builder);
            builder.start = builder.matrix.rows.len().try_into().expect("under 2^32 entries");
            builder.matrix.starts.push(builder.start);
        }
        builder.matrix
    }

    pub fn copy_of(matrix: Compressed, height: usize) -> Self {
        Self::build(height, matrix.columns(), |j, column| column.add_all(matrix.column(j)))
    }

    pub fn diagonal(size: usize, value: f64) -> Self {
        Self::build(size, size, |j, column| column.add(j, value))
    }

    pub fn block_diagonal(blocks: &[Self]) -> Self {
        let mut all = Self::default();
        for block in blocks {
            let filled = all.entries() as u32;
            all.starts.extend(block.starts[1..].iter().map(|start| filled + start));
            all.rows.extend(block.rows.iter().map(|row| all.height as u32 + row));
            all.values.extend(&block.values);
            all.height += block.height;
        }
        all
    }

    /// The rows and values of the entries in some columns.
    pub fn entries_in(&self, columns: &std::ops::Range<usize>) -> (&[u32], &[f64]) {
        let places = self.starts[columns.start] as usize..self.starts[columns.end] as usize;
        (&self.rows[places.clone()], &self.values[places])
    }

    pub fn height(&self) -> usize {
        self.height
    }

    pub fn width(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn entries(&self) -> usize {
        self.rows.len()
    }

    #[inline]
    pub fn rows(&self, column: usize) -> &[u32] {
        &self.rows[self.starts[column] as usize..self.starts[column + 1] as usize]
    }

    #[inline]
    pub fn column(&self, column: usize) -> impl Iterator<Item = (usize, f64)> + Clone + '_ {
        let values = &self.values[self.starts[column] as usize..];
        self.rows(column).iter().zip(values).map(|(&row, &value)| (row as usize, value))
    }

    /// Every entry as (row, column, value).
    pub fn triplets(&self) -> impl Iterator<Item = (usize, usize, f64)> + '_ {
        (0..self.width()).flat_map(|j| self.column(j).map(move |(i, value)| (i, j, value)))
    }

    pub fn pattern(&self) -> SymbolicSparseColMatRef<'_, u32> {
        let (height, width) = (self.height, self.width());
        SymbolicSparseColMatRef::new_unsorted_checked(height, width, &self.starts, None, &self.rows)
    }

    /// The transpose, whose rows are in order.
    pub fn transpose(&self) -> Self {
        let mut starts = vec![0; self.height + 1];
        self.rows.iter().for_each(|&row| starts[row as usize + 1] += 1);
        (0..self.height).for_each(|row| starts[row + 1] += starts[row]);
        let mut next = starts.clone();
        let (mut rows, mut values) = (vec![0; self.entries()], vec![0.0; self.entries()]);
        self.triplets().for_each(|(i, j, value)| {
            (rows[next[i] as usize], values[next[i] as usize]) = (j as u32, value);
            next[i] += 1;
        });
        Self { height: self.width(), starts, rows, values }
    }

    /// The rows that have a place, moved there, of some columns.
    pub fn select(&self, row_places: &[u32], height: usize, columns: &[u32]) -> Self {
        Self::build(height, columns.len(), |j, column| {
            let moved = self.column(columns[j] as usize).map(|(i, v)| (row_places[i] as usize, v));
            column.add_all(moved.filter(|&(place, _)| place < height));
        })
    }

    pub fn product(&self, right: &Self) -> Result<Self> {
        let mut going = Ok(());
        let product = Self::build(self.height, right.width(), |j, column| {
            if going.is_ok() && (j % 1024 == 0 || right.rows(j).len() > 100) {
                going = watch::checkpoint();
            }
            for (k, weight) in right.column(j).filter(|_| going.is_ok()) {
                column.add_all(self.column(k).map(|(i, value)| (i, weight * value)));
            }
        });
        going.map(|()| product)
    }

    /// The sum of matrices of one shape. Entries that cancel stay in the pattern.
    pub fn sum(terms: &[&Self]) -> Self {
        Self::build(terms[0].height, terms[0].width(), |j, column| {
            terms.iter().for_each(|term| column.add_all(term.column(j)));
        })
    }

    pub fn times(&self, vector: &[f64]) -> Vec<f64> {
        let mut product = vec![0.0; self.height];
        for (j, &weight) in vector.iter().enumerate().filter(|(_, &weight)| weight != 0.0) {
            self.column(j).for_each(|(i, value)| product[i] += weight * value);
        }
        product
    }

    pub fn transpose_times(&self, vector: &[f64]) -> Vec<f64> {
        (0..self.width()).map(|j| self.column(j).map(|(i, v)| v * vector[i]).sum()).collect()
    }
}

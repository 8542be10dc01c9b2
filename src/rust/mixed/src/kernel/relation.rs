//! The user's relationship matrix, seen through the records.

use crate::algebra::sparse::Compressed;
use faer::{Mat, MatRef};

#[derive(Clone, Copy)]
pub enum Entries<'a> {
    Identity(usize),
    Dense(MatRef<'a, f64>),
    Sparse(Compressed<'a>),
}

impl<'a> Entries<'a> {
    pub fn dense(by_columns: &'a [f64], size: usize) -> Self {
        Self::Dense(MatRef::from_column_major_slice(by_columns, size, size))
    }

    pub fn size(&self) -> usize {
        match self {
            Self::Identity(size) => *size,
            Self::Dense(matrix) => matrix.ncols(),
            Self::Sparse(matrix) => matrix.columns(),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Relation<'a> {
    pub entries: Entries<'a>,
    /// Each record's row in `entries`, counted from 1; 0 for a record without the effect.
    pub levels: &'a [i32],
}

impl Relation<'_> {
    pub fn level(&self, record: usize) -> Option<usize> {
        (self.levels[record] as usize).checked_sub(1)
    }

    pub fn entry(&self, row: usize, column: usize) -> f64 {
        match self.entries {
            Entries::Identity(_) => f64::from(row == column),
            Entries::Dense(matrix) => matrix[(row, column)],
            Entries::Sparse(Compressed { starts, rows, values }) => {
                let (from, to) = (starts[column] as usize, starts[column + 1] as usize);
                rows[from..to].binary_search(&(row as i32)).map_or(0.0, |k| values[from + k])
            }
        }
    }

    /// The mean diagonal, or its stand-in where that is not positive.
    pub fn scale(&self, records: &[usize]) -> f64 {
        let levels = records.iter().filter_map(|&record| self.level(record));
        let mean = levels.map(|level| self.entry(level, level)).sum::<f64>() / records.len() as f64;
        if mean > 0.0 {
            mean
        } else {
            1.0
        }
    }

    /// The lower triangle for these records, divided by `scale`.
    pub fn gather(&self, records: &[usize], scale: f64) -> Mat<f64> {
        let levels: Vec<_> = records.iter().map(|&record| self.level(record)).collect();
        let mut matrix = Mat::zeros(levels.len(), levels.len());
        for (j, column) in levels.iter().enumerate() {
            let Some(column) = *column else { continue };
            for (entry, row) in matrix.col_as_slice_mut(j).iter_mut().zip(&levels).skip(j) {
                *entry = row.map_or(0.0, |row| self.entry(row, column) / scale);
            }
        }
        matrix
    }

    /// The records in groups with no relationship between them.
    pub fn families(&self, records: &[usize]) -> Vec<Vec<usize>> {
        let mut members = vec![Vec::new(); self.entries.size()];
        let mut families = Vec::new();
        for &record in records {
            match self.level(record) {
                Some(level) => members[level].push(record),
                None => families.push(vec![record]),
            }
        }
        let mut waiting = members.iter().filter(|records| !records.is_empty()).count();
        for first in 0..members.len() {
            let (mut family, mut pending) = (std::mem::take(&mut members[first]), vec![first]);
            if family.is_empty() {
                continue;
            }
            waiting -= 1;
            while let Some(level) = pending.pop().filter(|_| waiting > 0) {
                self.visit_relatives(level, |relative| {
                    if !members[relative].is_empty() {
                        family.append(&mut members[relative]);
                        pending.push(relative);
                        waiting -= 1;
                    }
                });
            }
            families.push(family);
        }
        families
    }

    fn visit_relatives(&self, level: usize, mut visit: impl FnMut(usize)) {
        let related = |(row, value): (usize, f64)| {
            if value != 0.0 {
                visit(row);
            }
        };
        match self.entries {
            Entries::Identity(_) => (),
            Entries::Dense(all) => all.col(level).iter().copied().enumerate().for_each(related),
            Entries::Sparse(all) => all.column(level).for_each(related),
        }
    }
}

//! The cross products of W: among the people, which is K, and among the markers.

use super::calls::{runs, Genotypes, Real};
use super::products::Digits;
use crate::algebra::update_lower;
use crate::resources::Workers;
use faer::linalg::matmul::matmul;
use faer::prelude::ReborrowMut;
use faer::{Accum, Mat, MatMut, Par};
use proflik_model::{watch, Result};

/// Sums over this many markers are added to K in double precision.
const PANEL: usize = 2048;
/// The columns of K in one job. Half of its square on the diagonal is work done twice.
const COLUMNS: usize = 192;
/// K is mirrored in squares of this side, which fit in the cache.
const SQUARE: usize = 64;
/// Up to this many operations, about a second's, K is formed in double precision.
const MOST_DOUBLE_OPERATIONS: f64 = 1e11;

impl Genotypes<'_> {
    pub fn matrix_digits(&self) -> Digits {
        match (self.people() as f64).powi(2) * self.markers() as f64 > MOST_DOUBLE_OPERATIONS {
            true => Digits::Single,
            false => Digits::Double,
        }
    }

    /// Writes W by columns.
    pub fn entries(&self, matrix: &mut [f64]) {
        self.decode_all(
            0,
            MatMut::from_column_major_slice_mut(matrix, self.people(), self.markers()),
        );
    }

    /// Writes K into a square matrix.
    pub fn form(&self, matrix: &mut [f64], digits: Digits, workers: &Workers) -> Result<()> {
        let size = self.people();
        matrix.fill(0.0);
        match digits {
            Digits::Single => self.add_lower::<f32>(matrix, workers)?,
            Digits::Double => self.add_lower::<f64>(matrix, workers)?,
        }
        for (j, diagonal) in self.diagonal(workers)?.into_iter().enumerate() {
            matrix[j * size + j] = diagonal;
        }
        for columns in runs(size, SQUARE) {
            watch::checkpoint()?;
            for i in columns.start..size {
                let left = columns.start..columns.end.min(i);
                left.for_each(|j| matrix[i * size + j] = matrix[j * size + i]);
            }
        }
        Ok(())
    }

    fn add_lower<T: Real>(&self, matrix: &mut [f64], workers: &Workers) -> Result<()> {
        let size = self.people();
        let mut room = Mat::<T>::zeros(size, PANEL.min(self.markers()));
        for markers in runs(self.markers(), PANEL) {
            watch::progress("relationships", markers.start as f64 / self.markers() as f64)?;
            self.decode_all(markers.start, room.subcols_mut(0, markers.len()));
            let panel = room.subcols(0, markers.len());
            let jobs = runs(size, COLUMNS).into_iter().zip(matrix.chunks_mut(size * COLUMNS));
            workers.map(jobs, |(columns, entries)| {
                let (below, top_rows) =
                    (panel.get(columns.start.., ..), panel.get(columns.clone(), ..));
                let mut sums = Mat::zeros(below.nrows(), columns.len());
                matmul(
                    &mut sums,
                    Accum::Replace,
                    below,
                    top_rows.transpose(),
                    T::rounded(1.0),
                    Par::Seq,
                );
                for (j, column) in entries.chunks_mut(size).enumerate() {
                    let pairs = column[columns.start..].iter_mut().zip(sums.col_as_slice(j));
                    pairs.for_each(|(entry, &sum)| *entry += sum.into());
                }
            })?;
        }
        Ok(())
    }

    /// The lower triangle of W'W, where each person counts as often as `counts` says.
    pub fn among_markers(&self, counts: &[f64], workers: &Workers) -> Result<Mat<f64>> {
        let mut products = Mat::zeros(self.markers(), self.markers());
        for strip in self.strips() {
            watch::progress("markers' products", strip.start as f64 / self.people() as f64)?;
            let mut tile = Mat::zeros(strip.len(), self.markers());
            self.decode(&strip, 0, tile.as_mut());
            let weighted = faer::ColRef::from_slice(&counts[strip]).as_diagonal() * &tile;
            let mut lower: MatMut<f64> = products.as_mut();
            workers.run(|par| {
                update_lower(lower.rb_mut(), tile.transpose(), weighted.transpose(), 1.0, par);
            });
        }
        Ok(products)
    }
}

//! Products of W with a few vectors. Each tile is decoded into the cache and multiplied there.
//!
//! No sum is split between threads, so their number changes no digit.

use super::calls::{runs, Genotypes, Real, STRIP};
use crate::resources::Workers;
use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, Par};
use proflik_model::Result;
use std::ops::Range;

/// The markers in a tile. With a strip's people, it takes half of a common second-level cache.
const TILE: usize = 128;

/// Single precision is twice as fast, and leaves errors of about 1e-6 of a product's entries.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Digits {
    Single,
    Double,
}

impl Genotypes<'_> {
    /// K times each vector over the people.
    pub fn relate(
        &self,
        vectors: &[Vec<f64>],
        digits: Digits,
        workers: &Workers,
    ) -> Result<Vec<Vec<f64>>> {
        match digits {
            Digits::Single => self.relate_in::<f32>(vectors, workers),
            Digits::Double => self.relate_in::<f64>(vectors, workers),
        }
    }

    /// W' times each vector over the people.
    pub fn by_marker(&self, vectors: &[Vec<f64>], workers: &Workers) -> Result<Vec<Vec<f64>>> {
        let tiles = self.gather(&in_parts::<f64>(vectors, self.strips()), workers)?;
        Ok(joined(&tiles))
    }

    /// W times each vector over the markers.
    pub fn by_person(&self, vectors: &[Vec<f64>], workers: &Workers) -> Result<Vec<Vec<f64>>> {
        Ok(joined(&self.spread(&in_parts::<f64>(vectors, self.tiles()), workers)?))
    }

    /// Of K.
    pub fn diagonal(&self, workers: &Workers) -> Result<Vec<f64>> {
        let strips = workers.map(self.strips(), |strip| {
            let (mut sums, mut tile) = (vec![0.0; strip.len()], Mat::zeros(strip.len(), 1));
            for marker in 0..self.markers() {
                self.decode::<f64>(&strip, marker, tile.as_mut());
                sums.iter_mut().zip(tile.col_as_slice(0)).for_each(|(sum, w)| *sum += w * w);
            }
            sums
        })?;
        Ok(strips.concat())
    }

    fn tiles(&self) -> Vec<Range<usize>> {
        runs(self.markers(), TILE)
    }

    fn relate_in<T: Real>(&self, vectors: &[Vec<f64>], workers: &Workers) -> Result<Vec<Vec<f64>>> {
        let by_marker = self.gather(&in_parts::<T>(vectors, self.strips()), workers)?;
        Ok(joined(&self.spread(&by_marker, workers)?))
    }

    /// From the vectors' parts for each strip to those of W' times them for each tile.
    fn gather<T: Real>(&self, by_strip: &[Mat<T>], workers: &Workers) -> Result<Vec<Mat<T>>> {
        let strips = self.strips();
        workers.map(self.tiles(), |markers| {
            let mut sums = Mat::zeros(by_strip[0].nrows(), markers.len());
            let mut room = Mat::<T>::zeros(STRIP, markers.len());
            for (strip, part) in strips.iter().zip(by_strip) {
                self.decode(strip, markers.start, room.subrows_mut(0, strip.len()));
                let tile = room.subrows(0, strip.len());
                matmul(&mut sums, Accum::Add, part, tile, T::rounded(1.0), Par::Seq);
            }
            sums
        })
    }

    /// From the vectors' parts for each tile to those of W times them for each strip.
    fn spread<T: Real>(&self, by_tile: &[Mat<T>], workers: &Workers) -> Result<Vec<Mat<T>>> {
        workers.map(self.strips(), |strip| {
            let mut sums = Mat::zeros(strip.len(), by_tile[0].nrows());
            let mut room = Mat::<T>::zeros(strip.len(), TILE);
            for (first, part) in (0..).step_by(TILE).zip(by_tile) {
                self.decode(&strip, first, room.subcols_mut(0, part.ncols()));
                let tile = room.subcols(0, part.ncols());
                matmul(&mut sums, Accum::Add, tile, part.transpose(), T::rounded(1.0), Par::Seq);
            }
            sums.transpose().to_owned()
        })
    }
}

/// Each part has a row for each vector.
fn in_parts<T: Real>(vectors: &[Vec<f64>], parts: Vec<Range<usize>>) -> Vec<Mat<T>> {
    let part = |range: Range<usize>| {
        Mat::from_fn(vectors.len(), range.len(), |i, j| T::rounded(vectors[i][range.start + j]))
    };
    parts.into_iter().map(part).collect()
}

fn joined<T: Real>(parts: &[Mat<T>]) -> Vec<Vec<f64>> {
    let length = parts.iter().map(Mat::ncols).sum();
    let mut vectors = Vec::from_iter((0..parts[0].nrows()).map(|_| Vec::with_capacity(length)));
    for part in parts {
        for (vector, row) in vectors.iter_mut().zip(part.row_iter()) {
            vector.extend(row.iter().map(|&entry| entry.into()));
        }
    }
    vectors
}

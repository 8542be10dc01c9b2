//! The calls of some people in memory, from which tiles of W are decoded.

use super::bed::{bytes_for, COUNTS};
use super::panel::{Panel, Store};
use crate::resources::Resources;
use faer::prelude::ReborrowMut;
use faer::traits::RealField;
use faer::{MatMut, MatRef};
use proflik_model::Result;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

/// The people in a strip. Its calls are stored together, so that a tile is read in order.
pub const STRIP: usize = 512;

/// A type in which products are computed.
pub trait Real: RealField + Copy + Default + Into<f64> + Send + Sync {
    fn rounded(value: f64) -> Self;
}

impl Real for f64 {
    fn rounded(value: f64) -> Self {
        value
    }
}

impl Real for f32 {
    fn rounded(value: f64) -> Self {
        value as f32
    }
}

enum StoredCalls<'a> {
    /// For each strip, the bytes of each marker in turn.
    Packed(Vec<Vec<u8>>),
    /// The user's whole matrix, and each person's row in it.
    Dosages(MatRef<'a, f64>, Vec<usize>),
}

pub struct Genotypes<'a> {
    panel: Panel<'a>,
    calls: StoredCalls<'a>,
    people: usize,
}

impl<'a> Genotypes<'a> {
    /// `rows` are places among the panel's people.
    pub fn load(panel: Panel<'a>, rows: &[u32], resources: Resources) -> Result<Self> {
        let stored = panel.stored(rows.iter().map(|&row| row as usize));
        if let Store::Dosages(all) = panel.store {
            return Ok(Self {
                panel,
                calls: StoredCalls::Dosages(all, stored),
                people: rows.len(),
            });
        }
        let markers = panel.markers.len();
        resources.require(bytes_for(rows.len()) as f64 * markers as f64 / 8.0)?;
        let room = |strip: &[u32]| Vec::with_capacity(bytes_for(strip.len()) * markers);
        let mut strips: Vec<Vec<u8>> = rows.chunks(STRIP).map(room).collect();
        panel.visit_packed(&stored, |_, _, bytes| {
            let parts = strips.iter_mut().zip(bytes.chunks(bytes_for(STRIP)));
            parts.for_each(|(strip, strip_bytes)| strip.extend_from_slice(strip_bytes));
        })?;
        Ok(Self { panel, calls: StoredCalls::Packed(strips), people: rows.len() })
    }

    pub fn people(&self) -> usize {
        self.people
    }

    pub fn markers(&self) -> usize {
        self.panel.markers.len()
    }

    /// The memory of its own copy of the calls, in doubles.
    pub fn doubles(&self) -> f64 {
        let StoredCalls::Packed(strips) = &self.calls else { return 0.0 };
        strips.iter().map(Vec::len).sum::<usize>() as f64 / 8.0
    }

    /// A hash of W, by which a matrix that was formed from it is known again.
    pub fn fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        (self.people, self.panel.coding).hash(&mut hasher);
        self.panel
            .centres
            .iter()
            .chain(self.panel.scales)
            .for_each(|v| v.to_bits().hash(&mut hasher));
        match &self.calls {
            StoredCalls::Packed(strips) => strips.hash(&mut hasher),
            StoredCalls::Dosages(all, rows) => {
                for column in self.panel.markers.iter().map(|&marker| all.col(marker as usize - 1))
                {
                    rows.iter().for_each(|&row| column[row].to_bits().hash(&mut hasher));
                }
            }
        }
        hasher.finish()
    }

    /// The people of each strip.
    pub(super) fn strips(&self) -> Vec<Range<usize>> {
        runs(self.people, STRIP)
    }

    /// Fills a matrix with the entries of W, from the marker `first` on.
    pub(super) fn decode_all<T: Real>(&self, first: usize, mut matrix: MatMut<T>) {
        for strip in self.strips() {
            self.decode(&strip, first, matrix.rb_mut().subrows_mut(strip.start, strip.len()));
        }
    }

    /// Fills `tile` with the entries of W for a strip, from the marker `first` on.
    pub(super) fn decode<T: Real>(&self, strip: &Range<usize>, first: usize, tile: MatMut<T>) {
        for (marker, column) in (first..).zip(tile.col_iter_mut()) {
            let column = column.try_as_col_major_mut().expect("columns in order").as_slice_mut();
            let (centre, scale) = (self.panel.centres[marker], self.panel.scales[marker]);
            let entry = |count: f64| match count.is_nan() {
                true => T::default(),
                false => T::rounded(self.panel.coding.of(count, centre) * scale),
            };
            match &self.calls {
                StoredCalls::Packed(strips) => {
                    let length = bytes_for(strip.len());
                    let bytes = &strips[strip.start / STRIP][marker * length..][..length];
                    unpack(bytes, COUNTS.map(entry), column);
                }
                StoredCalls::Dosages(all, rows) => {
                    let dosages = all.col(self.panel.markers[marker] as usize - 1);
                    let pairs = column.iter_mut().zip(&rows[strip.clone()]);
                    pairs.for_each(|(cell, &row)| *cell = entry(dosages[row]));
                }
            }
        }
    }
}

/// Consecutive ranges of at most `length` that make up `0..count`.
pub fn runs(count: usize, length: usize) -> Vec<Range<usize>> {
    (0..count).step_by(length).map(|first| first..count.min(first + length)).collect()
}

/// Looks up two calls at a time.
fn unpack<T: Copy>(bytes: &[u8], entries: [T; 4], column: &mut [T]) {
    let pairs: [[T; 2]; 16] = std::array::from_fn(|i| [entries[i & 3], entries[i >> 2]]);
    let mut fours = column.chunks_exact_mut(4);
    for (four, &byte) in fours.by_ref().zip(bytes) {
        *four.first_chunk_mut().expect("four") = pairs[usize::from(byte & 15)];
        *four.last_chunk_mut().expect("four") = pairs[usize::from(byte >> 4)];
    }
    for (place, entry) in fours.into_remainder().iter_mut().enumerate() {
        *entry = entries[usize::from(bytes[bytes.len() - 1] >> (2 * place)) & 3];
    }
}

//! The records that the sweeps see, each of which may stand for several of the user's.

use super::law::Outcome;
use crate::algebra::sparse::{places, Sparse};
use crate::spec::family::Link;
use std::ops::Range;

#[derive(Clone)]
pub struct Trait {
    pub link: Link,
    /// As in `Sampling`. That holds for a Gaussian trait too.
    pub is_overdispersed: bool,
    /// Those after its first, among the thresholds of all traits.
    pub thresholds: Range<usize>,
    pub margins: usize,
}

pub struct Records {
    pub traits: Vec<Trait>,
    pub outcomes: Vec<Outcome>,
    pub copies: Vec<f64>,
    /// The number of the user's observations.
    pub total: f64,
    /// In the user's units.
    pub offsets: Vec<f64>,
    pub probands: Vec<usize>,
}

impl Records {
    pub fn count(&self) -> usize {
        self.outcomes.len()
    }

    pub fn thresholds(&self) -> usize {
        self.traits.last().map_or(0, |last| last.thresholds.end)
    }

    pub fn margins(&self) -> usize {
        self.traits.iter().map(|of| of.margins).sum()
    }
}

/// Which observations are records, where families that are alike are kept once.
pub struct Merged {
    pub kept: Vec<usize>,
    /// For each observation, the record that stands for it.
    pub standing: Vec<u32>,
    /// The same, but only for those that are kept.
    places: Vec<u32>,
}

impl Merged {
    /// From the observation that stands for each.
    pub fn new(standing: &[u32]) -> Self {
        let kept =
            Vec::from_iter((0..standing.len() as u32).filter(|&i| standing[i as usize] == i));
        let places = places(&kept, standing.len());
        Self {
            standing: standing.iter().map(|&i| places[i as usize]).collect(),
            kept: kept.into_iter().map(|i| i as usize).collect(),
            places,
        }
    }

    pub fn copies(&self) -> Vec<f64> {
        let mut copies = vec![0.0; self.kept.len()];
        self.standing.iter().for_each(|&record| copies[record as usize] += 1.0);
        copies
    }

    pub fn values<T: Copy>(&self, all: &[T]) -> Vec<T> {
        self.kept.iter().map(|&i| all[i]).collect()
    }

    pub fn rows(&self, matrix: &Sparse, columns: &[u32]) -> Sparse {
        matrix.select(&self.places, self.kept.len(), columns)
    }
}

//! The part of a pedigree that bears on some of its members, as a factorisation of their A.

use super::{known, Parents, Pedigree, UNKNOWN};
use crate::algebra::compensated_sum;
use crate::sparse::{places, Sparse};
use proflik_model::Result;

/// After some 25 generations of selfing an offspring is a copy of its parent, and A is singular to
/// working precision. This much variance keeps its inverse usable.
const LEAST_VARIANCE: f64 = 1e-8;

/// Individuals, youngest first, each the mean of its parents plus an independent deviation.
pub struct Lineage {
    parents: Vec<Parents>,
    variances: Vec<f64>,
    diagonal: Vec<f64>,
}

impl Lineage {
    /// Unrelated individuals with the given variances.
    pub fn unrelated(variances: Vec<f64>) -> Self {
        let parents = vec![[UNKNOWN; 2]; variances.len()];
        Self { parents, diagonal: variances.clone(), variances }
    }

    /// Keeps the wanted members and the ancestors that relate them, and gives their rows. Any other
    /// ancestor only adds to the variance of a single offspring.
    pub fn of(pedigree: &Pedigree, wanted: &[bool]) -> Result<(Self, Vec<u32>)> {
        let size = pedigree.size();
        let mut offspring = vec![0u32; size];
        for i in (0..size).rev() {
            if wanted[i] || offspring[i] > 0 {
                pedigree.parents(i).for_each(|parent| offspring[parent] += 1);
            }
        }
        let mut kept = vec![false; size];
        for i in 0..size {
            let links = offspring[i] + u32::from(pedigree.parents(i).any(|parent| kept[parent]));
            kept[i] = wanted[i] || (offspring[i] > 0 && links > 1);
        }
        let mut rows: Vec<u32> = (0..size as u32).filter(|&i| kept[i as usize]).collect();
        let place = places(&rows, size);
        let moved = |parent: u32| place.get(parent as usize).copied().unwrap_or(UNKNOWN);
        let parents = rows.iter().map(|&i| pedigree.parents[i as usize].map(moved)).collect();

        // An ancestor left out is unrelated to the rest and not inbred, just as an unknown one is.
        let pruned = Pedigree { parents };
        let inbreeding = pruned.inbreeding()?;
        let variance = |i| pruned.mendelian_variance(i, &inbreeding).max(LEAST_VARIANCE);
        let mirror = |p: u32| if p == UNKNOWN { p } else { rows.len() as u32 - 1 - p };
        let lineage = Self {
            parents: pruned.parents.iter().rev().map(|pair| pair.map(mirror)).collect(),
            variances: (0..rows.len()).rev().map(variance).collect(),
            diagonal: inbreeding.iter().rev().map(|coefficient| 1.0 + coefficient).collect(),
        };
        rows.reverse();
        Ok((lineage, rows))
    }

    pub fn diagonal(&self) -> &[f64] {
        &self.diagonal
    }

    pub fn parents(&self, individual: usize) -> impl Iterator<Item = usize> + Clone {
        known(self.parents[individual])
    }

    /// A times a vector.
    pub fn times(&self, mut vector: Vec<f64>) -> Vec<f64> {
        for i in 0..vector.len() {
            self.parents(i).for_each(|parent| vector[parent] += 0.5 * vector[i]);
        }
        for i in (0..vector.len()).rev() {
            let inherited: f64 = self.parents(i).map(|parent| 0.5 * vector[parent]).sum();
            vector[i] = self.variances[i] * vector[i] + inherited;
        }
        vector
    }

    /// The inverse of A (Henderson 1976; Quaas 1976).
    pub fn inverse(&self) -> Result<Sparse> {
        let size = self.parents.len();
        let deviations = Sparse::build(size, size, |i, column| {
            let scale = self.variances[i].sqrt().recip();
            column.add(i, scale);
            column.add_all(self.parents(i).map(|parent| (parent, -0.5 * scale)));
        });
        deviations.product(&deviations.transpose())
    }

    pub fn log_det(&self) -> f64 {
        compensated_sum(self.variances.iter().map(|variance| variance.ln()))
    }
}

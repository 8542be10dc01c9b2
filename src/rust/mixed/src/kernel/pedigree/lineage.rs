//! The part of a pedigree that bears on some of its members, as a factorisation of their A.

use super::{known, Parents, Pedigree, UNKNOWN};
use crate::algebra::compensated_sum;
use crate::algebra::sparse::{places, Sparse};
use proflik_model::Result;

/// The offspring of fully inbred parents has no variance of its own, which makes A singular. This
/// much keeps its inverse usable.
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

    /// Keeps the wanted members and the ancestors that relate them, and gives each member's place.
    ///
    /// A member that is itself fully inbred, as after 27 generations of selfing, is a copy of its
    /// sire and shares his place. Their least variances would otherwise add up along a deep line.
    pub fn of(pedigree: &Pedigree, wanted: &[bool]) -> Result<(Self, Vec<u32>)> {
        let (pruned, pruned_places) = pedigree.pruned(wanted);
        let inbreeding = pruned.inbreeding()?;
        let is_copy = |i: usize| 1.0 - inbreeding[i] < LEAST_VARIANCE;
        let rows: Vec<u32> =
            (0..pruned.size() as u32).rev().filter(|&i| !is_copy(i as usize)).collect();
        let mut place = places(&rows, pruned.size());
        for i in (0..pruned.size()).filter(|&i| is_copy(i)) {
            place[i] = place[pruned.parents[i][0] as usize];
        }
        let rows = rows.iter().map(|&i| i as usize);
        let variance = |i| pruned.mendelian_variance(i, &inbreeding).max(LEAST_VARIANCE);
        let lineage = Self {
            parents: rows.clone().map(|i| pruned.parents[i].map(|p| moved(p, &place))).collect(),
            variances: rows.clone().map(variance).collect(),
            diagonal: rows.map(|i| 1.0 + inbreeding[i]).collect(),
        };
        Ok((lineage, pruned_places.into_iter().map(|member| moved(member, &place)).collect()))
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
        inverse_of(&self.parents, &self.variances)
    }

    pub fn log_det(&self) -> f64 {
        compensated_sum(self.variances.iter().map(|variance| variance.ln()))
    }
}

fn inverse_of(parents: &[Parents], variances: &[f64]) -> Result<Sparse> {
    let deviations = Sparse::build(parents.len(), parents.len(), |i, column| {
        let scale = variances[i].sqrt().recip();
        column.add(i, scale);
        column.add_all(known(parents[i]).map(|parent| (parent, -0.5 * scale)));
    });
    deviations.product(&deviations.transpose())
}

impl Pedigree {
    /// Of the whole of A, in the pedigree's order.
    pub fn inverse(&self, inbreeding: &[f64]) -> Result<Sparse> {
        let variance = |i| self.mendelian_variance(i, inbreeding).max(LEAST_VARIANCE);
        inverse_of(&self.parents, &Vec::from_iter((0..self.size()).map(variance)))
    }

    /// The wanted members and the ancestors that relate them, with each member's place among those.
    /// An ancestor left out is unrelated to the rest and not inbred, just as an unknown one is.
    fn pruned(&self, wanted: &[bool]) -> (Self, Vec<u32>) {
        let size = self.size();
        let mut offspring = vec![0u32; size];
        for i in (0..size).rev() {
            if wanted[i] || offspring[i] > 0 {
                self.parents(i).for_each(|parent| offspring[parent] += 1);
            }
        }
        let mut kept = vec![false; size];
        for i in 0..size {
            let links = offspring[i] + u32::from(self.parents(i).any(|parent| kept[parent]));
            kept[i] = wanted[i] || (offspring[i] > 0 && links > 1);
        }
        let rows: Vec<u32> = (0..size as u32).filter(|&i| kept[i as usize]).collect();
        let place = places(&rows, size);
        let parents = rows.iter().map(|&i| self.parents[i as usize].map(|p| moved(p, &place)));
        (Self { parents: parents.collect() }, place)
    }
}

fn moved(member: u32, places: &[u32]) -> u32 {
    places.get(member as usize).copied().unwrap_or(UNKNOWN)
}

//! Sorting, inbreeding, the relationship matrix and its inverse.

mod ancestry;
mod dominance;
mod frontier;
mod inbreeding;
mod lineage;
mod order;
mod single_step;
#[cfg(test)]
pub(crate) mod tests;

pub(crate) use lineage::Lineage;
pub use order::{parents_first, Parents};
pub use single_step::Genomic;

/// Stands for a parent that is not known.
pub const UNKNOWN: u32 = u32::MAX;

/// Individuals whose parents precede them.
#[derive(Clone, Debug)]
pub struct Pedigree {
    parents: Vec<Parents>,
}

impl Pedigree {
    pub fn new(parents: Vec<Parents>) -> Self {
        let sorted = parents.iter().enumerate().all(|(i, &pair)| known(pair).all(|p| p < i));
        assert!(sorted, "parents must precede their offspring");
        Self { parents }
    }

    pub fn size(&self) -> usize {
        self.parents.len()
    }

    /// The known parents; after selfing, the same one twice.
    fn parents(&self, individual: usize) -> impl Iterator<Item = usize> + Clone {
        known(self.parents[individual])
    }

    /// The variance of an individual's deviation from the mean of its parents.
    fn mendelian_variance(&self, individual: usize, inbreeding: &[f64]) -> f64 {
        self.parents(individual).fold(1.0, |left, p| left - 0.25 * (1.0 + inbreeding[p]))
    }

    /// Turns independent normals into values whose covariance is A.
    pub(crate) fn draw(&self, normals: &[f64], inbreeding: &[f64]) -> Vec<f64> {
        let mut values = Vec::with_capacity(self.size());
        for (i, normal) in normals.iter().enumerate() {
            let inherited: f64 = self.parents(i).map(|parent| 0.5 * values[parent]).sum();
            values
                .push(inherited + normal * self.mendelian_variance(i, inbreeding).max(0.0).sqrt());
        }
        values
    }

    /// The length of each individual's longest line of ancestors.
    fn generations(&self) -> Vec<u32> {
        let mut depth = vec![0; self.size()];
        for i in 0..self.size() {
            depth[i] = self.parents(i).map(|p| depth[p] + 1).max().unwrap_or(0);
        }
        depth
    }
}

fn known(pair: Parents) -> impl Iterator<Item = usize> + Clone {
    pair.into_iter().filter(|&p| p != UNKNOWN).map(|p| p as usize)
}

//! The random terms log λ'θ from which the surrogate is made.

use super::evaluator::Evaluator;
use crate::algebra::small::Small;
use crate::spec::block::Block;
use proflik_model::Random;

/// A term has about this many blocks besides the residual, each with an eigenvalue from this share
/// of its kernel's mean up to the greatest.
const BLOCKS_PER_TERM: f64 = 2.5;
const LEAST_EIGENVALUE: f64 = 0.03;

pub struct SurrogateTerms {
    /// Terms by entries of θ.
    pub eigenvalues: Small,
    /// The variances that keep every term positive.
    pub in_every_term: Vec<usize>,
}

impl SurrogateTerms {
    /// For a model in which each block is one variance.
    pub fn random(evaluator: &Evaluator, per_block: usize) -> Self {
        let blocks = &evaluator.prepared.blocks;
        let chance = (BLOCKS_PER_TERM / blocks.len() as f64).min(0.8);
        let mut eigenvalues = Small::zeros(per_block * blocks.len(), blocks.len());
        let mut random = Random::new(0);
        for (block, mut column) in blocks.iter().zip(eigenvalues.column_iter_mut()) {
            let greatest = match block.is_residual {
                true => 1.0,
                false => block.kernel.greatest_eigenvalue() / block.kernel.mean_diagonal,
            };
            let trait_index = block.coefficient(0).0;
            let unit = block.weight(0) / evaluator.response.total[(trait_index, trait_index)];
            for entry in column.iter_mut() {
                let present = is_definite(block) || random.uniform() < chance;
                let eigenvalue =
                    LEAST_EIGENVALUE * (greatest / LEAST_EIGENVALUE).powf(random.uniform());
                *entry = f64::from(present) * eigenvalue * unit;
            }
        }
        let in_every_term = (0..blocks.len()).filter(|&k| is_definite(&blocks[k])).collect();
        Self { eigenvalues, in_every_term }
    }
}

/// Whether its matrix over the records has no eigenvalue of 0.
fn is_definite(block: &Block) -> bool {
    block.is_residual
        || block.is_intercept() && block.kernel.is_definite() && block.kernel.surplus() == 0
}

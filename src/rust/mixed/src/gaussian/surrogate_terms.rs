//! The random terms log λ'θ from which the surrogate is made.

use super::evaluator::Evaluator;
use crate::algebra::small::{pairs, scaled, slopes_along_entries, Small};
use crate::covariance::Placed;
use crate::spec::block::Block;
use nalgebra::DVector;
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
    /// For each entry, the variances of its row and its column.
    pub units: Vec<(usize, usize)>,
}

impl SurrogateTerms {
    /// A block's covariance G enters a term as the trace of GC, for a random positive definite C.
    pub fn random(evaluator: &Evaluator, per_entry: usize) -> Self {
        let (blocks, parameters) = (&evaluator.prepared.blocks, &evaluator.prepared.parameters);
        let chance = (BLOCKS_PER_TERM / blocks.len() as f64).min(0.8);
        let mut eigenvalues =
            Small::zeros(per_entry * parameters.entry_count(), parameters.entry_count());
        let (mut random, mut in_every_term, mut units) = (Random::new(0), Vec::new(), Vec::new());
        for (block, Placed { entries, .. }) in blocks.iter().zip(&parameters.blocks) {
            let size = &block.size();
            let place = |pair| {
                entries.start + pairs(*size).position(|candidate| candidate == pair).expect("one")
            };
            units.extend(pairs(*size).map(|(a, b)| (place((a, a)), place((b, b)))));
            in_every_term.extend(is_definite(block).then_some(entries.start));
            let greatest = match block.is_residual {
                true => 1.0,
                false => block.kernel.greatest_eigenvalue() / block.kernel.mean_diagonal,
            };
            let scales = DVector::from_fn(*size, |index, _| {
                let trait_index = block.coefficient(index).0;
                (block.weight(index) / evaluator.response.total[(trait_index, trait_index)]).sqrt()
            });
            for mut term in eigenvalues.row_iter_mut() {
                let present = is_definite(block) || random.uniform() < chance;
                let eigenvalue =
                    LEAST_EIGENVALUE * (greatest / LEAST_EIGENVALUE).powf(random.uniform());
                let weights = scaled(&random_definite(*size, &mut random), &scales);
                for (entry, slope) in entries.clone().zip(slopes_along_entries(&weights)) {
                    term[entry] = f64::from(present) * eigenvalue * slope;
                }
            }
        }
        Self { eigenvalues, in_every_term, units }
    }
}

/// A Wishart matrix whose mean is the identity. A single row needs no chance.
fn random_definite(size: usize, random: &mut Random) -> Small {
    if size == 1 {
        return Small::identity(1, 1);
    }
    let root = Small::from_fn(size, size, |_, _| random.normal());
    root.tr_mul(&root) / size as f64
}

/// Whether its matrix over the records has no eigenvalue of 0.
fn is_definite(block: &Block) -> bool {
    block.is_residual
        || block.is_intercept() && block.kernel.is_definite() && block.kernel.surplus() == 0
}

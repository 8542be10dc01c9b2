//! The random terms log λ'θ from which the surrogate is made. Here θ ends with a constant 1.
//!
//! A term is the variance of one contrast of the Gaussian records that stand in for the user's:
//! each block times an eigenvalue of its kernel, and the noise of a site.

use super::Latent;
use crate::algebra::small::{slopes_along_entries, Small};
use crate::spec::family::Link;
use nalgebra::DVector;
use proflik_model::Random;

/// A term has each random block with this chance, and an eigenvalue from this share of its kernel's
/// mean up to the greatest.
const PRESENT: f64 = 0.7;
const LEAST_EIGENVALUE: f64 = 0.03;
/// The range of the noise of a site, over what is typical of it.
const NOISE: [f64; 2] = [0.01, 10.0];

fn log_uniform([low, high]: [f64; 2], random: &mut Random) -> f64 {
    low * (high / low).powf(random.uniform())
}

impl Latent<'_> {
    /// Terms by entries of θ.
    pub(super) fn random_terms(&self, count: usize) -> Small {
        let (entries, typical) = (self.parameters.entry_count(), self.typical_variances());
        let (mut terms, mut random, last) =
            (Small::zeros(count, entries + 1), Random::new(0), self.blocks.len() - 1);
        let greatest =
            Vec::from_iter(self.blocks.iter().map(|block| block.kernel.greatest_eigenvalue()));
        for mut term in terms.row_iter_mut() {
            let contrast = typical.map(|variance| random.normal() / variance.sqrt());
            // A liability's site has a noise in proportion to its whole variance.
            let mut proportional = DVector::zeros(typical.len());
            for (t, of) in self.stack.traits.iter().enumerate() {
                let (range, noise) =
                    (self.stack.range(t), log_uniform(NOISE, &mut random) * contrast[t].powi(2));
                let outcome = &self.stack.outcomes[range.start + random.below(range.len())];
                match of.link {
                    _ if !of.is_overdispersed => proportional[t] = noise,
                    Link::Identity => term[entries] += noise * typical[t],
                    Link::Log => term[entries] += noise / (1.0 + outcome.value),
                    link => term[entries] += noise * link.variance() / outcome.trials,
                }
            }
            for (k, (block, placed)) in self.blocks.iter().zip(&self.parameters.blocks).enumerate()
            {
                let eigenvalue = match k == last {
                    true => 1.0,
                    false if random.uniform() > PRESENT => 0.0,
                    false => log_uniform(
                        [LEAST_EIGENVALUE, greatest[k] / block.kernel.mean_diagonal],
                        &mut random,
                    ),
                };
                let has_slopes = block.columns.len() > 1;
                let columns = DVector::from_fn(block.columns.len(), |_, _| {
                    if has_slopes {
                        random.normal()
                    } else {
                        1.0
                    }
                });
                let loadings = DVector::from_fn(block.size(), |a, _| {
                    let (t, column) = block.coefficient(a);
                    contrast[t] * columns[column] * block.weight(a).sqrt()
                });
                let mut weights = &loadings * loadings.transpose() * eigenvalue;
                (0..block.size()).for_each(|a| {
                    weights[(a, a)] += proportional[block.coefficient(a).0] * block.weight(a)
                });
                placed
                    .entries
                    .clone()
                    .zip(slopes_along_entries(&weights))
                    .for_each(|(j, slope)| term[j] = slope);
            }
        }
        terms
    }
}

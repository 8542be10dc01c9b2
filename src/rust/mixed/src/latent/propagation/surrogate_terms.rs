//! The random terms log λ'θ from which the surrogate is made. Here θ is the variances, then 1.
//!
//! A term is the variance of one contrast of the Gaussian records that stand in for the user's:
//! each variance times an eigenvalue of its kernel, and the noise of a site.

use super::Latent;
use crate::algebra::small::Small;
use crate::spec::family::Link;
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
    /// Terms by entries of θ, for a model of one trait.
    pub(super) fn random_terms(&self, count: usize) -> Small {
        let (of, size) = (&self.stack.traits[0], self.blocks.len());
        let (mut terms, mut random) = (Small::zeros(count, size + 1), Random::new(0));
        let typical = self.typical_variances()[0];
        let kernels = self.blocks.iter().map(|block| &block.kernel);
        let greatest = Vec::from_iter(
            kernels.map(|kernel| kernel.greatest_eigenvalue() / kernel.mean_diagonal),
        );
        for mut term in terms.row_iter_mut() {
            let outcome = &self.stack.outcomes[random.below(self.stack.count())];
            let noise = log_uniform(NOISE, &mut random);
            // A liability's site has a noise in proportion to its whole variance.
            let (proportional, constant) = match of.link {
                _ if !of.is_overdispersed => (noise, 0.0),
                // Precise records are Gaussian, whose likelihood also falls as its variances shrink.
                _ if random.uniform() > PRESENT => (0.0, noise * typical),
                Link::Log => (0.0, noise / (1.0 + outcome.value)),
                link => (0.0, noise * link.variance() / outcome.trials),
            };
            term[size] = constant;
            for (k, block) in self.blocks.iter().enumerate() {
                let eigenvalue = match block.is_residual {
                    true => 1.0,
                    false if random.uniform() > PRESENT => 0.0,
                    false => log_uniform([LEAST_EIGENVALUE, greatest[k]], &mut random),
                };
                term[k] = (eigenvalue + proportional) * block.weight(0);
            }
        }
        terms
    }
}

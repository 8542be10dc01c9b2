//! The model at a point, in units in which each trait's typical record has a variance of 1.

use super::law::Law;
use super::restricted::FLAT_VARIANCE;
use super::Latent;
use crate::algebra::small::{scaled, Small};
use crate::latent::LEAST_RESIDUAL;
use crate::spec::block::total_of;
use nalgebra::DVector;

#[derive(Clone)]
pub struct Scaled {
    /// Of the blocks that relate observations, with the factors of levels last.
    pub covariances: Vec<Small>,
    /// For each trait, and without its thresholds.
    pub laws: Vec<Law<'static>>,
    /// The variance of each trait's predictor in a typical record.
    pub variances: Vec<f64>,
    /// The coefficients that are parameters.
    pub held: Vec<f64>,
}

/// A share of each variance that can be taken from a covariance matrix as independent noise. It is
/// smooth in the matrix, and at most the least eigenvalue of its correlations.
fn independent_share(covariance: &Small) -> f64 {
    let scales = covariance.diagonal().map(|v| if v > 0.0 { v.sqrt().recip() } else { 0.0 });
    let mut correlations = scaled(covariance, &scales);
    correlations.fill_diagonal(1.0);
    correlations.cholesky().map_or(0.0, |factor| factor.inverse().trace().recip())
}

impl Scaled {
    /// `None` where a trait has no variance, or an infinite one.
    pub fn new(model: &Latent, x: &[f64]) -> Option<Self> {
        let (blocks, traits) = (&model.blocks, &model.records.traits);
        let mut covariances = model.parameters.covariances(&model.parameters.to_point(x));
        let last = blocks.len() - 1;
        let [random, residuals] = [false, true].map(|is_residual| {
            total_of(blocks, &covariances, traits.len(), |k| (k == last) == is_residual).diagonal()
        });
        let independent = independent_share(&covariances[last]);
        let (mut laws, mut variances, mut scales) = (Vec::new(), Vec::new(), Vec::new());
        for (t, of) in traits.iter().enumerate() {
            let of_link = f64::from(of.is_overdispersed) * of.link.variance();
            let total = Some(random[t] + residuals[t] + of_link).filter(|v| v.is_normal())?;
            let least = f64::from(of_link == 0.0) * LEAST_RESIDUAL;
            let apart = least.max(independent * residuals[t] / total);
            let (noise, overdispersion, unit) = match of.is_overdispersed {
                true => (of_link / total, apart, total.recip()),
                false => (apart, 0.0, least.max(residuals[t] / total) / of.link.variance()),
            };
            let (link, first_threshold, unit) = (of.link, of.thresholds.start, unit.sqrt());
            laws.push(Law { link, unit, noise, overdispersion, thresholds: &[], first_threshold });
            variances.push((random[t] + (1.0 - independent) * residuals[t]) / total);
            scales.push(total.sqrt().recip());
        }
        let shared = covariances[last].diagonal() * (1.0 - independent);
        covariances[last].set_diagonal(&shared);
        for (block, covariance) in blocks.iter().zip(&mut covariances) {
            let scales = DVector::from_fn(block.size(), |a, _| scales[block.coefficient(a).0]);
            *covariance = scaled(covariance, &scales);
        }
        covariances.truncate(last + usize::from(traits.len() > 1));
        covariances.extend((0..model.factors).map(|_| Small::repeat(1, 1, FLAT_VARIANCE)));
        // Where the residual is raised, the coefficients keep their size beside the variance.
        let held = x[model.parameters.count()..].iter().zip(&model.stack.held).map(|(&b, &j)| {
            let t = model.stack.column_traits[j as usize];
            let given = residuals[t] / traits[t].link.variance();
            b * scales[t] * if traits[t].is_overdispersed { 1.0 } else { given.sqrt() }
        });
        Some(Self { held: held.collect(), covariances, laws, variances })
    }

    pub fn coordinates(&self) -> DVector<f64> {
        let apart = self.laws.iter().flat_map(|law| [law.noise, law.overdispersion]);
        let entries = self.covariances.iter().flatten().chain(&self.held).copied();
        DVector::from_vec(entries.chain(apart).collect())
    }
}

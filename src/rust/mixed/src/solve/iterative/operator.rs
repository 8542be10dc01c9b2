//! V as products with vectors.

use super::plan::IterativePlan;
use crate::algebra::dot;
use crate::algebra::krylov::Operator;
use crate::algebra::small::Small;
use crate::kernel::genotypes::Digits;
use crate::resources::Workers;
use crate::spec::products::{mixed, Effect};
use proflik_model::Result;
use std::sync::Arc;

/// A pass over genotypes or a dense matrix is shared by up to this many vectors.
const SHARED_PASS: usize = 64;

pub struct Variance<'a> {
    pub(super) plan: Arc<IterativePlan<'a>>,
    pub(super) covariances: Vec<Small>,
    pub(super) digits: Digits,
    pub(super) workers: Workers,
}

impl<'a> IterativePlan<'a> {
    /// V at these covariances, between the scaled traits.
    pub(super) fn variance(
        self: &Arc<Self>,
        covariances: Vec<Small>,
        digits: Digits,
        workers: Workers,
    ) -> Variance<'a> {
        Variance { plan: self.clone(), covariances, digits, workers }
    }
}

impl Variance<'_> {
    /// Z'v and KZ'v, for each vector v and each coefficient in turn.
    fn relate(&self, effect: &Effect, vectors: &[&[f64]]) -> Result<[Vec<Vec<f64>>; 2]> {
        let pairs =
            vectors.iter().flat_map(|v| effect.loadings.iter().map(move |loading| (loading, v)));
        let gathered = self.workers.map(pairs, |(loading, vector)| loading.gather(vector))?;
        let related = effect.kernel.times_each(&gathered, self.digits, &self.workers)?;
        Ok([gathered, related])
    }

    /// For each vector v and each block, the derivatives of v'Vv in the block's covariance.
    pub fn forms(&self, vectors: &[&[f64]]) -> Result<Vec<Vec<Small>>> {
        let mut forms = vec![Vec::new(); vectors.len()];
        for (forms, vectors) in forms.chunks_mut(self.width()).zip(vectors.chunks(self.width())) {
            for effect in &self.plan.effects {
                let ([gathered, related], size) =
                    (self.relate(effect, vectors)?, effect.loadings.len());
                for (all, first) in forms.iter_mut().zip((0..).step_by(size)) {
                    let form = |a: usize, b: usize| dot(&gathered[first + a], &related[first + b]);
                    all.push(Small::from_fn(size, size, form));
                }
            }
        }
        Ok(forms)
    }

    /// For each variance of each block, the exact mean of z'ZKZ'z over all probes z.
    pub fn mean_forms(&self) -> Result<Vec<f64>> {
        let (plan, layout) = (&self.plan, &self.plan.layout);
        let mut traces = Vec::from_iter(plan.effects.iter().flat_map(Effect::traces));
        for (trait_index, part) in layout.parts.iter().enumerate().filter(|_| layout.reml) {
            for columns in Vec::from_iter(0..part.fixed.rank()).chunks(self.width()) {
                let column = |&j: &usize| plan.of_trait(trait_index, &part.fixed.orthonormal(j));
                let columns = Vec::from_iter(columns.iter().map(column));
                for forms in
                    self.forms(&Vec::from_iter(columns.iter().map(|column| &column[..])))?
                {
                    let pairs = traces.iter_mut().zip(diagonals(&forms));
                    pairs.for_each(|(trace, form)| *trace -= form);
                }
            }
        }
        Ok(traces.into_iter().map(|trace| trace / layout.freedom()).collect())
    }
}

/// Of each block in turn.
pub fn diagonals(blocks: &[Small]) -> impl Iterator<Item = f64> + '_ {
    blocks.iter().flat_map(|block| (0..block.nrows()).map(|a| block[(a, a)]))
}

impl Operator for Variance<'_> {
    fn size(&self) -> usize {
        self.plan.layout.size()
    }

    fn width(&self) -> usize {
        match self.plan.effects.iter().any(|effect| effect.kernel.shares_passes()) {
            true => SHARED_PASS,
            false => self.workers.threads(),
        }
    }

    fn times(&self, vectors: &[&[f64]]) -> Result<Vec<Vec<f64>>> {
        let mut images = vec![vec![0.0; self.size()]; vectors.len()];
        let blocks = self.plan.effects.iter().zip(&self.covariances);
        for (effect, covariance) in blocks.filter(|(_, covariance)| covariance.amax() > 0.0) {
            let [_, related] = self.relate(effect, vectors)?;
            let jobs = images.iter_mut().zip(related.chunks(effect.loadings.len()));
            self.workers.map(jobs, |(image, related)| {
                let parts = effect.loadings.iter().zip(mixed(covariance, related));
                parts.for_each(|(loading, effects)| loading.spread(&effects, image));
            })?;
        }
        Ok(images)
    }

    fn remove_fixed(&self, vector: &mut [f64]) -> Vec<f64> {
        let parts = self.plan.layout.parts.iter();
        parts
            .flat_map(|part| part.fixed.remove_from(&mut vector[part.observations.clone()]))
            .collect()
    }

    fn workers(&self) -> &Workers {
        &self.workers
    }
}

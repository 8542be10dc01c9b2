//! V as products with vectors.

use super::plan::IterativePlan;
use crate::algebra::dot;
use crate::algebra::krylov::Operator;
use crate::algebra::small::{pairs, scaled, slopes_along_entries, Small};
use crate::kernel::genotypes::Digits;
use crate::resources::Workers;
use crate::spec::products::{mixed, Effect};
use faer::{Mat, MatRef};
use proflik_model::Result;
use std::sync::Arc;

/// A pass over genotypes or a dense matrix is shared by up to this many vectors.
const SHARED_PASS: usize = 64;

#[derive(Clone)]
pub struct Variance<'a> {
    pub(super) plan: Arc<IterativePlan<'a>>,
    pub covariances: Vec<Small>,
    /// The entries whose derivatives count as 0. It may be empty.
    pub ignored: Vec<bool>,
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
        Variance { plan: self.clone(), covariances, ignored: Vec::new(), digits, workers }
    }
}

impl Variance<'_> {
    pub fn freedom(&self) -> f64 {
        self.plan.layout.freedom()
    }

    /// What the likelihood's log determinant has beyond this operator's.
    pub fn log_det_offset(&self) -> f64 {
        self.plan.log_det()
    }

    /// For a reduced model with this many entries.
    pub fn most_probes(&self, entries: usize) -> usize {
        self.plan.most_probes(1, entries)
    }

    /// Refuses more vectors than the memory holds.
    pub fn require(&self, vectors: usize) -> Result<()> {
        self.plan.reserve((vectors * self.size()) as f64)
    }

    /// A vector with each trait's part multiplied by a power of its scale.
    pub fn scaled(&self, vector: &[f64], power: i32) -> Vec<f64> {
        let parts = self.plan.layout.parts.iter().zip(&self.plan.scales);
        let scaled = parts.flat_map(|(part, scale)| {
            let factor = scale.powi(power);
            vector[part.observations.clone()].iter().map(move |entry| factor * entry)
        });
        scaled.collect()
    }

    /// A lower bound, from the residual alone.
    pub(super) fn least_eigenvalue(&self) -> f64 {
        let blocks = self.plan.effects.iter().zip(&self.covariances).skip(self.plan.first_residual);
        let least = blocks.map(|(effect, covariance)| {
            let roots = effect.loadings.iter().map(|loading| {
                let entries = loading.transposed.triplets();
                let sizes = entries.map(|(i, _, z)| z.abs() * effect.kernel.diagonal[i].sqrt());
                sizes.reduce(f64::min).unwrap_or(f64::MAX.cbrt())
            });
            scaled(covariance, &Vec::from_iter(roots).into()).symmetric_eigenvalues().min()
        });
        least.fold(f64::INFINITY, f64::min)
    }

    /// Z'v and KZ'v, for each vector v and each coefficient in turn.
    fn relate(&self, effect: &Effect, vectors: &[impl Vector]) -> Result<[Vec<Vec<f64>>; 2]> {
        let pairs =
            vectors.iter().flat_map(|v| effect.loadings.iter().map(move |loading| (loading, v)));
        let gathered = self.workers.map(pairs, |(loading, v)| loading.gather(v.as_ref()))?;
        let related = effect.kernel.times_each(&gathered, self.digits, &self.workers)?;
        Ok([gathered, related])
    }

    fn is_ignored(&self, entry: usize) -> bool {
        self.ignored.get(entry) == Some(&true)
    }

    /// For each vector v, v'Vᵢv along each entry.
    pub fn forms(&self, vectors: &[impl Vector]) -> Result<Vec<Vec<f64>>> {
        let mut forms = vec![Vec::new(); vectors.len()];
        for (forms, vectors) in forms.chunks_mut(self.width()).zip(vectors.chunks(self.width())) {
            for effect in &self.plan.effects {
                let ([gathered, related], size) =
                    (self.relate(effect, vectors)?, effect.loadings.len());
                for (all, first) in forms.iter_mut().zip((0..).step_by(size)) {
                    let form = |a: usize, b: usize| dot(&gathered[first + a], &related[first + b]);
                    for slope in slopes_along_entries(&Small::from_fn(size, size, form)) {
                        all.push(if self.is_ignored(all.len()) { 0.0 } else { slope });
                    }
                }
            }
        }
        Ok(forms)
    }

    /// Visits each entry with Vᵢ times the vectors, in columns. All entries share one pass.
    pub fn derivatives(
        &self,
        vectors: &[Vec<f64>],
        visit: &mut dyn FnMut(usize, MatRef<f64>),
    ) -> Result<()> {
        let (mut entry, mut images) = (0, Mat::zeros(self.size(), vectors.len()));
        for effect in &self.plan.effects {
            let ([_, related], size) = (self.relate(effect, vectors)?, effect.loadings.len());
            for pair in pairs(size) {
                if !self.is_ignored(entry) {
                    images.fill(0.0);
                    for (j, related) in related.chunks(size).enumerate() {
                        effect.spread_mixed(&[(pair, 1.0)], related, images.col_as_slice_mut(j));
                    }
                    visit(entry, images.as_ref());
                }
                entry += 1;
            }
        }
        Ok(())
    }

    /// For each entry, the exact mean of z'Vᵢz over all probes z, where that is known.
    pub fn mean_forms(&self) -> Result<Vec<Option<f64>>> {
        let (plan, layout, mut means) = (&self.plan, &self.plan.layout, Vec::new());
        for effect in &plan.effects {
            let traces = Vec::from_iter(effect.traces());
            for (a, b) in pairs(traces.len()) {
                let apart = effect.loadings[a].observations != effect.loadings[b].observations;
                let trace = if a == b { Some(traces[a]) } else { apart.then_some(0.0) };
                means.push(trace.filter(|_| !self.is_ignored(means.len())));
            }
        }
        for (trait_index, part) in layout.parts.iter().enumerate().filter(|_| layout.reml) {
            for columns in Vec::from_iter(0..part.fixed.rank()).chunks(self.width()) {
                let column = |&j: &usize| plan.of_trait(trait_index, &part.fixed.orthonormal(j));
                for forms in self.forms(&Vec::from_iter(columns.iter().map(column)))? {
                    for (mean, form) in means.iter_mut().zip(forms) {
                        *mean = mean.map(|trace| trace - form);
                    }
                }
            }
        }
        Ok(means.iter().map(|mean| mean.map(|trace| trace / layout.freedom())).collect())
    }

    /// Each vector times the V of its own covariances. They share one pass.
    pub fn times_at(
        &self,
        covariances: &[&[Small]],
        vectors: &[impl Vector],
    ) -> Result<Vec<Vec<f64>>> {
        let mut images = vec![vec![0.0; self.size()]; vectors.len()];
        for (k, effect) in self.plan.effects.iter().enumerate() {
            if covariances.iter().all(|blocks| blocks[k].amax() == 0.0) {
                continue;
            }
            let [_, related] = self.relate(effect, vectors)?;
            let jobs = images.iter_mut().zip(related.chunks(effect.loadings.len()));
            self.workers.map(jobs.zip(covariances), |((image, related), blocks)| {
                let parts = effect.loadings.iter().zip(mixed(&blocks[k], related));
                parts.for_each(|(loading, effects)| loading.spread(&effects, image));
            })?;
        }
        Ok(images)
    }
}

/// Over the observations, owned or borrowed.
pub trait Vector: AsRef<[f64]> + Sync {}

impl<T: AsRef<[f64]> + Sync> Vector for T {}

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
        self.times_at(&vec![&self.covariances[..]; vectors.len()], vectors)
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

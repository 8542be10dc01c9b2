//! What the iterative back end computes once for a pattern of records.

use crate::algebra::krylov::{FIRST_PROBES, MOST_PROBES};
use crate::kernel::Form;
use crate::resources::Resources;
use crate::spec::layout::Layout;
use crate::spec::products::Effect;
use crate::spec::Model;
use proflik_model::Result;
use std::sync::Arc;

/// The vectors over the observations that a fit holds at once: besides its recurrences, and for each
/// of those, of which there is one for each probe and each trait.
const VECTORS: (f64, f64) = (280.0, 2.0);

pub struct IterativePlan<'a> {
    pub(super) effects: Vec<Effect<'a>>,
    /// The residual's blocks come last.
    pub(super) first_residual: usize,
    pub(super) layout: Arc<Layout>,
    /// Each trait is multiplied by its own, so that their units do not slow the convergence.
    pub(super) scales: Vec<f64>,
    pub(super) resources: Resources,
    /// The doubles that the genotypes take, beside which all else must fit.
    calls: f64,
}

/// The curvature of a reduced model is taken from at least this share of the probes.
const LEAST_CURVED: f64 = 0.2;
/// Its subspaces begin with a vector for each entry, and grow to about this many.
const VECTORS_PER_ENTRY: usize = 3;

pub(super) fn doubles_for(recurrences: usize, layout: &Layout) -> f64 {
    (VECTORS.0 + VECTORS.1 * recurrences as f64) * layout.size() as f64
}

/// How many of the `probes` get a subspace. Each takes a solve for all but one of the `entries`, so
/// with few entries they take as many solves again as the probes do.
pub fn curved_probes(probes: usize, entries: usize) -> usize {
    (probes as f64 * LEAST_CURVED.max(1.0 / (entries.max(3) - 1) as f64)) as usize
}

impl<'a> IterativePlan<'a> {
    pub fn new(model: &Model, layout: Arc<Layout>, effects: &[Effect<'a>]) -> Result<Self> {
        let resources = model.resources;
        let calls = effects.iter().map(|effect| match &effect.kernel.form {
            Form::Genotypes(genotypes, _) => genotypes.doubles(),
            _ => 0.0,
        });
        let calls: f64 = calls.sum();
        resources.require(calls + doubles_for(FIRST_PROBES, &layout))?;
        let mut scales = vec![1.0];
        if layout.traits() > 1 {
            let total =
                layout.response(|trait_index, record| model.y[(record, trait_index)])?.total;
            scales = total.diagonal().iter().map(|variance| variance.sqrt().recip()).collect();
        }
        let scaled = |effect: &Effect<'a>| effect.scaled(|first| scales[layout.trait_of(first)]);
        let first_residual =
            model.covariances.partition_point(|block| block.term + 1 < model.terms.len());
        Ok(Self {
            effects: effects.iter().map(scaled).collect(),
            first_residual,
            layout,
            scales,
            resources,
            calls,
        })
    }

    pub(super) fn holds(&self, doubles: f64) -> bool {
        self.resources.holds(self.calls + doubles)
    }

    pub(super) fn reserve(&self, doubles: f64) -> Result<()> {
        self.resources.require(self.calls + doubles)
    }

    /// `entries` is 0 unless they are for a reduced model.
    pub(super) fn most_probes(&self, traits: usize, entries: usize) -> usize {
        let fit = |&probes: &usize| {
            let subspaces = VECTORS_PER_ENTRY * entries * curved_probes(probes, entries);
            let doubles = doubles_for(probes + traits, &self.layout);
            self.holds(doubles + (subspaces * self.layout.size()) as f64)
        };
        (FIRST_PROBES..=MOST_PROBES).rfind(fit).unwrap_or(FIRST_PROBES)
    }

    /// What the log determinant of the likelihood has beyond that of the operator.
    pub(super) fn log_det(&self) -> f64 {
        let reml = self.layout.reml;
        let by_trait = self.layout.parts.iter().zip(&self.scales).map(|(part, scale)| {
            let freedom = part.records.len() - if reml { part.fixed.rank() } else { 0 };
            let design = if reml { part.fixed.cross_log_det() - part.fixed.log_det } else { 0.0 };
            design - 2.0 * freedom as f64 * scale.ln()
        });
        self.layout.log_det + by_trait.sum::<f64>()
    }

    /// A vector over all observations, from one over a trait's.
    pub(super) fn of_trait(&self, trait_index: usize, values: &[f64]) -> Vec<f64> {
        let mut vector = vec![0.0; self.layout.size()];
        vector[self.layout.parts[trait_index].observations.clone()].copy_from_slice(values);
        vector
    }
}

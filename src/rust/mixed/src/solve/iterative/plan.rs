//! What the iterative back end computes once for a pattern of records.

use super::operator::Variance;
use crate::algebra::krylov::{Operator, FIRST_PROBES, MOST_PROBES};
use crate::algebra::small::Small;
use crate::kernel::genotypes::Digits;
use crate::resources::{Resources, Workers};
use crate::solve::ratio::{Runs, Setting};
use crate::spec::layout::Layout;
use crate::spec::products::Effect;
use crate::spec::Model;
use proflik_model::Result;
use std::sync::{Arc, Mutex};

/// The vectors over the observations that a fit holds at once: besides its recurrences, and for each
/// of those, of which there is one for each probe and each trait.
const VECTORS: (f64, f64) = (280.0, 2.0);

pub struct IterativePlan<'a> {
    pub(super) effects: Vec<Effect<'a>>,
    pub(crate) layout: Arc<Layout>,
    /// Each trait is multiplied by its own, so that their units do not slow the convergence.
    pub(super) scales: Vec<f64>,
    pub(super) resources: Resources,
}

fn doubles_for(recurrences: usize, layout: &Layout) -> f64 {
    (VECTORS.0 + VECTORS.1 * recurrences as f64) * layout.size() as f64
}

impl<'a> IterativePlan<'a> {
    pub fn new(model: &Model, layout: Arc<Layout>, effects: &[Effect<'a>]) -> Result<Self> {
        let resources = model.resources;
        resources.require(doubles_for(FIRST_PROBES, &layout))?;
        let mut scales = vec![1.0];
        if layout.traits() > 1 {
            let total =
                layout.response(|trait_index, record| model.y[(record, trait_index)])?.total;
            scales = total.diagonal().iter().map(|variance| variance.sqrt().recip()).collect();
        }
        let scaled = |effect: &Effect<'a>| effect.scaled(|first| scales[layout.trait_of(first)]);
        Ok(Self { effects: effects.iter().map(scaled).collect(), layout, scales, resources })
    }

    /// The operations in a product of V with one of many vectors.
    pub fn product_cost(&self) -> f64 {
        self.effects
            .iter()
            .map(|effect| effect.loadings.len() as f64 * effect.kernel.product_cost())
            .sum()
    }

    /// V at these covariances, between the scaled traits.
    pub(super) fn variance(
        self: &Arc<Self>,
        covariances: Vec<Small>,
        digits: Digits,
        workers: Workers,
    ) -> Variance<'a> {
        Variance { plan: self.clone(), covariances, digits, workers }
    }

    /// For a model with one ratio. Its curve is fixed once the runs end, so their rounding is no
    /// noise to the profiler, and single precision will do.
    pub fn runs(self: &Arc<Self>, traits: Vec<Vec<f64>>) -> Result<Arc<Mutex<Runs<'a>>>> {
        let (layout, mean_diagonal) = (&self.layout, self.effects[0].kernel.mean_diagonal);
        self.require(FIRST_PROBES, traits.len())?;
        let covariances =
            [mean_diagonal.recip(), 0.0].map(|variance| Small::from_element(1, 1, variance));
        let workers = self.resources.workers(layout.size());
        let operator = self.variance(covariances.into(), Digits::Single, workers);
        let setting = Setting {
            freedom: layout.freedom(),
            mean_diagonal,
            reml: layout.reml,
            most_probes: self.most_probes(traits.len()),
            log_det: layout.log_det + self.log_det(),
            mean_eigenvalue: operator.mean_forms()?[0] / mean_diagonal,
        };
        Runs::new(Box::new(operator), setting, traits)
    }

    /// Refuses probes and traits that the memory does not hold.
    pub fn require(&self, probes: usize, traits: usize) -> Result<()> {
        self.resources.require(doubles_for(probes + traits, &self.layout))
    }

    pub(super) fn most_probes(&self, traits: usize) -> usize {
        let fit = |probes: &usize| self.resources.holds(doubles_for(probes + traits, &self.layout));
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
        by_trait.sum()
    }

    /// A vector over all observations, from one over a trait's.
    pub(super) fn of_trait(&self, trait_index: usize, values: &[f64]) -> Vec<f64> {
        let mut vector = vec![0.0; self.layout.size()];
        vector[self.layout.parts[trait_index].observations.clone()].copy_from_slice(values);
        vector
    }
}

impl Variance<'_> {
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
                    let pairs = traces.iter_mut().zip(super::operator::diagonals(&forms));
                    pairs.for_each(|(trace, form)| *trace -= form);
                }
            }
        }
        Ok(traces.into_iter().map(|trace| trace / layout.freedom()).collect())
    }
}

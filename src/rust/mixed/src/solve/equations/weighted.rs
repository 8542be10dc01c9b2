//! The equations under weights that change. They may be 0, or negative.

use super::forms::{Forms, Links};
use super::plan::{Class, EquationPlan, Placement};
use super::separate::priors_of;
use super::solver::EquationSolver;
use crate::algebra::small::Small;
use crate::kernel::prior::Prior;
use crate::resources::{Resources, Workers};
use crate::solve::Weighted;
use crate::spec::block::Block;
use crate::spec::layout::Layout;
use proflik_model::{watch, Result};
use std::sync::Arc;

/// Pairs visited between two checkpoints.
const ROUND: usize = 1024;

impl<'a> EquationPlan<'a> {
    /// For the `records` of one trait.
    pub fn weighted(
        blocks: &Arc<[Block<'a>]>,
        records: usize,
        resources: Resources,
    ) -> Result<Arc<Self>> {
        let priors = priors_of(blocks, false, resources)?;
        Self::without_fixed(blocks.clone(), priors, records, Links::none(), resources)
    }

    /// The same plan, which also gives the covariances of some pairs.
    pub fn linking(&self, links: Links, resources: Resources) -> Result<Arc<Self>> {
        let (blocks, priors) = (self.blocks.clone(), self.priors.clone());
        Self::without_fixed(blocks, priors, self.records.len(), links, resources)
    }

    fn without_fixed(
        blocks: Arc<[Block<'a>]>,
        priors: Arc<[Prior]>,
        records: usize,
        links: Links,
        resources: Resources,
    ) -> Result<Arc<Self>> {
        let layout = Layout::of_records(0..records, records)?;
        Self::new(blocks, priors, &layout, Placement::Absent, Some(links), resources).map(Arc::new)
    }

    pub fn weighted_solver(self: Arc<Self>, workers: Workers) -> Box<dyn Weighted + 'a> {
        Box::new(EquationSolver::new(self, workers))
    }
}

impl EquationSolver<'_> {
    fn forms(&self) -> &Forms {
        self.plan.forms.as_ref().expect("a plan for weights")
    }

    /// For each cell of the forms, the posterior covariance of its two predictors' effects.
    fn covariances(&self) -> Vec<f64> {
        let mut all = Vec::with_capacity(self.plan.products.len());
        for Class { design_columns: [a, b], positions, .. } in &self.plan.classes {
            let weights = self.maps[*a].tr_mul(&self.maps[*b]);
            let covariance = |positions: &[usize]| -> f64 {
                positions
                    .iter()
                    .zip(weights.as_slice())
                    .map(|(&at, weight)| weight * self.inverse[at])
                    .sum()
            };
            all.extend(positions.chunks_exact(weights.len()).map(covariance));
        }
        self.forms().of_cells.as_ref().map(|cells| cells.transpose_times(&all)).unwrap_or(all)
    }
}

impl Weighted for EquationSolver<'_> {
    fn factorise_weighted(
        &mut self,
        covariances: &[Small],
        weights: &[f64],
    ) -> Result<Option<f64>> {
        self.reweighted = Some(self.forms().cross_products(weights));
        crate::solve::Solver::factorise(self, covariances)
    }

    fn prior_variances(&mut self, covariances: &[Small]) -> Result<Option<Vec<f64>>> {
        let unweighted =
            self.factorise_weighted(covariances, &vec![0.0; self.plan.records.len()])?;
        unweighted.map(|_| self.variances()).transpose()
    }

    fn variances(&mut self) -> Result<Vec<f64>> {
        self.invert()?;
        Ok(self.forms().of_records.transpose_times(&self.covariances()))
    }

    fn times(&self, vector: &[f64]) -> Vec<f64> {
        self.fitted(self.solutions(1, |_| vec![vector.to_vec()]).col_as_slice(0), 0)
    }

    fn pairs(&self, visit: &mut dyn FnMut(usize, usize, f64)) -> Result<()> {
        let Forms { of_pairs, pairs, .. } = self.forms();
        let covariances = of_pairs.transpose_times(&self.covariances());
        for (index, (&(i, j), covariance)) in pairs.iter().zip(covariances).enumerate() {
            if index % ROUND == 0 {
                watch::checkpoint()?;
            }
            visit(i as usize, j as usize, covariance);
        }
        Ok(())
    }
}

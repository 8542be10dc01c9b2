//! The normal law of the records' random parts, given a Gaussian site for each.

use super::relatives::{PairReach, Relatives};
use crate::algebra::small::Small;
use crate::kernel::indefinite::needs_semi_definite;
use crate::resources::{Resources, Workers};
use crate::solve::choice::weighted_by_families;
use crate::solve::equations::{EquationPlan, Links};
use crate::solve::families::{Families, FamilyPlan};
use crate::solve::Weighted;
use crate::spec::block::Block;
use crate::spec::Model;
use proflik_model::{Error, Result};
use std::sync::Arc;

/// A pair's covariance needs its place in the factor. These are tried in turn, until the pairs and
/// their factor are affordable. The last is always taken.
const REACHES: [PairReach; 4] = [
    PairReach { distance: 3, crowd: 60 },
    PairReach { distance: 2, crowd: 20 },
    PairReach { distance: 2, crowd: 6 },
    PairReach { distance: 1, crowd: 20 },
];
const AFFORDABLE_PAIRS: f64 = 2e5;
/// A factor is affordable with this many entries over the square of the number of effects, since
/// more of those need many more points, or with this many times the entries of the plain one.
const AFFORDABLE_ENTRIES: f64 = 1e6;
const AFFORDABLE_GROWTH: f64 = 3.0;

pub enum PosteriorPlan<'a> {
    Families(Arc<FamilyPlan<'a>>),
    Equations {
        /// For the sweeps, unless the pairs add nothing to the factor.
        plain: Option<Arc<EquationPlan<'a>>>,
        linked: Arc<EquationPlan<'a>>,
        /// About what the pairs that are not linked would add, as a share of those that are.
        omitted_share: f64,
    },
}

impl<'a> PosteriorPlan<'a> {
    /// `describe` and the records that stand for others are as for `FamilyPlan::weighted`. The first
    /// `relating` blocks say who is a relative.
    pub fn new(
        model: &Model,
        blocks: &Arc<[Block<'a>]>,
        relating: usize,
        families: &Families,
        describe: impl Fn(usize, &mut Vec<u64>),
    ) -> Result<(Self, Vec<u32>)> {
        if !weighted_by_families(model, blocks, families) {
            let records = families.sizes().sum();
            return Ok((
                Self::equations(blocks, relating, records, model.resources)?,
                (0..records as u32).collect(),
            ));
        }
        let (plan, standing) = FamilyPlan::weighted(blocks, families, describe, model.resources)?;
        match plan.deficit > 0.0 {
            true => Err(needs_semi_definite(-plan.deficit)),
            false => Ok((Self::Families(plan), standing)),
        }
    }

    fn equations(
        blocks: &Arc<[Block<'a>]>,
        relating: usize,
        records: usize,
        resources: Resources,
    ) -> Result<Self> {
        let (plain, random) =
            (EquationPlan::weighted(blocks, records, resources)?, &blocks[..relating]);
        let (relatives, effects) =
            (Relatives::new(random, records)?, random.iter().map(Block::size).sum::<usize>());
        let affordable = (AFFORDABLE_ENTRIES / effects.pow(2) as f64)
            .max(AFFORDABLE_GROWTH * plain.factor_length() as f64);
        for (index, reach) in REACHES.into_iter().enumerate() {
            let (is_last, (count, omitted_share)) =
                (index + 1 == REACHES.len(), relatives.count(reach));
            if count > AFFORDABLE_PAIRS && !is_last {
                continue;
            }
            let most_entries = if is_last { f64::INFINITY } else { affordable };
            let linked = match plain
                .linking(Links { pairs: relatives.pairs(reach), most_entries }, resources)
            {
                Err(Error::Refused { kind: "memory", .. }) if !is_last => continue,
                linked => linked?,
            };
            let plain = (plain.factor_length() < linked.factor_length()).then_some(plain);
            return Ok(Self::Equations { plain, linked, omitted_share });
        }
        unreachable!("the last reach is always taken")
    }

    pub fn posterior(&self, workers: Workers) -> Posterior<'a> {
        let (solver, for_pairs, omitted_share) = match self {
            Self::Families(plan) => (plan.clone().weighted_solver(workers), None, 0.0),
            Self::Equations { plain, linked, omitted_share } => {
                let solver =
                    |plan: &Arc<EquationPlan<'a>>| plan.clone().weighted_solver(workers.clone());
                (
                    solver(plain.as_ref().unwrap_or(linked)),
                    plain.as_ref().map(|_| solver(linked)),
                    *omitted_share,
                )
            }
        };
        Posterior {
            solver,
            for_pairs,
            omitted_share,
            covariances: Vec::new(),
            precisions: Vec::new(),
        }
    }
}

/// Σ is the law's covariance, as in `Weighted`. The weights are the sites' precisions.
pub struct Posterior<'a> {
    solver: Box<dyn Weighted + 'a>,
    for_pairs: Option<Box<dyn Weighted + 'a>>,
    pub omitted_share: f64,
    covariances: Vec<Small>,
    precisions: Vec<f64>,
}

impl Posterior<'_> {
    /// Takes the covariances of the random blocks.
    pub fn set(&mut self, covariances: &[Small]) {
        self.covariances = [covariances, &[Small::identity(1, 1)]].concat();
    }

    pub fn prior_variances(&mut self) -> Result<Option<Vec<f64>>> {
        self.solver.prior_variances(&self.covariances)
    }

    /// The log determinant of I + WV and the diagonal of Σ.
    pub fn factorise(&mut self, precisions: &[f64]) -> Result<Option<(f64, Vec<f64>)>> {
        precisions.clone_into(&mut self.precisions);
        let log_det = self.solver.factorise_weighted(&self.covariances, precisions)?;
        log_det.map(|log_det| Ok((log_det, self.solver.variances()?))).transpose()
    }

    pub fn times(&self, vector: &[f64]) -> Vec<f64> {
        self.solver.times(vector)
    }

    /// Visits each pair of related records once, with its entry of Σ.
    pub fn pairs(&mut self, visit: &mut dyn FnMut(usize, usize, f64)) -> Result<()> {
        let Some(solver) = &mut self.for_pairs else { return self.solver.pairs(visit) };
        let singular = || Error::refused("numerical", "The mixed-model equations are singular.");
        solver.factorise_weighted(&self.covariances, &self.precisions)?.ok_or_else(singular)?;
        solver.variances()?;
        solver.pairs(visit)
    }
}

//! The families under weights that change, which must be positive. With P = (V + W⁻¹)⁻¹, which is
//! regular even if V is not, Σ = W⁻¹ - W⁻¹PW⁻¹.

use super::plan::FamilyPlan;
use super::solver::{FamilySolver, Reweighted};
use super::Families;
use crate::algebra::small::Small;
use crate::algebra::sparse::{places, Pivots};
use crate::resources::{Resources, Workers};
use crate::solve::Weighted;
use crate::spec::block::Block;
use crate::spec::layout::Layout;
use faer::Mat;
use proflik_model::{watch, Result};
use std::collections::HashMap;
use std::sync::Arc;

impl<'a> FamilyPlan<'a> {
    /// The plan for one trait, in which families that are alike are kept once. `describe` adds to a
    /// key all that is known of a record besides its random effects. Also gives the record that
    /// stands for each. Those that stand for themselves are the plan's observations.
    pub fn weighted(
        blocks: &Arc<[Block<'a>]>,
        families: &Families,
        describe: impl Fn(usize, &mut Vec<u64>),
        resources: Resources,
    ) -> Result<(Arc<Self>, Vec<u32>)> {
        let count = families.family.len();
        let plan_of = |records: &[u32]| {
            let layout = Layout::of_records(records.iter().map(|&record| record as usize), count)?;
            Self::new(blocks.clone(), families, &layout, resources)
        };
        let whole = plan_of(&Vec::from_iter(0..count as u32))?;
        resources.require((whole.matrices.len() + 3) as f64 * whole.structure.length() as f64)?;
        let standing = whole.first_of_like(families, describe);
        let kept = Vec::from_iter((0..count as u32).filter(|&i| standing[i as usize] == i));
        let mut plan = if kept.len() == count { whole } else { plan_of(&kept)? };
        let place = places(&kept, count);
        plan.copies = vec![0.0; kept.len()];
        standing.iter().for_each(|&record| plan.copies[place[record as usize] as usize] += 1.0);
        Ok((Arc::new(plan), standing))
    }

    /// For each record, the one in its place in the first family that is like its own.
    fn first_of_like(
        &self,
        families: &Families,
        describe: impl Fn(usize, &mut Vec<u64>),
    ) -> Vec<u32> {
        let same = |a: &u32, b: &u32| families.of(*a as usize) == families.of(*b as usize);
        let groups = Vec::from_iter(self.order.chunk_by(same));
        let (mut standing, mut seen, mut first_row) =
            (vec![0; self.order.len()], HashMap::new(), 0);
        let random = &self.matrices[..self.matrices.len() - 1];
        for (index, &records) in groups.iter().enumerate() {
            let mut key = vec![records.len() as u64];
            let is_alone_in_size =
                index == 0 && groups.get(1).is_none_or(|next| next.len() < records.len());
            for (row, &record) in (first_row..).zip(records).filter(|_| !is_alone_in_size) {
                describe(record as usize, &mut key);
                let entries =
                    random.iter().flatten().flat_map(|all| &all[self.structure.column(row).0]);
                let designs = self.designs.iter().flatten().flatten().map(|design| &design[row]);
                key.extend(entries.chain(designs).map(|value| value.to_bits()));
            }
            let like = seen.entry(key).or_insert(records);
            records
                .iter()
                .zip(*like)
                .for_each(|(&record, &first)| standing[record as usize] = first);
            first_row += records.len();
        }
        standing
    }

    pub fn weighted_solver(self: Arc<Self>, workers: Workers) -> Box<dyn Weighted + 'a> {
        Box::new(FamilySolver::new(self, workers))
    }
}

impl FamilySolver<'_> {
    fn assemble_prior(&mut self, covariances: &[Small]) {
        if self.reweighted.covariances != covariances {
            self.plan.assemble(
                &covariances[..covariances.len() - 1],
                &self.packed,
                &mut self.factor,
            );
            self.reweighted.prior.clone_from(&self.factor.values);
            self.reweighted.covariances = covariances.to_vec();
        }
    }

    /// A value for each row, in the order of the observations.
    fn by_observation(&self, value: impl Fn(usize) -> f64) -> Vec<f64> {
        let mut all = vec![0.0; self.plan.order.len()];
        self.plan.order.iter().enumerate().for_each(|(row, &i)| all[i as usize] = value(row));
        all
    }
}

impl Weighted for FamilySolver<'_> {
    fn factorise_weighted(
        &mut self,
        covariances: &[Small],
        weights: &[f64],
    ) -> Result<Option<f64>> {
        self.assemble_prior(covariances);
        let FamilyPlan { structure, order, copies, .. } = &*self.plan;
        self.reweighted.noise = order.iter().map(|&i| weights[i as usize].recip()).collect();
        let (Reweighted { prior, noise, .. }, values) = (&self.reweighted, &mut self.factor.values);
        values.copy_from_slice(prior);
        noise.iter().enumerate().for_each(|(row, noise)| values[structure.diagonal(row)] += noise);
        let definite = self.factor.factorise(structure, Pivots::Positive, &self.workers)?;
        let term = |(row, &i): (usize, &u32)| {
            copies[i as usize]
                * (self.factor.values[structure.diagonal(row)].powi(2) / noise[row]).ln()
        };
        Ok(definite.then(|| order.iter().enumerate().map(term).sum()))
    }

    fn prior_variances(&mut self, covariances: &[Small]) -> Result<Option<Vec<f64>>> {
        self.assemble_prior(covariances);
        Ok(Some(
            self.by_observation(|row| self.reweighted.prior[self.plan.structure.diagonal(row)]),
        ))
    }

    fn variances(&mut self) -> Result<Vec<f64>> {
        let (structure, noise) = (&self.plan.structure, &self.reweighted.noise);
        self.factor.selected_inverse(
            structure,
            structure.size(),
            &mut self.inverse,
            &self.workers,
        )?;
        Ok(self.by_observation(|row| {
            noise[row] * (1.0 - noise[row] * self.inverse[structure.diagonal(row)]).max(0.0)
        }))
    }

    fn times(&self, vector: &[f64]) -> Vec<f64> {
        let (FamilyPlan { structure, order, .. }, noise) = (&*self.plan, &self.reweighted.noise);
        let working = |row: usize| noise[row] * vector[order[row] as usize];
        let mut side = Mat::from_fn(order.len(), 1, |row, _| working(row));
        self.factor.solve(structure, &mut side, &self.workers);
        self.by_observation(|row| working(row) - noise[row] * side[(row, 0)])
    }

    fn pairs(&self, visit: &mut dyn FnMut(usize, usize, f64)) -> Result<()> {
        let (FamilyPlan { structure, order, .. }, noise) = (&*self.plan, &self.reweighted.noise);
        for j in (0..order.len()).filter(|&j| structure.column(j).0.len() > 1) {
            watch::checkpoint()?;
            for (i, entry) in (j..).zip(&self.inverse[structure.column(j).0]).skip(1) {
                visit(order[j] as usize, order[i] as usize, -entry * noise[i] * noise[j]);
            }
        }
        Ok(())
    }
}

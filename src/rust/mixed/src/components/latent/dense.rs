//! The posterior from V itself, family by family. Families that are alike are kept once.

use super::posterior::Posterior;
use crate::algebra::add_scaled;
use crate::components::block::Block;
use crate::components::layout::Layout;
use crate::components::small::{entries, pairs, Small};
use crate::components::variance::Effect;
use crate::resources::{Resources, Workers};
use crate::sparse::{Factor, Pivots, Structure};
use faer::Mat;
use proflik_model::{watch, Result};
use std::collections::HashMap;

pub struct FamilyPlan {
    sizes: Vec<usize>,
    structure: Structure,
    /// For each entry of the covariances, the families' lower triangles of V's derivative.
    parts: Vec<Vec<f64>>,
    /// The records that are kept, family by family, and how many each stands for.
    pub kept: Vec<u32>,
    pub copies: Vec<f64>,
    /// For each of the user's records, the place of the one that stands for it.
    pub places: Vec<u32>,
}

/// Unrelated families share a product with V, so one product gives a column of each.
fn derivatives(
    blocks: &[Block],
    layout: &Layout,
    families: &[Vec<u32>],
    starts: &[usize],
) -> Result<Vec<Vec<f64>>> {
    let (mut parts, largest) = (Vec::new(), families.first().map_or(0, Vec::len));
    for block in blocks {
        let (effect, first) = (Effect::new(block, layout), parts.len());
        parts.extend(pairs(block.size()).map(|_| vec![0.0; starts[families.len()]]));
        for j in 0..largest {
            watch::checkpoint()?;
            let reached = || families.iter().take_while(|own| own.len() > j);
            let mut unit = vec![0.0; layout.records];
            reached().for_each(|own| unit[own[j] as usize] = 1.0);
            let related = effect.relate(&unit);
            for (part, (a, b)) in parts[first..].iter_mut().zip(pairs(block.size())) {
                let mut column = vec![0.0; layout.records];
                effect.loadings[a].spread(&related[b], &mut column);
                if a != b {
                    effect.loadings[b].spread(&related[a], &mut column);
                }
                for (own, start) in reached().zip(starts) {
                    let top = start + j * own.len() - j * j.saturating_sub(1) / 2;
                    let values = own[j..].iter().map(|&record| column[record as usize]);
                    part[top..].iter_mut().zip(values).for_each(|(entry, value)| *entry = value);
                }
            }
        }
    }
    Ok(parts)
}

impl FamilyPlan {
    /// `families` lists their records, largest family first. `describe` adds to a key all that is
    /// known of a record besides its relationships.
    pub fn new(
        blocks: &[Block],
        layout: &Layout,
        families: &[Vec<u32>],
        describe: impl Fn(usize, &mut Vec<u64>),
        resources: Resources,
    ) -> Result<Self> {
        let mut starts = vec![0];
        families.iter().for_each(|own| {
            starts.push(starts[starts.len() - 1] + own.len() * (own.len() + 1) / 2);
        });
        let count: usize = blocks.iter().map(|block| pairs(block.size()).count()).sum();
        resources.require((2 * count + 6) as f64 * starts[families.len()] as f64)?;
        let all = derivatives(blocks, layout, families, &starts)?;
        let (mut sizes, mut kept, mut parts) = (Vec::new(), Vec::new(), vec![Vec::new(); count]);
        let (mut seen, mut places) = (HashMap::new(), vec![0; layout.records]);
        for (index, own) in families.iter().enumerate() {
            let span = starts[index]..starts[index + 1];
            let mut key = vec![own.len() as u64];
            let is_alone_in_size =
                index == 0 && families.get(1).is_none_or(|f| f.len() < own.len());
            if !is_alone_in_size {
                own.iter().for_each(|&record| describe(record as usize, &mut key));
                key.extend(all.iter().flat_map(|part| &part[span.clone()]).map(|v| v.to_bits()));
            }
            let first = *seen.entry(key).or_insert_with(|| {
                parts.iter_mut().zip(&all).for_each(|(to, from)| to.extend(&from[span.clone()]));
                sizes.push(own.len());
                kept.extend(own);
                (kept.len() - own.len()) as u32
            });
            own.iter().zip(first..).for_each(|(&record, place)| places[record as usize] = place);
        }
        let mut copies = vec![0.0; kept.len()];
        places.iter().for_each(|&place| copies[place as usize] += 1.0);
        let structure = Structure::blocks(sizes.iter().copied());
        Ok(Self { sizes, structure, parts, kept, copies, places })
    }

    /// For each column: its record, its positions in the factor, and its start among the triangles.
    fn columns(&self) -> impl Iterator<Item = (usize, std::ops::Range<usize>, usize)> + '_ {
        let lengths = self.sizes.iter().flat_map(|&size| (1..=size).rev());
        lengths.enumerate().scan(0, |next, (j, length)| {
            let first = self.structure.diagonal(j);
            Some((j, first..first + length, std::mem::replace(next, *next + length)))
        })
    }
}

/// Factorises B = I + SVS, with S² = T, which is regular even if V is not. Then SΣS = I - B⁻¹.
pub struct FamilyPosterior<'p> {
    plan: &'p FamilyPlan,
    workers: Workers,
    prior: Vec<f64>,
    roots: Vec<f64>,
    factor: Factor,
    inverse: Vec<f64>,
}

impl<'p> FamilyPosterior<'p> {
    pub fn new(plan: &'p FamilyPlan, workers: Workers) -> Self {
        let (prior, roots, factor, inverse) = Default::default();
        Self { plan, workers, prior, roots, factor, inverse }
    }
}

impl Posterior for FamilyPosterior<'_> {
    fn set(&mut self, covariances: &[Small]) {
        self.prior = vec![0.0; self.plan.parts[0].len()];
        for (entry, part) in covariances.iter().flat_map(entries).zip(&self.plan.parts) {
            add_scaled(&mut self.prior, entry, part);
        }
    }

    fn prior_variances(&mut self) -> Result<Option<Vec<f64>>> {
        Ok(Some(self.plan.columns().map(|(_, _, start)| self.prior[start]).collect()))
    }

    fn factorise(&mut self, precisions: &[f64], variances: &mut [f64]) -> Result<Option<f64>> {
        let (plan, structure) = (self.plan, &self.plan.structure);
        self.roots = precisions.iter().map(|own| own.sqrt()).collect();
        self.factor.clear(structure);
        for (j, positions, start) in plan.columns() {
            let column = &mut self.factor.values[positions];
            let scaled = self.prior[start..].iter().zip(&self.roots[j..]);
            for (entry, (prior, root)) in column.iter_mut().zip(scaled) {
                *entry = prior * root * self.roots[j];
            }
            column[0] += 1.0;
        }
        if !self.factor.factorise(structure, Pivots::Positive, &self.workers)? {
            return Ok(None);
        }
        self.factor.selected_inverse(
            structure,
            variances.len(),
            &mut self.inverse,
            &self.workers,
        )?;
        let mut log_det = 0.0;
        for (j, positions, _) in plan.columns() {
            variances[j] = (1.0 - self.inverse[positions.start]).max(0.0) / precisions[j];
            log_det += 2.0 * plan.copies[j] * self.factor.values[positions.start].ln();
        }
        Ok(Some(log_det))
    }

    fn times(&self, vector: &[f64]) -> Vec<f64> {
        let mut side = Mat::from_fn(vector.len(), 1, |i, _| vector[i] / self.roots[i]);
        self.factor.solve(&self.plan.structure, &mut side, &self.workers);
        let each = vector.iter().zip(&self.roots).zip(side.col_as_slice(0));
        each.map(|((value, root), solved)| (value / root - solved) / root).collect()
    }

    fn pairs(&mut self, visit: &mut dyn FnMut(usize, usize, f64)) -> Result<()> {
        for (j, positions, _) in self.plan.columns().filter(|own| own.1.len() > 1) {
            watch::checkpoint()?;
            for (i, entry) in (j..).zip(&self.inverse[positions]).skip(1) {
                visit(j, i, -entry / (self.roots[i] * self.roots[j]));
            }
        }
        Ok(())
    }
}

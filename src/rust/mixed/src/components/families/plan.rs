//! Each effect's matrix over the observations, stored as the factor of V is.

use super::Families;
use crate::algebra::add_scaled;
use crate::components::definite::{first_definite, tolerated_shift};
use crate::components::kernel::Kernel;
use crate::components::layout::Layout;
use crate::components::square::Square;
use crate::resources::{Resources, Workers};
use crate::sparse::{places, Factor, Pivots, Structure};
use faer::Mat;
use proflik_model::{watch, Result};
use std::cmp::Reverse;
use std::ops::Range;

/// Stored values of one column whose rows are all of one trait.
pub struct Run {
    pub positions: Range<usize>,
    /// The traits of the column and of the rows. If they are equal, the run starts on the diagonal.
    pub traits: (usize, usize),
}

pub struct FamilyPlan {
    pub(super) structure: Structure,
    /// The observation in each row: the largest family first, and by trait within a family.
    pub(super) order: Vec<u32>,
    pub(super) runs: Vec<Run>,
    pub(super) matrices: Vec<Vec<f64>>,
    pub(super) x: Mat<f64>,
    /// For REML, the columns of X that lie within one family, each with its trait.
    pub(super) confined: Vec<(usize, usize)>,
    pub(super) mean_diagonals: Vec<f64>,
    pub(super) reml: bool,
}

impl FamilyPlan {
    pub fn new(
        kernels: &[Kernel],
        families: &Families,
        layout: &Layout,
        resources: Resources,
    ) -> Result<Self> {
        let observations: Vec<(usize, usize)> = layout.observations().collect();
        let family = |o: usize| families.family[observations[o].1];
        let mut order: Vec<u32> = (0..layout.size() as u32).collect();
        order.sort_by_key(|&o| family(o as usize));
        let mut groups: Vec<&[u32]> =
            order.chunk_by(|&a, &b| family(a as usize) == family(b as usize)).collect();
        groups.sort_by_key(|group| Reverse(group.len()));
        let sizes: Vec<usize> = groups.iter().map(|group| group.len()).collect();
        let order = groups.concat();

        let (rows, fixed) = (layout.size(), layout.x.width());
        let stored: f64 = sizes.iter().map(|&m| 0.5 * m as f64 * (m + m.min(256)) as f64).sum();
        let tall = (3 * fixed + 8 * kernels.len() + 16) as f64 * (rows + fixed) as f64;
        resources.require((kernels.len() + 2) as f64 * stored + tall)?;

        let structure = Structure::blocks(sizes.iter().copied());
        let in_rows: Vec<(usize, usize)> =
            order.iter().map(|&o| observations[o as usize]).collect();
        let matrices = kernels.iter().map(|kernel| pack(kernel, &structure, &sizes, &in_rows));
        let (mut x, row_of) = (Mat::zeros(rows, fixed), places(&order, rows));
        layout.x.triplets().for_each(|(i, j, value)| x[(row_of[i] as usize, j)] = value);
        let is_confined = |&j: &usize| {
            let rows = layout.x.rows(j);
            layout.reml && rows.iter().all(|&o| family(o as usize) == family(rows[0] as usize))
        };
        let plan = Self {
            matrices: matrices.collect::<Result<_>>()?,
            runs: runs(&structure, &in_rows),
            confined: (0..fixed)
                .filter(is_confined)
                .map(|j| (j, layout.trait_of_column(j)))
                .collect(),
            mean_diagonals: kernels.iter().map(|kernel| kernel.mean_diagonal).collect(),
            reml: layout.reml,
            structure,
            order,
            x,
        };
        for (effect, kernel) in kernels.iter().enumerate().filter(|(_, k)| k.is_supplied()) {
            plan.check_definite(effect, tolerated_shift(kernel), resources)?;
        }
        Ok(plan)
    }

    /// Writes V.
    pub(super) fn assemble(&self, covariances: &[Square], factor: &mut Factor) {
        factor.clear(&self.structure);
        for Run { positions, traits } in &self.runs {
            let target = &mut factor.values[positions.clone()];
            for (covariance, matrix) in covariances.iter().zip(&self.matrices) {
                add_scaled(target, covariance[*traits], &matrix[positions.clone()]);
            }
        }
    }

    fn check_definite(&self, effect: usize, tolerated: f64, resources: Resources) -> Result<()> {
        let (mut factor, workers) = (Factor::default(), Workers::new(resources.threads));
        first_definite(&[tolerated], |shift| {
            let mut covariances = vec![Square::default(); self.matrices.len()];
            covariances[effect] = Square::diagonal(1.0, 1.0);
            covariances[self.matrices.len() - 1] = Square::diagonal(shift, shift);
            self.assemble(&covariances, &mut factor);
            Ok(factor.factorise(&self.structure, Pivots::Positive, &workers)?.then_some(()))
        })
    }
}

/// Families are unrelated, so one product with the matrix gives a column of every family.
fn pack(
    kernel: &Kernel,
    structure: &Structure,
    sizes: &[usize],
    in_rows: &[(usize, usize)],
) -> Result<Vec<f64>> {
    let levels: Vec<Option<usize>> = in_rows.iter().map(|&(_, r)| kernel.level(r)).collect();
    let mut packed = vec![0.0; structure.length()];
    for rank in 0..sizes[0] {
        watch::checkpoint()?;
        let large = sizes.iter().take_while(|&&size| size > rank);
        let columns = large.scan(rank, |next, size| Some(std::mem::replace(next, *next + size)));
        let columns = columns.filter_map(|column| Some((column, levels[column]?)));
        let mut chosen = vec![0.0; kernel.size()];
        columns.clone().for_each(|(_, level)| chosen[level] = 1.0);
        let related = kernel.times(chosen);
        for (column, _) in columns {
            let entries = packed[structure.column(column).0].iter_mut().zip(&levels[column..]);
            entries.for_each(|(entry, level)| *entry = level.map_or(0.0, |level| related[level]));
        }
    }
    Ok(packed)
}

fn runs(structure: &Structure, in_rows: &[(usize, usize)]) -> Vec<Run> {
    let mut runs = Vec::new();
    for (column, &(own, _)) in in_rows.iter().enumerate() {
        let (Range { start, end }, rows) = structure.column(column);
        let split = start + rows.partition_point(|&row| in_rows[row as usize].0 == own);
        runs.push(Run { positions: start..split, traits: (own, own) });
        if split < end {
            runs.push(Run { positions: split..end, traits: (0, 1) });
        }
    }
    runs
}

//! Each term's kernel over the observations, stored as the factor of V is.

use super::Families;
use crate::algebra::small::Small;
use crate::algebra::sparse::{places, Factor, FactorStructure, Pivots};
use crate::algebra::{add_scaled, dot};
use crate::kernel::definite::{least_eigenvalue, tolerated_shift};
use crate::kernel::field::{Field, Locations};
use crate::kernel::indefinite::deficit;
use crate::kernel::Kernel;
use crate::resources::{Resources, Workers};
use crate::spec::block::Block;
use crate::spec::layout::Layout;
use faer::Mat;
use proflik_model::{watch, Result};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

/// Stored values of one column whose rows are all of one trait.
struct ColumnRun {
    positions: Range<usize>,
    column: usize,
    first_row: usize,
    /// The traits of the column and of the rows. If they are equal, the run starts on the diagonal.
    traits: (usize, usize),
}

/// A run's share of the derivative of V along an entry of a block's covariance. It is `factor`
/// times the kernel's entries, each times its row's value in the design if that is not 1.
struct RunDerivative<'p> {
    entry: (usize, usize),
    factor: f64,
    kernel: &'p [f64],
    design: Option<&'p [f64]>,
}

/// For some blocks, what stands in for their term's `matrices`.
pub(super) type Packed = BTreeMap<usize, Vec<Vec<f64>>>;

pub struct FamilyPlan<'a> {
    pub(super) blocks: Arc<[Block<'a>]>,
    pub(super) traits: usize,
    pub(super) structure: FactorStructure,
    /// The observation in each row: the largest family first, and by trait within a family.
    pub(super) order: Vec<u32>,
    runs: Vec<ColumnRun>,
    /// For each term, its kernel between each member of the rows and each member of the columns.
    /// The residual has only its diagonal.
    pub(super) matrices: Vec<Vec<Vec<f64>>>,
    /// For each term that is a field: where each row lies in it.
    locations: Vec<Option<Locations>>,
    /// Each block's columns of its design, in the order of the rows.
    pub(super) designs: Vec<Vec<Option<Vec<f64>>>>,
    /// For each row and trait, the row of that trait on the same record.
    twins: Vec<u32>,
    pub(super) x: Mat<f64>,
    /// For REML, the columns of X that lie within one family, each with its trait.
    pub(super) confined: Vec<(usize, usize)>,
    pub(super) reml: bool,
    /// The greatest among the kernels.
    pub deficit: f64,
    /// How many families each observation's stands for. Empty unless like families were merged.
    pub(super) copies: Vec<f64>,
}

impl<'a> FamilyPlan<'a> {
    pub fn new(
        blocks: Arc<[Block<'a>]>,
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
        let terms: Vec<&Block> =
            blocks.chunk_by(|a, b| a.term == b.term).map(|of_term| &of_term[0]).collect();
        let entries: usize = blocks.iter().map(|block| block.vectors).sum();
        let tall = (3 * fixed + 8 * entries + 16) as f64 * (rows + fixed) as f64;
        let packed: usize = terms.iter().map(|term| term.kernel.members().pow(2)).sum();
        resources.require((packed + 1) as f64 * stored + tall)?;

        let structure = FactorStructure::blocks(sizes.iter().copied());
        let in_rows: Vec<(usize, usize)> =
            order.iter().map(|&o| observations[o as usize]).collect();
        let matrices = terms.iter().map(|&Block { kernel, is_residual, .. }| match is_residual {
            true => Ok(vec![in_rows.iter().map(|&(_, record)| kernel.diagonal[record]).collect()]),
            false if kernel.field().is_some() => Ok(Vec::new()),
            false => pack(kernel, &structure, &sizes, &in_rows),
        });
        let locations = terms.iter().map(|&Block { kernel, .. }| {
            let levels = in_rows.iter().map(|&(_, record)| kernel.level(0, record));
            kernel.field().map(|field| field.lattice.locate(levels))
        });
        let in_order =
            |values: &Vec<f64>| in_rows.iter().map(|&(_, record)| values[record]).collect();
        let design = |block: &Block| {
            block.columns.iter().map(|column| column.values.as_ref().map(in_order)).collect()
        };
        let (mut x, row_of) = (Mat::zeros(rows, fixed), places(&order, rows));
        layout.x.triplets().for_each(|(i, j, value)| x[(row_of[i] as usize, j)] = value);
        let is_confined = |&j: &usize| {
            let rows = layout.x.rows(j);
            layout.reml && rows.iter().all(|&o| family(o as usize) == family(rows[0] as usize))
        };
        let mut plan = Self {
            matrices: matrices.collect::<Result<_>>()?,
            locations: locations.collect(),
            runs: runs(&structure, &in_rows),
            confined: (0..fixed)
                .filter(is_confined)
                .map(|j| (j, layout.trait_of_column(j)))
                .collect(),
            designs: blocks.iter().map(design).collect(),
            twins: twins(&in_rows, layout),
            blocks: blocks.clone(),
            traits: layout.traits(),
            reml: layout.reml,
            deficit: 0.0,
            copies: Vec::new(),
            structure,
            order,
            x,
        };
        for term in terms.iter().filter(|term| term.kernel.is_supplied()) {
            plan.deficit = plan.deficit.max(plan.deficit_of(term, resources)?);
        }
        Ok(plan)
    }

    /// A block's field, or its derivative `along` a parameter, as one of the `matrices`.
    pub(super) fn pack_field(
        &self,
        block: usize,
        field: &Field,
        along: Option<usize>,
    ) -> Vec<Vec<f64>> {
        let locations = self.locations[self.blocks[block].term].as_ref().expect("a field");
        let mut packed = vec![0.0; self.structure.length()];
        field.fill(along, locations, &mut packed, |j| self.structure.column(j).0);
        vec![packed]
    }

    /// Visits the pieces that a block has in a run, each with the positions of its values.
    #[inline]
    fn pieces(
        &self,
        (index, fields): (usize, &Packed),
        run: &ColumnRun,
        mut visit: impl FnMut(RunDerivative, Range<usize>),
    ) {
        let (block, designs) = (&self.blocks[index], &self.designs[index]);
        let (Some(first), Some(other)) =
            (block.first_of(run.traits.0), block.first_of(run.traits.1))
        else {
            return;
        };
        let matrices = fields.get(&index).unwrap_or(&self.matrices[block.term]);
        for (j, column_design) in designs.iter().enumerate() {
            let factor = column_design.as_ref().map_or(1.0, |values| values[run.column]);
            if factor == 0.0 {
                continue;
            }
            if block.is_residual {
                let twin = self.twins[run.column * self.traits + run.traits.1] as usize;
                if twin < self.order.len() {
                    let (at, kernel) =
                        (run.positions.start + twin - run.first_row, &matrices[0][twin..=twin]);
                    visit(
                        RunDerivative { entry: (other, first), factor, kernel, design: None },
                        at..at + 1,
                    );
                }
                continue;
            }
            for (i, design) in designs.iter().enumerate() {
                let members =
                    block.columns[i].member * block.kernel.members() + block.columns[j].member;
                let kernel = &matrices[members][run.positions.clone()];
                let design = design.as_ref().map(|values| &values[run.first_row..][..kernel.len()]);
                visit(
                    RunDerivative { entry: (other + i, first + j), factor, kernel, design },
                    run.positions.clone(),
                );
            }
        }
    }

    /// Writes V.
    pub(super) fn assemble(&self, covariances: &[Small], fields: &Packed, factor: &mut Factor) {
        factor.clear(&self.structure);
        for run in &self.runs {
            for (index, covariance) in covariances.iter().enumerate() {
                self.pieces((index, fields), run, |piece, positions| {
                    let (target, weight) =
                        (&mut factor.values[positions], piece.factor * covariance[piece.entry]);
                    let Some(design) = piece.design else {
                        return add_scaled(target, weight, piece.kernel);
                    };
                    let products = piece.kernel.iter().zip(design).map(|(k, z)| weight * k * z);
                    target.iter_mut().zip(products).for_each(|(entry, product)| *entry += product);
                });
            }
        }
    }

    /// For a block, the D for which the trace of M dV is that of D dG. M is symmetric, and stored
    /// with its diagonal halved.
    pub(super) fn trace(&self, index: usize, fields: &Packed, stored: &[f64]) -> Small {
        let mut half = Small::zeros(self.blocks[index].size(), self.blocks[index].size());
        for run in &self.runs {
            self.pieces((index, fields), run, |piece, positions| {
                let (RunDerivative { entry, factor, kernel, design }, stored) =
                    (piece, &stored[positions]);
                let weighted = |design: &[f64]| {
                    kernel.iter().zip(design).zip(stored).map(|((k, z), m)| k * z * m).sum()
                };
                half[entry] += factor * design.map_or_else(|| dot(kernel, stored), weighted);
            });
        }
        &half + half.transpose()
    }

    fn deficit_of(&self, block: &Block, resources: Resources) -> Result<f64> {
        let (Block { term, kernel, .. }, tolerated) = (block, tolerated_shift(&block.kernel));
        let (mut factor, workers) = (Factor::default(), Workers::new(resources.threads));
        let mut is_definite = |shift: f64| {
            factor.clear(&self.structure);
            for ColumnRun { positions, .. } in
                self.runs.iter().filter(|run| run.traits.0 == run.traits.1)
            {
                factor.values[positions.clone()]
                    .copy_from_slice(&self.matrices[*term][0][positions.clone()]);
                factor.values[positions.start] += shift;
            }
            factor.factorise(&self.structure, Pivots::Positive, &workers)
        };
        if is_definite(tolerated)? {
            return Ok(0.0);
        }
        let least = least_eigenvalue(tolerated, is_definite)? / kernel.mean_diagonal;
        deficit(least, kernel.size(), kernel.mean_diagonal)
    }
}

/// Families are unrelated, so one product with the matrix gives a column of every family.
fn pack(
    kernel: &Kernel,
    structure: &FactorStructure,
    sizes: &[usize],
    in_rows: &[(usize, usize)],
) -> Result<Vec<Vec<f64>>> {
    let members = kernel.members();
    let levels =
        |member| Vec::from_iter(in_rows.iter().map(|&(_, record)| kernel.level(member, record)));
    let levels: Vec<_> = (0..members).map(levels).collect();
    let mut packed = vec![vec![0.0; structure.length()]; members * members];
    for (member, rank) in
        (0..members).flat_map(|member| (0..sizes[0]).map(move |rank| (member, rank)))
    {
        watch::checkpoint()?;
        let large = sizes.iter().take_while(|&&size| size > rank);
        let columns = large.scan(rank, |next, size| Some(std::mem::replace(next, *next + size)));
        let columns = columns.filter_map(|column| Some((column, levels[member][column]?)));
        let mut chosen = vec![0.0; kernel.size()];
        columns.clone().for_each(|(_, level)| chosen[level] = 1.0);
        let related = kernel.times(chosen);
        for (column, _) in columns {
            for (other, levels) in levels.iter().enumerate() {
                let target = &mut packed[other * members + member][structure.column(column).0];
                let entries = target.iter_mut().zip(&levels[column..]);
                entries
                    .for_each(|(entry, level)| *entry = level.map_or(0.0, |level| related[level]));
            }
        }
    }
    Ok(packed)
}

fn runs(structure: &FactorStructure, in_rows: &[(usize, usize)]) -> Vec<ColumnRun> {
    let mut runs = Vec::new();
    for (column, &(column_trait, _)) in in_rows.iter().enumerate() {
        let (Range { mut start, end }, mut first_row) = (structure.column(column).0, column);
        while start < end {
            let other = in_rows[first_row].0;
            let length = in_rows[first_row..][..end - start].partition_point(|row| row.0 == other);
            runs.push(ColumnRun {
                positions: start..start + length,
                column,
                first_row,
                traits: (column_trait, other),
            });
            (start, first_row) = (start + length, first_row + length);
        }
    }
    runs
}

fn twins(in_rows: &[(usize, usize)], layout: &Layout) -> Vec<u32> {
    let traits = layout.traits();
    let keys: Vec<u32> = in_rows
        .iter()
        .map(|&(trait_index, record)| (record * traits + trait_index) as u32)
        .collect();
    let rows = places(&keys, layout.records * traits);
    in_rows.iter().flat_map(|&(_, record)| &rows[record * traits..][..traits]).copied().collect()
}

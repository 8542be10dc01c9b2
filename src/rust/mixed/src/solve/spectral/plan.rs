//! The kernel's eigenvectors, and the designs in them.

use crate::algebra::cross_product;
use crate::algebra::eigen::decompose;
use crate::algebra::sparse::{places, Sparse};
use crate::kernel::indefinite::{needs_semi_definite, rounding_limit};
use crate::kernel::relation::{Entries, Relation};
use crate::kernel::{Kernel, Source};
use crate::resources::{Resources, Workers};
use crate::spec::block::Block;
use crate::spec::layout::Layout;
use crate::spec::products::{Effect, Loading};
use crate::spec::Model;
use faer::linalg::evd::ComputeEigenvectors;
use faer::{ColRef, Mat, Par};
use proflik_model::{watch, Result};
use std::sync::Arc;

/// What decides whether a model can take this back end, and at what cost.
#[derive(Clone, Copy)]
pub struct SpectralShape<'a> {
    /// The block that has the dense kernel.
    pub block: usize,
    relation: Relation<'a>,
    /// About how many W has.
    pub columns: usize,
}

impl<'a> SpectralShape<'a> {
    pub fn of(model: &Model<'a>, blocks: &[Block]) -> Option<Self> {
        let source = |block: &Block| model.terms[block.term].source;
        let (residual, random) = blocks.split_last()?;
        let is_group =
            |block: &Block| matches!(source(block), Source::Matrix(Entries::Identity(_)));
        let is_plain = |block: &Block| block.is_intercept() && block.traits.len() == model.traits();
        let block = random.iter().position(|block| !is_group(block))?;
        let Source::Matrix(entries) = source(&random[block]) else { return None };
        let suits = random[block + 1..].iter().all(is_group)
            && is_plain(&random[block])
            && is_plain(residual)
            && matches!(source(residual), Source::Records(None));
        let levels = random
            .iter()
            .filter(|block| is_group(block))
            .map(|block| block.size() * block.kernel.size());
        let relation = Relation { entries, levels: model.terms[random[block].term].members[0] };
        suits.then(|| Self {
            block,
            relation,
            columns: levels.sum::<usize>() + fixed_columns(model),
        })
    }
}

/// The columns of W that have no prior: the fixed effects, and one for each gap in joint traits.
pub fn fixed_columns(model: &Model) -> usize {
    let gaps = |column: ColRef<f64>| {
        column.iter().filter(|y| y.is_nan()).count() * usize::from(model.traits() > 1)
    };
    model.designs.iter().zip(model.y.col_iter()).map(|(x, y)| x.columns() + gaps(y)).sum()
}

/// Columns of W that act on one trait and have no prior.
pub struct Free {
    pub trait_index: usize,
    pub columns: Mat<f64>,
}

pub struct SpectralPlan<'a> {
    pub(super) blocks: Arc<[Block<'a>]>,
    pub(super) dense: usize,
    pub(super) traits: usize,
    pub(super) eigenvalues: Vec<f64>,
    /// The transposed eigenvectors: a column for each record that has some trait.
    vectors: Mat<f64>,
    /// Each observation's trait, and its column of `vectors`.
    observations: Vec<(usize, usize)>,
    /// Each block of low rank, with Z for each of its design's columns.
    pub(super) groups: Vec<(usize, Vec<Mat<f64>>)>,
    /// Each trait's missing values, then each trait's fixed effects.
    pub(super) free: Vec<Free>,
    pub(super) fixed: usize,
    pub(super) reml: bool,
}

impl<'a> SpectralPlan<'a> {
    /// Also rotates the `effects`. With `lift`, a constant may be added to the kernel: REML is blind
    /// to that, and it lets the residual be 0 beside a centred matrix.
    pub fn new(
        blocks: Arc<[Block<'a>]>,
        shape: SpectralShape,
        layout: &Layout,
        effects: &mut [Effect<'a>],
        lift: bool,
        resources: Resources,
    ) -> Result<Self> {
        let mut records: Vec<u32> =
            layout.observations().map(|(_, record)| record as u32).collect();
        records.sort_unstable();
        records.dedup();
        let (size, traits, place) =
            (records.len(), layout.traits(), places(&records, layout.records));
        resources.require(size as f64 * (7 * size + 8 * traits * shape.columns) as f64)?;
        let (eigenvalues, vectors) =
            spectrum(shape.relation, &records, lift && layout.is_centred(), resources)?;
        let observations: Vec<_> = layout
            .observations()
            .map(|(trait_index, r)| (trait_index, place[r] as usize))
            .collect();
        // From columns by records.
        let rotate = |transposed: &Sparse| -> Result<Mat<f64>> {
            let mut rotated = Mat::zeros(size, transposed.height());
            for (i, vector) in vectors.col_iter().enumerate() {
                watch::checkpoint()?;
                for (j, value) in transposed.column(i) {
                    faer::zip!(rotated.col_mut(j), vector)
                        .for_each(|faer::unzip!(sum, entry)| *sum += value * entry);
                }
            }
            Ok(rotated)
        };

        let mut groups = Vec::new();
        for (index, (block, effect)) in blocks.iter().zip(effects).enumerate() {
            let designs: Vec<Sparse> = if block.is_residual || index == shape.block {
                let variances =
                    if block.is_residual { vec![1.0; size] } else { eigenvalues.clone() };
                effect.kernel = Arc::new(Kernel::independent(variances));
                vec![Sparse::diagonal(size, 1.0)]
            } else {
                let rotated = block.columns.iter().map(|column| {
                    rotate(&Sparse::build(block.kernel.size(), size, |i, entries| {
                        let record = records[i] as usize;
                        entries.add_all(
                            block
                                .kernel
                                .level(column.member, record)
                                .zip(Some(column.value(record))),
                        );
                    }))
                });
                let rotated: Vec<Mat<f64>> = rotated.collect::<Result<_>>()?;
                let by_rows = |z: &Mat<f64>| {
                    Sparse::build(z.ncols(), size, |i, entries| {
                        entries.add_all(z.row(i).iter().copied().enumerate())
                    })
                };
                let designs = rotated.iter().map(by_rows).collect();
                groups.push((index, rotated));
                designs
            };
            for (index, loading) in effect.loadings.iter_mut().enumerate() {
                let (trait_index, column) = block.coefficient(index);
                *loading = Loading::new(
                    trait_index * size..(trait_index + 1) * size,
                    designs[column].clone(),
                );
            }
        }

        let mut free = Vec::new();
        for (trait_index, part) in layout.parts.iter().enumerate() {
            let gaps: Vec<usize> =
                (0..size).filter(|&i| part.records.binary_search(&records[i]).is_err()).collect();
            free.push(Free {
                trait_index,
                columns: Mat::from_fn(size, gaps.len(), |i, j| vectors[(i, gaps[j])]),
            });
        }
        let row_of: Vec<u32> = observations.iter().map(|&(_, row)| row as u32).collect();
        for (trait_index, part) in layout.parts.iter().enumerate() {
            let columns: Vec<u32> = part.columns.clone().map(|j| j as u32).collect();
            free.push(Free {
                trait_index,
                columns: rotate(&layout.x.select(&row_of, size, &columns).transpose())?,
            });
        }
        let (dense, fixed, reml) = (shape.block, layout.x.width(), layout.reml);
        Ok(Self {
            blocks,
            dense,
            traits,
            eigenvalues,
            vectors,
            observations,
            groups,
            free,
            fixed,
            reml,
        })
    }

    /// A missing value is taken as 0.
    pub(super) fn rotated(&self, vector: &[f64]) -> Vec<f64> {
        let mut by_trait = Mat::zeros(self.eigenvalues.len(), self.traits);
        self.observations
            .iter()
            .zip(vector)
            .for_each(|(&(trait_index, row), &y)| by_trait[(row, trait_index)] = y);
        let rotated = cross_product(self.vectors.transpose(), by_trait.as_ref(), Par::Seq);
        (0..self.traits)
            .flat_map(|trait_index| rotated.col_as_slice(trait_index))
            .copied()
            .collect()
    }
}

/// The eigenvalues over some records, and the transposed eigenvectors.
fn spectrum(
    relation: Relation,
    records: &[u32],
    lift: bool,
    resources: Resources,
) -> Result<(Vec<f64>, Mat<f64>)> {
    let records: Vec<usize> = records.iter().map(|&record| record as usize).collect();
    let (scale, constant) = (relation.scale(&records), f64::from(lift) / records.len() as f64);
    let mut matrix = relation.gather(&records, scale);
    (0..records.len()).for_each(|j| {
        matrix.col_as_slice_mut(j)[j..].iter_mut().for_each(|entry| *entry += constant)
    });
    let (values, vectors) =
        decompose(matrix, ComputeEigenvectors::Yes, &Workers::new(resources.threads))?;
    if values[0] < rounding_limit(records.len()) {
        return Err(needs_semi_definite(values[0] * scale));
    }
    Ok((
        values.iter().map(|value| scale * value.max(0.0)).collect(),
        vectors.transpose().to_owned(),
    ))
}

//! One unstructured block of a term's covariance, with its columns of the term's design.

use super::{Covariance, Model};
use crate::algebra::small::{map_eigenvalues, scaled, shortfall, Root, Small};
use crate::kernel::Kernel;
use std::sync::Arc;

/// Columns that are this nearly aliased are given a start as if they were no nearer.
const LEAST_MOMENT: f64 = 1e-12;
/// An effect keeps this share of a trait's variance, so that Λ has an inverse. The score is exact
/// there, and the likelihood cannot tell it from 0.
const VANISHING: f64 = 1e-30;

#[derive(Clone)]
pub struct Column {
    /// Its place among its term's columns, which two blocks may share.
    pub index: usize,
    pub member: usize,
    /// For each record; `None` for an intercept.
    pub values: Option<Vec<f64>>,
}

impl Column {
    pub fn value(&self, record: usize) -> f64 {
        self.values.as_ref().map_or(1.0, |values| values[record])
    }
}

/// A *coefficient* is a row of the block's covariance: each column for one trait, then the next.
#[derive(Clone)]
pub struct Block<'a> {
    pub term: usize,
    pub kernel: Arc<Kernel<'a>>,
    pub columns: Vec<Column>,
    pub traits: Vec<usize>,
    pub is_residual: bool,
    /// The greatest that its covariance can have.
    pub rank: usize,
    /// At most how many vectors over the records its derivatives hold at once.
    pub vectors: usize,
    /// The mean products of each member's columns, over the records that the block acts on, times
    /// the kernel's mean diagonal.
    moments: Small,
}

impl<'a> Block<'a> {
    /// The term `whole` keeps all of its levels.
    pub fn all(model: &Model<'a>, whole: Option<usize>) -> proflik_model::Result<Vec<Self>> {
        let kernels = model.terms.iter().enumerate();
        let kernels = kernels.map(|(k, term)| {
            Kernel::new(term.source, &term.members, whole == Some(k), model.resources).map(Arc::new)
        });
        let kernels: Vec<_> = kernels.collect::<proflik_model::Result<_>>()?;
        let block = |covariance: &Covariance| {
            Self::new(model, covariance, kernels[covariance.term].clone())
        };
        Ok(model.covariances.iter().map(block).collect())
    }

    /// An intercept for one trait.
    pub fn intercept(term: usize, kernel: Kernel<'a>, is_residual: bool) -> Self {
        let (columns, moments) = (
            vec![Column { index: 0, member: 0, values: None }],
            Small::repeat(1, 1, kernel.mean_diagonal),
        );
        Self {
            term,
            kernel: Arc::new(kernel),
            columns,
            traits: vec![0],
            is_residual,
            rank: 1,
            vectors: 1,
            moments,
        }
    }

    /// The same random effects, with the `observations` of all traits as the records of one. Each
    /// is a trait and a record, and the kernel must have been made for them.
    pub fn stacked(&self, observations: &[(usize, usize)]) -> Self {
        let column = |index: usize| {
            let (trait_index, column) = self.coefficient(index);
            let column = &self.columns[column];
            let value =
                |&(of, record): &_| if of == trait_index { column.value(record) } else { 0.0 };
            Column {
                index,
                member: column.member,
                values: Some(observations.iter().map(value).collect()),
            }
        };
        Self {
            term: self.term,
            kernel: self.kernel.clone(),
            columns: (0..self.size()).map(column).collect(),
            traits: vec![0],
            is_residual: false,
            rank: self.rank,
            vectors: self.vectors,
            moments: Small::identity(self.traits.len(), self.traits.len()).kronecker(&self.moments),
        }
    }

    pub fn new(model: &Model, covariance: &Covariance, kernel: Arc<Kernel<'a>>) -> Self {
        let (design, records) = (model.terms[covariance.term].design, model.y.nrows());
        let width = design.map_or(1, |design| design.columns());
        let column = |&index: &usize| Column {
            index,
            member: index / width,
            values: design.map(|design| {
                let mut values = vec![0.0; records];
                design.column(index % width).for_each(|(record, value)| values[record] = value);
                values
            }),
        };
        let columns: Vec<Column> = covariance.columns.iter().map(column).collect();
        let active =
            (0..records).filter(|&r| columns.iter().any(|column| column.value(r) != 0.0)).count();
        let moments = Small::from_fn(columns.len(), columns.len(), |a, b| {
            let (a, b) = (&columns[a], &columns[b]);
            let sum: f64 = (0..records).map(|r| a.value(r) * b.value(r)).sum();
            f64::from(a.member == b.member) * kernel.mean_diagonal * sum / active.max(1) as f64
        });
        let (term, traits) = (covariance.term, covariance.traits.clone());
        let (is_residual, structure) = (term + 1 == model.terms.len(), &covariance.structure);
        let (rank, vectors) = match structure.is_in_entries() {
            true => (columns.len() * traits.len(), (columns.len() * traits.len()).pow(2)),
            false => (structure.rank(), structure.roles().len()),
        };
        Self { term, is_residual, kernel, columns, traits, rank, vectors, moments }
    }

    pub fn size(&self) -> usize {
        self.columns.len() * self.traits.len()
    }

    /// A coefficient's trait and column.
    pub fn coefficient(&self, index: usize) -> (usize, usize) {
        (self.traits[index / self.columns.len()], index % self.columns.len())
    }

    /// The first coefficient of a trait, if the block acts on it.
    pub fn first_of(&self, trait_index: usize) -> Option<usize> {
        self.traits
            .iter()
            .position(|&other| other == trait_index)
            .map(|place| place * self.columns.len())
    }

    pub fn is_intercept(&self) -> bool {
        matches!(self.columns[..], [Column { values: None, .. }])
    }

    /// The records that it acts on, if it gives each of them an effect of its own. There it can stand
    /// in for the residual.
    pub fn separated_records(&self) -> Option<Vec<usize>> {
        let (kernel, width) = (&self.kernel, self.columns.len());
        if self.is_residual || self.rank < self.size() {
            return None;
        } else if kernel.surplus() == 0 && width > 1 {
            return Some((0..kernel.records()).collect());
        }
        let (mut is_taken, mut records) = (vec![false; kernel.size() * width], Vec::new());
        for record in 0..kernel.records() {
            let mut acting = (0..width).filter(|&j| self.columns[j].value(record) != 0.0);
            let (Some(level), Some(column)) = (kernel.level(0, record), acting.next()) else {
                continue;
            };
            if acting.next().is_some()
                || std::mem::replace(&mut is_taken[level * width + column], true)
            {
                return None;
            }
            records.push(record);
        }
        Some(records)
    }

    /// What a coefficient's variance counts for in a typical record's.
    pub fn weight(&self, index: usize) -> f64 {
        let column = self.coefficient(index).1;
        Some(self.moments[(column, column)]).filter(|&moment| moment > 0.0).unwrap_or(1.0)
    }

    /// What the block adds to the covariance of a typical record's traits.
    pub fn contribution(&self, covariance: &Small, traits: usize) -> Small {
        let mut total = Small::zeros(traits, traits);
        for (a, b) in (0..self.size()).flat_map(|a| (0..self.size()).map(move |b| (a, b))) {
            let ((s, i), (t, j)) = (self.coefficient(a), self.coefficient(b));
            total[(s, t)] += covariance[(a, b)] * self.moments[(i, j)];
        }
        total
    }

    /// The covariance that adds `total`, in equal parts from uncorrelated contrasts of the columns.
    pub fn contributing(&self, total: &Small) -> Small {
        let width = self.columns.len();
        let scales = nalgebra::DVector::from_fn(width, |j, _| self.weight(j).sqrt().recip());
        let inverse = |value: f64| if value > LEAST_MOMENT { value.recip() } else { 1.0 };
        let unit = scaled(&map_eigenvalues(&scaled(&self.moments, &scales), inverse), &scales);
        self.among_traits(total).kronecker(&unit) / width as f64
    }

    /// The block's rows and columns of a matrix over all traits.
    pub fn among_traits(&self, matrix: &Small) -> Small {
        matrix.select_rows(&self.traits).select_columns(&self.traits)
    }

    /// Λ, beside traits that have the positive variances on the diagonal of `total`.
    pub fn root(&self, covariance: &Small, total: &Small) -> Root {
        let least = |index: usize| {
            let trait_index = self.coefficient(index).0;
            VANISHING * total[(trait_index, trait_index)] / self.weight(index)
        };
        Root::new(covariance, &(0..self.size()).map(least).collect::<Vec<_>>())
    }
}

/// The covariance of a typical record's traits, from the blocks that pass a test.
pub fn total_of(
    blocks: &[Block],
    covariances: &[Small],
    traits: usize,
    chosen: impl Fn(usize) -> bool,
) -> Small {
    let summed = (0..blocks.len()).filter(|&k| chosen(k));
    summed.fold(Small::zeros(traits, traits), |sum, k| {
        sum + blocks[k].contribution(&covariances[k], traits)
    })
}

/// Raises each `chosen` block of the residual until, with `cover`, it is at least `floor`. Tells
/// whether any had to be raised.
pub fn raise_residual(
    blocks: &[Block],
    covariances: &mut [Small],
    cover: &Small,
    floor: &Small,
    chosen: impl Fn(usize) -> bool,
) -> bool {
    let mut raised = false;
    for k in (0..blocks.len()).filter(|&k| blocks[k].is_residual && chosen(k)) {
        let (block, covariance) = (&blocks[k], &mut covariances[k]);
        let [cover, floor] = [cover, floor].map(|all| block.among_traits(all) / block.weight(0));
        let missing = shortfall(&(cover + &*covariance), &floor);
        raised |= missing > 0.0 && floor.amax() > 0.0;
        *covariance += floor * missing;
    }
    raised
}

/// The covariance of a block's coefficients, from all blocks of its term that lie within it.
pub fn with_contained(blocks: &[Block], covariances: &[Small], outer: usize) -> Small {
    let mut total = &covariances[outer] * 0.0;
    for (block, covariance) in blocks.iter().zip(covariances) {
        let Some(rows) = rows_within(block, &blocks[outer]) else { continue };
        for (a, b) in (0..rows.len()).flat_map(|a| (0..rows.len()).map(move |b| (a, b))) {
            total[(rows[a], rows[b])] += covariance[(a, b)];
        }
    }
    total
}

/// The rows of `outer` that are the coefficients of `inner`, if it has them all.
pub fn rows_within(inner: &Block, outer: &Block) -> Option<Vec<usize>> {
    let row = |index: usize| {
        let (trait_index, column) = inner.coefficient(index);
        let place = outer.columns.iter().position(|c| c.index == inner.columns[column].index)?;
        Some(outer.first_of(trait_index)? + place)
    };
    (inner.term == outer.term).then(|| (0..inner.size()).map(row).collect())?
}

//! One term's relationship matrix, over the levels that matter.

pub(crate) mod definite;
pub mod field;
pub mod genotypes;
pub(crate) mod indefinite;
pub mod pedigree;
pub mod precision;
pub(crate) mod prior;
pub mod relation;

use crate::algebra::sparse::{places, Compressed, Sparse};
use crate::algebra::{cross_product, dot};
use crate::resources::{Resources, Workers};
use faer::{Mat, MatRef};
use field::{Field, Lattice};
use genotypes::{Digits, Genotypes, Panel};
use pedigree::{Lineage, Pedigree, UNKNOWN};
use precision::PrecisionMatrix;
use proflik_model::{watch, Random, Result};
use relation::Entries;
use std::sync::Arc;

/// From a random start, this many power iterations come within a factor of 2 of the greatest
/// eigenvalue of a million rows. The margin is twice that.
const POWER_ITERATIONS: usize = 10;
const POWER_MARGIN: f64 = 4.0;
/// A level of a sparse kernel costs about this many operations of a dense product.
const PER_LEVEL: f64 = 1e3;

/// What the vectors over a field's levels hold at once.
const DOUBLES_PER_FIELD_LEVEL: f64 = 40.0;

/// Where a term's kernel comes from.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    Matrix(Entries<'a>),
    Pedigree(&'a Pedigree),
    Genotypes(Panel<'a>),
    Inverse(Compressed<'a>),
    Field(&'a Arc<Lattice>),
    /// A level for each record, with the inverse of its weight as its variance.
    Records(Option<&'a [f64]>),
}

impl Source<'_> {
    /// The rows of a kernel that is not the residual's.
    pub fn size(&self) -> usize {
        match self {
            Self::Matrix(entries) => entries.size(),
            Self::Pedigree(pedigree) => pedigree.size(),
            Self::Inverse(matrix) => matrix.columns(),
            Self::Genotypes(panel) => panel.people.len(),
            Self::Field(lattice) => lattice.places.len(),
            Self::Records(_) => unreachable!("the residual has a row for each record"),
        }
    }
}

/// The rows, out of `size`, that some record has as one of its `members`; with `whole`, all.
pub fn used_rows(size: usize, members: &[&[i32]], whole: bool) -> Vec<u32> {
    let mut is_used = vec![whole; size + 1];
    members.iter().copied().flatten().for_each(|&row| is_used[row as usize] = true);
    (0..size as u32).filter(|&row| is_used[row as usize + 1]).collect()
}

pub enum Form<'a> {
    Lineage(Lineage),
    /// The user's whole matrix, and each level's row in it.
    Dense(MatRef<'a, f64>, Vec<u32>),
    Sparse(Sparse),
    Precision(Box<PrecisionMatrix>),
    Field(Arc<Field>),
    /// With the threads that a product may use.
    Genotypes(Box<Genotypes<'a>>, usize),
}

pub struct Kernel<'a> {
    pub form: Form<'a>,
    /// The level of each of the user's rows, or `UNKNOWN`.
    pub places: Vec<u32>,
    pub diagonal: Vec<f64>,
    /// Over the records; 1 where that is not positive, and for a field, which may cover only some.
    pub mean_diagonal: f64,
    /// For each member, each record's level or `UNKNOWN`.
    levels: Vec<Vec<u32>>,
}

impl<'a> Kernel<'a> {
    /// A level for each record, with its own variance.
    pub fn independent(variances: Vec<f64>) -> Self {
        let levels: Vec<u32> = (0..variances.len() as u32).collect();
        let form = Form::Lineage(Lineage::unrelated(variances.clone()));
        Self::of(form, variances, levels.clone(), vec![levels])
    }

    /// `members` are as in `Term`. With `whole`, the levels that no record needs are kept too.
    pub fn new(
        source: Source<'a>,
        members: &[&[i32]],
        whole: bool,
        resources: Resources,
    ) -> Result<Self> {
        if let Source::Records(weights) = source {
            let variance = |record: usize| weights.map_or(1.0, |all| all[record].recip());
            return Ok(Self::independent((0..members[0].len()).map(variance).collect()));
        }
        let size = source.size();
        // Leaving a level out of an inverse would change the relationships of the rest.
        let used = used_rows(size, members, whole || matches!(source, Source::Inverse(_)));
        let mut place = places(&used, size);
        let form = match source {
            Source::Pedigree(pedigree) => {
                let wanted = Vec::from_iter(place.iter().map(|&level| level != UNKNOWN));
                let lineage;
                (lineage, place) = Lineage::of(pedigree, &wanted)?;
                Form::Lineage(lineage)
            }
            Source::Matrix(Entries::Dense(matrix)) => Form::Dense(matrix, used),
            Source::Matrix(Entries::Sparse(matrix)) => {
                Form::Sparse(Sparse::copy_of(matrix, size).select(&place, used.len(), &used))
            }
            Source::Inverse(matrix) => {
                Form::Precision(Box::new(PrecisionMatrix::new(matrix, resources)?))
            }
            Source::Genotypes(panel) => {
                let genotypes = Genotypes::load(panel, &used, resources)?;
                Form::Genotypes(Box::new(genotypes), resources.threads)
            }
            Source::Field(lattice) => {
                let formed =
                    if lattice.has_sparse_inverse() { 0.0 } else { lattice.dense_entries() };
                resources
                    .require(DOUBLES_PER_FIELD_LEVEL * lattice.size() as f64 + 6.0 * formed)?;
                place = lattice.places.iter().map(|&level| level as u32).collect();
                let start = Vec::from_iter(lattice.shapes().iter().map(|shape| shape.trials[0]));
                Form::Field(Arc::new(Field::new(lattice.clone(), &start, false)))
            }
            _ => Form::Lineage(Lineage::unrelated(vec![1.0; used.len()])),
        };
        let level =
            |&given: &i32| (given as usize).checked_sub(1).map_or(UNKNOWN, |row| place[row]);
        let levels = members.iter().map(|member| member.iter().map(level).collect()).collect();
        let diagonal: Vec<f64> = match &form {
            Form::Lineage(lineage) => lineage.diagonal().to_vec(),
            Form::Dense(matrix, rows) => {
                rows.iter().map(|&i| matrix[(i as usize, i as usize)]).collect()
            }
            Form::Sparse(matrix) => {
                let diagonal_entry =
                    |j| matrix.column(j).find(|&(i, _)| i == j).map_or(0.0, |entry| entry.1);
                (0..matrix.width()).map(diagonal_entry).collect()
            }
            Form::Precision(precision) => precision.diagonal()?,
            Form::Field(field) => field.diagonal(),
            Form::Genotypes(genotypes, threads) => genotypes.diagonal(&Workers::new(*threads))?,
        };
        Ok(Self::of(form, diagonal, place, levels))
    }

    fn of(form: Form<'a>, diagonal: Vec<f64>, places: Vec<u32>, levels: Vec<Vec<u32>>) -> Self {
        let total: f64 = levels[0].iter().filter_map(|&level| diagonal.get(level as usize)).sum();
        let mean_diagonal = if total > 0.0 && !matches!(form, Form::Field(_)) {
            total / levels[0].len() as f64
        } else {
            1.0
        };
        Self { form, places, diagonal, mean_diagonal, levels }
    }

    pub fn field(&self) -> Option<&Arc<Field>> {
        let Form::Field(field) = &self.form else { return None };
        Some(field)
    }

    /// The kernel at some values of its parameters, if it has any. `is_centred` is as for a field.
    pub fn at(self: &Arc<Self>, parameters: &[f64], is_centred: bool) -> Arc<Self> {
        let Some(field) = self.field() else { return self.clone() };
        let field = Field::new(field.lattice.clone(), parameters, is_centred);
        let (diagonal, form) = (field.diagonal(), Form::Field(Arc::new(field)));
        Arc::new(Self::of(form, diagonal, self.places.clone(), self.levels.clone()))
    }

    pub fn size(&self) -> usize {
        self.diagonal.len()
    }

    pub fn records(&self) -> usize {
        self.levels[0].len()
    }

    pub fn members(&self) -> usize {
        self.levels.len()
    }

    pub fn level(&self, member: usize, record: usize) -> Option<usize> {
        let level = self.levels[member][record];
        (level != UNKNOWN).then_some(level as usize)
    }

    /// Whether the user gave its entries, so that it may be singular or indefinite.
    pub fn is_supplied(&self) -> bool {
        matches!(self.form, Form::Dense(..) | Form::Sparse(_))
    }

    pub fn is_definite(&self) -> bool {
        matches!(self.form, Form::Lineage(_) | Form::Precision(_))
    }

    /// How many records each level has as its first member.
    pub fn counts(&self) -> Vec<f64> {
        let mut counts = vec![0.0; self.size()];
        let levels = (0..self.levels[0].len()).filter_map(|record| self.level(0, record));
        levels.for_each(|level| counts[level] += 1.0);
        counts
    }

    /// The records beyond one for each level, which only other effects can tell apart.
    pub fn surplus(&self) -> usize {
        self.levels[0].len() - self.counts().iter().filter(|&&count| count > 0.0).count()
    }

    /// Whether its matrix over some `records` may have a null space that `fixed` effects can fill.
    pub fn may_spike(&self, records: &[usize], fixed: usize) -> bool {
        let vanishing = |&variance: &f64| variance < 1e-5 * self.mean_diagonal;
        let singular = self.is_supplied() || self.diagonal.iter().any(vanishing);
        let mut is_met = vec![false; self.size()];
        let levels = records.iter().filter_map(|&record| self.level(0, record));
        let distinct = levels.filter(|&level| !std::mem::replace(&mut is_met[level], true)).count();
        fixed > 0 && (usize::from(!singular)..=fixed).contains(&(records.len() - distinct))
    }

    /// The entries of a supplied matrix's column that are not 0.
    pub fn visit_column(&self, j: usize, mut visit: impl FnMut(usize, f64)) {
        let nonzero = |(i, value): (usize, f64)| {
            if value != 0.0 {
                visit(i, value);
            }
        };
        match &self.form {
            Form::Dense(matrix, rows) => {
                let column = matrix.col(rows[j] as usize);
                rows.iter().map(|&i| column[i as usize]).enumerate().for_each(nonzero);
            }
            Form::Sparse(matrix) => matrix.column(j).for_each(nonzero),
            _ => unreachable!("this matrix is never formed"),
        }
    }

    /// The matrix times a vector over its levels.
    pub fn times(&self, vector: Vec<f64>) -> Vec<f64> {
        self.times_mapped(vector, |value| value)
    }

    /// The same for several, with checkpoints. Only genotypes may use fewer `digits`.
    pub fn times_each(
        &self,
        vectors: &[Vec<f64>],
        digits: Digits,
        workers: &Workers,
    ) -> Result<Vec<Vec<f64>>> {
        match &self.form {
            Form::Genotypes(genotypes, _) => genotypes.relate(vectors, digits, workers),
            Form::Dense(matrix, rows) => {
                watch::checkpoint()?;
                let mut sides = Mat::zeros(matrix.nrows(), vectors.len());
                for (j, vector) in vectors.iter().enumerate() {
                    rows.iter().zip(vector).for_each(|(&i, &value)| sides[(i as usize, j)] = value);
                }
                let all = workers.run(|par| cross_product(*matrix, sides.as_ref(), par));
                let product = |j| rows.iter().map(|&i| all[(i as usize, j)]).collect();
                Ok((0..vectors.len()).map(product).collect())
            }
            _ => workers.map(vectors, |vector| self.times(vector.clone())),
        }
    }

    /// Whether a product with many vectors costs far less than one with each.
    pub fn shares_passes(&self) -> bool {
        matches!(self.form, Form::Genotypes(..) | Form::Dense(..))
    }

    /// The operations in a product with one of many vectors.
    pub fn product_cost(&self) -> f64 {
        match &self.form {
            Form::Genotypes(genotypes, _) => {
                4.0 * genotypes.people() as f64 * genotypes.markers() as f64
            }
            Form::Dense(matrix, _) => 2.0 * (matrix.nrows() as f64).powi(2),
            _ => PER_LEVEL * self.size() as f64,
        }
    }

    /// A value that no eigenvalue over the records exceeds: the largest absolute row sum, if known.
    pub fn greatest_eigenvalue(&self) -> f64 {
        let counts = self.counts();
        if !matches!(self.form, Form::Precision(_) | Form::Genotypes(..)) {
            return self.times_mapped(counts, f64::abs).into_iter().fold(0.0, f64::max);
        }
        let mut random = Random::new(0);
        let mut vector: Vec<f64> = counts.iter().map(|_| random.normal()).collect();
        let weighted = |vector: &[f64], scale: f64| -> Vec<f64> {
            vector.iter().zip(&counts).map(|(value, count)| scale * value * count.sqrt()).collect()
        };
        for _ in 0..POWER_ITERATIONS {
            let unit = weighted(&vector, dot(&vector, &vector).sqrt().recip());
            vector = weighted(&self.times(unit), 1.0);
        }
        POWER_MARGIN * dot(&vector, &vector).sqrt()
    }

    fn times_mapped(&self, vector: Vec<f64>, map: impl Fn(f64) -> f64) -> Vec<f64> {
        match &self.form {
            Form::Lineage(lineage) => return lineage.times(vector),
            Form::Field(field) => return field.times(vector, None),
            Form::Precision(precision) => return precision.times(&vector),
            Form::Genotypes(genotypes, threads) => {
                let _unwatched = watch::suspend();
                let product = genotypes.relate(&[vector], Digits::Double, &Workers::new(*threads));
                return product.expect("no checkpoint fails").remove(0);
            }
            _ => (),
        }
        let mut product = vec![0.0; self.size()];
        for (j, weight) in vector.into_iter().enumerate().filter(|&(_, weight)| weight != 0.0) {
            self.visit_column(j, |i, value| product[i] += weight * map(value));
        }
        product
    }
}

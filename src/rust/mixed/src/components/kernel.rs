//! One effect's relationship matrix, over the levels that matter.

use super::{Effect, Model};
use crate::pedigree::{Lineage, UNKNOWN};
use crate::precision::Precision;
use crate::relation::Entries;
use crate::sparse::{places, Sparse};
use faer::MatRef;
use proflik_model::Result;

pub enum Form<'a> {
    Lineage(Lineage),
    /// The user's whole matrix, and each level's row in it.
    Dense(MatRef<'a, f64>, Vec<u32>),
    Sparse(Sparse),
    Precision(Box<Precision>),
}

pub struct Kernel<'a> {
    pub form: Form<'a>,
    /// The level of each of the user's rows, or `UNKNOWN`.
    pub places: Vec<u32>,
    pub diagonal: Vec<f64>,
    /// Over the records; 1 where that is not positive.
    pub mean_diagonal: f64,
    /// Each record's level, or `UNKNOWN`.
    levels: Vec<u32>,
}

impl<'a> Kernel<'a> {
    /// The model's effects and then its residual. The effect `whole` keeps all of its levels.
    pub fn all(model: &Model<'a>, whole: Option<usize>) -> Result<Vec<Self>> {
        let effects = model.effects.iter().enumerate();
        let effects = effects.map(|(k, effect)| Self::of(effect, model, whole == Some(k)));
        effects.chain([Ok(Self::independent(vec![1.0; model.y.nrows()]))]).collect()
    }

    /// A level for each record, with its own variance.
    pub fn independent(variances: Vec<f64>) -> Self {
        let own: Vec<u32> = (0..variances.len() as u32).collect();
        Self::new(Form::Lineage(Lineage::unrelated(variances.clone())), variances, own.clone(), own)
    }

    fn of(effect: &Effect<'a>, model: &Model, whole: bool) -> Result<Self> {
        let pedigree = || model.pedigree.as_ref().expect("a pedigree for an inherited effect");
        let Effect { relation, inherited, inverted } = *effect;
        let size = if inherited { pedigree().size() } else { relation.size() };
        let given = || (0..relation.levels.len()).map(|record| relation.level(record));
        // Leaving a level out of an inverse would change the relationships of the rest.
        let mut wanted = vec![whole || inverted; size];
        given().flatten().for_each(|level| wanted[level] = true);
        let used: Vec<u32> = (0..size as u32).filter(|&level| wanted[level as usize]).collect();
        let place = places(&used, size);
        let (form, place) = match relation.entries {
            _ if inherited => {
                let (lineage, place) = Lineage::of(pedigree(), &wanted)?;
                (Form::Lineage(lineage), place)
            }
            Entries::Identity(_) => {
                (Form::Lineage(Lineage::unrelated(vec![1.0; used.len()])), place)
            }
            Entries::Dense(matrix) => (Form::Dense(matrix, used), place),
            Entries::Sparse(matrix) if inverted => {
                (Form::Precision(Box::new(Precision::new(matrix, model.resources)?)), place)
            }
            Entries::Sparse(matrix) => (
                Form::Sparse(Sparse::copy_of(matrix, size).select(&place, used.len(), &used)),
                place,
            ),
        };
        let levels = given().map(|level| level.map_or(UNKNOWN, |level| place[level])).collect();
        let diagonal: Vec<f64> = match &form {
            Form::Lineage(lineage) => lineage.diagonal().to_vec(),
            Form::Dense(matrix, rows) => {
                rows.iter().map(|&i| matrix[(i as usize, i as usize)]).collect()
            }
            Form::Sparse(matrix) => {
                let own = |j| matrix.column(j).find(|&(i, _)| i == j).map_or(0.0, |entry| entry.1);
                (0..matrix.width()).map(own).collect()
            }
            Form::Precision(precision) => precision.diagonal()?,
        };
        Ok(Self::new(form, diagonal, place, levels))
    }

    fn new(form: Form<'a>, diagonal: Vec<f64>, places: Vec<u32>, levels: Vec<u32>) -> Self {
        let total: f64 = levels.iter().filter_map(|&level| diagonal.get(level as usize)).sum();
        let mean_diagonal = if total > 0.0 { total / levels.len() as f64 } else { 1.0 };
        Self { form, places, diagonal, mean_diagonal, levels }
    }

    pub fn size(&self) -> usize {
        self.diagonal.len()
    }

    pub fn level(&self, record: usize) -> Option<usize> {
        Some(self.levels[record]).filter(|&level| level != UNKNOWN).map(|level| level as usize)
    }

    /// Whether the user gave its entries, so that it may be singular or indefinite.
    pub fn is_supplied(&self) -> bool {
        matches!(self.form, Form::Dense(..) | Form::Sparse(_))
    }

    /// How many records each level has.
    pub fn counts(&self) -> Vec<f64> {
        let mut counts = vec![0.0; self.size()];
        (0..self.levels.len()).filter_map(|r| self.level(r)).for_each(|level| counts[level] += 1.0);
        counts
    }

    /// The records beyond one for each level, which only other effects can tell apart.
    pub fn surplus(&self) -> usize {
        self.levels.len() - self.counts().iter().filter(|&&count| count > 0.0).count()
    }

    /// Whether its matrix over the records may have a null space that `fixed` effects can fill.
    pub fn may_spike(&self, fixed: usize) -> bool {
        let vanishing = |&own: &f64| own < 1e-5 * self.mean_diagonal;
        let singular = self.is_supplied() || self.diagonal.iter().any(vanishing);
        fixed > 0 && (usize::from(!singular)..=fixed).contains(&self.surplus())
    }

    /// The entries of a supplied matrix's column that are not 0.
    pub fn visit_column(&self, j: usize, mut visit: impl FnMut(usize, f64)) {
        let nonzero = |(i, value): (usize, f64)| {
            if value != 0.0 {
                visit(i, value);
            }
        };
        match &self.form {
            Form::Lineage(_) | Form::Precision(_) => unreachable!("this matrix is never formed"),
            Form::Dense(matrix, rows) => {
                let column = matrix.col(rows[j] as usize);
                rows.iter().map(|&i| column[i as usize]).enumerate().for_each(nonzero);
            }
            Form::Sparse(matrix) => matrix.column(j).for_each(nonzero),
        }
    }

    /// The matrix times a vector over its levels.
    pub fn times(&self, vector: Vec<f64>) -> Vec<f64> {
        self.times_mapped(vector, |value| value)
    }

    /// A value that no eigenvalue over the records exceeds: the largest absolute row sum, if known.
    pub fn greatest_eigenvalue(&self) -> f64 {
        if let Form::Precision(precision) = &self.form {
            return precision.greatest_eigenvalue(&self.counts());
        }
        self.times_mapped(self.counts(), f64::abs).into_iter().fold(0.0, f64::max)
    }

    fn times_mapped(&self, vector: Vec<f64>, map: impl Fn(f64) -> f64) -> Vec<f64> {
        match &self.form {
            Form::Lineage(lineage) => return lineage.times(vector),
            Form::Precision(precision) => return precision.times(&vector),
            _ => (),
        }
        let mut product = vec![0.0; self.size()];
        for (j, weight) in vector.into_iter().enumerate().filter(|&(_, weight)| weight != 0.0) {
            self.visit_column(j, |i, value| product[i] += weight * map(value));
        }
        product
    }
}

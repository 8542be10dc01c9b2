//! The inverse of H, the relationships that a pedigree and some members' genotypes give together
//! (Aguilar et al. 2010; Christensen and Lund 2010).

use super::{Pedigree, UNKNOWN};
use crate::algebra::sparse::{places, Sparse};
use crate::kernel::precision::inverted;
use crate::resources::Resources;
use faer::{Mat, MatRef};
use proflik_model::{Error, Result};

/// The dense matrices held at once, with the copies that R gets.
const MATRICES: f64 = 8.0;
/// Chance alone does not put the pairs' correlation in G and the pedigree so many standard errors
/// below 0, even if the two have nothing to do with each other.
const CONTRARY: f64 = 5.0;

pub struct Genomic<'a> {
    /// G, among these members.
    pub matrix: MatRef<'a, f64>,
    pub rows: &'a [u32],
    /// The share of the pedigree's relationships in those that are used.
    pub blend: f64,
    /// Whether G is first given the pedigree's mean and mean diagonal (Christensen et al. 2012).
    pub tune: bool,
}

impl Pedigree {
    /// A⁻¹, plus G⁻¹ - A₂₂⁻¹ among the genotyped.
    pub fn single_step(&self, genomic: Genomic, resources: Resources) -> Result<Sparse> {
        let (Genomic { matrix, rows, blend, tune }, inbreeding) = (genomic, self.inbreeding()?);
        let (size, workers) = (rows.len(), resources.workers(rows.len()));
        resources.require(MATRICES * (size as f64).powi(2))?;
        let mut entries = vec![0.0; size * size];
        self.relationship(rows, &inbreeding, &mut entries)?;
        let expected = MatRef::from_column_major_slice(&entries, size, size);
        if agreement(matrix, expected) < -CONTRARY {
            let message = "`G` looks like an inverse: the closer a pair is in the pedigree, the less \
                           related it is in `G`. If it is one, write `structure(G, INVERSE = TRUE)`.";
            return Err(Error::refused("matrix", message));
        }
        let (shift, factor) = if tune { tuning(matrix, expected)? } else { (0.0, 1.0) };
        let blended = Mat::from_fn(size, size, |i, j| {
            (1.0 - blend) * (shift + factor * matrix[(i, j)]) + blend * expected[(i, j)]
        });
        let refuse = |message: &str| Error::refused("indefinite", message);
        let taken = inverted(expected.to_owned(), &workers)?.ok_or_else(|| {
            refuse("The pedigree's relationships among the genotyped are singular, as for clones.")
        })?;
        let added = inverted(blended, &workers)?.ok_or_else(|| {
            refuse("The blended genomic matrix is not positive definite. Raise `blend`.")
        })?;
        let (whole, place) = (self.inverse(&inbreeding)?, places(rows, self.size()));
        let joint = Sparse::build(self.size(), self.size(), |j, column| {
            column.add_all(whole.column(j));
            for (a, &i) in rows.iter().enumerate().filter(|_| place[j] != UNKNOWN) {
                let at = (a.max(place[j] as usize), a.min(place[j] as usize));
                column.add(i as usize, added[at] - taken[at]);
            }
        });
        Ok(joint)
    }
}

/// The correlation of two matrices over the pairs, in standard errors; NaN if either is constant.
fn agreement(first: MatRef<f64>, second: MatRef<f64>) -> f64 {
    let size = first.nrows();
    let pairs =
        || (0..size).flat_map(|j| (j + 1..size).map(move |i| (first[(i, j)], second[(i, j)])));
    let count = (size * size.saturating_sub(1) / 2) as f64;
    let sums = pairs().fold((0.0, 0.0), |sums, (a, b)| (sums.0 + a, sums.1 + b));
    let [aa, ab, bb] = pairs().fold([0.0; 3], |[aa, ab, bb], (a, b)| {
        let (a, b) = (a - sums.0 / count, b - sums.1 / count);
        [aa + a * a, ab + a * b, bb + b * b]
    });
    ab * (count / (aa * bb)).sqrt()
}

/// The a and b for which a + bG has the mean and the mean diagonal of `expected`.
fn tuning(genomic: MatRef<f64>, expected: MatRef<f64>) -> Result<(f64, f64)> {
    let size = genomic.nrows() as f64;
    let [(mean, spread), (wanted_mean, wanted_spread)] = [genomic, expected].map(|matrix| {
        let mean = matrix.sum() / (size * size);
        (mean, matrix.diagonal().column_vector().sum() / size - mean)
    });
    if spread <= 0.0 {
        let message = "`G` cannot be tuned: its mean diagonal does not exceed its mean.";
        return Err(Error::refused("matrix", message));
    }
    let factor = wanted_spread / spread;
    Ok((wanted_mean - factor * mean, factor))
}

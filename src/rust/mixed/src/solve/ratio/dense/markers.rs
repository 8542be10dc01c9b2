//! The spectrum of K = WW' from the markers' side, for fewer markers than records. W'W has the same
//! eigenvalues, but for zeros.

use super::design::Design;
use crate::algebra::eigen::decompose;
use crate::algebra::{cross_product, update_lower};
use crate::kernel::genotypes::{Genotypes, Panel};
use crate::resources::{Resources, Workers};
use crate::solve::ratio::spectrum::Eigenvalues;
use faer::linalg::evd::ComputeEigenvectors;
use faer::{Mat, MatRef};
use proflik_model::Result;

/// An eigenvalue below this share of the trace is a zero blurred by rounding.
const ROUNDING: f64 = 1e-13;

#[derive(Clone, Copy)]
pub struct Markers<'a> {
    pub panel: Panel<'a>,
    /// Each record's person, counted from 1; 0 for a record without the effect.
    pub levels: &'a [i32],
}

/// W, with a row for each record.
struct MarkerRows<'a> {
    genotypes: Genotypes<'a>,
    people: Vec<Option<usize>>,
}

impl MarkerRows<'_> {
    /// Adds up the values of each person's records.
    fn by_person(&self, values: impl Iterator<Item = f64>) -> Vec<f64> {
        let mut sums = vec![0.0; self.genotypes.people()];
        let known =
            self.people.iter().zip(values).filter_map(|(person, value)| Some(((*person)?, value)));
        known.for_each(|(person, value)| sums[person] += value);
        sums
    }

    fn transpose_times(&self, columns: MatRef<f64>, workers: &Workers) -> Result<Mat<f64>> {
        let sums =
            Vec::from_iter(columns.col_iter().map(|column| self.by_person(column.iter().copied())));
        let products = self.genotypes.by_marker(&sums, workers)?;
        Ok(Mat::from_fn(self.genotypes.markers(), columns.ncols(), |i, j| products[j][i]))
    }
}

pub struct MarkerRotation<'a> {
    pub eigenvalues: Eigenvalues,
    rows: MarkerRows<'a>,
    /// W times these are the eigenvectors of K whose eigenvalues are not 0.
    loadings: Mat<f64>,
}

impl<'a> MarkerRotation<'a> {
    pub fn new(
        markers: Markers<'a>,
        records: &[usize],
        (design, reml): (&Design, bool),
        vectors: ComputeEigenvectors,
        resources: Resources,
    ) -> Result<Self> {
        let level = |&record: &usize| (markers.levels[record] as u32).checked_sub(1);
        let mut used = Vec::from_iter(records.iter().filter_map(level));
        used.sort_unstable();
        used.dedup();
        let people =
            records.iter().map(|record| used.binary_search(&level(record)?).ok()).collect();
        let rows =
            MarkerRows { genotypes: Genotypes::load(markers.panel, &used, resources)?, people };
        let (workers, size) = (resources.workers(records.len()), records.len());
        let counts = rows.by_person(std::iter::repeat(1.0));
        let mut products = rows.genotypes.among_markers(&counts, &workers)?;
        let trace = products.diagonal().column_vector().sum();
        let scale = if trace > 0.0 { trace / size as f64 } else { 1.0 };
        let least = ROUNDING * trace;
        let padded = |values: &[f64], count: usize| {
            let kept = values.iter().rev().take_while(|&&value| value > least).take(count);
            let mut all = Vec::from_iter(kept.map(|value| value / scale));
            all.resize(count, 0.0);
            all.reverse();
            all
        };
        let whole = (!reml).then(|| decompose(products.clone(), ComputeEigenvectors::No, &workers));
        let whole = whole.transpose()?.map(|(values, _)| padded(&values, size));
        let fitted = rows.transpose_times(design.basis.as_ref(), &workers)?;
        workers.run(|par| {
            update_lower(products.as_mut(), fitted.as_ref(), fitted.as_ref(), -1.0, par)
        });
        let (values, vectors) = decompose(products, vectors, &workers)?;
        let projected = padded(&values, size - design.basis.ncols());
        let first = values.len() - projected.iter().filter(|&&value| value > 0.0).count();
        let loadings = Mat::from_fn(values.len(), vectors.ncols().saturating_sub(first), |i, j| {
            vectors[(i, first + j)] / values[first + j].sqrt()
        });
        let eigenvalues =
            Eigenvalues { projected, whole, scale, design_log_det: design.log_det, deficit: 0.0 };
        Ok(Self { eigenvalues, rows, loadings })
    }

    /// The coordinates of least-squares residuals. The first holds all that lies in K's null space.
    pub fn rotate(&self, traits: MatRef<f64>, workers: &Workers) -> Result<Mat<f64>> {
        let by_marker = self.rows.transpose_times(traits, workers)?;
        let seen =
            workers.run(|par| cross_product(self.loadings.as_ref(), by_marker.as_ref(), par));
        let mut all = Mat::zeros(self.eigenvalues.projected.len(), traits.ncols());
        let nullity = all.nrows() - seen.nrows();
        all.get_mut(nullity.., ..).copy_from(&seen);
        for j in (0..traits.ncols()).filter(|_| nullity > 0) {
            let rest = traits.col(j).squared_norm_l2() - seen.col(j).squared_norm_l2();
            all[(0, j)] = rest.max(0.0).sqrt();
        }
        Ok(all)
    }
}

//! The traits of a dense model, grouped by their missing records so that they share the set-up.

use super::band::{BandTrait, BandedKernel};
use super::design::Design;
use super::markers::{MarkerRotation, Markers};
use super::rotation::Rotation;
use crate::algebra::sparse::Compressed;
use crate::kernel::relation::Relation;
use crate::resources::{Resources, Workers};
use crate::solve::costs::SQUARES_PER_BAND_TRAIT;
use crate::solve::ratio::interpolated;
use crate::solve::ratio::likelihood::OneRatio;
use crate::solve::ratio::spectrum::{Eigenvalues, SpectralTrait, Spectrum};
use crate::spec::response::patterns;
use faer::linalg::evd::ComputeEigenvectors;
use faer::{Mat, MatRef};
use proflik_model::{watch, Batch, Error, Likelihood, Result};
use std::sync::Arc;

/// Traits rotated between two checkpoints.
pub(super) const CHUNK: usize = 256;

#[derive(Clone, Copy)]
pub enum Related<'a> {
    Matrix(Relation<'a>),
    /// The matrix is decomposed from the markers' side.
    Markers(Markers<'a>),
}

/// Takes least-squares residuals to their coordinates along the eigenvectors.
type Rotate<'a> = Box<dyn Fn(MatRef<f64>, &Workers) -> Result<Mat<f64>> + 'a>;

#[derive(Clone, Copy)]
pub struct DenseProblem<'a> {
    pub related: Related<'a>,
    pub x: Compressed<'a>,
    /// Records by traits; NaN where missing.
    pub y: MatRef<'a, f64>,
    pub reml: bool,
    pub resources: Resources,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reduction {
    Band,
    Spectrum,
}

#[derive(Clone)]
enum ReducedTrait {
    Band(Arc<BandedKernel>, usize),
    Spectral(Arc<Spectrum>, Vec<f64>),
}

pub struct DenseBatch<'a> {
    problem: DenseProblem<'a>,
    /// A trait whose pattern is its own is set up only when its turn comes.
    members: Vec<Option<Result<ReducedTrait>>>,
    small: bool,
}

impl<'a> DenseBatch<'a> {
    pub fn open(problem: DenseProblem<'a>) -> Result<Self> {
        Self::reduced(problem, None)
    }

    /// `forced` overrides the choice of the cheaper reduction.
    pub(crate) fn reduced(problem: DenseProblem<'a>, forced: Option<Reduction>) -> Result<Self> {
        let (rows, count) = problem.y.shape();
        let patterns = patterns(problem.y);
        let shared = patterns.iter().filter(|traits| traits.len() > 1).count();
        let kept = rows as f64 * (2 * count + shared * (128 + problem.x.columns())) as f64;
        problem.resources.require(kept)?;
        let workers = problem.workers();
        let mut members = vec![None; count];
        for (index, traits) in patterns.iter().enumerate() {
            if index > 0 && traits.len() == 1 {
                continue;
            }
            let prepared = match problem.prepare(traits, forced, &workers) {
                Err(error) if error.kind() == "response" => vec![Err(error); traits.len()],
                prepared => prepared?,
            };
            for (&column, member) in traits.iter().zip(prepared) {
                members[column] = Some(member);
            }
        }
        let at_once = problem.resources.threads as f64 * problem.spectrum_size(rows);
        let light = members.iter().all(Option::is_some);
        let small = light || (rows <= 2000 && problem.resources.holds(kept + at_once));
        Ok(Self { problem, members, small })
    }
}

impl Batch for DenseBatch<'_> {
    fn count(&self) -> usize {
        self.members.len()
    }

    fn likelihood(&self, index: usize) -> Result<Box<dyn Likelihood + '_>> {
        let member = match &self.members[index] {
            Some(member) => member.clone()?,
            None => {
                let workers = if self.small { Workers::new(1) } else { self.problem.workers() };
                self.problem.prepare(&[index], None, &workers)?.remove(0)?
            }
        };
        Ok(match member {
            ReducedTrait::Band(band, column) => {
                interpolated(BandTrait { band, column }, self.problem.reml)
            }
            ReducedTrait::Spectral(spectrum, squares) => {
                Box::new(OneRatio::new(SpectralTrait::new(spectrum, squares.into_iter())))
            }
        })
    }

    fn suits_threads(&self) -> bool {
        self.small && self.count() > 1
    }
}

impl<'a> DenseProblem<'a> {
    /// All that the distribution of the deviance of h2 depends on, for one trait's records.
    pub fn eigenvalues(&self, column: usize) -> Result<Eigenvalues> {
        let (records, workers) = (self.records(column), self.workers());
        self.resources.require(self.spectrum_size(records.len()) / 2.0)?;
        let design = Design::new(self.x, self.y.nrows(), &records, self.resources)?;
        Ok(self.decompose(&records, &design, ComputeEigenvectors::No, &workers)?.0)
    }

    fn decompose(
        &self,
        records: &[usize],
        design: &Design,
        vectors: ComputeEigenvectors,
        workers: &Workers,
    ) -> Result<(Eigenvalues, Rotate<'a>)> {
        Ok(match self.related {
            Related::Matrix(relation) => {
                let rotation =
                    Rotation::new(&relation, records, design, self.reml, vectors, workers)?;
                let eigenvalues = rotation.eigenvalues.clone();
                (
                    eigenvalues,
                    Box::new(move |y, workers| Ok(workers.run(|par| rotation.rotate(y, par)))),
                )
            }
            Related::Markers(markers) => {
                let (fixed, resources) = ((design, self.reml), self.resources);
                let rotation = MarkerRotation::new(markers, records, fixed, vectors, resources)?;
                (
                    rotation.eigenvalues.clone(),
                    Box::new(move |y, workers| rotation.rotate(y, workers)),
                )
            }
        })
    }

    pub(super) fn records(&self, column: usize) -> Vec<usize> {
        (0..self.y.nrows()).filter(|&i| !self.y[(i, column)].is_nan()).collect()
    }

    fn workers(&self) -> Workers {
        self.resources.workers(self.y.nrows())
    }

    /// In doubles, as is the next.
    fn spectrum_size(&self, records: usize) -> f64 {
        let side = match self.related {
            Related::Matrix(_) => records,
            Related::Markers(markers) => markers.panel.markers.len(),
        };
        7.0 * (side as f64).powi(2) + (4 * records * self.x.columns()) as f64
    }

    fn band_size(&self, families: &[Vec<usize>], traits: usize) -> f64 {
        let largest = families.iter().map(Vec::len).max().unwrap_or(0);
        let per_record = 4 * self.x.columns() + 2 * traits + 8 * largest.min(64);
        (largest as f64).powi(2) + self.y.nrows() as f64 * per_record as f64
    }

    fn prepare(
        &self,
        traits: &[usize],
        forced: Option<Reduction>,
        workers: &Workers,
    ) -> Result<Vec<Result<ReducedTrait>>> {
        let records = self.records(traits[0]);
        if records.is_empty() {
            return Err(Error::refused("response", "The response has no values."));
        }
        let repaid = SQUARES_PER_BAND_TRAIT * traits.len() >= records.len().pow(2)
            && self.resources.holds(self.spectrum_size(records.len()));
        let cheaper = if repaid { Reduction::Spectrum } else { Reduction::Band };
        match (forced.unwrap_or(cheaper), &self.related) {
            (Reduction::Band, Related::Matrix(relation)) => {
                self.prepare_band(relation, &relation.families(&records), traits, workers)
            }
            _ => self.prepare_spectrum(&records, traits, workers),
        }
    }

    fn prepare_band(
        &self,
        relation: &Relation,
        families: &[Vec<usize>],
        traits: &[usize],
        workers: &Workers,
    ) -> Result<Vec<Result<ReducedTrait>>> {
        self.resources.require(self.band_size(families, traits.len()))?;
        let records = families.concat();
        let design = Design::new(self.x, self.y.nrows(), &records, self.resources)?;
        let (residuals, verdicts) =
            workers.run(|par| design.residuals(self.y, &records, traits, par));
        let band = BandedKernel::new(relation, families, &design, residuals, self.reml, workers)?;
        let band = Arc::new(band);
        let member = |(column, verdict): (usize, Result<()>)| {
            verdict.map(|()| ReducedTrait::Band(band.clone(), column))
        };
        Ok(verdicts.into_iter().enumerate().map(member).collect())
    }

    fn prepare_spectrum(
        &self,
        records: &[usize],
        traits: &[usize],
        workers: &Workers,
    ) -> Result<Vec<Result<ReducedTrait>>> {
        if let Related::Markers(_) = self.related {
            self.resources.require(self.spectrum_size(records.len()))?;
        }
        let design = Design::new(self.x, self.y.nrows(), records, self.resources)?;
        let (eigenvalues, rotate) =
            self.decompose(records, &design, ComputeEigenvectors::Yes, workers)?;
        let spectrum = Arc::new(Spectrum::new(&eigenvalues));
        let mut members = Vec::with_capacity(traits.len());
        for chunk in traits.chunks(CHUNK) {
            watch::progress("rotating traits", members.len() as f64 / traits.len() as f64)?;
            let (residuals, verdicts) =
                workers.run(|par| design.residuals(self.y, records, chunk, par));
            let rotated = rotate(residuals.as_ref(), workers)?;
            members.extend(verdicts.into_iter().enumerate().map(|(j, verdict)| {
                let squares = spectrum.squares(rotated.col_as_slice(j));
                verdict.map(|()| ReducedTrait::Spectral(spectrum.clone(), squares))
            }));
        }
        Ok(members)
    }
}

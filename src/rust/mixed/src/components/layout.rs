//! The observations of one likelihood: those of its first trait, then any of its second.

use super::fixed::Fixed;
use super::kernel::Kernel;
use super::Model;
use crate::algebra::dot;
use crate::resources::Resources;
use crate::response::{check_response, too_few_records};
use crate::sparse::{places, Sparse};
use proflik_model::{Random, Result};
use std::ops::Range;

/// One trait's share of the observations.
pub struct Part {
    pub records: Vec<u32>,
    pub fixed: Fixed,
    pub observations: Range<usize>,
    /// Its columns in the joint design.
    pub columns: Range<usize>,
}

pub struct Layout {
    pub parts: Vec<Part>,
    /// The number of records, seen or not.
    pub records: usize,
    /// The traits' bases, as blocks of one design.
    pub x: Sparse,
    pub reml: bool,
    /// What was taken out of the log determinant of V, or of X'V⁻¹X, beforehand.
    pub log_det: f64,
}

/// The observations with their least-squares fit removed, which changes no likelihood.
#[derive(Clone)]
pub struct Response {
    pub residuals: Vec<f64>,
    pub coefficients: Vec<f64>,
}

impl Layout {
    /// For the likelihood whose first trait is the column `first` of the response.
    pub fn of(model: &Model, first: usize) -> Result<Self> {
        let records = model.y.nrows();
        let part = |(index, &design): (usize, _)| {
            let y = model.y.col(first + index);
            let seen: Vec<u32> = (0..records as u32).filter(|&i| !y[i as usize].is_nan()).collect();
            if model.traits() == 2 {
                return (Sparse::copy_of(design, seen.len()), seen);
            }
            let x = Sparse::copy_of(design, records);
            let columns: Vec<u32> = (0..x.width() as u32).collect();
            (x.select(&places(&seen, records), seen.len(), &columns), seen)
        };
        let parts = model.designs.iter().enumerate().map(part).collect();
        Self::new(parts, records, model.reml, model.resources)
    }

    /// From each trait's design and the records that it is over.
    pub fn new(
        traits: Vec<(Sparse, Vec<u32>)>,
        records: usize,
        reml: bool,
        resources: Resources,
    ) -> Result<Self> {
        let mut parts: Vec<Part> = Vec::new();
        for (x, records) in traits {
            let fixed = Fixed::new(&x, resources)?;
            too_few_records(records.len(), fixed.rank())?;
            let (row, column) =
                parts.last().map_or((0, 0), |p| (p.observations.end, p.columns.end));
            let (observations, columns) = (row..row + records.len(), column..column + fixed.rank());
            parts.push(Part { records, fixed, observations, columns });
        }
        let bases: Vec<Sparse> = parts.iter().map(|part| part.fixed.basis()).collect();
        let log_det = if reml { parts.iter().map(|part| part.fixed.log_det).sum() } else { 0.0 };
        Ok(Self { parts, records, x: Sparse::block_diagonal(&bases), reml, log_det })
    }

    pub fn traits(&self) -> usize {
        self.parts.len()
    }

    pub fn size(&self) -> usize {
        self.x.height()
    }

    /// The number of contrasts whose density the likelihood is.
    pub fn freedom(&self) -> f64 {
        (self.size() - if self.reml { self.x.width() } else { 0 }) as f64
    }

    /// Each observation's trait and record.
    pub fn observations(&self) -> impl Iterator<Item = (usize, usize)> + '_ {
        let parts = self.parts.iter().enumerate();
        parts.flat_map(|(index, part)| part.records.iter().map(move |&r| (index, r as usize)))
    }

    pub fn trait_of_column(&self, column: usize) -> usize {
        usize::from(column >= self.parts[0].columns.end)
    }

    /// For each trait, whether an effect lies within the fixed ones, so that REML cannot see it.
    pub fn is_blind_to(&self, kernel: &Kernel) -> Vec<bool> {
        let mut random = Random::new(0);
        let probe: Vec<f64> = (0..self.size()).map(|_| random.normal()).collect();
        let blind = |part: &Part| {
            let mut image = vec![0.0; self.size()];
            part.spread(kernel, 1.0, &part.relate(kernel, &probe), &mut image);
            part.fixed.spans(image[part.observations.clone()].to_vec())
        };
        self.parts.iter().map(|part| self.reml && blind(part)).collect()
    }

    /// `y` gives the value for a trait and a record.
    pub fn response(&self, y: impl Fn(usize, usize) -> f64) -> Result<Response> {
        let mut residuals: Vec<f64> = self.observations().map(|(index, r)| y(index, r)).collect();
        let mut coefficients = Vec::new();
        for part in &self.parts {
            let values = &mut residuals[part.observations.clone()];
            let length = dot(values, values).sqrt();
            coefficients.extend(part.fixed.remove_from(values));
            check_response(length, dot(values, values).sqrt())?;
        }
        Ok(Response { residuals, coefficients })
    }
}

impl Part {
    /// K Z'v over an effect's levels, from this trait's share of the vector v.
    pub fn relate(&self, kernel: &Kernel, vector: &[f64]) -> Vec<f64> {
        let mut sums = vec![0.0; kernel.size()];
        for (&record, value) in self.records.iter().zip(&vector[self.observations.clone()]) {
            if let Some(level) = kernel.level(record as usize) {
                sums[level] += value;
            }
        }
        kernel.times(sums)
    }

    /// Adds `factor` times Z u to this trait's share of a vector.
    pub fn spread(&self, kernel: &Kernel, factor: f64, by_level: &[f64], vector: &mut [f64]) {
        for (&record, value) in self.records.iter().zip(&mut vector[self.observations.clone()]) {
            if let Some(level) = kernel.level(record as usize) {
                *value += factor * by_level[level];
            }
        }
    }
}

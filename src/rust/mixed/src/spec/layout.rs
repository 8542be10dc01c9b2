//! The observations of one likelihood: those of each trait in turn.

use super::response::{check_response, too_few_records};
use super::Model;
use crate::algebra::dot;
use crate::algebra::fixed::Fixed;
use crate::algebra::small::Small;
use crate::algebra::sparse::{places, Sparse};
use crate::resources::Resources;
use proflik_model::Result;
use std::ops::Range;

/// Starts keep this share of each trait's variance to itself, and so stay away from singular ones.
const OWN_SHARE: f64 = 0.1;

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
    /// The residuals' covariance between traits, with its correlations kept moderate.
    pub total: Small,
}

impl Layout {
    /// For the likelihood whose first trait is the column `first` of the response.
    pub fn of(model: &Model, first: usize) -> Result<Self> {
        let records = model.y.nrows();
        let part = |(index, &design): (usize, _)| {
            let y = model.y.col(first + index);
            let seen: Vec<u32> = (0..records as u32).filter(|&i| !y[i as usize].is_nan()).collect();
            if model.traits() > 1 {
                return (Sparse::copy_of(design, seen.len()), seen);
            }
            let x = Sparse::copy_of(design, records);
            let columns: Vec<u32> = (0..x.width() as u32).collect();
            (x.select(&places(&seen, records), seen.len(), &columns), seen)
        };
        let mut parts: Vec<Part> = Vec::new();
        for (x, records) in model.designs.iter().enumerate().map(part) {
            let fixed = Fixed::new(&x, model.resources)?;
            too_few_records(records.len(), fixed.rank())?;
            let (row, column) =
                parts.last().map_or((0, 0), |p| (p.observations.end, p.columns.end));
            let (observations, columns) = (row..row + records.len(), column..column + fixed.rank());
            parts.push(Part { records, fixed, observations, columns });
        }
        let reml = model.reml;
        let bases: Vec<Sparse> = parts.iter().map(|part| part.fixed.basis()).collect();
        let log_det = if reml { parts.iter().map(|part| part.fixed.log_det).sum() } else { 0.0 };
        Ok(Self { parts, records, x: Sparse::block_diagonal(&bases), reml, log_det })
    }

    /// Some of `count` records, as one trait without fixed effects.
    pub fn of_records(records: impl Iterator<Item = usize>, count: usize) -> Result<Self> {
        let records = Vec::from_iter(records.map(|record| record as u32));
        let x = Sparse::build(records.len(), 0, |_, _| ());
        let fixed = Fixed::new(&x, Resources { threads: 1, memory: f64::INFINITY })?;
        let parts = vec![Part { observations: 0..records.len(), columns: 0..0, records, fixed }];
        Ok(Self { parts, records: count, x, reml: false, log_det: 0.0 })
    }

    /// The record in each row of a trait's design.
    pub fn records_of_design(model: &Model, trait_index: usize) -> Vec<usize> {
        (0..model.y.nrows())
            .filter(|&i| model.traits() == 1 || !model.y[(i, trait_index)].is_nan())
            .collect()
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

    pub fn trait_of(&self, observation: usize) -> usize {
        self.parts.partition_point(|part| part.observations.end <= observation)
    }

    pub fn trait_of_column(&self, column: usize) -> usize {
        self.parts.partition_point(|part| part.columns.end <= column)
    }

    /// Whether the likelihood sees only contrasts, so that a constant is no null direction.
    pub fn is_centred(&self) -> bool {
        self.reml && self.parts.iter().all(|part| part.fixed.spans(vec![1.0; part.records.len()]))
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
        Ok(Response { total: self.total_covariance(&residuals), residuals, coefficients })
    }

    fn total_covariance(&self, residuals: &[f64]) -> Small {
        let mut by_record = Small::zeros(self.records, self.traits());
        self.observations()
            .zip(residuals)
            .for_each(|((trait_index, r), &y)| by_record[(r, trait_index)] = y);
        let freedom = |trait_index: usize| {
            (self.parts[trait_index].records.len() - self.parts[trait_index].columns.len()) as f64
        };
        by_record.tr_mul(&by_record).map_with_location(|a, b, sum| {
            sum / (freedom(a) * freedom(b)).sqrt() * if a == b { 1.0 } else { 1.0 - OWN_SHARE }
        })
    }
}

//! The probit regression of single records, given that they were sampled.

use crate::algebra::fixed::Fixed;
use crate::algebra::small::Small;
use crate::algebra::sparse::Sparse;
use crate::algebra::{add_scaled, dot};
use crate::latent::density::{failure, success};
use crate::latent::separation;
use crate::spec::family::{Ascertainment, Link};
use crate::spec::Model;
use proflik_model::{watch, Error, Result};
use statrs::distribution::{ContinuousCDF, Normal};

const MOST_STEPS: usize = 200;
/// Scoring ends when its step is below this many standard errors.
const TOLERANCE: f64 = 1e-6;
/// No step moves a liability further than this.
const LONGEST_STEP: f64 = 1.0;
/// Beyond this a record is certain, and its slope would underflow.
const CERTAIN: f64 = 8.0;

pub struct Marginal {
    /// In standard deviations of the liability, given the covariates.
    pub coefficients: Vec<f64>,
    pub predictors: Vec<f64>,
    /// Each record's standardised residual, and that residual's slope along its mean liability.
    pub residuals: Vec<f64>,
    pub slopes: Vec<f64>,
    /// What the fixed effects leave of each residual's variance.
    pub shares: Vec<f64>,
    /// The design, with each row times its slope.
    pub fixed: Fixed,
}

impl Marginal {
    /// By Fisher's scoring.
    pub fn fit(
        model: &Model,
        Ascertainment { prevalence, offsets, .. }: Ascertainment,
    ) -> Result<Self> {
        let (y, count) = (model.y.col(0), model.y.nrows());
        let (x, cases) = (Sparse::copy_of(model.designs[0], count), y.sum() / count as f64);
        let enrichment = (cases / prevalence * (1.0 - prevalence) / (1.0 - cases)).ln();
        let (first, plain) =
            (Normal::standard().inverse_cdf(prevalence), Fixed::new(&x, model.resources)?);
        let mut means = Vec::from_iter(offsets.iter().map(|offset| first - offset));
        let mut coefficients = plain.to_given(&plain.remove_from(&mut means));
        for _ in 0..MOST_STEPS {
            watch::checkpoint()?;
            let mut predictors = x.times(&coefficients);
            if (0..count).all(|i| (predictors[i] > first) == (y[i] > 0.0)) {
                return Err(separation());
            }
            add_scaled(&mut predictors, 1.0, offsets);
            let standardised = |i: usize| {
                let at = predictors[i].clamp(-CERTAIN, CERTAIN);
                let (case, control) = (success(Link::Probit, at), failure(Link::Probit, at));
                let root_odds = (0.5 * (case.log - control.log + enrichment)).exp();
                let residual = if y[i] > 0.0 { root_odds.recip() } else { -root_odds };
                (residual, (case.slope - control.slope) / (root_odds + root_odds.recip()))
            };
            let (residuals, slopes): (Vec<f64>, Vec<f64>) = (0..count).map(standardised).unzip();
            let weighted = Sparse::build(count, x.width(), |j, column| {
                column.add_all(x.column(j).map(|(i, value)| (i, value * slopes[i])));
            });
            let (fixed, mut left) = (Fixed::new(&weighted, model.resources)?, residuals.clone());
            let step = fixed.to_given(&fixed.remove_from(&mut left));
            let moves = weighted.times(&step);
            if dot(&moves, &moves).sqrt() < TOLERANCE {
                let shares = fixed.residual_shares()?;
                return Ok(
                    Self { coefficients, predictors, residuals, slopes, shares, fixed }.unbiased()
                );
            }
            let longest =
                x.times(&step).into_iter().fold(LONGEST_STEP, |most, by| most.max(by.abs()));
            add_scaled(&mut coefficients, LONGEST_STEP / longest, &step);
        }
        Err(Error::refused(
            "numerical",
            "The fixed effects of the case-control sample do not converge.",
        ))
    }

    /// A fitted probability p has too small a p(1 - p), by the record's leverage. Beside many small
    /// levels, that would inflate the residuals and shrink their slopes.
    fn unbiased(mut self) -> Self {
        for (i, share) in self.shares.iter().enumerate() {
            self.residuals[i] *= share.sqrt();
            self.slopes[i] /= share.sqrt();
        }
        self
    }

    /// Of some columns' coefficients.
    pub fn covariance(&self, columns: &[usize]) -> Small {
        let estimators = Vec::from_iter(columns.iter().map(|&column| self.fixed.estimator(column)));
        Small::from_fn(columns.len(), columns.len(), |a, b| dot(&estimators[a], &estimators[b]))
    }
}

//! How a trait's records come from their linear predictors.

use std::f64::consts::PI;

#[derive(Clone)]
pub enum Family<'a> {
    Gaussian,
    /// Binary, ordinal or count records, whose effects are integrated by expectation propagation.
    Latent(Sampling<'a>),
    /// The records of a fit such as `glmer`'s, which must keep that fit's own approximation.
    Laplace(Rows<'a>),
    /// Binary records of people who were chosen by their outcomes.
    CaseControl(Ascertainment<'a>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Link {
    Probit,
    Logit,
    Cloglog,
    Cauchit,
    Log,
    Identity,
}

impl Link {
    /// Whether a trial succeeds where a *liability*, the predictor plus noise, is above 0.
    pub fn has_liability(self) -> bool {
        !matches!(self, Self::Log | Self::Identity)
    }

    /// The variance of that noise. For counts it is a unit of the same order.
    pub fn variance(self) -> f64 {
        match self {
            Self::Logit => PI * PI / 3.0,
            Self::Cloglog => PI * PI / 6.0,
            Self::Identity => 0.0,
            _ => 1.0,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Ascertainment<'a> {
    /// The share of the population that is affected.
    pub prevalence: f64,
    pub offsets: &'a [f64],
    /// What each term's variance counts for in that of the liability.
    pub weights: &'a [f64],
}

#[derive(Clone, Copy)]
pub struct Sampling<'a> {
    pub link: Link,
    /// 2 unless the trait is ordinal. Its records are then categories, counted from 0.
    pub categories: usize,
    /// Whether the residual variance is that of a normal effect of each record. If not, it is the
    /// variance of a liability's own noise.
    pub is_overdispersed: bool,
    pub trials: &'a [f64],
    pub offsets: &'a [f64],
    /// 1 for a record on which its family's likelihood is conditional.
    pub probands: &'a [i32],
    /// How many margins end the parameters: none, or one for each threshold.
    pub margins: usize,
}

/// A design times the parameters at `columns`, plus offsets.
#[derive(Clone)]
pub struct Predictor<'a> {
    /// By columns.
    pub design: &'a [f64],
    pub columns: Vec<usize>,
    pub offsets: &'a [f64],
}

/// Shares of successes, ordered categories, or under the log link counts.
#[derive(Clone)]
pub struct Rows<'a> {
    pub link: Link,
    /// The random effects are added to this one.
    pub mean: Predictor<'a>,
    /// The log of the size of a negative binomial count.
    pub size: Option<Predictor<'a>>,
    /// The log odds of an extra zero.
    pub zero: Option<Predictor<'a>>,
    /// For ordered categories: the thresholds below and above each row's, which may be infinite.
    pub thresholds: Option<Box<[Predictor<'a>; 2]>>,
    /// The parameters whose logarithms enter the predictors.
    pub logged: Vec<usize>,
    /// What multiplies each row's log-likelihood, and what is added to their sum.
    pub weights: &'a [f64],
    pub constant: f64,
    /// Whether the determinant has the expected information, as in lme4, or the observed.
    pub expected: bool,
    pub start: &'a [f64],
}

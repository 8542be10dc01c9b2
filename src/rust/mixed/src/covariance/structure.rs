//! What every covariance structure gives. A new structure is one more implementation of this.

use super::standardised::Standardised;
use crate::algebra::small::Small;
use nalgebra::DVector;
use proflik_model::Bounds;

/// What a parameter is. That tells where a matrix is singular, and which parameters then lose their
/// effect on it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// The entries are linear in it, so no other parameter loses its effect where it is 0.
    Variance(usize),
    /// The standard deviation of this row. At 0, the row's correlations have no effect.
    Deviation(usize),
    /// The arcsine of a correlation. At ±π/2, later correlations may have no effect.
    Angle,
    Correlation,
    /// What a factor adds to this row.
    Loading(usize),
    /// A parameter of a pattern of correlations, or of the term's kernel.
    Shape,
}

impl Role {
    /// The power of the matrix's size that the parameter grows with.
    pub fn power(self) -> f64 {
        match self {
            Self::Variance(_) => 1.0,
            Self::Deviation(_) | Self::Loading(_) => 0.5,
            Self::Angle | Self::Correlation | Self::Shape => 0.0,
        }
    }
}

/// A parameter whose role is `Role::Shape`.
#[derive(Clone)]
pub struct Shape {
    pub limits: (f64, f64),
    /// Where fits begin, the likeliest first.
    pub trials: Vec<f64>,
    /// Below this it has next to no slope, so that no fit leaves it.
    pub inert_below: f64,
    /// For a coefficient of the log variance: what has been subtracted from its covariate.
    pub origin: f64,
}

impl Shape {
    pub fn correlation(least: f64) -> Self {
        Self {
            limits: (least, 1.0),
            trials: vec![0.4, 0.9, 0.6 * least],
            inert_below: least,
            origin: 0.0,
        }
    }

    /// For a correlation whose trials are to hold at this lag.
    pub fn over_lag(mut self, lag: f64) -> Self {
        self.trials
            .iter_mut()
            .for_each(|trial| *trial = trial.abs().powf(lag.recip()).copysign(*trial));
        self
    }

    /// For points that are typically this far apart.
    pub fn range(distance: f64) -> Self {
        let trials = [0.5, 3.0, 0.1].map(|factor| factor * distance).into();
        Self { limits: (0.0, f64::INFINITY), trials, inert_below: 0.05 * distance, origin: 0.0 }
    }

    /// Of a log variance.
    pub fn coefficient(origin: f64) -> Self {
        Self {
            limits: (f64::NEG_INFINITY, f64::INFINITY),
            trials: vec![0.0],
            inert_below: f64::NEG_INFINITY,
            origin,
        }
    }
}

/// The names of a matrix's variances, and of its correlations in the order of `pairs`, or else of its
/// shapes.
pub struct Labels<'a> {
    pub variances: &'a [&'a str],
    pub correlations: &'a [&'a str],
}

/// A family of covariance matrices, each of which is positive semi-definite within the bounds.
/// There may be fewer parameters than entries. Entries are in the order of `pairs`.
pub trait Structure: Send + Sync {
    fn rows(&self) -> usize;

    fn roles(&self) -> &[Role];

    fn names(&self, labels: &Labels) -> Vec<String>;

    fn bounds(&self) -> Bounds;

    fn fill_entries(&self, x: &[f64], entries: &mut [f64]);

    /// The parameters of this matrix, or of one near it if the family does not hold it.
    fn parameters(&self, covariance: &Small) -> Vec<f64>;

    /// The derivatives of the entries, by row, with respect to the parameters.
    fn jacobian(&self, x: &[f64]) -> Small;

    /// Whether a point holds the entries, in which V is linear. That costs a solution for each entry,
    /// so a structure with few parameters has those in their place.
    fn is_in_entries(&self) -> bool {
        false
    }

    /// The second derivatives of the entries, summed with the weights `score`. Without them a
    /// standard deviation of 0 would seem to have no information.
    fn curvature(&self, _x: &[f64], _score: &[f64]) -> Small {
        unreachable!("a structure that is in entries gives this")
    }

    /// The greatest that the matrix can have.
    fn rank(&self) -> usize {
        self.rows()
    }

    /// How many of its last parameters belong to the term's kernel.
    fn kernel_parameters(&self) -> usize {
        0
    }

    /// For loadings, if they and the specific variances that follow are not their own parameters.
    fn standardised(&self) -> Option<&Standardised> {
        None
    }

    /// Turns its part of a point into what users see, or with a `sign` of -1 back.
    fn report(&self, _values: &mut [f64], _sign: f64) {}

    /// Other starts, whose matrices are of about the same size.
    fn variants(&self, _x: &[f64]) -> Vec<Vec<f64>> {
        Vec::new()
    }

    /// Its part of a point with these loadings on a factor that has vanished, if one has.
    fn with_new_factor(&self, _x: &[f64], _units: &[f64], _: &DVector<f64>) -> Option<Vec<f64>> {
        None
    }

    /// As `Likelihood::neighbours`, for a structure that is not in entries, but from a point and to
    /// points. `x` begins at its part, and each result replaces as much. `units` are standard
    /// deviations of the rows that would matter much.
    fn neighbours(&self, _x: &[f64], _units: &[f64]) -> Vec<Vec<f64>> {
        Vec::new()
    }
}

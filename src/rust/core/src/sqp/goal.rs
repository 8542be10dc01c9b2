//! What a fit is asked for, and why it stopped.

use super::fit::Fit;
use crate::linear::Vector;
use crate::precision::Accuracy;

#[derive(Clone, Copy)]
pub struct Goal<'k> {
    pub accuracy: Accuracy,
    /// The log-likelihood that matters. Far from it, a rough answer will do.
    pub aim: Option<f64>,
    /// The parameters' scales for a search without derivatives. `None` gives up at a stall instead.
    pub fallback: Option<&'k Vector>,
    /// The greatest log-likelihood found so far. Nothing below it shows the model to be unbounded.
    pub record: f64,
    /// Optima already found. The fit stops as soon as it enters the basin of one.
    pub known: &'k [Fit],
}

impl Goal<'_> {
    /// With no aim, no search without derivatives and no known optima.
    pub fn plain(accuracy: Accuracy, record: f64) -> Self {
        Self { accuracy, aim: None, fallback: None, record, known: &[] }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The iterations ran out, or nothing led further up.
    Unfinished,
    /// In the basin of an optimum that was known.
    Merged,
    /// Near enough to the optimum to steer by.
    Rough,
    /// It was not fitted, since the fits around it foretold it.
    Interpolated,
    /// The gradient vanishes, to the accuracy asked for.
    Converged,
    /// It does so under freshly measured curvature, which shows no way up.
    Verified,
    /// At a kink or the edge of the domain, where a search without derivatives finds no way up.
    DerivativeFree,
}

impl Stop {
    pub fn is_converged(self) -> bool {
        matches!(self, Self::Interpolated | Self::Converged | Self::Verified | Self::DerivativeFree)
    }

    /// Whether the gradients and the multipliers can be believed.
    pub fn is_smooth(self) -> bool {
        matches!(self, Self::Rough | Self::Interpolated | Self::Converged | Self::Verified)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Unfinished => "unfinished",
            Self::Merged => "known optimum",
            Self::Rough => "rough",
            Self::Interpolated => "interpolated",
            Self::Converged => "converged",
            Self::Verified => "verified",
            Self::DerivativeFree => "derivative-free",
        }
    }
}

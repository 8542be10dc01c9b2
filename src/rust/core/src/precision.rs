//! The one account of precision. Every difference step, every tolerance on the log-likelihood and
//! every judgement that one value exceeds another follows from the error in a single evaluation.

use crate::thresholds::BRANCH_GAP;

/// The rounding errors in a log-likelihood, which is a sum of many terms.
const ROUNDINGS: f64 = 4.0;

/// A change must be this many errors to mean anything.
pub const SIGNIFICANCE: f64 = 10.0;

/// Differences are planned for at least this error, since terms that cancel hide their size.
const LEAST_PLANNED_ERROR: f64 = 1e-13;

/// Forward differences are biased less than theory says, because the known curvature corrects
/// them. So their steps can be longer by this factor.
const FORWARD_STEP_FACTOR: f64 = 15.0;

/// A forward step longer than this many standard errors is worth no more than noise demands.
const LONGEST_FORWARD_STEP: f64 = 1e-4;

/// The same for a column of a Jacobian, which bends much less than the log-likelihood does.
const LONGEST_JACOBIAN_STEP: f64 = 1e-2;

/// Correlation between the parameters makes noise promise a gain of this many errors. A solver also
/// jumps by far more than the noise that short steps show.
const NOISY_GAIN: f64 = 500.0;

/// The share of its gain that a Gauss-Newton step near the optimum leaves behind.
const LEFT_BY_LAST_STEP: f64 = 5e-3;

/// Log-likelihoods this close are equal: the deviance is promised to about twice this.
const TIE: f64 = 5e-7;

/// A parameter whose size is this many times its standard error has no digits left to fit with.
pub const EXHAUSTED_DIGITS: f64 = 1e12;

/// Beyond this ratio, too few are left to trust a plateau.
pub const MOST_DIGITS: f64 = 1e9;

/// The change in a computed value, or in a parameter, that may be rounding alone.
pub fn rounding(value: f64) -> f64 {
    4.0 * ROUNDINGS * f64::EPSILON * value.abs()
}

/// How much log-likelihood a fit may leave behind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Accuracy {
    /// For crossing valleys far outside the set.
    Survey,
    /// For passing through, and for comparing basins and branches.
    Rough,
    /// For a point of the default curve.
    Curve,
    /// For an end: rough far from the cutoff, verified near it.
    End,
    /// For the maximum, and for a value that the user asked for.
    Exact,
}

#[derive(Clone, Copy, Debug)]
pub struct Precision {
    error: f64,
}

impl Precision {
    /// `noise` is what was measured beyond rounding, as from an ODE solver.
    pub fn new(loglik: f64, noise: f64) -> Self {
        Self { error: noise.max(ROUNDINGS * f64::EPSILON * (loglik.abs() + 1.0)) }
    }

    /// The error in one evaluation.
    pub fn error(self) -> f64 {
        self.error
    }

    /// The least change in the log-likelihood that means anything.
    pub fn margin(self) -> f64 {
        SIGNIFICANCE * self.error
    }

    /// Optima that differ by less are tied.
    pub fn tie(self) -> f64 {
        TIE + self.margin()
    }

    /// A fit that leads another at its value by more is on a higher branch.
    pub fn branch_gap(self) -> f64 {
        BRANCH_GAP + self.margin()
    }

    /// How close to the cutoff the deviance at an end must be.
    pub fn end_tolerance(self) -> f64 {
        0.4 * TIE + self.margin()
    }

    /// The gain that a fit may leave behind.
    pub fn tolerance(self, accuracy: Accuracy) -> f64 {
        self.error.max(match accuracy {
            Accuracy::Survey => 0.02,
            Accuracy::Rough => BRANCH_GAP / SIGNIFICANCE,
            Accuracy::Curve | Accuracy::End => TIE / 10.0,
            Accuracy::Exact => TIE / 500.0,
        })
    }

    /// The gain that noise in the derivatives can promise by itself.
    pub fn resolution(self) -> f64 {
        self.margin().max((NOISY_GAIN * self.error).min(BRANCH_GAP / 2.0))
    }

    /// The gain of a Gauss-Newton step that may be the last.
    pub fn last_step(self, accuracy: Accuracy) -> f64 {
        let share = if accuracy > Accuracy::Rough { LEFT_BY_LAST_STEP } else { 1.0 };
        self.resolution().max(Self::new(0.0, 0.0).tolerance(accuracy) / share)
    }

    /// The step of a forward difference, in standard errors (Gill, Murray and Wright 1981, 8.6).
    pub fn forward_step(self) -> f64 {
        let balanced = 2.0 * self.error.max(LEAST_PLANNED_ERROR).sqrt();
        balanced.max((FORWARD_STEP_FACTOR * balanced).min(LONGEST_FORWARD_STEP))
    }

    /// The step for a column of a Jacobian. Noise counts against the parameter's `standard_error`,
    /// and bias against the `scale` over which the predictions bend.
    pub fn jacobian_step(self, standard_error: f64, scale: f64) -> f64 {
        let balanced = 2.0 * self.error.max(LEAST_PLANNED_ERROR).sqrt();
        let longest = LONGEST_JACOBIAN_STEP.max(balanced) * standard_error;
        (balanced * standard_error.sqrt() * scale.sqrt()).min(longest)
    }

    /// The error in such a column, as a share of it.
    pub fn jacobian_error(self) -> f64 {
        self.error.max(LEAST_PLANNED_ERROR).sqrt()
    }

    /// The step of a second difference, whose bend must also stand well clear of the error.
    pub fn central_step(self) -> f64 {
        let error = self.error.max(LEAST_PLANNED_ERROR);
        (2.0 * error.powf(0.25)).max(SIGNIFICANCE * error.sqrt())
    }
}

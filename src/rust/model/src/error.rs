//! Why a computation gave no result. Why a solver stopped is a value, not an error.

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// The host is unwinding: an interrupt, or an error in the user's function.
    #[error("The computation was interrupted.")]
    Interrupted,
    #[error("The budget ran out.")]
    OutOfBudget,
    /// The profiler catches this, and starts again by differences of the log-likelihood.
    #[error("A fit by the Jacobian has met a plateau.")]
    Plateau,
    /// The likelihood is no longer the same, so the work so far is done again.
    #[error("The approximation of the likelihood has changed.")]
    Changed,
    #[error("The log-likelihood is not finite at the start.")]
    NonFiniteStart,
    #[error("The log-likelihood rises without limit.")]
    Unbounded { point: Vec<f64> },
    /// Input that cannot be analysed. R raises it with the class `proflik_error_<kind>`.
    #[error("{message}")]
    Refused { kind: &'static str, message: String },
}

impl Error {
    pub fn refused(kind: &'static str, message: impl Into<String>) -> Self {
        Self::Refused { kind, message: message.into() }
    }

    pub fn kind(&self) -> &'static str {
        match self {
            Self::Interrupted => "interrupted",
            Self::OutOfBudget => "budget",
            Self::Plateau | Self::Changed => "internal",
            Self::NonFiniteStart => "start",
            Self::Unbounded { .. } => "unbounded",
            Self::Refused { kind, .. } => kind,
        }
    }
}

//! Whether the likelihood rises without limit, and what the user is then told.

use proflik_model::{Caveat, Error};

/// How fast the log determinant falls, and how fast the logarithm of the quadratic form rises, as
/// the logarithm of the variance that keeps V regular falls.
#[derive(Default)]
pub struct Rates {
    pub log_det: f64,
    pub quadratic: f64,
}

impl Rates {
    /// How fast the deviance falls, at the best scale.
    pub fn gain(&self, freedom: f64) -> f64 {
        self.log_det - freedom * self.quadratic
    }

    /// For a variance so small that the first rate counts the null directions. The second then
    /// nears 1, unless the data fit there, which under ML the fixed effects can arrange.
    pub fn show_spike(&self, freedom: f64, reml: bool) -> bool {
        self.gain(freedom) > 0.5 || !reml && self.log_det >= 0.5 && self.quadratic < 0.5
    }
}

#[derive(Clone, Copy)]
pub enum Cause {
    SingularMatrix,
    /// A level of the residual whose records the fixed effects can fit exactly.
    SmallLevel,
}

impl Cause {
    fn rise(self) -> &'static str {
        match self {
            Self::SingularMatrix => {
                "The relationship matrix is singular, and the likelihood rises without limit as \
                 the residual variance goes to 0."
            }
            Self::SmallLevel => {
                "A level of `residual` has so few records that they can be fitted exactly, and the \
                 likelihood rises without limit as its variance goes to 0."
            }
        }
    }
}

/// For a likelihood held level below this share of residual variance.
pub fn spike_caveat(cause: Cause, share: f64) -> Caveat {
    Caveat {
        check: "spike",
        detail: format!(
            "{} That spike is no estimate: the regular maximum is used, and the likelihood is held \
             level where the residual's share of the variance is below {share:.2e}.",
            cause.rise()
        ),
    }
}

pub fn no_regular_maximum(cause: Cause, reml: bool) -> Error {
    let hint = match cause {
        _ if reml => "Look for duplicated records.",
        Cause::SingularMatrix => {
            "Use `method = \"REML\"`, which has no such spike when K is centred."
        }
        Cause::SmallLevel => "Use `method = \"REML\"`, or join that level to another.",
    };
    let message = format!("The likelihood has no regular maximum. {} {hint}", cause.rise());
    Error::refused("spike", message)
}

//! Whether a singular K lets the likelihood rise without limit, and what the user is then told.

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

/// For a likelihood held level below this share of residual variance.
pub fn spike_caveat(share: f64) -> Caveat {
    Caveat {
        check: "spike",
        detail: format!(
            "The relationship matrix is singular, and the likelihood rises without limit as \
             the residual variance goes to 0. That spike is no estimate: the regular maximum \
             is used, and the likelihood is held level where the residual's share of the \
             variance is below {share:.2e}."
        ),
    }
}

pub fn no_regular_maximum(reml: bool) -> Error {
    let hint = if reml {
        "Look for duplicated records."
    } else {
        "Use `method = \"REML\"`, which has no such spike when K is centred."
    };
    Error::refused(
        "spike",
        format!(
            "The likelihood has no regular maximum: the relationship matrix is singular, and the \
             likelihood rises without limit as the residual variance goes to 0. {hint}"
        ),
    )
}

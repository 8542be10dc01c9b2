//! What the user is told when a singular K lets the likelihood rise without limit.

use proflik_model::{Caveat, Error};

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

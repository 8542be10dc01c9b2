//! What the search for an end found, and the one function that draws a conclusion from it.

use crate::continuation::Cause;
use crate::problem::Failure;
use crate::sqp::Stop;

/// Why a set ends where it does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// The deviance reaches the cutoff.
    Crossing,
    /// The quantity can go no further.
    Bound,
    /// The quantity goes on without limit, and the deviance stays below the cutoff.
    Infinite,
    /// The search failed. The end's value is as far as the set is known to reach.
    Unresolved,
}

/// What a status rests on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basis {
    /// A fit on the cutoff, optimal under freshly measured curvature.
    Verified,
    /// A fit on the cutoff whose gradient vanishes.
    Unverified,
    /// A fit on the cutoff, at a kink or an edge.
    DerivativeFree,
    DevianceJump,
    Pole,
    Bounds,
    Extreme,
    QuantityJump,
    /// The likelihood is undefined beyond.
    Edge,
    /// The deviance levels off below the cutoff.
    Plateau,
    /// It does, but where the quantity goes is not known.
    UnknownLimit,
    Overflow,
    Unconverged,
    GaveUp,
    TooManyBranches,
    /// One Newton step from a verified fit reaches the cutoff.
    NearCutoff,
    /// The budget ran out, or the user interrupted.
    Stopped,
}

/// How the search ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Finding {
    /// A fit on the cutoff.
    Cutoff,
    /// Adjoining fits on either side of the cutoff, and whether a bound holds the outer one.
    Straddle {
        outer: Stop,
        at_bound: bool,
    },
    Barrier(Cause),
    /// A plateau was followed as far as there is need, or as the arithmetic allows.
    Horizon,
    /// The parameters ran out toward the end of the doubles while the deviance was still changing.
    OutOfRange,
    /// A fit failed, or the steps ran out.
    Failure,
}

/// Where the quantity goes along a plateau.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Limit {
    Finite(f64),
    Infinite,
    Unknown,
}

#[derive(Clone, Copy, Debug)]
pub struct Evidence {
    pub finding: Finding,
    /// -1 for a lower end, 1 for an upper one.
    pub side: f64,
    /// The furthest value that is known to be in the set.
    pub value: f64,
    /// Why the last fit stopped.
    pub stop: Stop,
    /// How the log-likelihood fails just beside that fit, if it does.
    pub failure: Option<Failure>,
    /// `Some` if the deviance has levelled off below the cutoff, with no bound ahead.
    pub plateau: Option<Limit>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Verdict {
    pub value: f64,
    pub status: Status,
    pub basis: Basis,
    /// Whether the search was stopped by NaN, which may be a failure and no limit of the model.
    pub met_nan: bool,
}

pub fn classify(evidence: &Evidence) -> Verdict {
    use Status::{Bound, Crossing, Infinite, Unresolved};
    let Evidence { finding, side, stop, failure, plateau, .. } = *evidence;
    let arithmetic = matches!(failure, Some(Failure::NotANumber | Failure::Overflow));
    // A plateau that the arithmetic cuts short would have gone on.
    let plateau = plateau.filter(|_| finding == Finding::Horizon || arithmetic);
    let (status, basis) = match (finding, plateau) {
        (Finding::Barrier(Cause::Pole), _) => (Infinite, Basis::Pole),
        (Finding::Barrier(Cause::Bounds), _) => (Bound, Basis::Bounds),
        (Finding::Barrier(Cause::Extreme), _) => (Bound, Basis::Extreme),
        (Finding::Barrier(Cause::Jump), _) => (Bound, Basis::QuantityJump),
        (Finding::OutOfRange, _) => (Unresolved, Basis::Overflow),
        (_, Some(Limit::Infinite)) => (Infinite, Basis::Plateau),
        (_, Some(Limit::Finite(_))) => (Bound, Basis::Plateau),
        (_, Some(Limit::Unknown)) | (Finding::Horizon, _) => (Unresolved, Basis::UnknownLimit),
        _ if failure == Some(Failure::Overflow) => (Unresolved, Basis::Overflow),
        (Finding::Barrier(Cause::Edge(_)), _) => (Bound, Basis::Edge),
        (Finding::Barrier(Cause::Unknown) | Finding::Failure, _) => (Unresolved, Basis::GaveUp),
        (Finding::Straddle { at_bound: true, .. }, _) => (Bound, Basis::Bounds),
        (Finding::Straddle { outer, .. }, _) if outer != Stop::Unfinished => {
            (Crossing, Basis::DevianceJump)
        }
        (Finding::Cutoff, _) if stop == Stop::Verified => (Crossing, Basis::Verified),
        (Finding::Cutoff, _) if stop == Stop::Converged => (Crossing, Basis::Unverified),
        (Finding::Cutoff, _) if stop == Stop::DerivativeFree => (Crossing, Basis::DerivativeFree),
        (Finding::Cutoff | Finding::Straddle { .. }, _) => (Unresolved, Basis::Unconverged),
    };
    let value = match (status, basis, plateau) {
        (Infinite, ..) => side * f64::INFINITY,
        (_, Basis::Plateau, Some(Limit::Finite(limit))) => limit,
        _ => evidence.value,
    };
    Verdict { value, status, basis, met_nan: failure == Some(Failure::NotANumber) }
}

#[cfg(test)]
mod tests {
    use super::*;

    const USUAL: Evidence = Evidence {
        finding: Finding::Cutoff,
        side: -1.0,
        value: 2.0,
        stop: Stop::Verified,
        failure: None,
        plateau: None,
    };

    fn conclusion(evidence: Evidence) -> (f64, Status, Basis) {
        let verdict = classify(&evidence);
        (verdict.value, verdict.status, verdict.basis)
    }

    #[test]
    fn only_a_verified_fit_is_called_verified() {
        assert_eq!(conclusion(USUAL), (2.0, Status::Crossing, Basis::Verified));
        assert_eq!(conclusion(Evidence { stop: Stop::Converged, ..USUAL }).2, Basis::Unverified);
        assert_eq!(conclusion(Evidence { stop: Stop::Unfinished, ..USUAL }).1, Status::Unresolved);
    }

    #[test]
    fn giving_up_is_unresolved_even_on_a_plateau() {
        for finding in [Finding::Failure, Finding::Barrier(Cause::Unknown)] {
            for plateau in [None, Some(Limit::Infinite), Some(Limit::Finite(0.0))] {
                assert_eq!(
                    conclusion(Evidence { finding, plateau, ..USUAL }),
                    (2.0, Status::Unresolved, Basis::GaveUp)
                );
            }
        }
    }

    #[test]
    fn a_plateau_ends_at_a_limit_of_the_model_and_not_of_the_arithmetic() {
        let at_edge = |failure, plateau| {
            let finding = Finding::Barrier(Cause::Edge(failure));
            Evidence { finding, failure: Some(failure), plateau, ..USUAL }
        };
        let endless = Some(Limit::Infinite);
        assert_eq!(
            conclusion(at_edge(Failure::Impossible, endless)),
            (2.0, Status::Bound, Basis::Edge)
        );
        assert_eq!(conclusion(at_edge(Failure::Overflow, endless)).0, f64::NEG_INFINITY);
        assert_eq!(conclusion(at_edge(Failure::Overflow, None)).1, Status::Unresolved);
        assert!(classify(&at_edge(Failure::NotANumber, None)).met_nan);
    }
}

//! When a fit is finished. These are functions of numbers alone, which call no model.

use super::goal::Stop;
use crate::precision::{Accuracy, Precision};
use crate::thresholds::ON_SLOPES;

/// Curvature that was carried this far may be much too high, and hide any slope.
const STALE_WIDTHS: f64 = 100.0;

/// Away from its aim, a fit may leave behind this share of its squared distance from it.
const ROUGH_SHARE: f64 = 3e-3;

/// A survey only asks where a profile turns, so it may leave this share of its depth.
const SURVEY_SHARE: f64 = 0.02;

/// Within this of its aim, a fit is the one that counts, and is verified.
const AT_AIM: f64 = 1e-3;

/// Where a fit stands against its goal.
#[derive(Clone, Copy)]
pub struct Progress {
    pub accuracy: Accuracy,
    pub precision: Precision,
    /// How far above its aim the fit lies, if it has one.
    pub lead: Option<f64>,
    /// What one more step is predicted to add.
    pub gain: f64,
    /// The gain that may be left at the aim.
    pub strict_tolerance: f64,
    /// Whether measuring the curvature is affordable.
    pub can_verify: bool,
    /// How many widths the curvature has been carried since it was measured.
    pub carried: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Decision {
    Step,
    Remeasure,
    Stop(Stop),
}

impl Progress {
    /// `verifies` tells whether the curvature is fresh enough to prove an optimum.
    pub fn decide(self, verifies: bool) -> Decision {
        if !self.is_small() {
            Decision::Step
        } else if !verifies && (self.must_verify() || self.carried > STALE_WIDTHS) {
            Decision::Remeasure
        } else if self.gain > self.strict_tolerance {
            Decision::Stop(Stop::Rough)
        } else if verifies && self.accuracy >= Accuracy::Curve {
            Decision::Stop(Stop::Verified)
        } else {
            Decision::Stop(Stop::Converged)
        }
    }

    pub fn distance_from_aim(self) -> f64 {
        self.lead.map_or(0.0, |lead| (lead + self.gain).abs().min(1.0))
    }

    pub fn tolerance(self) -> f64 {
        self.strict_tolerance.max(match (self.accuracy, self.lead) {
            (Accuracy::Survey, Some(lead)) => SURVEY_SHARE * (lead + self.gain).abs(),
            _ => ROUGH_SHARE * self.distance_from_aim().powi(2),
        })
    }

    pub fn is_small(self) -> bool {
        self.gain <= self.tolerance()
    }

    pub fn must_verify(self) -> bool {
        let counts = self.distance_from_aim() < AT_AIM + self.precision.margin();
        self.accuracy >= Accuracy::End && self.can_verify && counts
    }

    pub fn is_lost_in_noise(self) -> bool {
        self.gain > 0.0 && self.gain < 3.0 * self.precision.resolution()
    }

    /// Whether a Gauss-Newton step that gains this much, as predicted, may be the last.
    pub fn may_end_with(self, gain: f64) -> bool {
        let distance = self.lead.map_or(0.0, |lead| (lead + gain).abs());
        let allowed = match self.accuracy {
            Accuracy::Survey => ON_SLOPES,
            Accuracy::End if distance > 2.0 * AT_AIM => distance.min(ON_SLOPES),
            _ => 0.0,
        };
        gain < allowed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn progress(accuracy: Accuracy, lead: Option<f64>, gain: f64) -> Progress {
        let precision = Precision::new(-10.0, 0.0);
        let strict_tolerance = precision.tolerance(accuracy);
        Progress {
            accuracy,
            precision,
            lead,
            gain,
            strict_tolerance,
            can_verify: true,
            carried: 0.0,
        }
    }

    #[test]
    fn a_maximum_is_verified_only_under_fresh_curvature() {
        let decide = |gain, verifies| progress(Accuracy::Exact, None, gain).decide(verifies);
        assert_eq!(decide(1e-6, true), Decision::Step);
        assert_eq!(decide(1e-12, false), Decision::Remeasure);
        assert_eq!(decide(1e-12, true), Decision::Stop(Stop::Verified));
    }

    #[test]
    fn an_end_is_rough_far_from_the_cutoff_and_exact_on_it() {
        let decide = |lead, gain| progress(Accuracy::End, Some(lead), gain).decide(false);
        assert_eq!(decide(1.0, 1e-3), Decision::Stop(Stop::Rough));
        assert_eq!(decide(0.1, 1e-3), Decision::Step);
        assert_eq!(decide(-1e-3, 1e-3), Decision::Step);
        assert_eq!(decide(0.0, 1e-9), Decision::Remeasure);
    }

    #[test]
    fn curvature_is_measured_again_if_it_is_stale_but_not_if_that_is_too_costly() {
        let (curve, end) =
            (progress(Accuracy::Curve, None, 0.0), progress(Accuracy::End, None, 0.0));
        assert_eq!(curve.decide(false), Decision::Stop(Stop::Converged));
        assert_eq!(Progress { carried: 1e3, ..curve }.decide(false), Decision::Remeasure);
        assert_eq!(
            Progress { can_verify: false, ..end }.decide(false),
            Decision::Stop(Stop::Converged)
        );
    }

    #[test]
    fn a_step_is_never_the_last_where_it_lands_on_the_cutoff() {
        assert!(progress(Accuracy::End, Some(1.0), 0.1).may_end_with(0.1));
        assert!(!progress(Accuracy::End, Some(-0.1), 0.1).may_end_with(0.1));
        assert!(!progress(Accuracy::Exact, None, 1e-6).may_end_with(1e-6));
    }
}

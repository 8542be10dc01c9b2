//! Where a constrained fit stands against the maximum and the cutoff.

use crate::cutoff::Cutoff;
use crate::precision::Accuracy;
use crate::sqp::Fit;

#[derive(Clone, Copy)]
pub struct Reference<'c> {
    maximum: f64,
    /// Whether the maximum is only neared, as parameters run out to infinity.
    supremum: bool,
    slack: f64,
    cutoff: &'c Cutoff,
}

impl<'c> Reference<'c> {
    pub fn new(maximum: &Fit, cutoff: &'c Cutoff) -> Self {
        let accuracy = if maximum.stop().is_converged() { Accuracy::End } else { Accuracy::Survey };
        let slack = 2.0
            * maximum
                .precision()
                .tie()
                .max(maximum.precision().tolerance(accuracy))
                .max(maximum.precision().resolution());
        Self { maximum: maximum.loglik(), supremum: maximum.is_on_plateau(), slack, cutoff }
    }

    /// How far a fit may lie above the maximum, given how well that was located.
    pub fn slack(self) -> f64 {
        self.slack
    }

    /// Whether a fit is about as high as a maximum that lies at infinity.
    pub fn is_near_supremum(self, fit: &Fit) -> bool {
        self.supremum && self.deviance(fit) < fit.precision().tolerance(Accuracy::Survey)
    }

    pub fn maximum(self) -> f64 {
        self.maximum
    }

    pub fn cutoff(self, value: f64) -> f64 {
        self.cutoff.at(value)
    }

    pub fn largest_cutoff(self) -> f64 {
        self.cutoff.largest()
    }

    /// The log-likelihood at the cutoff.
    pub fn threshold(self, value: f64) -> f64 {
        self.maximum - self.cutoff(value) / 2.0
    }

    pub fn deviance(self, fit: &Fit) -> f64 {
        2.0 * (self.maximum - fit.expected_loglik())
    }

    pub fn root_deviance(self, fit: &Fit) -> f64 {
        self.deviance(fit).max(0.0).sqrt()
    }

    /// The deviance less the cutoff.
    pub fn miss(self, fit: &Fit) -> f64 {
        self.deviance(fit) - self.cutoff(fit.value())
    }

    pub fn is_inside(self, fit: &Fit) -> bool {
        self.miss(fit) <= 0.0
    }

    /// The root deviance less the root cutoff: nearly linear in the quantity, and zero at an end.
    pub fn excess(self, fit: &Fit) -> f64 {
        self.root_deviance(fit) - self.cutoff(fit.value()).sqrt()
    }

    /// The slope of `excess` in the quantity, where the fit gives one.
    pub fn excess_slope(self, fit: &Fit) -> Option<f64> {
        let (cutoff, cutoff_slope) = self.cutoff.with_slope(fit.value());
        let slope =
            -fit.multiplier() / self.root_deviance(fit) - cutoff_slope / (2.0 * cutoff.sqrt());
        let clear = self.deviance(fit) > 10.0 * fit.precision().tie();
        (fit.stop().is_smooth() && clear && slope.is_finite()).then_some(slope)
    }
}

//! How a constrained fit moves when its value changes, by the quadratic model.

use super::fit::Fit;
use super::goal::Stop;
use super::quadratic::{Quadratic, Solution};
use crate::domain::Domain;
use crate::linear::{Matrix, Vector};

/// The cost of moving a whole radius, which keeps a step from sliding along a ridge for nothing.
const MOVING_COST: f64 = 1e-4;

/// A parameter whose variance on the levels is below this share of its whole is held by them.
const HELD: f64 = 1e-8;

impl Fit {
    /// The best step that changes the quantity held last by `change`, and keeps the others. It uses
    /// at most `share` of the room to each limit.
    pub fn tangent(&self, domain: &Domain, change: f64, share: f64) -> Solution {
        let mut curvature = self.geometry.curvature.clone();
        for (i, radius) in self.geometry.radius.iter().enumerate() {
            curvature[(i, i)] += MOVING_COST / (radius * radius);
        }
        let level = (self.stop == Stop::DerivativeFree).then(|| Vector::zeros(self.x.len()));
        let (curvature, score) = (&curvature, level.as_ref().unwrap_or(&self.score));
        let mut equalities = self.equalities();
        equalities[self.levels.len() - 1].1 = change;
        let steps = domain.steps_from(&self.x, share);
        Quadratic { curvature, score, equalities: &equalities, steps }.solve()
    }

    /// That a step changes none of the quantities held.
    pub(super) fn equalities(&self) -> Vec<(&Vector, f64)> {
        self.levels.iter().map(|level| (&level.normal, 0.0)).collect()
    }

    /// The covariance of the parameters, given the quantities held.
    pub fn covariance_on_levels(&self) -> Matrix {
        let mut covariance = self.geometry.covariance();
        let free = covariance.diagonal();
        for level in self.levels.iter().filter(|level| level.normal.amax() > 0.0) {
            let normal = &level.normal / self.geometry.change_over_widths(&level.normal);
            let across = &covariance * &normal;
            covariance.ger(-across.dot(&normal).recip(), &across, &across, 1.0);
        }
        for i in (0..free.len()).filter(|&i| free[i] > 0.0) {
            covariance[(i, i)] *= f64::from(covariance[(i, i)] > HELD * free[i]);
        }
        covariance
    }

    /// The delta method's standard error of the quantity held last.
    pub fn standard_error(&self) -> f64 {
        self.normal().dot(&(self.geometry.covariance() * self.normal())).sqrt()
    }
}

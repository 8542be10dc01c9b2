//! The direction and length of a step along the path, by the local quadratic model.

use crate::optimize::{Outcome, Quadratic, State, Vector};
use crate::profile::tracer::Tracer;

pub struct Stride {
    /// The change wanted in the quantity.
    pub change: f64,
    /// The value to land on exactly, if the step gets that far.
    pub target: Option<f64>,
    /// How many times its reach each parameter may move.
    pub growth: f64,
    /// The parameters' change per unit of the quantity over the last step.
    pub secant: Option<Vector>,
}

impl Tracer<'_, '_> {
    /// The model's best step for a change in the quantity, and its loss and slope there.
    ///
    /// `bounds` scales the room to each bound: 1 respects them, infinity keeps only those in use.
    pub fn model_step(&self, from: &State, change: f64, bounds: f64) -> (Vector, f64, f64) {
        // A slight cost on every move keeps the step from sliding along a ridge for nothing.
        let mut curvature = from.curvature.clone();
        (0..from.x.len()).for_each(|i| curvature[(i, i)] += 1e-4 / from.reach[i].powi(2));
        let side = |sign: f64| {
            Vector::from_fn(from.x.len(), |i, _| match self.surface.room_toward(&from.x, i, sign) {
                0.0 => 0.0,
                room => sign * room * bounds,
            })
        };
        let level = Vector::zeros(from.x.len());
        let score = if from.outcome == Outcome::Cornered { &level } else { &from.score };
        let equality = Some((&from.normal, change));
        let (lower, upper) = (side(-1.0), side(1.0));
        let found = Quadratic { curvature: &curvature, score, equality, lower, upper }.solve();
        (found.step, -found.gain, found.multiplier)
    }

    /// The step along the path, cut to the reach, and the share of the change that it makes.
    pub(super) fn tangent(&self, from: &State, stride: &Stride, bounds: f64) -> (Vector, f64) {
        let mut share = 1.0;
        for _ in 0..60 {
            let step = match stride.secant.as_ref().filter(|_| from.outcome == Outcome::Cornered) {
                Some(secant) => secant * (share * stride.change),
                None => self.model_step(from, share * stride.change, bounds).0,
            };
            let used = step.component_div(&from.reach).amax() / stride.growth;
            if used <= 1.01 {
                return (step, share);
            }
            // The bounds may have cut the change short, and only what is left of it can be scaled.
            let made = from.normal.dot(&step) / stride.change;
            share = if made > 0.0 { share.min(made) } else { share } / used.clamp(1.2, 6.0);
        }
        (Vector::zeros(from.x.len()), 0.0)
    }

    /// The size of the change in the quantity that reaches the cutoff, by the local model.
    pub fn modelled_change(&self, here: &State, side: f64) -> f64 {
        let wanted = (here.loglik - self.threshold(here.q)).max(1e-3);
        let mut change =
            (2.0 * wanted).sqrt() * here.normal.dot(&(here.covariance() * &here.normal)).sqrt();
        for _ in 0..4 {
            let (_, loss, multiplier) = self.model_step(here, side * change, 1.0);
            let correction = 2.0 * (loss - (loss * wanted).sqrt()) / (-side * multiplier);
            if !(correction / change).abs().is_finite()
                || side * multiplier >= 0.0
                || (correction / change).abs() < 0.02
            {
                break;
            }
            change = (change - correction).clamp(0.1 * change, 10.0 * change);
        }
        change
    }
}

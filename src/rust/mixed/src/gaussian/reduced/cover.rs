//! Which points must be checked. The error of the reduced model grows with the distance from its
//! centre, so one point vouches for those on the way to it from the maximum.

use nalgebra::DVector;

/// A point vouches for others within the first of these, in standard errors, or within the second
/// share of its distance from the maximum.
const REACH: (f64, f64) = (0.6, 0.1);

/// A point's place, in standard errors, and that from which it vouches for the way.
#[derive(Clone)]
pub struct Segment {
    pub from: DVector<f64>,
    pub to: DVector<f64>,
    pub reach: f64,
}

impl Segment {
    pub fn new(from: &DVector<f64>, to: &DVector<f64>) -> Self {
        let reach = REACH.0.max(REACH.1 * from.metric_distance(to));
        Self { from: from.clone(), to: to.clone(), reach }
    }

    /// Without the way to it.
    pub fn end(self) -> Self {
        Self { from: self.to.clone(), ..self }
    }

    pub fn covers(&self, place: &DVector<f64>) -> bool {
        let (way, offset) = (&self.to - &self.from, place - &self.from);
        let along = (way.dot(&offset) / way.norm_squared().max(f64::MIN_POSITIVE)).clamp(0.0, 1.0);
        offset.metric_distance(&(way * along)) <= self.reach
    }
}

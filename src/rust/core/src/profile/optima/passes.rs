//! Looks for other optima by following each parameter's profile over the passes between them.
//!
//! Optima that exchange the roles of two parameters, as absorption and elimination can, lie far
//! apart in several parameters at once. Scattered starts seldom land near them, but the valley
//! between them leads there whatever the units.

use crate::optimize::{State, Surface, Vector};
use crate::profile::cutoff::Cutoff;
use crate::profile::path::{Step, Stride};
use crate::profile::tracer::{Purpose, Stop, Traced, Tracer};
use proflik_model::Result;

const MOST_STEPS: usize = 9;

/// The steps in which a walk covers the whole of a parameter's range.
const RANGE_STEPS: usize = 20;

/// The points of up to `count` walks from which a free fit may reach another optimum.
pub fn beyond_passes(surface: &mut Surface, top: &State, count: usize) -> Result<Vec<Vector>> {
    let size = top.x.len();
    let covariance = top.covariance();
    // The parameters that trade off most against the others are the ones with valleys.
    let inflation = |i: &usize| covariance[(*i, *i)] * top.curvature[(*i, *i)];
    let mut order: Vec<usize> = (0..size).collect();
    order.sort_by(|a, b| inflation(b).total_cmp(&inflation(a)));
    let cutoff = Cutoff::Constant(12.0);
    let mut points = Vec::new();
    for (index, side) in order.iter().flat_map(|&i| [(i, -1.0), (i, 1.0)]).take(count) {
        let walked = surface.with_parameter(index, |surface| {
            Tracer::new(surface, &cutoff, top.clone(), true)?
                .map_or(Ok(Vec::new()), |mut tracer| tracer.cross_passes(index, side))
        });
        match walked {
            Ok(beyond) => points.extend(beyond),
            Err(Stop::Better(state)) => points.push(state.x),
            Err(Stop::Failed(error)) => return Err(error),
        }
    }
    Ok(points)
}

impl Tracer<'_, '_> {
    /// The points at which the profile has turned down again, or else where it stopped rising like
    /// a parabola. A profile that stays a parabola has no pass. Without a range, one pass is
    /// enough.
    fn cross_passes(&mut self, index: usize, side: f64) -> Traced<Vec<Vector>> {
        let range = self.surface.upper[index] - self.surface.lower[index];
        let ranged = range < 300.0 * self.unit;
        let longest =
            if ranged { (range / RANGE_STEPS as f64).max(2.0 * self.unit) } else { f64::INFINITY };
        let mut here = self.top.clone();
        let mut change = self.modelled_change(&here, side).min(10.0 * self.unit);
        let (mut beyond, mut steady, mut descending) = (Vec::new(), 0, false);
        for step in 0..MOST_STEPS + if ranged { RANGE_STEPS } else { 0 } {
            let stride = Stride { change: side * change, target: None, growth: 10.0, secant: None };
            let Step::To(next) = self.advance(&here, &stride, Purpose::Survey)? else { break };
            let (before, deviance) = (self.deviance(&here), self.deviance(&next));
            let distance = (next.q - self.top.q).abs();
            // The power of the distance at which the deviance is growing: 2 for a parabola.
            let power = -2.0 * side * next.multiplier * distance / deviance.max(1.0);
            let turned = before > 0.5 && deviance < before - 0.1 || deviance > 0.5 && power < -0.05;
            if turned && !descending {
                beyond.push(next.x.clone());
            }
            descending = power < -0.05;
            steady = if power > 0.9 && deviance > 100.0 { steady + 1 } else { 0 };
            let levelled = (step > 3 || before > 0.1)
                && (deviance - before).abs() < 0.05
                && power.abs() < 0.01;
            if steady == 2 || (!ranged && (turned || levelled)) {
                return Ok(beyond);
            }
            (change, here) = ((1.5 * distance).min(longest), *next);
        }
        beyond.extend((here.x != self.top.x).then_some(here.x));
        Ok(beyond)
    }
}

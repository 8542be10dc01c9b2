//! A quantity made of steps, such as the time of a peak on a grid, has no slope to follow. It is
//! profiled through a ramp, which takes each step's value at the edge of that step that is nearest to
//! the estimate. So the two have the same profile at the values of the steps.

use crate::linear::{along_axis, Vector};
use crate::thresholds::NO_MOVE;
use proflik_model::Result;

/// The next step is sought at these multiples of a parameter's width.
const DISTANCES: [f64; 5] = [0.02, 0.2, 2.0, 16.0, 128.0];

type StepFunction<'f> = &'f mut dyn FnMut(&Vector) -> Result<f64>;

/// The distance to the edge of a step, and the value beyond. Infinite if there is no edge.
type StepEdge = (f64, f64);

pub struct Ramp {
    /// One width of the parameter that crosses the edges most steeply.
    across: Vector,
    estimate: f64,
    /// The distances from the maximum to the edges of its own step.
    margins: [f64; 2],
}

impl Ramp {
    /// `None` unless the quantity is level at the maximum `x`, and jumps to another level nearby.
    pub fn new(steps: StepFunction, x: &Vector, widths: &Vector) -> Result<Option<Self>> {
        let (estimate, size) = (steps(x)?, x.len());
        if size == 0 {
            return Ok(None);
        }
        let aside = Vector::from_fn(size, |i, _| widths[i] / (1.0 + i as f64)) * (1e3 * NO_MOVE);
        if steps(&(x + &aside))? != estimate || steps(&(x - aside))? != estimate {
            return Ok(None);
        }
        // Along a single parameter, the ramp stays the same wherever a ridge leads.
        let mut steepest = (0.0, 0);
        for distance in DISTANCES.into_iter().filter(|&distance| distance > 1.0) {
            for i in 0..size {
                let step = along_axis(size, i, distance * widths[i]);
                let changes = [steps(&(x + &step))?, steps(&(x - step))?]
                    .map(|value| (value - estimate).abs());
                steepest = if changes[0] + changes[1] > steepest.0 {
                    (changes[0] + changes[1], i)
                } else {
                    steepest
                };
            }
            if steepest.0 > 0.0 {
                break;
            }
        }
        let across = along_axis(size, steepest.1, widths[steepest.1]);
        let edges = edges(steps, x, &across, estimate)?;
        for (side, (distance, beyond)) in
            [-1.0, 1.0].into_iter().zip(edges).filter(|(_, edge)| edge.0.is_finite())
        {
            if steps(&(x + &across * (side * (distance + 1e3 * NO_MOVE))))? != beyond {
                return Ok(None);
            }
        }
        let margins = edges.map(|edge| edge.0);
        Ok(margins.iter().any(|margin| margin.is_finite()).then_some(Self {
            across,
            estimate,
            margins,
        }))
    }

    pub fn value(&self, steps: StepFunction, x: &Vector) -> Result<f64> {
        let level = steps(x)?;
        if !level.is_finite() {
            return Ok(level);
        }
        let edges = edges(steps, x, &self.across, level)?;
        let rise = |side: usize| {
            let ((distance, beyond), outward) = (edges[side], level - self.estimate);
            let run = match (outward == 0.0, distance + edges[1 - side].0) {
                (true, f64::INFINITY) => self.margins[side],
                // The estimate's own step rises both ways, from as far across it as the maximum lies.
                (true, width) => width / (1.0 + self.margins[1 - side] / self.margins[side]),
                (false, width) => width,
            };
            let leads_away = distance.is_finite() && (beyond - level) * outward >= 0.0;
            if leads_away {
                (beyond - level) * (1.0 - distance / run.min(DISTANCES[4])).max(0.0)
            } else {
                0.0
            }
        };
        Ok(level + rise(0) + rise(1))
    }
}

fn edges(steps: StepFunction, x: &Vector, across: &Vector, level: f64) -> Result<[StepEdge; 2]> {
    Ok([edge(steps, x, &-across, level)?, edge(steps, x, across, level)?])
}

fn edge(steps: StepFunction, x: &Vector, direction: &Vector, level: f64) -> Result<StepEdge> {
    let (mut near, mut far) = (0.0, (f64::INFINITY, level));
    let mut distances = DISTANCES.into_iter();
    while far.0 - near > NO_MOVE {
        let Some(distance) =
            (if far.0.is_finite() { Some((near + far.0) / 2.0) } else { distances.next() })
        else {
            break;
        };
        match steps(&(x + direction * distance))? {
            value if value == level || !value.is_finite() => near = distance,
            value => far = (distance, value),
        }
    }
    Ok(far)
}

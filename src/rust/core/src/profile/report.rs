//! Turns the profiler's fits into its results.

use super::branch::Terminus;
use super::optima::Optima;
use super::path::Solved;
use super::result::{End, Fit, Point, Status};
use super::tracer::Tracer;
use crate::optimize::Surface;

pub fn describe_fit(surface: &Surface, optima: &Optima) -> Fit {
    let top = optima.top();
    Fit {
        parameters: surface.expand(&top.x),
        loglik: top.loglik,
        converged: top.is_converged(),
        active: surface.positions(|i| surface.room(&top.x, i) <= 1e-7 * top.width(i)),
        starts: optima.tried,
        others: optima.found[1..]
            .iter()
            .map(|state| (state.loglik, surface.expand(&state.x)))
            .collect(),
    }
}

impl Tracer<'_, '_> {
    pub fn describe_end(&self, end: &Terminus, resolved: bool) -> End {
        let (settled, top) = (self.settled(&end.state), self.settled(&self.top));
        let active = |i: usize| self.surface.room(&settled, i) == 0.0;
        let pull = |i: usize| {
            let state = &end.state;
            (state.score[i] - state.multiplier * state.normal[i]).abs() * state.width(i)
        };
        let limiting = |i: usize| {
            end.status == Status::Crossing && active(i) && settled[i] != top[i] && pull(i) > 1e-4
        };
        End {
            value: end.value,
            status: if resolved { end.status } else { Status::Unresolved },
            active: self.surface.positions(active),
            limiting: self.surface.positions(limiting),
        }
    }

    /// One point of a curve for each value and what was found there.
    pub fn describe_curve(&self, values: &[f64], solved: &[Solved]) -> Vec<Point> {
        let point = |(&value, solved): (&f64, &Solved)| {
            let (loglik, converged, parameters) = match solved {
                Solved::At(state) => {
                    (state.loglik, state.is_converged(), self.surface.expand(&state.x))
                }
                Solved::OutOfRange => (f64::NEG_INFINITY, true, Vec::new()),
                Solved::Failed => (f64::NAN, false, Vec::new()),
            };
            Point { value, loglik, converged, parameters }
        };
        values.iter().zip(solved).map(point).collect()
    }
}

//! Tells whether the top of a profile is a plateau, so that the estimate is one of many.

use super::set::Found;
use super::tracer::{Purpose, Traced, Tracer};

impl Tracer<'_, '_> {
    /// The parameters that move along a plateau at the top, if the quantity moves with them.
    pub fn plateau(&mut self, found: &Found, standard_error: f64) -> Traced<Vec<usize>> {
        let branch = &found.branches[0];
        let level = 1e-7 + 10.0 * self.top.resolution();
        for end in &branch.ends[..2] {
            let distance = (end.state.q - self.top.q).abs();
            let regular =
                (self.deviance(&end.state).sqrt() * standard_error / distance).ln().abs() < 0.4;
            if regular || distance == 0.0 {
                continue;
            }
            let state = if self.deviance(&end.state).abs() < level {
                Some(end.state.clone())
            } else {
                let nearest = branch.points.iter().filter(|point| {
                    self.deviance(point) > 0.5 && end.side * (point.q - self.top.q) > 0.0
                });
                let distance =
                    nearest.map(|point| (point.q - self.top.q).abs()).fold(distance, f64::min);
                let near = self.top.q + end.side * 0.03 * distance;
                self.follow(&self.top.clone(), near, Purpose::Curve)?
            };
            if let Some(state) = state.filter(|state| self.deviance(state) < level) {
                let moves = (&state.x - &self.top.x).component_div(&self.widths).abs();
                if moves.max() > 1e-3 {
                    return Ok(self.surface.positions(|i| moves[i] > 1e-2 * moves.max().min(1.0)));
                }
            }
        }
        Ok(Vec::new())
    }
}

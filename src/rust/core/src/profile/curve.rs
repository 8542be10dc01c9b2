//! Chooses the values at which a curve is drawn, and fits there.

use super::branch::{Branch, Terminus};
use super::result::Status;
use super::set::Found;
use super::tracer::{Purpose, Traced, Tracer};
use crate::optimize::State;

/// The curve runs on past a crossing, to about this multiple of the root cutoff.
const OVERHANG: f64 = 0.3;

impl Tracer<'_, '_> {
    /// About `count` fits, spaced evenly along the drawn curve and including its ends and its top.
    pub fn trace_curve(&mut self, found: &mut Found, count: usize) -> Traced<Vec<State>> {
        let mut curve: Vec<State> = Vec::new();
        let pieces = found.pieces().len();
        for q in self.landmarks(found) {
            curve.extend(self.solve_all(&mut found.branches, q, Purpose::Curve)?.state());
        }
        let mut refused = Vec::new();
        while curve.len() + refused.len() < count + count / 2 * (pieces.clamp(1, 5) - 1) {
            let Some(index) = self.longest_segment(&curve, &refused) else { break };
            let q = (curve[index].q + curve[index + 1].q) / 2.0;
            match self.solve_all(&mut found.branches, q, Purpose::Curve)?.state() {
                Some(state) => curve.insert(index + 1, state),
                None => refused.push(q),
            }
        }
        Ok(curve)
    }

    /// The values that every curve must have, in increasing order.
    fn landmarks(&self, found: &Found) -> Vec<f64> {
        let mut values = vec![self.top.q];
        let origins = found.branches[1..].iter().map(|branch| branch.origin.q);
        values.extend(origins.filter(|&q| found.covers(q)));
        let span = found.crossings().map(|end| (end.q - self.top.q).abs()).fold(0.0, f64::max);

        for end in found.pieces().into_iter().flatten() {
            let branch = found
                .branches
                .iter()
                .find(|branch| branch.ends.iter().any(|own| std::ptr::eq(own, end)));
            let branch = branch.expect("every end has a branch");
            match end.status {
                Status::Crossing => values.extend([end.value, self.overhang(end, branch)]),
                Status::Bound if end.value == end.state.q => values.push(end.value),
                _ => values.push(self.horizon(end, branch, span)),
            }
        }
        values.sort_by(f64::total_cmp);
        values.dedup_by(|a, b| (*a - *b).abs() <= 1e-7 * self.scale(*a).min(a.abs()));
        values
    }

    /// A value a little outside a crossing, reached by a step that stays within the bounds.
    fn overhang(&self, end: &Terminus, branch: &Branch) -> f64 {
        let inside = branch.points.iter().filter(|point| self.is_inside(point));
        let bottom = inside
            .min_by(|a, b| self.deviance(a).total_cmp(&self.deviance(b)))
            .map_or(self.top.q, |point| point.q);
        let linear = OVERHANG * (end.value - bottom).abs();
        let slope = self.excess_slope(&end.state).map_or(0.0, f64::abs);
        let change = (OVERHANG * self.cutoff.at(end.value).sqrt() / slope).min(2.0 * linear);
        let (step, ..) = self.model_step(&end.state, end.side * change, 0.7);
        end.value + end.state.normal.dot(&step)
    }

    /// How far to draw a curve that has no end: to where it has nearly levelled, but in proportion
    /// to `span`, the distance to the furthest crossing, if there is one.
    fn horizon(&self, end: &Terminus, branch: &Branch, span: f64) -> f64 {
        let last = self.deviance(&end.state);
        let outward = |point: &State| end.side * (point.q - self.top.q);
        let level = branch
            .points
            .iter()
            .filter(|point| outward(point) > 0.0 && (self.deviance(point) - last).abs() < 0.1);
        let levelled = level.map(outward).reduce(f64::min);
        let least = 2.0 * self.unit.max(self.top.q.abs() * 1e-3);
        let distance = match levelled {
            _ if span > 0.0 => levelled.unwrap_or(f64::INFINITY).clamp(2.0 * span, 8.0 * span),
            Some(distance) => distance.max(least),
            None => 4.0 * least,
        };
        let limit = if end.value.is_finite() {
            end.side * (end.state.q - self.top.q)
        } else {
            f64::INFINITY
        };
        self.top.q + end.side * distance.min(limit)
    }

    /// The segment that looks longest on a plot. Stretches far above the cutoff count for little.
    fn longest_segment(&self, curve: &[State], refused: &[f64]) -> Option<usize> {
        let range = curve.last()?.q - curve[0].q;
        let height = |state: &State| (self.deviance(state) / self.cutoff.largest()).clamp(0.0, 2.2);
        let length = |pair: &[State]| {
            let (left, right) = (height(&pair[0]), height(&pair[1]));
            let weight = if left.min(right) > 1.2 { 0.2 } else { 1.0 };
            // The root spends points on the bottom of the curve, where it turns most.
            weight * (2.5 * (pair[1].q - pair[0].q) / range).hypot(right.sqrt() - left.sqrt())
        };
        let open = |pair: &[State]| {
            let middle = (pair[0].q + pair[1].q) / 2.0;
            // A skewed set spans decades, and may well turn within a sliver of its range.
            let decades = (pair[0].q / pair[1].q).ln().abs();
            let wide = pair[1].q - pair[0].q > 1e-3 * range || (0.2..20.0).contains(&decades);
            wide && pair[0].q < middle && !refused.contains(&middle)
        };
        let segments = curve.windows(2).enumerate().filter(|(_, pair)| open(pair));
        segments.max_by(|a, b| length(a.1).total_cmp(&length(b.1))).map(|(index, _)| index)
    }
}

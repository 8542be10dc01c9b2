//! A coarse rule's log-likelihood, plus an interpolant of what a finer rule adds to it.
//!
//! The interpolant is the mean of a Gaussian process, given values and gradients at some anchors.
//! It is squeezed into a range that their values set, and levels off far from them.

use crate::model::{Model, Shape};
use nalgebra::{DMatrix, DVector};
use std::sync::Arc;

/// Each parameter is mapped to (-1, 1), almost linearly within its reach. The process varies over
/// so many reaches.
const REACHES: f64 = 4.0;

/// The variance of the process's level and of its linear trend, against that of the rest. The
/// difference of two rules is nearly linear across a confidence region.
const TREND: f64 = 10.0;

/// The variance of the anchors' own errors, in the same unit. It keeps close anchors solvable.
const NUGGET: f64 = 1e-9;

/// The interpolant stays within the first of these, plus the second times the greatest change among
/// the anchors. So it cannot make a maximum of its own where the likelihood is low.
const RANGE: (f64, f64) = (1.0, 2.0);

/// A value with its gradient.
pub struct Anchor {
    pub x: Vec<f64>,
    pub value: f64,
    pub gradient: Vec<f64>,
}

/// A finer rule less the coarse one, and the sum of the subjects' squared scores there.
pub struct Gap {
    pub difference: Anchor,
    pub information: Vec<f64>,
}

/// A point in the mapped parameters. `rates` has a 1 for the value, and then their derivatives.
struct Mapped {
    at: DVector<f64>,
    rates: DVector<f64>,
}

struct Interpolant {
    centre: Vec<f64>,
    scales: Vec<f64>,
    range: f64,
    anchors: Vec<(Mapped, DVector<f64>)>,
}

/// The covariance of the value and the gradient at one point with those at another. It is Matérn's
/// of order 5/2, plus the trend's.
fn covariance(a: &Mapped, b: &Mapped) -> DMatrix<f64> {
    let (gap, size) = (&a.at - &b.at, 1 + a.at.len());
    let distance = 5f64.sqrt() * gap.norm();
    let decay = (-distance).exp();
    let pull = 5.0 / 3.0 * (1.0 + distance) * decay;
    let entry = |i: usize, j: usize| match (i.checked_sub(1), j.checked_sub(1)) {
        (None, None) => {
            (1.0 + distance + distance * distance / 3.0) * decay + TREND * (1.0 + a.at.dot(&b.at))
        }
        (Some(i), None) => TREND * b.at[i] - pull * gap[i],
        (None, Some(j)) => TREND * a.at[j] + pull * gap[j],
        (Some(i), Some(j)) => {
            f64::from(i == j) * (TREND + pull) - 25.0 / 3.0 * decay * gap[i] * gap[j]
        }
    };
    DMatrix::from_fn(size, size, |i, j| a.rates[i] * b.rates[j] * entry(i, j))
}

impl Interpolant {
    /// The first gap is at the maximum. A parameter's reach is how far the others go on its shorter
    /// side, since the longer may have no end. It is at least two standard errors.
    fn new(gaps: &[Gap]) -> Self {
        let centre = gaps[0].difference.x.clone();
        let scale = |j: usize| {
            let moves = || gaps.iter().map(|gap| gap.difference.x[j] - centre[j]);
            let shorter = moves().fold(0.0, f64::max).min(-moves().fold(0.0, f64::min));
            let information = gaps.iter().map(|gap| gap.information[j]).filter(|i| i.is_finite());
            let error = (gaps.len() as f64 / information.sum::<f64>()).sqrt();
            REACHES * shorter.max(2.0 * error)
        };
        let size = 1 + centre.len();
        let change = |gap: &Gap| gap.difference.value - gaps[0].difference.value;
        let changes = gaps.iter().map(|gap| change(gap).abs()).filter(|size| size.is_finite());
        let range = RANGE.0 + RANGE.1 * changes.fold(0.0, f64::max);
        let scales = (0..size - 1).map(scale).collect();
        let mut made = Self { scales, range, centre, anchors: Vec::new() };
        let (mut points, mut seen) = (Vec::new(), Vec::new());
        for gap in gaps {
            let (mut point, share) = (made.mapped(&gap.difference.x), change(gap) / range);
            let slopes = gap.difference.gradient.iter().zip(&made.scales);
            let slopes = slopes.map(|(slope, scale)| slope * scale / (1.0 - share * share));
            let values = [range * share.atanh()].into_iter().chain(slopes);
            for (rate, value) in point.rates.iter_mut().zip(values) {
                *rate *= f64::from(value.is_finite());
                seen.push(if value.is_finite() { value } else { 0.0 });
            }
            points.push(point);
        }
        let mut matrix = DMatrix::identity(seen.len(), seen.len()) * NUGGET;
        for (i, j) in (0..points.len()).flat_map(|i| (0..=i).map(move |j| (i, j))) {
            let mut block = matrix.view_mut((i * size, j * size), (size, size));
            block += covariance(&points[i], &points[j]);
        }
        if let Some(factor) = matrix.cholesky() {
            let weights = factor.solve(&DVector::from_vec(seen));
            let weights = weights.as_slice().chunks(size).map(DVector::from_column_slice);
            made.anchors = points.into_iter().zip(weights).collect();
        }
        made
    }

    fn mapped(&self, x: &[f64]) -> Mapped {
        let moved = Vec::from_iter((0..x.len()).map(|j| (x[j] - self.centre[j]) / self.scales[j]));
        let rates = [1.0].into_iter().chain(moved.iter().map(|u| u.hypot(1.0).powi(-3)));
        Mapped {
            at: DVector::from_iterator(x.len(), moved.iter().map(|u| u / u.hypot(1.0))),
            rates: DVector::from_iterator(1 + x.len(), rates),
        }
    }

    /// The value, and then the gradient times the `scales`.
    fn at(&self, x: &[f64]) -> DVector<f64> {
        let here = self.mapped(x);
        let parts =
            self.anchors.iter().map(|(anchor, weights)| covariance(&here, anchor) * weights);
        let mut all = parts.fold(DVector::zeros(1 + x.len()), |sum, part| sum + part);
        let share = (all[0] / self.range).tanh();
        all *= 1.0 - share * share;
        all[0] = self.range * share;
        all
    }
}

pub struct Corrected {
    coarse: Box<dyn Model>,
    level: f64,
    interpolant: Arc<Interpolant>,
}

impl Corrected {
    pub fn new(coarse: Box<dyn Model>, gaps: &[Gap]) -> Self {
        Self { coarse, level: gaps[0].difference.value, interpolant: Interpolant::new(gaps).into() }
    }
}

impl Model for Corrected {
    fn shape(&self) -> Shape {
        self.coarse.shape()
    }

    fn copy(&self) -> Box<dyn Model> {
        let (level, interpolant) = (self.level, self.interpolant.clone());
        Box::new(Self { coarse: self.coarse.copy(), level, interpolant })
    }

    fn value(&mut self, x: &[f64]) -> f64 {
        self.coarse.value(x) + self.level + self.interpolant.at(x)[0]
    }

    fn derivatives(&mut self, x: &[f64]) -> Vec<f64> {
        let (coarse, added) = (self.coarse.derivatives(x), self.interpolant.at(x));
        (0..x.len()).map(|j| coarse[j] + added[1 + j] / self.interpolant.scales[j]).collect()
    }
}

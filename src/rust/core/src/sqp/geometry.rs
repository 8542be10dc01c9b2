//! The shape of the log-likelihood around a point: its curvature, and how far that can be trusted.

use crate::linear::{factor, quadratic_form, Matrix, Vector, HUGE};

/// The radius grows to this many times the longest step that succeeded.
const RADIUS_GROWTH: f64 = 3.0;

/// In a flat direction, a standard error counts as at most these multiples of the parameter's own
/// width and of its radius.
const LONGEST_MARGINAL: (f64, f64) = (100.0, 10.0);

#[derive(Clone, Debug)]
pub struct Geometry {
    /// Minus the Hessian of the Lagrangian, made positive definite.
    pub(super) curvature: Matrix,
    /// The trust region: how far each parameter may move in one step.
    pub(super) radius: Vector,
    /// The pivots of geometric steps, while those do better than straight ones. See `Course`.
    pub(super) pivots: Option<Vector>,
    /// How many widths the curvature has been carried in straight steps, since it was measured.
    pub(super) carried: f64,
}

impl Geometry {
    pub fn curvature(&self) -> &Matrix {
        &self.curvature
    }

    pub fn radius(&self) -> &Vector {
        &self.radius
    }

    pub fn is_geometric(&self) -> bool {
        self.pivots.is_some()
    }

    /// A parameter's standard error with the others held fixed.
    pub fn conditional_error(&self, index: usize) -> f64 {
        self.curvature[(index, index)].sqrt().recip()
    }

    /// That standard error, or the parameter's radius if that is less.
    pub fn width(&self, index: usize) -> f64 {
        self.conditional_error(index).min(self.radius[index])
    }

    pub fn widths(&self) -> Vector {
        Vector::from_fn(self.radius.len(), |i, _| self.width(i))
    }

    pub fn covariance(&self) -> Matrix {
        factor(&self.curvature, &Vec::from_iter(0..self.radius.len())).inverse()
    }

    /// Each parameter's standard error with the others free, kept finite in flat directions.
    pub fn marginal_widths(&self) -> Vector {
        let (covariance, (widths, radii)) = (self.covariance(), LONGEST_MARGINAL);
        Vector::from_fn(self.radius.len(), |i, _| {
            covariance[(i, i)].sqrt().min(widths * self.width(i)).min(radii * self.radius[i])
        })
    }

    /// How much a function with this gradient changes over the parameters' widths.
    pub fn change_over_widths(&self, gradient: &Vector) -> f64 {
        gradient.iter().enumerate().map(|(i, slope)| (slope * self.width(i)).abs()).sum()
    }

    /// The squared length of a step in standard errors, which is the deviance that it costs.
    pub fn length_squared(&self, step: &Vector) -> f64 {
        quadratic_form(&self.curvature, step)
    }

    /// The most that any parameter moves in a step, in its own widths.
    pub fn extent(&self, step: &Vector) -> f64 {
        step.iter().enumerate().map(|(i, change)| change.abs() / self.width(i)).fold(0.0, f64::max)
    }

    /// Follows a step. Along a geometric one, derivatives are steady in the logarithms, and the
    /// factors by which they shrink are returned.
    pub(super) fn carry(
        &mut self,
        from: &Vector,
        to: &Vector,
        pivots: Option<Vector>,
    ) -> Option<Vector> {
        let stretch = pivots.as_ref().map(|pivots| {
            Vector::from_fn(from.len(), |i, _| {
                let ratio = (to[i] - pivots[i]) / (from[i] - pivots[i]);
                let usable = (HUGE.recip()..HUGE).contains(&(self.conditional_error(i) * ratio));
                if usable {
                    ratio
                } else {
                    1.0
                }
            })
        });
        for (i, &ratio) in stretch.iter().flatten().enumerate() {
            self.curvature.row_mut(i).unscale_mut(ratio);
            self.curvature.column_mut(i).unscale_mut(ratio);
        }
        let is_straight = |i: usize| stretch.as_ref().is_none_or(|stretch| stretch[i] == 1.0);
        self.carried += self.extent(&Vector::from_fn(to.len(), |i, _| {
            if is_straight(i) {
                to[i] - from[i]
            } else {
                0.0
            }
        }));
        self.pivots = pivots.or(self.pivots.take());
        for i in 0..from.len() {
            self.radius[i] = self.radius[i].max(RADIUS_GROWTH * (to[i] - from[i]).abs());
            // A parameter that comes near its pivot must be free to cross it.
            let error = self.conditional_error(i);
            if let Some(pivots) = self.pivots.as_mut().filter(|p| (to[i] - p[i]).abs() < error) {
                pivots[i] = f64::NAN;
            }
        }
        stretch
    }
}

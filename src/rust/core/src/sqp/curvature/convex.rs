//! Keeps curvature positive definite, as it is measured and as it is updated.

use crate::linear::{complete_basis, is_usable, Matrix, Vector};

/// An eigenvalue this many floors below zero shows a saddle, and not noise.
const CLEARLY_NEGATIVE: f64 = 10.0;

/// The least share of its curvature that an update leaves along the step (Powell 1978).
const DAMPING: f64 = 0.2;

/// Makes a symmetric matrix positive definite, with eigenvalues of at least about `floor`.
///
/// Directions in `pinned` are closed to the fit by the constraint or a bound, and the surface may
/// well curve upward along them. They are mended last, which leaves the Newton step and the
/// tangent of the path exact. Also returns the open direction that curves upward most, if any.
pub fn convexify(
    matrix: Matrix,
    pinned: impl Iterator<Item = Vector>,
    floor: f64,
) -> (Matrix, Option<Vector>) {
    if exceeds(&matrix, floor) {
        return (matrix, None);
    }
    let size = matrix.nrows();
    let (basis, closed) = complete_basis(&Vec::from_iter(pinned), size);
    let open = size - closed;
    let mut turned = basis.tr_mul(&matrix) * &basis;
    let face = Mended::new(turned.view((closed, closed), (open, open)).into(), floor);
    // Along a direction whose sign was mended, a coupling would double at each measurement.
    let coupling = face.without_negative(turned.view((closed, 0), (open, closed)).into());
    turned.view_mut((closed, 0), (open, closed)).copy_from(&coupling);
    turned.view_mut((0, closed), (closed, open)).copy_from(&coupling.transpose());
    let explained = coupling.tr_mul(&(face.power(-1) * &coupling));
    let rest = Mended::new(turned.view((0, 0), (closed, closed)) - &explained, floor);
    turned.view_mut((0, 0), (closed, closed)).copy_from(&(rest.power(1) + explained));
    turned.view_mut((closed, closed), (open, open)).copy_from(&face.power(1));
    let escape = face.upward.map(|direction| basis.columns(closed, open) * direction);
    (&basis * turned * basis.transpose(), escape)
}

/// The same where every direction is open. `None` if the matrix needs no mending.
pub fn mended(matrix: Matrix, floor: f64) -> Option<Matrix> {
    (!exceeds(&matrix, floor)).then(|| Mended::new(matrix, floor).power(1))
}

/// Whether every eigenvalue does.
fn exceeds(matrix: &Matrix, floor: f64) -> bool {
    let mut lowered = matrix.clone();
    (0..matrix.nrows()).for_each(|i| lowered[(i, i)] -= floor);
    lowered.cholesky().is_some()
}

/// A symmetric matrix with its eigenvalues replaced by their floored magnitudes.
struct Mended {
    vectors: Matrix,
    values: Vector,
    /// The eigenvectors whose values were negative.
    negative: Vec<usize>,
    upward: Option<Vector>,
}

impl Mended {
    fn new(matrix: Matrix, floor: f64) -> Self {
        if matrix.is_empty() {
            return Self {
                vectors: matrix,
                values: Vector::zeros(0),
                negative: Vec::new(),
                upward: None,
            };
        }
        let eigen = matrix.symmetric_eigen();
        let (least, value) = eigen.eigenvalues.argmin();
        Self {
            upward: (value < -CLEARLY_NEGATIVE * floor)
                .then(|| eigen.eigenvectors.column(least).into()),
            negative: (0..eigen.eigenvalues.len())
                .filter(|&j| eigen.eigenvalues[j] < 0.0)
                .collect(),
            values: eigen.eigenvalues.map(|v| v.abs().max(floor)),
            vectors: eigen.eigenvectors,
        }
    }

    fn without_negative(&self, columns: Matrix) -> Matrix {
        let negative = self.vectors.select_columns(&self.negative);
        &columns - &negative * negative.tr_mul(&columns)
    }

    fn power(&self, exponent: i32) -> Matrix {
        let size = self.values.len();
        Matrix::from_fn(size, size, |i, j| self.vectors[(i, j)] * self.values[j].powi(exponent))
            * self.vectors.transpose()
    }
}

/// The BFGS update with Powell's damping. `fall` is the drop in the gradient over `step`.
pub fn secant_update(curvature: &mut Matrix, step: &Vector, mut fall: Vector) {
    let expected = &*curvature * step;
    let (modelled, seen) = (expected.dot(step), fall.dot(step));
    if seen < DAMPING * modelled {
        let weight = (1.0 - DAMPING) * modelled / (modelled - seen);
        fall.axpy(1.0 - weight, &expected, weight);
    }
    let mut updated = curvature.clone();
    updated.ger(-modelled.recip(), &expected, &expected, 1.0);
    updated.ger(fall.dot(step).recip(), &fall, &fall, 1.0);
    if modelled > 0.0 && is_usable(&updated) {
        *curvature = updated;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mending_a_saddle_again_and_again_keeps_the_coupling_bounded() {
        let truth = Matrix::from_row_slice(2, 2, &[-1.0, 0.5, 0.5, 1.0]);
        let mut curvature = Matrix::from_row_slice(2, 2, &[1.0, 0.1, 0.1, 1.0]);
        for _ in 0..20 {
            // The second step is conjugate to the first, under the last curvature.
            let follows = -curvature[(0, 1)] / curvature[(0, 0)];
            let [steps, inverse] = [follows, -follows]
                .map(|skew| Matrix::from_row_slice(2, 2, &[1.0, skew, 0.0, 1.0]));
            let pinned = [steps.row(1).transpose()].into_iter();
            let (convex, _) = convexify(steps.tr_mul(&truth) * &steps, pinned, 1e-8);
            curvature = inverse.tr_mul(&convex) * inverse;
        }
        assert!(curvature[(0, 1)].abs() < 1.0);
    }
}

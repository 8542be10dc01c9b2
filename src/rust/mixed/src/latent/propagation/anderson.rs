//! Anderson's (1965) acceleration of a fixed-point iteration.

use crate::algebra::{add_scaled, dot};
use nalgebra::{DMatrix, DVector};
use std::collections::VecDeque;

const DEPTH: usize = 5;
/// Keeps the least-squares problem regular when steps are nearly parallel.
const RIDGE: f64 = 1e-8;

#[derive(Default)]
pub struct Anderson {
    /// The latest image and residual.
    last: Option<[Vec<f64>; 2]>,
    /// The changes in both from each step to the next.
    changes: VecDeque<[Vec<f64>; 2]>,
}

impl Anderson {
    /// The mixture of the recent images whose residual would be least.
    pub fn mix(&mut self, mut image: Vec<f64>, residual: Vec<f64>) -> Vec<f64> {
        if let Some(mut change) = self.last.take() {
            add_scaled(&mut change[0], -1.0, &image);
            add_scaled(&mut change[1], -1.0, &residual);
            self.changes.truncate(DEPTH - 1);
            self.changes.push_front(change);
        }
        let (changes, size) = (&self.changes, self.changes.len());
        let side = DVector::from_fn(size, |i, _| -dot(&changes[i][1], &residual));
        let products = DMatrix::from_fn(size, size, |i, j| match i >= j {
            true => dot(&changes[i][1], &changes[j][1]) * (1.0 + RIDGE * f64::from(i == j)),
            false => 0.0,
        });
        self.last = Some([image.clone(), residual]);
        if let Some(factor) = products.cholesky() {
            for (&weight, change) in factor.solve(&side).iter().zip(changes) {
                add_scaled(&mut image, weight, &change[0]);
            }
        }
        image
    }
}

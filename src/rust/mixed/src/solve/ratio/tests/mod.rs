//! Random problems, and the dense formula to check them against.

mod dense;
mod exact;
mod interpolant;

use super::dense::Reduction;
use super::*;
use crate::algebra::sparse::Compressed;
use crate::kernel::relation::{Entries, Relation};
use crate::resources::Resources;
use faer::linalg::solvers::Solve;
use faer::{Mat, Side};
use proflik_model::{Random, Result};

#[derive(Clone)]
struct Case {
    k: Mat<f64>,
    levels: Vec<i32>,
    x: Mat<f64>,
    y: Mat<f64>,
    reml: bool,
}

impl Case {
    /// K is block diagonal, from `markers` random markers in each of `families` blocks.
    fn random(size: usize, markers: usize, families: usize, reml: bool, seed: u64) -> Self {
        let mut random = Random::new(seed);
        let z = Mat::from_fn(size, markers * families, |i, j| {
            f64::from(i % families == j % families) * random.normal() / (markers as f64).sqrt()
        });
        let genetic = &z * Mat::from_fn(z.ncols(), 1, |_, _| random.normal());
        Self {
            k: &z * z.transpose() * 2.5,
            levels: (1..=size as i32).collect(),
            x: Mat::from_fn(size, 3, |_, j| if j == 0 { 1.0 } else { random.normal() }),
            y: Mat::from_fn(size, 1, |i, _| 10.0 + genetic[(i, 0)] + random.normal()),
            reml,
        }
    }

    fn centred(mut self) -> Self {
        let size = self.k.nrows();
        let centring = Mat::from_fn(size, size, |i, j| f64::from(i == j) - 1.0 / size as f64);
        self.k = &centring * &self.k * &centring;
        self
    }

    fn with_problem<T>(&self, body: impl FnOnce(DenseProblem) -> T) -> T {
        let (size, fixed) = self.x.shape();
        let starts: Vec<_> = (0..=fixed).map(|j| (j * size) as i32).collect();
        let rows: Vec<_> = (0..size * fixed).map(|k| (k % size) as i32).collect();
        let values: Vec<_> = self.x.col_iter().flat_map(|column| column.iter().copied()).collect();
        body(DenseProblem {
            related: Related::Matrix(Relation {
                entries: Entries::Dense(self.k.as_ref()),
                levels: &self.levels,
            }),
            x: Compressed { starts: &starts, rows: &rows, values: &values },
            y: self.y.as_ref(),
            reml: self.reml,
            resources: Resources { threads: 2, memory: 1.0 },
        })
    }

    fn with_batch<T>(&self, how: Reduction, body: impl FnOnce(&DenseBatch) -> T) -> Result<T> {
        self.with_problem(|problem| Ok(body(&DenseBatch::reduced(problem, Some(how))?)))
    }

    fn formula(&self, at: [f64; 2]) -> f64 {
        let size = self.levels.len();
        let v = Mat::from_fn(size, size, |i, j| {
            let (a, b) = (self.levels[i] as usize, self.levels[j] as usize);
            let related = if a * b > 0 { self.k[(a - 1, b - 1)] } else { 0.0 };
            at[0] * related + at[1] * f64::from(i == j)
        });
        let log_det =
            |l: faer::MatRef<f64>| (0..l.nrows()).map(|i| 2.0 * l[(i, i)].ln()).sum::<f64>();
        let v = v.llt(Side::Lower).unwrap();
        let normal = (self.x.transpose() * v.solve(&self.x)).llt(Side::Lower).unwrap();
        let error = &self.y - &self.x * normal.solve(self.x.transpose() * v.solve(&self.y));
        let quadratic = (error.transpose() * v.solve(&error))[(0, 0)];
        let (lost, design) =
            if self.reml { (self.x.ncols(), log_det(normal.L())) } else { (0, 0.0) };
        let constant = (size - lost) as f64 * std::f64::consts::TAU.ln();
        -0.5 * (constant + log_det(v.L()) + design + quadratic)
    }
}

#[track_caller]
fn assert_near(actual: f64, expected: f64, tolerance: f64) {
    assert!((actual - expected).abs() <= tolerance, "{actual} is not {expected}");
}

//! Random models, and their answers from the dense formulas.

use crate::components::parameters::to_point;
use crate::components::square::{pairs, Square};
use crate::components::{Backend, Effect, Model};
use crate::pedigree::tests::{random_pedigree, tabular};
use crate::pedigree::Pedigree;
use crate::relation::{Compressed, Entries, Relation};
use crate::resources::Resources;
use faer::linalg::solvers::DenseSolveCore;
use faer::{Mat, Side};
use proflik_model::{Bounds, Random};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Animal,
    /// Through the pedigree, with repeats and records that have none.
    Maternal,
    Group,
    /// A dense matrix of this rank.
    Markers(usize),
    Banded,
    /// Given by its inverse, which is the banded matrix.
    Inverse,
}

pub struct Stored {
    starts: Vec<i32>,
    rows: Vec<i32>,
    values: Vec<f64>,
}

impl Stored {
    pub fn new(matrix: &Mat<f64>) -> Self {
        let mut stored = Self { starts: vec![0], rows: Vec::new(), values: Vec::new() };
        for column in matrix.col_iter() {
            for (i, &value) in column.iter().enumerate().filter(|entry| *entry.1 != 0.0) {
                stored.rows.push(i as i32);
                stored.values.push(value);
            }
            stored.starts.push(stored.rows.len() as i32);
        }
        stored
    }

    fn view(&self) -> Compressed<'_> {
        Compressed { starts: &self.starts, rows: &self.rows, values: &self.values }
    }
}

pub struct Term {
    kind: Kind,
    pub matrix: Mat<f64>,
    stored: Stored,
    pub levels: Vec<i32>,
}

pub struct Case {
    pub y: Mat<f64>,
    x: Mat<f64>,
    designs: Vec<Stored>,
    pub terms: Vec<Term>,
    pedigree: Pedigree,
}

/// The dense answer at one point.
pub struct Truth {
    pub value: f64,
    pub gradient: Vec<f64>,
    pub coefficients: Mat<f64>,
    pub covariance: Mat<f64>,
    pub projection: Mat<f64>,
    pub projected: Mat<f64>,
}

impl Case {
    /// `gaps` is the share of values that are missing.
    pub fn new(kinds: &[Kind], records: usize, traits: usize, gaps: f64, seed: u64) -> Self {
        let random = &mut Random::new(seed);
        let size = records + 25;
        let pedigree = random_pedigree(size, random);
        let terms = kinds.iter().map(|&kind| term(kind, &pedigree, records, random)).collect();
        let x = Mat::from_fn(records, 5, |i, j| match j {
            0 => 1.0,
            1 => 20.0 + random.normal(),
            _ => f64::from(i % 6 == j),
        });
        let y = Mat::from_fn(records, traits, |i, j| {
            let missing = i >= 12 && random.uniform() < gaps;
            if missing {
                f64::NAN
            } else {
                50.0 + (1 + j) as f64 * random.normal()
            }
        });
        let design = |own: usize| {
            let seen: Vec<usize> = (0..records).filter(|&i| !y[(i, own)].is_nan()).collect();
            let rows = if traits == 2 { seen } else { (0..records).collect() };
            Stored::new(&Mat::from_fn(rows.len(), x.ncols(), |i, j| x[(rows[i], j)]))
        };
        Self { designs: (0..traits).map(design).collect(), y, x, terms, pedigree }
    }

    pub fn model(&self, reml: bool, backend: Backend) -> Model<'_> {
        let effects = self.terms.iter().map(|term| {
            let entries = match term.kind {
                Kind::Markers(_) => Entries::Dense(term.matrix.as_ref()),
                Kind::Banded | Kind::Inverse => Entries::Sparse(term.stored.view()),
                _ => Entries::Identity(term.matrix.ncols()),
            };
            let inherited = matches!(term.kind, Kind::Animal | Kind::Maternal);
            Effect {
                relation: Relation { entries, levels: &term.levels },
                inherited,
                inverted: term.kind == Kind::Inverse,
            }
        });
        let count = (self.terms.len() + 1) * pairs(self.designs.len()).len();
        Model {
            y: self.y.as_ref(),
            designs: self.designs.iter().map(Stored::view).collect(),
            effects: effects.collect(),
            pedigree: Some(self.pedigree.clone()),
            bounds: Bounds::uniform(count, -1.0, f64::INFINITY),
            reml,
            backend: Some(backend),
            resources: Resources { threads: 1, memory: 1.0 },
        }
    }

    /// Each observation's trait and record.
    pub fn observations(&self) -> Vec<(usize, usize)> {
        let all = (0..self.y.ncols()).flat_map(|own| (0..self.y.nrows()).map(move |r| (own, r)));
        all.filter(|&(own, record)| !self.y[(record, own)].is_nan()).collect()
    }

    pub fn covariances(&self, x: &[f64]) -> Vec<Square> {
        let traits = self.y.ncols();
        to_point(x, traits).chunks(pairs(traits).len()).map(Square::symmetric).collect()
    }

    fn variance(&self, x: &[f64]) -> Mat<f64> {
        let (seen, covariances) = (self.observations(), self.covariances(x));
        Mat::from_fn(seen.len(), seen.len(), |i, j| {
            let ((a, first), (b, second)) = (seen[i], seen[j]);
            let related = self.terms.iter().map(|term| term.between(term.levels[first], second));
            let related = related.chain([f64::from(first == second)]);
            related.zip(&covariances).map(|(k, g)| k * g[(a, b)]).sum()
        })
    }

    pub fn truth(&self, x: &[f64], reml: bool) -> Truth {
        let (seen, fixed) = (self.observations(), self.x.ncols());
        let y = Mat::from_fn(seen.len(), 1, |i, _| self.y[(seen[i].1, seen[i].0)]);
        let design = Mat::from_fn(seen.len(), fixed * self.y.ncols(), |i, j| {
            f64::from(seen[i].0 == j / fixed) * self.x[(seen[i].1, j % fixed)]
        });
        let (inverse, log_det) = invert(&self.variance(x));
        let (covariance, fixed_log_det) = invert(&(design.transpose() * &inverse * &design));
        let estimator = &covariance * design.transpose() * &inverse;
        let coefficients = &estimator * &y;
        let projection = &inverse - &inverse * &design * &estimator;
        let residuals = y - &design * &coefficients;
        let projected = &inverse * &residuals;
        let (lost, extra) = if reml { (design.ncols(), fixed_log_det) } else { (0, 0.0) };
        let constant = (seen.len() - lost) as f64 * std::f64::consts::TAU.ln();
        let quadratic = (residuals.transpose() * &projected)[(0, 0)];
        // V is at most quadratic in a parameter, so a central difference of it is exact.
        let slope = |index: usize| {
            let moved = |step: f64| {
                let mut x = x.to_vec();
                x[index] += step;
                self.variance(&x)
            };
            let change = moved(0.5) - moved(-0.5);
            let product = (if reml { &projection } else { &inverse }) * &change;
            let trace = product.diagonal().column_vector().sum();
            0.5 * ((projected.transpose() * &change * &projected)[(0, 0)] - trace)
        };
        let gradient = (0..x.len()).map(slope).collect();
        let value = -0.5 * (constant + log_det + extra + quadratic);
        Truth { value, gradient, coefficients, covariance, projection, projected }
    }
}

impl Term {
    /// The relationship of a level, counted from 1, with a record.
    pub fn between(&self, level: i32, record: usize) -> f64 {
        match (level as usize, self.levels[record] as usize) {
            (0, _) | (_, 0) => 0.0,
            (i, j) => self.matrix[(i - 1, j - 1)],
        }
    }
}

fn term(kind: Kind, pedigree: &Pedigree, records: usize, random: &mut Random) -> Term {
    let size = pedigree.size();
    let matrix = match kind {
        Kind::Animal | Kind::Maternal => tabular(pedigree),
        Kind::Group => Mat::identity(9, 9),
        Kind::Markers(rank) => {
            let markers = Mat::from_fn(size, rank, |_, _| random.normal() / (rank as f64).sqrt());
            &markers * markers.transpose()
        }
        Kind::Banded | Kind::Inverse => Mat::from_fn(size, size, |i, j| match i.abs_diff(j) {
            0 => 2.0,
            1 if i.max(j) % 7 != 0 => -0.7,
            _ => 0.0,
        }),
    };
    let level = |record: usize| match kind {
        Kind::Maternal => random.below(size / 2),
        Kind::Group => 1 + record * 8 / records,
        _ => size - 3 - record - record / (records / 2) * 4,
    };
    let levels = (0..records).map(level).map(|level| level as i32).collect();
    let stored = Stored::new(&matrix);
    let matrix = if kind == Kind::Inverse { invert(&matrix).0 } else { matrix };
    Term { kind, stored, matrix, levels }
}

fn invert(matrix: &Mat<f64>) -> (Mat<f64>, f64) {
    let factor = matrix.llt(Side::Lower).unwrap();
    (factor.inverse(), (0..matrix.nrows()).map(|i| 2.0 * factor.L()[(i, i)].ln()).sum())
}

//! Random models, and their answers from the dense formulas.

use crate::algebra::small::Small;
use crate::algebra::sparse::Compressed;
use crate::covariance::Parameters;
use crate::covariance::Unstructured;
use crate::kernel::pedigree::tests::{random_pedigree, tabular};
use crate::kernel::pedigree::Pedigree;
use crate::kernel::relation::Entries;
use crate::kernel::Source;
use crate::resources::Resources;
use crate::spec::family::Family;
use crate::spec::{Backend, Covariance, Model};
use faer::linalg::solvers::DenseSolveCore;
use faer::{Mat, Side};
use proflik_model::{Bounds, Random};
use std::sync::Arc;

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
    Residual,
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
    members: Vec<Vec<i32>>,
    design: Option<(Mat<f64>, Stored)>,
    diagonal: bool,
}

/// What a term has besides its kernel.
#[derive(Clone, Copy, Default)]
pub struct Extras {
    pub slope: bool,
    pub partner: bool,
    pub diagonal: bool,
}

pub struct Case {
    pub y: Mat<f64>,
    x: Mat<f64>,
    designs: Vec<Stored>,
    pub terms: Vec<Term>,
    pedigree: Pedigree,
    weights: Option<Vec<f64>>,
    /// The trait and column of each fixed effect that is a parameter.
    pub coefficients: Vec<(usize, usize)>,
}

/// The dense answer at one point.
pub struct Truth {
    pub value: f64,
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
        let terms = kinds
            .iter()
            .chain([&Kind::Residual])
            .map(|&kind| term(kind, &pedigree, records, random))
            .collect();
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
        let design = |trait_index: usize| {
            let seen: Vec<usize> =
                (0..records).filter(|&i| !y[(i, trait_index)].is_nan()).collect();
            let rows = if traits > 1 { seen } else { (0..records).collect() };
            Stored::new(&Mat::from_fn(rows.len(), x.ncols(), |i, j| x[(rows[i], j)]))
        };
        Self {
            designs: (0..traits).map(design).collect(),
            y,
            x,
            terms,
            pedigree,
            weights: None,
            coefficients: Vec::new(),
        }
    }

    pub fn extend(&mut self, term: usize, Extras { slope, partner, diagonal }: Extras) {
        let (random, term) = (&mut Random::new(term as u64), &mut self.terms[term]);
        let (records, size) = (self.y.nrows(), term.matrix.ncols());
        if slope {
            let design =
                Mat::from_fn(
                    records,
                    2,
                    |_, j| if j == 0 { 1.0 } else { random.below(4) as f64 - 1.0 },
                );
            term.design = Some((design.clone(), Stored::new(&design)));
        }
        term.members
            .extend(partner.then(|| (0..records).map(|_| random.below(size) as i32).collect()));
        term.diagonal = diagonal;
    }

    pub fn weigh(&mut self) {
        let weights = Vec::from_iter((0..self.y.nrows()).map(|i| 0.5 + (i % 5) as f64 / 3.0));
        let residual = self.terms.last_mut().unwrap();
        weights.iter().enumerate().for_each(|(i, weight)| residual.matrix[(i, i)] = weight.recip());
        self.weights = Some(weights);
    }

    /// Gives the even and the odd records their own residual covariance.
    pub fn stratify(&mut self) {
        let design = Mat::from_fn(self.y.nrows(), 2, |i, j| f64::from(i % 2 == j));
        let residual = self.terms.last_mut().unwrap();
        (residual.design, residual.diagonal) = (Some((design.clone(), Stored::new(&design))), true);
    }

    pub fn blocks(&self) -> Vec<Covariance> {
        let of_term = |(term, given): (usize, &Term)| {
            let columns = Vec::from_iter(0..given.members.len() * given.width());
            let parts = columns.chunks(if given.diagonal { 1 } else { columns.len() });
            Vec::from_iter(parts.map(|part| Covariance {
                term,
                structure: Arc::new(Unstructured::new(part.len() * self.y.ncols())),
                columns: part.to_vec(),
                traits: (0..self.y.ncols()).collect(),
            }))
        };
        self.terms.iter().enumerate().flat_map(of_term).collect()
    }

    pub fn parameters(&self) -> Parameters {
        Parameters::new(self.blocks().iter().map(|block| block.structure.clone()))
    }

    pub fn model(&self, reml: bool, backend: Backend) -> Model<'_> {
        let terms = self.terms.iter().map(|term| crate::spec::RandomTerm {
            source: match term.kind {
                Kind::Animal | Kind::Maternal => Source::Pedigree(&self.pedigree),
                Kind::Group => Source::Matrix(Entries::Identity(term.matrix.ncols())),
                Kind::Markers(_) => Source::Matrix(Entries::Dense(term.matrix.as_ref())),
                Kind::Banded => Source::Matrix(Entries::Sparse(term.stored.view())),
                Kind::Inverse => Source::Inverse(term.stored.view()),
                Kind::Residual => Source::Records(self.weights.as_deref()),
            },
            members: term.members.iter().map(Vec::as_slice).collect(),
            design: term.design.as_ref().map(|(_, sparse)| sparse.view()),
        });
        let count = self.parameters().count() + self.coefficients.len();
        Model {
            y: self.y.as_ref(),
            designs: self.designs.iter().map(Stored::view).collect(),
            terms: terms.collect(),
            covariances: self.blocks(),
            coefficients: self.coefficients.clone(),
            families: vec![Family::Gaussian; self.designs.len()],
            bounds: Bounds::uniform(count, f64::NEG_INFINITY, f64::INFINITY),
            reml,
            backend: Some(backend),
            probes: &[],
            centres: &[],
            was_exact: false,
            resources: Resources { threads: 1, memory: 1.0 },
        }
    }

    /// Each observation's trait and record.
    pub fn observations(&self) -> Vec<(usize, usize)> {
        let all = (0..self.y.ncols())
            .flat_map(|trait_index| (0..self.y.nrows()).map(move |r| (trait_index, r)));
        all.filter(|&(trait_index, record)| !self.y[(record, trait_index)].is_nan()).collect()
    }

    pub fn covariances(&self, x: &[f64]) -> Vec<Small> {
        let parameters = self.parameters();
        parameters.covariances(&parameters.to_point(x))
    }

    /// A block's Z, with its levels in turn for each coefficient, and G ⊗ K.
    pub fn dense_block(&self, index: usize, x: &[f64]) -> (Mat<f64>, Mat<f64>) {
        let (seen, block, covariance) =
            (self.observations(), &self.blocks()[index], &self.covariances(x)[index]);
        let (term, width) = (&self.terms[block.term], block.columns.len());
        let size = term.matrix.ncols();
        let z = Mat::from_fn(seen.len(), block.structure.rows() * size, |o, j| {
            let ((trait_index, record), column) = (seen[o], block.columns[j / size % width]);
            let acts = trait_index == j / size / width
                && term.members[column / term.width()][record] as usize == j % size + 1;
            f64::from(acts)
                * term
                    .design
                    .as_ref()
                    .map_or(1.0, |(dense, _)| dense[(record, column % term.width())])
        });
        let prior = |i: usize, j: usize| {
            covariance[(i / size, j / size)] * term.matrix[(i % size, j % size)]
        };
        let prior = Mat::from_fn(z.ncols(), z.ncols(), prior);
        (z, prior)
    }

    pub fn variance(&self, x: &[f64]) -> Mat<f64> {
        let parts = (0..self.blocks().len()).map(|index| self.dense_block(index, x));
        parts.map(|(z, prior)| &z * prior * z.transpose()).reduce(|a, b| a + b).unwrap()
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
        let mut quadratic = (residuals.transpose() * &projected)[(0, 0)];
        let held = Vec::from_iter(
            self.coefficients.iter().map(|(trait_index, j)| trait_index * fixed + j),
        );
        let values = &x[x.len() - held.len()..];
        let distance = Mat::from_fn(held.len(), 1, |i, _| values[i] - coefficients[(held[i], 0)]);
        let among = Mat::from_fn(held.len(), held.len(), |i, j| covariance[(held[i], held[j])]);
        quadratic += (distance.transpose() * invert(&among).0 * &distance)[(0, 0)];
        let value = -0.5 * (constant + log_det + extra + quadratic);
        Truth { value, coefficients, covariance, projection, projected }
    }

    /// The derivative along a direction, by central differences of the fourth order.
    pub fn slope(&self, x: &[f64], direction: &[f64], reml: bool) -> f64 {
        const STEP: f64 = 1e-4;
        let at = |steps: f64| {
            let moved = x.iter().zip(direction).map(|(x, along)| x + steps * STEP * along);
            self.truth(&Vec::from_iter(moved), reml).value
        };
        (8.0 * (at(1.0) - at(-1.0)) - at(2.0) + at(-2.0)) / (12.0 * STEP)
    }
}

impl Term {
    fn width(&self) -> usize {
        self.design.as_ref().map_or(1, |(dense, _)| dense.ncols())
    }
}

fn term(kind: Kind, pedigree: &Pedigree, records: usize, random: &mut Random) -> Term {
    let size = pedigree.size();
    let matrix = match kind {
        Kind::Animal | Kind::Maternal => tabular(pedigree),
        Kind::Group => Mat::identity(9, 9),
        Kind::Residual => Mat::identity(records, records),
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
        Kind::Residual => 1 + record,
        Kind::Group => 1 + record * 8 / records,
        _ => size - 3 - record - record / (records / 2) * 4,
    };
    let levels = (0..records).map(level).map(|level| level as i32).collect();
    let stored = Stored::new(&matrix);
    let matrix = if kind == Kind::Inverse { invert(&matrix).0 } else { matrix };
    Term { kind, stored, matrix, members: vec![levels], design: None, diagonal: false }
}

fn invert(matrix: &Mat<f64>) -> (Mat<f64>, f64) {
    let factor = matrix.llt(Side::Lower).unwrap();
    (factor.inverse(), (0..matrix.nrows()).map(|i| 2.0 * factor.L()[(i, i)].ln()).sum())
}

//! V as it is seen within the span of a few vectors (Galerkin's method).

use crate::algebra::krylov::Operator;
use crate::algebra::small::Small;
use crate::algebra::{add_scaled, cross_product, dot};
use crate::solve::iterative::Variance;
use faer::{ColRef, Mat, Par};
use nalgebra::DVector;
use proflik_model::Result;

/// A vector with less than this share of its length outside the others would add only rounding.
pub const DEPENDENT: f64 = 1e-5;

/// The span in which the solutions of Vx = b are sought, for one b and every V.
pub struct Subspace {
    /// The weights of the `held` estimators, and then an orthonormal basis.
    vectors: Mat<f64>,
    pub held: usize,
    /// b.
    pub side: Vec<f64>,
    pub of_contrasts: bool,
    /// For each entry of a point, V's derivative between the vectors.
    pub forms: Vec<Small>,
    /// The inverse of Cholesky's factor of the centre's V, within the basis.
    pub whitener: Small,
    /// b's products with the basis.
    pub target: DVector<f64>,
}

impl Subspace {
    /// `complete` must follow, as after `add`.
    pub fn new(estimators: &[Vec<f64>], side: Vec<f64>, of_contrasts: bool) -> Self {
        let held = estimators.len();
        let vectors = Mat::from_fn(side.len(), held, |i, j| estimators[j][i]);
        let (forms, whitener, target) = Default::default();
        Self { vectors, held, side, of_contrasts, forms, whitener, target }
    }

    pub fn size(&self) -> usize {
        self.vectors.ncols()
    }

    fn basis(&self) -> impl Iterator<Item = &[f64]> {
        (self.held..self.size()).map(|j| self.vectors.col_as_slice(j))
    }

    /// Adds each vector that has more than its given share outside the earlier of these. Tells
    /// whether there was any.
    pub fn add(&mut self, vectors: Vec<(Vec<f64>, f64)>) -> bool {
        let mut added: Vec<Vec<f64>> = Vec::new();
        for (vector, share) in vectors {
            let new = outside(vector, &Vec::from_iter(self.basis()), DEPENDENT);
            added.extend(new.and_then(|new| outside(new, &added, share.max(DEPENDENT))));
        }
        let (rows, first) = self.vectors.shape();
        self.vectors.resize_with(rows, first + added.len(), |i, j| added[j - first][i]);
        !added.is_empty()
    }

    /// Gives each subspace the forms of its new vectors, which share the products. If that is
    /// stopped, it loses those vectors.
    pub fn complete(all: &mut [Self], variance: &Variance, centre: &[f64]) -> Result<()> {
        let outcome = Self::add_forms(all, variance, centre.len());
        for subspace in all {
            let (rows, known) = (subspace.vectors.nrows(), subspace.held + subspace.target.len());
            if outcome.is_err() {
                subspace.vectors.truncate(rows, known);
                subspace.forms.iter_mut().for_each(|form| form.resize_mut(known, known, 0.0));
            } else if known < subspace.size() {
                subspace.prepare(centre);
            }
        }
        outcome
    }

    fn add_forms(all: &mut [Self], variance: &Variance, entries: usize) -> Result<()> {
        let mut new = Vec::new();
        for (index, subspace) in all.iter_mut().enumerate() {
            let size = subspace.size();
            subspace.forms.resize(entries, Small::default());
            new.extend((subspace.forms[0].nrows()..size).map(|column| (index, column)));
            subspace.forms.iter_mut().for_each(|form| form.resize_mut(size, size, 0.0));
        }
        variance.require(all.iter().map(Self::size).sum())?;
        for group in new.chunks(variance.width()) {
            let copy = |&(index, column): &(usize, usize)| {
                all[index].vectors.col_as_slice(column).to_vec()
            };
            let vectors = Vec::from_iter(group.iter().map(copy));
            variance.derivatives(&vectors, &mut |entry, images| {
                let mut first = 0;
                for run in group.chunk_by(|a, b| a.0 == b.0) {
                    let (subspace, images) = (&mut all[run[0].0], images.subcols(first, run.len()));
                    let found = cross_product(subspace.vectors.as_ref(), images, Par::Seq);
                    let form = &mut subspace.forms[entry];
                    for (&(_, j), column) in run.iter().zip(found.col_iter()) {
                        (0..=j).for_each(|i| (form[(i, j)], form[(j, i)]) = (column[i], column[i]));
                    }
                    first += run.len();
                }
            })?;
        }
        Ok(())
    }

    fn prepare(&mut self, centre: &[f64]) {
        let root = self.in_basis(&self.at(centre)).cholesky().expect("a definite centre").unpack();
        self.whitener = Small::identity(root.nrows(), root.nrows());
        root.solve_lower_triangular_mut(&mut self.whitener);
        self.target = Vec::from_iter(self.basis().map(|basis| dot(basis, &self.side))).into();
    }

    /// V between the vectors.
    pub fn at(&self, point: &[f64]) -> Small {
        let mut sum = Small::zeros(self.size(), self.size());
        for (form, &entry) in self.forms.iter().zip(point) {
            add_scaled(sum.as_mut_slice(), entry, form.as_slice());
        }
        sum
    }

    pub fn in_basis(&self, matrix: &Small) -> Small {
        matrix.view_range(self.held.., self.held..).into()
    }

    /// V within the basis, relative to the centre's.
    pub fn relative(&self, matrix: &Small) -> Small {
        &self.whitener * self.in_basis(matrix) * self.whitener.transpose()
    }

    /// In columns, the coordinates of the solution, and then of each best estimator. With
    /// them, V's inverse within the basis. `None` where V is singular.
    pub fn solve(&self, matrix: &Small) -> Option<(Small, nalgebra::Cholesky<f64, nalgebra::Dyn>)> {
        let (held, factor) = (self.held, self.in_basis(matrix).cholesky()?);
        let sides = (-matrix.view_range(held.., ..held)).insert_column(0, 0.0);
        let mut solutions = sides.insert_rows(0, held, 0.0);
        solutions.view_range_mut(held.., 0).copy_from(&self.target);
        solutions.view_range_mut(..held, 1..).fill_with_identity();
        factor.solve_mut(&mut solutions.view_range_mut(held.., ..));
        Some((solutions, factor))
    }

    /// The vectors over the observations that have these coordinates.
    pub fn expand(&self, coordinates: &Small) -> Vec<Vec<f64>> {
        let expand = |column: &[f64]| &self.vectors * ColRef::from_slice(column);
        let columns = coordinates.as_slice().chunks(self.size()).map(expand);
        columns.map(|column| column.iter().copied().collect()).collect()
    }
}

/// The part of a vector outside an orthonormal `basis`, at a length of 1. `None` if that is at most
/// a `share` of its length.
pub fn outside(mut vector: Vec<f64>, basis: &[impl AsRef<[f64]>], share: f64) -> Option<Vec<f64>> {
    let before = dot(&vector, &vector).sqrt();
    for direction in basis.iter().map(AsRef::as_ref) {
        let along = dot(direction, &vector);
        add_scaled(&mut vector, -along, direction);
    }
    let length = dot(&vector, &vector).sqrt();
    (length > share * before).then(|| vector.iter().map(|entry| entry / length).collect())
}

//! Lanczos's recurrence, and the Gauss quadrature for v'f(A)v (Golub and Meurant 2010).
//!
//! Its vectors are not made orthogonal again, since rounding only delays convergence.

use super::Operator;
use crate::algebra::{add_scaled, dot};
use faer::diag::{Diag, DiagRef};
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::evd::{self, ComputeEigenvectors};
use faer::{Mat, Par};
use proflik_model::{Error, Result};

/// Enough for a condition number of about 50,000, and far more if few eigenvalues cause it.
pub const MOST_STEPS: usize = 1500;

pub fn unconverged() -> Error {
    let message = format!(
        "The iterative back end did not converge in {MOST_STEPS} steps: the residual variance is \
         too small beside the others. Use `profile_control(backend = \"dense\")`, or \"sparse\" \
         for a pedigree."
    );
    Error::refused("numerical", message)
}

/// The tridiagonal matrix T that stands for A, as seen from one vector.
#[derive(Clone, Copy)]
pub struct Recurrence<'a> {
    pub diagonal: &'a [f64],
    /// As long as the diagonal. The last is the length of what the steps have left out.
    pub below: &'a [f64],
}

/// T's eigenvalues in increasing order, and its eigenvectors.
pub struct GaussRule {
    pub nodes: Vec<f64>,
    pub vectors: Mat<f64>,
}

impl GaussRule {
    /// Each node with its weight. The weights add up to 1.
    pub fn points(&self) -> impl Iterator<Item = (f64, f64)> + '_ {
        self.nodes
            .iter()
            .zip(self.vectors.row(0).iter())
            .map(|(&node, first)| (node, first * first))
    }
}

impl Recurrence<'_> {
    pub fn steps(&self) -> usize {
        self.diagonal.len()
    }

    pub fn first(self, steps: usize) -> Self {
        Self { diagonal: &self.diagonal[..steps], below: &self.below[..steps] }
    }

    /// What conjugate gradients would reach on `shift` I + `weight` A from a unit vector: its
    /// quadratic form, and the squared residual, which about bounds the relative errors of that and
    /// of the log determinant. `None` if the matrix is not positive definite.
    pub fn descent(&self, shift: f64, weight: f64) -> Option<(f64, f64)> {
        let (mut form, mut residual, mut taken) = (0.0, 1.0, 0.0);
        for (diagonal, below) in self.diagonal.iter().zip(self.below) {
            let pivot = Some(shift + weight * diagonal - taken).filter(|&pivot| pivot > 0.0)?;
            form += residual / pivot;
            taken = (weight * below).powi(2) / pivot;
            residual *= taken / pivot;
        }
        Some((form, residual))
    }

    pub fn rule(&self) -> GaussRule {
        let (size, yes) = (self.steps(), ComputeEigenvectors::Yes);
        let (mut nodes, mut vectors) = (Diag::zeros(size), Mat::zeros(size, size));
        let scratch = evd::self_adjoint_evd_scratch::<f64>(size, yes, Par::Seq, Default::default());
        evd::tridiagonal_self_adjoint_evd(
            DiagRef::from_slice(self.diagonal),
            DiagRef::from_slice(self.below),
            nodes.as_mut(),
            Some(vectors.as_mut()),
            Par::Seq,
            MemStack::new(&mut MemBuffer::new(scratch)),
            Default::default(),
        )
        .expect("finite entries");
        GaussRule { nodes: nodes.column_vector().iter().copied().collect(), vectors }
    }
}

pub struct Lanczos {
    pub squared_length: f64,
    /// The last two, unless all are kept.
    pub vectors: Vec<Vec<f64>>,
    diagonal: Vec<f64>,
    below: Vec<f64>,
    /// Whether A is taken between contrasts, which have no part along the fixed effects.
    of_contrasts: bool,
    keeps_vectors: bool,
}

impl Lanczos {
    pub fn new(mut start: Vec<f64>, of_contrasts: bool) -> Self {
        let squared_length = normalise(&mut start).powi(2);
        let (vectors, diagonal, below) = (vec![start], Vec::new(), Vec::new());
        Self { squared_length, vectors, diagonal, below, of_contrasts, keeps_vectors: false }
    }

    pub fn keeping_vectors(self) -> Self {
        Self { keeps_vectors: true, ..self }
    }

    pub fn recurrence(&self) -> Recurrence<'_> {
        Recurrence { diagonal: &self.diagonal, below: &self.below }
    }

    fn latest(&self) -> &[f64] {
        self.vectors.last().expect("a start")
    }

    fn step(&mut self, mut image: Vec<f64>, operator: &dyn Operator) {
        if let ([.., previous, _], Some(below)) = (&self.vectors[..], self.below.last()) {
            add_scaled(&mut image, -below, previous);
        }
        let diagonal = dot(&image, self.latest());
        add_scaled(&mut image, -diagonal, self.latest());
        if self.of_contrasts {
            operator.remove_fixed(&mut image);
        }
        self.diagonal.push(diagonal);
        self.below.push(normalise(&mut image));
        self.vectors.push(image);
        if !self.keeps_vectors && self.vectors.len() > 2 {
            self.vectors.remove(0);
        }
    }
}

/// Gives the length. A vector of zeros stays one.
fn normalise(vector: &mut [f64]) -> f64 {
    let length = dot(vector, vector).sqrt();
    if length > 0.0 {
        let scale = length.recip();
        vector.iter_mut().for_each(|entry| *entry *= scale);
    }
    length
}

/// Takes one step in each of some recurrences, which share the products.
pub fn advance<'r>(
    operator: &dyn Operator,
    runs: impl IntoIterator<Item = &'r mut Lanczos>,
) -> Result<()> {
    for group in Vec::from_iter(runs).chunks_mut(operator.width()) {
        let images = operator.times(&Vec::from_iter(group.iter().map(|run| run.latest())))?;
        let steps = group.iter_mut().zip(images);
        operator.workers().map(steps, |(run, image)| run.step(image, operator))?;
    }
    Ok(())
}

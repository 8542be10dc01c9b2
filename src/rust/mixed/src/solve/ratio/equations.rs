//! What a back end with costly factorisations must give.

use proflik_model::Result;

/// Facts about the records' relationship matrix K (with a row per record) and the design X.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub records: usize,
    /// The rank of X.
    pub fixed: usize,
    /// The mean diagonal of K. It only sets the scale of the search, so it may be rough.
    pub mean_diagonal: f64,
    /// A lower bound of K's eigenvalues, positive whenever K is known to be positive definite.
    /// Otherwise it is 0, or minus the size of the rounding errors.
    pub least_eigenvalue: f64,
    /// An upper bound of K's eigenvalues. The trace will do; tighter bounds save factorisations.
    pub greatest_eigenvalue: f64,
    /// As `Frame::deficit`. The bounds and the terms are those of K with it.
    pub deficit: f64,
}

/// The parts of the log-likelihood at V = genetic K + residual I.
#[derive(Clone, Copy, Debug)]
pub struct Terms {
    /// log det V for ML; log det V + log det X'V⁻¹X for REML.
    pub log_det: f64,
    /// (y - Xb)'V⁻¹(y - Xb) at the generalised least-squares estimate b.
    pub quadratic: f64,
}

pub trait Equations {
    fn shape(&self) -> Shape;

    /// One factorisation. `genetic` may be 0. `residual` is 0 only if `least_eigenvalue` is
    /// positive, and is otherwise at least 1e-8 of the genetic variance.
    fn terms(&mut self, genetic: f64, residual: f64) -> Result<Terms>;
}

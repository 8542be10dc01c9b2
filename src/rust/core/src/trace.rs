//! The table of iterations, for those who ask for it.

/// One iteration of one fit.
#[derive(Clone, Debug)]
pub struct Iteration {
    /// What the fit was for.
    pub phase: &'static str,
    /// Which quantity was being profiled, if any.
    pub term: Option<usize>,
    /// Counts from 1 within each fit.
    pub number: usize,
    /// The calls of the log-likelihood so far.
    pub evaluations: usize,
    /// The value at which the fit holds its quantity; NaN for a free fit.
    pub value: f64,
    pub loglik: f64,
    /// What the step was predicted to add.
    pub predicted_gain: f64,
    /// What the fit did next, or why it stopped.
    pub outcome: &'static str,
}

#[derive(Default)]
pub struct Trace {
    pub phase: &'static str,
    pub term: Option<usize>,
    /// `None` unless the table is wanted.
    pub rows: Option<Vec<Iteration>>,
}

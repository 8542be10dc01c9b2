//! What the profiler reports. Parameter vectors and positions here cover the fixed ones too.

/// Why a set ends where it does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// The deviance reaches the cutoff.
    Crossing,
    /// The quantity can go no further.
    Bound,
    /// The quantity goes on without limit, and the deviance stays below the cutoff.
    Infinite,
    /// The search failed. The end's value is as far as the set is known to reach.
    Unresolved,
}

#[derive(Clone, Debug)]
pub struct End {
    pub value: f64,
    pub status: Status,
    /// The parameters on a bound there.
    pub active: Vec<usize>,
    /// Those of them that came to the bound on the way from the maximum, and press against it:
    /// with other bounds on these, the end would lie elsewhere.
    pub limiting: Vec<usize>,
}

#[derive(Clone, Debug)]
pub struct Piece {
    pub low: End,
    pub high: End,
}

/// One constrained fit. The log-likelihood is minus infinity at a value out of the quantity's
/// range, and NaN where the search failed; `parameters` is then empty.
#[derive(Clone, Debug)]
pub struct Point {
    pub value: f64,
    pub loglik: f64,
    pub converged: bool,
    pub parameters: Vec<f64>,
}

#[derive(Clone, Debug, Default)]
pub struct Checks {
    /// The largest miss of g(x) = q on the curve and at the ends, relative to the quantity's scale.
    pub constraint_error: f64,
    pub unconverged: usize,
    /// How far from the maximum the path comes back to the estimate. NaN if it was not tried.
    pub top_gap: f64,
    /// Values of the quantity at which the other parameters jump.
    pub jumps: Vec<f64>,
    /// Values at which the deviance jumps.
    pub breaks: Vec<f64>,
    /// How many fits from other starting values were compared with the profile.
    pub restarts: usize,
    /// How many of them lay above it, and were added to it.
    pub improved: usize,
    /// Whether some end lies on a kink or at the edge of an undefined region.
    pub cornered: bool,
}

#[derive(Clone, Debug)]
pub struct TermProfile {
    pub estimate: f64,
    /// The delta method's standard error.
    pub standard_error: f64,
    /// The parameters that can move with the quantity at no cost. Empty unless the top is a
    /// plateau.
    pub flat: Vec<usize>,
    pub pieces: Vec<Piece>,
    pub curve: Vec<Point>,
    pub checks: Checks,
    /// The points from which branches set out, other than the maximum.
    pub seeds: Vec<Vec<f64>>,
}

#[derive(Clone, Debug)]
pub struct Fit {
    pub parameters: Vec<f64>,
    pub loglik: f64,
    pub converged: bool,
    pub active: Vec<usize>,
    /// How many starting points were tried.
    pub starts: usize,
    /// The other optima found, best first, with their log-likelihoods.
    pub others: Vec<(f64, Vec<f64>)>,
}

#[derive(Clone, Debug)]
pub struct Profile {
    pub fit: Fit,
    /// `None` for a quantity that is not a number at the maximum.
    pub terms: Vec<Option<TermProfile>>,
}

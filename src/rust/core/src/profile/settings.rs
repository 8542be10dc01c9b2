//! What a profile is asked for.

use crate::budget::Budget;
use crate::cutoff::Cutoff;
use crate::search::Record;
use proflik_model::Quantity;

pub struct Term<'a> {
    pub quantity: Box<dyn Quantity + 'a>,
    pub cutoff: Cutoff,
    /// The curve's values, if the user chose them.
    pub at: Option<Vec<f64>>,
    /// Whether it sets out from the ends of the term before, as an element of a band does.
    pub follows: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// Starting points in the search for other optima, the first included.
    pub starts: usize,
    /// Refits of each end from other starting values.
    pub rechecks: usize,
    /// Whether the level set around each end is scanned for a higher branch.
    pub scans: bool,
    /// The size of each curve.
    pub points: usize,
    /// Replaces the likelihood's own start.
    pub start: Option<Vec<f64>>,
    /// Lets only this parameter move, for a slice. The deviance is measured from the start.
    pub only: Option<usize>,
    /// Whether to keep the table of iterations.
    pub trace: bool,
    pub budget: Budget,
    /// An earlier search, which is not made again unless `starts` asks for more.
    pub known: Option<Record>,
}

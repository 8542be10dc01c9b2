//! What a search for optima found, as plain numbers, so that it need not be made again.

/// Parameter vectors here cover the fixed ones too.
#[derive(Clone, Debug, Default)]
pub struct Record {
    /// A point on the slopes of each optimum met, however low, with the optimum's log-likelihood.
    /// The maximum comes first.
    pub optima: Vec<(f64, Vec<f64>)>,
    pub starts: Vec<Vec<f64>>,
    /// Points in the region, whose values a set must hold.
    pub witnesses: Vec<Vec<f64>>,
    /// How many searches were made.
    pub tried: usize,
    pub noise: f64,
}

//! The deviance at which a set ends.

use statrs::distribution::{ChiSquared, ContinuousCDF, Normal};

#[derive(Clone, Debug)]
pub enum Cutoff {
    Constant(f64),
    /// Linear between increasing values of the quantity, and constant beyond them.
    Curve {
        values: Vec<f64>,
        cutoffs: Vec<f64>,
    },
}

impl Cutoff {
    pub fn at(&self, q: f64) -> f64 {
        self.with_slope(q).0
    }

    pub fn with_slope(&self, q: f64) -> (f64, f64) {
        match self {
            Self::Constant(cutoff) => (*cutoff, 0.0),
            Self::Curve { values, cutoffs } => match values.partition_point(|&value| value <= q) {
                0 => (cutoffs[0], 0.0),
                i if i == values.len() => (cutoffs[i - 1], 0.0),
                i => {
                    let slope = (cutoffs[i] - cutoffs[i - 1]) / (values[i] - values[i - 1]);
                    (cutoffs[i - 1] + slope * (q - values[i - 1]), slope)
                }
            },
        }
    }

    pub fn largest(&self) -> f64 {
        match self {
            Self::Constant(cutoff) => *cutoff,
            Self::Curve { cutoffs, .. } => cutoffs.iter().copied().fold(0.0, f64::max),
        }
    }
}

/// The quantile of chi-square with one degree of freedom.
pub fn chi_square_cutoff(level: f64) -> f64 {
    // statrs's own chi-square quantile is NaN at low levels; its normal quantile is sound.
    Normal::standard().inverse_cdf((1.0 - level) / 2.0).powi(2)
}

/// The upper tail of chi-square with one degree of freedom.
pub fn chi_square_tail(deviance: f64) -> f64 {
    if deviance.is_nan() {
        return deviance;
    }
    ChiSquared::new(1.0).expect("one degree of freedom is valid").sf(deviance)
}

//! The log determinant at any share, from a power series around the nearest share of the scan.
//! Its cost does not grow with the number of eigenvalues.

use crate::solve::ratio::axis::Share;
use crate::solve::ratio::jet::Jet;

/// Within half a step of the scan, no variance changes by more than a quarter. So the terms that
/// are left out are below the rounding of the sum.
const TERMS: usize = 22;

/// The logarithms of this many distinct eigenvalues, as in a balanced design, cost less than that.
const FEW: usize = 4;

pub enum Determinant {
    Summed { eigenvalues: Vec<(f64, usize)>, constant: f64 },
    Expanded(Vec<Series>),
}

/// The sum of log(variance + step * (eigenvalue - 1)), in powers of `step * rate`.
pub struct Series {
    centre: Share,
    value: f64,
    /// The fastest relative change of a variance.
    rate: f64,
    /// Of the first power and those above it.
    coefficients: [f64; TERMS],
}

impl Determinant {
    /// Takes each distinct eigenvalue with its count, and the scan's shares.
    pub fn new(eigenvalues: Vec<(f64, usize)>, constant: f64, shares: &[Share]) -> Self {
        if eigenvalues.len() <= FEW {
            return Self::Summed { eigenvalues, constant };
        }
        let series = |&share: &Share| Series::new(&eigenvalues, constant, share);
        Self::Expanded(shares.iter().map(series).collect())
    }

    pub fn at(&self, share: Share) -> Jet {
        match self {
            Self::Summed { eigenvalues, constant } => summed(eigenvalues, *constant, share),
            Self::Expanded(all) => {
                let next = all.partition_point(|series| share.above(series.centre) > 0.0);
                let [below, above] = [next.max(1) - 1, next.min(all.len() - 1)].map(|i| &all[i]);
                let is_nearer = below.argument(share).abs() < above.argument(share).abs();
                (if is_nearer { below } else { above }).at(share)
            }
        }
    }
}

fn summed(eigenvalues: &[(f64, usize)], constant: f64, share: Share) -> Jet {
    eigenvalues.iter().fold(Jet::line(constant, 0.0), |total, &(value, count)| {
        total + Jet::line(share.variance(value), value - 1.0).ln() * count as f64
    })
}

impl Series {
    fn new(eigenvalues: &[(f64, usize)], constant: f64, centre: Share) -> Self {
        let rate_of = |value: f64| (value - 1.0) / centre.variance(value);
        let rate = eigenvalues.iter().map(|&(value, _)| rate_of(value).abs()).fold(1.0, f64::max);
        let (value, mut coefficients) = (summed(eigenvalues, constant, centre).value, [0.0; TERMS]);
        for &(eigenvalue, count) in eigenvalues {
            let (factor, mut power) = (-rate_of(eigenvalue) / rate, -(count as f64));
            for coefficient in &mut coefficients {
                power *= factor;
                *coefficient += power;
            }
        }
        coefficients.iter_mut().zip(1..).for_each(|(sum, order)| *sum /= f64::from(order));
        Self { centre, value, rate, coefficients }
    }

    fn argument(&self, share: Share) -> f64 {
        share.above(self.centre) * self.rate
    }

    /// Horner's rule, with two derivatives.
    fn at(&self, share: Share) -> Jet {
        let (x, mut value, mut slope, mut half_bend) = (self.argument(share), 0.0, 0.0, 0.0);
        // Many fits end on a bound, which is a centre.
        let needed = if x == 0.0 { 2 } else { TERMS };
        for coefficient in self.coefficients[..needed].iter().rev().chain([&self.value]) {
            half_bend = half_bend * x + slope;
            slope = slope * x + value;
            value = value * x + coefficient;
        }
        Jet { value, slope: slope * self.rate, bend: 2.0 * half_bend * self.rate * self.rate }
    }
}

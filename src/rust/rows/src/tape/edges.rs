//! R's log densities where their formulas give NaN: outside the support, at its ends, and where a
//! parameter makes the law a point mass or another law.

use crate::special::{log_normal_density, poisson_deviance};

/// R takes a number for whole if it is this near to one, as a share of it.
pub const WHOLE_NUMBER: f64 = 1e-7;

const IMPOSSIBLE: f64 = f64::NEG_INFINITY;

/// Each takes the point and the two parameters that are named.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Edge {
    /// Mean and standard deviation.
    Normal,
    /// The same, of the logarithm.
    LogNormal,
    /// Shape and scale.
    Gamma,
    Weibull,
    /// Two shapes.
    Beta,
    /// Two degrees of freedom, or one.
    Fisher,
    Student,
    /// Mean.
    Poisson,
    /// Size and probability.
    Binomial,
    /// Size and mean.
    NegativeBinomial,
}

pub fn whole_number(x: f64) -> f64 {
    let whole = x.round_ties_even();
    if x >= 0.0 && (x - whole).abs() <= WHOLE_NUMBER * x.max(1.0) {
        whole
    } else {
        f64::NAN
    }
}

fn point_mass(is_there: bool, height: f64) -> f64 {
    if is_there {
        height
    } else {
        IMPOSSIBLE
    }
}

/// At an end of the support, near which the density goes as the distance to the power `shape` - 1.
fn at_end(shape: f64, log_at_one: f64) -> f64 {
    if shape < 1.0 {
        f64::INFINITY
    } else {
        point_mass(shape == 1.0, log_at_one)
    }
}

impl Edge {
    fn allows(self, a: f64, b: f64) -> bool {
        match self {
            Self::Normal | Self::LogNormal => !a.is_nan() && b >= 0.0,
            Self::Gamma => a >= 0.0 && b > 0.0,
            Self::Weibull | Self::Fisher => a > 0.0 && b > 0.0,
            Self::Student => a > 0.0,
            Self::Beta | Self::Poisson | Self::NegativeBinomial => a >= 0.0 && b >= 0.0,
            Self::Binomial => !whole_number(a).is_nan() && (0.0..=1.0).contains(&b),
        }
    }

    #[cold]
    pub fn log_density(self, x: f64, a: f64, b: f64) -> f64 {
        match self {
            _ if x.is_nan() || !self.allows(a, b) => f64::NAN,
            Self::Normal if x.is_infinite() && x == a && b.is_finite() => f64::NAN,
            Self::Normal => point_mass(x == a && b == 0.0, f64::INFINITY),
            Self::LogNormal if x.is_infinite() && x.ln() == a => f64::NAN,
            Self::LogNormal => point_mass(x.ln() == a && b == 0.0, f64::INFINITY),
            Self::Gamma | Self::Weibull if x == 0.0 => at_end(a, -b.ln()),
            Self::Beta if x == 0.0 => at_end(a, b.ln()),
            Self::Beta if x == 1.0 => at_end(b, a.ln()),
            Self::Fisher if x == 0.0 => at_end(a / 2.0, 0.0),
            Self::Fisher if x > 0.0 && (a + b).is_infinite() => f64::NAN,
            Self::Student if a.is_infinite() => log_normal_density(x),
            Self::NegativeBinomial if a == 0.0 => point_mass(x == 0.0, 0.0),
            Self::NegativeBinomial if a.is_infinite() && !whole_number(x).is_nan() => {
                let saturated = if x > 0.0 { x * x.ln() - x - libm::lgamma(x + 1.0) } else { 0.0 };
                saturated - poisson_deviance(x, b)
            }
            _ => IMPOSSIBLE,
        }
    }
}

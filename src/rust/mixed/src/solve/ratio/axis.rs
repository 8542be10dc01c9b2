//! The genetic share, and a scale for it on which the likelihood is equally smooth everywhere.

use super::jet::Jet;

/// Below this multiple of the mean diagonal, an eigenvalue is a zero blurred by rounding.
const NULL_EIGENVALUE: f64 = 2e-6;

/// The least residual share at which a singular K is factorised.
pub const LEAST_RESIDUAL: f64 = 1e-8;

/// The share w and its complement, which keeps its digits near w = 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Share {
    pub genetic: f64,
    pub residual: f64,
}

impl Share {
    pub fn of(genetic: f64, residual: f64) -> Self {
        let total = genetic + residual;
        Self { genetic: genetic / total, residual: residual / total }
    }

    /// The eigenvalue of H that goes with one of K.
    #[inline]
    pub fn variance(self, eigenvalue: f64) -> f64 {
        self.residual + self.genetic * eigenvalue
    }

    /// How far this share is above `other`.
    pub fn above(self, other: Self) -> f64 {
        self.genetic * other.residual - self.residual * other.genetic
    }

    pub fn shifted(self, step: f64) -> Self {
        Self::of(self.genetic + step, self.residual - step)
    }
}

/// The position u = log((w + a (1 - w)) / (1 - w + b w)). With 1 / a above K's eigenvalues and b
/// below them, every singularity of the likelihood lies at Im u = ±π.
#[derive(Clone, Copy, Debug)]
pub struct ShareAxis {
    a: f64,
    b: f64,
    /// The greatest share that can be evaluated: 1, unless K is singular.
    pub end: Share,
}

impl ShareAxis {
    /// Takes bounds on the eigenvalues of K at a mean diagonal of 1. K counts as singular unless
    /// `least` is positive; a negative `least` is the size of its rounding errors.
    pub fn new(least: f64, greatest: f64) -> Self {
        let residual = if least > 0.0 { 0.0 } else { (-10.0 * least).max(LEAST_RESIDUAL) };
        Self {
            a: 0.5 / greatest.max(1.0),
            b: 0.5 * least.clamp(0.0, 1.0),
            end: Share::of(1.0, residual),
        }
    }

    pub fn is_singular(&self) -> bool {
        self.end.residual > 0.0
    }

    pub fn position(&self, share: Share) -> Jet {
        let top = Jet::line(share.genetic + self.a * share.residual, 1.0 - self.a);
        let bottom = Jet::line(share.residual + self.b * share.genetic, self.b - 1.0);
        top.ln() - bottom.ln()
    }

    /// The share at a position, or the nearer end if the position is out of range.
    pub fn share(&self, position: f64) -> Share {
        let ratio = position.exp();
        let share = Share::of((ratio - self.a).max(0.0), (1.0 - self.b * ratio).max(0.0));
        if share.residual < self.end.residual {
            self.end
        } else {
            share
        }
    }

    /// Evenly spaced positions, at most `step` apart, with both ends exactly.
    pub fn grid(&self, step: f64) -> Vec<Share> {
        let (first, last) = (self.a.ln(), self.position(self.end).value);
        let count = ((last - first) / step).ceil().max(8.0) as usize;
        let inner =
            (1..count).map(|i| self.share(first + (last - first) * i as f64 / count as f64));
        [Share::of(0.0, 1.0)].into_iter().chain(inner).chain([self.end]).collect()
    }
}

/// A computed least eigenvalue as `ShareAxis::new` takes it: made negative if it is only rounding.
pub fn rounded_to_singular(least: f64) -> f64 {
    if least < NULL_EIGENVALUE {
        -least.abs()
    } else {
        least
    }
}

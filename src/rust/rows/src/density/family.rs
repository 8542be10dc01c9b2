//! The rows of a generalised linear model, at a dispersion of 1 and less those of the saturated
//! model.

use super::terms::Terms;
use crate::special::Law;
use crate::tape::{Op, Term};

#[derive(Clone, Copy)]
pub enum Link {
    /// The mean is this law's distribution function.
    Latent(Law),
    Log,
    /// The mean is the predictor to this power.
    Power(f64),
}

#[derive(Clone, Copy)]
pub enum Variance {
    Constant,
    Binomial,
    /// The mean to this power, as of the Poisson, gamma and inverse Gaussian families.
    Power(f64),
    /// With this size.
    NegativeBinomial(f64),
}

impl Link {
    fn log_mean(self, eta: Term<'_>) -> Term<'_> {
        match self {
            Self::Latent(law) => eta.log_below(law),
            Self::Log => eta,
            Self::Power(exponent) => exponent * eta.ln(),
        }
    }

    fn log_complement(self, eta: Term<'_>) -> Term<'_> {
        match self {
            Self::Latent(law) => eta.log_above(law),
            Self::Log => eta.to(Op::LogOneMinusExp),
            Self::Power(_) => (-self.mean(eta)).to(Op::Log1p),
        }
    }

    pub fn mean(self, eta: Term<'_>) -> Term<'_> {
        self.integral(eta, 1.0)
    }

    /// The integral of the mean to the power k - 1.
    fn integral(self, eta: Term<'_>, k: f64) -> Term<'_> {
        match self {
            _ if k == 0.0 => self.log_mean(eta),
            Self::Power(exponent) => eta.with(Op::Power, exponent * k) / k,
            _ => (k * self.log_mean(eta)).exp() / k,
        }
    }
}

impl Variance {
    /// A response at an end of its range lacks a term, which may be infinite. So rows are sorted
    /// into kinds: 0 for a response of 0, 1 for a proportion of 1, and 2 for the rest.
    pub fn kind(self, y: f64) -> usize {
        match (self, y) {
            (Self::Binomial | Self::Power(_), 0.0) => 0,
            (Self::Binomial, 1.0) => 1,
            _ => 2,
        }
    }

    /// Of rows of one kind, in the input `eta`.
    pub fn terms<'g>(self, link: Link, y: Term<'g>, eta: Term<'g>) -> Terms<'g> {
        let log = match (self, y.as_number()) {
            (Self::Constant, _) => -0.5 * (y - link.mean(eta)).square(),
            (Self::Binomial, Some(0.0)) => link.log_complement(eta),
            (Self::Binomial, Some(1.0)) => link.log_mean(eta),
            (Self::Binomial, _) => {
                let failures = link.log_complement(eta) - (-y).to(Op::Log1p);
                y * (link.log_mean(eta) - y.ln()) + (1.0 - y) * failures
            }
            (Self::Power(exponent), Some(0.0)) => -link.integral(eta, 2.0 - exponent),
            (Self::Power(exponent), _) => return power_variance(link, exponent, y, eta),
            (Self::NegativeBinomial(size), _) => {
                -y.with_two(Op::NegativeBinomialDeviance, link.mean(eta), size)
            }
        };
        Terms::of(log, &[eta])
    }
}

/// The value is in terms of the mean over the response, so that large counts and small dispersions
/// lose no digits. The derivatives come from a form that is finite on a link's limit.
fn power_variance<'g>(link: Link, exponent: f64, y: Term<'g>, eta: Term<'g>) -> Terms<'g> {
    let log_ratio = link.log_mean(eta) - y.ln();
    let box_cox = |k: f64| if k == 0.0 { log_ratio } else { (k * log_ratio).to(Op::Expm1) / k };
    let log =
        y.with(Op::Power, 2.0 - exponent) * (box_cox(1.0 - exponent) - box_cox(2.0 - exponent));
    let plain = y * link.integral(eta, 1.0 - exponent) - link.integral(eta, 2.0 - exponent);
    Terms { log, ..Terms::of(plain, &[eta]) }
}

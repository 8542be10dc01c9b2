//! The two functions of the share that determine the likelihood.

use super::axis::{Share, ShareAxis};
use super::jet::Jet;
use proflik_model::Result;

/// The spacing of a scan on the axis. Features of the likelihood are several times wider.
pub const SCAN_STEP: f64 = 0.35;

/// Both functions with their derivatives in the share.
#[derive(Clone, Copy, Debug, Default)]
pub struct Local {
    /// log det + freedom * log quadratic: up to a constant, the deviance at the best total.
    pub deviance: Jet,
    pub log_quadratic: Jet,
}

#[derive(Clone, Copy, Debug)]
pub struct ShareSample {
    pub share: Share,
    pub deviance: f64,
    pub log_quadratic: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct Frame {
    pub axis: ShareAxis,
    /// The number of records, less the number of fixed effects under REML.
    pub freedom: f64,
    pub mean_diagonal: f64,
    pub reml: bool,
    /// An indefinite K enters the curve with this added to its diagonal, which makes it singular.
    /// The residual gives that variance up, so V is the same.
    pub deficit: f64,
}

impl Frame {
    /// The share that a heritability stands for, or the nearest one that can be evaluated.
    pub fn share_of(&self, h2: f64) -> Share {
        let (end, residual) = (self.axis.end, 1.0 - h2 - self.deficit * h2);
        if residual < end.residual * (h2 + residual) {
            end
        } else {
            Share::of(h2, residual)
        }
    }

    pub fn h2_of(&self, share: Share) -> f64 {
        share.genetic / (1.0 + self.deficit * share.genetic)
    }

    /// The rounding error of the deviance, which grows as V nears a singular matrix.
    pub fn noise(&self, share: Share) -> f64 {
        let condition = if self.axis.is_singular() { share.residual.recip() } else { 1.0 };
        1e-9 + self.freedom * (1e-12 + 1e-14 * condition)
    }
}

pub trait Curve {
    fn frame(&self) -> &Frame;

    /// Samples in increasing order that include both ends and bracket every maximum.
    fn scan(&mut self) -> Result<Vec<ShareSample>>;

    /// Called only after `scan`, and not beyond the axis's end.
    fn at(&mut self, share: Share) -> Result<Local>;

    /// Makes an approximate curve exact at this share.
    fn anchor(&mut self, _share: Share) -> Result<()> {
        Ok(())
    }

    fn factorisations(&self) -> usize;

    /// As `Likelihood::add_probes`. Tells whether it has.
    fn add_probes(&mut self, _error_share: f64) -> Result<bool> {
        Ok(false)
    }

    /// As `Likelihood::probe_errors`.
    fn probe_errors(&self, _share: Share) -> Vec<f64> {
        Vec::new()
    }
}

/// The least value of `function` between two shares, by Newton's method on its slope with
/// bisection as a safeguard. An end of the bracket is returned only if `from` is that end.
pub fn descend(
    mut function: impl FnMut(Share) -> Result<Jet>,
    [mut low, from, mut high]: [Share; 3],
) -> Result<(Share, Jet)> {
    let (mut share, mut here) = (from, function(from)?);
    for _ in 0..60 {
        *(if here.slope > 0.0 { &mut high } else { &mut low }) = share;
        let step = -here.slope / here.bend;
        let width = high.above(low);
        if here.slope.abs() * width < 1e-12 || (here.bend > 0.0 && -here.slope * step < 1e-14) {
            break;
        }
        let newton = here.bend > 0.0 && step.abs() < width;
        share = if newton { share.shifted(step) } else { low.shifted(0.5 * width) };
        here = function(share)?;
    }
    Ok((share, here))
}

/// The sample at `index` between its neighbours.
pub fn bracket(samples: &[ShareSample], index: usize) -> [Share; 3] {
    [index.saturating_sub(1), index, (index + 1).min(samples.len() - 1)].map(|i| samples[i].share)
}

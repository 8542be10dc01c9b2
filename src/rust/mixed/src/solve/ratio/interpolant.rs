//! A curve from few factorisations, with a node added wherever its error could matter.

use super::axis::{Share, ShareAxis};
use super::curve::{bracket, descend, Curve, Frame, Local, ShareSample, SCAN_STEP};
use super::equations::Equations;
use super::expansion::CurveExpansion;
use super::likelihood::OneRatio;
use super::survey::{dips, ends_in_spike, valley_index};
use proflik_model::{watch, Error, Likelihood, Result};

/// The error allowed in the deviance D is this times 1 + D.
const ACCURACY: f64 = 2e-6;
/// The scan makes the curve accurate up to this deviance. Beyond, it only rules out maxima.
const REACH: f64 = 16.0;
const MOST_NODES: usize = 120;

pub struct Interpolant<E> {
    equations: E,
    frame: Frame,
    expansion: CurveExpansion,
    least: f64,
}

impl<E: Equations> Interpolant<E> {
    pub fn new(equations: E, reml: bool) -> Self {
        let shape = equations.shape();
        let scale = shape.mean_diagonal;
        let (least, greatest) = (shape.least_eigenvalue / scale, shape.greatest_eigenvalue / scale);
        let frame = Frame {
            axis: ShareAxis::new(least, greatest),
            freedom: (shape.records - if reml { shape.fixed } else { 0 }) as f64,
            mean_diagonal: scale,
            reml,
            deficit: shape.deficit,
        };
        Self {
            equations,
            frame,
            expansion: CurveExpansion::new(frame, least, greatest),
            least: f64::NAN,
        }
    }

    /// The interpolated functions, and their likely error.
    fn predict(&self, share: Share) -> (Local, f64) {
        let (local, product) = self.expansion.predict(share);
        (local, self.expansion.error(product, REACH))
    }

    fn tolerance(&self, share: Share, deviance: f64) -> f64 {
        ACCURACY * (1.0 + (deviance - self.least).abs()) + self.frame.noise(share)
    }

    fn add(&mut self, share: Share) -> Result<()> {
        if self.expansion.nodes() == MOST_NODES {
            let message =
                "The likelihood is too noisy to profile: the equations are near singular.";
            return Err(Error::refused("numerical", message));
        }
        let count = self.expansion.nodes() as f64;
        watch::progress("factorising", count / (count + 4.0))?;
        let genetic = share.genetic / self.frame.mean_diagonal;
        let terms = self.equations.terms(genetic, share.residual)?;
        self.expansion.add(share, terms);
        Ok(())
    }

    fn sample(&self, share: Share) -> ShareSample {
        let (local, _) = self.predict(share);
        ShareSample {
            share,
            deviance: local.deviance.value,
            log_quadratic: local.log_quadratic.value,
        }
    }

    /// Shares across each maximum, which with many records is far narrower than the scan's step.
    fn across_maxima(&mut self, samples: &[ShareSample]) -> Result<Vec<Share>> {
        let valley =
            ends_in_spike(&self.frame, samples).then(|| valley_index(&self.frame, samples));
        let regular = &samples[..valley.flatten().map_or(samples.len(), |index| index + 1)];
        let mut shares = Vec::new();
        self.least = f64::INFINITY;
        for index in dips(&self.frame, regular) {
            let (share, low) =
                descend(|w| Ok(self.predict(w).0.deviance), bracket(regular, index))?;
            self.least = self.least.min(low.value);
            let position = self.frame.axis.position(share);
            let steepness = (low.bend.max(0.0) / (2.0 * REACH)).sqrt().max(low.slope.abs() / REACH);
            let step = (position.slope / steepness / 8.0).min(SCAN_STEP / 2.0);
            shares
                .extend((-8..=8).map(|i| self.frame.axis.share(position.value + step * i as f64)));
        }
        Ok(shares)
    }

    /// Where the error is greatest, among the shares where it is too great.
    fn worst(&self, shares: impl Iterator<Item = Share>) -> Option<Share> {
        let too_rough = |share| {
            let (local, error) = self.predict(share);
            let deviance = local.deviance.value;
            let far = 0.5 * (deviance - self.least - REACH);
            (error > self.tolerance(share, deviance).max(far)).then_some((share, error))
        };
        shares.filter_map(too_rough).max_by(|a, b| a.1.total_cmp(&b.1)).map(|(share, _)| share)
    }
}

impl<E: Equations> Curve for Interpolant<E> {
    fn frame(&self) -> &Frame {
        &self.frame
    }

    fn scan(&mut self) -> Result<Vec<ShareSample>> {
        let grid = self.frame.axis.grid(SCAN_STEP);
        let last = grid.len() - 1;
        // The slope at a singular end shows whether there is a spike.
        let slope = self.frame.axis.is_singular().then_some(grid[last - 1]);
        let inner = [Share::of(1.0, 4.0), Share::of(3.0, 2.0)];
        for share in
            [grid[0], grid[last]].into_iter().chain(slope).chain(inner).skip(self.expansion.nodes())
        {
            self.add(share)?;
        }
        loop {
            let samples: Vec<_> = grid.iter().map(|&share| self.sample(share)).collect();
            if samples.iter().any(|sample| !sample.deviance.is_finite()) {
                return Ok(samples);
            }
            let close = self.across_maxima(&samples)?;
            match self.worst(grid.iter().copied().chain(close)) {
                Some(share) => self.add(share)?,
                None => return Ok(samples),
            }
        }
    }

    fn at(&mut self, share: Share) -> Result<Local> {
        let (local, error) = self.predict(share);
        if error <= self.tolerance(share, local.deviance.value) {
            return Ok(local);
        }
        self.add(share)?;
        Ok(self.predict(share).0)
    }

    fn anchor(&mut self, share: Share) -> Result<()> {
        if self.predict(share).1 > 0.1 * ACCURACY + self.frame.noise(share) {
            self.add(share)?;
        }
        Ok(())
    }

    fn factorisations(&self) -> usize {
        self.expansion.nodes()
    }
}

/// The likelihood in (genetic, residual), from as few factorisations as its accuracy allows.
pub fn interpolated<'a>(equations: impl Equations + 'a, reml: bool) -> Box<dyn Likelihood + 'a> {
    Box::new(OneRatio::new(Interpolant::new(equations, reml)))
}

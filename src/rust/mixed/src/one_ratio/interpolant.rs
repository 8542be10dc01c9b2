//! A curve from few factorisations, with a node added wherever its error could matter.
//!
//! In r = exp(u / 2) both functions are analytic on the right half-plane. They are expanded in
//! Newton's form over the products B(r) = Π (r - rⱼ) / (r + rⱼ), so the error is B(r) times a
//! slowly changing factor. Each coefficient measures that factor, since it is the error of the
//! prediction at a new node divided by B there. Unlike a polynomial's, this error falls
//! everywhere with every node, wherever the node is put.

use super::axis::{Axis, Share};
use super::curve::{bracket, descend, Curve, Frame, Local, Sample, SCAN_STEP};
use super::equations::Equations;
use super::jet::Jet;
use super::survey::{dips, ends_in_spike, valley_index};
use proflik_model::{watch, Error, Result};

/// The error allowed in the deviance D is this times 1 + D.
const ACCURACY: f64 = 2e-6;
/// The scan makes the curve accurate up to this deviance. Beyond, it only rules out maxima.
const REACH: f64 = 16.0;
const MOST_NODES: usize = 120;

struct Node {
    root: f64,
    deviance: f64,
    log_quadratic: f64,
}

pub struct Interpolant<E> {
    equations: E,
    frame: Frame,
    nodes: Vec<Node>,
    least: f64,
}

impl<E: Equations> Interpolant<E> {
    pub fn new(equations: E, reml: bool) -> Self {
        let shape = equations.shape();
        let scale = shape.mean_diagonal;
        let frame = Frame {
            axis: Axis::new(shape.least_eigenvalue / scale, shape.greatest_eigenvalue / scale),
            freedom: (shape.records - if reml { shape.fixed } else { 0 }) as f64,
            mean_diagonal: scale,
            reml,
        };
        Self { equations, frame, nodes: Vec::new(), least: f64::NAN }
    }

    fn root(&self, share: Share) -> Jet {
        (self.frame.axis.position(share) * 0.5).exp()
    }

    /// The interpolated functions and B.
    fn predict(&self, share: Share) -> (Local, f64) {
        let root = self.root(share);
        let (mut local, mut product) = (Local::default(), Jet::line(1.0, 0.0));
        for node in &self.nodes {
            local.deviance = local.deviance + product * node.deviance;
            local.log_quadratic = local.log_quadratic + product * node.log_quadratic;
            product = product * root.blaschke(node.root);
        }
        (local, product.value)
    }

    /// The likely error in the deviance of any point in a confidence set, where B is `product`.
    fn error(&self, product: f64) -> f64 {
        let weight = (REACH * self.frame.freedom).sqrt();
        let size = |node: &Node| node.deviance.abs() + weight * node.log_quadratic.abs();
        product.abs() * self.nodes[1..].iter().rev().take(3).map(size).fold(0.0, f64::max)
    }

    fn tolerance(&self, share: Share, deviance: f64) -> f64 {
        ACCURACY * (1.0 + (deviance - self.least).abs()) + self.frame.noise(share)
    }

    fn add(&mut self, share: Share) -> Result<()> {
        if self.nodes.len() == MOST_NODES {
            let message =
                "The likelihood is too noisy to profile: the equations are near singular.";
            return Err(Error::refused("numerical", message));
        }
        let count = self.nodes.len() as f64;
        watch::progress("factorising", count / (count + 4.0))?;
        let genetic = share.genetic / self.frame.mean_diagonal;
        let terms = self.equations.terms(genetic, share.residual)?;
        let log_quadratic = terms.quadratic.ln();
        let deviance = terms.log_det + self.frame.freedom * log_quadratic;
        let (predicted, product) = self.predict(share);
        self.nodes.push(Node {
            root: self.root(share).value,
            deviance: (deviance - predicted.deviance.value) / product,
            log_quadratic: (log_quadratic - predicted.log_quadratic.value) / product,
        });
        Ok(())
    }

    fn sample(&self, share: Share) -> Sample {
        let (local, _) = self.predict(share);
        Sample { share, deviance: local.deviance.value, log_quadratic: local.log_quadratic.value }
    }

    /// Shares across each maximum, which with many records is far narrower than the scan's step.
    fn across_maxima(&mut self, samples: &[Sample]) -> Result<Vec<Share>> {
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
            let (local, product) = self.predict(share);
            let (deviance, error) = (local.deviance.value, self.error(product));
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

    fn scan(&mut self) -> Result<Vec<Sample>> {
        let grid = self.frame.axis.grid(SCAN_STEP);
        let last = grid.len() - 1;
        self.nodes.clear();
        // The slope at a singular end shows whether there is a spike.
        let slope = self.frame.axis.is_singular().then_some(grid[last - 1]);
        let inner = [Share::of(1.0, 4.0), Share::of(3.0, 2.0)];
        for share in [grid[0], grid[last]].into_iter().chain(slope).chain(inner) {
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
        let (local, product) = self.predict(share);
        if self.error(product) <= self.tolerance(share, local.deviance.value) {
            return Ok(local);
        }
        self.add(share)?;
        Ok(self.predict(share).0)
    }

    fn anchor(&mut self, share: Share) -> Result<()> {
        if self.error(self.predict(share).1) > 0.1 * ACCURACY + self.frame.noise(share) {
            self.add(share)?;
        }
        Ok(())
    }

    fn factorisations(&self) -> usize {
        self.nodes.len()
    }
}

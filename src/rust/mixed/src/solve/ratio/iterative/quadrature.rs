//! The two functions of the share, from a fixed number of Lanczos steps.

use crate::algebra::krylov::{Average, Lanczos};
use crate::solve::ratio::axis::{Share, ShareAxis};
use crate::solve::ratio::curve::{bracket, descend, Local, ShareSample, SCAN_STEP};
use crate::solve::ratio::jet::Jet;
use proflik_model::Result;

/// Rounding can put a node below 0, where the logarithm has no value.
const LEAST_NODE: f64 = 1e-9;
/// Halvings of a step of the scan, which place a share within a tenth of a million records' error.
const BISECTIONS: usize = 10;

/// Nodes in increasing order, with weights, that stand for K's eigenvalues as one vector sees them.
pub struct Measure(pub Vec<(f64, f64)>);

impl Measure {
    /// The weights add up to `total`.
    pub fn of(run: &Lanczos, steps: usize, total: f64) -> Self {
        let rule = run.recurrence().first(steps).rule();
        Self(rule.points().map(|(node, weight)| (node, weight * total)).collect())
    }

    /// Of a function of H's eigenvalues.
    fn integral(&self, share: Share, function: impl Fn(Jet) -> Jet) -> Jet {
        self.0.iter().fold(Jet::default(), |sum, &(node, weight)| {
            let node = node.max(LEAST_NODE);
            sum + function(Jet::line(share.variance(node), node - 1.0)) * weight
        })
    }
}

/// The estimate of the log determinant.
pub struct EstimatedDeterminant {
    pub probes: Vec<Measure>,
    pub average: Average,
    pub constant: f64,
    pub freedom: f64,
}

impl EstimatedDeterminant {
    fn each(&self, share: Share) -> impl Iterator<Item = Jet> + '_ {
        self.probes.iter().map(move |probe| probe.integral(share, Jet::ln))
    }

    fn at(&self, share: Share) -> Jet {
        let terms = self.each(share).zip(&self.average.weights);
        terms.fold(Jet::line(self.constant, 0.0), |sum, (term, &weight)| sum + term * weight)
    }

    /// The probes' errors in some `part` of the log determinant.
    pub fn errors(&self, share: Share, part: impl Fn(Jet) -> f64) -> Vec<f64> {
        self.average.errors(&Vec::from_iter(self.each(share).map(part)))
    }

    /// The least and the greatest node.
    pub fn range(&self) -> (f64, f64) {
        let nodes =
            self.probes.iter().flat_map(|probe| &probe.0).filter(|&&(_, weight)| weight > 0.0);
        nodes.fold((f64::INFINITY, 0.0), |(low, high), &(node, _)| (low.min(node), high.max(node)))
    }
}

/// One trait's curve.
#[derive(Clone, Copy)]
pub struct LanczosQuadrature<'q> {
    pub determinant: &'q EstimatedDeterminant,
    pub response: &'q Measure,
}

impl LanczosQuadrature<'_> {
    pub fn at(&self, share: Share) -> Local {
        let log_quadratic = self.response.integral(share, Jet::recip).ln();
        let deviance = self.determinant.at(share) + log_quadratic * self.determinant.freedom;
        Local { deviance, log_quadratic }
    }

    pub fn scan(&self, axis: &ShareAxis) -> Vec<ShareSample> {
        let sample = |share| {
            let Local { deviance, log_quadratic } = self.at(share);
            ShareSample { share, deviance: deviance.value, log_quadratic: log_quadratic.value }
        };
        axis.grid(SCAN_STEP).into_iter().map(sample).collect()
    }

    /// The maximum, and the greatest share whose deviance from it is below `reach`.
    pub fn region(&self, axis: &ShareAxis, reach: f64) -> Result<ShareRegion> {
        let samples = self.scan(axis);
        let by_deviance =
            |a: &usize, b: &usize| samples[*a].deviance.total_cmp(&samples[*b].deviance);
        let best = (0..samples.len()).min_by(by_deviance).expect("samples");
        let (top, least) = descend(|share| Ok(self.at(share).deviance), bracket(&samples, best))?;
        let limit = least.value + reach;
        let mut inside =
            samples.iter().filter(|sample| sample.deviance < limit).map(|sample| sample.share);
        let mut far = inside.rfind(|share| share.above(top) > 0.0).unwrap_or(top);
        if let Some(outside) = samples.iter().find(|sample| sample.share.above(far) > 0.0) {
            let mut step = outside.share.above(far);
            for _ in 0..BISECTIONS {
                step /= 2.0;
                if self.at(far.shifted(step)).deviance.value < limit {
                    far = far.shifted(step);
                }
            }
        }
        Ok(ShareRegion { least_deviance: least.value, far })
    }
}

pub struct ShareRegion {
    pub least_deviance: f64,
    pub far: Share,
}

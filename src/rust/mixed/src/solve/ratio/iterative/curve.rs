//! One trait's curve, which takes further steps for a share far from the maximum.

use super::quadrature::{EstimatedDeterminant, LanczosQuadrature, Measure};
use super::runs::{Runs, REACH, TOLERANCE};
use crate::algebra::krylov::more_probes;
use crate::solve::ratio::axis::Share;
use crate::solve::ratio::curve::{Curve, Frame, Local, ShareSample};
use crate::solve::ratio::likelihood::OneRatio;
use proflik_model::{Likelihood, Result};
use std::sync::{Arc, Mutex, MutexGuard};

/// Beyond `REACH`, the error may grow by this share of the deviance.
const FAR_TOLERANCE: f64 = 0.003;
/// Beyond this deviance, which no set reaches, the steps are raised only this many times. Near a
/// residual of 0 they might otherwise never end.
const REMOTE: (f64, usize) = (1000.0, 4);

/// The quadrature after some number of steps.
struct Stage {
    steps: usize,
    determinant: Arc<EstimatedDeterminant>,
    response: Measure,
}

impl Stage {
    fn new(runs: &mut Runs, index: usize, steps: usize, probes: usize) -> Result<Self> {
        let (determinant, response) =
            (runs.determinant(steps, probes)?, runs.response(index, steps)?);
        Ok(Self { steps, determinant, response })
    }

    fn quadrature(&self) -> LanczosQuadrature<'_> {
        LanczosQuadrature { determinant: &self.determinant, response: &self.response }
    }
}

pub struct IterativeTrait<'a> {
    runs: Arc<Mutex<Runs<'a>>>,
    index: usize,
    probes: usize,
    frame: Frame,
    least_deviance: f64,
    /// Each has half as many steps again. A share takes the first that will do for it, so that its
    /// value does not depend on what was asked before.
    stages: Vec<Stage>,
}

fn held<'r, 'a>(runs: &'r Mutex<Runs<'a>>) -> MutexGuard<'r, Runs<'a>> {
    runs.lock().expect("no panic while the runs are held")
}

impl<'a> IterativeTrait<'a> {
    pub fn new(shared: Arc<Mutex<Runs<'a>>>, index: usize, probes: usize) -> Result<Self> {
        let mut runs = held(&shared);
        let steps = runs.steps;
        let first = Stage::new(&mut runs, index, steps, probes)?;
        let frame = runs.frame(&first.determinant)?;
        drop(runs);
        let least_deviance = first.quadrature().region(&frame.axis, REACH)?.least_deviance;
        Ok(Self { runs: shared, index, probes, frame, least_deviance, stages: vec![first] })
    }
}

impl Curve for IterativeTrait<'_> {
    fn frame(&self) -> &Frame {
        &self.frame
    }

    fn scan(&mut self) -> Result<Vec<ShareSample>> {
        Ok(self.stages[0].quadrature().scan(&self.frame.axis))
    }

    fn at(&mut self, share: Share) -> Result<Local> {
        let (mut runs, mut number) = (held(&self.runs), 0);
        loop {
            let stage = &self.stages[number];
            let (local, steps) = (stage.quadrature().at(share), stage.steps);
            let deviance = local.deviance.value - self.least_deviance;
            // The added probes have moved the region a little, hence twice the tolerance.
            let allowed = 2.0 * TOLERANCE + FAR_TOLERANCE * (deviance - REACH).max(0.0);
            let is_remote = deviance > REMOTE.0 && number >= REMOTE.1;
            if is_remote || runs.error_bound(self.index, steps, share) <= allowed {
                return Ok(local);
            }
            number += 1;
            if number == self.stages.len() {
                self.stages.push(Stage::new(
                    &mut runs,
                    self.index,
                    steps + steps.div_ceil(2),
                    self.probes,
                )?);
            }
        }
    }

    fn factorisations(&self) -> usize {
        self.stages[self.stages.len() - 1].steps
    }

    fn add_probes(&mut self, error_share: f64) -> Result<bool> {
        let most = held(&self.runs).setting.most_probes;
        let Some(probes) = more_probes(self.probes, most, error_share) else { return Ok(false) };
        *self = Self::new(self.runs.clone(), self.index, probes)?;
        Ok(true)
    }

    fn probe_errors(&self, share: Share) -> Vec<f64> {
        self.stages[0].determinant.errors(share, |log_det| -0.5 * log_det.value)
    }
}

impl<'a> Runs<'a> {
    pub fn likelihood(
        runs: Arc<Mutex<Self>>,
        index: usize,
        probes: usize,
    ) -> Result<Box<dyn Likelihood + 'a>> {
        Ok(Box::new(OneRatio::new(IterativeTrait::new(runs, index, probes)?)))
    }
}

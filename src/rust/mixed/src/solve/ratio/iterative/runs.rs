//! The recurrences of the probes and of the traits that have the same records, and how many steps
//! they take. Each trait uses as many of the probes as it needs, from the first on.

use super::quadrature::{EstimatedDeterminant, LanczosQuadrature, Measure, ShareRegion};
use crate::algebra::krylov::{
    advance, probe, unconverged, Average, Lanczos, Operator, FIRST_PROBES, MOST_STEPS,
};
use crate::kernel::indefinite::{needs_semi_definite, rounding_limit};
use crate::solve::ratio::axis::{rounded_to_singular, Share, ShareAxis};
use crate::solve::ratio::curve::Frame;
use proflik_model::{watch, Result};
use std::sync::{Arc, Mutex};

/// Up to a deviance of `REACH`, the bound on its error from too few steps is held below
/// `TOLERANCE`. The probes add an error of about 0.3 at an end.
pub const REACH: f64 = 20.0;
pub const TOLERANCE: f64 = 0.01;
/// Convergence is judged at no smaller residual share, which single precision could not resolve.
const LEAST_RESIDUAL: f64 = 1e-5;

/// What the operator does not tell. It is K over its mean diagonal.
#[derive(Clone, Copy)]
pub struct LanczosSetting {
    pub freedom: f64,
    pub mean_diagonal: f64,
    pub reml: bool,
    pub most_probes: usize,
    /// What the likelihood's log determinant has beyond the operator's.
    pub log_det: f64,
    /// The mean of the eigenvalues that the probes sample.
    pub mean_eigenvalue: f64,
}

pub struct Runs<'a> {
    operator: Box<dyn Operator + 'a>,
    pub(super) setting: LanczosSetting,
    probes: Vec<Lanczos>,
    traits: Vec<Lanczos>,
    /// Those that serve within `REACH` of every trait's maximum.
    pub(super) steps: usize,
    /// For each number of steps that a trait has asked for.
    determinants: Vec<(usize, Arc<EstimatedDeterminant>)>,
}

impl<'a> Runs<'a> {
    /// `traits` are least-squares residuals.
    pub fn new(
        operator: Box<dyn Operator + 'a>,
        setting: LanczosSetting,
        traits: Vec<Vec<f64>>,
    ) -> Result<Arc<Mutex<Self>>> {
        let traits = traits.into_iter().map(|residuals| Lanczos::new(residuals, true)).collect();
        let mut runs =
            Self { operator, setting, probes: vec![], traits, steps: 0, determinants: vec![] };
        // The first probes alone decide the steps, so a given number of probes has one likelihood.
        runs.start_probes(FIRST_PROBES)?;
        runs.converge()?;
        Ok(Arc::new(Mutex::new(runs)))
    }

    fn start_probes(&mut self, count: usize) -> Result<()> {
        let (operator, reml) = (&*self.operator, self.setting.reml);
        let new = |index| probe(operator, index, reml);
        self.probes.extend(operator.workers().map(self.probes.len()..count, new)?);
        Ok(())
    }

    fn converge(&mut self) -> Result<()> {
        'steps: loop {
            self.steps += (self.steps / 8).max(1);
            let all = self.traits.iter_mut().chain(&mut self.probes);
            catch_up(&*self.operator, all.collect(), self.steps)?;
            self.determinants.clear();
            let determinant = self.determinant(self.steps, FIRST_PROBES)?;
            let axis = self.frame(&determinant)?.axis;
            for index in 0..self.traits.len() {
                let response = &self.response(index, self.steps)?;
                let ShareRegion { far, .. } =
                    LanczosQuadrature { determinant: &determinant, response }
                        .region(&axis, REACH)?;
                if self.error_bound(index, self.steps, far) > TOLERANCE {
                    continue 'steps;
                }
            }
            return Ok(());
        }
    }

    pub(super) fn frame(&self, determinant: &EstimatedDeterminant) -> Result<Frame> {
        let LanczosSetting { freedom, mean_diagonal, reml, .. } = self.setting;
        let (least, greatest) = determinant.range();
        if least < rounding_limit(self.operator.size()) {
            return Err(needs_semi_definite(least * mean_diagonal));
        }
        let axis = ShareAxis::new(rounded_to_singular(least), greatest);
        Ok(Frame { axis, freedom, mean_diagonal, reml, deficit: 0.0 })
    }

    pub(super) fn determinant(
        &mut self,
        steps: usize,
        probes: usize,
    ) -> Result<Arc<EstimatedDeterminant>> {
        let is_wanted = |(taken, known): &&(usize, Arc<EstimatedDeterminant>)| {
            *taken == steps && known.probes.len() == probes
        };
        if let Some((_, known)) = self.determinants.iter().find(is_wanted) {
            return Ok(known.clone());
        }
        self.start_probes(probes)?;
        catch_up(&*self.operator, self.probes[..probes].iter_mut().collect(), steps)?;
        let LanczosSetting { freedom, log_det, mean_eigenvalue, .. } = self.setting;
        let forms = self.probes[..probes].iter().map(|run| run.recurrence().diagonal[0]).collect();
        let determinant = Arc::new(EstimatedDeterminant {
            probes: self
                .operator
                .workers()
                .map(&self.probes[..probes], |run| Measure::of(run, steps, freedom))?,
            average: Average::new(probes, [(forms, mean_eigenvalue)]),
            constant: log_det,
            freedom,
        });
        self.determinants.push((steps, determinant.clone()));
        Ok(determinant)
    }

    pub(super) fn response(&mut self, index: usize, steps: usize) -> Result<Measure> {
        let run = &mut self.traits[index];
        catch_up(&*self.operator, vec![run], steps)?;
        Ok(Measure::of(run, steps, run.squared_length))
    }

    /// About a bound on the error of a trait's deviance after some steps.
    pub(super) fn error_bound(&self, index: usize, steps: usize, share: Share) -> f64 {
        let residual = |run: &Lanczos| {
            let recurrence = run.recurrence().first(steps);
            let found = recurrence
                .descent(share.residual.max(LEAST_RESIDUAL), share.genetic)
                .map(|found| found.1);
            found.unwrap_or(f64::INFINITY)
        };
        let probes = self.probes[..FIRST_PROBES].iter().map(residual).sum::<f64>();
        self.setting.freedom * (residual(&self.traits[index]) + probes / FIRST_PROBES as f64)
    }
}

/// Brings each recurrence to at least `steps`.
fn catch_up(operator: &dyn Operator, mut runs: Vec<&mut Lanczos>, steps: usize) -> Result<()> {
    if steps > MOST_STEPS {
        return Err(unconverged());
    }
    loop {
        runs.retain(|run| run.recurrence().steps() < steps);
        let Some(first) = runs.first() else { return Ok(()) };
        watch::progress("Lanczos steps", first.recurrence().steps() as f64 / steps as f64)?;
        advance(operator, runs.iter_mut().map(|run| &mut **run))?;
    }
}

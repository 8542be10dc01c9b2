//! The recurrences of the probes and of the traits that have the same records: how many probes
//! there are, and how many steps they take.

use super::curve::IterativeTrait;
use super::quadrature::{Determinant, Measure, Quadrature, Region};
use crate::indefinite::{needs_semi_definite, rounding_limit};
use crate::krylov::{advance, more_probes, probe, unconverged, Average, Lanczos, Operator};
use crate::krylov::{FIRST_PROBES, MOST_STEPS};
use crate::one_ratio::axis::{rounded_to_singular, Axis, Share};
use crate::one_ratio::curve::Frame;
use crate::one_ratio::likelihood::OneRatio;
use proflik_model::{watch, Likelihood, Result};
use std::sync::{Arc, Mutex};

/// Up to a deviance of `REACH`, the bound on its error from too few steps is held below
/// `TOLERANCE`. The probes add an error of about 0.3 at an end.
pub const REACH: f64 = 20.0;
pub const TOLERANCE: f64 = 0.01;
/// Convergence is judged at no smaller residual share, which single precision could not resolve.
const LEAST_RESIDUAL: f64 = 1e-5;

/// What the operator does not tell. It is K over its mean diagonal.
#[derive(Clone, Copy)]
pub struct Setting {
    pub freedom: f64,
    pub mean_diagonal: f64,
    pub reml: bool,
    /// What the likelihood's log determinant has beyond the operator's.
    pub log_det: f64,
    /// The mean of the eigenvalues that the probes sample.
    pub mean_eigenvalue: f64,
}

pub struct Runs<'a> {
    operator: Box<dyn Operator + 'a>,
    setting: Setting,
    probes: Vec<Lanczos>,
    traits: Vec<Lanczos>,
    /// Those that serve within `REACH` of every trait's maximum.
    pub(super) steps: usize,
    /// For each number of steps that a trait has asked for.
    determinants: Vec<(usize, Arc<Determinant>)>,
}

impl<'a> Runs<'a> {
    /// `traits` are least-squares residuals. Without a number of `probes`, it takes enough.
    pub fn new(
        operator: Box<dyn Operator + 'a>,
        setting: Setting,
        traits: Vec<Vec<f64>>,
        probes: Option<usize>,
    ) -> Result<Arc<Mutex<Self>>> {
        let traits = traits.into_iter().map(|own| Lanczos::new(own, true)).collect();
        let mut runs =
            Self { operator, setting, probes: vec![], traits, steps: 0, determinants: vec![] };
        // The first probes alone decide the steps, so a given number of probes has one likelihood.
        runs.add_probes(FIRST_PROBES)?;
        let tops = runs.converge()?;
        runs.add_probes(probes.unwrap_or(FIRST_PROBES))?;
        while probes.is_none() {
            let determinant = runs.determinant(runs.steps)?;
            let worst = tops.iter().map(|&top| determinant.error_share(top)).fold(0.0, f64::max);
            let Some(count) = more_probes(runs.probes.len(), worst) else { break };
            runs.add_probes(count)?;
        }
        Ok(Arc::new(Mutex::new(runs)))
    }

    pub fn likelihood(runs: Arc<Mutex<Self>>, index: usize) -> Result<Box<dyn Likelihood + 'a>> {
        Ok(Box::new(OneRatio::new(IterativeTrait::new(runs, index)?)))
    }

    fn add_probes(&mut self, count: usize) -> Result<()> {
        let (operator, reml) = (&*self.operator, self.setting.reml);
        let new = |index| probe(operator, index, reml);
        self.probes.extend(operator.workers().map(self.probes.len()..count, new)?);
        self.determinants.retain(|(_, known)| known.probes.len() == count);
        Ok(())
    }

    /// Gives each trait's maximum.
    fn converge(&mut self) -> Result<Vec<Share>> {
        loop {
            self.steps += (self.steps / 8).max(1);
            let all = self.traits.iter_mut().chain(&mut self.probes);
            catch_up(&*self.operator, all.collect(), self.steps)?;
            self.determinants.clear();
            let (determinant, mut tops) = (self.determinant(self.steps)?, Vec::new());
            let axis = self.frame(&determinant)?.axis;
            for index in 0..self.traits.len() {
                let response = &self.response(index, self.steps)?;
                let Region { top, far, .. } =
                    Quadrature { determinant: &determinant, response }.region(&axis, REACH)?;
                if self.error_bound(index, self.steps, far) > TOLERANCE {
                    break;
                }
                tops.push(top);
            }
            if tops.len() == self.traits.len() {
                return Ok(tops);
            }
        }
    }

    pub(super) fn frame(&self, determinant: &Determinant) -> Result<Frame> {
        let Setting { freedom, mean_diagonal, reml, .. } = self.setting;
        let (least, greatest) = determinant.range();
        if least < rounding_limit(self.operator.size()) {
            return Err(needs_semi_definite(least * mean_diagonal));
        }
        let axis = Axis::new(rounded_to_singular(least), greatest);
        Ok(Frame { axis, freedom, mean_diagonal, reml, deficit: 0.0 })
    }

    pub(super) fn determinant(&mut self, steps: usize) -> Result<Arc<Determinant>> {
        if let Some((_, known)) = self.determinants.iter().find(|own| own.0 == steps) {
            return Ok(known.clone());
        }
        catch_up(&*self.operator, self.probes.iter_mut().collect(), steps)?;
        let Setting { freedom, log_det, mean_eigenvalue, .. } = self.setting;
        let forms = self.probes.iter().map(|run| run.recurrence().diagonal[0]).collect();
        let determinant = Arc::new(Determinant {
            probes: self
                .operator
                .workers()
                .map(&self.probes, |run| Measure::of(run, steps, freedom))?,
            average: Average::new(self.probes.len(), [(forms, mean_eigenvalue)]),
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
            let found =
                recurrence.squared_residual(share.residual.max(LEAST_RESIDUAL), share.genetic);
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

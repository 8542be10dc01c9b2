//! The log-likelihood at some parameters, followed by any margins with their covariance.

use super::evaluator::LatentEvaluator;
use super::scaled::Scaled;
use super::Latent;
use proflik_model::Result;
use std::collections::HashMap;

/// How far the sites may still move at a node of the grid or the surrogate, and at a point where
/// the profiler takes differences of its own.
pub const NODE_TOLERANCE: f64 = 1e-5;
const POINT_TOLERANCE: f64 = 1e-9;

/// The parameters leave out the margins.
pub struct Points<'m, 'a> {
    evaluator: LatentEvaluator<'m, 'a>,
    /// With no coefficient held. Under REML it gives the integral over the coefficients.
    freed: Option<LatentEvaluator<'m, 'a>>,
    /// By the parameters and the tolerance, and the integrals by the variances.
    known: HashMap<Vec<u64>, Vec<f64>>,
    integrals: HashMap<Vec<u64>, f64>,
}

fn key(x: &[f64], tolerance: f64) -> Vec<u64> {
    x.iter().chain([&tolerance]).map(|value| value.to_bits()).collect()
}

impl<'m, 'a> Points<'m, 'a> {
    pub fn new(model: &'m Latent<'a>) -> Self {
        Self {
            evaluator: LatentEvaluator::new(model, &model.design),
            freed: model.freed.as_ref().map(|design| LatentEvaluator::new(model, design)),
            known: HashMap::new(),
            integrals: HashMap::new(),
        }
    }

    pub fn node(&mut self, x: &[f64]) -> Result<Vec<f64>> {
        self.at(x, NODE_TOLERANCE)
    }

    pub fn point(&mut self, x: &[f64]) -> Result<Vec<f64>> {
        self.at(x, POINT_TOLERANCE)
    }

    fn at(&mut self, x: &[f64], tolerance: f64) -> Result<Vec<f64>> {
        let key = key(x, tolerance);
        if !self.known.contains_key(&key) {
            let found = self.compute(x, tolerance)?;
            self.known.insert(key.clone(), found);
        }
        Ok(self.known[&key].clone())
    }

    fn compute(&mut self, x: &[f64], tolerance: f64) -> Result<Vec<f64>> {
        let model = self.evaluator.model;
        let Some(point) = Scaled::new(model, x) else { return Ok(vec![f64::NEG_INFINITY]) };
        let Some(found) = self.evaluator.evaluate(&point, tolerance)? else {
            return Ok(vec![f64::NAN]);
        };
        let mut integral = found.integral;
        if let Some(freed) = self.freed.as_mut().filter(|_| model.prior.is_some()) {
            let key = key(&x[..model.parameters.count()], tolerance);
            if !self.integrals.contains_key(&key) {
                let found = freed.evaluate(&Scaled { held: Vec::new(), ..point }, tolerance)?;
                self.integrals.insert(key.clone(), found.map_or(f64::NAN, |found| found.integral));
            }
            integral = self.integrals[&key];
        }
        Ok([found.loglik + integral].into_iter().chain(found.margins.flattened()).collect())
    }

    /// The values of the coefficients that are parameters, had they been fitted at some variances.
    pub fn fitted(&mut self, variances: &[f64]) -> Result<Vec<f64>> {
        self.freed
            .as_mut()
            .map_or(Ok(Vec::new()), |freed| freed.model.fitted_parameters(freed, variances))
    }

    pub fn sweeps(&self) -> usize {
        self.freed
            .iter()
            .chain([&self.evaluator])
            .map(|evaluator| evaluator.propagation.sweeps)
            .sum()
    }
}

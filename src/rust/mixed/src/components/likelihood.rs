//! The profiler's view of a model with several components.

use super::escapes::Face;
use super::evaluation::Evaluation;
use super::evaluator::Evaluator;
use super::parameters::{curvature, from_point, jacobian, to_point};
use super::spike::Spike;
use super::starts;
use crate::algebra::{cross_product, dot};
use faer::Par;
use proflik_model::{Bounds, Caveat, Derivatives, Likelihood, Result};
use std::f64::consts::TAU;

pub struct Gaussian<'a> {
    pub(super) evaluator: Evaluator<'a>,
    pub(super) faces: Vec<Face>,
    /// The stationary points met so far, for two traits.
    pub(super) visited: Vec<Vec<f64>>,
    bounds: Bounds,
    spike: Option<Spike>,
}

impl<'a> Gaussian<'a> {
    pub fn new(mut evaluator: Evaluator<'a>, bounds: Bounds) -> Result<Self> {
        let spike = Spike::find(&mut evaluator)?;
        Ok(Self { evaluator, faces: Vec::new(), visited: Vec::new(), bounds, spike })
    }

    fn traits(&self) -> usize {
        self.evaluator.layout().traits()
    }

    /// The point at which to evaluate in place of one within the spike.
    fn beside_spike(&self, point: &[f64]) -> Option<Vec<f64>> {
        self.spike.as_ref()?.nearest_regular(&self.evaluator, point)
    }

    pub(super) fn evaluate(&mut self, x: &[f64], with_slopes: bool) -> Result<Option<Evaluation>> {
        let point = to_point(x, self.traits());
        let found =
            self.evaluator.evaluate(&self.beside_spike(&point).unwrap_or(point), with_slopes)?;
        Ok(found.filter(|evaluation| !evaluation.rough))
    }

    fn parameters(&self, point: &[f64]) -> Vec<f64> {
        let mut x = from_point(point, self.traits());
        self.bounds.clamp(&mut x);
        x
    }
}

impl Likelihood for Gaussian<'_> {
    fn bounds(&self) -> &Bounds {
        &self.bounds
    }

    fn may_level_off(&self) -> bool {
        false
    }

    fn start(&mut self) -> Result<Vec<f64>> {
        let point = starts::first(&mut self.evaluator)?;
        Ok(self.parameters(&point))
    }

    fn other_starts(&mut self) -> Result<Option<Vec<Vec<f64>>>> {
        Ok(Some(starts::others(&self.evaluator).iter().map(|p| self.parameters(p)).collect()))
    }

    fn escapes(&mut self, x: &[f64]) -> Result<Vec<Vec<f64>>> {
        match self.traits() {
            1 => Ok(Vec::new()),
            _ => self.find_escapes(x),
        }
    }

    fn value(&mut self, x: &[f64]) -> Result<f64> {
        let constant = self.evaluator.layout().freedom() * TAU.ln();
        let value = |own: Evaluation| -0.5 * (constant + own.log_det + own.quadratic);
        Ok(self.evaluate(x, false)?.map_or(f64::NEG_INFINITY, value))
    }

    fn derivatives(&self) -> Derivatives {
        Derivatives::GradientAndInformation
    }

    fn gradient(&mut self, x: &[f64], gradient: &mut [f64]) -> Result<()> {
        gradient.fill(f64::NAN);
        if self.beside_spike(&to_point(x, self.traits())).is_some() {
            return Ok(());
        }
        if let Some(evaluation) = self.evaluate(x, true)? {
            let (score, jacobian) = (evaluation.score(), jacobian(x, self.traits()));
            for (j, entry) in gradient.iter_mut().enumerate() {
                *entry = dot(jacobian.col_as_slice(j), &score);
            }
        }
        Ok(())
    }

    fn information(&mut self, x: &[f64], information: &mut [f64]) -> Result<()> {
        let Some(evaluation) = self.evaluate(x, true)? else { return Ok(()) };
        let jacobian = jacobian(x, self.traits());
        let half =
            cross_product(evaluation.slopes().products.as_ref(), jacobian.as_ref(), Par::Seq);
        let average = 0.5 * cross_product(jacobian.as_ref(), half.as_ref(), Par::Seq);
        let total = average - curvature(x, self.traits(), &evaluation.score());
        for (j, column) in information.chunks_mut(x.len()).enumerate() {
            column.copy_from_slice(total.col_as_slice(j));
        }
        Ok(())
    }

    fn evaluations(&self) -> usize {
        self.evaluator.factorisations
    }

    fn caveats(&self) -> Vec<Caveat> {
        self.spike.iter().map(Spike::caveat).collect()
    }
}

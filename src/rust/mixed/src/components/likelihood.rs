//! The profiler's view of a mixed model.

use super::block::Block;
use super::escapes::Escapes;
use super::evaluation::Evaluation;
use super::evaluator::Evaluator;
use super::parameters::Parameters;
use super::small::{pairs, Small};
use super::spike::Spike;
use super::starts;
use super::surrogate::Surrogate;
use crate::indefinite;
use nalgebra::DVector;
use proflik_model::{Bounds, Caveat, Derivatives, Likelihood, Result};
use std::f64::consts::TAU;

/// A correlation with less information than this moves the likelihood by next to nothing.
const WITHOUT_EFFECT: f64 = 1e-4;

pub struct Gaussian<'a> {
    pub(super) evaluator: Evaluator<'a>,
    pub(super) escapes: Escapes,
    bounds: Bounds,
    spike: Option<Spike>,
    surrogate: Option<Surrogate>,
}

impl<'a> Gaussian<'a> {
    pub fn new(mut evaluator: Evaluator<'a>, bounds: Bounds) -> Result<Self> {
        let spike = Spike::find(&mut evaluator, &bounds)?;
        let surrogate = Surrogate::new(&evaluator);
        Ok(Self { evaluator, escapes: Escapes::default(), bounds, spike, surrogate })
    }

    pub(super) fn parameters(&self) -> &Parameters {
        &self.evaluator.prepared.parameters
    }

    /// The point at which to evaluate in place of one within the spike.
    fn beside_spike(&self, point: &[f64]) -> Option<Vec<f64>> {
        self.spike.as_ref()?.nearest_regular(&self.evaluator, point)
    }

    /// Its slopes are along the point's entries, and then any fixed effects.
    pub(super) fn evaluate(&mut self, x: &[f64], with_slopes: bool) -> Result<Option<Evaluation>> {
        let point = self.parameters().to_point(x);
        let point = self.beside_spike(&point).unwrap_or(point);
        let found = match &mut self.surrogate {
            Some(surrogate) => surrogate.evaluate(&mut self.evaluator, &point, with_slopes)?,
            None => self.evaluator.evaluate(&point, with_slopes)?,
        };
        Ok(found.filter(|own| !own.rough).and_then(|own| own.holding(&x[point.len()..])))
    }

    /// The parameters at a point, with the fixed effects of `x`.
    pub(super) fn moved_to(&self, point: &[f64], x: &[f64]) -> Vec<f64> {
        let mut moved = [&self.parameters().at_point(point), &x[point.len()..]].concat();
        self.bounds.clamp(&mut moved);
        moved
    }

    /// The parameters at a point, with the fixed effects fitted.
    fn fitted_at(&mut self, point: &[f64]) -> Result<Vec<f64>> {
        let mut x = self.moved_to(point, &vec![0.0; self.bounds.dimension()]);
        if x.len() > point.len() {
            if let Some(fit) = self.evaluate(&x, true)? {
                x[point.len()..].copy_from_slice(fit.coefficients.estimates.as_slice());
            }
        }
        Ok(x)
    }

    fn jacobian(&self, x: &[f64]) -> Small {
        let (mut all, own) = (Small::identity(x.len(), x.len()), self.parameters().jacobian(x));
        all.view_mut((0, 0), own.shape()).copy_from(&own);
        all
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
        let point = starts::first(&mut self.evaluator, &self.bounds)?;
        self.fitted_at(&point)
    }

    fn other_starts(&mut self) -> Result<Option<Vec<Vec<f64>>>> {
        let points = starts::others(&self.evaluator);
        points.iter().map(|point| self.fitted_at(point)).collect::<Result<_>>().map(Some)
    }

    fn escapes(&mut self, x: &[f64]) -> Result<Vec<Vec<f64>>> {
        match self.parameters().are_variances() {
            true => Ok(Vec::new()),
            false => self.find_escapes(x),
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
        if self.beside_spike(&self.parameters().to_point(x)).is_some() {
            return Ok(());
        }
        if let Some(evaluation) = self.evaluate(x, true)? {
            let score = DVector::from_vec(evaluation.score());
            gradient.copy_from_slice(self.jacobian(x).tr_mul(&score).as_slice());
        }
        Ok(())
    }

    fn information(&mut self, x: &[f64], information: &mut [f64]) -> Result<()> {
        let Some(evaluation) = self.evaluate(x, true)? else { return Ok(()) };
        let jacobian = self.jacobian(x);
        let mut curvature = self.parameters().curvature(x, &evaluation.score());
        let average = jacobian.tr_mul(&(&evaluation.slopes().products * &jacobian)) * 0.5;
        // A correlation without effect still bends other slopes. That saddle is left to the escapes,
        // since no curvature of its own could make it convex.
        for i in self.parameters().correlations().filter(|&i| average[(i, i)] < WITHOUT_EFFECT) {
            let own = curvature[(i, i)];
            curvature.row_mut(i).fill(0.0);
            curvature.column_mut(i).fill(0.0);
            curvature[(i, i)] = own;
        }
        information.copy_from_slice((average - curvature.resize(x.len(), x.len(), 0.0)).as_slice());
        Ok(())
    }

    fn evaluations(&self) -> usize {
        self.evaluator.factorisations
    }

    fn settle(&mut self) -> bool {
        self.surrogate.as_mut().is_some_and(|own| std::mem::take(&mut own.has_changed))
    }

    fn probe_errors(&self, x: &[f64]) -> Vec<f64> {
        let Evaluator { prepared, response, solver, .. } = &self.evaluator;
        let unit = |block: &Block, a: usize| {
            let own = block.coefficient(a).0;
            block.weight(a) / response.total[(own, own)]
        };
        let weights = prepared.blocks.iter().flat_map(|block| {
            pairs(block.size()).map(move |(a, b)| (unit(block, a) * unit(block, b)).sqrt())
        });
        solver.probe_errors(&self.parameters().to_point(x), &Vec::from_iter(weights))
    }

    fn caveats(&self) -> Vec<Caveat> {
        let spike = self.spike.iter().map(Spike::caveat);
        spike.chain(indefinite::caveat(self.evaluator.prepared.plan.deficit())).collect()
    }
}

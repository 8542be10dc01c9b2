//! Where the reduced model has its centre.
//!
//! Far from its centre the model is too hopeful to be maximised. So the centre first takes steps of
//! Fisher's scoring from the residual alone, of which the first is Haseman and Elston's regression
//! and needs no solves. Then it moves to the model's maximum, until that is near.

use super::evaluator::Evaluator;
use crate::algebra::small::{map_eigenvalues, scaled};
use crate::spec::block::{raise_residual, total_of};
use proflik_model::{Bounds, Result};

/// Scoring goes on while its step, in standard errors and squared, is over this for each observation.
/// V then changes by about a seventh.
const FAR: f64 = 0.01;
/// The centre may lie as far from the maximum as the root of the first of these, in standard errors,
/// with the second added for each entry. Further off, the checks cost more than a move.
const NEAR: (f64, f64) = (3.0, 0.5);
/// Any centre gives a right answer, so a maximum that keeps moving is not followed for ever.
const MOST_MOVES: usize = 4;
/// A move leaves the residual at least the first of these shares of what it was, since a distant
/// maximum is uncertain. It always keeps the second share of the records' variance, since the steps
/// of a run grow as it vanishes.
const LEAST_RESIDUAL: (f64, f64) = (0.25, 0.01);

pub struct Centre {
    /// The covariances' parameters.
    pub x: Vec<f64>,
    /// 0 once it is fixed.
    moves_left: usize,
}

impl Centre {
    /// A `known` centre stays.
    pub fn open(
        evaluator: &mut Evaluator,
        bounds: &Bounds,
        known: Option<&[f64]>,
        probes: usize,
    ) -> Result<Self> {
        let Evaluator { prepared, response, .. } = &*evaluator;
        let (blocks, parameters) = (prepared.blocks.iter(), &prepared.parameters);
        let alone =
            blocks.map(|block| block.contributing(&response.total) * f64::from(block.is_residual));
        let alone = parameters.at_point(&parameters.point_of(&Vec::from_iter(alone), None));
        let (x, moves_left) = known.map_or((alone, MOST_MOVES), |x| (x.to_vec(), 0));
        let mut centre = Self { x: Vec::new(), moves_left };
        centre.move_to(evaluator, x, probes)?;
        for step in 0..moves_left {
            let Some(scored) = evaluator.reduced()?.scored() else { break };
            let mut x = centre.within_reach(evaluator, &semi_definite(evaluator, &scored));
            bounds.clamp(&mut x);
            let far = if step == 0 { 0.0 } else { FAR * evaluator.layout().freedom() };
            if !is_remote(evaluator, &x, far)? {
                break;
            }
            centre.move_to(evaluator, x, probes)?;
        }
        Ok(centre)
    }

    /// Is told where a fit ended. Tells whether it has moved there.
    pub fn follow(&mut self, evaluator: &mut Evaluator, top: &[f64]) -> Result<bool> {
        if self.moves_left > 0 {
            let x = self.within_reach(evaluator, top);
            if is_remote(evaluator, &x, 0.0)? {
                let probes = evaluator.reduced()?.probes();
                self.move_to(evaluator, x, probes)?;
                self.moves_left -= 1;
                return Ok(true);
            }
        }
        self.moves_left = 0;
        Ok(false)
    }

    fn move_to(&mut self, evaluator: &mut Evaluator, x: Vec<f64>, probes: usize) -> Result<()> {
        let point = definite_point(evaluator, &x);
        evaluator.reduced()?.centre_on(point, probes)?;
        self.x = x;
        Ok(())
    }

    /// The parameters at a point, with as much residual as one move leaves.
    fn within_reach(&self, evaluator: &Evaluator, point: &[f64]) -> Vec<f64> {
        let (blocks, parameters) = (&evaluator.prepared.blocks, &evaluator.prepared.parameters);
        let earlier = parameters.covariances(&definite_point(evaluator, &self.x));
        let (mut covariances, traits) =
            (parameters.covariances(point), evaluator.layout().traits());
        for k in 0..blocks.len() {
            let floor = total_of(blocks, &earlier, traits, |j| j == k) * LEAST_RESIDUAL.0;
            raise_residual(blocks, &mut covariances, &(&floor * 0.0), &floor, |j| j == k);
        }
        parameters.at_point(&parameters.point_of(&covariances, Some(point)))
    }
}

/// Whether a centre at `x` would be neither near the present one nor within this squared distance.
fn is_remote(evaluator: &mut Evaluator, x: &[f64], least: f64) -> Result<bool> {
    let point = definite_point(evaluator, x);
    Ok(evaluator.reduced()?.remoteness(&point) > least.max(NEAR.0 + NEAR.1 * point.len() as f64))
}

/// The point of some parameters, with as much residual as any centre needs.
fn definite_point(evaluator: &Evaluator, x: &[f64]) -> Vec<f64> {
    let (blocks, parameters) = (&evaluator.prepared.blocks, &evaluator.prepared.parameters);
    let mut covariances = parameters.covariances(&parameters.to_point(x));
    let floor = &evaluator.response.total * LEAST_RESIDUAL.1;
    raise_residual(blocks, &mut covariances, &(&floor * 0.0), &floor, |_| true);
    parameters.point_of(&covariances, None)
}

/// A point without the negative eigenvalues of its covariances, in the units of the traits.
fn semi_definite(evaluator: &Evaluator, point: &[f64]) -> Vec<f64> {
    let (blocks, parameters) = (&evaluator.prepared.blocks, &evaluator.prepared.parameters);
    let mut covariances = parameters.covariances(point);
    for (block, covariance) in blocks.iter().zip(&mut covariances) {
        let units = block.contributing(&evaluator.response.total).diagonal().map(f64::sqrt);
        let relative = scaled(covariance, &units.map(f64::recip));
        *covariance = scaled(&map_eigenvalues(&relative, |value| value.max(0.0)), &units);
    }
    parameters.point_of(&covariances, None)
}

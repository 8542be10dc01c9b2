//! Higher points that no slope leads to, where a covariance matrix is singular.
//!
//! Where a standard deviation is 0 its correlations have no effect, and nor have some partial
//! correlations where another is ±1. So such a point can look like a maximum and be none. And the
//! best point with a standard deviation of 0 is a floor under the profile of its correlations.

use super::faces::{Deviation, Face};
use super::singular::{
    departures, parameter_units, structures_neighbours, OfCovariances, VANISHED, WORTHWHILE,
};
use super::{Parameters, Placed, Role};
use proflik_model::Result;

/// What the search has kept from earlier points.
#[derive(Default)]
pub struct Escapes {
    faces: Option<Vec<Face>>,
    /// The stationary points met so far.
    visited: Vec<Vec<f64>>,
}

impl Escapes {
    /// What `Likelihood::escapes` should give. `kept` finds the search within the model.
    pub fn find<M: OfCovariances>(
        model: &mut M,
        kept: fn(&mut M) -> &mut Self,
        x: &[f64],
    ) -> Result<Vec<Vec<f64>>> {
        if model.parameters().are_variances() {
            return Ok(Vec::new());
        }
        let mut escapes = std::mem::take(kept(model));
        let found = escapes.search(model, x);
        *kept(model) = escapes;
        found
    }

    fn search(&mut self, model: &mut dyn OfCovariances, x: &[f64]) -> Result<Vec<Vec<f64>>> {
        let (value, mut escapes) = (model.value(x)?, departures(model, x)?);
        for neighbour in structures_neighbours(model, x) {
            escapes.extend((model.value(&neighbour)? > value + WORTHWHILE).then_some(neighbour));
        }
        if self.faces.is_none() {
            let faces = free_deviations(model).into_iter().map(|at| Face::new(model, at, x));
            self.faces = Some(faces.collect::<Result<_>>()?);
        }
        for face in self.faces.iter_mut().flatten() {
            if let Some(best) = face.above(model, value)? {
                escapes.push(with_correlations(model.parameters(), &best, x, face.deviation));
            }
        }
        escapes.extend(self.off_faces(model, x));
        self.visited.push(x.to_vec());
        Ok(escapes)
    }

    /// A fit that has fallen on a face can be a true local maximum there. So it is compared with
    /// the earlier fit off that face whose correlations are nearest.
    fn off_faces(&self, model: &dyn OfCovariances, x: &[f64]) -> Vec<Vec<f64>> {
        let (units, parameters) = (parameter_units(model), model.parameters());
        let vanished = |x: &[f64], at: Deviation| x[at.index] < VANISHED * units[at.index];
        let nearest = |at: Deviation| {
            let interior = self.visited.iter().filter(|other| !vanished(other, at));
            let gap = |other: &Vec<f64>| -> f64 {
                correlations(&parameters.blocks[at.block]).map(|i| (other[i] - x[i]).abs()).sum()
            };
            let other = interior.min_by(|a, b| gap(a).total_cmp(&gap(b)))?;
            Some(with_correlations(parameters, other, x, at))
        };
        free_deviations(model)
            .into_iter()
            .filter(|&at| vanished(x, at))
            .filter_map(nearest)
            .collect()
    }
}

fn free_deviations(model: &dyn OfCovariances) -> Vec<Deviation> {
    let mut found = Vec::new();
    for (block, placed) in
        model.parameters().blocks.iter().enumerate().filter(|(_, b)| b.is_in_entries())
    {
        for (index, role) in placed.roles().filter(|&(index, _)| !model.bounds().is_fixed(index)) {
            if let Role::Deviation(row) = role {
                found.push(Deviation { block, row, index });
            }
        }
    }
    found
}

fn correlations(block: &Placed) -> impl Iterator<Item = usize> + '_ {
    block
        .roles()
        .filter(|(_, role)| matches!(role, Role::Angle | Role::Correlation))
        .map(|(i, _)| i)
}

/// `x` with one row's correlations taken from `other`.
fn with_correlations(parameters: &Parameters, x: &[f64], other: &[f64], at: Deviation) -> Vec<f64> {
    let block = &parameters.blocks[at.block];
    let [kept, taken] = [x, other].map(|x| {
        let mut standardised = vec![1.0; x.len()];
        correlations(block).for_each(|i| standardised[i] = x[i]);
        block.covariance(&standardised)
    });
    let is_taken = |a: usize, b: usize| a == at.row || b == at.row;
    let mixed = kept.map_with_location(|a, b, r| if is_taken(a, b) { taken[(a, b)] } else { r });
    let (mixed, mut x) = (block.moved_to(&mixed, x), x.to_vec());
    correlations(block).for_each(|i| x[i] = mixed[i]);
    x
}

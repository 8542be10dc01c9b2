//! Higher points that no slope leads to, where a covariance matrix is singular.
//!
//! Where a standard deviation is 0 its correlations have no effect, and nor have some partial
//! correlations where another is ±1. So such a point can look like a maximum and be none. And the
//! best point with a standard deviation of 0 is a floor under the profile of its correlations.

use super::faces::Face;
use super::{Parameters, Placed, Role};
use crate::algebra::dot;
use crate::algebra::small::{entries, map_eigenvalues, pairs, scaled, slope_matrix, Small};
use nalgebra::DVector;
use proflik_model::{Likelihood, Result};

/// A standard deviation below this share of its unit is as good as 0, as is such a cosine.
const VANISHED: f64 = 1e-3;
/// A neighbour has this standard deviation in place of such a one: beyond doubt not 0, yet close.
const NEIGHBOURING: f64 = 3e-3;
/// The least gain in log-likelihood that is worth a step.
pub(super) const WORTHWHILE: f64 = 1e-8;
/// Steps away from a singular matrix are tried at this many lengths, each this share of the last.
const LENGTHS: (i32, f64) = (32, 0.7);
/// Where each length must be evaluated, only one in this many is.
const EVALUATED_ONE_IN: usize = 3;
/// The variance, in units, that is added to measure a slope. A likelihood that is found by iteration
/// then still gives three digits of it.
const ADDED_VARIANCE: f64 = 1e-5;

/// The log-likelihood's derivatives along the entries of one block.
pub struct EntrySlopes {
    pub score: Vec<f64>,
    pub information: Option<Small>,
}

/// A likelihood whose first parameters are those of covariance matrices.
pub trait OfCovariances: Likelihood {
    fn parameters(&self) -> &Parameters;

    /// For each row of a block, a standard deviation that would matter much.
    fn units(&self, block: usize) -> Vec<f64>;

    /// What the search has kept from earlier points.
    fn escapes_mut(&mut self) -> &mut Escapes;

    /// `None` where the likelihood is not defined.
    fn entry_slopes(&mut self, x: &[f64], block: usize) -> Result<Option<EntrySlopes>> {
        let (placed, units) =
            (self.parameters().blocks[block].clone(), DVector::from(self.units(block)));
        let (covariance, value, mut gains) = (placed.covariance(x), self.value(x)?, Vec::new());
        // Only a step that keeps the matrix semi-definite can be taken from a singular one.
        for (a, b) in pairs(placed.rows()) {
            let direction =
                units.map_with_location(|i, _, unit| unit * f64::from(i == a || i == b));
            let grown = &covariance + &direction * direction.transpose() * ADDED_VARIANCE;
            gains.push((self.value(&placed.moved_to(&grown, x))? - value) / ADDED_VARIANCE);
        }
        let slope = |((a, b), gain): ((usize, usize), &f64)| {
            (if a == b { *gain } else { gain - gains[a] - gains[b] }) / (units[a] * units[b])
        };
        let score = Vec::from_iter(pairs(placed.rows()).zip(&gains).map(slope));
        Ok(score
            .iter()
            .all(|slope| slope.is_finite())
            .then_some(EntrySlopes { score, information: None }))
    }

    /// A start for the fit without one row of a block: `x`, with that variance given to another.
    fn compensated(&self, x: &[f64], _block: usize, _row: usize) -> Vec<f64> {
        x.to_vec()
    }

    /// What `Likelihood::neighbours` should give: each row that has vanished, as a small multiple of
    /// each other row and of its negative.
    fn singular_neighbours(&self, x: &[f64]) -> Vec<Vec<f64>> {
        let mut neighbours = Vec::new();
        for (index, block) in
            self.parameters().blocks.iter().enumerate().filter(|(_, block)| block.rows() > 1)
        {
            let (covariance, units) = (block.covariance(x), self.units(index));
            let has_vanished =
                |&row: &usize| covariance[(row, row)] < (VANISHED * units[row]).powi(2);
            for row in (0..block.rows()).filter(has_vanished) {
                let others = (0..block.rows()).filter(|&other| other != row);
                for (other, sign) in others.flat_map(|other| [(other, -1.0), (other, 1.0)]) {
                    let (mut grown, mut map) =
                        (covariance.clone(), Small::identity(block.rows(), block.rows()));
                    grown[(other, other)] =
                        grown[(other, other)].max((NEIGHBOURING * units[other]).powi(2));
                    map[(row, row)] = 0.0;
                    map[(row, other)] =
                        sign * NEIGHBOURING * units[row] / grown[(other, other)].sqrt();
                    neighbours.push(block.moved_to(&(&map * grown * map.transpose()), x));
                }
            }
        }
        neighbours
    }

    /// What `Likelihood::escapes` should give.
    fn find_escapes(&mut self, x: &[f64]) -> Result<Vec<Vec<f64>>>
    where
        Self: Sized,
    {
        if self.parameters().are_variances() {
            return Ok(Vec::new());
        }
        let mut search = std::mem::take(self.escapes_mut());
        let found = search.find(self, x);
        *self.escapes_mut() = search;
        found
    }
}

#[derive(Default)]
pub struct Escapes {
    faces: Option<Vec<Face>>,
    /// The stationary points met so far.
    visited: Vec<Vec<f64>>,
}

/// The standard deviation of one row of a block, and its position among the parameters.
#[derive(Clone, Copy)]
pub(super) struct Deviation {
    pub block: usize,
    pub row: usize,
    pub index: usize,
}

impl Escapes {
    fn find(&mut self, model: &mut dyn OfCovariances, x: &[f64]) -> Result<Vec<Vec<f64>>> {
        let (value, mut escapes) = (model.value(x)?, departures(model, x)?);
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
    for (block, placed) in model.parameters().blocks.iter().enumerate() {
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

/// A change in each parameter that would matter much. The other parameters have no such limit.
pub(super) fn parameter_units(model: &dyn OfCovariances) -> Vec<f64> {
    let mut all = Vec::new();
    for (block, placed) in model.parameters().blocks.iter().enumerate() {
        let units = model.units(block);
        all.extend(placed.roles().map(|(_, role)| match role {
            Role::Variance(row) => units[row].powi(2),
            Role::Deviation(row) => units[row],
            Role::Angle | Role::Correlation => 1.0,
        }));
    }
    all.resize(model.bounds().dimension(), f64::INFINITY);
    all
}

fn lengths() -> impl Iterator<Item = f64> {
    (0..LENGTHS.0).map(|k| LENGTHS.1.powi(k))
}

/// Steps away from a matrix whose parameters have lost some effect, which the expansion in the
/// covariances favours: with the correlations as they are, and as the score would have them.
pub(super) fn departures(model: &mut dyn OfCovariances, x: &[f64]) -> Result<Vec<Vec<f64>>> {
    let (units, mut departures) = (parameter_units(model), Vec::new());
    for (block, placed) in model.parameters().blocks.clone().iter().enumerate() {
        let inward = |(i, role)| match role {
            _ if model.bounds().is_fixed(i) => None,
            Role::Deviation(_) if x[i] < VANISHED * units[i] => Some((i, units[i])),
            Role::Angle if x[i].cos() < VANISHED => Some((i, -x[i].signum())),
            _ => None,
        };
        let vanished: Vec<(usize, f64)> = placed.roles().filter_map(inward).collect();
        if vanished.is_empty() {
            continue;
        }
        let Some(slopes) = model.entry_slopes(x, block)? else { break };
        let raised = |chosen: &[(usize, f64)], length: f64| {
            let mut moved = x.to_vec();
            chosen.iter().for_each(|&(i, inward)| moved[i] += length * inward);
            moved
        };
        let choices = vanished.chunks(1).chain([&vanished[..]]);
        let mut ways = vec![Vec::from_iter(
            choices.flat_map(|chosen| lengths().map(move |t| raised(chosen, t))),
        )];
        ways.extend(along_score(model, block, x, &slopes.score));
        for tries in ways {
            departures.extend(best_of(model, placed, x, &slopes, tries)?);
        }
    }
    Ok(departures)
}

/// Points at each length in two directions: the score's part that turns the matrix's null space, and
/// its part within that space.
fn along_score(
    model: &dyn OfCovariances,
    block: usize,
    x: &[f64],
    score: &[f64],
) -> [Vec<Vec<f64>>; 2] {
    let (placed, units) = (&model.parameters().blocks[block], DVector::from(model.units(block)));
    let covariance = scaled(&placed.covariance(x), &units.map(f64::recip));
    let slope = scaled(&slope_matrix(placed.rows(), score), &units);
    let null = map_eigenvalues(&covariance, |value| f64::from(value < VANISHED.powi(2)));
    let within = &null * &slope * &null;
    [&null * &slope + &slope * &null - &within, within].map(|direction| {
        let toward = |length: f64| {
            let moved = &covariance + &direction * (length.powi(2) / direction.amax());
            let moved = scaled(&map_eigenvalues(&moved, |value| value.max(0.0)), &units);
            let mut moved = placed.moved_to(&moved, x);
            model.bounds().clamp(&mut moved);
            moved
        };
        lengths().filter(|_| direction.amax() > 0.0).map(toward).collect()
    })
}

/// The try that the expansion favours, or without an information the first that proves higher.
fn best_of(
    model: &mut dyn OfCovariances,
    block: &Placed,
    x: &[f64],
    slopes: &EntrySlopes,
    tries: Vec<Vec<f64>>,
) -> Result<Option<Vec<f64>>> {
    let from = block.covariance(x);
    let gain = |to: &[f64]| {
        let step = DVector::from_vec(entries(&(block.covariance(to) - &from)).collect());
        // Twice the information keeps the step short of where the expansion fails.
        let bend = slopes.information.as_ref().map_or(0.0, |all| step.dot(&(all * &step)));
        dot(&slopes.score, step.as_slice()) - bend
    };
    let promising =
        tries.into_iter().map(|to| (gain(&to), to)).filter(|(gain, _)| *gain > WORTHWHILE);
    if slopes.information.is_some() {
        return Ok(promising.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, to)| to));
    }
    let enough = model.value(x)? + WORTHWHILE;
    for (_, to) in promising.step_by(EVALUATED_ONE_IN) {
        if model.value(&to)? > enough {
            return Ok(Some(to));
        }
    }
    Ok(None)
}

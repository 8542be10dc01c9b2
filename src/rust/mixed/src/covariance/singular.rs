//! A likelihood of covariance matrices, and the steps that lead away from a singular one.

use super::{Parameters, Placed, Role};
use crate::algebra::dot;
use crate::algebra::small::{entries, map_eigenvalues, pairs, scaled, slope_matrix, Small};
use nalgebra::DVector;
use proflik_model::{Likelihood, Result};

/// A standard deviation below this share of its unit is as good as 0, as is such a cosine.
pub(super) const VANISHED: f64 = 1e-3;
/// A neighbour has this standard deviation in place of such a one: beyond doubt not 0, yet close.
pub(super) const NEIGHBOURING: f64 = 3e-3;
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

    /// `None` where the likelihood is not defined.
    fn entry_slopes(&mut self, x: &[f64], block: usize) -> Result<Option<EntrySlopes>> {
        let (placed, units) =
            (self.parameters().blocks[block].clone(), DVector::from(self.units(block)));
        let covariance = placed.covariance(x);
        let score = score_by_growth(self, x, &units, |added| {
            placed.moved_to(&(&covariance + added * added.transpose()), x)
        })?;
        Ok(score.map(|score| EntrySlopes { score, information: None }))
    }

    /// A start for the fit without one row of a block: `x`, with that variance given to another.
    fn compensated(&self, x: &[f64], _block: usize, _row: usize) -> Vec<f64> {
        x.to_vec()
    }

    /// `x` with each field in turn at a long reach. It is then nearly a constant, and may have a much
    /// greater variance, if a nugget takes over the differences between neighbours.
    fn with_long_reaches(&self, x: &[f64]) -> Vec<Vec<f64>> {
        let (parameters, point) = (self.parameters(), self.parameters().to_point(x));
        let reaching = |block: &Placed| {
            let variants = block.structure.variants(&point[block.entries.clone()]);
            let mut moved = with_part(parameters, block, x, variants.first()?);
            self.bounds().clamp(&mut moved);
            Some(moved)
        };
        let fields = parameters.blocks.iter().filter(|b| b.structure.kernel_parameters() > 0);
        fields.filter_map(reaching).collect()
    }

    /// What `Likelihood::neighbours` should give: each row that has vanished, as a small multiple of
    /// each other row and of its negative. Likewise each correlation of ±1 a little short of that,
    /// with each later one that it left open at 1 and at -1.
    fn singular_neighbours(&self, x: &[f64]) -> Vec<Vec<f64>> {
        let mut neighbours = structures_neighbours(self, x);
        let blocks = self.parameters().blocks.iter().enumerate();
        for (index, block) in blocks.filter(|(_, block)| block.rows() > 1 && block.is_in_entries())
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
            let correlations = Vec::from_iter(block.roles().filter(|&(i, role)| {
                matches!(role, Role::Angle | Role::Correlation) && !self.bounds().is_fixed(i)
            }));
            for (k, &(angle, role)) in correlations.iter().enumerate() {
                let is_perfect = role == Role::Angle && x[angle].cos() < VANISHED;
                for &(later, _) in correlations[k + 1..].iter().filter(|_| is_perfect) {
                    for limit in [self.bounds().lower[later], self.bounds().upper[later]] {
                        let mut moved = x.to_vec();
                        moved[later] = limit;
                        let change = block.covariance(&moved) - &covariance;
                        moved[angle] -= NEIGHBOURING.sqrt() * x[angle].signum();
                        let is_open =
                            scaled(&change, &DVector::from(units.clone()).map(f64::recip)).amax()
                                < VANISHED;
                        neighbours.extend(is_open.then_some(moved));
                    }
                }
            }
        }
        neighbours
    }
}

/// The score of a matrix's entries, from steps that keep it semi-definite, since no others can be
/// taken from a singular one. `grown` gives the parameters at which vv' is added to it.
fn score_by_growth<M: OfCovariances + ?Sized>(
    model: &mut M,
    x: &[f64],
    units: &DVector<f64>,
    grown: impl Fn(&DVector<f64>) -> Vec<f64>,
) -> Result<Option<Vec<f64>>> {
    let (value, mut gains) = (model.value(x)?, Vec::new());
    for (a, b) in pairs(units.len()) {
        let direction = units.map_with_location(|i, _, unit| unit * f64::from(i == a || i == b));
        let to = grown(&(direction * ADDED_VARIANCE.sqrt()));
        gains.push((model.value(&to)? - value) / ADDED_VARIANCE);
    }
    let slope = |((a, b), gain): ((usize, usize), &f64)| {
        (if a == b { *gain } else { gain - gains[a] - gains[b] }) / (units[a] * units[b])
    };
    let score = Vec::from_iter(pairs(units.len()).zip(&gains).map(slope));
    Ok(score.iter().all(|slope| slope.is_finite()).then_some(score))
}

/// `x` with a block's part of the point replaced.
fn with_part(parameters: &Parameters, block: &Placed, x: &[f64], part: &[f64]) -> Vec<f64> {
    let (places, entries) = block.spans();
    let (mut moved, mut changed) = (x.to_vec(), parameters.to_point(x));
    changed[entries.start..][..part.len()].copy_from_slice(part);
    moved[places.clone()].copy_from_slice(&parameters.at_point(&changed)[places]);
    moved
}

/// A factor that has vanished is stationary, and rises most along the score's leading eigenvector.
fn along_new_factor(
    model: &mut dyn OfCovariances,
    index: usize,
    x: &[f64],
) -> Result<Option<Vec<f64>>> {
    let (parameters, bounds) = (model.parameters().clone(), model.bounds().clone());
    let (block, units) = (&parameters.blocks[index], DVector::from(model.units(index)));
    let part = &parameters.to_point(x)[block.entries.clone()];
    let grown = |loadings: &DVector<f64>| {
        let part = block.structure.with_new_factor(part, units.as_slice(), loadings)?;
        let mut moved = with_part(&parameters, block, x, &part);
        bounds.clamp(&mut moved);
        Some(moved)
    };
    if grown(&units).is_none() {
        return Ok(None);
    }
    let grown = |loadings: &DVector<f64>| grown(loadings).expect("a factor has vanished");
    let Some(score) = score_by_growth(model, x, &units, grown)? else { return Ok(None) };
    let parts = scaled(&slope_matrix(units.len(), &score), &units).symmetric_eigen();
    let direction = parts.eigenvectors.column(parts.eigenvalues.imax()).component_mul(&units);
    let slopes = EntrySlopes { score, information: None };
    best_of(model, block, x, &slopes, lengths().map(|t| grown(&(&direction * t))).collect())
}

/// Those that the blocks which are not in entries name themselves.
pub(super) fn structures_neighbours<M: OfCovariances + ?Sized>(
    model: &M,
    x: &[f64],
) -> Vec<Vec<f64>> {
    let (parameters, mut neighbours) = (model.parameters(), Vec::new());
    let point = parameters.to_point(x);
    for (index, block) in parameters.blocks.iter().enumerate().filter(|(_, b)| !b.is_in_entries()) {
        let start = block.spans().1.start;
        for part in block.structure.neighbours(&point[start..], &model.units(index)) {
            let mut moved = with_part(parameters, block, x, &part);
            model.bounds().clamp(&mut moved);
            neighbours.push(moved);
        }
    }
    neighbours
}

/// A change in each parameter that would matter much. The other parameters have no such limit.
pub(crate) fn parameter_units(model: &dyn OfCovariances) -> Vec<f64> {
    let mut all = Vec::new();
    for (block, placed) in model.parameters().blocks.iter().enumerate() {
        let units = model.units(block);
        all.extend(placed.roles().map(|(_, role)| match role {
            Role::Variance(row) => units[row].powi(2),
            Role::Deviation(row) | Role::Loading(row) => units[row],
            Role::Shape => f64::INFINITY,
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
        if !placed.is_in_entries() {
            departures.extend(along_new_factor(model, block, x)?);
            continue;
        }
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

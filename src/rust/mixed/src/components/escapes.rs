//! Higher points that no slope leads to, where a covariance matrix is singular.
//!
//! Where a standard deviation is 0 its correlations have no effect, and nor have some partial
//! correlations where another is ±1. So such a point can look like a maximum and be none. And the
//! best point with a standard deviation of 0 is a floor under the profile of its correlations.

use super::likelihood::Gaussian;
use super::parameters::{partial_correlations, Parameters};
use super::small::{entries, map_eigenvalues, pairs, scaled, slope_matrix, symmetric, Small};
use crate::algebra::dot;
use nalgebra::DVector;
use proflik_model::{Likelihood, Result};

/// A standard deviation below this share of its trait's is as good as 0, as is such a cosine.
const VANISHED: f64 = 1e-3;
/// The least gain in log-likelihood that is worth a step.
const WORTHWHILE: f64 = 1e-8;
const MOST_STEPS: usize = 40;
/// Steps away from a singular matrix are tried at this many lengths, each this share of the last.
const LENGTHS: (i32, f64) = (32, 0.7);

#[derive(Default)]
pub struct Escapes {
    faces: Option<Vec<Face>>,
    /// The stationary points met so far.
    visited: Vec<Vec<f64>>,
}

/// The standard deviation of one row of a block.
#[derive(Clone, Copy)]
struct Deviation {
    block: usize,
    row: usize,
    index: usize,
}

/// The search for the best point with one standard deviation at 0. It goes on only while it could
/// still overtake the points asked about.
struct Face {
    deviation: Deviation,
    x: Vec<f64>,
    value: f64,
    /// A generous guess of the value that further steps would reach.
    hope: f64,
    damping: f64,
    steps: usize,
}

impl Gaussian<'_> {
    pub(super) fn find_escapes(&mut self, x: &[f64]) -> Result<Vec<Vec<f64>>> {
        let (value, mut escapes) = (self.value(x)?, self.departures(x)?);
        let mut faces = match self.escapes.faces.take() {
            Some(faces) => faces,
            None => {
                self.deviations().into_iter().map(|own| self.face(own, x)).collect::<Result<_>>()?
            }
        };
        for face in &mut faces {
            while face.hope > value.max(face.value + WORTHWHILE) && face.steps < MOST_STEPS {
                self.improve(face)?;
            }
            if face.value > value + WORTHWHILE {
                escapes.push(self.with_correlations(&face.x, x, face.deviation));
            }
        }
        self.escapes.faces = Some(faces);
        escapes.extend(self.off_faces(x));
        Ok(escapes)
    }

    /// Those that are free, and have correlations.
    fn deviations(&self) -> Vec<Deviation> {
        let blocks = self.parameters().blocks.iter().enumerate().filter(|(_, own)| own.0 > 1);
        let all = blocks.flat_map(|(block, (size, own))| {
            (0..*size).map(move |row| Deviation { block, row, index: own.start + row })
        });
        all.filter(|own| !self.bounds().is_fixed(own.index)).collect()
    }

    fn correlations(&self, x: &[f64], block: usize) -> Small {
        let (size, own) = self.parameters().blocks[block].clone();
        let mut x = x.to_vec();
        x[own.start..][..size].fill(1.0);
        symmetric(size, &self.parameters().to_point(&x)[own])
    }

    /// `x` with one row's correlations taken from `other`.
    fn with_correlations(&self, x: &[f64], other: &[f64], at: Deviation) -> Vec<f64> {
        let (size, own) = self.parameters().blocks[at.block].clone();
        let theirs = self.correlations(other, at.block);
        let mixed = self.correlations(x, at.block).map_with_location(|a, b, r| {
            if a == at.row || b == at.row {
                theirs[(a, b)]
            } else {
                r
            }
        });
        let mut x = x.to_vec();
        x[own.start + size..own.end].copy_from_slice(&partial_correlations(mixed));
        x
    }

    /// A fit that has fallen on a face can be a true local maximum there. So it is compared with
    /// the earlier fit off that face whose correlations are nearest.
    fn off_faces(&mut self, x: &[f64]) -> Vec<Vec<f64>> {
        let units = self.units();
        let vanished = |x: &[f64], at: Deviation| x[at.index] < VANISHED * units[at.index];
        let nearest = |at: Deviation| {
            let (size, own) = self.parameters().blocks[at.block].clone();
            let interior = self.escapes.visited.iter().filter(|other| !vanished(other, at));
            let gap = |other: &Vec<f64>| -> f64 {
                own.clone().skip(size).map(|i| (other[i] - x[i]).abs()).sum()
            };
            Some(self.with_correlations(interior.min_by(|a, b| gap(a).total_cmp(&gap(b)))?, x, at))
        };
        let fallen = self.deviations().into_iter().filter(|&at| vanished(x, at));
        let escapes = fallen.filter_map(nearest).collect();
        self.escapes.visited.push(x.to_vec());
        escapes
    }

    /// What each parameter would be with all of its trait's variance; 1 for a correlation, and no
    /// limit for a fixed effect.
    fn units(&self) -> Vec<f64> {
        let (total, mut units) = (&self.evaluator.response.total, Vec::new());
        for block in self.evaluator.prepared.blocks.iter() {
            let variances = block.contributing(total).diagonal();
            units.extend(pairs(block.size()).map(|(a, b)| match block.size() {
                1 => variances[0],
                _ if a == b => variances[a].sqrt(),
                _ => 1.0,
            }));
        }
        units.resize(self.bounds().dimension(), f64::INFINITY);
        units
    }

    /// Steps away from a matrix whose parameters have lost some effect, which the expansion in the
    /// covariances favours: with the correlations as they are, and as the score would have them.
    fn departures(&mut self, x: &[f64]) -> Result<Vec<Vec<f64>>> {
        let (units, point, mut departures) =
            (self.units(), self.parameters().to_point(x), Vec::new());
        let lengths = || (0..LENGTHS.0).map(|k| LENGTHS.1.powi(k));
        for (size, own) in self.parameters().blocks.clone().into_iter().filter(|own| own.0 > 1) {
            let free = |i: &usize| !self.bounds().is_fixed(*i);
            let inward = |i: usize| if i < own.start + size { units[i] } else { -x[i].signum() };
            let has_vanished = |&i: &usize| match i < own.start + size {
                true => x[i] < VANISHED * units[i],
                false => x[i].cos() < VANISHED,
            };
            let vanished: Vec<usize> =
                (own.start..own.end - 1).filter(free).filter(has_vanished).collect();
            if vanished.is_empty() {
                continue;
            }
            let Some(evaluation) = self.evaluate(x, true)? else { break };
            let (alone, score) = (Parameters::new([size]), &evaluation.score()[own.clone()]);
            let products = evaluation.slopes().products.view_range(own.clone(), own.clone());
            let gain = |to: &Vec<f64>| {
                let step = DVector::from_vec(alone.to_point(to))
                    - DVector::from_column_slice(&point[own.clone()]);
                // Twice the information keeps the step short of where the expansion fails.
                dot(score, step.as_slice()) - 0.5 * step.dot(&(products * &step))
            };
            let raised = |rows: &[usize], length: f64| -> Vec<f64> {
                own.clone()
                    .map(|i| if rows.contains(&i) { x[i] + length * inward(i) } else { x[i] })
                    .collect()
            };
            let choices = vanished.chunks(1).chain([&vanished[..]]);
            let mut ways = vec![Vec::from_iter(
                choices.flat_map(|rows| lengths().map(move |t| raised(rows, t))),
            )];

            let scales = DVector::from_column_slice(&units[own.start..][..size]);
            let covariance = scaled(&symmetric(size, &point[own.clone()]), &scales.map(f64::recip));
            let slope = scaled(&slope_matrix(size, score), &scales);
            let null = map_eigenvalues(&covariance, |value| f64::from(value < VANISHED.powi(2)));
            let within = &null * &slope * &null;
            for direction in [&null * &slope + &slope * &null - &within, within] {
                let toward = |length: f64| {
                    let moved = &covariance + &direction * (length.powi(2) / direction.amax());
                    let moved = scaled(&map_eigenvalues(&moved, |value| value.max(0.0)), &scales);
                    let to = alone.at_point(&entries(&moved).collect::<Vec<_>>());
                    own.clone()
                        .zip(to)
                        .map(|(i, to)| if self.bounds().is_fixed(i) { x[i] } else { to })
                        .collect()
                };
                ways.push(lengths().filter(|_| direction.amax() > 0.0).map(toward).collect());
            }
            for tries in ways {
                let best =
                    tries.into_iter().map(|to| (gain(&to), to)).max_by(|a, b| a.0.total_cmp(&b.0));
                if let Some((_, to)) = best.filter(|best| best.0 > WORTHWHILE) {
                    departures.push([&x[..own.start], &to, &x[own.end..]].concat());
                }
            }
        }
        Ok(departures)
    }

    /// Starts from `x`, with the variance handed to the residual, or from that to the first block.
    fn face(&mut self, deviation: Deviation, x: &[f64]) -> Result<Face> {
        let (blocks, Deviation { block, row, index }) =
            (&self.evaluator.prepared.blocks, deviation);
        let mut covariances = self.parameters().covariances(&self.parameters().to_point(x));
        let (own, variance) =
            (blocks[block].coefficient(row).0, x[index].powi(2) * blocks[block].weight(row));
        let heirs = (0..blocks.len()).filter(|&k| {
            if blocks[block].is_residual {
                k == 0
            } else {
                blocks[k].is_residual
            }
        });
        for (heir, first) in heirs.filter_map(|k| Some((k, blocks[k].first_of(own)?))) {
            covariances[heir][(first, first)] += variance / blocks[heir].weight(first);
        }
        let mut x = self.moved_to(&Parameters::point(&covariances), x);
        x[index] = 0.0;
        let value = self.value(&x)?;
        let hope = if value.is_finite() { f64::INFINITY } else { value };
        Ok(Face { deviation, x, value, hope, damping: 1e-2, steps: 0 })
    }

    /// One damped Newton step within the bounds.
    fn improve(&mut self, face: &mut Face) -> Result<()> {
        face.steps += 1;
        let (size, units) = (face.x.len(), self.units());
        let (mut gradient, mut information) = (vec![0.0; size], vec![0.0; size * size]);
        self.gradient(&face.x, &mut gradient)?;
        self.information(&face.x, &mut information)?;
        let bounds = self.bounds();
        let limit = |i: usize| if gradient[i] > 0.0 { bounds.upper[i] } else { bounds.lower[i] };
        let free: Vec<usize> =
            (0..size).filter(|&i| i != face.deviation.index && face.x[i] != limit(i)).collect();
        let mut step = DVector::from_fn(free.len(), |i, _| gradient[free[i]]);
        loop {
            let damped = Small::from_fn(free.len(), free.len(), |i, j| {
                let damping = f64::from(i == j) * face.damping / units[free[i]].powi(2);
                information[free[i] * size + free[j]] + damping
            });
            if let Some(factor) = damped.cholesky() {
                factor.solve_mut(&mut step);
                break;
            }
            face.damping *= 4.0;
            if face.damping > 1e30 {
                break;
            }
        }
        let mut moved = face.x.clone();
        free.iter().zip(step.iter()).for_each(|(&i, step)| moved[i] += step);
        bounds.clamp(&mut moved);
        let promised: f64 = free.iter().zip(step.iter()).map(|(&i, s)| s * gradient[i]).sum();
        let settled = promised < 1e-6 || promised.is_nan();
        face.hope = face.value + if settled { 0.0 } else { 3.0 + 2.0 * promised };
        let tries = if settled { self.departures(&face.x)? } else { vec![moved] };
        face.damping *= 10.0;
        for x in tries.into_iter().filter(|x| x[face.deviation.index] == 0.0) {
            let value = self.value(&x)?;
            if value > face.value {
                face.hope = face.hope.max(value + 3.0);
                (face.x, face.value, face.damping) = (x, value, face.damping / 50.0);
            }
        }
        Ok(())
    }
}

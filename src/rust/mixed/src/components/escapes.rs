//! Higher points that no slope leads to, for two traits.
//!
//! Where a standard deviation is 0 its correlation has no effect. So such a point can look like a
//! maximum and be none, and the best such point is a floor under the profile at every correlation.

use super::likelihood::Gaussian;
use super::parameters::to_point;
use super::starts::total_covariance;
use crate::algebra::dot;
use crate::resources::Workers;
use crate::sparse::Factor;
use faer::Mat;
use proflik_model::{Likelihood, Result};

/// A standard deviation below this share of its trait's is as good as 0.
const VANISHED: f64 = 1e-3;
/// The least gain in log-likelihood that is worth a step.
const WORTHWHILE: f64 = 1e-8;
const MOST_STEPS: usize = 40;

/// The search for the best point with one standard deviation at 0. It goes on only while it could
/// still overtake the points asked about.
pub struct Face {
    index: usize,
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
        let mut faces = std::mem::take(&mut self.faces);
        if faces.is_empty() {
            let deviations = (0..x.len()).filter(|index| index % 3 != 2);
            faces = deviations.map(|index| self.face(index, x)).collect::<Result<_>>()?;
        }
        for face in &mut faces {
            while face.hope > value.max(face.value + WORTHWHILE) && face.steps < MOST_STEPS {
                self.improve(face)?;
            }
            if face.value > value + WORTHWHILE {
                let (mut escape, correlation) = (face.x.clone(), face.index / 3 * 3 + 2);
                escape[correlation] = x[correlation];
                escapes.push(escape);
            }
        }
        self.faces = faces;
        escapes.extend(self.off_faces(x));
        Ok(escapes)
    }

    /// A fit that has fallen on a face can be a true local maximum there. So it is compared with
    /// the earlier fit off that face whose correlation is nearest.
    fn off_faces(&mut self, x: &[f64]) -> Vec<Vec<f64>> {
        let units = self.units();
        let vanished = |x: &[f64], i: usize| i % 3 != 2 && x[i] < VANISHED * units[i];
        let nearest = |i: usize| {
            let r = i / 3 * 3 + 2;
            let interior = self.visited.iter().filter(|other| !vanished(other, i));
            let gap = |other: &Vec<f64>| (other[r] - x[r]).abs();
            let mut escape = interior.min_by(|a, b| gap(a).total_cmp(&gap(b)))?.clone();
            escape[r] = x[r];
            Some(escape)
        };
        let escapes = (0..x.len()).filter(|&i| vanished(x, i)).filter_map(nearest).collect();
        self.visited.push(x.to_vec());
        escapes
    }

    /// What each parameter would be with all of its trait's variance; 1 for a correlation.
    fn units(&self) -> Vec<f64> {
        let total = total_covariance(&self.evaluator);
        let unit = |own: usize, mean: f64| (total[(own, own)] / mean).sqrt();
        let means = self.evaluator.prepared.kernels.iter().map(|kernel| kernel.mean_diagonal);
        means.flat_map(|mean| [unit(0, mean), unit(1, mean), 1.0]).collect()
    }

    /// Steps away from standard deviations of 0 that the expansion in the covariances favours,
    /// with the correlation as it is and as the score would have it.
    fn departures(&mut self, x: &[f64]) -> Result<Vec<Vec<f64>>> {
        let Some(evaluation) = self.evaluate(x, true)? else { return Ok(Vec::new()) };
        let (units, score, mut departures) = (self.units(), evaluation.score(), Vec::new());
        for first in (0..x.len()).step_by(3) {
            let (own, score) = (&x[first..first + 3], &score[first..first + 3]);
            let products = evaluation.slopes().products.submatrix(first, first, 3, 3);
            let gain = |to: &[f64; 3]| {
                let (from, to) = (to_point(own, 2), to_point(to, 2));
                let step: Vec<f64> = to.iter().zip(from).map(|(to, from)| to - from).collect();
                let bend = |k: usize| products[(k / 3, k % 3)] * step[k / 3] * step[k % 3];
                // Twice the information keeps the step short of where the expansion fails.
                dot(score, &step) - 0.5 * (0..9).map(bend).sum::<f64>()
            };
            let [a, b] = [first, first + 1].map(|i| {
                let tries = (0..if x[i] < VANISHED * units[i] { 32 } else { 0 }).map(f64::from);
                tries.map(|k| units[i] * 0.7f64.powf(k)).chain([x[i]]).collect::<Vec<_>>()
            });
            let free = !self.bounds().is_fixed(first + 2);
            let favoured = Some(score[2].signum()).filter(|&r| free && r != own[2]);
            for r in [own[2]].into_iter().chain(favoured).filter(|_| a.len() + b.len() > 2) {
                let tries = a.iter().flat_map(|&a| b.iter().map(move |&b| [a, b, r]));
                let best = tries.map(|to| (gain(&to), to)).max_by(|a, b| a.0.total_cmp(&b.0));
                if let Some((_, to)) = best.filter(|best| best.0 > WORTHWHILE) {
                    departures.push([&x[..first], &to, &x[first + 3..]].concat());
                }
            }
        }
        Ok(departures)
    }

    /// Starts from `x`, with the variance handed to the residual, or from that to the first effect.
    fn face(&mut self, index: usize, x: &[f64]) -> Result<Face> {
        let (units, mut x) = (self.units(), x.to_vec());
        let heir = index % 3 + if index + 3 < x.len() { x.len() - 3 } else { 0 };
        x[heir] = x[heir].hypot(x[index] / units[index] * units[heir]);
        x[index] = 0.0;
        let value = self.value(&x)?;
        let hope = if value.is_finite() { f64::INFINITY } else { value };
        Ok(Face { index, x, value, hope, damping: 1e-2, steps: 0 })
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
            (0..size).filter(|&i| i != face.index && face.x[i] != limit(i)).collect();
        let mut step = Mat::from_fn(free.len(), 1, |i, _| gradient[free[i]]);
        loop {
            let damped = Mat::from_fn(free.len(), free.len(), |i, j| {
                let damping = f64::from(i == j) * face.damping / units[free[i]].powi(2);
                information[free[i] * size + free[j]] + damping
            });
            if let Some((structure, factor)) = Factor::of_dense(&damped)? {
                factor.solve(&structure, &mut step, &Workers::new(1));
                break;
            }
            face.damping *= 4.0;
            if face.damping > 1e30 {
                break;
            }
        }
        let mut moved = face.x.clone();
        free.iter().zip(step.col_as_slice(0)).for_each(|(&i, step)| moved[i] += step);
        bounds.clamp(&mut moved);
        let promised: f64 =
            free.iter().zip(step.col_as_slice(0)).map(|(&i, s)| s * gradient[i]).sum();
        let settled = promised < 1e-6 || promised.is_nan();
        face.hope = face.value + if settled { 0.0 } else { 3.0 + 2.0 * promised };
        let tries = if settled { self.departures(&face.x)? } else { vec![moved] };
        face.damping *= 10.0;
        for x in tries.into_iter().filter(|x| x[face.index] == 0.0) {
            let value = self.value(&x)?;
            if value > face.value {
                face.hope = face.hope.max(value + 3.0);
                (face.x, face.value, face.damping) = (x, value, face.damping / 50.0);
            }
        }
        Ok(())
    }
}

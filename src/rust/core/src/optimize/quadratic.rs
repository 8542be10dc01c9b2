//! The step that maximises a quadratic model in a box, under at most one linear equality.

use super::linear::{factor, gather, quadratic_form, scatter, Matrix, Vector};

/// Maximise `score'd - d'(curvature)d / 2` over `lower <= d <= upper`, a box that holds zero.
pub struct Quadratic<'a> {
    pub curvature: &'a Matrix,
    pub score: &'a Vector,
    /// `normal'd` must equal the number, or come as near as the box allows.
    pub equality: Option<(&'a Vector, f64)>,
    pub lower: Vector,
    pub upper: Vector,
}

pub struct Solution {
    pub step: Vector,
    pub gain: f64,
    /// The model's slope in the equality's right-hand side.
    pub multiplier: f64,
}

impl Quadratic<'_> {
    /// The primal active-set method (Nocedal and Wright 2006, section 16.5).
    pub fn solve(&self) -> Solution {
        let size = self.score.len();
        let mut step = self.feasible_step();
        let mut held = vec![false; size];
        let mut multiplier = 0.0;
        for _ in 0..5 * size + 10 {
            let free: Vec<usize> = (0..size).filter(|&i| !held[i]).collect();
            let change;
            (change, multiplier) = self.best_on_face(&step, &free);
            let (length, blocker) = self.first_block(&step, &change);
            step.axpy(length, &change, 1.0);
            if let Some(i) = blocker {
                step[i] = if change[i] < 0.0 { self.lower[i] } else { self.upper[i] };
                held[i] = true;
            } else if let Some(i) = self.most_strained(&step, &held, multiplier) {
                held[i] = false;
            } else {
                break;
            }
        }
        let gain = self.score.dot(&step) - 0.5 * quadratic_form(self.curvature, &step);
        Solution { step, gain, multiplier }
    }

    fn unit(&self, index: usize) -> f64 {
        self.curvature[(index, index)].sqrt().recip()
    }

    /// Shares the equality among the parameters that still have room.
    fn feasible_step(&self) -> Vector {
        let size = self.score.len();
        let mut step = Vector::zeros(size);
        let Some((normal, target)) = self.equality.filter(|(_, target)| *target != 0.0) else {
            return step;
        };
        for _ in 0..=size {
            let missing = target - normal.dot(&step);
            let mut share = Vector::from_fn(size, |i, _| {
                let limit = if normal[i] * missing > 0.0 { self.upper[i] } else { self.lower[i] };
                normal[i] * self.unit(i) * f64::from(step[i] != limit)
            });
            if missing.abs() <= 1e-14 * target.abs() || share.amax() == 0.0 {
                break;
            }
            share /= share.amax();
            (0..size).for_each(|i| share[i] *= self.unit(i));
            let length = missing / normal.dot(&share);
            for i in 0..size {
                step[i] = (step[i] + length * share[i]).clamp(self.lower[i], self.upper[i]);
            }
        }
        step
    }

    fn best_on_face(&self, step: &Vector, free: &[usize]) -> (Vector, f64) {
        let size = step.len();
        let cholesky = factor(self.curvature, free);
        let mut pull = Vector::from_fn(free.len(), |i, _| {
            self.score[free[i]] - self.curvature.column(free[i]).dot(step)
        });
        let normal = self.equality.map(|(normal, _)| gather(normal, free));
        let Some(normal) = normal.filter(|normal| normal.iter().any(|&v| v != 0.0)) else {
            cholesky.solve_mut(&mut pull);
            return (scatter(pull, free, size), 0.0);
        };
        let magnitude = normal.amax();
        let normal = normal / magnitude;
        let across = cholesky.solve(&normal);
        let multiplier = across.dot(&pull) / across.dot(&normal);
        pull.axpy(-multiplier, &normal, 1.0);
        let mut change = pull;
        cholesky.solve_mut(&mut change);
        // Solving the equality for its main parameter keeps it exact, however flat the model is.
        let weight = |i: &usize| (normal[*i] * self.unit(free[*i])).abs();
        let main = (0..free.len()).max_by(|a, b| weight(a).total_cmp(&weight(b))).unwrap_or(0);
        change.axpy(-normal.dot(&change) / across.dot(&normal), &across, 1.0);
        change[main] = 0.0;
        change[main] = -normal.dot(&change) / normal[main];
        (scatter(change, free, size), multiplier / magnitude)
    }

    fn first_block(&self, step: &Vector, change: &Vector) -> (f64, Option<usize>) {
        let mut first = (1.0, None);
        for i in (0..step.len()).filter(|&i| change[i] != 0.0) {
            let limit = if change[i] < 0.0 { self.lower[i] } else { self.upper[i] };
            let length = ((limit - step[i]) / change[i]).max(0.0);
            if length < first.0 {
                first = (length, Some(i));
            }
        }
        first
    }

    /// The held parameter that pulls hardest away from its limit.
    fn most_strained(&self, step: &Vector, held: &[bool], multiplier: f64) -> Option<usize> {
        let strain = |i: usize| {
            let normal = self.equality.map_or(0.0, |(normal, _)| normal[i]);
            let pull = self.score[i] - self.curvature.column(i).dot(step) - multiplier * normal;
            pull * self.unit(i) * if step[i] == self.lower[i] { 1.0 } else { -1.0 }
        };
        (0..step.len())
            .filter(|&i| held[i] && self.lower[i] < self.upper[i] && strain(i) > 1e-10)
            .max_by(|&a, &b| strain(a).total_cmp(&strain(b)))
    }
}

#[cfg(test)]
mod tests {
    use super::super::linear::random_normal;
    use super::*;
    use proflik_model::Random;

    #[test]
    fn no_feasible_point_beats_the_solution() {
        let mut random = Random::new(1);
        for _ in 0..200 {
            let size = 2 + random.below(5);
            let root = Matrix::from_fn(size, size, |_, _| random.normal());
            let curvature = root.tr_mul(&root) + Matrix::identity(size, size) * 1e-3;
            let score = random_normal(size, &mut random) * 3.0;
            let normal = random_normal(size, &mut random);
            let lower = Vector::from_fn(size, |_, _| -(random.below(2) as f64));
            let upper = Vector::repeat(size, 1.0);
            let target = normal.sum() * 0.3;
            let equality = Some((&normal, target));
            let problem =
                Quadratic { curvature: &curvature, score: &score, equality, lower, upper };
            let found = problem.solve();
            assert!((normal.dot(&found.step) - target).abs() < 1e-10);
            for _ in 0..200 {
                let mut other = found.step.map(|v| v + 0.1 * random.normal().max(0.0));
                other -= &normal * ((normal.dot(&other) - target) / normal.norm_squared());
                if other >= problem.lower && other <= problem.upper {
                    let gain = score.dot(&other) - 0.5 * (&curvature * &other).dot(&other);
                    assert!(gain <= found.gain + 1e-9);
                }
            }
        }
    }
}

//! The step that maximises a quadratic model, under bounds and linear constraints.

use crate::domain::Steps;
use crate::linear::{factor, gather, quadratic_form, Matrix, Vector, DEPENDENT, RIDGES};

/// Maximise `score'd - d'(curvature)d / 2` over the `steps`, which include zero.
pub struct Quadratic<'a> {
    pub curvature: &'a Matrix,
    pub score: &'a Vector,
    /// Each `normal'd` must equal its number, or come as near as the steps allow.
    pub equalities: &'a [(&'a Vector, f64)],
    pub steps: Steps<'a>,
}

pub struct Solution {
    pub step: Vector,
    pub gain: f64,
    /// The model's slope in each equality's right-hand side.
    pub multipliers: Vec<f64>,
}

#[derive(Clone, Copy, PartialEq)]
enum Inequality {
    Bound(usize),
    Constraint(usize),
}

/// The best change in the step that keeps to the active set.
struct ActiveSetStep {
    change: Vector,
    /// The active constraints and then the equalities, as the elimination left them.
    rows: Vec<Equation>,
    /// The way in which an equality that the face cannot meet would have the step go.
    unmet: Option<Vector>,
}

/// The equation `weights'd = target`.
struct Equation {
    weights: Vector,
    target: f64,
    /// The parameter that it was solved for, and its weight before that. `None` if it added nothing.
    pivot: Option<(usize, f64)>,
    /// The multiples of the earlier rows that were taken from it.
    multiples: Vec<f64>,
}

impl Quadratic<'_> {
    /// The primal active-set method (Nocedal and Wright 2006, section 16.5).
    pub fn solve(&self) -> Solution {
        let size = self.score.len();
        let (mut step, mut active) = (Vector::zeros(size), Vec::new());
        let (mut pull, mut multipliers) = (self.score.clone(), Vec::new());
        // Each limit enters and leaves a few times at most, unless the set is degenerate.
        for _ in 0..6 * (size + 2) {
            let face = self.best_on_face(&step, &mut pull, &active);
            let (length, blocker) = self.first_block(&step, &face.change, &active);
            step.axpy(length, &face.change, 1.0);
            if let Some(Inequality::Bound(i)) = blocker {
                step[i] = self.bound_toward(i, face.change[i]);
            }
            self.set_pull(&mut pull, &step);
            if let Some(limit) = blocker {
                active.push(limit);
                continue;
            }
            face.unmet.iter().for_each(|way| pull.copy_from(way));
            let mut shares = face.absorb(&mut pull);
            let strained = self.most_strained(&step, &active, &pull, &shares);
            if face.unmet.is_none() {
                shares.drain(..shares.len() - self.equalities.len());
                multipliers = shares;
            }
            let Some(index) = strained else { break };
            active.remove(index);
            self.set_pull(&mut pull, &step);
        }
        multipliers.resize(self.equalities.len(), 0.0);
        let gain = self.score.dot(&step) - 0.5 * quadratic_form(self.curvature, &step);
        Solution { step, gain, multipliers }
    }

    /// The model's gradient after a step.
    fn set_pull(&self, pull: &mut Vector, step: &Vector) {
        pull.copy_from(self.score);
        pull.gemv(-1.0, self.curvature, step, 1.0);
    }

    fn unit(&self, index: usize) -> f64 {
        self.curvature[(index, index)].sqrt().recip()
    }

    /// The most that a gradient changes over one parameter's unit.
    fn strength(&self, gradient: &[f64]) -> f64 {
        gradient.iter().enumerate().map(|(i, v)| v.abs() * self.unit(i)).fold(0.0, f64::max)
    }

    fn bound_toward(&self, index: usize, direction: f64) -> f64 {
        (if direction < 0.0 { &self.steps.lower } else { &self.steps.upper })[index]
    }

    /// Solves each constraint for its main parameter and substitutes that into the model, which
    /// keeps the constraints exact however flat the model is.
    fn best_on_face(
        &self,
        step: &Vector,
        pull: &mut Vector,
        active: &[Inequality],
    ) -> ActiveSetStep {
        let mut free = Vec::with_capacity(step.len());
        free.extend((0..step.len()).filter(|&i| !active.contains(&Inequality::Bound(i))));
        let constraints = active.iter().filter_map(|limit| match *limit {
            Inequality::Constraint(k) => Some((self.steps.weights.column(k).into(), 0.0)),
            Inequality::Bound(_) => None,
        });
        let equalities = self.equalities.iter().map(|&(normal, target)| {
            let missing = target - normal.dot(step);
            let matters = target != 0.0 && missing.abs() > DEPENDENT * target.abs();
            (normal.clone(), if matters { missing } else { 0.0 })
        });
        let (mut curvature, mut rows, mut unmet) =
            (self.curvature.clone(), Vec::<Equation>::new(), None);
        for (weights, target) in constraints.chain(equalities) {
            let mut row = Equation { weights, target, pivot: None, multiples: Vec::new() };
            let strength = self.strength(row.weights.as_slice());
            for earlier in &rows {
                let multiple = earlier.pivot.map_or(0.0, |(main, _)| row.weights[main]);
                row.weights.axpy(-multiple, &earlier.weights, 1.0);
                row.target -= multiple * earlier.target;
                row.multiples.push(multiple);
            }
            // Only a row that others were subtracted from can be left with mere rounding.
            let least = if rows.is_empty() { 0.0 } else { DEPENDENT * strength };
            let weight = |i: usize| row.weights[i].abs() * self.unit(i);
            let main = free.iter().copied().max_by(|&a, &b| weight(a).total_cmp(&weight(b)));
            if let Some(main) = main.filter(|&i| weight(i) > least) {
                free.retain(|&i| i != main);
                row.pivot = Some((main, row.weights[main]));
                row.target /= row.weights[main];
                row.weights /= row.weights[main];
                substitute(&mut curvature, pull, &row, main);
            } else if unmet.is_none() && target != 0.0 && row.target != 0.0 && strength > 0.0 {
                let normal = self.equalities[rows.len()
                    - active
                        .iter()
                        .filter(|limit| matches!(limit, Inequality::Constraint(_)))
                        .count()]
                .0;
                unmet = Some(normal * (row.target.signum() / strength));
            }
            rows.push(row);
        }
        for &i in &free {
            curvature[(i, i)] = curvature[(i, i)].max(0.0) + RIDGES[0] * self.curvature[(i, i)];
        }
        let (mut solved, mut change) = (gather(pull.as_slice(), &free), Vector::zeros(step.len()));
        factor(&curvature, &free).solve_mut(&mut solved);
        free.iter().zip(solved.iter()).for_each(|(&i, &value)| change[i] = value);
        for (row, (main, _)) in rows.iter().rev().filter_map(|row| Some((row, row.pivot?))) {
            change[main] = row.target - row.weights.dot(&change);
        }
        if !change.iter().all(|value| value.is_finite()) {
            change.fill(0.0);
        }
        ActiveSetStep { change, rows, unmet }
    }

    fn first_block(
        &self,
        step: &Vector,
        change: &Vector,
        active: &[Inequality],
    ) -> (f64, Option<Inequality>) {
        let bounds = (0..step.len()).filter(|&i| change[i] != 0.0).map(|i| {
            ((self.bound_toward(i, change[i]) - step[i]) / change[i], Inequality::Bound(i))
        });
        let constraints =
            self.steps.weights.column_iter().enumerate().filter_map(|(k, weights)| {
                let fall = -weights.dot(change);
                let size: f64 = weights.iter().zip(change.iter()).map(|(w, c)| (w * c).abs()).sum();
                let length = (self.steps.slack[k] + weights.dot(step)) / fall;
                (fall > DEPENDENT * size).then_some((length, Inequality::Constraint(k)))
            });
        let blocks = bounds.chain(constraints).filter(|b| b.0 < 1.0 && !active.contains(&b.1));
        let first = blocks.min_by(|a, b| a.0.total_cmp(&b.0));
        first.map_or((1.0, None), |(length, limit)| (length.max(0.0), Some(limit)))
    }

    /// Which of the active limits the model pulls away from hardest.
    fn most_strained(
        &self,
        step: &Vector,
        active: &[Inequality],
        pull: &Vector,
        multipliers: &[f64],
    ) -> Option<usize> {
        let mut multipliers = multipliers.iter();
        let strains = active.iter().map(|limit| match *limit {
            Inequality::Bound(i) if self.steps.lower[i] == self.steps.upper[i] => 0.0,
            Inequality::Bound(i) if step[i] == self.steps.lower[i] => pull[i] * self.unit(i),
            Inequality::Bound(i) => -pull[i] * self.unit(i),
            Inequality::Constraint(k) => {
                let strength = self.strength(self.steps.weights.column(k).as_slice());
                multipliers.next().map_or(0.0, |multiplier| multiplier * strength)
            }
        });
        let strained = strains.enumerate().filter(|(_, strain)| *strain > DEPENDENT);
        strained.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(index, _)| index)
    }
}

/// Removes the parameter `main` from a model, by a row in which its weight is 1.
fn substitute(curvature: &mut Matrix, pull: &mut Vector, row: &Equation, main: usize) {
    let mut column = curvature.column(main).clone_owned();
    pull.axpy(-row.target, &column, 1.0);
    pull.axpy(-pull[main], &row.weights, 1.0);
    curvature.ger(-1.0, &column, &row.weights, 1.0);
    column.axpy(-column[main], &row.weights, 1.0);
    curvature.ger(-1.0, &row.weights, &column, 1.0);
}

impl ActiveSetStep {
    /// Takes from `pull` what the constraints hold, and returns their multipliers.
    fn absorb(&self, pull: &mut Vector) -> Vec<f64> {
        let mut shares = vec![0.0; self.rows.len()];
        for (share, row) in shares.iter_mut().zip(&self.rows) {
            *share = row.pivot.map_or(0.0, |(main, _)| pull[main]);
            pull.axpy(-*share, &row.weights, 1.0);
        }
        // Those are the shares of the eliminated rows, and now become those of the given ones.
        for (index, row) in self.rows.iter().enumerate().rev() {
            shares[index] /= row.pivot.map_or(1.0, |(_, weight)| weight);
            let share = shares[index];
            shares.iter_mut().zip(&row.multiples).for_each(|(earlier, m)| *earlier -= m * share);
        }
        shares
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::linear::{complete_basis, random_normal};
    use proflik_model::Random;

    #[test]
    fn no_feasible_point_beats_the_solution() {
        let mut random = Random::new(1);
        let mut compared = 0;
        for _ in 0..400 {
            let (size, count) = (3 + random.below(4), random.below(6));
            let root = Matrix::from_fn(size, size, |_, _| random.normal());
            let curvature = root.tr_mul(&root) + Matrix::identity(size, size) * 1e-3;
            let score = random_normal(size, &mut random) * 3.0;
            let inside = Vector::from_fn(size, |_, _| random.uniform());
            let weights = Matrix::from_fn(size, count, |_, _| random.normal());
            let slack = weights.tr_mul(&inside).map(|value| (0.1 - value).max(0.0));
            let lower = Vector::from_fn(size, |_, _| -(random.below(2) as f64));
            let steps = Steps { lower, upper: Vector::repeat(size, 1.0), weights: &weights, slack };
            let normals =
                Vec::from_iter((0..random.below(3)).map(|_| random_normal(size, &mut random)));
            let equalities = Vec::from_iter(normals.iter().map(|n| (n, n.dot(&inside))));
            let problem =
                Quadratic { curvature: &curvature, score: &score, equalities: &equalities, steps };
            let is_feasible = |d: &Vector| {
                let Steps { lower, upper, slack, .. } = &problem.steps;
                let met = (weights.tr_mul(d) + slack).iter().all(|&left| left > -1e-10);
                met && (d - lower).min() > -1e-12 && (upper - d).min() > -1e-12
            };
            let found = problem.solve();
            assert!(is_feasible(&found.step));
            let misses = equalities.iter().map(|(normal, target)| normal.dot(&found.step) - target);
            // With several equalities, a face that meets only some of them may be the last.
            if misses.fold(0.0, |worst: f64, miss| worst.max(miss.abs())) > 1e-9 {
                assert!(equalities.len() > 1);
                continue;
            }
            let (basis, rank) = complete_basis(&normals, size);
            for _ in 0..200 {
                let aside =
                    basis.columns(rank, size - rank) * random_normal(size - rank, &mut random);
                let other = found.step.lerp(&(&inside + aside), 0.05 * random.uniform());
                if is_feasible(&other) {
                    let gain = score.dot(&other) - 0.5 * quadratic_form(&curvature, &other);
                    assert!(gain <= found.gain + 1e-9);
                    compared += 1;
                }
            }
        }
        assert!(compared > 10_000, "{compared}");
    }
}

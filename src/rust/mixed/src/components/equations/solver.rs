//! The likelihood's linear algebra from the Cholesky factor of the equations.

use super::plan::{Class, EquationPlan, PATTERNS};
use crate::algebra::{add_scaled, compensated_sum};
use crate::components::solver::{Fit, FixedCovariance, Plan, Solver};
use crate::components::square::Square;
use crate::resources::Workers;
use crate::sparse::{Factor, Pivots};
use faer::Mat;
use proflik_model::{watch, Result};
use std::sync::Arc;

/// A variance of 0 is taken as this share of the residual's. No value notices, and as nothing
/// cancels in the derivatives with respect to Λ, they still give those with respect to G.
const VANISHING: f64 = 1e-30;
/// A residual covariance is singular if one trait leaves less than this share of the other's.
const SINGULAR: f64 = 1e-13;

struct EquationSolver {
    plan: Arc<EquationPlan>,
    workers: Workers,
    factor: Factor,
    inverse: Vec<f64>,
    /// Each effect's Λ, and the identity for X.
    roots: Vec<Square>,
    /// The inverse residual covariance for each pattern of traits.
    weights: [Square; 3],
}

/// A vector for each trait.
type ByTrait = Vec<Vec<f64>>;

impl Plan for EquationPlan {
    fn solver(self: Arc<Self>, workers: Workers) -> Box<dyn Solver> {
        let (factor, inverse, roots, weights) = Default::default();
        Box::new(EquationSolver { plan: self, workers, factor, inverse, roots, weights })
    }

    fn least_eigenvalue(&self, effect: usize) -> f64 {
        self.least_eigenvalues[effect]
    }
}

impl EquationSolver {
    /// Inverts the residual covariance, and gives its log determinant over all records.
    fn weigh(&mut self, residual: Square) -> Option<f64> {
        let mut log_det = 0.0;
        for (pattern, &count) in self.plan.pattern_counts.iter().enumerate().filter(|c| *c.1 > 0) {
            let own = residual.restricted(PATTERNS[pattern], 1.0);
            if own.det() <= SINGULAR * own[(0, 0)] * own[(1, 1)] {
                return None;
            }
            self.weights[pattern] = own.inverse().restricted(PATTERNS[pattern], 0.0);
            log_det += count as f64 * own.det().ln();
        }
        Some(log_det)
    }

    /// R⁻¹ times a vector over the observations, laid out by record.
    fn weighted(&self, vector: &[f64]) -> ByTrait {
        let plan = &self.plan;
        let mut weighted = vec![vec![0.0; plan.patterns.len()]; plan.nodes.traits];
        for (&(own, record), value) in plan.observations.iter().zip(vector) {
            let pattern = plan.patterns[record as usize].expect("an observed record");
            for (other, weighted) in weighted.iter_mut().enumerate() {
                let weight = self.weights[pattern as usize][(other, own as usize)];
                weighted[record as usize] += weight * value;
            }
        }
        weighted
    }

    fn right_side(&self, vector: &[f64], side: &mut [f64]) {
        let plan = &self.plan;
        for (own, weighted) in self.weighted(vector).iter().enumerate() {
            let sums = plan.incidence.times(weighted);
            let sums = plan.loading.as_ref().map(|t| t.transpose_times(&sums)).unwrap_or(sums);
            for ((group, part), equations) in plan.nodes.slots() {
                let weight = self.roots[group][(own, part)];
                equations
                    .for_each(|(node, e)| side[plan.column_of[e] as usize] += weight * sums[node]);
            }
        }
    }

    /// Replaces the vector by P times it. The quadratic form is taken as the penalised sum of
    /// squares, where an error in the solution counts only in second order.
    fn finish(&self, solution: &[f64], vector: &mut [f64]) -> Fit {
        let plan = &self.plan;
        let mut spherical = vec![vec![0.0; plan.nodes.count()]; plan.nodes.traits];
        let mut effects = spherical.clone();
        for ((group, part), equations) in plan.nodes.slots() {
            let (values, nodes) = (&mut spherical[part], plan.nodes.groups[group].clone());
            equations.for_each(|(node, e)| values[node] = solution[plan.column_of[e] as usize]);
            for (own, effects) in effects.iter_mut().enumerate() {
                let weight = self.roots[group][(own, part)];
                add_scaled(&mut effects[nodes.clone()], weight, &values[nodes.clone()]);
            }
        }
        let coefficients = plan.nodes.fixed().map(|j| effects.iter().map(|u| u[j]).sum()).collect();
        let fit = |u: Vec<f64>| {
            plan.incidence.transpose_times(&plan.loading.as_ref().map(|t| t.times(&u)).unwrap_or(u))
        };
        let fitted: ByTrait = effects.into_iter().map(fit).collect();
        let at = |all: &ByTrait, &(own, record): &(u8, u32)| all[own as usize][record as usize];
        vector.iter_mut().zip(&plan.observations).for_each(|(v, o)| *v -= at(&fitted, o));
        let weighted = self.weighted(vector);
        let squares = vector.iter_mut().zip(&plan.observations).map(|(value, observation)| {
            std::mem::replace(value, at(&weighted, observation)) * *value
        });
        let penalties = spherical.iter().flat_map(|v| {
            plan.precision.transpose_times(v).into_iter().zip(v).map(|(pull, v)| pull * v)
        });
        Fit { quadratic: compensated_sum(squares.chain(penalties)), coefficients }
    }

    fn invert(&mut self) -> Result<()> {
        let EquationPlan { structure, leading, .. } = &*self.plan;
        self.factor.selected_inverse(structure, *leading, &mut self.inverse, &self.workers)
    }
}

impl Solver for EquationSolver {
    fn factorise(&mut self, covariances: &[Square]) -> Result<Option<f64>> {
        let residual = covariances[covariances.len() - 1];
        let Some(residual_log_det) = self.weigh(residual) else { return Ok(None) };
        let plan = &self.plan;
        let units = [residual[(0, 0)], residual[(plan.nodes.traits - 1, plan.nodes.traits - 1)]];
        let effects = covariances.iter().zip(&plan.mean_diagonals);
        let roots = effects.map(|(covariance, mean)| covariance.root(units, VANISHING / mean));
        self.roots = roots.chain([Square::diagonal(1.0, 1.0)]).collect();

        self.factor.clear(&plan.structure);
        let values = &mut self.factor.values;
        plan.prior_entries.iter().for_each(|&(position, value)| values[position] = value);
        for &Class { pattern, slots: [(a, i), (b, j)], ref entries, .. } in &plan.classes {
            let weight =
                (self.roots[a].transpose() * self.weights[pattern] * self.roots[b])[(i, j)];
            entries.iter().for_each(|&(position, value)| values[position] += weight * value);
        }
        let definite = self.factor.factorise(&plan.structure, Pivots::Positive, &self.workers)?;
        let log_det = || self.factor.log_det(&plan.structure, plan.leading);
        Ok(definite.then(|| residual_log_det + plan.prior_log_det + log_det()))
    }

    fn is_rough(&self) -> bool {
        self.factor.rough
    }

    fn project(&self, vectors: &mut Mat<f64>) -> Vec<Fit> {
        let (structure, count) = (&self.plan.structure, vectors.ncols());
        let mut sides = Mat::zeros(structure.size(), count);
        (0..count)
            .for_each(|j| self.right_side(vectors.col_as_slice(j), sides.col_as_slice_mut(j)));
        self.factor.solve(structure, &mut sides, &self.workers);
        (0..count)
            .map(|j| self.finish(sides.col_as_slice(j), vectors.col_as_slice_mut(j)))
            .collect()
    }

    fn traces(&mut self) -> Result<Vec<Square>> {
        self.invert()?;
        // Summed over a pattern's records: the error covariance of the fit with each group's v.
        let mut covariances = vec![vec![Square::default(); self.roots.len()]; PATTERNS.len()];
        for &Class { pattern, slots: [a, b], diagonal, ref entries } in &self.plan.classes {
            let sum = compensated_sum(entries.iter().map(|&(at, value)| value * self.inverse[at]));
            for ((group, part), own) in [(a, b), (b, a)].into_iter().take(2 - usize::from(diagonal))
            {
                for row in 0..2 {
                    covariances[pattern][own.0][(row, own.1)] +=
                        self.roots[group][(row, part)] * sum;
                }
            }
        }
        let patterns = || self.weights.iter().zip(&covariances);
        let effect = |group: usize| {
            let slope: Square = patterns().map(|(&weight, all)| weight * all[group]).sum();
            slope * self.roots[group].inverse()
        };
        let residual = patterns().zip(self.plan.pattern_counts).map(|((&weight, all), count)| {
            let fit: Square =
                all.iter().zip(&self.roots).map(|(&c, root)| c * root.transpose()).sum();
            weight * count as f64 + weight * fit * weight * -1.0
        });
        Ok((0..self.roots.len() - 1).map(effect).chain([residual.sum()]).collect())
    }

    fn fixed_covariance(&mut self, columns: &[usize]) -> Result<FixedCovariance> {
        self.invert()?;
        let EquationPlan { structure, column_of, nodes, .. } = &*self.plan;
        let fixed = &column_of[column_of.len() - nodes.fixed().len()..];
        let unit = |i, j: usize| f64::from(i == fixed[columns[j]] as usize);
        let mut sides = Mat::from_fn(structure.size(), columns.len(), unit);
        self.factor.solve(structure, &mut sides, &self.workers);
        Ok(FixedCovariance {
            diagonal: fixed.iter().map(|&j| self.inverse[structure.diagonal(j as usize)]).collect(),
            columns: Mat::from_fn(fixed.len(), columns.len(), |i, j| sides[(fixed[i] as usize, j)]),
        })
    }

    fn prediction_errors(&mut self, effect: usize) -> Result<Option<Vec<Square>>> {
        self.invert()?;
        let (plan, root) = (&self.plan, self.roots[effect]);
        let between = |a: usize, b: usize| {
            let mut block = Square::default();
            for (first, (_, i)) in plan.nodes.equations(a) {
                for (second, (_, j)) in plan.nodes.equations(b) {
                    block[(i, j)] = self.inverse[plan.position(first, second)];
                }
            }
            block
        };
        let sources = plan.loading.as_ref().map(|loading| loading.transpose());
        let error = |level: usize| {
            watch::checkpoint()?;
            let spherical = match sources.as_ref().map(|sources| sources.column(level)) {
                None => between(level, level),
                Some(own) => {
                    let row = |(a, s)| own.clone().map(move |(b, t)| between(a, b) * (s * t));
                    own.clone().flat_map(row).sum()
                }
            };
            Ok(root * spherical * root.transpose())
        };
        plan.nodes.groups[effect].clone().map(error).collect::<Result<_>>().map(Some)
    }
}

//! The likelihood's linear algebra from the Cholesky factor of the equations.

use super::nodes::DesignColumn;
use super::plan::{Class, EquationPlan};
use crate::algebra::small::{Root, Small};
use crate::algebra::sparse::{Factor, Pivots, Sparse};
use crate::algebra::{compensated_sum, cross_product};
use crate::kernel::field::Field;
use crate::resources::Workers;
use crate::solve::{FixedCovariance, GlsFit, Plan, Solver};
use crate::spec::block::total_of;
use faer::{Mat, Par};
use proflik_model::{watch, Result};
use std::collections::BTreeMap;
use std::sync::Arc;

/// Columns of the inverse that are held together.
const SOLVED_AT_ONCE: usize = 32;

pub(super) struct EquationSolver<'a> {
    pub plan: Arc<EquationPlan<'a>>,
    /// The plan's cross-products under other weights, once there are some.
    pub reweighted: Option<Vec<f64>>,
    workers: Workers,
    factor: Factor,
    pub inverse: Vec<f64>,
    /// Of each block but the residual's.
    roots: Vec<Root>,
    /// For each design column, traits by a node's equations: its rows of Λ, or a fixed effect's
    /// trait.
    pub maps: Vec<Small>,
    /// The inverse residual covariance for each pattern.
    weights: Vec<Small>,
    /// The blocks whose kernels have parameters, each with its field and the inverse of that.
    fields: BTreeMap<usize, (Arc<Field>, Sparse)>,
}

/// A vector for each trait.
type ByTrait = Vec<Vec<f64>>;

impl<'a> Plan<'a> for EquationPlan<'a> {
    fn solver(self: Arc<Self>, workers: Workers) -> Box<dyn Solver + 'a> {
        Box::new(EquationSolver::new(self, workers))
    }

    fn operations(&self) -> f64 {
        self.structure.operations()
    }

    fn needs_inverses(&self) -> bool {
        true
    }

    fn least_eigenvalue(&self, block: usize) -> f64 {
        self.least_eigenvalues[block]
    }
}

impl<'a> EquationSolver<'a> {
    pub fn new(plan: Arc<EquationPlan<'a>>, workers: Workers) -> Self {
        let (reweighted, factor, inverse, roots, maps, weights, fields) = Default::default();
        Self { plan, reweighted, workers, factor, inverse, roots, maps, weights, fields }
    }

    /// The traits that a design column of a block acts on, each with its row of G.
    fn rows(&self, design_column: &DesignColumn) -> impl Iterator<Item = (usize, usize)> + '_ {
        let block = &self.plan.blocks[design_column.section];
        block.traits.iter().copied().zip((design_column.column..).step_by(block.columns.len()))
    }

    fn map(&self, design_column: &DesignColumn) -> Small {
        let mut map =
            Small::zeros(self.plan.traits, self.plan.nodes.sections[design_column.section].width);
        match self.roots.get(design_column.section) {
            Some(root) => self
                .rows(design_column)
                .for_each(|(trait_index, row)| map.set_row(trait_index, &root.matrix.row(row))),
            None => map[design_column.section - self.roots.len()] = 1.0,
        }
        map
    }

    /// Visits each predictor that bears on a trait, with the column of one of its equations in the
    /// factor, and the weight between them.
    fn for_each_link(&self, trait_index: usize, mut visit: impl FnMut(usize, usize, f64)) {
        let EquationPlan { nodes, column_of, .. } = &*self.plan;
        for (design_column, map) in nodes.design_columns.iter().zip(&self.maps) {
            let section = &nodes.sections[design_column.section];
            for (part, &weight) in
                map.row(trait_index).iter().enumerate().filter(|&(_, &weight)| weight != 0.0)
            {
                let columns = column_of[section.equations(0).start..]
                    .iter()
                    .skip(part)
                    .step_by(section.width);
                design_column
                    .predictors
                    .clone()
                    .zip(columns)
                    .for_each(|(i, &j)| visit(i, j as usize, weight));
            }
        }
    }

    /// R⁻¹ times a vector over the observations, laid out by record.
    fn weighted(&self, vector: &[f64]) -> ByTrait {
        let plan = &self.plan;
        let mut weighted = vec![vec![0.0; plan.records.len()]; plan.traits];
        for (&(trait_index, record), value) in plan.observations.iter().zip(vector) {
            let (pattern, weight) = plan.records[record as usize];
            let inverse = &self.weights[pattern].as_slice()[trait_index as usize * plan.traits..];
            for (weighted, entry) in weighted.iter_mut().zip(inverse) {
                weighted[record as usize] += entry * weight * value;
            }
        }
        weighted
    }

    fn right_side(&self, weighted: &ByTrait, side: &mut [f64]) {
        let plan = &self.plan;
        for (trait_index, weighted) in weighted.iter().enumerate() {
            let sums = plan.incidence.times(weighted);
            let sums = plan.loading.as_ref().map(|t| t.transpose_times(&sums)).unwrap_or(sums);
            self.for_each_link(trait_index, |predictor, column, weight| {
                side[column] += weight * sums[predictor]
            });
        }
    }

    fn right_sides(&self, count: usize, mut weighted: impl FnMut(usize) -> ByTrait) -> Mat<f64> {
        let mut sides = Mat::zeros(self.plan.structure.size(), count);
        (0..count).for_each(|j| self.right_side(&weighted(j), sides.col_as_slice_mut(j)));
        sides
    }

    /// The solution of the equations for each of `count` weighted vectors.
    pub fn solutions(&self, count: usize, weighted: impl Fn(usize) -> ByTrait) -> Mat<f64> {
        let mut sides = self.right_sides(count, weighted);
        self.factor.solve(&self.plan.structure, &mut sides, &self.workers);
        sides
    }

    /// A solution's value for each record, on one trait.
    pub fn fitted(&self, solution: &[f64], trait_index: usize) -> Vec<f64> {
        let plan = &self.plan;
        let mut u = vec![0.0; plan.nodes.predictor_count()];
        self.for_each_link(trait_index, |predictor, column, weight| {
            u[predictor] += weight * solution[column]
        });
        plan.incidence.transpose_times(&plan.loading.as_ref().map(|t| t.times(&u)).unwrap_or(u))
    }

    /// Replaces the vector by P times it. The quadratic form is taken as the penalised sum of
    /// squares, where an error in the solution counts only in second order.
    fn finish(&self, solution: &[f64], vector: &mut [f64]) -> GlsFit {
        let plan = &self.plan;
        let fitted: ByTrait = (0..plan.traits).map(|index| self.fitted(solution, index)).collect();
        let at = |all: &ByTrait, &(trait_index, record): &(u8, u32)| {
            all[trait_index as usize][record as usize]
        };
        vector.iter_mut().zip(&plan.observations).for_each(|(v, o)| *v -= at(&fitted, o));
        let weighted = self.weighted(vector);
        let squares = vector.iter_mut().zip(&plan.observations).map(|(value, observation)| {
            std::mem::replace(value, at(&weighted, observation)) * *value
        });
        let value = |equation: usize| solution[plan.column_of[equation] as usize];
        let random = plan.nodes.sections.iter().zip(&plan.blocks[..self.roots.len()]);
        let penalties = random.enumerate().flat_map(|(index, (section, block))| {
            let precision = self
                .fields
                .get(&index)
                .map_or(&plan.priors[block.term].precision, |field| &field.1);
            (0..section.width).map(move |part| {
                let levels = 0..section.nodes.len();
                let v: Vec<f64> =
                    levels.map(|level| value(section.equations(level).start + part)).collect();
                let pulls = precision.transpose_times(&v);
                compensated_sum(pulls.into_iter().zip(v).map(|(pull, v)| pull * v))
            })
        });
        GlsFit {
            quadratic: compensated_sum(squares.chain(penalties)),
            coefficients: self.fixed_equations().map(value).collect(),
        }
    }

    /// Each entry of the lower triangle of a matrix with the pattern of a block's Q, with its position
    /// in the factor, and whether it lies on the diagonal.
    fn placed<'m>(
        plan: &'m EquationPlan,
        block: usize,
        matrix: &'m Sparse,
    ) -> impl Iterator<Item = (usize, f64, bool)> + 'm {
        let places = plan.prior_entries[block].chunks(plan.blocks[block].rank);
        let lower = matrix.triplets().filter(|&(i, j, _)| i >= j);
        lower.zip(places).flat_map(|((i, j, value), places)| {
            places.iter().map(move |place| (place.0, value, i == j))
        })
    }

    fn fixed_equations(&self) -> std::ops::Range<usize> {
        let nodes = &self.plan.nodes;
        nodes.sections[self.roots.len()].equations(0).start..nodes.equation_count()
    }

    pub fn invert(&mut self) -> Result<()> {
        let EquationPlan { structure, leading, .. } = &*self.plan;
        self.factor.selected_inverse(structure, *leading, &mut self.inverse, &self.workers)
    }
}

impl Solver for EquationSolver<'_> {
    fn factorise(&mut self, covariances: &[Small]) -> Result<Option<f64>> {
        let plan = &*self.plan.clone();
        let inverses = plan.patterns.iter().map(|pattern| pattern.invert(covariances, plan.traits));
        let Some((weights, log_dets)) = inverses.collect::<Option<(Vec<_>, Vec<_>)>>() else {
            return Ok(None);
        };
        let residual =
            total_of(&plan.blocks, covariances, plan.traits, |k| plan.blocks[k].is_residual);
        let random = plan.blocks.iter().zip(covariances).filter(|(block, _)| !block.is_residual);
        self.roots = random
            .map(|(block, covariance)| block.root(covariance, &residual).truncated(block.rank))
            .collect();
        self.maps =
            plan.nodes.design_columns.iter().map(|design_column| self.map(design_column)).collect();
        self.weights = weights;

        self.factor.clear(&plan.structure);
        let stored = &mut self.factor.values;
        let products = self.reweighted.as_ref().unwrap_or(&plan.products);
        plan.prior_entries.iter().flatten().for_each(|&(at, value)| stored[at] = value);
        let mut priors_log_det = plan.log_det;
        for (&index, (field, precision)) in &self.fields {
            Self::placed(plan, index, precision).for_each(|(at, value, _)| stored[at] = value);
            let block = &plan.blocks[index];
            priors_log_det +=
                block.rank as f64 * (field.log_det(None) - plan.priors[block.term].log_det);
        }
        for &Class { pattern, design_columns: [a, b], within_node, ref values, ref positions } in
            &plan.classes
        {
            let mut weights = self.maps[a].tr_mul(&(&self.weights[pattern] * &self.maps[b]));
            if within_node {
                weights.set_diagonal(&(weights.diagonal() * 2.0));
            }
            for (value, positions) in
                products[values.clone()].iter().zip(positions.chunks_exact(weights.len()))
            {
                positions
                    .iter()
                    .zip(weights.as_slice())
                    .for_each(|(&at, weight)| stored[at] += weight * value);
            }
        }
        let definite = self.factor.factorise(&plan.structure, Pivots::Positive, &self.workers)?;
        let log_det = || self.factor.log_det(&plan.structure, plan.leading);
        Ok(definite.then(|| log_dets.iter().sum::<f64>() + priors_log_det + log_det()))
    }

    fn is_rough(&self) -> bool {
        self.factor.rough
    }

    fn project(&self, vectors: &mut Mat<f64>) -> Result<Vec<GlsFit>> {
        let solutions = self.solutions(vectors.ncols(), |j| self.weighted(vectors.col_as_slice(j)));
        let fit = |j| self.finish(solutions.col_as_slice(j), vectors.col_as_slice_mut(j));
        Ok((0..solutions.ncols()).map(fit).collect())
    }

    /// W'R⁻¹W less what the equations explain, which takes only half of each solution.
    fn projected_products(&self, vectors: Mat<f64>) -> Result<Mat<f64>> {
        let mut images = Mat::zeros(vectors.nrows(), vectors.ncols());
        let mut sides = self.right_sides(vectors.ncols(), |j| {
            let weighted = self.weighted(vectors.col_as_slice(j));
            let image = images.col_as_slice_mut(j).iter_mut().zip(&self.plan.observations);
            image.for_each(|(value, &(t, record))| *value = weighted[t as usize][record as usize]);
            weighted
        });
        self.factor.forward(&self.plan.structure, &mut sides, &self.workers);
        Ok(cross_product(vectors.as_ref(), images.as_ref(), Par::Seq)
            - cross_product(sides.as_ref(), sides.as_ref(), Par::Seq))
    }

    fn traces(&mut self) -> Result<Vec<Small>> {
        self.invert()?;
        let plan = &self.plan;
        // Half the derivative along each map, and each pattern's summed error covariance of the fit.
        let mut slopes: Vec<Small> = self.maps.iter().map(|map| map * 0.0).collect();
        let mut errors = vec![Small::zeros(plan.traits, plan.traits); plan.patterns.len()];
        for &Class { pattern, design_columns: [a, b], ref values, ref positions, .. } in
            &plan.classes
        {
            let (rows, columns) = (self.maps[a].ncols(), self.maps[b].ncols());
            let values = &self.reweighted.as_ref().unwrap_or(&plan.products)[values.clone()];
            let sums = Small::from_fn(rows, columns, |i, j| {
                let entry_positions = positions[i + rows * j..].iter().step_by(rows * columns);
                compensated_sum(
                    entry_positions.zip(values).map(|(&at, value)| value * self.inverse[at]),
                )
            });
            let across = &self.maps[a] * &sums;
            slopes[a] += &self.weights[pattern] * &self.maps[b] * sums.transpose();
            slopes[b] += &self.weights[pattern] * &across;
            let half = across * self.maps[b].transpose();
            errors[pattern] += &half + half.transpose();
        }
        let mut traces: Vec<Small> =
            plan.blocks.iter().map(|block| Small::zeros(block.size(), block.size())).collect();
        let mut halves = Vec::from_iter(self.roots.iter().map(|root| &root.matrix * 0.0));
        for (design_column, slope) in plan.nodes.design_columns.iter().zip(slopes) {
            let Some(half) = halves.get_mut(design_column.section) else { break };
            self.rows(design_column)
                .for_each(|(trait_index, row)| half.set_row(row, &slope.row(trait_index)));
        }
        for ((trace, root), half) in traces.iter_mut().zip(&self.roots).zip(halves) {
            *trace = root.divide(&half);
        }
        for ((pattern, weight), error) in plan.patterns.iter().zip(&self.weights).zip(errors) {
            let trace = weight * pattern.records.len() as f64 - weight * error * weight;
            traces[pattern.block] += plan.blocks[pattern.block].among_traits(&trace);
        }
        Ok(traces)
    }

    fn use_field(&mut self, block: usize, field: Arc<Field>) {
        let precision = field.precision(None);
        self.fields.insert(block, (field, precision));
    }

    fn field_traces(&self, block: usize, _: &Small) -> Vec<f64> {
        let (plan, field) = (&*self.plan, &self.fields[&block].0);
        let slope = |along: Option<usize>| {
            let change = field.precision(along);
            let terms = Self::placed(plan, block, &change).map(|(at, value, is_diagonal)| {
                (2.0 - f64::from(is_diagonal)) * value * self.inverse[at]
            });
            compensated_sum(terms) + plan.blocks[block].rank as f64 * field.log_det(along)
        };
        (0..field.parameter_count()).map(Some).map(slope).collect()
    }

    fn fixed_covariance(&mut self, columns: &[usize]) -> Result<FixedCovariance> {
        self.invert()?;
        let EquationPlan { structure, column_of, .. } = &*self.plan;
        let fixed = &column_of[self.fixed_equations()];
        let mut found = Mat::zeros(fixed.len(), columns.len());
        for (round, chunk) in columns.chunks(SOLVED_AT_ONCE).enumerate() {
            watch::checkpoint()?;
            let mut sides = Mat::from_fn(structure.size(), chunk.len(), |i, j| {
                f64::from(i == fixed[chunk[j]] as usize)
            });
            self.factor.solve(structure, &mut sides, &self.workers);
            let rows = Mat::from_fn(fixed.len(), chunk.len(), |i, j| sides[(fixed[i] as usize, j)]);
            found.subcols_mut(round * SOLVED_AT_ONCE, chunk.len()).copy_from(rows);
        }
        let diagonal =
            fixed.iter().map(|&j| self.inverse[structure.diagonal(j as usize)]).collect();
        Ok(FixedCovariance { diagonal, columns: found })
    }

    fn prediction_errors(&mut self, block: usize) -> Result<Option<Vec<Vec<f64>>>> {
        self.invert()?;
        let (plan, root) = (&self.plan, &self.roots[block].matrix);
        let section = &plan.nodes.sections[block];
        let sources = plan.priors[plan.blocks[block].term]
            .loading
            .as_ref()
            .map(|loading| loading.transpose());
        let (mut errors, mut spherical) = (vec![Vec::new(); section.width], root * 0.0);
        for level in 0..section.nodes.len() {
            watch::checkpoint()?;
            let level_sources: Vec<_> =
                sources.as_ref().map_or(vec![(level, 1.0)], |all| all.column(level).collect());
            spherical.fill(0.0);
            for (&(a, s), &(b, t)) in
                level_sources.iter().flat_map(|a| level_sources.iter().map(move |b| (a, b)))
            {
                let equations =
                    section.equations(b).flat_map(|j| section.equations(a).map(move |i| (i, j)));
                for (entry, (i, j)) in spherical.iter_mut().zip(equations) {
                    *entry += s * t * self.inverse[plan.position(i, j)];
                }
            }
            for (errors, row) in errors.iter_mut().zip(root.row_iter()) {
                errors.push((row * &spherical).dot(&row));
            }
        }
        Ok(Some(errors))
    }
}

//! The likelihood's linear algebra in the kernel's eigenvectors.

use super::plan::{Free, SpectralPlan};
use crate::algebra::small::{Root, Small};
use crate::algebra::{add_scaled, cholesky, cross_product, dot, update_lower};
use crate::resources::Workers;
use crate::solve::{GlsFit, Plan, Solver};
use crate::spec::block::total_of;
use faer::linalg::matmul::matmul;
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::linalg::triangular_inverse::invert_lower_triangular;
use faer::prelude::ReborrowMut;
use faer::{Accum, Mat, MatRef, Par};
use proflik_model::{watch, Result};
use std::sync::Arc;

/// A variance of H below this share of a typical one is mostly rounding.
const SINGULAR: f64 = 1e-13;

struct SpectralSolver<'a> {
    plan: Arc<SpectralPlan<'a>>,
    workers: Workers,
    /// T, whose rows are the new traits.
    transform: Small,
    /// The inverse standard deviations in H, for each new trait in turn. With T they make H⁻½.
    scales: Vec<f64>,
    roots: Vec<Root>,
    /// H⁻½W, with each block's columns in its scaled effects, level by level.
    whitened: Mat<f64>,
    /// The lower triangle of W'H⁻¹W.
    products: Mat<f64>,
    /// The inverse of the equations' Cholesky factor.
    undo: Mat<f64>,
}

impl<'a> Plan<'a> for SpectralPlan<'a> {
    fn solver(self: Arc<Self>, workers: Workers) -> Box<dyn Solver + 'a> {
        let (transform, scales, roots) = Default::default();
        let [whitened, products, undo] = [(); 3].map(|()| Mat::new());
        Box::new(SpectralSolver {
            plan: self,
            workers,
            transform,
            scales,
            roots,
            whitened,
            products,
            undo,
        })
    }

    fn rotate(&self, vector: Vec<f64>) -> Vec<f64> {
        self.rotated(&vector)
    }
}

impl SpectralSolver<'_> {
    /// Finds H⁻½, and gives the log determinant of H.
    fn diagonalise(&mut self, covariances: &[Small]) -> Option<f64> {
        let plan = &self.plan;
        let [genetic, residual] = [plan.dense, covariances.len() - 1]
            .map(|block| total_of(&plan.blocks, covariances, plan.traits, |k| k == block));
        let sum = (&genetic + &residual).cholesky()?.unpack();
        let undo = sum.solve_lower_triangular(&Small::identity(plan.traits, plan.traits))?;
        let vectors = (&undo * &genetic * undo.transpose()).symmetric_eigen().eigenvectors;
        self.transform = vectors.tr_mul(&undo);
        let [genetic, residual] = [genetic, residual].map(|covariance| {
            (&self.transform * covariance * self.transform.transpose()).diagonal()
        });
        let mean = plan.blocks[plan.dense].kernel.mean_diagonal;
        self.scales.clear();
        for (g, r) in genetic.iter().zip(&residual) {
            self.scales
                .extend(plan.eigenvalues.iter().map(|value| (value / mean * g + r).sqrt().recip()));
        }
        let regular = self.scales.iter().all(|scale| scale * scale * SINGULAR < 1.0);
        let shared = plan.eigenvalues.len() as f64 * sum.diagonal().map(f64::ln).sum();
        regular.then(|| 2.0 * (shared - self.scales.iter().map(|scale| scale.ln()).sum::<f64>()))
    }

    /// Forms H⁻½W, and gives the number of its columns that have a prior.
    fn whiten_columns(&mut self) -> usize {
        let (plan, size) = (&self.plan, self.plan.eigenvalues.len());
        let random =
            plan.groups.iter().map(|(block, z)| plan.blocks[*block].size() * z[0].ncols()).sum();
        let free: usize = plan.free.iter().map(|free| free.columns.ncols()).sum();
        self.whitened.resize_with(self.scales.len(), random + free, |_, _| 0.0);
        let mut next = 0;
        // Each source is a trait, a weight and a column over the records.
        let mut push = |sources: &mut dyn Iterator<Item = (usize, f64, &[f64])>| {
            let column = self.whitened.col_as_slice_mut(next);
            column.fill(0.0);
            for (trait_index, weight, values) in sources.filter(|source| source.1 != 0.0) {
                for (part, share) in column.chunks_mut(size).zip(self.transform.column(trait_index))
                {
                    add_scaled(part, weight * share, values);
                }
            }
            column.iter_mut().zip(&self.scales).for_each(|(entry, scale)| *entry *= scale);
            next += 1;
        };
        for ((block, designs), root) in plan.groups.iter().zip(&self.roots) {
            for (level, weights) in (0..designs[0].ncols())
                .flat_map(|j| root.matrix.column_iter().map(move |weights| (j, weights)))
            {
                push(&mut weights.iter().enumerate().map(|(index, &weight)| {
                    let (trait_index, column) = plan.blocks[*block].coefficient(index);
                    (trait_index, weight, designs[column].col_as_slice(level))
                }));
            }
        }
        for Free { trait_index, columns } in &plan.free {
            (0..columns.ncols()).for_each(|j| {
                push(&mut [(*trait_index, 1.0, columns.col_as_slice(j))].into_iter())
            });
        }
        random
    }

    /// The columns of W whose determinant the likelihood has.
    fn leading(&self) -> usize {
        self.whitened.ncols() - if self.plan.reml { 0 } else { self.plan.fixed }
    }

    /// Multiplies each record's traits by a matrix.
    fn mix(&self, matrix: &Small, vector: &[f64]) -> Vec<f64> {
        let (size, mut mixed) = (self.plan.eigenvalues.len(), vec![0.0; vector.len()]);
        for (source, weights) in vector.chunks(size).zip(matrix.column_iter()) {
            mixed
                .chunks_mut(size)
                .zip(weights)
                .for_each(|(part, &weight)| add_scaled(part, weight, source));
        }
        mixed
    }

    /// Multiplies each column by H⁻½, and gives the equations' right sides after one triangular solve.
    fn whiten(&self, vectors: &mut Mat<f64>) -> Mat<f64> {
        for j in 0..vectors.ncols() {
            let mixed = self.mix(&self.transform, vectors.col_as_slice(j));
            let entries = vectors.col_as_slice_mut(j).iter_mut().zip(mixed).zip(&self.scales);
            entries.for_each(|((entry, mixed), scale)| *entry = mixed * scale);
        }
        let sides = cross_product(self.whitened.as_ref(), vectors.as_ref(), Par::Seq);
        cross_product(self.undo.transpose(), sides.as_ref(), Par::Seq)
    }
}

impl Solver for SpectralSolver<'_> {
    fn factorise(&mut self, covariances: &[Small]) -> Result<Option<f64>> {
        let Some(log_det) = self.diagonalise(covariances) else { return Ok(None) };
        let (plan, blocks) = (&self.plan, &self.plan.blocks);
        let total = total_of(blocks, covariances, plan.traits, |_| true);
        self.roots =
            plan.groups.iter().map(|&(k, _)| blocks[k].root(&covariances[k], &total)).collect();
        let (random, width) = (self.whiten_columns(), self.whitened.ncols());
        let (mut products, rows) = (Mat::zeros(width, width), self.whitened.transpose());
        watch::checkpoint()?;
        self.workers.run(|par| update_lower(products.rb_mut(), rows, rows, 1.0, par));
        let mut factor = products.clone();
        (0..random).for_each(|j| factor[(j, j)] += 1.0);
        if cholesky(factor.rb_mut(), Par::Seq).is_none() {
            return Ok(None);
        }
        (self.products, self.undo) = (products, Mat::zeros(width, width));
        invert_lower_triangular(self.undo.rb_mut(), factor.as_ref(), Par::Seq);
        Ok(Some(log_det + 2.0 * (0..self.leading()).map(|j| factor[(j, j)].ln()).sum::<f64>()))
    }

    fn is_rough(&self) -> bool {
        (0..self.undo.ncols())
            .any(|j| SINGULAR * self.products[(j, j)] * self.undo[(j, j)].powi(2) > 1.0)
    }

    fn project(&self, vectors: &mut Mat<f64>) -> Result<Vec<GlsFit>> {
        let solutions = cross_product(self.undo.as_ref(), self.whiten(vectors).as_ref(), Par::Seq);
        matmul(vectors.rb_mut(), Accum::Add, &self.whitened, &solutions, -1.0, Par::Seq);
        let free: usize = self.plan.free.iter().map(|free| free.columns.ncols()).sum();
        let (width, back) = (solutions.nrows(), self.transform.transpose());
        let fit = |j: usize| {
            let (vector, solution) = (vectors.col_as_slice_mut(j), solutions.col_as_slice(j));
            let quadratic =
                dot(vector, vector) + dot(&solution[..width - free], &solution[..width - free]);
            vector.iter_mut().zip(&self.scales).for_each(|(entry, scale)| *entry *= scale);
            let mixed = self.mix(&back, vector);
            vector.copy_from_slice(&mixed);
            GlsFit { quadratic, coefficients: solution[width - self.plan.fixed..].to_vec() }
        };
        Ok((0..solutions.ncols()).map(fit).collect())
    }

    fn projected_products(&self, mut vectors: Mat<f64>) -> Result<Mat<f64>> {
        let explained = self.whiten(&mut vectors);
        let square = |matrix: &Mat<f64>| cross_product(matrix.as_ref(), matrix.as_ref(), Par::Seq);
        Ok(square(&vectors) - square(&explained))
    }

    fn traces(&mut self) -> Result<Vec<Small>> {
        watch::checkpoint()?;
        let (plan, leading, size) = (&self.plan, self.leading(), self.plan.eigenvalues.len());
        let (undo, whole) = (self.undo.get(..leading, ..leading), BlockStructure::Rectangular);
        // Multiplies by the transposed inverse factor.
        let undone = |matrix: MatRef<f64>| {
            let (mut product, upper) =
                (Mat::zeros(matrix.nrows(), leading), BlockStructure::TriangularUpper);
            self.workers.run(|par| {
                triangular::matmul(
                    &mut product,
                    whole,
                    Accum::Replace,
                    matrix,
                    whole,
                    undo.transpose(),
                    upper,
                    1.0,
                    par,
                )
            });
            product
        };
        let mut traces: Vec<Small> = vec![Small::default(); plan.blocks.len()];

        // Each record's block of P in the new traits is that of S(I - FF')S, for the scales S.
        let explained = undone(self.whitened.subcols(0, leading));
        let mut sums = [(); 2].map(|()| Small::zeros(plan.traits, plan.traits));
        for (a, b) in (0..plan.traits).flat_map(|a| (0..=a).map(move |b| (a, b))) {
            let mut entries = vec![f64::from(a == b); size];
            for column in (0..leading).map(|j| explained.col_as_slice(j)) {
                let products = column[a * size..].iter().zip(&column[b * size..]);
                entries.iter_mut().zip(products).for_each(|(entry, (a, b))| *entry -= a * b);
            }
            let scales = self.scales[a * size..].iter().zip(&self.scales[b * size..]);
            entries.iter_mut().zip(scales).for_each(|(entry, (a, b))| *entry *= a * b);
            for (sum, value) in
                sums.iter_mut().zip([dot(&entries, &plan.eigenvalues), entries.iter().sum()])
            {
                (sum[(a, b)], sum[(b, a)]) = (value, value);
            }
        }
        for (block, sum) in [plan.dense, traces.len() - 1].into_iter().zip(sums) {
            traces[block] =
                plan.blocks[block].among_traits(&(self.transform.tr_mul(&sum) * &self.transform));
        }

        // In scaled effects, Z'PZ is the block of W'H⁻¹W times the inverse of the equations.
        let (mut inverse, lower) = (Mat::zeros(leading, leading), BlockStructure::TriangularLower);
        let upper = BlockStructure::TriangularUpper;
        triangular::matmul(
            &mut inverse,
            lower,
            Accum::Replace,
            undo.transpose(),
            upper,
            undo,
            lower,
            1.0,
            Par::Seq,
        );
        let [products, inverse] = [&self.products, &inverse]
            .map(|lower| Mat::from_fn(leading, leading, |i, j| lower[(i.max(j), i.min(j))]));
        let mut first = 0;
        for ((block, designs), root) in plan.groups.iter().zip(&self.roots) {
            let (width, levels) = (root.matrix.ncols(), designs[0].ncols());
            let scaled = Small::from_fn(width, width, |a, b| {
                let nodes = (first..).step_by(width).take(levels);
                nodes.map(|j| dot(products.col_as_slice(j + a), inverse.col_as_slice(j + b))).sum()
            });
            traces[*block] = root.inverse.tr_mul(&scaled) * &root.inverse;
            first += width * levels;
        }
        Ok(traces)
    }
}

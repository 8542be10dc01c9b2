//! The likelihood's linear algebra from the Cholesky factor of V.

use super::plan::{FamilyPlan, Packed};
use crate::algebra::small::Small;
use crate::algebra::sparse::{Factor, FactorStructure, Pivots};
use crate::algebra::{add_scaled, cross_product};
use crate::kernel::field::Field;
use crate::resources::Workers;
use crate::solve::{FixedCovariance, GlsFit, Plan, Solver};
use crate::spec::block::total_of;
use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, Par};
use proflik_model::Result;
use std::collections::BTreeMap;
use std::sync::Arc;

/// What the solver keeps while the weights change.
#[derive(Default)]
pub(super) struct Reweighted {
    /// V without the residual, stored as the factor is, and the covariances that give it.
    pub prior: Vec<f64>,
    pub covariances: Vec<Small>,
    /// The inverse weights, in the order of the rows.
    pub noise: Vec<f64>,
}

pub(super) struct FamilySolver<'a> {
    pub plan: Arc<FamilyPlan<'a>>,
    pub workers: Workers,
    pub factor: Factor,
    pub inverse: Vec<f64>,
    pub reweighted: Reweighted,
    /// With V = LL' and X'V⁻¹X = MM', the orthonormal columns L⁻¹XM⁻ᵀ.
    whitened: Mat<f64>,
    /// M⁻¹.
    fixed_root: Mat<f64>,
    /// V has this multiple of xx' added for each column x of X. REML is blind to that, and it lets
    /// the residual be 0 when a centred matrix is singular only along the intercept.
    added: Vec<f64>,
    /// The kernels that have parameters, by their blocks.
    fields: BTreeMap<usize, Arc<Field>>,
    pub packed: Packed,
}

impl<'a> Plan<'a> for FamilyPlan<'a> {
    fn solver(self: Arc<Self>, workers: Workers) -> Box<dyn Solver + 'a> {
        Box::new(FamilySolver::new(self, workers))
    }

    fn deficit(&self) -> f64 {
        self.deficit
    }
}

impl<'a> FamilySolver<'a> {
    pub fn new(plan: Arc<FamilyPlan<'a>>, workers: Workers) -> Self {
        let (whitened, fixed_root, added) = (Mat::new(), Mat::new(), vec![0.0; plan.x.ncols()]);
        let (factor, inverse, reweighted, fields, packed) = Default::default();
        Self {
            plan,
            workers,
            factor,
            inverse,
            reweighted,
            whitened,
            fixed_root,
            added,
            fields,
            packed,
        }
    }

    fn assemble(&mut self, covariances: &[Small]) {
        let plan = &self.plan;
        plan.assemble(covariances, &self.packed, &mut self.factor);
        let mut total =
            total_of(&plan.blocks, covariances, plan.traits, |k| !self.fields.contains_key(&k));
        for (&k, field) in &self.fields {
            let variances = field.diagonal();
            let mean = variances.iter().sum::<f64>() / variances.len() as f64;
            total += plan.blocks[k].contribution(&covariances[k], plan.traits) * mean;
        }
        plan.confined
            .iter()
            .for_each(|&(j, trait_index)| self.added[j] = total[(trait_index, trait_index)]);
        let columns = Mat::from_fn(plan.x.nrows(), plan.confined.len(), |i, index| {
            let j = plan.confined[index].0;
            plan.x[(i, j)] * self.added[j].sqrt()
        });
        add_outer(&plan.structure, &mut self.factor.values, &columns, 1.0);
    }

    /// Fits the fixed effects, and gives the log determinant of X'V⁻¹X.
    fn whiten(&mut self) -> Result<Option<f64>> {
        let mut whitened = self.plan.x.clone();
        self.factor.forward(&self.plan.structure, &mut whitened, &self.workers);
        let fixed = whitened.ncols();
        let products = cross_product(whitened.as_ref(), whitened.as_ref(), Par::Seq);
        let Some((structure, root)) = Factor::of_dense(&products)? else { return Ok(None) };
        self.fixed_root = Mat::identity(fixed, fixed);
        root.forward(&structure, &mut self.fixed_root, &self.workers);
        self.whitened = cross_product(whitened.transpose(), self.fixed_root.transpose(), Par::Seq);
        Ok(Some(root.log_det(&structure, fixed)))
    }

    /// L⁻¹ times the vectors: their residuals from the whitened fixed effects, and their coordinates
    /// along those.
    fn whitened_residuals(&self, vectors: &Mat<f64>) -> (Mat<f64>, Mat<f64>) {
        let FamilyPlan { structure, order, .. } = &*self.plan;
        let mut sides =
            Mat::from_fn(order.len(), vectors.ncols(), |i, j| vectors[(order[i] as usize, j)]);
        self.factor.forward(structure, &mut sides, &self.workers);
        let along = cross_product(self.whitened.as_ref(), sides.as_ref(), Par::Seq);
        matmul(&mut sides, Accum::Add, &self.whitened, &along, -1.0, Par::Seq);
        (sides, along)
    }
}

impl Solver for FamilySolver<'_> {
    fn factorise(&mut self, covariances: &[Small]) -> Result<Option<f64>> {
        self.assemble(covariances);
        let (structure, size) = (&self.plan.structure, self.plan.order.len());
        if !self.factor.factorise(structure, Pivots::Positive, &self.workers)? {
            return Ok(None);
        }
        let log_det = self.factor.log_det(structure, size);
        Ok(self.whiten()?.map(|fixed| if self.plan.reml { log_det + fixed } else { log_det }))
    }

    fn is_rough(&self) -> bool {
        self.factor.rough
    }

    fn project(&self, vectors: &mut Mat<f64>) -> Result<Vec<GlsFit>> {
        let FamilyPlan { structure, order, .. } = &*self.plan;
        let (count, (mut sides, along)) = (vectors.ncols(), self.whitened_residuals(vectors));
        let coefficients = cross_product(self.fixed_root.as_ref(), along.as_ref(), Par::Seq);
        let fit = |j: usize| GlsFit {
            quadratic: sides.col(j).squared_norm_l2(),
            coefficients: coefficients.col_as_slice(j).to_vec(),
        };
        let fits = (0..count).map(fit).collect();
        self.factor.backward(structure, &mut sides, &self.workers);
        for j in 0..count {
            order
                .iter()
                .zip(sides.col_as_slice(j))
                .for_each(|(&o, &v)| vectors[(o as usize, j)] = v);
        }
        Ok(fits)
    }

    fn projected_products(&self, vectors: Mat<f64>) -> Result<Mat<f64>> {
        let (residuals, _) = self.whitened_residuals(&vectors);
        Ok(cross_product(residuals.as_ref(), residuals.as_ref(), Par::Seq))
    }

    fn traces(&mut self) -> Result<Vec<Small>> {
        let FamilyPlan { structure, reml, .. } = &*self.plan;
        let inverse = &mut self.inverse;
        self.factor.selected_inverse(structure, structure.size(), inverse, &self.workers)?;
        if *reml {
            let mut fitted = self.whitened.clone();
            self.factor.backward(structure, &mut fitted, &self.workers);
            add_outer(structure, inverse, &fitted, -1.0);
        }
        (0..structure.size()).for_each(|j| inverse[structure.diagonal(j)] /= 2.0);
        Ok((0..self.plan.blocks.len()).map(|k| self.plan.trace(k, &self.packed, inverse)).collect())
    }

    fn use_field(&mut self, block: usize, field: Arc<Field>) {
        self.packed.insert(block, self.plan.pack_field(block, &field, None));
        self.fields.insert(block, field);
    }

    fn field_traces(&self, block: usize, covariance: &Small) -> Vec<f64> {
        let field = &self.fields[&block];
        let slope = |along: usize| {
            let change = Packed::from([(block, self.plan.pack_field(block, field, Some(along)))]);
            self.plan.trace(block, &change, &self.inverse).dot(covariance)
        };
        (0..field.parameter_count()).map(slope).collect()
    }

    fn fixed_covariance(&mut self, columns: &[usize]) -> Result<FixedCovariance> {
        let mut all = cross_product(self.fixed_root.as_ref(), self.fixed_root.as_ref(), Par::Seq);
        self.added.iter().enumerate().for_each(|(j, added)| all[(j, j)] -= added);
        Ok(FixedCovariance {
            diagonal: (0..all.nrows()).map(|j| all[(j, j)]).collect(),
            columns: Mat::from_fn(all.nrows(), columns.len(), |i, j| all[(i, columns[j])]),
        })
    }
}

/// Adds `factor` times the blocks of CC' to values stored in a block-diagonal structure.
fn add_outer(structure: &FactorStructure, values: &mut [f64], columns: &Mat<f64>, factor: f64) {
    for node in structure.supernodes().iter().filter(|_| columns.ncols() > 0) {
        let panel = &mut values[node.values()];
        if node.is_small() {
            for j in 0..columns.ncols() {
                let source = &columns.col_as_slice(j)[node.first..];
                for (target, weight) in panel.chunks_exact_mut(node.height).zip(source) {
                    add_scaled(target, factor * weight, source);
                }
            }
        } else {
            let rows = columns.subrows(node.first, node.height);
            let top = rows.subrows(0, node.width).transpose();
            matmul(node.view_mut(panel), Accum::Add, rows, top, factor, Par::Seq);
        }
    }
}

//! The iterative back end as a `Solver`.

use super::operator::Variance;
use super::plan::{doubles_for, IterativePlan};
use crate::algebra::cross_product;
use crate::algebra::krylov::{solve, Operator, FIRST_PROBES};
use crate::algebra::small::Small;
use crate::kernel::genotypes::Digits;
use crate::resources::Workers;
use crate::solve::ratio::{LanczosSetting, Runs};
use crate::solve::{FixedCovariance, GlsFit, Iterative, Plan, Solver};
use faer::{Mat, Par};
use proflik_model::{watch, Result};
use std::sync::{Arc, Mutex};

/// The relative residual of a solution. The fixed effects' error is of the same order.
const RESIDUAL: f64 = 1e-9;
/// Where a product takes more operations than the first of these, estimates are solved only to the
/// second, in single precision. They would otherwise take longer than the profile.
const COSTLY: (f64, f64) = (2e8, 1e-5);

/// It has no log determinant, which estimates and predictions do not need.
struct IterativeSolver<'a> {
    variance: Variance<'a>,
    /// The relative residual of a solution.
    residual: f64,
}

impl<'a> Plan<'a> for IterativePlan<'a> {
    fn solver(self: Arc<Self>, workers: Workers) -> Box<dyn Solver + 'a> {
        let (digits, residual) = match self.product_cost() > COSTLY.0 {
            true => (Digits::Single, COSTLY.1),
            false => (Digits::Double, RESIDUAL),
        };
        Box::new(IterativeSolver { variance: self.variance(Vec::new(), digits, workers), residual })
    }

    fn as_iterative(self: Arc<Self>) -> Option<Arc<dyn Iterative<'a> + 'a>> {
        Some(self)
    }
}

impl<'a> Iterative<'a> for IterativePlan<'a> {
    fn product_cost(&self) -> f64 {
        self.effects
            .iter()
            .map(|effect| effect.loadings.len() as f64 * effect.kernel.product_cost())
            .sum()
    }

    fn require(&self, probes: usize, traits: usize) -> Result<()> {
        self.reserve(doubles_for(probes + traits, &self.layout))
    }

    /// A likelihood is fixed once its products are made, so their rounding is no noise to the
    /// profiler, and single precision will do.
    fn operator(self: Arc<Self>) -> Variance<'a> {
        self.variance(Vec::new(), Digits::Single, self.resources.workers(self.layout.size()))
    }

    fn runs(self: Arc<Self>, traits: Vec<Vec<f64>>) -> Result<Arc<Mutex<Runs<'a>>>> {
        let (layout, mean_diagonal) = (&self.layout, self.effects[0].kernel.mean_diagonal);
        self.require(FIRST_PROBES, traits.len())?;
        let mut operator = self.clone().operator();
        operator.covariances =
            [mean_diagonal.recip(), 0.0].map(|variance| Small::from_element(1, 1, variance)).into();
        let setting = LanczosSetting {
            freedom: layout.freedom(),
            mean_diagonal,
            reml: layout.reml,
            most_probes: self.most_probes(traits.len(), 0),
            log_det: self.log_det(),
            mean_eigenvalue: operator.mean_forms()?[0].expect("a variance's") / mean_diagonal,
        };
        Runs::new(Box::new(operator), setting, traits)
    }
}

impl IterativeSolver<'_> {
    fn project_to(&self, vectors: &mut Mat<f64>, tolerance: f64) -> Result<Vec<GlsFit>> {
        let plan = &self.variance.plan;
        let side = |j: usize| self.variance.scaled(vectors.col_as_slice(j), 1);
        let sides = Vec::from_iter((0..vectors.ncols()).map(side));
        let mut fits = Vec::new();
        for (j, mut solution) in solve(&self.variance, sides, tolerance)?.into_iter().enumerate() {
            vectors
                .col_as_slice_mut(j)
                .copy_from_slice(&self.variance.scaled(&solution.projected, 1));
            for (column, coefficient) in solution.coefficients.iter_mut().enumerate() {
                *coefficient /= plan.scales[plan.layout.trait_of_column(column)];
            }
            fits.push(GlsFit {
                quadratic: solution.quadratic,
                coefficients: solution.coefficients,
            });
        }
        Ok(fits)
    }
}

impl Solver for IterativeSolver<'_> {
    fn factorise(&mut self, covariances: &[Small]) -> Result<Option<f64>> {
        self.variance.covariances = covariances.to_vec();
        Ok(Some(0.0))
    }

    fn is_rough(&self) -> bool {
        false
    }

    fn project(&self, vectors: &mut Mat<f64>) -> Result<Vec<GlsFit>> {
        self.project_to(vectors, self.residual)
    }

    fn projected_products(&self, vectors: Mat<f64>) -> Result<Mat<f64>> {
        let mut projected = vectors.clone();
        // The information needs half the digits of the value.
        self.project_to(&mut projected, self.residual.sqrt())?;
        Ok(cross_product(vectors.as_ref(), projected.as_ref(), Par::Seq))
    }

    fn traces(&mut self) -> Result<Vec<Small>> {
        Ok(self.variance.covariances.iter().map(|covariance| covariance * 0.0).collect())
    }

    /// If w'y is an unbiased estimate, the coefficients fitted to Vw are its covariances.
    fn fixed_covariance(&mut self, columns: &[usize]) -> Result<FixedCovariance> {
        let (plan, rank) = (&self.variance.plan, self.variance.plan.layout.x.width());
        let scale = |j: usize| plan.scales[plan.layout.trait_of_column(j)];
        let mut found =
            FixedCovariance { diagonal: vec![], columns: Mat::zeros(rank, columns.len()) };
        for group in Vec::from_iter(0..rank).chunks(self.variance.width()) {
            watch::progress("fixed effects", group[0] as f64 / rank as f64)?;
            let weights = Vec::from_iter(group.iter().map(|&j| {
                let trait_index = plan.layout.trait_of_column(j);
                let part = &plan.layout.parts[trait_index];
                plan.of_trait(trait_index, &part.fixed.basis_estimator(j - part.columns.start))
            }));
            let images = self
                .variance
                .times(&Vec::from_iter(weights.iter().map(|estimator| &estimator[..])))?;
            for (&j, solution) in group.iter().zip(solve(&self.variance, images, self.residual)?) {
                let entry = |i: usize| solution.coefficients[i] / (scale(i) * scale(j));
                found.diagonal.push(entry(j));
                if let Some(place) = columns.iter().position(|&other| other == j) {
                    (0..rank).for_each(|i| found.columns[(i, place)] = entry(i));
                }
            }
        }
        Ok(found)
    }
}

//! The iterative back end as a `Solver`.

use super::log_det::{probed, Probed};
use super::operator::{diagonals, Variance};
use super::plan::{doubles_for, IterativePlan};
use crate::algebra::krylov::{probe, solve, Average, Operator, FIRST_PROBES};
use crate::algebra::small::{slopes_along_entries, Small};
use crate::algebra::{add_scaled, cross_product};
use crate::covariance::Parameters;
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
/// The error of a deviance that the profiler sees, which must be smooth, and of one that is only a
/// node of the surrogate. Single precision will do for the second.
const SMOOTH: f64 = 1e-9;
const NODE: f64 = 2e-4;

/// The probes' errors at a point that was factorised: of the log-likelihood, and of its slopes.
struct ProbeErrors {
    point: Vec<f64>,
    value: Vec<f64>,
    slopes: Vec<Vec<f64>>,
    /// Kept for a node of the surrogate, so that more probes there cost only the new ones.
    probes: Vec<Probed>,
}

struct IterativeSolver<'a> {
    variance: Variance<'a>,
    /// Without probes there is no log determinant, which estimates and predictions do not need.
    average: Option<Average>,
    /// The relative error of the log determinant, and the relative residual of a solution.
    tolerance: f64,
    residual: f64,
    traces: Vec<Small>,
    errors: Vec<ProbeErrors>,
    for_nodes: bool,
}

impl<'a> Plan<'a> for IterativePlan<'a> {
    fn solver(self: Arc<Self>, workers: Workers) -> Box<dyn Solver + 'a> {
        let (digits, residual) = match self.product_cost() > COSTLY.0 {
            true => (Digits::Single, COSTLY.1),
            false => (Digits::Double, RESIDUAL),
        };
        let variance = self.variance(Vec::new(), digits, workers);
        let (average, tolerance, traces, errors, for_nodes) = Default::default();
        Box::new(IterativeSolver {
            variance,
            average,
            tolerance,
            residual,
            traces,
            errors,
            for_nodes,
        })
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
        self.resources.require(doubles_for(probes + traits, &self.layout))
    }

    /// The curve is fixed once the runs end, so their rounding is no noise to the profiler, and
    /// single precision will do.
    fn runs(self: Arc<Self>, traits: Vec<Vec<f64>>) -> Result<Arc<Mutex<Runs<'a>>>> {
        let (layout, mean_diagonal) = (&self.layout, self.effects[0].kernel.mean_diagonal);
        self.require(FIRST_PROBES, traits.len())?;
        let covariances =
            [mean_diagonal.recip(), 0.0].map(|variance| Small::from_element(1, 1, variance));
        let workers = self.resources.workers(layout.size());
        let operator = self.variance(covariances.into(), Digits::Single, workers);
        let setting = LanczosSetting {
            freedom: layout.freedom(),
            mean_diagonal,
            reml: layout.reml,
            most_probes: self.most_probes(traits.len()),
            log_det: layout.log_det + self.log_det(),
            mean_eigenvalue: operator.mean_forms()?[0] / mean_diagonal,
        };
        Runs::new(Box::new(operator), setting, traits)
    }
}

impl IterativeSolver<'_> {
    /// Multiplies each trait's part of a vector by its scale.
    fn scale(&self, vector: &mut [f64]) {
        let plan = &self.variance.plan;
        for (part, scale) in plan.layout.parts.iter().zip(&plan.scales) {
            vector[part.observations.clone()].iter_mut().for_each(|entry| *entry *= scale);
        }
    }

    fn project_to(&self, vectors: &mut Mat<f64>, tolerance: f64) -> Result<Vec<GlsFit>> {
        let plan = &self.variance.plan;
        let mut sides =
            Vec::from_iter((0..vectors.ncols()).map(|j| vectors.col_as_slice(j).to_vec()));
        sides.iter_mut().for_each(|side| self.scale(side));
        let mut fits = Vec::new();
        for (j, mut solution) in solve(&self.variance, sides, tolerance)?.into_iter().enumerate() {
            self.scale(&mut solution.projected);
            vectors.col_as_slice_mut(j).copy_from_slice(&solution.projected);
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

    fn remember_errors(&mut self, average: &Average, probes: Vec<Probed>) {
        let factor = -0.5 * self.variance.plan.layout.freedom();
        let errors = |value: &dyn Fn(usize) -> f64| {
            average.errors(&Vec::from_iter((0..probes.len()).map(|j| factor * value(j))))
        };
        let along =
            |probed: &Probed| Vec::from_iter(probed.traces.iter().flat_map(slopes_along_entries));
        let slopes = Vec::from_iter(probes.iter().map(along));
        self.errors.push(ProbeErrors {
            point: Parameters::point(&self.variance.covariances),
            value: errors(&|j| probes[j].value),
            slopes: (0..slopes[0].len()).map(|entry| errors(&|j| slopes[j][entry])).collect(),
            probes: if self.for_nodes { probes } else { Vec::new() },
        });
    }
}

impl Solver for IterativeSolver<'_> {
    fn use_probes(&mut self, count: usize, for_nodes: bool) -> Result<()> {
        let (digits, error) =
            if for_nodes { (Digits::Single, NODE) } else { (Digits::Double, SMOOTH) };
        (self.variance.digits, self.tolerance) = (digits, error / self.variance.size() as f64);
        self.residual = if for_nodes { self.tolerance.sqrt() } else { RESIDUAL };
        let (variance, mut forms) = (&self.variance, Vec::new());
        for group in Vec::from_iter(0..count).chunks(variance.width()) {
            let reml = variance.plan.layout.reml;
            let starts = variance.workers.map(group, |&index| probe(variance, index, reml))?;
            let vectors = Vec::from_iter(starts.iter().map(|start| &start.vectors[0][..]));
            let found = variance.forms(&vectors)?;
            forms.extend(found.iter().map(|probe_forms| Vec::from_iter(diagonals(probe_forms))));
        }
        let control =
            |(k, mean)| (forms.iter().map(|diagonal: &Vec<f64>| diagonal[k]).collect(), mean);
        let controls = variance.mean_forms()?.into_iter().enumerate().map(control);
        self.average = Some(Average::new(count, controls));
        self.for_nodes = for_nodes;
        Ok(())
    }

    fn probes(&self) -> (usize, usize) {
        (
            self.average.as_ref().map_or(0, |average| average.weights.len()),
            self.variance.plan.most_probes(1),
        )
    }

    fn factorise(&mut self, covariances: &[Small]) -> Result<Option<f64>> {
        self.variance.covariances = covariances.to_vec();
        self.traces = covariances.iter().map(|covariance| covariance * 0.0).collect();
        let Some(average) = self.average.clone() else { return Ok(Some(0.0)) };
        let point = Parameters::point(covariances);
        let earlier = self.errors.iter().position(|known| known.point == point);
        let mut probes = earlier.map_or(Vec::new(), |place| self.errors.remove(place).probes);
        match probed(&self.variance, probes.len()..average.weights.len(), self.tolerance)? {
            Some(added) => probes.extend(added),
            None => return Ok(None),
        }
        let (plan, mut log_det) = (&self.variance.plan, self.variance.plan.log_det());
        for (probed, weight) in probes.iter().zip(&average.weights) {
            let weight = weight * plan.layout.freedom();
            log_det += weight * probed.value;
            self.traces
                .iter_mut()
                .zip(&probed.traces)
                .for_each(|(sum, trace)| *sum += trace * weight);
        }
        self.remember_errors(&average, probes);
        Ok(Some(log_det))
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
        Ok(self.traces.clone())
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

    /// By a step from the nearest point that was factorised. The errors ignore the scale.
    fn probe_errors(&self, point: &[f64], weights: &[f64]) -> Vec<f64> {
        let size =
            |point: &[f64]| point.iter().zip(weights).map(|(a, w)| (a * w).abs()).sum::<f64>();
        let step = |from: &ProbeErrors| {
            let factor = size(&from.point) / size(point);
            Vec::from_iter(point.iter().zip(&from.point).map(|(to, from)| factor * to - from))
        };
        let distance = |from: &ProbeErrors| size(&step(from)) / size(&from.point);
        let count = self.probes().0;
        let current = self.errors.iter().filter(|known| known.value.len() == count);
        let nearest = current.min_by(|a, b| distance(a).total_cmp(&distance(b)));
        nearest.map_or_else(Vec::new, |nearest| {
            let mut errors = nearest.value.clone();
            for (length, slope) in step(nearest).into_iter().zip(&nearest.slopes) {
                add_scaled(&mut errors, length, slope);
            }
            errors
        })
    }
}

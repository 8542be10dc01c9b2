//! The approximate log-likelihood of a generalised linear mixed model, with its gradient.
//!
//! At the modes the predictors are μ + Va, where a holds the rows' slopes. The value is the rows'
//! log-likelihood, less a'Va / 2 and half the log determinant of I + WV. The modes' own change
//! enters the gradient through one more solution of the equations.

use super::modes::{modes, Conditional, Effects};
use super::rows::{Row, Triple, MEAN, SIZE};
use super::Laplace;
use crate::algebra::small::{slopes_along_entries, Small};
use crate::algebra::{compensated_sum, dot};
use crate::covariance::{EntrySlopes, Escapes, OfCovariances, Parameters};
use crate::solve::Weighted;
use nalgebra::DVector;
use proflik_model::{Batch, Bounds, Derivatives, Likelihood, Result};

/// Extra zeros or Cauchy's tails can flatten a mode until it vanishes, and the approximation has a
/// pole there. It is taken as undefined where a mode has less than this share of the prior's
/// curvature.
const LEAST_CURVATURE: f64 = 0.5;

/// The model at one point, linearised about some effects.
pub struct Modes {
    /// They end with the residual's, of 1.
    pub covariances: Vec<Small>,
    fixed: Vec<Triple>,
    random: Vec<f64>,
    pub rows: Vec<Row>,
    /// The log determinant with the rows' bends as weights; `None` if that is indefinite.
    log_det: Option<f64>,
}

impl Modes {
    pub fn predictors(&self, record: usize) -> Triple {
        let mut at = self.fixed[record];
        at[MEAN] += self.random[record];
        at
    }
}

/// The search for the modes at one point.
struct ModeSearch<'s, 'a> {
    model: &'s Laplace<'a>,
    solver: &'s mut (dyn Weighted + 'a),
    modes: Modes,
}

impl ModeSearch<'_, '_> {
    /// The modes, if each row's log-likelihood were its expansion about `random`.
    fn target(&mut self, rows: &[Row], random: impl Fn(usize) -> f64) -> Result<Option<Effects>> {
        let mut bends = Vec::from_iter(rows.iter().map(|row| row.bend));
        self.modes.log_det = self.solver.factorise_weighted(&self.modes.covariances, &bends)?;
        // Without the negative bends, the step still leads up.
        if self.modes.log_det.is_none() {
            bends.iter_mut().for_each(|bend| *bend = bend.max(0.0));
            if self.solver.factorise_weighted(&self.modes.covariances, &bends)?.is_none() {
                return Ok(None);
            }
        }
        let mut pulls =
            Vec::from_iter((0..rows.len()).map(|i| rows[i].slopes[MEAN] + bends[i] * random(i)));
        let values = self.solver.times(&pulls);
        (0..rows.len()).for_each(|i| pulls[i] -= bends[i] * values[i]);
        Ok(Some(Effects { pulls, values }))
    }

    fn total(&self) -> f64 {
        compensated_sum(self.modes.rows.iter().map(|row| row.log))
    }
}

impl Conditional for ModeSearch<'_, '_> {
    fn loglik(&mut self, values: &[f64]) -> Result<f64> {
        values.clone_into(&mut self.modes.random);
        let row = |(i, &y): (usize, &f64)| self.model.rows.at(i, y, self.modes.predictors(i));
        self.modes.rows = self.model.y.iter().enumerate().map(row).collect();
        Ok(self.total())
    }

    fn linearise(&mut self, at: &Effects) -> Result<Option<(f64, Effects)>> {
        let rows = std::mem::take(&mut self.modes.rows);
        let target = self.target(&rows, |i| at.values[i]);
        self.modes.rows = rows;
        Ok(target?.map(|target| (self.total(), target)))
    }
}

pub struct LaplaceLikelihood<'m, 'a> {
    model: &'m Laplace<'a>,
    /// With the rows' bends as weights, and with their information if that is something else.
    solver: Box<dyn Weighted + 'a>,
    for_determinant: Option<Box<dyn Weighted + 'a>>,
    /// Only where bends may be negative.
    for_flatness: Option<Box<dyn Weighted + 'a>>,
    /// The latest modes that were found. The solvers hold them if `latest` is finite.
    modes: Option<Modes>,
    latest: (Vec<f64>, f64),
    evaluations: usize,
    escapes: Escapes,
}

impl<'m, 'a> LaplaceLikelihood<'m, 'a> {
    pub fn new(model: &'m Laplace<'a>) -> Self {
        let workers = model.resources.workers(model.y.len());
        let solver = || model.plan.clone().weighted_solver(workers.clone());
        let (modes, latest, evaluations, escapes) = Default::default();
        let for_determinant = model.rows.has_other_information().then(solver);
        let for_flatness = model.rows.may_flatten().then(solver);
        Self {
            model,
            solver: solver(),
            for_determinant,
            for_flatness,
            modes,
            latest,
            evaluations,
            escapes,
        }
    }

    fn evaluate(&mut self, x: &[f64]) -> Result<f64> {
        let model = self.model;
        if model.rows.logged.iter().any(|&index| x[index] <= 0.0) {
            return Ok(f64::NEG_INFINITY);
        }
        let mut covariances = model.parameters.covariances(&model.parameters.to_point(x));
        covariances.push(Small::identity(1, 1));
        let (fixed, (random, rows, log_det)) = (model.rows.fixed_parts(x), Default::default());
        let constant = model.rows.constants(&model.y, &fixed).0;
        let shifts = self.modes.as_ref().map(|last| {
            Vec::from_iter((0..fixed.len()).map(|i| last.predictors(i)[MEAN] - fixed[i][MEAN]))
        });
        let unsolved = Modes { covariances, fixed, random, rows, log_det };
        let mut search = ModeSearch { model, solver: self.solver.as_mut(), modes: unsolved };
        // The predictors change far less than the effects do.
        let predicted = self
            .modes
            .as_ref()
            .zip(shifts)
            .map(|(last, shifts)| search.target(&last.rows, |i| shifts[i]));
        let predicted = predicted.transpose()?.flatten();
        let mut found = predicted.map(|start| modes(&mut search, start)).transpose()?.flatten();
        if found.is_none() {
            found = modes(&mut search, Effects::zero(model.y.len()))?;
        }
        let (Some((_, height)), Some(mut log_det)) = (found, search.modes.log_det) else {
            return Ok(f64::NAN);
        };
        if let Some(solver) = &mut self.for_flatness {
            let Modes { rows, covariances, .. } = &search.modes;
            let bends = Vec::from_iter(rows.iter().map(|row| row.bend / (1.0 - LEAST_CURVATURE)));
            if solver.factorise_weighted(covariances, &bends)?.is_none() {
                return Ok(f64::NAN);
            }
        }
        let modes = self.modes.insert(search.modes);
        if let Some(solver) = &mut self.for_determinant {
            let information = Vec::from_iter(modes.rows.iter().map(|row| row.information));
            log_det =
                solver.factorise_weighted(&modes.covariances, &information)?.unwrap_or(f64::NAN);
        }
        Ok(constant + height - 0.5 * log_det)
    }

    /// Along the entries of the covariances, then the other parameters.
    fn score(&mut self, x: &[f64]) -> Result<Option<DVector<f64>>> {
        if !self.value(x)?.is_finite() {
            return Ok(None);
        }
        let (model, modes) = (self.model, self.modes.as_ref().expect("the modes of that value"));
        let determinant = self.for_determinant.as_mut().unwrap_or(&mut self.solver);
        let (variances, traces) = (determinant.variances()?, determinant.traces()?);
        // Each row's slopes with the modes held, and the change in its own slope along each
        // predictor.
        let (mut slopes, mut changes) =
            (vec![[0.0; 3]; model.y.len()], vec![[0.0; 3]; model.y.len()]);
        for (i, &y) in model.y.iter().enumerate() {
            for (k, _) in model.rows.predictors() {
                let (of_slope, of_information) = model.rows.changes(i, y, modes.predictors(i), k);
                changes[i][k] = of_slope;
                slopes[i][k] = -0.5 * variances[i] * of_information;
            }
        }
        let moves = self.solver.times(&Vec::from_iter(slopes.iter().map(|slope| slope[MEAN])));
        let (pulls, mut partners) =
            (Vec::from_iter(modes.rows.iter().map(|row| row.slopes[MEAN])), Vec::new());
        for (i, along_size) in
            model.rows.constants(&model.y, &modes.fixed).1.into_iter().enumerate()
        {
            (0..3).for_each(|k| slopes[i][k] += modes.rows[i].slopes[k] + moves[i] * changes[i][k]);
            slopes[i][SIZE] += along_size;
            partners.push(slopes[i][MEAN] - 0.5 * pulls[i]);
        }
        let mut score = Vec::new();
        for (effect, traces) in model.effects.iter().zip(traces) {
            let (related, gathered) =
                (effect.relate(&pulls), effect.loadings.iter().map(|z| z.gather(&partners)));
            let gathered = Vec::from_iter(gathered);
            let forms = traces
                .map_with_location(|a, b, trace| dot(&gathered[a], &related[b]) - 0.5 * trace);
            score.extend(slopes_along_entries(&forms));
        }
        let mut along = vec![0.0; x.len()];
        for (k, predictor) in model.rows.predictors() {
            for (column, &index) in predictor.design.chunks(slopes.len()).zip(&predictor.columns) {
                let sum: f64 = column.iter().zip(&slopes).map(|(z, slope)| z * slope[k]).sum();
                along[index] +=
                    if model.rows.logged.contains(&index) { sum / x[index] } else { sum };
            }
        }
        score.extend(&along[model.parameters.count()..]);
        Ok(Some(score.into()))
    }
}

impl OfCovariances for LaplaceLikelihood<'_, '_> {
    fn parameters(&self) -> &Parameters {
        &self.model.parameters
    }

    /// Each moves a predictor by 1.
    fn units(&self, block: usize) -> Vec<f64> {
        let block = &self.model.blocks[block];
        (0..block.size()).map(|row| block.weight(row).sqrt().recip()).collect()
    }

    fn entry_slopes(&mut self, x: &[f64], block: usize) -> Result<Option<EntrySlopes>> {
        let entries = self.model.parameters.blocks[block].entries.clone();
        Ok(self
            .score(x)?
            .map(|all| EntrySlopes { score: all.as_slice()[entries].to_vec(), information: None }))
    }
}

impl Likelihood for LaplaceLikelihood<'_, '_> {
    fn bounds(&self) -> &Bounds {
        &self.model.bounds
    }

    fn start(&mut self) -> Result<Vec<f64>> {
        Ok(self.model.rows.start.to_vec())
    }

    fn escapes(&mut self, x: &[f64]) -> Result<Vec<Vec<f64>>> {
        Escapes::find(self, |likelihood| &mut likelihood.escapes, x)
    }

    fn neighbours(&self, x: &[f64]) -> Vec<Vec<f64>> {
        self.singular_neighbours(x)
    }

    fn value(&mut self, x: &[f64]) -> Result<f64> {
        if self.latest.0 != x {
            // After an interrupt the solvers hold no point.
            self.latest.0.clear();
            self.evaluations += 1;
            self.latest = (x.to_vec(), self.evaluate(x)?);
        }
        Ok(self.latest.1)
    }

    fn derivatives(&self) -> Derivatives {
        Derivatives::Gradient
    }

    fn gradient(&mut self, x: &[f64], gradient: &mut [f64]) -> Result<()> {
        match self.score(x)? {
            Some(score) => {
                gradient.copy_from_slice(self.parameters().jacobian(x).tr_mul(&score).as_slice())
            }
            None => gradient.fill(f64::NAN),
        }
        Ok(())
    }

    fn evaluations(&self) -> usize {
        self.evaluations
    }
}

impl Batch for Laplace<'_> {
    fn count(&self) -> usize {
        1
    }

    fn likelihood(&self, _: usize) -> Result<Box<dyn Likelihood + '_>> {
        Ok(Box::new(LaplaceLikelihood::new(self)))
    }
}

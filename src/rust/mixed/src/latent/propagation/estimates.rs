//! What a model gives at known parameters, on the scale of the user's linear predictors.

use super::design::Design;
use super::evaluator::{Corrected, LatentEvaluator};
use super::newton::Newton;
use super::points::NODE_TOLERANCE;
use super::restricted::add_spread;
use super::scaled::Scaled;
use super::site::Sweep;
use super::Latent;
use crate::algebra::add_scaled;
use crate::algebra::small::{scaled, Small};
use crate::covariance::Parameters;
use crate::latent::Estimates;
use crate::spec::block::Block;
use nalgebra::DVector;
use proflik_model::{Error, Result};

pub(super) fn unconverged() -> Error {
    Error::refused("numerical", "The fit does not converge at these parameters.")
}

impl Latent<'_> {
    /// The unit of each of the user's columns, then of each threshold.
    fn units(&self, point: &Scaled) -> Vec<f64> {
        let traits = self.stack.traits.iter().enumerate();
        let of_thresholds = traits.flat_map(|(t, of)| of.thresholds.clone().map(move |_| t));
        let all = self.stack.column_traits.iter().copied().chain(of_thresholds);
        all.map(|t| point.laws[t].unit).collect()
    }

    /// The coefficients of all the user's columns and the thresholds, from those of a design.
    fn to_given(&self, design: &Design, coefficients: &[f64], units: &[f64]) -> Vec<f64> {
        let (effects, thresholds) = coefficients.split_at(design.x.width());
        let mut all = [&vec![0.0; self.stack.x.width()], thresholds].concat();
        design
            .columns
            .iter()
            .zip(design.fixed.to_given(effects))
            .for_each(|(&j, b)| all[j as usize] = b);
        all.iter().zip(units).map(|(coefficient, unit)| coefficient / unit).collect()
    }

    /// The coefficients of the user's columns that give these `predictors` and the small levels'.
    fn given_effects(&self, mut predictors: Vec<f64>, sweep: &Sweep) -> Vec<f64> {
        let pulls = Vec::from_iter(sweep.sites.iter().map(|site| site.pull));
        add_spread(&self.levels, &pulls, &mut predictors);
        let mut all = Vec::from_iter(self.merged.standing.iter().map(|&i| predictors[i as usize]));
        self.given.to_given(&self.given.remove_from(&mut all))
    }

    /// The values of the coefficients that are parameters, had they been fitted at `x`.
    pub(super) fn fitted_parameters(
        &self,
        evaluator: &mut LatentEvaluator,
        x: &[f64],
    ) -> Result<Vec<f64>> {
        let point = Scaled::new(self, x).ok_or_else(unconverged)?;
        let solution = evaluator.solve(&point, NODE_TOLERANCE)?.ok_or_else(unconverged)?;
        let predictors = evaluator.design.x.times(solution.state.effects());
        let fitted = self.given_effects(predictors, &solution.sweep);
        let (units, held) = (self.units(&point), self.stack.held.iter().map(|&j| j as usize));
        Ok(held.map(|j| fitted[j] / units[j] + self.first_effects[j]).collect())
    }

    pub fn estimates(&self, x: &[f64]) -> Result<Estimates> {
        let point = Scaled::new(self, x).ok_or_else(unconverged)?;
        let (mut evaluator, units) = (LatentEvaluator::new(self, &self.design), self.units(&point));
        let solution = evaluator.solve(&point, NODE_TOLERANCE / 100.0)?.ok_or_else(unconverged)?;
        let Corrected { mut step, newton, margins, .. } =
            evaluator.corrected(&point, &solution)?.ok_or_else(unconverged)?;
        margins.add_step_to(&x[x.len() - self.records.margins()..], &mut step);
        let state =
            solution.state.stepped(&self.records, &newton.finish(&step)).ok_or_else(unconverged)?;
        let (setting, posterior) = (&solution.setting, &mut evaluator.propagation.posterior);
        let sweep = Sweep::new(setting, posterior, &state)?.ok_or_else(unconverged)?;

        let mut predictors = self.held_offsets(&point);
        add_scaled(&mut predictors, 1.0, &self.design.x.times(state.effects()));
        let effects = self.given_effects(predictors, &sweep);
        let scaled_coefficients = effects.iter().chain(state.thresholds());
        let mut coefficients =
            Vec::from_iter(scaled_coefficients.zip(&units).map(|(value, unit)| value / unit));
        coefficients
            .iter_mut()
            .zip(&self.first_effects)
            .for_each(|(fitted, first)| *fitted += first);
        for (&j, &held) in self.stack.held.iter().zip(&x[self.parameters.count()..]) {
            coefficients[j as usize] = held;
        }

        // The covariance takes the levels as the fixed effects that they are.
        let (free, reml) = (self.stack.free_columns(), self.prior.is_some());
        let columns = self.stack.columns(&free);
        let design = Design::new(&self.stack, &self.merged, free, &columns, reml, self.resources)?;
        let mut covariances = point.covariances.clone();
        covariances.iter_mut().rev().take(self.factors).for_each(|variance| variance.fill(0.0));
        posterior.set(&covariances);
        posterior.factorise(state.precisions())?.ok_or_else(unconverged)?;
        let laws = setting.laws(&solution.state);
        let newton = Newton::new(
            &design,
            setting.sited(&laws, &solution.sweep),
            &solution.sweep.probands,
            posterior,
        )?;
        let (newton, size) =
            (newton.ok_or_else(unconverged)?, design.x.width() + self.records.thresholds());
        let half = Vec::from_iter((0..size).map(|j| {
            let pick = Vec::from_iter((0..size).map(|i| f64::from(i == j)));
            self.to_given(&design, &newton.finish(&newton.standardise(&pick)), &units)
        }));
        let row = |i: usize| {
            self.to_given(&design, &Vec::from_iter(half.iter().map(|column| column[i])), &units)
        };

        let in_user_units = |(block, covariance): (&Block, &Small)| {
            let unit = |a: usize, _| point.laws[block.coefficient(a).0].unit.recip();
            scaled(covariance, &DVector::from_fn(block.size(), unit))
        };
        let relating = &point.covariances[..point.covariances.len() - self.factors];
        let (precisions, shifts) = (state.precisions(), state.shifts());
        let sites = || {
            let units =
                self.stack.outcomes.iter().map(|outcome| point.laws[outcome.trait_index].unit);
            self.merged
                .standing
                .iter()
                .map(|&i| (precisions[i as usize], shifts[i as usize]))
                .zip(units)
        };
        Ok(Estimates {
            covariance: (0..coefficients.len()).flat_map(row).collect(),
            coefficients,
            families: self.families.clone(),
            working: sites().map(|((precision, shift), unit)| shift / (precision * unit)).collect(),
            weights: sites().map(|((precision, _), unit)| precision * unit * unit).collect(),
            entries: Parameters::point(&Vec::from_iter(
                self.blocks.iter().zip(relating).map(in_user_units),
            )),
        })
    }
}

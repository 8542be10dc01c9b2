//! What a model gives at known parameters, on the scale of the user's linear predictors.

use super::design::Design;
use super::evaluator::{Corrected, LatentEvaluator};
use super::newton::Newton;
use super::points::NODE_TOLERANCE;
use super::restricted::FLAT_VARIANCE;
use super::scaled::Scaled;
use super::site::Sweep;
use super::Latent;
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

    /// The values of the coefficients that are parameters, had they been fitted at `x`.
    pub(super) fn fitted_parameters(
        &self,
        evaluator: &mut LatentEvaluator,
        x: &[f64],
    ) -> Result<Vec<f64>> {
        let point = Scaled::new(self, x).ok_or_else(unconverged)?;
        let state = evaluator.solve(&point, NODE_TOLERANCE)?.ok_or_else(unconverged)?.state;
        let fitted = self.to_given(evaluator.design, state.effects(), &self.units(&point));
        Ok(self
            .stack
            .held
            .iter()
            .map(|&j| fitted[j as usize] + self.first_effects[j as usize])
            .collect())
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

        let mut coefficients =
            self.to_given(&self.design, &[state.effects(), state.thresholds()].concat(), &units);
        let pulls =
            self.levels.transpose_times(&Vec::from_iter(sweep.sites.iter().map(|site| site.pull)));
        for (&j, pull) in self.level_columns.iter().zip(pulls) {
            coefficients[j as usize] = FLAT_VARIANCE * pull / units[j as usize];
        }
        coefficients
            .iter_mut()
            .zip(&self.first_effects)
            .for_each(|(fitted, first)| *fitted += first);
        for (&j, &held) in self.stack.held.iter().zip(&x[self.parameters.count()..]) {
            coefficients[j as usize] = held;
        }

        // The covariance takes the levels as the fixed effects that they are.
        let fitted = [&self.design.columns[..], &self.level_columns].concat();
        let design =
            Design::new(&self.stack, &self.merged, fitted, self.prior.is_some(), self.resources)?;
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

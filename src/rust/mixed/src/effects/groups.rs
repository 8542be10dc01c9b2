//! The part of a breeding value that comes from genetic groups, which are fixed effects.
//!
//! With fractions q, the value is q'g + u. If a'y estimates a group's effect, its error has the
//! covariance -GZ'a with that of u.

use super::{Predictions, SolvedModel};
use crate::algebra::add_scaled;
use crate::algebra::sparse::{Compressed, Sparse};
use crate::gaussian::evaluator::Prepared;
use crate::spec::products::add_image;
use faer::Mat;
use proflik_model::{watch, Result};

#[derive(Clone, Copy)]
pub struct Groups<'a> {
    /// The pedigree's rows by groups.
    pub fractions: Compressed<'a>,
    /// Groups by traits: the column of the trait's design, counted from 1; 0 where there is none.
    pub columns: &'a [i32],
    /// The term's columns whose levels are whole breeding values, counted from 1.
    pub direct: &'a [i32],
}

impl SolvedModel<'_> {
    /// Adds the groups' effects and their errors to the predictions for one coefficient of a block.
    pub(super) fn add_groups(
        &self,
        groups: Groups,
        (block, index): (usize, usize),
        predictions: &mut Predictions,
    ) -> Result<()> {
        let Prepared { blocks, layout, effects, .. } = &*self.evaluator.prepared;
        let (trait_index, kernel) = (blocks[block].coefficient(index).0, &blocks[block].kernel);
        let part = &layout.parts[trait_index];
        let fractions = Sparse::copy_of(groups.fractions, kernel.places.len());
        let columns = &groups.columns[trait_index * fractions.width()..][..fractions.width()];
        let column_of = |group: usize| (columns[group] as usize).checked_sub(1);
        let inherited = |coefficients: &[f64]| {
            let given = part.fixed.to_given(&coefficients[part.columns.clone()]);
            let effects = (0..columns.len()).map(|g| column_of(g).map_or(0.0, |j| given[j]));
            fractions.times(&effects.collect::<Vec<_>>())
        };
        add_scaled(&mut predictions.estimates, 1.0, &inherited(&self.coefficients));
        for (group, column) in (0..columns.len()).filter_map(|g| Some((g, column_of(g)?))) {
            watch::checkpoint()?;
            // If w'y is any unbiased estimate, the best one has a = w - PVw. The coefficients
            // fitted to Vw are its covariances with all the others.
            let mut weights = vec![0.0; layout.size()];
            weights[part.observations.clone()].copy_from_slice(&part.fixed.estimator(column));
            let mut image = Mat::zeros(layout.size(), 1);
            add_image(effects, &self.covariances, &weights, image.col_as_slice_mut(0));
            let fit = self.evaluator.solver.project(&mut image)?.remove(0);
            add_scaled(&mut weights, -1.0, image.col_as_slice(0));
            let among = inherited(&fit.coefficients);
            let across =
                &effects[block].covariances_with(&self.covariances[block], &weights)[index];
            for (row, fraction) in fractions.column(group) {
                let across = across[kernel.places[row] as usize];
                predictions.errors[row] += fraction * (among[row] - 2.0 * across);
            }
        }
        Ok(())
    }
}

//! Cullis's heritability (Cullis, Smith and Coombes 2006): 1 less the mean error variance of a
//! difference between two predictions, over twice the term's variance.

use super::{Errors, SolvedModel};
use crate::algebra::dot;
use crate::gaussian::GaussianBatch;
use crate::kernel::Form;
use faer::Mat;
use proflik_model::Result;

impl GaussianBatch<'_> {
    /// Among the levels that have records, of a term with one variance. NaN where V is singular.
    pub fn cullis(&self, member: usize, x: &[f64], term: usize) -> Result<f64> {
        let mut solution = match self.solve(member, x) {
            Err(error) if error.kind() == "numerical" => return Ok(f64::NAN),
            solution => solution?,
        };
        let block = self.blocks.iter().position(|block| block.term == term).expect("a term");
        let variance = solution.covariances[block][0];
        let errors = solution.errors(block, Errors::All)?.remove(0);
        let SolvedModel { evaluator, .. } = &solution;
        let (effect, size) = (&evaluator.effects()[block], evaluator.layout().size());
        let mut chosen = vec![0.0; effect.kernel.size()];
        effect.loadings[0].transposed.triplets().for_each(|(level, ..)| chosen[level] = 1.0);
        let (related, count) = (effect.kernel.times(chosen.clone()), dot(&chosen, &chosen));
        let mut image = Mat::zeros(size, 1);
        effect.loadings[0].spread(&related, image.col_as_slice_mut(0));
        // The error variances of the levels and of their sum, each over the term's variance.
        let of_sum =
            dot(&chosen, &related) - variance * evaluator.solver.project(&mut image)?[0].quadratic;
        let of_levels = match variance > 0.0 {
            true => dot(&chosen, &errors) / variance,
            false => dot(&chosen, &effect.kernel.diagonal),
        };
        // As in h2, a supplied matrix counts by its diagonal, so that its scale has no effect.
        let is_supplied = !matches!(effect.kernel.form, Form::Lineage(_));
        let scale = if is_supplied { dot(&chosen, &effect.kernel.diagonal) / count } else { 1.0 };
        Ok(1.0 - (of_levels - of_sum / count) / ((count - 1.0) * scale))
    }
}

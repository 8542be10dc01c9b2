//! The fixed effects as an orthonormal basis, and the traits as residuals from it.

use crate::algebra::fixed::Fixed;
use crate::algebra::sparse::{places, Compressed, Sparse};
use crate::algebra::subtract_product;
use crate::resources::Resources;
use crate::spec::response::{check_response, too_few_records};
use faer::prelude::{Reborrow, ReborrowMut};
use faer::{Mat, MatMut, MatRef, Par};
use proflik_model::{watch, Result};

const BLOCK: usize = 32;

pub struct Design {
    pub basis: Mat<f64>,
    /// log det X'X, over the columns kept.
    pub log_det: f64,
}

impl Design {
    /// Takes the rows `records` of a design with `rows` rows, in that order.
    pub fn new(
        x: Compressed,
        rows: usize,
        records: &[usize],
        resources: Resources,
    ) -> Result<Self> {
        let order: Vec<u32> = records.iter().map(|&record| record as u32).collect();
        let columns: Vec<u32> = (0..x.columns() as u32).collect();
        let x = Sparse::copy_of(x, rows).select(&places(&order, rows), records.len(), &columns);
        let (fixed, workers) = (Fixed::new(&x, resources)?, resources.workers(records.len()));
        too_few_records(records.len(), fixed.rank())?;
        let mut basis = Mat::zeros(records.len(), fixed.rank());
        fixed.basis().triplets().for_each(|(i, j, value)| basis[(i, j)] = value);
        let mut log_det = fixed.log_det;
        for first in (0..fixed.rank()).step_by(BLOCK) {
            watch::checkpoint()?;
            let (done, rest) = basis.rb_mut().split_at_col_mut(first);
            let mut block = rest.subcols_mut(0, BLOCK.min(fixed.rank() - first));
            workers.run(|par| project_out(done.rb(), block.rb_mut(), par));
            for j in 0..block.ncols() {
                let (earlier, mut rest) = block.rb_mut().split_at_col_mut(j);
                project_out(earlier.rb(), rest.rb_mut().subcols_mut(0, 1), Par::Seq);
                let length = rest.rb().col(0).norm_l2();
                rest.col_mut(0).iter_mut().for_each(|value| *value /= length);
                log_det += 2.0 * length.ln();
            }
        }
        Ok(Self { basis, log_det })
    }

    /// The least-squares residuals of some traits, and for each whether it can be analysed.
    pub fn residuals(
        &self,
        y: MatRef<f64>,
        records: &[usize],
        traits: &[usize],
        par: Par,
    ) -> (Mat<f64>, Vec<Result<()>>) {
        let mut residuals =
            Mat::from_fn(records.len(), traits.len(), |i, j| y[(records[i], traits[j])]);
        let lengths: Vec<f64> = residuals.col_iter().map(|column| column.norm_l2()).collect();
        project_out(self.basis.rb(), residuals.rb_mut(), par);
        let pairs = residuals.col_iter().zip(lengths);
        let verdicts =
            pairs.map(|(column, length)| check_response(length, column.norm_l2())).collect();
        (residuals, verdicts)
    }
}

/// Gram-Schmidt, done twice so that the result is orthogonal to working precision.
fn project_out(basis: MatRef<f64>, mut columns: MatMut<f64>, par: Par) {
    for _ in 0..2 {
        subtract_product(columns.rb_mut(), basis, basis, par);
    }
}

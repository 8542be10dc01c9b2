//! The fixed effects as an orthonormal basis, and the traits as residuals from it.

use crate::algebra::subtract_product;
use crate::relation::Compressed;
use crate::resources::Workers;
use crate::response::{check_response, too_few_records, ALIASED};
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
    pub fn new(x: Compressed, rows: usize, records: &[usize], workers: &Workers) -> Result<Self> {
        let mut places = vec![None; rows];
        for (place, &record) in records.iter().enumerate() {
            places[record] = Some(place);
        }
        let mut basis = Mat::zeros(records.len(), x.columns());
        for j in 0..x.columns() {
            for (place, value) in x.column(j).filter_map(|(i, v)| Some((places[i]?, v))) {
                basis[(place, j)] = value;
            }
        }
        let lengths: Vec<f64> = basis.col_iter().map(|column| column.norm_l2()).collect();
        let (mut rank, mut log_det) = (0, 0.0);
        for (index, lengths) in lengths.chunks(BLOCK).enumerate() {
            watch::checkpoint()?;
            let mut block = basis.subcols(index * BLOCK, lengths.len()).to_owned();
            workers.run(|par| project_out(basis.subcols(0, rank), block.rb_mut(), par));
            let first = rank;
            for (mut column, original) in block.col_iter_mut().zip(lengths) {
                let earlier = basis.subcols(first, rank - first);
                project_out(earlier, column.rb_mut().as_mat_mut(), Par::Seq);
                let length = column.norm_l2();
                if length > ALIASED * original {
                    basis.col_mut(rank).copy_from(column / length);
                    log_det += 2.0 * length.ln();
                    rank += 1;
                }
            }
        }
        basis.truncate(records.len(), rank);
        too_few_records(records.len(), rank)?;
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

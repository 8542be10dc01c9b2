//! What the equations need when their records are weighted anew at every step.
//!
//! The *form* of two records is the symmetric product of their rows of Z, laid out as the plan's
//! cross-products are. Those are the weighted sum of each record's form with itself. And the
//! posterior covariance of two records is twice their form times the inverse of the equations.

use crate::algebra::sparse::Sparse;
use crate::resources::Resources;
use proflik_model::{Error, Result};

/// A form's entry takes about this many doubles, with the pattern that it adds.
const DOUBLES_PER_PRODUCT: f64 = 4.0;

/// The pairs of records whose covariances are wanted, in order, and so need a place in the factor.
pub struct Links {
    pub pairs: Vec<(u32, u32)>,
    /// A factor with more entries is refused, as for lack of memory.
    pub most_entries: f64,
}

impl Links {
    pub fn none() -> Self {
        Self { pairs: Vec::new(), most_entries: f64::INFINITY }
    }

    /// Adds zeros to the cross-products where the pairs meet. `rows` is predictors by records.
    pub(super) fn widen(
        &self,
        products: &mut Sparse,
        rows: &Sparse,
        resources: Resources,
    ) -> Result<()> {
        let size = |(i, j): (u32, u32)| rows.rows(i as usize).len() * rows.rows(j as usize).len();
        let all = (0..rows.width() as u32)
            .map(|record| (record, record))
            .chain(self.pairs.iter().copied());
        resources.require(DOUBLES_PER_PRODUCT * all.map(size).sum::<usize>() as f64)?;
        let mut next = self.pairs.iter().peekable();
        let later = Sparse::build(rows.width(), rows.width(), |i, column| {
            while let Some(pair) = next.next_if(|pair| pair.0 as usize == i) {
                column.add(pair.1 as usize, 0.0);
            }
        });
        let half = rows.product(&later)?.product(&rows.transpose())?;
        *products = Sparse::sum(&[products, &half, &half.transpose()]);
        Ok(())
    }

    pub(super) fn admit(&self, entries: f64) -> Result<()> {
        match entries <= self.most_entries {
            true => Ok(()),
            false => Err(Error::refused("memory", "The pairs of relatives fill the equations.")),
        }
    }
}

pub struct Forms {
    /// Cross-products by records, and by pairs.
    pub of_records: Sparse,
    pub of_pairs: Sparse,
    pub pairs: Vec<(u32, u32)>,
}

impl Forms {
    /// `cells` has the two predictors of each cross-product, the greater first.
    pub fn new(rows: &Sparse, pairs: Vec<(u32, u32)>, cells: &[[u32; 2]]) -> Self {
        let mut sorted = Vec::from_iter(cells.iter().copied().zip(0u32..));
        sorted.sort_unstable();
        let place = |a: usize, b: usize| {
            let cell = [a.max(b) as u32, a.min(b) as u32];
            sorted[sorted.partition_point(|(other, _)| *other < cell)].1 as usize
        };
        let forms = |count: usize, records: &dyn Fn(usize) -> (usize, usize)| {
            Sparse::build(cells.len(), count, |index, column| {
                let (first, second) = records(index);
                for (a, z) in rows.column(first) {
                    column.add_all(
                        rows.column(second).map(|(b, other)| (place(a, b), 0.5 * z * other)),
                    );
                }
            })
        };
        Self {
            of_records: forms(rows.width(), &|record| (record, record)),
            of_pairs: forms(pairs.len(), &|k| (pairs[k].0 as usize, pairs[k].1 as usize)),
            pairs,
        }
    }
}

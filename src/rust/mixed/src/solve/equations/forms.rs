//! What the equations need when their records are weighted anew at every step.
//!
//! The *form* of two records is the symmetric product of their rows of Z, laid out as the plan's
//! cross-products are. Those are the weighted sum of each record's form with itself. And the
//! posterior covariance of two records is their form times the inverse of the equations.

use crate::algebra::sparse::Sparse;
use crate::resources::Resources;
use proflik_model::{Error, Result};
use std::collections::BTreeSet;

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
        loading: Option<&Sparse>,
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
        let mut half = rows.product(&later)?.product(&rows.transpose())?;
        if let Some(loading) = loading {
            let sources = loading.transpose();
            let size = |(a, b, _)| (sources.rows(a).len() * sources.rows(b).len()) as f64;
            let entries: f64 = half.triplets().map(size).sum();
            self.admit(entries)?;
            resources.require(DOUBLES_PER_PRODUCT * entries)?;
            half = sources.product(&half.product(loading)?)?;
        }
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
    /// Cells by records, and by pairs. A *cell* is the product of two predictors.
    pub of_records: Sparse,
    pub of_pairs: Sparse,
    pub pairs: Vec<(u32, u32)>,
    /// Cross-products by cells, if the predictors enter the equations through a root of their
    /// matrix. Otherwise the cells are the cross-products.
    pub of_cells: Option<Sparse>,
}

/// A column for each pair of columns of `rows`. `place` numbers two rows, the greater first.
fn forms(
    rows: &Sparse,
    pairs: impl ExactSizeIterator<Item = (u32, u32)>,
    height: usize,
    mut place: impl FnMut([u32; 2]) -> usize,
) -> Sparse {
    let mut pairs = pairs.map(|(first, second)| (first as usize, second as usize));
    Sparse::build(height, pairs.len(), |_, column| {
        let (first, second) = pairs.next().expect("a pair for each column");
        for (a, z) in rows.column(first) {
            for (b, other) in rows.column(second) {
                column.add(place([a.max(b) as u32, a.min(b) as u32]), z * other);
            }
        }
    })
}

impl Forms {
    /// `products` has the two predictors of each cross-product, the greater first.
    pub fn new(
        rows: &Sparse,
        loading: Option<&Sparse>,
        pairs: Vec<(u32, u32)>,
        products: &[[u32; 2]],
    ) -> Self {
        let numbered = |cells: &[[u32; 2]]| {
            let mut sorted = Vec::from_iter(cells.iter().copied().zip(0u32..));
            sorted.sort_unstable();
            move |cell: [u32; 2]| sorted[sorted.partition_point(|other| other.0 < cell)].1 as usize
        };
        let records = || (0..rows.width() as u32).map(|record| (record, record));
        let met = loading.map(|_| {
            let mut met = BTreeSet::new();
            for (i, j) in records().chain(pairs.iter().copied()) {
                for &a in rows.rows(i as usize) {
                    met.extend(rows.rows(j as usize).iter().map(|&b| [a.max(b), a.min(b)]));
                }
            }
            Vec::from_iter(met)
        });
        let cells = met.as_deref().unwrap_or(products);
        let place = numbered(cells);
        let of_cells = loading.map(|loading| {
            let cells = cells.iter().map(|&[a, b]| (a, b));
            forms(&loading.transpose(), cells, products.len(), numbered(products))
        });
        Self {
            of_records: forms(rows, records(), cells.len(), &place),
            of_pairs: forms(rows, pairs.iter().copied(), cells.len(), &place),
            pairs,
            of_cells,
        }
    }

    /// The plan's cross-products under some weights of the records.
    pub fn cross_products(&self, weights: &[f64]) -> Vec<f64> {
        let cells = self.of_records.times(weights);
        let mut products = self.of_cells.as_ref().map(|all| all.times(&cells)).unwrap_or(cells);
        // Each stands for its mirror image too.
        products.iter_mut().for_each(|product| *product *= 0.5);
        products
    }
}

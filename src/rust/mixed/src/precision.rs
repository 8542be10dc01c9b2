//! A relationship matrix that is given by its sparse inverse, and is never formed.

use crate::relation::Compressed;
use crate::resources::Resources;
use crate::sparse::{fill_reducing_order, Pivots, Sparse, System};
use proflik_model::{watch, Error, Result};

pub struct Precision {
    pub(crate) inverse: Sparse,
    pub(crate) system: System,
}

impl Precision {
    pub fn new(inverse: Compressed, resources: Resources) -> Result<Self> {
        let size = inverse.columns();
        let inverse = Sparse::copy_of(inverse, size);
        let order = fill_reducing_order(&inverse, size, resources)?;
        let system = System::new(&inverse, 0.0, &order, Pivots::Positive, resources)?;
        let message = "`Kinv` is not positive definite, so it is the inverse of no relationship \
                       matrix. Remove any rows for genetic groups, and do not round it coarsely.";
        let system = system.ok_or_else(|| Error::refused("indefinite", message))?;
        Ok(Self { inverse, system })
    }

    /// The relationship matrix's diagonal.
    pub fn diagonal(&self) -> Result<Vec<f64>> {
        self.system.inverse_diagonal()
    }

    /// Writes the relationships among `rows` into a square matrix.
    pub fn among(&self, rows: &[u32], matrix: &mut [f64]) -> Result<()> {
        let mut unit = vec![0.0; self.inverse.width()];
        for (&source, column) in rows.iter().zip(matrix.chunks_mut(rows.len())) {
            watch::checkpoint()?;
            unit[source as usize] = 1.0;
            let related = self.times(&unit);
            unit[source as usize] = 0.0;
            column.iter_mut().zip(rows).for_each(|(entry, &row)| *entry = related[row as usize]);
        }
        Ok(())
    }

    pub(crate) fn times(&self, vector: &[f64]) -> Vec<f64> {
        self.system.solve(vector)
    }

    /// Of the relationship matrix.
    pub(crate) fn log_det(&self) -> f64 {
        -self.system.log_det()
    }
}

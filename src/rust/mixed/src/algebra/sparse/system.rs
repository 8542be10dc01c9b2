//! One symmetric matrix, analysed and factorised in a single step.

use super::{Factor, FactorStructure, Pivots, Sparse, DOUBLES_PER_ENTRY};
use crate::resources::{Resources, Workers};
use faer::Mat;
use proflik_model::Result;

pub struct System {
    structure: FactorStructure,
    column_of: Vec<u32>,
    factor: Factor,
}

impl System {
    /// Factorises `matrix + shift * I`; `None` if that is not positive definite.
    pub fn new(
        matrix: &Sparse,
        shift: f64,
        order: &[u32],
        pivots: Pivots,
        resources: Resources,
    ) -> Result<Option<Self>> {
        let admit = |entries| resources.require(DOUBLES_PER_ENTRY * entries);
        let (structure, column_of) = FactorStructure::analyse(matrix, order, order.len(), admit)?;
        let mut factor = Factor::default();
        factor.clear(&structure);
        for (i, j, value) in matrix.triplets().filter(|(i, j, _)| i >= j) {
            factor.values[structure.position(column_of[i] as usize, column_of[j] as usize)] = value;
        }
        (0..order.len()).for_each(|j| factor.values[structure.diagonal(j)] += shift);
        let definite = factor.factorise(&structure, pivots, &Workers::new(1))?;
        Ok(definite.then_some(Self { structure, column_of, factor }))
    }

    pub fn is_dropped(&self, equation: usize) -> bool {
        self.factor.is_dropped(&self.structure, self.column_of[equation] as usize)
    }

    pub fn log_det(&self) -> f64 {
        self.factor.log_det(&self.structure, self.column_of.len())
    }

    pub fn solve(&self, side: &[f64]) -> Vec<f64> {
        let mut sides = Mat::zeros(side.len(), 1);
        self.column_of.iter().zip(side).for_each(|(&j, &value)| sides[(j as usize, 0)] = value);
        self.factor.solve(&self.structure, &mut sides, &Workers::new(1));
        self.column_of.iter().map(|&j| sides[(j as usize, 0)]).collect()
    }

    /// Turns independent normals into a vector whose covariance is the inverse.
    pub fn draw(&self, normals: &[f64]) -> Vec<f64> {
        let mut sides = Mat::from_fn(normals.len(), 1, |i, _| normals[i]);
        self.factor.backward(&self.structure, &mut sides, &Workers::new(1));
        self.column_of.iter().map(|&j| sides[(j as usize, 0)]).collect()
    }

    pub fn inverse_diagonal(&self) -> Result<Vec<f64>> {
        let (structure, mut inverse) = (&self.structure, Vec::new());
        self.factor.selected_inverse(
            structure,
            structure.size(),
            &mut inverse,
            &Workers::new(1),
        )?;
        Ok(self.column_of.iter().map(|&j| inverse[structure.diagonal(j as usize)]).collect())
    }

    /// A matrix whose product with its own transpose is the one factorised.
    pub fn root(&self) -> Sparse {
        let size = self.column_of.len();
        let equation_of = super::places(&self.column_of, size);
        Sparse::build(size, size, |j, column| {
            let (positions, rows) = self.structure.column(j);
            let equations = rows.iter().map(|&row| equation_of[row as usize] as usize);
            column.add_all(equations.zip(self.factor.values[positions].iter().copied()));
        })
    }
}

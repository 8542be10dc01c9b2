//! K in band form, family by family, with X and the traits rotated along.

use super::design::Design;
use super::reduce::{to_band, BlockColumn};
use crate::algebra::{cholesky, update_lower};
use crate::kernel::indefinite::{deficit, rounding_limit};
use crate::kernel::relation::Relation;
use crate::resources::Workers;
use crate::solve::ratio::axis::rounded_to_singular;
use crate::solve::ratio::{Equations, Shape, Terms};
use faer::linalg::matmul::matmul;
use faer::linalg::triangular_solve::solve_lower_triangular_in_place;
use faer::prelude::{Reborrow, ReborrowMut};
use faer::{concat, Accum, Mat, MatMut, Par};
use proflik_model::{watch, Result};
use std::sync::Arc;

pub struct BandedKernel {
    /// K over its mean diagonal. For REML, which is blind to that, a single family has the
    /// projection on X added, so that a centred K is invertible.
    panels: Vec<BlockColumn>,
    /// The basis of X, then the traits.
    carried: Mat<f64>,
    design_log_det: Option<f64>,
    shape: Shape,
}

impl BandedKernel {
    /// The rows of `design` and `traits` follow the families' order.
    pub fn new(
        relation: &Relation,
        families: &[Vec<usize>],
        design: &Design,
        traits: Mat<f64>,
        reml: bool,
        workers: &Workers,
    ) -> Result<Self> {
        let scale = relation.scale(&families.concat());
        let (records, fixed) = design.basis.shape();
        let mut carried = concat![[design.basis, traits]];
        let (mut panels, mut first) = (Vec::new(), 0);
        for family in families {
            watch::checkpoint()?;
            let mut matrix = relation.gather(family, scale);
            if reml && families.len() == 1 {
                let basis = design.basis.rb();
                workers.run(|par| update_lower(matrix.rb_mut(), basis, basis, 1.0, par));
            }
            panels.extend(to_band(matrix, carried.subrows_mut(first, family.len()), workers)?);
            first += family.len();
        }
        let norm = |panel: &BlockColumn| panel.diagonal.norm_l2() + panel.below.norm_l2();
        let greatest = 2.0 * panels.iter().map(norm).fold(1.0, f64::max);
        let shape = Shape {
            records,
            fixed,
            mean_diagonal: scale,
            least_eigenvalue: 0.0,
            greatest_eigenvalue: greatest * scale,
            deficit: 0.0,
        };
        let design_log_det = reml.then_some(design.log_det);
        let mut band = Self { panels, carried, design_log_det, shape };
        let least = band.least_eigenvalue(greatest)?;
        let deficit = deficit(least, records, scale)?;
        band.shape.deficit = deficit;
        band.shape.least_eigenvalue = rounded_to_singular(least + deficit) * scale;
        band.shape.greatest_eigenvalue += deficit * scale;
        Ok(band)
    }

    /// A lower bound. It is rough, unless it is negative and so limits the likelihood's domain.
    fn least_eigenvalue(&self, greatest: f64) -> Result<f64> {
        let (limit, mut nothing) =
            (rounding_limit(self.shape.records), Mat::zeros(self.shape.records, 0));
        let mut exceeds = |bound: f64| self.whiten(1.0, -bound, nothing.rb_mut()).is_some();
        match exceeds(limit) {
            true => Ok(last_true(limit, 1.0, 0.7, exceeds)?.max(limit)),
            false => last_true(-greatest, limit, 1e-10, exceeds),
        }
    }

    /// With LL' = genetic K + residual I, solves L against `columns` and returns log det LL'.
    fn whiten(&self, genetic: f64, residual: f64, mut columns: MatMut<f64>) -> Option<f64> {
        let (mut log_det, mut first) = (0.0, 0);
        let mut link = Mat::zeros(0, 0);
        for panel in &self.panels {
            let mut block = &panel.diagonal * genetic;
            block.diagonal_mut().column_vector_mut().iter_mut().for_each(|v| *v += residual);
            let (done, rest) = columns.rb_mut().split_at_row_mut(first);
            let mut part = rest.subrows_mut(0, block.nrows());
            if link.nrows() > 0 {
                update_lower(block.rb_mut(), link.rb(), link.rb(), -1.0, Par::Seq);
                let previous = done.rb().get(first - link.ncols().., ..);
                matmul(part.rb_mut(), Accum::Add, &link, previous, -1.0, Par::Seq);
            }
            log_det += cholesky(block.rb_mut(), Par::Seq)?;
            solve_lower_triangular_in_place(block.rb(), part, Par::Seq);
            link = &panel.below * genetic;
            solve_lower_triangular_in_place(block.rb(), link.rb_mut().transpose_mut(), Par::Seq);
            first += block.nrows();
        }
        Some(log_det)
    }
}

/// The greatest value that passes a monotone test, to a relative `precision`, by bisection on a
/// scale that is logarithmic on both sides of zero.
fn last_true(
    low: f64,
    high: f64,
    precision: f64,
    mut test: impl FnMut(f64) -> bool,
) -> Result<f64> {
    const UNIT: f64 = 1e-9;
    let (mut low, mut high) = ((low / UNIT).asinh(), (high / UNIT).asinh());
    while high - low > precision {
        watch::checkpoint()?;
        let middle = 0.5 * (low + high);
        *(if test(UNIT * middle.sinh()) { &mut low } else { &mut high }) = middle;
    }
    Ok(UNIT * low.sinh())
}

pub struct BandTrait {
    pub band: Arc<BandedKernel>,
    pub column: usize,
}

impl Equations for BandTrait {
    fn shape(&self) -> Shape {
        self.band.shape
    }

    fn terms(&mut self, genetic: f64, residual: f64) -> Result<Terms> {
        let (band, fixed) = (&self.band, self.band.shape.fixed);
        let response = band.carried.subcols(fixed + self.column, 1);
        let mut columns = concat![[band.carried.subcols(0, fixed), response]];
        let mut gram = Mat::zeros(fixed + 1, fixed + 1);
        let mut terms = || {
            let genetic = genetic * band.shape.mean_diagonal;
            let whole =
                band.whiten(genetic, residual + band.shape.deficit * genetic, columns.rb_mut())?;
            update_lower(gram.rb_mut(), columns.transpose(), columns.transpose(), 1.0, Par::Seq);
            let bordered = cholesky(gram.rb_mut(), Par::Seq)?;
            let quadratic = gram[(fixed, fixed)].powi(2);
            let design = band.design_log_det.map_or(0.0, |plain| plain + bordered - quadratic.ln());
            Some(Terms { log_det: whole + design, quadratic })
        };
        Ok(terms().unwrap_or(Terms { log_det: f64::NAN, quadratic: f64::NAN }))
    }
}

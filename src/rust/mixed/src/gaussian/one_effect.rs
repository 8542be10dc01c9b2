//! A model with one effect, which needs only a few values from the equations.

use super::evaluation::Order;
use super::evaluator::Evaluator;
use crate::algebra::compensated_sum;
use crate::solve::ratio::{Equations, Shape, Terms};
use proflik_model::{Error, Result};

/// The equations' rounding errors act as this share of K's greatest eigenvalue would. A level with
/// very many records makes them large.
const ROUNDING: f64 = 1e-11;

impl Equations for Evaluator<'_> {
    fn shape(&self) -> Shape {
        let (layout, kernel) = (self.layout(), &self.prepared.blocks[0].kernel);
        let (least, greatest) =
            (self.prepared.plan.least_eigenvalue(0), kernel.greatest_eigenvalue());
        Shape {
            records: layout.size(),
            fixed: layout.x.width(),
            mean_diagonal: kernel.mean_diagonal,
            least_eigenvalue: if least > 0.0 && kernel.surplus() == 0 {
                least
            } else {
                -ROUNDING * greatest
            },
            greatest_eigenvalue: greatest,
            deficit: 0.0,
        }
    }

    fn terms(&mut self, genetic: f64, residual: f64) -> Result<Terms> {
        if genetic == 0.0 {
            let (layout, y) = (self.layout(), &self.response.residuals);
            let design = if layout.reml { layout.parts[0].fixed.cross_log_det() } else { 0.0 };
            let quadratic = compensated_sum(y.iter().map(|value| value * value)) / residual;
            return Ok(Terms { log_det: layout.freedom() * residual.ln() + design, quadratic });
        }
        let singular = || {
            let message = "The mixed-model equations are singular to working precision. Look for \
                           fixed effects that nearly repeat each other or the relationships.";
            Error::refused("numerical", message)
        };
        let evaluation = self.evaluate(&[genetic, residual], Order::Value)?.ok_or_else(singular)?;
        Ok(Terms { log_det: evaluation.log_det, quadratic: evaluation.quadratic })
    }
}

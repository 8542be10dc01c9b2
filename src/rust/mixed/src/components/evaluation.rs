//! What is known at one point, and what follows from it for points nearby.

use crate::algebra::{add_scaled, dot};
use faer::Mat;

/// Minus twice the log-likelihood is a constant plus `log_det` plus `quadratic`.
#[derive(Clone, Debug)]
pub struct Evaluation {
    pub log_det: f64,
    pub quadratic: f64,
    /// Whether the factorisation lost nearly all digits of some pivot.
    pub rough: bool,
    pub slopes: Option<Slopes>,
}

#[derive(Clone, Debug)]
pub struct Slopes {
    /// The derivatives of `log_det`.
    pub traces: Vec<f64>,
    /// y'PVᵢPy: minus the derivatives of `quadratic`.
    pub squares: Vec<f64>,
    /// y'PVᵢPVⱼPy: half the second derivatives of `quadratic`, and twice the average information.
    pub products: Mat<f64>,
}

impl Evaluation {
    pub fn slopes(&self) -> &Slopes {
        self.slopes.as_ref().expect("an evaluation with slopes")
    }

    /// The derivatives of the log-likelihood.
    pub fn score(&self) -> Vec<f64> {
        let Slopes { squares, traces, .. } = self.slopes();
        squares.iter().zip(traces).map(|(square, trace)| 0.5 * (square - trace)).collect()
    }

    pub fn rescaled(mut self, factor: f64, freedom: f64) -> Self {
        self.log_det += freedom * factor.ln();
        self.quadratic /= factor;
        if let Some(Slopes { traces, squares, products }) = &mut self.slopes {
            traces.iter_mut().for_each(|trace| *trace /= factor);
            squares.iter_mut().for_each(|square| *square /= factor.powi(2));
            *products /= factor.powi(3);
        }
        self
    }

    /// The second derivatives of `log_det` are estimated from those of `quadratic`.
    pub fn stepped(mut self, step: &[f64], freedom: f64) -> Self {
        let Slopes { traces, squares, products } = self.slopes.as_mut().expect("slopes");
        let bend: Vec<f64> = (0..step.len()).map(|i| dot(products.col_as_slice(i), step)).collect();
        let scale = freedom / self.quadratic;
        self.log_det += dot(traces, step) - 0.5 * scale * dot(&bend, step);
        self.quadratic += dot(&bend, step) - dot(squares, step);
        add_scaled(traces, -scale, &bend);
        add_scaled(squares, -2.0, &bend);
        self
    }
}

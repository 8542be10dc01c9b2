//! What is known at one point, and what follows from it for points nearby.

use crate::algebra::small::Small;
use crate::algebra::{add_scaled, dot};
use nalgebra::DVector;

/// How much of an evaluation is wanted. With four traits, the information is a third of the whole
/// cost, and most steps of a fit do without it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Order {
    Value,
    Score,
    Information,
}

/// Minus twice the log-likelihood is a constant plus `log_det` plus `quadratic`.
#[derive(Clone, Debug)]
pub struct Evaluation {
    pub log_det: f64,
    pub quadratic: f64,
    pub coefficients: Coefficients,
    /// Whether the factorisation lost nearly all digits of some pivot.
    pub rough: bool,
    pub slopes: Option<Slopes>,
}

/// The generalised least-squares fit of the fixed effects that are parameters.
#[derive(Clone, Debug)]
pub struct Coefficients {
    pub estimates: DVector<f64>,
    pub covariance: Small,
}

impl Coefficients {
    fn step(&mut self, slopes: &[Self], lengths: &[f64]) {
        for (slope, &length) in slopes.iter().zip(lengths) {
            self.estimates += &slope.estimates * length;
            self.covariance += &slope.covariance * length;
        }
    }
}

#[derive(Clone, Debug)]
pub struct Slopes {
    /// The derivatives of `log_det`.
    pub traces: Vec<f64>,
    /// y'PVᵢPy: minus the derivatives of `quadratic`.
    pub squares: Vec<f64>,
    /// y'PVᵢPVⱼPy: half the second derivatives of `quadratic`, and twice the average information.
    /// Empty if only the score was wanted.
    pub products: Small,
    pub coefficients: Vec<Coefficients>,
}

impl Slopes {
    /// `forms` has each Vᵢ between Py and then the weights of the best estimates.
    pub fn new(traces: Vec<f64>, forms: &[Small], products: Small) -> Self {
        let slope = |form: &Small| Coefficients {
            estimates: -form.view_range(1.., 0),
            covariance: form.view_range(1.., 1..).into(),
        };
        let squares = forms.iter().map(|form| form[0]).collect();
        Self { traces, squares, products, coefficients: forms.iter().map(slope).collect() }
    }
}

impl Evaluation {
    pub fn order(&self) -> Order {
        match &self.slopes {
            None => Order::Value,
            Some(slopes) if slopes.products.len() < slopes.traces.len() => Order::Score,
            Some(_) => Order::Information,
        }
    }

    pub fn slopes(&self) -> &Slopes {
        self.slopes.as_ref().expect("an evaluation with slopes")
    }

    /// At the best multiple of the point, less a constant.
    pub fn scale_free_deviance(&self, freedom: f64) -> f64 {
        self.log_det + freedom * self.quadratic.ln()
    }

    /// The derivatives of the log-likelihood.
    pub fn score(&self) -> Vec<f64> {
        let Slopes { squares, traces, .. } = self.slopes();
        squares.iter().zip(traces).map(|(square, trace)| 0.5 * (square - trace)).collect()
    }

    pub fn rescaled(mut self, factor: f64, freedom: f64) -> Self {
        self.log_det += freedom * factor.ln();
        self.quadratic /= factor;
        self.coefficients.covariance *= factor;
        if let Some(Slopes { traces, squares, products, coefficients }) = &mut self.slopes {
            traces.iter_mut().for_each(|trace| *trace /= factor);
            squares.iter_mut().for_each(|square| *square /= factor.powi(2));
            *products /= factor.powi(3);
            coefficients.iter_mut().for_each(|slope| slope.estimates /= factor);
        }
        self
    }

    /// With its slopes along other coordinates. `jacobian` has the point's derivatives along those.
    pub fn through(mut self, jacobian: &Small) -> Self {
        let Some(Slopes { traces, squares, products, coefficients }) = &mut self.slopes else {
            return self;
        };
        for slopes in [traces, squares] {
            *slopes = jacobian.tr_mul(&DVector::from_column_slice(slopes)).data.into();
        }
        if !products.is_empty() {
            *products = jacobian.tr_mul(products) * jacobian;
        }
        let Coefficients { estimates, covariance } = &self.coefficients;
        let along = |lengths: &[f64]| {
            let mut sum = Coefficients { estimates: estimates * 0.0, covariance: covariance * 0.0 };
            sum.step(coefficients, lengths);
            sum
        };
        *coefficients = jacobian.as_slice().chunks(jacobian.nrows()).map(along).collect();
        self
    }

    /// The second derivatives of `log_det` are estimated from those of `quadratic`.
    pub fn stepped(mut self, step: &[f64], freedom: f64) -> Self {
        let Slopes { traces, squares, products, coefficients } =
            self.slopes.as_mut().expect("slopes");
        let bend: Vec<f64> =
            products.as_slice().chunks(step.len()).map(|column| dot(column, step)).collect();
        let scale = freedom / self.quadratic;
        self.log_det += dot(traces, step) - 0.5 * scale * dot(&bend, step);
        self.quadratic += dot(&bend, step) - dot(squares, step);
        add_scaled(traces, -scale, &bend);
        add_scaled(squares, -2.0, &bend);
        self.coefficients.step(coefficients, step);
        self
    }

    /// With some fixed effects held at `values` and the rest fitted, which adds d'C⁻¹d to the
    /// quadratic form, for their distance d from their estimates and their covariance C. The slopes
    /// are then those along the point and the values.
    pub fn holding(mut self, values: &[f64]) -> Option<Self> {
        if values.is_empty() {
            return Some(self);
        }
        let covariance = self.coefficients.covariance.clone().cholesky()?;
        let distance = &self.coefficients.estimates - DVector::from_column_slice(values);
        let pull = covariance.solve(&distance);
        self.quadratic += pull.dot(&distance);
        if let Some(Slopes { traces, squares, products, coefficients }) = &mut self.slopes {
            let (entries, all) = (traces.len(), traces.len() + values.len());
            let mut drift = Small::from_fn(values.len(), all, |i, j| -f64::from(entries + i == j));
            for (j, slope) in coefficients.iter().enumerate() {
                let shift = &slope.estimates - &slope.covariance * &pull;
                squares[j] -= pull.dot(&shift) + pull.dot(&slope.estimates);
                drift.set_column(j, &shift);
            }
            squares.extend(pull.iter().map(|entry| 2.0 * entry));
            traces.resize(all, 0.0);
            if products.nrows() == entries {
                products.resize_mut(all, all, 0.0);
                *products += drift.tr_mul(&covariance.solve(&drift)) * 2.0;
            }
        }
        Some(self)
    }
}

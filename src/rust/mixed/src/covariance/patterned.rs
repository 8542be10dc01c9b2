//! Variances times a pattern of correlations that has at most one parameter. The parameters of a
//! term's kernel follow, since they too lose their effect with the variances.

use super::singular::{NEIGHBOURING, VANISHED};
use super::structure::{Labels, Role, Shape, Structure};
use crate::algebra::small::{pairs, Small};
use proflik_model::Bounds;

#[derive(Clone, Copy, PartialEq)]
pub enum Pattern {
    Independent,
    /// One correlation for all pairs of rows.
    Exchangeable,
    /// ρ to the power of the rows' distance.
    Serial,
}

/// Its parameters are one variance or else a standard deviation for each row, then its `shapes`.
pub struct Patterned {
    rows: usize,
    pattern: Pattern,
    shapes: Vec<Shape>,
    roles: Vec<Role>,
}

impl Patterned {
    pub fn new(rows: usize, pattern: Pattern, is_homogeneous: bool, kernel: Vec<Shape>) -> Self {
        let correlation = match pattern {
            Pattern::Independent => None,
            Pattern::Exchangeable => Some(Shape::correlation(-1.0 / (rows - 1) as f64)),
            Pattern::Serial => Some(Shape::correlation(-1.0)),
        };
        let shapes = Vec::from_iter(correlation.into_iter().chain(kernel));
        let mut roles = match is_homogeneous {
            true => vec![Role::Variance(0)],
            false => (0..rows).map(Role::Deviation).collect(),
        };
        roles.extend(shapes.iter().map(|_| Role::Shape));
        Self { rows, pattern, shapes, roles }
    }

    fn scales(&self) -> usize {
        self.roles.len() - self.shapes.len()
    }

    fn is_homogeneous(&self) -> bool {
        self.roles[0] == Role::Variance(0)
    }

    /// With its derivative.
    fn correlation(&self, x: &[f64], (a, b): (usize, usize)) -> (f64, f64) {
        let power = match self.pattern {
            _ if a == b => return (1.0, 0.0),
            Pattern::Independent => return (0.0, 0.0),
            Pattern::Exchangeable => 1,
            Pattern::Serial => (b - a) as i32,
        };
        let rho = x[self.scales()];
        (rho.powi(power), f64::from(power) * rho.powi(power - 1))
    }

    fn scale(&self, x: &[f64], (a, b): (usize, usize)) -> f64 {
        if self.is_homogeneous() {
            x[0]
        } else {
            x[a] * x[b]
        }
    }

    /// These scales, with each combination of the shapes' trial values.
    fn with_trials(&self, scales: &[f64]) -> Vec<Vec<f64>> {
        self.shapes.iter().fold(vec![scales.to_vec()], |points, shape| {
            let extended = |x: Vec<f64>| shape.trials.iter().map(move |&t| [&x[..], &[t]].concat());
            points.into_iter().flat_map(extended).collect()
        })
    }
}

impl Structure for Patterned {
    fn rows(&self) -> usize {
        self.rows
    }

    fn roles(&self) -> &[Role] {
        &self.roles
    }

    fn names(&self, labels: &Labels) -> Vec<String> {
        let prefix = if self.is_homogeneous() { "" } else { "sd_" };
        let scales = labels.variances.iter().map(|label| format!("{prefix}{label}"));
        scales.chain(labels.correlations.iter().map(|label| label.to_string())).collect()
    }

    fn bounds(&self) -> Bounds {
        let scales = std::iter::repeat_n((0.0, f64::INFINITY), self.scales());
        let (lower, upper) = scales.chain(self.shapes.iter().map(|shape| shape.limits)).unzip();
        Bounds { lower, upper }
    }

    fn fill_entries(&self, x: &[f64], entries: &mut [f64]) {
        for (entry, pair) in entries.iter_mut().zip(pairs(self.rows)) {
            *entry = self.scale(x, pair) * self.correlation(x, pair).0;
        }
    }

    fn parameters(&self, covariance: &Small) -> Vec<f64> {
        let scales: Vec<f64> = match self.is_homogeneous() {
            true => vec![covariance.diagonal().mean()],
            false => covariance.diagonal().iter().map(|variance| variance.sqrt()).collect(),
        };
        scales.into_iter().chain(self.shapes.iter().map(|shape| shape.trials[0])).collect()
    }

    fn jacobian(&self, x: &[f64]) -> Small {
        let mut jacobian = Small::zeros(pairs(self.rows).count(), x.len());
        for (entry, (a, b)) in pairs(self.rows).enumerate() {
            let (correlation, slope) = self.correlation(x, (a, b));
            if self.is_homogeneous() {
                jacobian[(entry, 0)] = correlation;
            } else {
                jacobian[(entry, a)] += x[b] * correlation;
                jacobian[(entry, b)] += x[a] * correlation;
            }
            if self.pattern != Pattern::Independent {
                jacobian[(entry, self.scales())] = self.scale(x, (a, b)) * slope;
            }
        }
        jacobian
    }

    fn kernel_parameters(&self) -> usize {
        self.shapes.len() - usize::from(self.pattern != Pattern::Independent)
    }

    /// The variance is fitted at the covariates' origins, and reported where they are 0.
    fn report(&self, values: &mut [f64], sign: f64) {
        let terms = self.shapes.iter().zip(&values[self.scales()..]);
        let shift: f64 = terms
            .filter(|term| term.0.origin != 0.0)
            .map(|(shape, value)| shape.origin * value)
            .sum();
        values[0] *= (-sign * shift).exp();
    }

    fn variants(&self, x: &[f64]) -> Vec<Vec<f64>> {
        let trials = self.shapes.iter().map(|shape| shape.trials.len()).max().unwrap_or(0);
        let variant = |k: usize| {
            let shapes = self.shapes.iter().map(|shape| shape.trials[k % shape.trials.len()]);
            x[..self.scales()].iter().copied().chain(shapes).collect()
        };
        (1..trials).map(variant).collect()
    }

    fn neighbours(&self, x: &[f64], units: &[f64]) -> Vec<Vec<f64>> {
        let power = if self.is_homogeneous() { 2 } else { 1 };
        let left =
            (0..self.scales()).filter(|&a| x[a] >= (VANISHED * units[a]).powi(power)).count();
        // One standard deviation alone has no correlation.
        let mut shapes = self.shapes.iter().zip(&x[self.scales()..]);
        let is_inert = shapes.any(|(shape, &value)| value < shape.inert_below);
        if left > usize::from(!self.is_homogeneous()) && !is_inert {
            return Vec::new();
        }
        let raised = |a: usize| x[a].max((NEIGHBOURING * units[a]).powi(power));
        self.with_trials(&Vec::from_iter((0..self.scales()).map(raised)))
    }
}

//! Generalised least squares by conjugate gradients among the contrasts.

use super::{unconverged, Operator, MOST_STEPS};
use crate::algebra::{add_scaled, dot};
use proflik_model::Result;

/// The fit of one vector v. P is A⁻¹ with the fixed effects fitted.
pub struct KrylovFit {
    /// Pv.
    pub projected: Vec<f64>,
    /// v'Pv.
    pub quadratic: f64,
    pub coefficients: Vec<f64>,
}

struct Descent {
    solution: KrylovFit,
    residual: Vec<f64>,
    direction: Vec<f64>,
    squares: f64,
    goal: f64,
}

impl Descent {
    fn new(mut residual: Vec<f64>, tolerance: f64, operator: &dyn Operator) -> Self {
        // Where the fixed effects fit the vector, only rounding is left to solve for.
        let rounding = f64::EPSILON.powi(2) * dot(&residual, &residual);
        let coefficients = operator.remove_fixed(&mut residual);
        let (squares, projected) = (dot(&residual, &residual), vec![0.0; residual.len()]);
        Self {
            solution: KrylovFit { projected, quadratic: 0.0, coefficients },
            direction: residual.clone(),
            residual,
            squares,
            goal: (tolerance.powi(2) * squares).max(rounding),
        }
    }

    /// The coefficients are those that least squares gives to v - APv.
    fn step(&mut self, mut image: Vec<f64>, operator: &dyn Operator) {
        let coefficients = operator.remove_fixed(&mut image);
        let length = self.squares / dot(&self.direction, &image);
        add_scaled(&mut self.solution.projected, length, &self.direction);
        add_scaled(&mut self.solution.coefficients, -length, &coefficients);
        self.solution.quadratic += length * self.squares;
        add_scaled(&mut self.residual, -length, &image);
        let squares = dot(&self.residual, &self.residual);
        let kept = squares / std::mem::replace(&mut self.squares, squares);
        self.direction
            .iter_mut()
            .zip(&self.residual)
            .for_each(|(entry, new)| *entry = new + kept * *entry);
    }
}

/// Each residual is brought below `tolerance` times its first length.
pub fn solve(
    operator: &dyn Operator,
    vectors: Vec<Vec<f64>>,
    tolerance: f64,
) -> Result<Vec<KrylovFit>> {
    let mut all =
        operator.workers().map(vectors, |vector| Descent::new(vector, tolerance, operator))?;
    for group in all.chunks_mut(operator.width()) {
        for step in 0.. {
            let open =
                Vec::from_iter(group.iter_mut().filter(|descent| descent.squares > descent.goal));
            if open.is_empty() {
                break;
            } else if step == 2 * MOST_STEPS {
                return Err(unconverged());
            }
            let images = operator
                .times(&Vec::from_iter(open.iter().map(|descent| &descent.direction[..])))?;
            let steps = open.into_iter().zip(images);
            operator.workers().map(steps, |(descent, image)| descent.step(image, operator))?;
        }
    }
    Ok(all.into_iter().map(|descent| descent.solution).collect())
}

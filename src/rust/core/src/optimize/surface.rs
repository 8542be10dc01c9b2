//! A likelihood and its quantities, seen as functions of the parameters that are free to move.

use super::linear::{Matrix, Vector};
use proflik_model::{Derivatives, Error, Likelihood, Quantity, Ratio, Result};

/// A point with its log-likelihood and its value of the quantity.
#[derive(Clone, Debug)]
pub struct Site {
    pub x: Vector,
    pub loglik: f64,
    pub q: f64,
    /// The pivots of the geometric course that led here, if one did.
    pub pivots: Option<Vector>,
}

pub struct Surface<'a> {
    likelihood: &'a mut dyn Likelihood,
    quantities: Vec<Box<dyn Quantity + 'a>>,
    /// Which quantity is being profiled.
    pub term: usize,
    free: Vec<usize>,
    /// All parameters; those that are not free keep their values.
    whole: Vec<f64>,
    pub lower: Vector,
    pub upper: Vector,
    /// Whether the last log-likelihood that was not finite was NaN, rather than minus infinity.
    pub last_was_nan: bool,
    /// The latest term, point and value of a quantity, which is often asked for again at once.
    last_quantity: (usize, Vec<f64>, f64),
}

impl<'a> Surface<'a> {
    /// Parameters that are fixed, or that `movable` leaves out, stay at `start`.
    pub fn new(
        likelihood: &'a mut dyn Likelihood,
        quantities: Vec<Box<dyn Quantity + 'a>>,
        start: &[f64],
        movable: impl Fn(usize) -> bool,
    ) -> Self {
        let bounds = likelihood.bounds();
        let mut whole = start.to_vec();
        bounds.clamp(&mut whole);
        let free: Vec<usize> =
            (0..whole.len()).filter(|&i| movable(i) && !bounds.is_fixed(i)).collect();
        let lower = Vector::from_fn(free.len(), |i, _| bounds.lower[free[i]]);
        let upper = Vector::from_fn(free.len(), |i, _| bounds.upper[free[i]]);
        Self {
            likelihood,
            quantities,
            term: 0,
            free,
            whole,
            lower,
            upper,
            last_was_nan: false,
            last_quantity: (usize::MAX, Vec::new(), f64::NAN),
        }
    }

    pub fn dimension(&self) -> usize {
        self.free.len()
    }

    pub fn derivatives(&self) -> Derivatives {
        self.likelihood.derivatives()
    }

    pub fn other_starts(&mut self) -> Result<Option<Vec<Vector>>> {
        let starts = self.likelihood.other_starts()?;
        Ok(starts.map(|all| all.iter().map(|start| self.reduce(start)).collect()))
    }

    pub fn rivals(&mut self, x: &Vector) -> Result<Vec<Vector>> {
        let rivals = self.likelihood.rivals(&self.expand(x))?;
        Ok(rivals.iter().map(|rival| self.reduce(rival)).collect())
    }

    pub fn reduce(&self, whole: &[f64]) -> Vector {
        self.clamp(Vector::from_fn(self.dimension(), |i, _| whole[self.free[i]]))
    }

    pub fn expand(&self, x: &Vector) -> Vec<f64> {
        let mut whole = self.whole.clone();
        self.free.iter().zip(x.iter()).for_each(|(&i, &value)| whole[i] = value);
        whole
    }

    /// The positions, among all parameters, of the free ones that pass a test.
    pub fn positions(&self, test: impl Fn(usize) -> bool) -> Vec<usize> {
        (0..self.dimension()).filter(|&i| test(i)).map(|i| self.free[i]).collect()
    }

    /// Every call of the model passes through here, so none can fall outside the bounds.
    fn load(&mut self, x: &Vector) -> bool {
        for (i, &position) in self.free.iter().enumerate() {
            self.whole[position] = x[i].clamp(self.lower[i], self.upper[i]);
        }
        x.iter().all(|value| value.is_finite())
    }

    /// Minus infinity wherever the model is not defined.
    pub fn loglik(&mut self, x: &Vector) -> Result<f64> {
        let value = if self.load(x) { self.likelihood.value(&self.whole)? } else { f64::NAN };
        if value == f64::INFINITY {
            return Err(self.unbounded(x));
        }
        if value.is_finite() {
            return Ok(value);
        }
        self.last_was_nan = value.is_nan();
        Ok(f64::NEG_INFINITY)
    }

    pub fn unbounded(&self, x: &Vector) -> Error {
        Error::Unbounded { point: self.expand(x) }
    }

    pub fn quantity(&mut self, x: &Vector) -> Result<f64> {
        let (term, known_at, known) = &self.last_quantity;
        if *term == self.term && known_at == x.as_slice() && self.ratio().is_none() {
            return Ok(*known);
        }
        let value =
            if self.load(x) { self.quantities[self.term].value(&self.whole)? } else { f64::NAN };
        (self.last_quantity.0, self.last_quantity.2) = (self.term, value);
        x.as_slice().clone_into(&mut self.last_quantity.1);
        Ok(value)
    }

    pub fn site(&mut self, x: Vector, q: f64) -> Result<Site> {
        Ok(Site { loglik: self.loglik(&x)?, x, q, pivots: None })
    }

    /// The model's own gradient, if it has one and it is finite here.
    pub fn score(&mut self, x: &Vector) -> Result<Option<Vector>> {
        if self.derivatives() == Derivatives::None || !self.load(x) {
            return Ok(None);
        }
        let mut whole = vec![f64::NAN; self.whole.len()];
        self.likelihood.gradient(&self.whole, &mut whole)?;
        let score = Vector::from_fn(self.dimension(), |i, _| whole[self.free[i]]);
        Ok(score.iter().all(|value| value.is_finite()).then_some(score))
    }

    pub fn information(&mut self, x: &Vector) -> Result<Option<Matrix>> {
        if self.derivatives() != Derivatives::GradientAndInformation || !self.load(x) {
            return Ok(None);
        }
        let (all, size) = (self.whole.len(), self.dimension());
        let mut whole = vec![f64::NAN; all * all];
        self.likelihood.information(&self.whole, &mut whole)?;
        let matrix = Matrix::from_fn(size, size, |i, j| whole[self.free[i] + all * self.free[j]]);
        Ok(matrix.iter().all(|value| value.is_finite()).then_some(matrix))
    }

    /// Runs `body` with one of the free parameters as the quantity.
    pub fn with_parameter<T>(&mut self, index: usize, body: impl FnOnce(&mut Self) -> T) -> T {
        let term = std::mem::replace(&mut self.term, self.quantities.len());
        self.quantities.push(Box::new(Ratio::parameter(self.free[index], self.whole.len())));
        let result = body(self);
        self.quantities.pop();
        self.term = term;
        result
    }

    pub fn ratio(&self) -> Option<&Ratio> {
        self.quantities[self.term].as_ratio()
    }

    /// For a quantity that is a ratio: its gradient, and that of the log of its denominator.
    pub fn ratio_gradients(&mut self, x: &Vector) -> Option<(Vector, Vector)> {
        self.load(x);
        let ratio = self.ratio()?;
        let (top, bottom) = ratio.parts(&self.whole);
        let below = |i: usize| ratio.denominator.as_ref().map_or(0.0, |w| w[self.free[i]]);
        let slope = |i: usize| (ratio.numerator[self.free[i]] - top / bottom * below(i)) / bottom;
        let size = self.dimension();
        Some((
            Vector::from_fn(size, |i, _| slope(i)),
            Vector::from_fn(size, |i, _| below(i) / bottom),
        ))
    }

    pub fn clamp(&self, mut x: Vector) -> Vector {
        for (i, value) in x.iter_mut().enumerate() {
            *value = value.clamp(self.lower[i], self.upper[i]);
        }
        x
    }

    pub fn contains(&self, x: &Vector) -> bool {
        (0..x.len()).all(|i| self.lower[i] <= x[i] && x[i] <= self.upper[i])
    }

    /// `x + length * step`, landing exactly on any bound that the step reaches.
    pub fn displace(&self, x: &Vector, step: &Vector, length: f64) -> Vector {
        Vector::from_fn(x.len(), |i, _| match length * step[i] {
            change if change <= self.lower[i] - x[i] => self.lower[i],
            change if change >= self.upper[i] - x[i] => self.upper[i],
            change => (x[i] + change).clamp(self.lower[i], self.upper[i]),
        })
    }

    /// The distance from a parameter to its nearer bound.
    pub fn room(&self, x: &Vector, index: usize) -> f64 {
        (x[index] - self.lower[index]).min(self.upper[index] - x[index])
    }

    /// The distance from a parameter to the bound that lies in a direction.
    pub fn room_toward(&self, x: &Vector, index: usize, direction: f64) -> f64 {
        if direction < 0.0 {
            x[index] - self.lower[index]
        } else {
            self.upper[index] - x[index]
        }
    }

    pub fn nearer_bound(&self, x: &Vector, index: usize) -> f64 {
        let nearer_lower = self.room(x, index) == x[index] - self.lower[index];
        if nearer_lower {
            self.lower[index]
        } else {
            self.upper[index]
        }
    }

    /// Moves onto its bound each parameter that is within its margin of one.
    pub fn snap(&self, x: &Vector, margin: impl Fn(usize) -> f64) -> Vector {
        let near = |i: usize| self.room(x, i) <= margin(i);
        Vector::from_fn(x.len(), |i, _| if near(i) { self.nearer_bound(x, i) } else { x[i] })
    }
}

//! A likelihood and its quantities, seen as functions of the parameters that are free to move.

mod observations;
mod quantities;

pub use observations::Jacobians;
pub use quantities::Subject;

use crate::budget::Budget;
use crate::domain::Domain;
use crate::linear::{gather, Matrix, Vector};
use crate::recent::Recent;
use crate::trace::Trace;
use proflik_model::{Derivatives, Error, Likelihood, Quantity, Result};
use quantities::Texture;

/// Why the log-likelihood gives no usable number at a point.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Failure {
    /// Minus infinity, or a penalty that stands for it.
    Impossible,
    NotANumber,
    Overflow,
}

/// A fall of this many times the log-likelihood's own size is a penalty for an invalid point.
const PENALTY_RATIO: f64 = 1e4;

pub fn is_penalty(from: f64, to: f64) -> bool {
    from - to > PENALTY_RATIO * (from.abs() + 10.0)
}

pub struct Problem<'a> {
    likelihood: &'a mut dyn Likelihood,
    quantities: Vec<Box<dyn Quantity + 'a>>,
    textures: Vec<Texture>,
    /// The parameters' widths at the maximum, once a quantity has been examined there.
    widths: Option<Vector>,
    free: Vec<usize>,
    /// All parameters; those that are not free keep their values.
    whole: Vec<f64>,
    start: Vector,
    domain: Domain,
    /// The latest point and value of a quantity, which is often asked for again at once.
    latest: Option<(usize, Vector, f64)>,
    /// The least and the greatest log-likelihood met so far.
    extremes: (f64, f64),
    /// The latest Jacobians. Fits only refer to them, so that a long path of them does not fill the
    /// memory.
    pub recent: Recent,
    pub jacobians: Jacobians,
    /// The highest point met so far.
    best: Option<(f64, Vec<f64>)>,
    /// The greatest log-likelihood at which derivatives led a fit no further, as at a kink.
    pub highest_stall: f64,
    /// The parameters of which the log-likelihood is known to be a step function.
    pub stepped: Vec<usize>,
    quantity_evaluations: usize,
    pub budget: Budget,
    pub trace: Trace,
}

impl<'a> Problem<'a> {
    /// Parameters that are fixed, or that `movable` leaves out, stay at `start`.
    pub fn new(
        likelihood: &'a mut dyn Likelihood,
        quantities: Vec<Box<dyn Quantity + 'a>>,
        start: &[f64],
        movable: impl Fn(usize) -> bool,
    ) -> Self {
        let (bounds, constraints) = (likelihood.bounds(), likelihood.constraints());
        let mut whole = start.to_vec();
        bounds.clamp(&mut whole);
        let (free, held): (Vec<usize>, Vec<usize>) =
            (0..whole.len()).partition(|&i| movable(i) && !bounds.is_fixed(i));
        let least = constraints.iter().map(|constraint| {
            constraint.least - held.iter().map(|&i| constraint.weights[i] * whole[i]).sum::<f64>()
        });
        let domain = Domain::new(
            gather(&bounds.lower, &free),
            gather(&bounds.upper, &free),
            Matrix::from_fn(free.len(), constraints.len(), |i, k| constraints[k].weights[free[i]]),
            Vector::from_iterator(constraints.len(), least),
        );
        let (extremes, trace) = ((f64::INFINITY, f64::NEG_INFINITY), Trace::default());
        let start = gather(&whole, &free);
        let textures = vec![Texture::default(); quantities.len()];
        Self {
            likelihood,
            quantities,
            textures,
            widths: None,
            free,
            whole,
            start,
            domain,
            latest: None,
            extremes,
            recent: Recent::default(),
            jacobians: Jacobians::Used,
            best: None,
            highest_stall: f64::NEG_INFINITY,
            stepped: Vec::new(),
            quantity_evaluations: 0,
            budget: Budget::default(),
            trace,
        }
    }

    pub fn domain(&self) -> &Domain {
        &self.domain
    }

    pub fn start(&self) -> &Vector {
        &self.start
    }

    /// The user's hint at a parameter's scale.
    pub fn start_size(&self, index: usize) -> f64 {
        Some(self.start[index].abs()).filter(|&size| size > 0.0).unwrap_or(1.0)
    }

    pub fn derivatives(&self) -> Derivatives {
        self.likelihood.derivatives()
    }

    pub fn is_smooth(&self) -> bool {
        self.likelihood.is_smooth()
    }

    pub fn may_level_off(&self) -> bool {
        self.likelihood.may_level_off()
    }

    pub fn evaluations(&self) -> usize {
        self.likelihood.evaluations()
    }

    pub fn probe_errors(&self, x: &Vector) -> Vector {
        Vector::from_vec(self.likelihood.probe_errors(&self.expand(x)))
    }

    pub fn quantity_evaluations(&self) -> usize {
        self.quantity_evaluations
    }

    pub fn best(&self) -> Option<&(f64, Vec<f64>)> {
        self.best.as_ref()
    }

    /// The first call is always allowed, so that there is a result to give.
    fn allow_call(&self) -> Result<()> {
        if self.best.is_none() {
            return Ok(());
        }
        self.budget.allow_call(|| self.evaluations() + self.quantity_evaluations)
    }

    /// Whether a maximum at which nothing has any slope is only a penalty: it is as low as one, or
    /// the log-likelihood has had no other value.
    pub fn is_stuck_on_penalty(&self, loglik: f64, score: &Vector) -> bool {
        let suspect = is_penalty(0.0, loglik) || self.extremes.0 == self.extremes.1;
        suspect && !score.is_empty() && score.amax() == 0.0
    }

    pub fn other_starts(&mut self) -> Result<Option<Vec<Vector>>> {
        let starts = self.likelihood.other_starts()?;
        Ok(starts.map(|all| all.iter().map(|start| self.reduce(start)).collect()))
    }

    pub fn escapes(&mut self, x: &Vector) -> Result<Vec<Vector>> {
        self.load(x);
        let points = self.likelihood.escapes(&self.whole)?;
        Ok(points.iter().map(|point| self.reduce(point)).collect())
    }

    pub fn report(&mut self, x: &Vector) {
        self.load(x);
        self.likelihood.report(&self.whole);
    }

    pub fn neighbours(&self, x: &Vector) -> Vec<Vector> {
        self.likelihood.neighbours(&self.expand(x)).iter().map(|point| self.reduce(point)).collect()
    }

    pub fn reduce(&self, whole: &[f64]) -> Vector {
        self.domain.clamp(gather(whole, &self.free))
    }

    pub fn expand(&self, x: &Vector) -> Vec<f64> {
        let mut whole = self.whole.clone();
        self.free.iter().zip(x.iter()).for_each(|(&i, &value)| whole[i] = value);
        whole
    }

    /// The positions, among all parameters, of the free ones that pass a test.
    pub fn positions(&self, test: impl Fn(usize) -> bool) -> Vec<usize> {
        (0..self.free.len()).filter(|&i| test(i)).map(|i| self.free[i]).collect()
    }

    /// Every call of the model passes through here, so none can fall outside the bounds.
    fn load(&mut self, x: &Vector) -> bool {
        for (i, &position) in self.free.iter().enumerate() {
            let (lower, upper) = self.domain.bounds(i);
            self.whole[position] = x[i].clamp(lower, upper);
        }
        x.iter().all(|value| value.is_finite())
    }

    fn raw_loglik(&mut self, x: &Vector) -> Result<f64> {
        self.allow_call()?;
        let allowed = self.load(x) && self.domain.meets_constraints(x);
        let value = if allowed { self.likelihood.value(&self.whole)? } else { f64::NEG_INFINITY };
        if value > self.extremes.1 {
            self.best = Some((value, self.whole.clone()));
        }
        self.extremes = (self.extremes.0.min(value), self.extremes.1.max(value));
        Ok(value)
    }

    /// Minus infinity wherever the model is not defined.
    pub fn loglik(&mut self, x: &Vector) -> Result<f64> {
        match self.raw_loglik(x)? {
            f64::INFINITY => Err(self.unbounded(x)),
            value => Ok(value.max(f64::NEG_INFINITY)),
        }
    }

    /// Why the log-likelihood fails at `x`, which lies beside a point where it is `beside`.
    pub fn failure(&mut self, x: &Vector, beside: f64) -> Result<Option<Failure>> {
        Ok(match self.raw_loglik(x)? {
            value if value.is_finite() && !is_penalty(beside, value) => None,
            value if !value.is_finite() && self.overflows(x)? => Some(Failure::Overflow),
            value if value.is_nan() => Some(Failure::NotANumber),
            _ => Some(Failure::Impossible),
        })
    }

    pub fn overflows(&mut self, x: &Vector) -> Result<bool> {
        self.allow_call()?;
        Ok(!self.load(x)
            || self.domain.meets_constraints(x) && self.likelihood.overflows(&self.whole)?)
    }

    pub fn unbounded(&self, x: &Vector) -> Error {
        Error::Unbounded { point: self.expand(x) }
    }

    /// The model's own gradient, if it has one and it is finite here.
    pub fn score(&mut self, x: &Vector) -> Result<Option<Vector>> {
        if self.derivatives() == Derivatives::None {
            Ok(None)
        } else {
            self.own_score(x)
        }
    }

    fn own_score(&mut self, x: &Vector) -> Result<Option<Vector>> {
        if !self.load(x) {
            return Ok(None);
        }
        let mut whole = vec![f64::NAN; self.whole.len()];
        self.likelihood.gradient(&self.whole, &mut whole)?;
        let score = gather(&whole, &self.free);
        Ok(score.iter().all(|value| value.is_finite()).then_some(score))
    }

    pub fn information(&mut self, x: &Vector) -> Result<Option<Matrix>> {
        let is_informed = self.derivatives() == Derivatives::GradientAndInformation;
        if is_informed {
            self.own_information(x)
        } else {
            Ok(None)
        }
    }

    fn own_information(&mut self, x: &Vector) -> Result<Option<Matrix>> {
        if !self.load(x) {
            return Ok(None);
        }
        let (all, size) = (self.whole.len(), x.len());
        let mut whole = vec![f64::NAN; all * all];
        self.likelihood.information(&self.whole, &mut whole)?;
        let matrix = Matrix::from_fn(size, size, |i, j| whole[self.free[i] + all * self.free[j]]);
        Ok(matrix.iter().all(|value| value.is_finite()).then_some(matrix))
    }
}

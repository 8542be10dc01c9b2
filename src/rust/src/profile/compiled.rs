//! A log-likelihood that a tape computes.

use super::likelihood::Function;
use crate::calls::Calls;
use proflik_model::{watch, Derivatives, Result};
use proflik_rows::model::{Model, Shape};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// A call that takes less than this is computed again sooner than it is kept and found.
const WORTH_KEEPING: Duration = Duration::from_micros(20);

/// The clock is read, for an interrupt, once in so many calls that are not worth keeping.
const CALLS_PER_CHECKPOINT: usize = 64;

/// Where the costly calls of a function and of its derivatives are kept, if they are.
pub struct Kept(Option<(Arc<Calls>, [u64; 2])>);

impl Kept {
    pub fn new(calls: Option<&Arc<Calls>>) -> Self {
        Self(calls.map(|calls| (calls.clone(), [calls.enrol(), calls.enrol()])))
    }

    pub fn functions(&self) -> [Remembered; 2] {
        let calls = |k: usize| self.0.as_ref().map(|(calls, numbers)| (calls.clone(), numbers[k]));
        [0, 1].map(|k| Remembered { calls: calls(k), latest: None, count: 0 })
    }
}

/// One function of the parameters, with its latest call and any costly ones.
pub struct Remembered {
    /// With the function's number among them.
    calls: Option<(Arc<Calls>, u64)>,
    latest: Option<(Vec<f64>, Arc<[f64]>)>,
    pub count: usize,
}

impl Remembered {
    pub fn at(
        &mut self,
        x: &[f64],
        compute: impl FnOnce() -> Result<Arc<[f64]>>,
    ) -> Result<&[f64]> {
        if self.latest.as_ref().is_none_or(|latest| latest.0 != x) {
            let known =
                self.calls.as_ref().and_then(|(calls, number)| calls.get(*number, x)?.values);
            let values = known.map_or_else(|| self.computed(x, compute), Ok)?;
            (self.latest, self.count) = (Some((x.to_vec(), values)), self.count + 1);
        }
        Ok(&self.latest.as_ref().expect("a call").1)
    }

    fn computed(
        &self,
        x: &[f64],
        compute: impl FnOnce() -> Result<Arc<[f64]>>,
    ) -> Result<Arc<[f64]>> {
        let began = Instant::now();
        let values = compute()?;
        let is_costly = began.elapsed() > WORTH_KEEPING;
        // A solve that was stopped gave NaN, which must not be kept. The first value is always
        // given.
        if self.count > 0 && (is_costly || self.count.is_multiple_of(CALLS_PER_CHECKPOINT)) {
            watch::checkpoint()?;
        }
        if let Some((calls, number)) = &self.calls {
            calls.count_one();
            if is_costly {
                calls.insert(*number, x, Some(values.clone()));
            }
        }
        Ok(values)
    }
}

pub struct Compiled {
    rows: Box<dyn Model>,
    values: Remembered,
    derivatives: Remembered,
}

impl Compiled {
    pub fn new(rows: &dyn Model, [values, derivatives]: [Remembered; 2]) -> Self {
        Self { rows: rows.copy(), values, derivatives }
    }

    fn derivatives_at(&mut self, x: &[f64]) -> Result<(&[f64], &[f64])> {
        let all = self.derivatives.at(x, || Ok(self.rows.derivatives(x).into()))?;
        Ok(all.split_at(x.len()))
    }
}

impl Function for Compiled {
    fn value(&mut self, x: &[f64]) -> Result<f64> {
        Ok(self.values.at(x, || Ok([self.rows.value(x)].into()))?[0])
    }

    fn compute_again(&mut self, x: &[f64]) -> Result<()> {
        self.rows.value(x);
        Ok(())
    }

    /// Beside a jump or a kink, differences see what a derivative does not.
    fn derivatives(&self) -> Derivatives {
        match self.rows.shape() {
            Shape { is_linear: true, .. } => Derivatives::GradientAndInformation,
            Shape { is_rough: true, .. } => Derivatives::None,
            _ => Derivatives::Gradient,
        }
    }

    fn has_exact_jacobian(&self) -> bool {
        self.rows.shape().is_by_rows && !self.rows.shape().is_linear
    }

    fn is_smooth(&self) -> bool {
        !self.rows.shape().is_rough
    }

    fn gradient(&mut self, x: &[f64], gradient: &mut [f64]) -> Result<()> {
        self.derivatives_at(x).map(|all| gradient.copy_from_slice(all.0))
    }

    fn information(&mut self, x: &[f64], information: &mut [f64]) -> Result<()> {
        self.derivatives_at(x).map(|all| information.copy_from_slice(all.1))
    }

    fn evaluations(&self) -> usize {
        self.values.count
    }
}

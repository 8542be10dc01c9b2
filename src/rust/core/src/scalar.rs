//! Roots and maxima in one dimension, by argmin's Brent methods.

use crate::linear::HUGE;
use argmin::core::{CostFunction, Executor, IterState, Solver, State};
use argmin::solver::brent::{BrentOpt, BrentRoot};
use proflik_model::{Error, Result};
use std::cell::RefCell;

/// Enough for bisection to reach the last digit twice over.
const MOST_ITERATIONS: u64 = 120;

/// The share of the interval to which a point is located.
const RESOLUTION: f64 = 1e-15;

struct Cost<F>(RefCell<F>);

impl<F: FnMut(f64) -> Result<f64>> CostFunction for Cost<F> {
    type Param = f64;
    type Output = f64;

    fn cost(&self, t: &f64) -> std::result::Result<f64, argmin::core::Error> {
        let value = self.0.borrow_mut()(*t)?;
        // Brent's interpolation needs finite numbers.
        Ok(if value.is_nan() { HUGE } else { value.clamp(-HUGE, HUGE) })
    }
}

/// The solver's last point. Only the function's own errors are errors; the solver's give `None`.
fn run<F, S>(function: F, solver: S) -> Result<Option<f64>>
where
    F: FnMut(f64) -> Result<f64>,
    S: Solver<Cost<F>, IterState<f64, (), (), (), (), f64>>,
{
    let executor = Executor::new(Cost(RefCell::new(function)), solver);
    match executor.configure(|state| state.max_iters(MOST_ITERATIONS)).timer(false).run() {
        Ok(result) => Ok(result.state.get_param().or(result.state.get_prev_param()).copied()),
        Err(error) => error.downcast::<Error>().map_or(Ok(None), Err),
    }
}

/// A point between `from` and `to` where the function changes sign.
pub fn root(function: impl FnMut(f64) -> Result<f64>, from: f64, to: f64) -> Result<Option<f64>> {
    run(function, BrentRoot::new(from.min(to), from.max(to), RESOLUTION * (to - from).abs()))
}

/// A local maximum between `from` and `to`.
pub fn peak(
    mut function: impl FnMut(f64) -> Result<f64>,
    from: f64,
    to: f64,
) -> Result<Option<f64>> {
    let solver = BrentOpt::new(from, to).set_tolerance(RESOLUTION, RESOLUTION * (to - from));
    run(|t| function(t).map(|value| -value), solver)
}

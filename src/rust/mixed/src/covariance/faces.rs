//! The search for the best point on a *face*, where one standard deviation is 0.
//!
//! The profiler's own optimiser would finish each such fit. This search goes on only while it could
//! still overtake the points asked about, which in a large model is for one or two steps.

use super::singular::{departures, parameter_units, OfCovariances, WORTHWHILE};
use crate::algebra::small::Small;
use nalgebra::DVector;
use proflik_model::{Derivatives, Result};

const MOST_STEPS: usize = 40;
/// A step that promises less gain in log-likelihood than this ends the search.
const SETTLED: f64 = 1e-6;
/// Further steps are taken to gain at most this, and twice what the last one promised.
const GENEROUS_GAIN: f64 = 3.0;
/// The damping at first, in inverse squared units, and where a step has become nothing.
const FIRST_DAMPING: f64 = 1e-2;
const MOST_DAMPING: f64 = 1e30;
/// The step of a difference, in units. Second differences of an iterated likelihood keep two digits.
const DIFFERENCE: f64 = 1e-4;

/// The standard deviation of one row of a block, and its position among the parameters.
#[derive(Clone, Copy)]
pub(super) struct Deviation {
    pub block: usize,
    pub row: usize,
    pub index: usize,
}

pub(super) struct Face {
    pub deviation: Deviation,
    x: Vec<f64>,
    value: f64,
    /// A generous guess of the value that further steps would reach.
    ceiling: f64,
    damping: f64,
    steps: usize,
}

impl Face {
    pub fn new(model: &mut dyn OfCovariances, deviation: Deviation, x: &[f64]) -> Result<Self> {
        let mut x = model.compensated(x, deviation.block, deviation.row);
        x[deviation.index] = 0.0;
        let value = model.value(&x)?;
        let ceiling = if value.is_finite() { f64::INFINITY } else { value };
        Ok(Self { deviation, x, value, ceiling, damping: FIRST_DAMPING, steps: 0 })
    }

    /// The face's best point, if that is higher than `value`.
    pub fn above(&mut self, model: &mut dyn OfCovariances, value: f64) -> Result<Option<Vec<f64>>> {
        while self.ceiling > value.max(self.value + WORTHWHILE) && self.steps < MOST_STEPS {
            self.improve(model)?;
        }
        Ok((self.value > value + WORTHWHILE).then(|| self.x.clone()))
    }

    /// One damped Newton step within the bounds.
    fn improve(&mut self, model: &mut dyn OfCovariances) -> Result<()> {
        self.steps += 1;
        let (units, bounds) = (parameter_units(model), model.bounds().clone());
        let movable =
            (0..units.len()).filter(|&i| i != self.deviation.index && !bounds.is_fixed(i));
        let mut slopes = Differences::new(model, &self.x, &units, movable.collect());
        let gradient = slopes.gradient(&self.x)?;
        let limit = |i: usize| if gradient[i] > 0.0 { bounds.upper[i] } else { bounds.lower[i] };
        slopes.along.retain(|&i| self.x[i] != limit(i));
        let (information, free) = (slopes.information(&self.x, &gradient)?, slopes.along);
        let mut step = gradient.select_rows(&free);
        while self.damping < MOST_DAMPING {
            let damping =
                DVector::from_fn(free.len(), |i, _| self.damping / units[free[i]].powi(2));
            if let Some(factor) = (&information + Small::from_diagonal(&damping)).cholesky() {
                factor.solve_mut(&mut step);
                break;
            }
            self.damping *= 4.0;
        }
        let mut moved = self.x.clone();
        free.iter().zip(step.iter()).for_each(|(&i, step)| moved[i] += step);
        bounds.clamp(&mut moved);
        let promised = step.dot(&gradient.select_rows(&free));
        let settled = promised < SETTLED || promised.is_nan();
        self.ceiling = self.value + if settled { 0.0 } else { GENEROUS_GAIN + 2.0 * promised };
        let tries = if settled { departures(model, &self.x)? } else { vec![moved] };
        self.damping *= 10.0;
        for x in tries.into_iter().filter(|x| x[self.deviation.index] == 0.0) {
            let value = model.value(&x)?;
            if value > self.value {
                self.ceiling = self.ceiling.max(value + GENEROUS_GAIN);
                (self.x, self.value, self.damping) = (x, value, self.damping / 50.0);
            }
        }
        Ok(())
    }
}

/// The likelihood's derivatives `along` some parameters, by differences where it has none.
struct Differences<'m> {
    model: &'m mut dyn OfCovariances,
    along: Vec<usize>,
    /// Each points into the bounds.
    steps: Vec<f64>,
}

impl<'m> Differences<'m> {
    fn new(model: &'m mut dyn OfCovariances, x: &[f64], units: &[f64], along: Vec<usize>) -> Self {
        let step = |i: usize| {
            let size = if units[i].is_finite() { units[i] } else { x[i].abs().max(1.0) };
            let has_room = x[i] + 2.0 * DIFFERENCE * size <= model.bounds().upper[i];
            DIFFERENCE * if has_room { size } else { -size }
        };
        Self { steps: (0..x.len()).map(step).collect(), model, along }
    }

    fn moved(&self, x: &[f64], index: usize) -> Vec<f64> {
        let mut moved = x.to_vec();
        moved[index] += self.steps[index];
        self.model.bounds().clamp(&mut moved);
        moved
    }

    fn gradient(&mut self, x: &[f64]) -> Result<DVector<f64>> {
        let mut gradient = DVector::zeros(x.len());
        if self.model.derivatives() >= Derivatives::Gradient {
            return self.model.gradient(x, gradient.as_mut_slice()).map(|()| gradient);
        }
        let value = self.model.value(x)?;
        for &i in &self.along {
            let moved = self.moved(x, i);
            gradient[i] = (self.model.value(&moved)? - value) / self.steps[i];
        }
        Ok(gradient)
    }

    /// Only among the parameters `along`.
    fn information(&mut self, x: &[f64], gradient: &DVector<f64>) -> Result<Small> {
        let mut all = Small::zeros(x.len(), x.len());
        if self.model.derivatives() == Derivatives::GradientAndInformation {
            self.model.information(x, all.as_mut_slice())?;
        } else {
            for i in self.along.clone() {
                let moved = self.gradient(&self.moved(x, i))?;
                all.set_column(i, &((gradient - moved) / self.steps[i]));
            }
        }
        Ok(all.select_rows(&self.along).select_columns(&self.along).symmetric_part())
    }
}

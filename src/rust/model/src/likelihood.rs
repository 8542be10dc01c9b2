//! A log-likelihood on a box, which linear constraints may cut further.

use crate::{Bounds, LinearConstraint, Observations, Result};

/// What a likelihood can compute besides its value. The rest comes from finite differences.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Derivatives {
    None,
    Gradient,
    GradientAndInformation,
}

/// Something a model found out about itself that the user should see as a failed check.
#[derive(Clone, Debug, PartialEq)]
pub struct Caveat {
    pub check: &'static str,
    pub detail: String,
}

/// What it takes to make the same likelihood from random probes again.
#[derive(Clone, Debug, Default)]
pub struct Probes {
    pub count: usize,
    /// The parameters at which they were run, if the likelihood depends on that.
    pub centre: Vec<f64>,
}

/// The profiler calls these methods only inside the bounds and the constraints. It asks for
/// derivatives only where the value is finite, and nearly always at the point whose value it asked
/// for last.
pub trait Likelihood {
    fn bounds(&self) -> &Bounds;

    /// Further limits on the parameters, such as a link function's domain.
    fn constraints(&self) -> &[LinearConstraint] {
        &[]
    }

    /// Where the fit begins.
    fn start(&mut self) -> Result<Vec<f64>>;

    /// Where else maxima may lie, if the model knows. `None` asks for the general search.
    fn other_starts(&mut self) -> Result<Option<Vec<Vec<f64>>>> {
        Ok(None)
    }

    /// Points that may lie higher than the stationary point `x`, though no slope leads to them.
    fn escapes(&mut self, _x: &[f64]) -> Result<Vec<Vec<f64>>> {
        Ok(Vec::new())
    }

    /// Points of nearly the same model as `x` whose parameters are far from it, as where a standard
    /// deviation of 0 leaves a correlation open. A quantity that ends at `x` may go on from them.
    fn neighbours(&self, _x: &[f64]) -> Vec<Vec<f64>> {
        Vec::new()
    }

    /// Whether the log-likelihood may stay high as a parameter grows without limit.
    fn may_level_off(&self) -> bool {
        true
    }

    /// Whether it is known to have no kinks and no steps, so that none need be sought.
    fn is_smooth(&self) -> bool {
        false
    }

    /// The log-likelihood; NaN or minus infinity where the model is not defined.
    fn value(&mut self, x: &[f64]) -> Result<f64>;

    /// Whether computing the value at `x` overflows, if the model can tell. A plateau that ends so
    /// has met a limit of the arithmetic, and not one of the model.
    fn overflows(&mut self, _x: &[f64]) -> Result<bool> {
        Ok(false)
    }

    fn derivatives(&self) -> Derivatives {
        Derivatives::None
    }

    /// Fills in the gradient. Entries left as NaN are taken by finite differences.
    fn gradient(&mut self, _x: &[f64], _gradient: &mut [f64]) -> Result<()> {
        Ok(())
    }

    /// Fills in minus the Hessian by columns, or an approximation such as the average information.
    /// It may be singular or indefinite.
    fn information(&mut self, _x: &[f64], _information: &mut [f64]) -> Result<()> {
        Ok(())
    }

    /// Whether it is a model of observations whose `gradient` and `information` come from the exact
    /// Jacobian of its predictions, by Gauss and Newton's rule, whatever `derivatives` says.
    fn has_exact_jacobian(&self) -> bool {
        false
    }

    /// The parts of any other model of observations, from which the profiler gets its own
    /// derivatives.
    fn observations(&mut self) -> Option<&mut dyn Observations> {
        None
    }

    /// The costly steps taken so far: calls of a user's function, or factorisations.
    fn evaluations(&self) -> usize;

    /// Is told a point whose value may become part of a result, as where a fit has ended.
    fn report(&mut self, _x: &[f64]) {}

    /// Checks an approximation at the points that were reported since this was last asked, and
    /// tells whether their results stand. If not, `settle` reports the change.
    fn confirm(&mut self) -> Result<bool> {
        Ok(true)
    }

    /// Whether its values have changed since this was last asked, as those of an approximation do
    /// while it is refined. Work that was done meanwhile is then done again.
    fn settle(&mut self) -> bool {
        false
    }

    fn probes(&self) -> Probes {
        Probes::default()
    }

    /// For a log-likelihood that is estimated from random probes, a vector whose length is the
    /// Monte Carlo error at `x`. That of a difference of two is the error of the difference.
    fn probe_errors(&self, _x: &[f64]) -> Vec<f64> {
        Vec::new()
    }

    /// Is told the probes' greatest error at an end, as a share of the standard error, and adds to
    /// them if that is too much. `settle` then reports the change.
    fn add_probes(&mut self, _error_share: f64) -> Result<()> {
        Ok(())
    }

    fn caveats(&self) -> Vec<Caveat> {
        Vec::new()
    }
}

/// Likelihoods with the same parameters that share their set-up: traits, or simulated data sets.
pub trait Batch: Sync {
    fn count(&self) -> usize;

    /// An error other than an interrupt costs only this member of the batch.
    fn likelihood(&self, index: usize) -> Result<Box<dyn Likelihood + '_>>;

    /// Whether it is one likelihood from random probes, which is costly to make again.
    fn is_iterative(&self) -> bool {
        false
    }

    /// Whether members are small enough that it pays to profile several at once.
    fn suits_threads(&self) -> bool {
        false
    }
}

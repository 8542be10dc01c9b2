//! Which back end is cheaper.

use super::families::Families;
use super::kernel::{Form, Kernel};
use super::{Backend, Model};

/// Costs count the operations of a dense kernel. One level or record of the equations costs about:
const PER_EQUATION: f64 = 1e4;
/// Any dense job this small is taken, since it is exact for a singular residual too.
const TRIFLE: f64 = 8e6;
/// What one record costs in one projection, besides the arithmetic.
const PER_RECORD: f64 = 500.0;

#[derive(Clone, Copy)]
pub enum Job {
    /// Profiles, in which one dense decomposition does the work of this many sparse ones.
    Profile(f64),
    /// One solution, and predictions for this many levels.
    Predict(usize),
}

pub fn choose(model: &Model, kernels: &[Kernel], families: &Families, job: Job) -> Backend {
    let traits = model.traits() as f64;
    let fixed = model.designs.iter().map(|x| x.columns()).sum::<usize>() as f64;
    let sizes = || families.sizes().map(|size| traits * size as f64);
    let stored: f64 = sizes().map(|size| size * (size + fixed)).sum();
    let once = sizes().map(|size| size * (size + fixed).powi(2)).sum::<f64>() + fixed.powi(3);
    let projection = 2.0 * stored + PER_RECORD * sizes().sum::<f64>();
    let (dense, repaid) = match job {
        Job::Profile(repaid) => (once, repaid),
        Job::Predict(levels) => (once + traits * levels as f64 * projection, 1.0),
    };
    let sparse = |kernel: &Kernel| {
        let equations = traits * kernel.size() as f64;
        let matrix = match &kernel.form {
            Form::Lineage(_) => 0.0,
            Form::Precision(precision) => {
                0.02 * PER_EQUATION * traits.powi(3) * precision.inverse.entries() as f64
            }
            Form::Sparse(matrix) => 0.1 * PER_EQUATION * traits.powi(3) * matrix.entries() as f64,
            // Forming the equations runs at a fraction of a kernel's speed, but only once.
            Form::Dense(..) if matches!(job, Job::Predict(_)) => 50.0 * equations.powi(3),
            Form::Dense(..) => 3.0 * equations.powi(3),
        };
        PER_EQUATION * traits * equations + matrix
    };
    let trifle = if matches!(job, Job::Predict(_)) { 100.0 * TRIFLE } else { TRIFLE };
    let cheaper = dense <= trifle.max(repaid * kernels.iter().map(sparse).sum::<f64>());
    let given_dense = kernels.iter().any(|kernel| matches!(kernel.form, Form::Dense(..)));
    let fits = given_dense || model.resources.holds(8.0 * stored);
    model.backend.unwrap_or(if cheaper && fits { Backend::Dense } else { Backend::Sparse })
}

//! Which back end is cheaper.

use super::families::Families;
use super::kernel::{Form, Kernel};
use super::{Backend, Model};

/// Costs count the operations of a dense kernel. One level or record of the equations costs about:
const PER_EQUATION: f64 = 1e4;
/// Any dense job this small is taken, since it is exact for a singular residual too.
const TRIFLE: f64 = 8e6;

/// One dense decomposition does the work of `repaid` sparse ones.
pub fn choose(model: &Model, kernels: &[Kernel], families: &Families, repaid: f64) -> Backend {
    let traits = model.traits() as f64;
    let fixed = model.designs.iter().map(|x| x.columns()).sum::<usize>() as f64;
    let sizes = || families.sizes().map(|size| traits * size as f64);
    let dense = sizes().map(|size| size * (size + fixed).powi(2)).sum::<f64>() + fixed.powi(3);
    let sparse = |kernel: &Kernel| {
        let equations = traits * kernel.size() as f64;
        PER_EQUATION * traits * equations
            + match &kernel.form {
                Form::Lineage(_) => 0.0,
                Form::Dense(_) => 3.0 * equations.powi(3),
                Form::Sparse(matrix) => {
                    0.1 * PER_EQUATION * traits.powi(3) * matrix.entries() as f64
                }
            }
    };
    let cheaper = dense <= TRIFLE.max(repaid * kernels.iter().map(sparse).sum::<f64>());
    let squares: f64 = sizes().map(|size| size * (size + fixed)).sum();
    let given_dense = kernels.iter().any(|kernel| matches!(kernel.form, Form::Dense(_)));
    let fits = given_dense || model.resources.holds(8.0 * squares);
    model.backend.unwrap_or(if cheaper && fits { Backend::Dense } else { Backend::Sparse })
}

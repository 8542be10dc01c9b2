//! Which back end is cheapest.

use super::costs::{
    EIGENVECTORS_PER_EVALUATION, FILLED, PER_EQUATION, PER_GATHERED_PRODUCT, PER_RECORD,
    PER_SMALL_ENTRY, SMALL_FAMILY, TRIFLE,
};
use crate::kernel::Form;
use crate::solve::families::Families;
use crate::solve::spectral::SpectralShape;
use crate::spec::block::Block;
use crate::spec::{Backend, Model};

#[derive(Clone, Copy)]
pub enum Job {
    /// Profiles, in which one dense decomposition does the work of this many sparse ones.
    Profile(f64),
    /// One solution, and predictions for this many levels.
    Predict(usize),
}

#[derive(Clone, Copy)]
pub enum Method<'a> {
    Families,
    Spectral(SpectralShape<'a>),
    /// With the most operations that a factorisation may take, if another back end may stand in.
    Equations(Option<f64>),
    Iterative,
}

pub fn choose<'a>(
    model: &Model<'a>,
    blocks: &[Block],
    families: &Families,
    job: Job,
) -> Method<'a> {
    // Where it pays to form the genotypes' matrix, the model has that in their place.
    let has_genotypes = blocks.iter().any(|block| matches!(block.kernel.form, Form::Genotypes(..)));
    if has_genotypes || model.backend == Some(Backend::Iterative) {
        return Method::Iterative;
    }
    let mut fields = blocks.iter().filter_map(|block| block.kernel.field());
    if fields.any(|field| !field.lattice.has_sparse_inverse()) {
        return Method::Families;
    }
    let traits = model.traits() as f64;
    let fixed = model.designs.iter().map(|x| x.columns()).sum::<usize>() as f64;
    let sizes = || families.sizes().map(|size| traits * size as f64);
    let stored: f64 = sizes().map(|size| size * (size + fixed)).sum();
    let once = sizes().map(|size| size * (size + fixed).powi(2)).sum::<f64>() + fixed.powi(3);
    let projection = 2.0 * stored + PER_RECORD * sizes().sum::<f64>();
    let (mut dense, repaid) = match job {
        Job::Profile(repaid) => ((once, Method::Families), repaid),
        Job::Predict(levels) => {
            ((once + traits * levels as f64 * projection, Method::Families), 1.0)
        }
    };
    if let (Job::Profile(_), Some(shape)) = (job, SpectralShape::of(model, blocks)) {
        let (records, columns) = (model.y.nrows() as f64, shape.columns as f64);
        let cost = EIGENVECTORS_PER_EVALUATION * records.powi(3)
            + (2.0 * traits * records + columns) * columns.powi(2);
        if cost < dense.0 {
            dense = (cost, Method::Spectral(shape));
        }
    }
    let sparse = |block: &Block| {
        let (width, equations) = (block.rank as f64, (block.rank * block.kernel.size()) as f64);
        let matrix = match &block.kernel.form {
            _ if block.is_residual => return 0.0,
            Form::Lineage(_) | Form::Genotypes(..) | Form::Field(_) => 0.0,
            Form::Precision(precision) => {
                0.02 * PER_EQUATION * width.powi(3) * precision.inverse.entries() as f64
            }
            Form::Sparse(matrix) => 0.1 * PER_EQUATION * width.powi(3) * matrix.entries() as f64,
            // Forming the equations runs at a fraction of a kernel's speed, but only once.
            Form::Dense(..) if matches!(job, Job::Predict(_)) => 50.0 * equations.powi(3),
            Form::Dense(..) => 3.0 * equations.powi(3),
        };
        PER_EQUATION * width * equations + matrix
    };
    let records = PER_EQUATION * traits * sizes().sum::<f64>();
    let pieces: usize = blocks.iter().map(|block| block.columns.len().pow(2)).sum();
    let small_entries: f64 = sizes().map(|size| size * size.min(SMALL_FAMILY as f64)).sum();
    let (trifle, records, assembly) =
        match blocks.iter().any(|block| !block.is_residual && block.kernel.surplus() == 0) {
            _ if matches!(job, Job::Predict(_)) => (100.0 * TRIFLE, records, 0.0),
            true => (TRIFLE, records, 0.0),
            false => (0.0, 0.1 * records, PER_SMALL_ENTRY * pieces as f64 * small_entries),
        };
    let equations = records + blocks.iter().map(sparse).sum::<f64>();
    let cheaper = dense.0 + assembly <= trifle.max(repaid * equations);
    let given_dense = blocks.iter().any(|block| matches!(block.kernel.form, Form::Dense(..)));
    let fits = given_dense || model.resources.holds(8.0 * stored);
    match model.backend.map_or(cheaper && fits, |backend| backend == Backend::Dense) {
        true => dense.1,
        false => {
            let may_iterate = model.backend.is_none() && model.parameters().are_in_entries();
            Method::Equations(may_iterate.then(|| most_operations(model, job)))
        }
    }
}

fn most_operations(model: &Model, job: Job) -> f64 {
    match job {
        // Only the equations give every level's prediction error.
        Job::Predict(1..) => f64::INFINITY,
        _ => FILLED.0.max(FILLED.1 * (model.y.nrows() * model.traits()) as f64),
    }
}

/// For a trait whose records are weighted anew at every step: whether to factorise V by `families`.
pub fn weighted_by_families(model: &Model, blocks: &[Block], families: &Families) -> bool {
    let random = || blocks.iter().filter(|block| !block.is_residual);
    // A supplied matrix enters the equations through its root, which has about half of its entries.
    let per_level = |block: &Block| match &block.kernel.form {
        Form::Sparse(matrix) => 0.5 + 0.5 * matrix.entries() as f64 / matrix.width() as f64,
        Form::Dense(..) => 0.5 + 0.5 * block.kernel.size() as f64,
        _ => 1.0,
    };
    let loaded = |block: &Block| (block.size() * block.kernel.members()) as f64 * per_level(block);
    let records = families.sizes().sum::<usize>() as f64;
    let products = 0.5 * records * random().map(loaded).sum::<f64>().powi(2);
    let cubes: f64 = families.sizes().map(|size| (size as f64).powi(3)).sum();
    let cheaper = families.sizes().all(|size| size <= SMALL_FAMILY)
        || cubes < PER_GATHERED_PRODUCT * products;
    model.backend.map_or(cheaper, |backend| backend == Backend::Dense)
}

//! Two traits with complete records and one dense matrix. In the matrix's eigenvectors the records
//! are independent pairs, so the dense back end meets only families of one.

use super::evaluator::Prepared;
use super::families::{Families, FamilyPlan};
use super::kernel::Kernel;
use super::layout::{Layout, Response};
use super::Model;
use crate::one_ratio::{Design, Rotation};
use crate::relation::{Compressed, Entries, Relation};
use crate::resources::Workers;
use crate::sparse::Sparse;
use faer::linalg::evd::ComputeEigenvectors;
use faer::{Mat, Par};
use proflik_model::Result;
use std::sync::Arc;

/// The rotation costs about as much as one factorisation of V, and spares this many.
pub const REPAID: f64 = 200.0;

/// The model's one matrix, if the model can be rotated and that pays.
pub fn relation<'a>(model: &Model<'a>, families: &Families) -> Option<Relation<'a>> {
    let ([effect], [first, second]) = (&model.effects[..], &model.designs[..]) else { return None };
    let dense = matches!(effect.relation.entries, Entries::Dense(_));
    let same =
        (first.starts, first.rows, first.values) == (second.starts, second.rows, second.values);
    let cubes: f64 = families.sizes().map(|size| (size as f64).powi(3)).sum();
    let pays = REPAID * cubes > (model.y.nrows() as f64).powi(3);
    (dense && same && pays && !model.y.has_nan()).then_some(effect.relation)
}

/// REML leaves the span of X out of the rotated records; ML rotates X along with them.
pub fn prepare<'a>(model: &Model, relation: &Relation) -> Result<(Arc<Prepared<'a>>, Response)> {
    let (size, resources) = (model.y.nrows(), model.resources);
    resources.require(size as f64 * (7 * size + 12 * model.designs[0].columns()) as f64)?;
    let (all, workers): (Vec<usize>, _) = ((0..size).collect(), Workers::new(resources.threads));
    let design = Design::new(model.designs[0], size, &all, &workers)?;
    let (residuals, verdicts) = design.residuals(model.y, &all, &[0, 1], Par::Seq);
    verdicts.into_iter().collect::<Result<()>>()?;
    let none =
        Design::new(Compressed { starts: &[0], rows: &[], values: &[] }, size, &all, &workers)?;
    let (left_out, carried) = if model.reml { (&design, &none) } else { (&none, &design) };
    let rotation =
        Rotation::new(relation, &all, left_out, true, ComputeEigenvectors::Yes, &workers)?;
    let [y, x]: [Mat<f64>; 2] =
        [&residuals, &carried.basis].map(|columns| rotation.rotate(columns.as_ref(), Par::Seq));

    let (records, spectrum) = (y.nrows(), &rotation.eigenvalues);
    let variances =
        spectrum.projected.iter().map(|value| spectrum.scale * value.max(0.0)).collect();
    let kernels: Arc<[Kernel]> = [variances, vec![1.0; records]].map(Kernel::independent).into();
    let x = Sparse::build(records, x.ncols(), |j, column| {
        column.add_all(x.col(j).iter().copied().enumerate());
    });
    let part = (x, (0..records as u32).collect());
    let mut layout = Layout::new(vec![part; 2], records, model.reml, resources)?;
    layout.log_det += 2.0 * left_out.log_det;
    let response = layout.response(|own, record| y[(record, own)])?;
    let plan = FamilyPlan::new(&kernels, &Families::new(&kernels, records), &layout, resources)?;
    Ok((Arc::new(Prepared { kernels, layout, plan: Arc::new(plan) }), response))
}

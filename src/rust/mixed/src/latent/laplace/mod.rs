//! Laplace's approximation for generalised mixed models.

mod likelihood;
mod modes;
mod rows;

use crate::covariance::Parameters;
use crate::resources::Resources;
use crate::solve::equations::EquationPlan;
use crate::spec::block::Block;
use crate::spec::family::Rows;
use crate::spec::layout::Layout;
use crate::spec::products::Effect;
use crate::spec::Model;
use proflik_model::{Bounds, Result};
use std::sync::Arc;

/// A generalised linear mixed model. Its parameters are the covariances', then the predictors'.
pub struct Laplace<'a> {
    rows: Rows<'a>,
    y: Vec<f64>,
    blocks: Arc<[Block<'a>]>,
    /// Of the random blocks.
    effects: Vec<Effect<'a>>,
    plan: Arc<EquationPlan<'a>>,
    parameters: Parameters,
    bounds: Bounds,
    resources: Resources,
}

impl<'a> Laplace<'a> {
    /// The model's residual has no block, since it has no variance.
    pub(crate) fn open(model: Model<'a>, rows: Rows<'a>) -> Result<Self> {
        let (count, parameters, resources) = (model.y.nrows(), model.parameters(), model.resources);
        let model = model.with_unit_residual();
        let (blocks, layout): (Arc<[Block]>, _) =
            (Block::all(&model, None)?.into(), Layout::of_records(0..count, count)?);
        let effects = Vec::from_iter(
            blocks[..parameters.blocks.len()].iter().map(|block| Effect::new(block, &layout)),
        );
        Ok(Self {
            y: model.y.col(0).iter().copied().collect(),
            plan: EquationPlan::weighted(&blocks, count, resources)?,
            bounds: model.bounds,
            rows,
            blocks,
            effects,
            parameters,
            resources,
        })
    }
}

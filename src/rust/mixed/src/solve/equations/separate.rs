//! ML needs the determinant of the random effects' equations alone. Eliminating the fixed effects
//! last gives that, but makes their block dense. So many of them get a second set of equations.

use super::plan::{EquationPlan, Placement};
use crate::algebra::small::Small;
use crate::kernel::field::Field;
use crate::kernel::prior::Prior;
use crate::resources::{Resources, Workers};
use crate::solve::{GlsFit, Plan, Solver};
use crate::spec::block::Block;
use crate::spec::layout::Layout;
use faer::Mat;
use proflik_model::Result;
use std::sync::Arc;

/// Up to this many fixed effects, their dense block costs less than a second factorisation.
const FEW_FIXED: usize = 200;

/// Of each term but the residual. `centred` is as for `Prior::new`.
pub(super) fn priors_of(
    blocks: &[Block],
    centred: bool,
    resources: Resources,
) -> Result<Arc<[Prior]>> {
    let terms = blocks.chunk_by(|a, b| a.term == b.term).filter(|term| !term[0].is_residual);
    terms.map(|term| Prior::new(&term[0].kernel, centred, resources)).collect()
}

pub fn plan<'a>(
    blocks: &Arc<[Block<'a>]>,
    layout: &Layout,
    resources: Resources,
) -> Result<Arc<dyn Plan<'a> + 'a>> {
    let priors = priors_of(blocks, layout.is_centred(), resources)?;
    let plan = |placement| {
        EquationPlan::new(blocks.clone(), priors.clone(), layout, placement, None, resources)
            .map(Arc::new)
    };
    Ok(match layout.reml {
        true => plan(Placement::Anywhere)?,
        false if layout.x.width() <= FEW_FIXED => plan(Placement::Last)?,
        false => Arc::new(Separate {
            whole: plan(Placement::Anywhere)?,
            random: plan(Placement::Absent)?,
        }),
    })
}

struct Separate<T> {
    whole: T,
    random: T,
}

impl<'a> Plan<'a> for Separate<Arc<EquationPlan<'a>>> {
    fn solver(self: Arc<Self>, workers: Workers) -> Box<dyn Solver + 'a> {
        let whole = self.whole.clone().solver(workers.clone());
        Box::new(Separate { whole, random: self.random.clone().solver(workers) })
    }

    fn operations(&self) -> f64 {
        self.whole.operations() + self.random.operations()
    }

    fn needs_inverses(&self) -> bool {
        true
    }

    fn least_eigenvalue(&self, block: usize) -> f64 {
        self.whole.least_eigenvalue(block)
    }
}

impl Solver for Separate<Box<dyn Solver + '_>> {
    fn factorise(&mut self, covariances: &[Small]) -> Result<Option<f64>> {
        Ok(self.whole.factorise(covariances)?.and(self.random.factorise(covariances)?))
    }

    fn is_rough(&self) -> bool {
        self.whole.is_rough() || self.random.is_rough()
    }

    fn project(&self, vectors: &mut Mat<f64>) -> Result<Vec<GlsFit>> {
        self.whole.project(vectors)
    }

    fn projected_products(&self, vectors: Mat<f64>) -> Result<Mat<f64>> {
        self.whole.projected_products(vectors)
    }

    fn traces(&mut self) -> Result<Vec<Small>> {
        self.random.traces()
    }

    fn use_field(&mut self, block: usize, field: Arc<Field>) {
        self.whole.use_field(block, field.clone());
        self.random.use_field(block, field);
    }

    fn field_traces(&self, block: usize, covariance: &Small) -> Vec<f64> {
        self.random.field_traces(block, covariance)
    }
}

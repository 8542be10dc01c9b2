//! ML needs the determinant of the random effects' equations alone. Eliminating the fixed effects
//! last gives that, but makes their block dense. So many of them get a second set of equations.

use super::plan::{EquationPlan, Placement};
use super::prior::Prior;
use crate::components::block::Block;
use crate::components::layout::Layout;
use crate::components::small::Small;
use crate::components::solver::{Fit, Plan, Solver};
use crate::resources::{Resources, Workers};
use faer::Mat;
use proflik_model::Result;
use std::sync::Arc;

/// Up to this many fixed effects, their dense block costs less than a second factorisation.
const FEW_FIXED: usize = 200;

pub fn plan<'a>(
    blocks: &Arc<[Block<'a>]>,
    layout: &Layout,
    resources: Resources,
) -> Result<Arc<dyn Plan<'a> + 'a>> {
    let terms = blocks.chunk_by(|a, b| a.term == b.term).filter(|own| !own[0].is_residual);
    let centred = layout.is_centred();
    let priors = terms.map(|own| Prior::new(&own[0].kernel, centred, resources));
    let priors: Arc<[Prior]> = priors.collect::<Result<_>>()?;
    let plan = |placement| {
        EquationPlan::new(blocks.clone(), priors.clone(), layout, placement, resources)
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

    fn project(&self, vectors: &mut Mat<f64>) -> Result<Vec<Fit>> {
        self.whole.project(vectors)
    }

    fn traces(&mut self) -> Result<Vec<Small>> {
        self.random.traces()
    }
}

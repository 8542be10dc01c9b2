//! A model's likelihoods, one for each trait, sharing what they can.

use super::choice::{choose, Job};
use super::equations::EquationPlan;
use super::evaluator::{Evaluator, Prepared};
use super::families::{Families, FamilyPlan};
use super::kernel::Kernel;
use super::layout::{Layout, Response};
use super::likelihood::Gaussian;
use super::solver::Plan;
use super::{rotated, Backend, Model};
use crate::one_ratio::interpolated;
use crate::relation::Relation;
use crate::resources::Workers;
use crate::response::patterns;
use proflik_model::{Batch, Likelihood, Result};
use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

/// One dense decomposition of a one-effect model does the work of about this many sparse ones.
const INTERPOLATED: f64 = 20.0;
/// Up to this many records and levels, threads do more good on traits than within a factorisation.
const SMALL: usize = 10_000;
/// The most patterns of missing records whose set-up is kept for a small model.
const KEPT_PATTERNS: usize = 16;

pub struct Components<'a> {
    pub(super) model: Model<'a>,
    pub(super) kernels: Arc<[Kernel<'a>]>,
    families: Families,
    backend: Backend,
    /// Each member's pattern, named by its first member.
    pattern_of: Vec<usize>,
    recent: Mutex<VecDeque<(usize, Arc<Prepared<'a>>)>>,
    rotated: Option<(Arc<Prepared<'a>>, Response)>,
}

impl<'a> Components<'a> {
    /// `None` if the model has one effect and suits the dense back end of `one_ratio`.
    pub fn open(model: Model<'a>) -> Result<Option<Self>> {
        let mut batch = Self::new(model, None, |batch| match batch.relation_to_rotate() {
            Some(_) => Job::Profile(rotated::REPAID),
            None if batch.has_one_ratio() => {
                Job::Profile(INTERPOLATED * batch.traits_per_pattern())
            }
            None => Job::Profile(1.0),
        })?;
        match (batch.backend, batch.relation_to_rotate()) {
            (Backend::Dense, _) if batch.has_one_ratio() => return Ok(None),
            (Backend::Dense, Some(relation)) => {
                batch.rotated = Some(rotated::prepare(&batch.model, &relation)?);
            }
            // What is wrong with the model, and not with one trait, is refused at once.
            _ => match batch.prepared(0) {
                Err(error) if error.kind() != "response" => return Err(error),
                _ => (),
            },
        }
        Ok(Some(batch))
    }

    /// The effect `whole` keeps all its levels.
    pub(super) fn new(
        model: Model<'a>,
        whole: Option<usize>,
        job: impl FnOnce(&Self) -> Job,
    ) -> Result<Self> {
        let kernels: Arc<[Kernel]> = Kernel::all(&model, whole)?.into();
        let families = Families::new(&kernels, model.y.nrows());
        let mut pattern_of = vec![0; model.y.ncols() / model.traits()];
        if pattern_of.len() > 1 {
            for members in patterns(model.y) {
                members.iter().for_each(|&member| pattern_of[member] = members[0]);
            }
        }
        let (backend, recent) = (Backend::Dense, Mutex::default());
        let mut batch =
            Self { model, kernels, families, backend, pattern_of, recent, rotated: None };
        batch.backend = choose(&batch.model, &batch.kernels, &batch.families, job(&batch));
        Ok(batch)
    }

    fn has_one_ratio(&self) -> bool {
        self.model.effects.len() == 1 && self.model.traits() == 1
    }

    fn relation_to_rotate(&self) -> Option<Relation<'a>> {
        rotated::relation(&self.model, &self.families)
    }

    fn traits_per_pattern(&self) -> f64 {
        let firsts = self.pattern_of.iter().enumerate().filter(|(member, first)| member == *first);
        self.pattern_of.len() as f64 / firsts.count() as f64
    }

    fn is_small(&self) -> bool {
        let dense = self.kernels.iter().any(Kernel::is_supplied) || self.backend == Backend::Dense;
        self.kernels.iter().map(Kernel::size).sum::<usize>()
            <= if dense { SMALL / 4 } else { SMALL }
    }

    fn prepared(&self, member: usize) -> Result<Arc<Prepared<'a>>> {
        let pattern = self.pattern_of[member];
        let recent = || self.recent.lock().expect("no panic while the list is held");
        if let Some((_, prepared)) = recent().iter().find(|(known, _)| *known == pattern) {
            return Ok(prepared.clone());
        }
        recent().truncate(if self.is_small() { KEPT_PATTERNS } else { 0 });
        let (layout, resources) = (Layout::of(&self.model, member)?, self.model.resources);
        let plan: Arc<dyn Plan> = match self.backend {
            Backend::Sparse => Arc::new(EquationPlan::new(&self.kernels, &layout, resources)?),
            Backend::Dense => {
                Arc::new(FamilyPlan::new(&self.kernels, &self.families, &layout, resources)?)
            }
        };
        let prepared = Arc::new(Prepared { kernels: self.kernels.clone(), layout, plan });
        recent().push_front((pattern, prepared.clone()));
        Ok(prepared)
    }

    pub(super) fn evaluator(&self, member: usize) -> Result<Evaluator<'a>> {
        let (prepared, response) = match &self.rotated {
            Some(rotated) => rotated.clone(),
            None => {
                let prepared = self.prepared(member)?;
                let y = |own: usize, record: usize| self.model.y[(record, member + own)];
                let response = prepared.layout.response(y)?;
                (prepared, response)
            }
        };
        let workers = match self.suits_threads() {
            true => Workers::new(1),
            false => self.model.resources.workers(self.model.y.nrows()),
        };
        Ok(Evaluator::new(prepared, response, workers))
    }
}

impl Batch for Components<'_> {
    fn count(&self) -> usize {
        self.pattern_of.len()
    }

    fn likelihood(&self, index: usize) -> Result<Box<dyn Likelihood + '_>> {
        let evaluator = self.evaluator(index)?;
        if self.has_one_ratio() {
            return Ok(interpolated(evaluator, self.model.reml));
        }
        Ok(Box::new(Gaussian::new(evaluator, self.model.bounds.clone())?))
    }

    fn suits_threads(&self) -> bool {
        self.count() > 1 && self.is_small()
    }
}

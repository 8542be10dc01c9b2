//! A model's likelihoods, one for each trait, sharing what they can.

mod centre;
pub(crate) mod evaluation;
pub(crate) mod evaluator;
mod likelihood;
mod one_effect;
mod random_walk;
mod reduced;
mod solvable;
mod spike;
mod starts;
mod surrogate;
mod surrogate_terms;

pub use starts::restarts;
pub(crate) use starts::FEW_OBSERVATIONS;
pub(crate) use surrogate::suits_surrogate;

use crate::algebra::krylov::FIRST_PROBES;
use crate::resources::Workers;
use crate::solve::choice::{choose, Job, Method};
use crate::solve::costs::INTERPOLATED;
use crate::solve::families::{Families, FamilyPlan};
use crate::solve::iterative::IterativePlan;
use crate::solve::ratio::{interpolated, Runs};
use crate::solve::spectral::SpectralPlan;
use crate::solve::{equations, Iterative, Plan};
use crate::spec::block::Block;
use crate::spec::layout::Layout;
use crate::spec::response::patterns;
use crate::spec::Model;
use evaluator::{Evaluator, Prepared};
use likelihood::Gaussian;
use proflik_model::{Batch, Likelihood, Result};
use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

/// Up to this many records and levels, threads do more good on traits than within a factorisation.
const SMALL: usize = 10_000;
/// The most patterns of missing records whose set-up is kept for a small model.
const KEPT_PATTERNS: usize = 16;

pub struct GaussianBatch<'a> {
    pub(crate) model: Model<'a>,
    pub(crate) blocks: Arc<[Block<'a>]>,
    families: Families,
    method: Method<'a>,
    /// Whether `solve::ratio` would serve in place of the dense back ends.
    profiles_one_ratio: bool,
    /// Each member's pattern, named by its first member.
    pattern_of: Vec<usize>,
    recent: Mutex<VecDeque<(usize, Arc<Prepared<'a>>)>>,
    /// For an iterative model with one ratio: each pattern that several members share.
    runs: Mutex<HashMap<usize, SharedRuns<'a>>>,
}

/// With the members whose traits they hold.
type SharedRuns<'a> = (Arc<[usize]>, Arc<Mutex<Runs<'a>>>);

impl<'a> GaussianBatch<'a> {
    /// `None` if the model has one effect and suits the dense back end of `solve::ratio`.
    pub fn open(model: Model<'a>) -> Result<Option<Self>> {
        let batch = Self::new(model, None, |batch| match batch.model.has_one_ratio() {
            true => Job::Profile(INTERPOLATED * batch.traits_per_pattern()),
            false => Job::Profile(1.0),
        })?;
        if batch.profiles_one_ratio
            && matches!(batch.method, Method::Families | Method::Spectral(_))
        {
            return Ok(None);
        }
        // What is wrong with the model, and not with one trait, is refused at once.
        match batch.prepared(0) {
            Err(error) if error.kind() == "indefinite" && batch.profiles_one_ratio => Ok(None),
            Err(error) if error.kind() != "response" => Err(error),
            _ => Ok(Some(batch)),
        }
    }

    /// The term `whole` keeps all its levels.
    pub(crate) fn new(
        model: Model<'a>,
        whole: Option<usize>,
        job: impl FnOnce(&Self) -> Job,
    ) -> Result<Self> {
        let blocks: Arc<[Block]> = Block::all(&model, whole)?.into();
        let families = Families::new(&blocks, model.y.nrows());
        let mut pattern_of = vec![0; model.y.ncols() / model.traits()];
        if pattern_of.len() > 1 {
            for members in patterns(model.y) {
                members.iter().for_each(|&member| pattern_of[member] = members[0]);
            }
        }
        let (method, recent, runs) = (Method::Families, Mutex::default(), Mutex::default());
        let profiles_one_ratio = false;
        let mut batch =
            Self { model, blocks, families, method, profiles_one_ratio, pattern_of, recent, runs };
        let job = job(&batch);
        batch.method = choose(&batch.model, &batch.blocks, &batch.families, job);
        batch.profiles_one_ratio = matches!(job, Job::Profile(_)) && batch.model.has_one_ratio();
        Ok(batch)
    }

    fn traits_per_pattern(&self) -> f64 {
        let firsts = self.pattern_of.iter().enumerate().filter(|(member, first)| member == *first);
        self.pattern_of.len() as f64 / firsts.count() as f64
    }

    fn is_small(&self) -> bool {
        let kernels = || self.blocks.iter().map(|block| &block.kernel);
        let dense = kernels().any(|kernel| kernel.is_supplied())
            || !matches!(self.method, Method::Equations(_));
        kernels().map(|kernel| kernel.size()).sum::<usize>()
            <= if dense { SMALL / 4 } else { SMALL }
    }

    fn prepared(&self, member: usize) -> Result<Arc<Prepared<'a>>> {
        let pattern = self.pattern_of[member];
        let recent = || self.recent.lock().expect("no panic while the list is held");
        if let Some((_, prepared)) = recent().iter().find(|(known, _)| *known == pattern) {
            return Ok(prepared.clone());
        }
        recent().truncate(if self.is_small() { KEPT_PATTERNS } else { 0 });
        let (model, blocks, resources) = (&self.model, self.blocks.clone(), self.model.resources);
        let prepared =
            Prepared::new(model, blocks.clone(), Layout::of(model, member)?, |layout, effects| {
                let iterative = || IterativePlan::new(model, layout.clone(), effects).map(Arc::new);
                let families = || -> Result<Arc<dyn Plan + 'a>> {
                    Ok(Arc::new(FamilyPlan::new(
                        blocks.clone(),
                        &self.families,
                        layout,
                        resources,
                    )?))
                };
                let plan: Result<Arc<dyn Plan + 'a>> = match self.method {
                    Method::Families => return families(),
                    Method::Iterative => return Ok(iterative()?),
                    Method::Equations(most) => {
                        match (equations::plan(&blocks, layout, resources), most) {
                            (Ok(plan), Some(most)) if plan.operations() > most => Ok(iterative()?),
                            (Err(error), Some(_)) if error.kind() == "memory" => Ok(iterative()?),
                            (plan, _) => plan,
                        }
                    }
                    Method::Spectral(shape) => {
                        let lift = model.coefficients.is_empty();
                        SpectralPlan::new(blocks.clone(), shape, layout, effects, lift, resources)
                            .map(|plan| Arc::new(plan) as _)
                    }
                };
                match plan {
                    // Only V itself can be factorised where a kernel is indefinite.
                    Err(error) if error.kind() == "indefinite" && !self.profiles_one_ratio => {
                        families()
                    }
                    plan => plan,
                }
            });
        let prepared = Arc::new(prepared?);
        recent().push_front((pattern, prepared.clone()));
        Ok(prepared)
    }

    pub(crate) fn evaluator(&self, member: usize) -> Result<Evaluator<'a>> {
        let prepared = self.prepared(member)?;
        let response = prepared
            .layout
            .response(|trait_index, record| self.model.y[(record, member + trait_index)])?;
        let workers = match self.suits_threads() {
            true => Workers::new(1),
            false => self.model.resources.workers(self.model.y.nrows()),
        };
        Ok(Evaluator::new(prepared, response, workers))
    }

    /// The number of probes that a member begins with.
    fn probes(&self, member: usize) -> usize {
        self.model.probes.iter().cycle().nth(member).map_or(FIRST_PROBES, |&count| count as usize)
    }

    /// The likelihood of a member of an iterative model with one ratio.
    fn by_quadrature(
        &self,
        member: usize,
        layout: &Layout,
        plan: Arc<dyn Iterative<'a> + 'a>,
    ) -> Result<Box<dyn Likelihood + 'a>> {
        let (pattern, y) = (self.pattern_of[member], self.model.y);
        let response = |trait_index: usize| layout.response(|_, record| y[(record, trait_index)]);
        let shared = || self.runs.lock().expect("no panic while the runs are listed");
        let known = shared().get(&pattern).cloned();
        let (members, runs) = match known {
            Some(known) => known,
            None => {
                let same = (0..self.count()).filter(|&other| self.pattern_of[other] == pattern);
                let (members, traits): (Vec<_>, _) =
                    same.filter_map(|other| Some((other, response(other).ok()?.residuals))).unzip();
                (Arc::<[usize]>::from(members), plan.clone().runs(traits)?)
            }
        };
        let Ok(index) = members.binary_search(&member) else {
            return Err(response(member).err().expect("the reason that it was left out"));
        };
        plan.require(self.probes(member), members.len())?;
        if members.len() > 1 {
            shared().insert(pattern, (members, runs.clone()));
        }
        Runs::likelihood(runs, index, self.probes(member))
    }
}

impl Batch for GaussianBatch<'_> {
    fn count(&self) -> usize {
        self.pattern_of.len()
    }

    fn likelihood(&self, index: usize) -> Result<Box<dyn Likelihood + '_>> {
        let prepared = self.prepared(index)?;
        if self.model.has_one_ratio() {
            return match prepared.plan.clone().as_iterative() {
                Some(plan) => self.by_quadrature(index, &prepared.layout, plan),
                None => Ok(interpolated(self.evaluator(index)?, self.model.reml)),
            };
        }
        let size = prepared.parameters.count();
        let centre = self.model.centres.get(index * size..(index + 1) * size);
        let centre = centre.filter(|x| x.iter().all(|entry| entry.is_finite()));
        let (evaluator, bounds) = (self.evaluator(index)?, self.model.bounds.clone());
        Ok(Box::new(Gaussian::new(evaluator, bounds, self.probes(index), centre)?))
    }

    fn is_iterative(&self) -> bool {
        self.count() == 1 && self.prepared(0).is_ok_and(|prepared| prepared.is_iterative())
    }

    fn suits_threads(&self) -> bool {
        self.count() > 1 && self.is_small() && !matches!(self.method, Method::Iterative)
    }
}

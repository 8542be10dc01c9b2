//! The likelihoods and quantities of a request, whether they live in R or in Rust.

use super::compiled::{Compiled, Kept};
use super::in_r::InR;
use super::likelihood::{FunctionLikelihood, Space};
use super::quantities::{quantities, Native, Quantities, Recipe};
use crate::host::Host;
use crate::mixed::OpenBatch;
use crate::request::Request;
use crate::rows::{with_outside, OpenRows};
use extendr_api::{ExternalPtr, Length, Robj};
use proflik_model::{watch, Batch, Error, Likelihood, Result};
use proflik_rows::model::outside::Installed;
use rayon::prelude::*;
use std::rc::Rc;

/// Members per round of threaded work. Interrupts are seen between rounds.
const ROUND: usize = 256;
/// A likelihood usually settles after two to five.
const MOST_REPEATS: usize = 24;

/// Repeats a job until the likelihood has stayed the same throughout. It changes while its
/// approximation is refined, and when it is given more probes. One that never settles has no
/// result.
fn settled<T>(
    likelihood: &mut dyn Likelihood,
    job: impl Fn(&mut dyn Likelihood) -> Result<T>,
) -> Result<T> {
    for _ in 0..=MOST_REPEATS {
        let outcome = job(likelihood);
        if outcome.is_ok() {
            likelihood.confirm()?;
        }
        if !likelihood.settle() {
            return outcome;
        }
        watch::checkpoint()?;
    }
    let message = "The approximation of this likelihood kept changing while it was profiled. Set \
                   `backend = \"dense\"` in `profile_control()`, or fit fewer variances.";
    Err(Error::refused("numerical", message))
}

struct CompiledBatch<'m> {
    members: &'m [Box<dyn proflik_rows::model::Model>],
    space: Space,
    kept: Kept,
}

impl Batch for CompiledBatch<'_> {
    fn count(&self) -> usize {
        self.members.len()
    }

    fn likelihood(&self, index: usize) -> Result<Box<dyn Likelihood + '_>> {
        let function = Compiled::new(self.members[index].as_ref(), self.kept.functions());
        Ok(Box::new(FunctionLikelihood::new(function, &self.space)))
    }

    fn suits_threads(&self) -> bool {
        true
    }
}

pub struct ModelSource<'r> {
    host: &'r Rc<Host>,
    model: Request,
    mixed: Option<ExternalPtr<OpenBatch>>,
    rows: Option<ExternalPtr<OpenRows>>,
    names: Robj,
    recipes: Vec<Recipe>,
    /// Which members of the batch to work on, counting from 0.
    members: Option<Vec<usize>>,
    threads: usize,
    _outside: Option<Installed>,
}

impl<'r> ModelSource<'r> {
    pub fn new(request: &Request, host: &'r Rc<Host>) -> Result<Self> {
        let (model, names) = (request.section("source"), request.object("names").clone());
        Ok(Self {
            recipes: Recipe::all(&request.sections("quantities"), names.len(), &host.calls)?,
            mixed: model
                .optional("batch")
                .map(|pointer| pointer.try_into().expect("an open batch")),
            rows: model.optional("rows").map(|pointer| pointer.try_into().expect("open rows")),
            members: request.has("members").then(|| request.indices("members")),
            // An R function runs on R's own thread.
            threads: if model.has("outside") { 1 } else { request.count("threads") },
            _outside: with_outside(&model, host),
            host,
            model,
            names,
        })
    }

    fn compiled(&self) -> Option<CompiledBatch<'_>> {
        let members = &self.rows.as_ref()?.0;
        let kept = Kept::new((members.len() == 1).then_some(&self.host.calls));
        Some(CompiledBatch { members, space: Space::new(&self.model), kept })
    }

    /// Runs a job on each member. A member's failure is its result, and after an interrupt that of
    /// all the rest.
    pub fn each<T: Send>(
        &self,
        job: impl Fn(usize, &mut dyn Likelihood, Quantities) -> Result<T> + Sync,
    ) -> Result<Vec<Result<T>>> {
        let compiled = self.compiled();
        let mixed = self.mixed.as_ref().map(|open| open.model.batch());
        let batch = mixed.or(compiled.as_ref().map(|batch| batch as &dyn Batch));
        let members =
            self.members.clone().unwrap_or_else(|| (0..batch.map_or(1, Batch::count)).collect());
        let natives: Option<Vec<&Native>> = self.recipes.iter().map(Recipe::native).collect();
        let without_r =
            batch.filter(|batch| batch.suits_threads() && self.threads > 1).zip(natives);
        let on_any_thread = without_r.as_ref().map(|(batch, natives)| {
            |member: usize| {
                let quantities = || natives.iter().map(|native| native.quantity(member)).collect();
                settled(batch.likelihood(member)?.as_mut(), |model| {
                    job(member, model, quantities())
                })
            }
        });
        let pool = on_any_thread.as_ref().filter(|_| members.len() > 1).and_then(|run| {
            Some((rayon::ThreadPoolBuilder::new().num_threads(self.threads).build().ok()?, run))
        });
        let mut results = Vec::with_capacity(members.len());
        for round in members.chunks(if pool.is_some() { ROUND } else { 1 }) {
            let done = results.len() as f64 / members.len() as f64;
            // What has been finished outlives an interrupt.
            if members.len() > 1 && watch::progress("Traits", done).is_err() {
                break;
            } else if let Some((pool, run)) = &pool {
                pool.install(|| results.par_extend(round.par_iter().map(|&member| run(member))));
                continue;
            }
            let _quiet = (members.len() > 1).then(watch::without_progress);
            let here = || self.run_here(round[0], compiled.as_ref(), &job);
            results.push(match on_any_thread.as_ref().filter(|_| compiled.is_some()) {
                Some(run) => {
                    self.host.sharing.with_threads(self.threads, &|| drop(run(round[0])), here)
                }
                None => here(),
            });
        }
        results.resize_with(members.len(), || Err(Error::Interrupted));
        Ok(results)
    }

    fn run_here<T>(
        &self,
        member: usize,
        compiled: Option<&CompiledBatch>,
        job: &impl Fn(usize, &mut dyn Likelihood, Quantities) -> Result<T>,
    ) -> Result<T> {
        let run = |likelihood: &mut dyn Likelihood| {
            job(member, likelihood, quantities(&self.recipes, self.host, member, self.names.len())?)
        };
        match (&self.mixed, compiled) {
            (Some(open), _) => open.model.run(member, |likelihood| settled(likelihood, run)),
            (_, Some(batch)) => run(batch.likelihood(member)?.as_mut()),
            _ => {
                let function = InR::new(self.host, &self.model, &self.names);
                run(&mut FunctionLikelihood::new(function, &Space::new(&self.model)))
            }
        }
    }
}

//! The likelihoods and quantities of a request, whether they live in R or in Rust.

use super::likelihood::ClosureLikelihood;
use super::quantities::{quantities, Quantities, Recipe, Weights};
use crate::host::Host;
use crate::mixed::OpenBatch;
use crate::request::Request;
use extendr_api::{ExternalPtr, Length, Robj};
use proflik_model::{watch, Error, Likelihood, Result};
use rayon::prelude::*;
use std::rc::Rc;

/// Members per round of threaded work. Interrupts are seen between rounds.
const ROUND: usize = 256;
/// A likelihood usually settles after two to five.
const MOST_REPEATS: usize = 24;

/// Repeats a job until the likelihood has stayed the same throughout. It changes while its
/// approximation is refined, and when it is given more probes. One that never settles has no result.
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

pub struct ModelSource<'r> {
    host: &'r Rc<Host>,
    model: Request,
    open: Option<ExternalPtr<OpenBatch>>,
    names: Robj,
    recipes: Vec<Recipe>,
    /// Which members of the batch to work on, counting from 0.
    members: Vec<usize>,
    threads: usize,
}

impl<'r> ModelSource<'r> {
    pub fn new(request: &Request, host: &'r Rc<Host>) -> Self {
        let model = request.section("source");
        let names = request.object("names").clone();
        let quantities = request.sections("quantities");
        let recipes =
            quantities.iter().map(|quantity| Recipe::new(quantity, names.len())).collect();
        let open: Option<ExternalPtr<OpenBatch>> =
            model.optional("batch").map(|pointer| pointer.try_into().expect("an open batch"));
        let members = match request.has("members") {
            true => request.integers("members").iter().map(|&member| member as usize - 1).collect(),
            false => (0..open.as_ref().map_or(1, |open| open.model.batch().count())).collect(),
        };
        Self { host, model, open, names, recipes, members, threads: request.count("threads") }
    }

    /// Runs a job on each member. A member's failure is its result, and after an interrupt that of
    /// all the rest.
    pub fn each<T: Send>(
        &self,
        job: impl Fn(usize, &mut dyn Likelihood, Quantities) -> Result<T> + Sync,
    ) -> Result<Vec<Result<T>>> {
        let batch = self.open.as_ref().map(|open| open.model.batch());
        let ratios: Option<Vec<&Weights>> = self.recipes.iter().map(Recipe::weights).collect();
        let threaded = batch
            .filter(|batch| batch.suits_threads() && self.threads > 1 && self.members.len() > 1)
            .zip(ratios);
        let pool = threaded
            .as_ref()
            .and_then(|_| rayon::ThreadPoolBuilder::new().num_threads(self.threads).build().ok());
        let mut results = Vec::with_capacity(self.members.len());
        for round in self.members.chunks(if pool.is_some() { ROUND } else { 1 }) {
            if self.members.len() > 1 {
                let done = results.len() as f64 / self.members.len() as f64;
                // What has been finished outlives an interrupt.
                if watch::progress("Traits", done).is_err() {
                    break;
                }
            }
            if let Some((pool, (batch, ratios))) = pool.as_ref().zip(threaded.as_ref()) {
                let run = |&member: &usize| {
                    let quantities = || ratios.iter().map(|recipe| recipe.ratio(member)).collect();
                    settled(batch.likelihood(member)?.as_mut(), |likelihood| {
                        job(member, likelihood, quantities())
                    })
                };
                pool.install(|| results.par_extend(round.par_iter().map(run)));
            } else {
                let _quiet = (self.members.len() > 1).then(watch::without_progress);
                let member = round[0];
                let run = |likelihood: &mut dyn Likelihood| {
                    job(
                        member,
                        likelihood,
                        quantities(&self.recipes, self.host, member, self.names.len()),
                    )
                };
                results.push(match &self.open {
                    Some(open) => open.model.run(member, |likelihood| settled(likelihood, run)),
                    None => settled(
                        &mut ClosureLikelihood::new(self.host, &self.model, &self.names),
                        run,
                    ),
                });
            }
        }
        results.resize_with(self.members.len(), || Err(Error::Interrupted));
        Ok(results)
    }
}

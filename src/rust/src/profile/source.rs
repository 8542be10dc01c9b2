//! The likelihoods and quantities of a request, whether they live in R or in Rust.

use super::closure::{Closure, Element, Role};
use super::likelihood::ClosureLikelihood;
use crate::batch::OpenBatch;
use crate::components::share;
use crate::host::Host;
use crate::request::Request;
use extendr_api::{ExternalPtr, Length, Robj};
use proflik_mixed::components::Share;
use proflik_model::{watch, Batch, Error, Likelihood, Quantity, Ratio, Result};
use rayon::prelude::*;
use std::cell::RefCell;
use std::rc::Rc;

/// Members per round of threaded work. Interrupts are seen between rounds.
const ROUND: usize = 256;
/// A likelihood usually settles after one or two. One that does not fails the profile's checks.
const MOST_REPEATS: usize = 8;

type Quantities = Vec<Box<dyn Quantity>>;

/// The weights of a ratio: one column for all members of a batch, or one for each.
struct Weights {
    numerator: Vec<f64>,
    denominator: Option<Vec<f64>>,
    size: usize,
}

impl Weights {
    fn ratio(&self, member: usize) -> Box<dyn Quantity> {
        let column = |all: &Vec<f64>| all.chunks(self.size).nth(member).unwrap_or(all).to_vec();
        Box::new(Ratio {
            numerator: column(&self.numerator),
            denominator: self.denominator.as_ref().map(column),
        })
    }
}

/// How a quantity is computed: by Rust, on any thread, or by an R function.
enum Recipe {
    Ratio(Weights),
    Share(Share),
    /// An element of what a function returns. Without a function, it is that of the quantity before.
    Element {
        function: Option<Robj>,
        index: usize,
        size: usize,
    },
}

impl Recipe {
    fn new(quantity: &Request, size: usize) -> Self {
        match quantity.has("index") {
            true => Self::Element {
                function: quantity.optional("fn"),
                index: quantity.count("index") - 1,
                size: quantity.count("size"),
            },
            false if quantity.has("top") => Self::Share(share(quantity)),
            false => Self::Ratio(Weights {
                numerator: quantity.doubles("numerator").to_vec(),
                denominator: quantity.optional_doubles("denominator"),
                size,
            }),
        }
    }

    fn weights(&self) -> Option<&Weights> {
        match self {
            Self::Ratio(weights) => Some(weights),
            Self::Share(_) | Self::Element { .. } => None,
        }
    }
}

/// Repeats a job until the likelihood has stayed the same throughout.
fn settled<T>(
    mut likelihood: Box<dyn Likelihood + '_>,
    job: impl Fn(&mut dyn Likelihood) -> Result<T>,
) -> Result<T> {
    let mut outcome = job(likelihood.as_mut());
    for _ in 0..MOST_REPEATS {
        if !likelihood.settle() || watch::checkpoint().is_err() {
            break;
        }
        outcome = job(likelihood.as_mut());
    }
    outcome
}

pub struct Source<'r> {
    host: &'r Rc<Host>,
    model: Request,
    open: Option<ExternalPtr<OpenBatch>>,
    names: Robj,
    recipes: Vec<Recipe>,
    /// Which members of the batch to work on, counting from 0.
    members: Vec<usize>,
    threads: usize,
}

impl<'r> Source<'r> {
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
            false => (0..open.as_ref().map_or(1, |open| open.batch.count())).collect(),
        };
        Self { host, model, open, names, recipes, members, threads: request.count("threads") }
    }

    /// Runs a job on each member. A member's failure is its result, and after an interrupt that of
    /// all the rest.
    pub fn each<T: Send>(
        &self,
        job: impl Fn(usize, &mut dyn Likelihood, Quantities) -> Result<T> + Sync,
    ) -> Result<Vec<Result<T>>> {
        let batch = self.open.as_ref().map(|open| open.batch.as_ref());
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
                    let quantities = || ratios.iter().map(|own| own.ratio(member)).collect();
                    settled(batch.likelihood(member)?, |own| job(member, own, quantities()))
                };
                pool.install(|| results.par_extend(round.par_iter().map(run)));
            } else {
                let _quiet = (self.members.len() > 1).then(watch::without_progress);
                let member = round[0];
                let run = |own: &mut dyn Likelihood| job(member, own, self.quantities(member));
                results.push(self.likelihood(batch, member).and_then(|own| settled(own, run)));
            }
        }
        results.resize_with(self.members.len(), || Err(Error::Interrupted));
        Ok(results)
    }

    fn likelihood<'b>(
        &self,
        batch: Option<&'b dyn Batch>,
        member: usize,
    ) -> Result<Box<dyn Likelihood + 'b>> {
        match batch {
            Some(batch) => batch.likelihood(member),
            None => Ok(Box::new(ClosureLikelihood::new(self.host, &self.model, &self.names))),
        }
    }

    fn quantities(&self, member: usize) -> Quantities {
        let mut shared = None;
        let quantity = |recipe: &Recipe| match *recipe {
            Recipe::Ratio(ref weights) => weights.ratio(member),
            Recipe::Share(ref share) => Box::new(share.clone()),
            Recipe::Element { ref function, index, size } => {
                if let Some(function) = function.clone() {
                    let closure = Closure::new(self.host, function, &self.names, Role::Quantity);
                    shared = Some(Rc::new(RefCell::new(closure)));
                }
                Box::new(Element { closure: shared.clone().expect("a function"), index, size })
            }
        };
        self.recipes.iter().map(quantity).collect()
    }
}

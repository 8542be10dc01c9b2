//! The profiler's entry points. Each takes `source`, `names`, `quantities`, `threads` and an
//! optional `members`, as `source::ModelSource` reads them.

pub mod closure;
mod compiled;
mod in_r;
mod likelihood;
mod quantities;
mod region;
mod source;
mod tables;

use crate::host::serve;
use crate::request::Request;
use extendr_api::{extendr, extendr_module, list, Length, List, Robj};
use proflik_core::profile::{self, Budget, Cutoff, Profile, Record, Settings, Term};
use proflik_model::{watch, Error, Likelihood, Result};
use quantities::{quantities, Recipe};
use source::ModelSource;
use std::collections::HashMap;
use std::time::{Duration, Instant, UNIX_EPOCH};
use tables::Profiled;

/// A term's cutoffs: a list of distinct ones, and which of them each member uses.
struct Cutoffs {
    distinct: Vec<Cutoff>,
    chosen: Vec<i32>,
    at: Option<Vec<f64>>,
    follows: bool,
}

impl Cutoffs {
    fn new(term: &Request) -> Self {
        let cutoff = |curve: &Request| match curve.has("value") {
            true => Cutoff::Curve {
                values: curve.doubles("value").to_vec(),
                cutoffs: curve.doubles("cutoff").to_vec(),
            },
            false => Cutoff::Constant(curve.number("cutoff")),
        };
        Self {
            distinct: term.sections("cutoffs").iter().map(cutoff).collect(),
            chosen: term.integers("chosen").to_vec(),
            at: term.optional_doubles("at"),
            follows: term.flag("follows"),
        }
    }

    fn of(&self, member: usize) -> Cutoff {
        self.distinct[self.chosen[member % self.chosen.len()] as usize - 1].clone()
    }
}

/// The `deadline` is a time of day, so that opening the model counts against it.
fn budget(request: &Request) -> Budget {
    let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64();
    let (calls, seconds) = (request.number("max_calls"), request.number("deadline") - now);
    let time = Duration::try_from_secs_f64(seconds.max(0.0)).ok();
    Budget {
        calls: calls.is_finite().then_some(calls as usize),
        deadline: time.and_then(|time| Instant::now().checked_add(time)),
    }
}

fn record(known: &Request, size: usize) -> Record {
    let heights = known.doubles("loglik").iter().copied();
    Record {
        optima: heights.zip(known.points("optima", size)).collect(),
        starts: known.points("starts", size),
        witnesses: known.points("witnesses", size),
        tried: known.count("tried"),
        noise: known.number("noise"),
    }
}

/// Reads what `points_by_fit()` in R writes: the distinct points of each member that has some.
fn by_member(request: &Request, name: &str) -> HashMap<usize, Vec<Vec<f64>>> {
    let (table, mut found) = (request.section(name), HashMap::<_, Vec<_>>::new());
    let points = table.points("parameters", request.object("names").len());
    for (&fit, point) in table.integers("fit").iter().zip(points) {
        let fit_points = found.entry(fit as usize - 1).or_default();
        if !fit_points.contains(&point) {
            fit_points.push(point);
        }
    }
    found
}

/// The probes' greatest error at an end, as a share of that term's standard error.
fn probe_share(profile: &Profile) -> f64 {
    let shares =
        profile.terms.iter().flatten().filter(|term| term.flat.is_empty()).flat_map(|term| {
            let ends = term.pieces.iter().flat_map(|piece| [&piece.low, &piece.high]);
            ends.map(|end| end.probe_error / term.standard_error)
        });
    shares.filter(|share| share.is_finite()).fold(0.0, f64::max)
}

/// Lets an approximate likelihood improve on what a profile found, so that the profile is repeated.
/// Where no budget is left for that, sets that do not stand are withdrawn.
fn refine(likelihood: &mut dyn Likelihood, profile: &mut Profile, budget: Budget) -> Result<()> {
    let _deadline = budget.deadline.map(watch::until);
    if profile.finished {
        match likelihood.add_probes(probe_share(profile)) {
            Err(Error::OutOfBudget) => profile.finished = false,
            added => added?,
        }
    }
    match likelihood.confirm() {
        Ok(_) if profile.finished => return Ok(()),
        Ok(true) => (),
        Ok(false) | Err(Error::OutOfBudget | Error::Interrupted) => profile.withdraw(),
        Err(error) => return Err(error),
    }
    likelihood.settle();
    Ok(())
}

/// A mixed model's start takes several evaluations, which it cuts short at the deadline. One that
/// cannot is left to the profiler.
fn start_in_time(likelihood: &mut dyn Likelihood, budget: Budget) -> Result<Option<Vec<f64>>> {
    let Some(_watching) = budget.deadline.map(watch::until) else { return Ok(None) };
    match likelihood.start() {
        Err(Error::OutOfBudget) => Ok(None),
        start => start.map(Some),
    }
}

#[extendr]
fn rs_profile(request: List) -> Robj {
    serve(request, |request, host| {
        let settings = Settings {
            starts: request.count("starts"),
            rechecks: request.count("rechecks"),
            scans: request.flag("scans"),
            points: request.count("points"),
            start: None,
            only: request.has("only").then(|| request.count("only") - 1),
            trace: request.flag("trace"),
            budget: budget(request),
            known: request
                .has("known")
                .then(|| record(&request.section("known"), request.object("names").len())),
        };
        let starts = request.has("start").then(|| by_member(request, "start"));
        let cutoffs: Vec<Cutoffs> = request.sections("terms").iter().map(Cutoffs::new).collect();
        let results = ModelSource::new(request, host)?.each(|member, likelihood, quantities| {
            let terms = quantities.into_iter().zip(&cutoffs);
            let terms = terms.map(|(quantity, term)| Term {
                quantity,
                cutoff: term.of(member),
                at: term.at.clone(),
                follows: term.follows,
            });
            let start = match &starts {
                Some(starts) => Some(starts[&member][0].clone()),
                None => start_in_time(likelihood, settings.budget)?,
            };
            let settings = Settings { start, ..settings.clone() };
            let mut profile = profile::profile(likelihood, terms.collect(), &settings)?;
            let (probes, caveats) = (likelihood.probes(), likelihood.caveats());
            refine(likelihood, &mut profile, settings.budget)?;
            Ok(Profiled { profile, evaluations: likelihood.evaluations(), probes, caveats })
        })?;
        let names = request.object("names").as_str_vector().expect("names");
        let stopped = results.iter().flatten().any(|done| !done.profile.finished);
        let is_worker = request.has("turn");
        let calls = if stopped || is_worker { host.calls.export(is_worker) } else { list!() };
        Ok(list!(tables = tables::profiles(&results, &names), calls = calls).into())
    })
}

#[extendr]
fn rs_profile_at(request: List) -> Robj {
    serve(request, |request, host| {
        let (maxima, seeds) = (by_member(request, "maxima"), by_member(request, "seeds"));
        let (values, scans) = (request.doubles("values"), request.flag("scans"));
        let results =
            ModelSource::new(request, host)?.each(|member, likelihood, mut quantities| {
                let (maximum, seeds) =
                    (&maxima[&member][0], seeds.get(&member).map_or(&[][..], |points| points));
                profile::profile_at(likelihood, quantities.remove(0), maximum, seeds, values, scans)
            })?;
        let (tops, points): (Vec<f64>, Vec<_>) = results.into_iter().collect::<Result<_>>()?;
        let points = Vec::from_iter(points.iter().flatten());
        Ok(list!(tops = tops, points = tables::points(&points, request.object("names").len()))
            .into())
    })
}

#[extendr]
fn rs_null_deviances(request: List) -> Robj {
    serve(request, |request, host| {
        let (truth, value) = (request.doubles("truth"), request.number("value"));
        let others = request.points("others", truth.len());
        let starts = request.count("starts");
        let results = ModelSource::new(request, host)?.each(|_, likelihood, mut quantities| {
            profile::null_deviance(likelihood, quantities.remove(0), truth, value, &others, starts)
        })?;
        Ok(results.into_iter().map(|result| result.unwrap_or(f64::NAN)).collect::<Vec<_>>().into())
    })
}

/// The log-likelihood of each member in turn, at its equal share of the `points`.
#[extendr]
fn rs_loglik(request: List) -> Robj {
    serve(request, |request, host| {
        let (members, points) = (request.integers("members"), request.doubles("points"));
        let each = points.chunks((points.len() / members.len()).max(1));
        let points = HashMap::<_, _>::from_iter(members.iter().map(|&m| m as usize - 1).zip(each));
        let results = ModelSource::new(request, host)?.each(|member, likelihood, _| {
            let member_points = points.get(&member).copied().unwrap_or_default();
            member_points
                .chunks(likelihood.bounds().dimension())
                .map(|x| {
                    if !likelihood.constraints().iter().all(|constraint| constraint.is_met(x)) {
                        return Ok(f64::NEG_INFINITY);
                    }
                    likelihood.report(x);
                    likelihood.value(x)
                })
                .collect::<Result<Vec<f64>>>()
        })?;
        Ok(results.into_iter().collect::<Result<Vec<_>>>()?.concat().into())
    })
}

/// The first member's gradient at one `point`, or else its `information`.
#[extendr]
fn rs_derivatives(request: List) -> Robj {
    serve(request, |request, host| {
        let (x, wants_information) = (request.doubles("point"), request.flag("information"));
        let mut results = ModelSource::new(request, host)?.each(|_, likelihood, _| {
            let mut found = vec![f64::NAN; x.len().pow(1 + u32::from(wants_information))];
            match wants_information {
                true => likelihood.information(x, &mut found)?,
                false => likelihood.gradient(x, &mut found)?,
            }
            Ok(found)
        })?;
        Ok(results.remove(0)?.into())
    })
}

/// The value of each quantity at one `point` of one `member`.
#[extendr]
fn rs_quantity_values(request: List) -> Robj {
    serve(request, |request, host| {
        let x = request.doubles("point");
        let recipes = Recipe::all(&request.sections("quantities"), x.len(), &host.calls)?;
        let mut quantities = quantities(&recipes, host, request.count("member") - 1, x.len())?;
        Ok(quantities
            .iter_mut()
            .map(|quantity| quantity.value(x))
            .collect::<Result<Vec<f64>>>()?
            .into())
    })
}

#[extendr]
fn rs_chi_square_cutoff(request: List) -> Robj {
    serve(request, |request, _| Ok(profile::chi_square_cutoff(request.number("level")).into()))
}

#[extendr]
fn rs_chi_square_tail(request: List) -> Robj {
    serve(request, |request, _| {
        let deviances = request.doubles("deviance").iter().copied();
        Ok(deviances.map(profile::chi_square_tail).collect::<Vec<_>>().into())
    })
}

extendr_module! {
    mod profile;
    use region;
    fn rs_profile;
    fn rs_profile_at;
    fn rs_null_deviances;
    fn rs_loglik;
    fn rs_derivatives;
    fn rs_quantity_values;
    fn rs_chi_square_cutoff;
    fn rs_chi_square_tail;
}

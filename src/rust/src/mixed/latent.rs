//! Entry points for traits that are not Gaussian, and for nonlinear models.

use super::spec::{link, with_model};
use super::{opened, Opened};
use crate::host;
use crate::profile::closure::{Closure, ClosureRole};
use extendr_api::prelude::*;
use proflik_mixed::latent::{hermite_rule, threshold_density, Estimates, Linearised};
use proflik_mixed::open::{latent_estimates, open_latent};

#[extendr]
fn rs_open_linearised(request: List) -> Robj {
    host::serve(request, |request, _| opened(request, |model, _| Linearised::open(model)))
}

/// `columns` is the function that `Nonlinear` describes, and gives `count` numbers. Replies `NULL`
/// if there are no modes.
#[extendr]
fn rs_linearised_loglik(request: List) -> Robj {
    host::serve(request, |request, host| {
        let mut closure =
            Closure::new(host, request.object("columns").clone(), &r!(NULL), ClosureRole::Loglik);
        let mut columns = |effects: &[f64]| closure.call_again(effects, request.count("count"));
        let (x, starts) = (request.doubles("parameters"), request.doubles("starts"));
        let mut open: ExternalPtr<Opened<Linearised>> =
            request.object("model").try_into().expect("an open model");
        let found = open.model.loglik(x, starts, &mut columns)?;
        Ok(found.map_or(r!(NULL), |(loglik, modes)| list!(loglik = loglik, modes = modes).into()))
    })
}

#[extendr]
fn rs_latent_estimates(request: List) -> Robj {
    host::serve(request, |request, _| {
        let x = request.doubles("parameters");
        let Estimates { coefficients, covariance, working, weights, entries, families } =
            with_model(request, |model, formed| latent_estimates(model, formed, x))?;
        let reply = list!(
            coefficients = coefficients,
            covariance = covariance,
            working = working,
            weights = weights,
            entries = entries,
            families = families
        );
        Ok(reply.into())
    })
}

#[extendr]
fn rs_latent_errors(request: List) -> Robj {
    host::serve(request, |request, _| {
        with_model(request, |model, formed| {
            let points = request.points("points", model.bounds.dimension());
            Ok(open_latent(model, formed)?.errors(&points)?.into())
        })
    })
}

#[extendr]
fn rs_threshold_density(request: List) -> Robj {
    host::serve(request, |request, _| {
        let (link, share) = (link(request.text("link")), request.number("share"));
        let densities = request.doubles("above").iter().map(|&p| threshold_density(link, p, share));
        Ok(Vec::from_iter(densities).into())
    })
}

#[extendr]
fn rs_hermite_rule(request: List) -> Robj {
    host::serve(request, |request, _| {
        let (z, w): (Vec<f64>, Vec<f64>) = hermite_rule(request.count("count")).into_iter().unzip();
        Ok(list!(z = z, w = w).into())
    })
}

extendr_module! {
    mod latent;
    fn rs_hermite_rule;
    fn rs_threshold_density;
    fn rs_open_linearised;
    fn rs_linearised_loglik;
    fn rs_latent_estimates;
    fn rs_latent_errors;
}

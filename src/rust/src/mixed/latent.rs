//! Entry points for traits that are not Gaussian.

use super::spec::{link, with_model};
use crate::host;
use extendr_api::prelude::*;
use proflik_mixed::latent::{threshold_density, Estimates};
use proflik_mixed::open::{latent_estimates, open_latent};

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

extendr_module! {
    mod latent;
    fn rs_threshold_density;
    fn rs_latent_estimates;
    fn rs_latent_errors;
}

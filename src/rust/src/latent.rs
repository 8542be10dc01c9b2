//! Entry points for mixed models of binary, ordinal and count traits.

use crate::components::with_model;
use crate::{batch::OpenBatch, host, request::Request};
use extendr_api::prelude::*;
use proflik_mixed::components::latent::{Estimates, Latent, Link, Sampling};
use proflik_mixed::components::Model;

/// Reads what `call_latent()` in R writes.
fn open<'a>(model: Model<'a>, request: &Request) -> proflik_model::Result<Latent<'a>> {
    let own = request.section("sampling");
    let sampling = Sampling {
        link: match own.text("link") {
            "probit" => Link::Probit,
            "logit" => Link::Logit,
            _ => Link::Log,
        },
        categories: own.count("categories"),
        trials: own.doubles("trials"),
        offsets: own.doubles("offsets"),
        probands: own.integers("probands"),
        margins: own.count("margins"),
    };
    Latent::open(model, sampling)
}

#[extendr]
fn rs_open_latent(request: List) -> Robj {
    host::serve(request, |request, _| {
        with_model(request, |model| {
            // SAFETY: the slices point into the R list that the open batch keeps protected.
            let model = unsafe { std::mem::transmute::<Model<'_>, Model<'static>>(model) };
            let batch = Box::new(open(model, request)?);
            Ok(OpenBatch::into_pointer(batch, request.object("problem").clone()))
        })
    })
}

#[extendr]
fn rs_latent_estimates(request: List) -> Robj {
    host::serve(request, |request, _| {
        let x = request.doubles("parameters");
        let Estimates { coefficients, covariance, working, weights, entries, families } =
            with_model(request, |model| open(model, request)?.estimates(x))?;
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
        with_model(request, |model| {
            let points = request.points("points", model.bounds.dimension());
            Ok(open(model, request)?.errors(&points)?.into())
        })
    })
}

extendr_module! {
    mod latent;
    fn rs_open_latent;
    fn rs_latent_estimates;
    fn rs_latent_errors;
}

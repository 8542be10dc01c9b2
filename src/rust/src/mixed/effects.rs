//! Entry points for a Gaussian model's estimates, predictions and draws.

use super::opened;
use super::spec::with_model;
use crate::host;
use crate::request::{compressed, Request};
use extendr_api::prelude::*;
use proflik_mixed::effects::{
    covariance_products, draw, normals_per_draw, Errors, FixedEffects, Groups, Predictions,
};
use proflik_mixed::gaussian::GaussianBatch;
use proflik_mixed::open::{for_draws, open_errors, open_estimates, predictions, Wanted};

/// Runs a job on a model opened for its fixed effects, at its `parameters`.
fn at_estimates<T>(
    request: &Request,
    job: impl FnOnce(&GaussianBatch, &[f64]) -> proflik_model::Result<T>,
) -> proflik_model::Result<T> {
    with_model(request, |model, formed| {
        job(&open_estimates(model, formed)?, request.doubles("parameters"))
    })
}

#[extendr]
fn rs_fixed_effects(request: List) -> Robj {
    host::serve(request, |request, _| {
        let describe = |FixedEffects { columns, estimates, variances }| {
            let columns: Vec<i32> = columns.into_iter().map(|j| j as i32 + 1).collect();
            list!(column = columns, estimate = estimates, variance = variances)
        };
        let all = at_estimates(request, |batch, x| batch.fixed_effects(0, x))?;
        Ok(List::from_values(all.into_iter().map(describe)).into())
    })
}

#[extendr]
fn rs_fixed_covariance(request: List) -> Robj {
    host::serve(request, |request, _| {
        Ok(at_estimates(request, |batch, x| batch.fixed_covariance(0, x))?.into())
    })
}

#[extendr]
fn rs_fixed_sensitivity(request: List) -> Robj {
    host::serve(request, |request, _| {
        let found = at_estimates(request, |batch, x| batch.sensitivity(0, x))?;
        Ok(list!(slopes = found.slopes, information = found.information).into())
    })
}

/// `parameters` has a column for each member of the batch. The reply has an item for each trait and
/// each column of the term.
#[extendr]
fn rs_predictions(request: List) -> Robj {
    host::serve(request, |request, _| {
        let errors = match request.flag("errors") {
            true if request.has("rows") => Errors::Of(request.integers("rows")),
            true => Errors::All,
            false => Errors::None,
        };
        let groups = request.optional_section("groups");
        let groups = groups.as_ref().map(|given| Groups {
            fractions: compressed(given),
            columns: given.integers("columns"),
            direct: given.integers("direct"),
        });
        let (wanted, parameters) = (
            Wanted { term: request.count("effect") - 1, groups, errors },
            request.doubles("parameters"),
        );
        let members =
            with_model(request, |model, formed| predictions(model, formed, parameters, wanted))?;
        let describe = |member: usize, found: Predictions| {
            list!(
                place = (member + found.trait_index) as i32 + 1,
                column = found.column as i32 + 1,
                estimate = found.estimates,
                weight = found.weights,
                pev = found.errors,
                variance = found.variances
            )
        };
        Ok(listed(members, describe))
    })
}

/// As for predictions, among the kernel's `rows`.
#[extendr]
fn rs_differences(request: List) -> Robj {
    host::serve(request, |request, _| {
        let (term, rows) = (request.count("effect") - 1, request.indices("rows"));
        let members = with_model(request, |model, formed| {
            let points = request.doubles("parameters").chunks(model.bounds.dimension());
            let batch = open_errors(model, formed, term)?;
            let each =
                points.enumerate().map(|(member, x)| batch.differences(member, x, term, &rows));
            each.collect::<proflik_model::Result<Vec<_>>>()
        })?;
        Ok(listed(members, |member, found| {
            list!(
                place = (member + found.trait_index) as i32 + 1,
                column = found.column as i32 + 1,
                estimate = found.estimates,
                pev = found.errors
            )
        }))
    })
}

/// One list of what was found for all members of a batch.
fn listed<T>(members: Vec<Vec<T>>, describe: impl Fn(usize, T) -> List + Copy) -> Robj {
    let all = members
        .into_iter()
        .enumerate()
        .flat_map(|(member, all)| all.into_iter().map(move |found| describe(member, found)));
    List::from_values(Vec::from_iter(all)).into()
}

/// For a quantity that needs a term's prediction errors at every point.
#[extendr]
fn rs_open_errors(request: List) -> Robj {
    host::serve(request, |request, _| {
        opened(request, |model, formed| open_errors(model, formed, request.count("effect") - 1))
    })
}

#[extendr]
fn rs_normals_per_draw(request: List) -> Robj {
    host::serve(request, |request, _| {
        with_model(request, |model, formed| {
            Ok((normals_per_draw(&for_draws(model, formed)?) as f64).into())
        })
    })
}

#[extendr]
fn rs_draw(request: List) -> Robj {
    host::serve(request, |request, _| {
        let (x, normals) = (request.doubles("parameters"), request.doubles("normals"));
        Ok(with_model(request, |model, formed| draw(&for_draws(model, formed)?, x, normals))?
            .into())
    })
}

/// `parameters` has a column for each point.
#[extendr]
fn rs_covariance_products(request: List) -> Robj {
    host::serve(request, |request, _| {
        let (points, vector) = (request.doubles("parameters"), request.doubles("vector"));
        Ok(with_model(request, |model, _| covariance_products(&model, points, vector))?.into())
    })
}

extendr_module! {
    mod effects;
    fn rs_fixed_effects;
    fn rs_fixed_covariance;
    fn rs_fixed_sensitivity;
    fn rs_predictions;
    fn rs_differences;
    fn rs_open_errors;
    fn rs_normals_per_draw;
    fn rs_draw;
    fn rs_covariance_products;
}

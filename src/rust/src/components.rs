//! Entry points for mixed models: their likelihoods, parameters, estimates and draws.

use crate::genotypes::panel;
use crate::one_ratio::{compressed, entries, resources};
use crate::pedigree::read_pedigree;
use crate::{batch::OpenBatch, host, request::Request};
use extendr_api::prelude::*;
use proflik_mixed::components::{
    draw, Backend, Components, Covariance, Errors, FixedEffects, Groups, Model, Parameters,
    Predictions, Share, Source, Term,
};
use proflik_mixed::response::by_columns;
use proflik_model::Bounds;

/// R's positions, counted from 0.
fn indices(request: &Request, name: &str) -> Vec<usize> {
    request.integers(name).iter().map(|&index| index as usize - 1).collect()
}

/// Reads what `effect_fields()` in R writes, and the design that goes with it.
fn term<'a>(effect: &'a Request, design: &'a Option<Request>, records: usize) -> Term<'a> {
    let source = match effect.text("kind") {
        "pedigree" => Source::Pedigree,
        "genotypes" => Source::Genotypes(panel(effect)),
        "inverse" => Source::Inverse(compressed(effect)),
        "residual" => Source::Records(effect.has("weights").then(|| effect.doubles("weights"))),
        _ => Source::Matrix(entries(effect)),
    };
    let members = effect.integers("levels").chunks(records).collect();
    Term { source, members, design: design.as_ref().map(compressed) }
}

/// Reads what `call_mixed()` in R writes.
pub fn with_model<T>(request: &Request, body: impl FnOnce(Model) -> T) -> T {
    let model = request.section("problem");
    let (designs, effects) = (model.sections("designs"), model.sections("effects"));
    let own_designs = effects.iter().map(|own| own.has("design").then(|| own.section("design")));
    let own_designs: Vec<Option<Request>> = own_designs.collect();
    let covariance = |block: &Request| Covariance {
        term: block.count("term") - 1,
        columns: indices(block, "columns"),
        traits: indices(block, "traits"),
    };
    let [lower, upper] = ["lower", "upper"].map(|side| model.doubles(side).to_vec());
    let (y, held) =
        (by_columns(model.doubles("y"), model.count("traits")), model.section("coefficients"));
    body(Model {
        y,
        designs: designs.iter().map(compressed).collect(),
        terms: effects
            .iter()
            .zip(&own_designs)
            .map(|(own, design)| term(own, design, y.nrows()))
            .collect(),
        covariances: model.sections("blocks").iter().map(covariance).collect(),
        coefficients: indices(&held, "trait").into_iter().zip(indices(&held, "column")).collect(),
        pedigree: model.has("pedigree").then(|| read_pedigree(&model.section("pedigree"))),
        bounds: Bounds { lower, upper },
        reml: model.flag("reml"),
        backend: match model.text("backend") {
            "dense" => Some(Backend::Dense),
            "sparse" => Some(Backend::Sparse),
            "iterative" => Some(Backend::Iterative),
            _ => None,
        },
        probes: model.integers("probes"),
        resources: resources(&model),
    })
}

/// Replies `NULL` for a model that suits `rs_open_one_ratio`.
#[extendr]
fn rs_open_components(request: List) -> Robj {
    host::serve(request, |request, _| {
        with_model(request, |model| {
            // SAFETY: the slices point into the R list that the open batch keeps protected.
            let model = unsafe { std::mem::transmute::<Model<'_>, Model<'static>>(model) };
            let hold =
                |batch| OpenBatch::into_pointer(Box::new(batch), request.object("problem").clone());
            Ok(Components::open(model)?.map_or(r!(NULL), hold))
        })
    })
}

/// The parameters of blocks with these `sizes`.
fn parameters(request: &Request) -> Parameters {
    Parameters::new(request.integers("sizes").iter().map(|&size| size as usize))
}

/// Reads what `covariance_quantity()` in R writes, with the blocks' sizes.
pub fn share(quantity: &Request) -> Share {
    let bottom = || ["first", "second"].map(|name| quantity.doubles(name).to_vec());
    let top = quantity.doubles("top").to_vec();
    Share { parameters: parameters(quantity), top, bottom: quantity.has("first").then(bottom) }
}

/// Turns `points` of parameters into the entries of their covariance matrices, or the `reverse`.
#[extendr]
fn rs_covariance_entries(request: List) -> Robj {
    host::serve(request, |request, _| {
        let (parameters, reverse) = (parameters(request), request.flag("reverse"));
        let convert =
            |own| if reverse { parameters.at_point(own) } else { parameters.to_point(own) };
        let points = request.doubles("points").chunks(parameters.count());
        Ok(points.flat_map(convert).collect::<Vec<f64>>().into())
    })
}

/// Runs a job on a model opened for its fixed effects, at its `parameters`.
fn at_estimates<T>(
    request: &Request,
    job: impl FnOnce(&Components, &[f64]) -> proflik_model::Result<T>,
) -> proflik_model::Result<T> {
    with_model(request, |model| {
        job(&Components::for_estimates(model, None, false)?, request.doubles("parameters"))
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
        with_model(request, |model| {
            let (term, size) = (request.count("effect") - 1, model.bounds.dimension());
            let errors = match request.flag("errors") {
                true if request.has("rows") => Errors::Of(request.integers("rows")),
                true => Errors::All,
                false => Errors::None,
            };
            let batch = Components::for_estimates(model, Some(term), errors != Errors::None)?;
            let groups = request.has("groups").then(|| request.section("groups"));
            let groups = groups.as_ref().map(|own| Groups {
                fractions: compressed(own),
                columns: own.integers("columns"),
                direct: own.integers("direct"),
            });
            let mut all = Vec::new();
            for (member, x) in request.doubles("parameters").chunks(size).enumerate() {
                let describe =
                    |Predictions { own, column, estimates, weights, errors, variances }| {
                        let [own, column] = [member + own, column].map(|index| index as i32 + 1);
                        list!(
                            own = own,
                            column = column,
                            estimate = estimates,
                            weight = weights,
                            pev = errors,
                            variance = variances
                        )
                    };
                all.extend(
                    batch.predictions(member, x, term, groups, errors)?.into_iter().map(describe),
                );
            }
            Ok(List::from_values(all).into())
        })
    })
}

#[extendr]
fn rs_draw(request: List) -> Robj {
    host::serve(request, |request, _| {
        let (x, normals) = (request.doubles("parameters"), request.doubles("normals"));
        Ok(with_model(request, |model| draw(&model, x, normals))?.into())
    })
}

extendr_module! {
    mod components;
    fn rs_open_components;
    fn rs_covariance_entries;
    fn rs_fixed_effects;
    fn rs_fixed_covariance;
    fn rs_fixed_sensitivity;
    fn rs_predictions;
    fn rs_draw;
}

//! Entry points for mixed models: their likelihoods, fixed effects and predictions.

use crate::one_ratio::{compressed, relation, resources};
use crate::pedigree::read_pedigree;
use crate::{batch::OpenBatch, host, request::Request};
use extendr_api::prelude::*;
use proflik_mixed::components::{
    Backend, Components, Effect, FixedEffects, Groups, Model, Predictions,
};
use proflik_mixed::response::by_columns;
use proflik_model::Bounds;

/// Reads what `call_mixed()` in R writes.
fn with_model<T>(request: &Request, body: impl FnOnce(Model) -> T) -> T {
    let model = request.section("problem");
    let (designs, effects) = (model.sections("designs"), model.sections("effects"));
    let effects = effects.iter().map(|effect| Effect {
        relation: relation(effect),
        inherited: effect.text("kind") == "pedigree",
        inverted: effect.text("kind") == "inverse",
    });
    let [lower, upper] = ["lower", "upper"].map(|side| model.doubles(side).to_vec());
    body(Model {
        y: by_columns(model.doubles("y"), model.count("traits")),
        designs: designs.iter().map(compressed).collect(),
        effects: effects.collect(),
        pedigree: model.has("pedigree").then(|| read_pedigree(&model.section("pedigree"))),
        bounds: Bounds { lower, upper },
        reml: model.flag("reml"),
        backend: match model.text("backend") {
            "dense" => Some(Backend::Dense),
            "sparse" => Some(Backend::Sparse),
            _ => None,
        },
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

#[extendr]
fn rs_fixed_effects(request: List) -> Robj {
    host::serve(request, |request, _| {
        let describe = |FixedEffects { columns, estimates, variances }| {
            let columns: Vec<i32> = columns.into_iter().map(|j| j as i32 + 1).collect();
            list!(column = columns, estimate = estimates, variance = variances)
        };
        let all = with_model(request, |model| {
            Components::for_estimates(model, None)?.fixed_effects(0, request.doubles("parameters"))
        })?;
        Ok(List::from_values(all.into_iter().map(describe)).into())
    })
}

/// `parameters` has a column for each member of the batch. The reply has an item for each trait.
#[extendr]
fn rs_predictions(request: List) -> Robj {
    host::serve(request, |request, _| {
        with_model(request, |model| {
            let (effect, size) = (request.count("effect") - 1, model.bounds.dimension());
            let batch = Components::for_estimates(model, Some(effect))?;
            let groups = request.has("groups").then(|| request.section("groups"));
            let groups = groups
                .as_ref()
                .map(|own| Groups { fractions: compressed(own), columns: own.integers("columns") });
            let mut traits = Vec::new();
            for (member, x) in request.doubles("parameters").chunks(size).enumerate() {
                traits.extend(batch.predictions(member, x, effect, groups)?);
            }
            let describe = |Predictions { estimates, errors, variances }| {
                list!(estimate = estimates, pev = errors, variance = variances)
            };
            Ok(List::from_values(traits.into_iter().map(describe)).into())
        })
    })
}

extendr_module! {
    mod components;
    fn rs_open_components;
    fn rs_fixed_effects;
    fn rs_predictions;
}

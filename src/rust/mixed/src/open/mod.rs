//! The one way in: from a model to its likelihoods, estimates or exact law, by the cheapest route.

mod formed;
mod route;
#[cfg(test)]
mod tests;

pub use formed::Formed;

use crate::effects::{Errors, Groups, Predictions};
use crate::gaussian::GaussianBatch;
use crate::kernel::relation::{Entries, Relation};
use crate::kernel::Source;
use crate::latent::{CaseControl, Estimates, Laplace, Latent};
use crate::solve::costs::{EIGENVALUES, WORTH_OF_EIGENVALUES};
use crate::solve::ratio::{DenseBatch, DenseProblem, Markers, Related};
use crate::spec::family::Family;
use crate::spec::{Backend, Model};
use proflik_model::{Batch, Error, Result};
use route::{PredictedTerm, Route};

/// The model's likelihoods. They may borrow matrices that are kept in `formed`.
pub fn open<'a>(mut model: Model<'a>, formed: &'a Formed) -> Result<Box<dyn Batch + 'a>> {
    if !model.probes.is_empty() {
        model.backend = model.backend.or(Some(Backend::Iterative));
    }
    if model.backend == Some(Backend::Iterative) && !model.parameters().are_in_entries() {
        let message = "The iterative back end takes no covariance structures and no fields.";
        return Err(Error::refused("argument", message));
    }
    Ok(match model.families[0].clone() {
        Family::Laplace(rows) => Box::new(Laplace::open(model, rows)?),
        Family::CaseControl(sampling) => Box::new(CaseControl::open(model, sampling)?),
        _ if !model.is_gaussian() => Box::new(open_latent(model, formed)?),
        _ if Route::of(&model, None) == Route::Markers => {
            Box::new(DenseBatch::open(one_ratio(model, formed)?)?)
        }
        _ => {
            let model = routed(model, formed, None)?;
            match GaussianBatch::open(model.clone())? {
                Some(batch) => Box::new(batch),
                None => Box::new(DenseBatch::open(one_ratio(model, formed)?)?),
            }
        }
    })
}

/// A model that has a trait of `Family::Latent`.
pub fn open_latent<'a>(model: Model<'a>, formed: &'a Formed) -> Result<Latent<'a>> {
    if model.backend == Some(Backend::Iterative) {
        return Err(Error::refused(
            "argument",
            "The iterative back end is for Gaussian traits only.",
        ));
    }
    Latent::open(routed(model, formed, None)?)
}

/// Of such a model, or of a case-control sample.
pub fn latent_estimates<'a>(model: Model<'a>, formed: &'a Formed, x: &[f64]) -> Result<Estimates> {
    match model.families[0] {
        Family::CaseControl(sampling) => CaseControl::open(model, sampling)?.estimates(x),
        _ => open_latent(model, formed)?.estimates(x),
    }
}

/// A Gaussian model opened for its fixed effects.
pub fn open_estimates<'a>(model: Model<'a>, formed: &'a Formed) -> Result<GaussianBatch<'a>> {
    GaussianBatch::for_estimates(routed(model, formed, None)?, None, false)
}

/// The same, for the errors of predicting one term.
pub fn open_errors<'a>(
    model: Model<'a>,
    formed: &'a Formed,
    term: usize,
) -> Result<GaussianBatch<'a>> {
    let model = routed(model, formed, Some(PredictedTerm { term, all_errors: true }))?;
    GaussianBatch::for_estimates(model, Some(term), true)
}

/// A model as `effects::draw` takes it.
pub fn for_draws<'a>(model: Model<'a>, formed: &'a Formed) -> Result<Model<'a>> {
    routed(model, formed, None)
}

/// The predictions of a term for each member of the batch, at its share of `parameters`.
pub fn predictions<'a>(
    model: Model<'a>,
    formed: &'a Formed,
    parameters: &[f64],
    wanted: Wanted,
) -> Result<Vec<Vec<Predictions>>> {
    if model.has_one_ratio() && is_dense(&model) {
        if let Some(all) = one_ratio(model.clone(), formed)?.predictions(parameters)? {
            let single = |[estimates, errors, variances]: [Vec<f64>; 3]| {
                vec![Predictions {
                    trait_index: 0,
                    column: 0,
                    estimates,
                    weights: vec![],
                    errors,
                    variances,
                }]
            };
            return Ok(all.into_iter().map(single).collect());
        }
    }
    let (Wanted { term, groups, errors }, size) = (wanted, model.bounds.dimension());
    let model =
        routed(model, formed, Some(PredictedTerm { term, all_errors: errors == Errors::All }))?;
    let batch = GaussianBatch::for_estimates(model, Some(term), errors != Errors::None)?;
    let members = parameters.chunks(size).enumerate();
    members.map(|(member, x)| batch.predictions(member, x, term, groups, errors)).collect()
}

#[derive(Clone, Copy)]
pub struct Wanted<'w> {
    pub term: usize,
    pub groups: Option<Groups<'w>>,
    pub errors: Errors<'w>,
}

/// Whether the exact law of the deviance of h2 is known, and is worth its eigenvalues.
pub fn has_exact_law(model: &Model) -> bool {
    let (records, fixed) = (model.y.nrows() as f64, model.designs[0].columns() as f64);
    model.has_one_ratio()
        && model.resources.holds(records * (EIGENVALUES.copies * records + 2.0 * fixed))
        && (is_dense(model) || EIGENVALUES.operations * records.powi(3) <= WORTH_OF_EIGENVALUES)
}

fn is_dense(model: &Model) -> bool {
    matches!(model.terms[0].source, Source::Matrix(Entries::Dense(_)))
}

/// A model with one ratio, as its dense back ends take it.
pub fn one_ratio<'a>(model: Model<'a>, formed: &'a Formed) -> Result<DenseProblem<'a>> {
    let mut model = Model { backend: Some(Backend::Dense), ..model };
    if Route::of(&model, None) != Route::Markers {
        model.terms[0] = formed.term(&model, 0, false)?;
    }
    let levels = model.terms[0].members[0];
    let related = match model.terms[0].source {
        Source::Genotypes(panel) => Related::Markers(Markers { panel, levels }),
        Source::Matrix(entries) => Related::Matrix(Relation { entries, levels }),
        _ => unreachable!("any other matrix has been formed"),
    };
    let Model { y, reml, resources, .. } = model;
    Ok(DenseProblem { related, x: model.designs[0], y, reml, resources })
}

/// The model with matrices in place of its genotypes, if that is its route.
fn routed<'a>(
    mut model: Model<'a>,
    formed: &'a Formed,
    predicted: Option<PredictedTerm>,
) -> Result<Model<'a>> {
    if Route::of(&model, predicted) == Route::Formed {
        for index in 0..model.terms.len() {
            if matches!(model.terms[index].source, Source::Genotypes(_)) {
                let whole = predicted.is_some_and(|predicted| predicted.term == index);
                model.terms[index] = formed.term(&model, index, whole)?;
            }
        }
    }
    Ok(model)
}

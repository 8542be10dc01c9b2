//! How a model takes its genotypes.

use crate::kernel::{used_rows, Source};
use crate::solve::costs::{self, Cubic};
use crate::spec::{Backend, Model};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Route {
    /// Their matrices are formed.
    Formed,
    /// The one matrix is decomposed from the markers' side.
    Markers,
    /// Only products with them are used, by the iterative back end. So too for a model without any.
    Products,
}

/// The term whose levels are predicted, so that its people without records count too.
#[derive(Clone, Copy)]
pub struct PredictedTerm {
    pub term: usize,
    pub all_errors: bool,
}

impl Route {
    pub fn of(model: &Model, predicted: Option<PredictedTerm>) -> Self {
        let sizes = genotype_sizes(model, predicted);
        if sizes.is_empty() || model.backend == Some(Backend::Iterative) {
            return Self::Products;
        } else if model.backend == Some(Backend::Sparse)
            || !model.is_gaussian()
            || !model.parameters().are_in_entries()
        {
            return Self::Formed;
        }
        let all_errors = predicted.is_some_and(|predicted| predicted.all_errors);
        let [formed, markers, iterative] = route_costs(model, &sizes, all_errors);
        let (trifle, multiple) = costs::WORTH_OF_EXACTNESS;
        let worth =
            (multiple * iterative).max(if all_errors { costs::WORTH_OF_ERRORS } else { trifle });
        match model.backend == Some(Backend::Dense) || formed.min(markers) <= worth {
            true if markers < formed => Self::Markers,
            true => Self::Formed,
            false => Self::Products,
        }
    }
}

/// For each term of genotypes: the people that its matrix would have, and its markers.
fn genotype_sizes(model: &Model, predicted: Option<PredictedTerm>) -> Vec<(f64, f64)> {
    let sizes = model.terms.iter().enumerate().filter_map(|(index, term)| {
        let Source::Genotypes(panel) = term.source else { return None };
        let whole = predicted.is_some_and(|predicted| predicted.term == index);
        let people = used_rows(panel.people.len(), &term.members, whole).len();
        Some((people as f64, panel.markers.len() as f64))
    });
    sizes.collect()
}

/// Of each route in turn. Infinite for one that does not apply, or does not fit in the memory.
fn route_costs(model: &Model, sizes: &[(f64, f64)], all_errors: bool) -> [f64; 3] {
    let total = |size: fn(f64, f64) -> f64| {
        sizes.iter().map(|&(people, markers)| size(people, markers)).sum::<f64>()
    };
    let (records, fits) = (model.y.nrows() as f64, (model.y.ncols() / model.traits()) as f64);
    let side = sizes.iter().fold(records, |side, size| side.max(size.0)) * model.traits() as f64;
    let cubic = |side: f64, work: Cubic, besides: f64| match model
        .resources
        .holds(work.copies * side * side + besides)
    {
        true => work.operations * side.powi(3),
        false => f64::INFINITY,
    };
    let (forming, held) =
        (total(|people, markers| people * people * markers), total(|people, _| people * people));
    let (entries, by_ratio) = (
        total(|people, markers| people * markers),
        costs::ITERATIVE_PROBES + costs::ITERATIVE_TRAIT * fits,
    );
    if all_errors {
        return [forming + cubic(side, costs::ALL_ERRORS, held), f64::INFINITY, entries * by_ratio];
    } else if !model.has_one_ratio() {
        let times = model.bounds.dimension() as f64 * fits;
        let formed = forming + times * cubic(side, costs::EACH_PARAMETER, held);
        return [formed, f64::INFINITY, entries * costs::ITERATIVE_PARAMETER * times];
    }
    let (people, markers) = sizes[0];
    let from_markers = match markers < records - model.designs[0].columns() as f64 {
        true => people * markers * markers + cubic(markers, costs::EIGENVECTORS, 0.0),
        false => f64::INFINITY,
    };
    [forming + cubic(side, costs::ONE_RATIO, held), from_markers, entries * by_ratio]
}

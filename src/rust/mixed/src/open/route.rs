//! How a model takes its genotypes.

use crate::gaussian::{suits_surrogate, FEW_OBSERVATIONS};
use crate::kernel::relation::Entries;
use crate::kernel::{used_rows, Source};
use crate::solve::costs::{self, Cubic};
use crate::solve::spectral::fixed_columns;
use crate::spec::{Backend, Model, RandomTerm};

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
        // A small sample may have several maxima or a spike, which only an exact route seeks.
        let is_small = model.y.nrows() <= FEW_OBSERVATIONS;
        let stays_exact = predicted.is_none() && (model.was_exact || is_small);
        let worth = if stays_exact { f64::MAX } else { worth };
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
    let (records, traits) = (model.y.nrows() as f64, model.traits() as f64);
    let (fits, parameters) = (model.y.ncols() as f64 / traits, model.bounds.dimension() as f64);
    let (forming, held) =
        (total(|people, markers| people * people * markers), total(|people, _| people * people));
    let cubic = |side: f64, work: Cubic, besides: f64| {
        let fits = model.resources.holds(work.copies * side * side + besides);
        if fits {
            work.operations * side.powi(3)
        } else {
            f64::INFINITY
        }
    };
    let entries = total(|people, markers| people * markers)
        + costs::MARKERS_PER_TERM * records * model.terms.len() as f64;
    let by_ratio = entries * (costs::ITERATIVE_PROBES + costs::ITERATIVE_TRAIT * fits);
    let others = other_levels(model);
    let side = records.min(costs::RECORDS_PER_LEVEL * (total(|people, _| people) + others));
    let side = traits * sizes.iter().fold(side, |side, size| side.max(size.0));
    if all_errors {
        return [forming + cubic(side, costs::ALL_ERRORS, held), f64::INFINITY, by_ratio];
    } else if model.has_one_ratio() {
        let (people, markers) = sizes[0];
        let from_markers = match markers < records - model.designs[0].columns() as f64 {
            true => people * markers * markers + cubic(markers, costs::EIGENVECTORS, 0.0),
            false => f64::INFINITY,
        };
        let more_probes = (people / markers / costs::PEOPLE_PER_MARKER).max(1.0);
        return [
            forming + cubic(side, costs::ONE_RATIO, held),
            from_markers,
            by_ratio * more_probes,
        ];
    }
    let is_predicted = suits_surrogate(&model.parameters(), (records * traits) as usize);
    let each = if is_predicted { costs::EACH_VARIANCE } else { costs::EACH_PARAMETER };
    let mut exact = fits * parameters * cubic(side, each, held);
    if let Some(columns) = spectral_columns(model).map(|fixed| fixed + others * traits) {
        let evaluations = fits * parameters * costs::EVALUATIONS_PER_PARAMETER;
        let evaluation = (2.0 * traits * records + columns) * columns * columns;
        exact = exact.min(cubic(records, costs::SPECTRAL, held) + evaluations * evaluation);
    }
    let reduced = entries * traits * (costs::REDUCED.0 + costs::REDUCED.1 * parameters)
        + costs::REDUCED_PROFILE * parameters * parameters;
    [forming + exact, f64::INFINITY, fits * reduced * weights_slowing(model)]
}

/// The factor by which the records' weights lengthen a run, whose steps grow as the root of V's
/// condition number.
fn weights_slowing(model: &Model) -> f64 {
    let Some(Source::Records(Some(weights))) = model.terms.last().map(|term| term.source) else {
        return 1.0;
    };
    let extreme = |pick: fn(f64, f64) -> f64| weights.iter().copied().fold(weights[0], pick);
    (extreme(f64::max) / extreme(f64::min) / costs::USUAL_CONDITION).sqrt().max(1.0)
}

/// The effects of the random terms that are not genotypes, for one trait.
fn other_levels(model: &Model) -> f64 {
    let others =
        model.covariances.iter().filter_map(|block| match model.terms[block.term].source {
            Source::Genotypes(_) | Source::Records(_) => None,
            source => Some(block.columns.len() * source.size()),
        });
    others.sum::<usize>() as f64
}

/// If the genotypes' matrix would suit the spectral back end, its columns besides the groups'.
fn spectral_columns(model: &Model) -> Option<f64> {
    let is_group = |term: &&RandomTerm| matches!(term.source, Source::Matrix(Entries::Identity(_)));
    let is_plain = |term: &RandomTerm| term.design.is_none() && term.members.len() == 1;
    match Vec::from_iter(model.terms.iter().filter(|term| !is_group(term)))[..] {
        [genotypes, residual] if is_plain(genotypes) && is_plain(residual) => {
            matches!(residual.source, Source::Records(None)).then(|| fixed_columns(model) as f64)
        }
        _ => None,
    }
}

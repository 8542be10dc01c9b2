//! Entry points for dense models with one relationship matrix, and their exact calibration.

use crate::genotypes::panel;
use crate::{batch::OpenBatch, host, request::Request};
use extendr_api::prelude::*;
use proflik_mixed::one_ratio::{DenseBatch, Eigenvalues, ExactLaw, Markers, Problem, Related};
use proflik_mixed::relation::{Compressed, Entries, Relation};
use proflik_mixed::resources::Resources;
use proflik_mixed::response::{by_columns, patterns};

/// Reads what `compressed_fields()` in R writes.
pub fn compressed(matrix: &Request) -> Compressed<'_> {
    let (starts, rows) = (matrix.integers("starts"), matrix.integers("rows"));
    Compressed { starts, rows, values: matrix.doubles("values") }
}

/// Reads what `effect_fields()` in R writes.
pub fn entries(effect: &Request) -> Entries<'_> {
    let size = effect.count("size");
    match effect.text("kind") {
        "sparse" => Entries::Sparse(compressed(effect)),
        "dense" => Entries::dense(effect.doubles("values"), size),
        _ => Entries::Identity(size),
    }
}

pub fn resources(model: &Request) -> Resources {
    Resources { threads: model.count("threads"), memory: model.number("memory") }
}

fn with_problem<T>(request: &Request, body: impl FnOnce(Problem) -> T) -> T {
    let model = request.section("problem");
    let (x, effect) = (model.section("x"), model.section("effect"));
    let levels = effect.integers("levels");
    body(Problem {
        related: match effect.text("kind") {
            "genotypes" => Related::Markers(Markers { panel: panel(&effect), levels }),
            _ => Related::Matrix(Relation { entries: entries(&effect), levels }),
        },
        x: compressed(&x),
        y: by_columns(model.doubles("y"), model.count("traits")),
        reml: model.flag("reml"),
        resources: resources(&model),
    })
}

#[extendr]
fn rs_open_one_ratio(request: List) -> Robj {
    host::serve(request, |request, _| {
        with_problem(request, |problem| {
            // SAFETY: the slices point into the R list that the open batch keeps protected.
            let problem = unsafe { std::mem::transmute::<Problem<'_>, Problem<'static>>(problem) };
            let batch = Box::new(DenseBatch::open(problem)?);
            Ok(OpenBatch::into_pointer(batch, request.object("problem").clone()))
        })
    })
}

/// As `rs_predictions`, or NULL if that is the cheaper way.
#[extendr]
fn rs_spectral_predictions(request: List) -> Robj {
    host::serve(request, |request, _| {
        let all =
            with_problem(request, |problem| problem.predictions(request.doubles("parameters")))?;
        let describe = |(own, [estimate, pev, variance]): (i32, [Vec<f64>; 3])| {
            list!(own = own, column = 1, estimate = estimate, pev = pev, variance = variance)
        };
        let listed = |all: Vec<_>| List::from_values(Vec::from_iter((1..).zip(all).map(describe)));
        Ok(all.map_or(r!(NULL), |all| listed(all).into()))
    })
}

/// For each pattern of missing records: its traits, and its law unless the traits have failed.
/// `weights` says what the genetic variance counts for in h2: one number, or one for each trait.
#[extendr]
fn rs_exact_laws(request: List) -> Robj {
    host::serve(request, |request, _| {
        with_problem(request, |problem| {
            let describe = |traits: Vec<usize>| {
                let numbers: Vec<_> = traits.iter().map(|&index| index as i32 + 1).collect();
                let weights = request.doubles("weights");
                let weight = weights[traits[0] % weights.len()];
                match problem.eigenvalues(traits[0]).map(|values| values.on_scale(weight)) {
                    Ok(values) => Ok(list!(
                        traits = numbers,
                        knots = ExactLaw::new(&values).knots(),
                        deficit = values.deficit,
                        projected = values.projected,
                        whole = values.whole.map_or(r!(NULL), Robj::from)
                    )),
                    Err(error) if error.kind() == "response" => Ok(list!(traits = numbers)),
                    Err(error) => Err(error),
                }
            };
            let laws: proflik_model::Result<Vec<_>> =
                patterns(problem.y).into_iter().map(describe).collect();
            Ok(List::from_values(laws?).into())
        })
    })
}

#[extendr]
fn rs_exact_deviances(request: List) -> Robj {
    host::serve(request, |request, _| {
        let law = request.section("law");
        let law = ExactLaw::new(&Eigenvalues {
            projected: law.doubles("projected").to_vec(),
            whole: law.has("whole").then(|| law.doubles("whole").to_vec()),
            scale: 1.0,
            design_log_det: 0.0,
            deficit: law.number("deficit"),
        });
        let (draws, seed) = (request.count("draws"), request.number("seed") as u64);
        Ok(law.deviances(request.doubles("h2"), draws, seed, request.count("threads"))?.into())
    })
}

extendr_module! {
    mod one_ratio;
    fn rs_open_one_ratio;
    fn rs_spectral_predictions;
    fn rs_exact_laws;
    fn rs_exact_deviances;
}

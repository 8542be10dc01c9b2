//! Entry points for the exact calibration of h2, in models with one ratio.

use super::spec::with_model;
use crate::host;
use extendr_api::prelude::*;
use proflik_mixed::open::{has_exact_law, one_ratio};
use proflik_mixed::solve::ratio::{Eigenvalues, ExactLaw};
use proflik_mixed::spec::response::patterns;

#[extendr]
fn rs_has_exact_law(request: List) -> Robj {
    host::serve(request, |request, _| {
        Ok(with_model(request, |model, _| has_exact_law(&model)).into())
    })
}

/// For each pattern of missing records: its traits, and its law unless the traits have failed.
/// `weights` says what the genetic variance counts for in h2: one number, or one for each trait.
#[extendr]
fn rs_exact_laws(request: List) -> Robj {
    host::serve(request, |request, _| {
        with_model(request, |model, formed| {
            let problem = one_ratio(model, formed)?;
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
    mod exact;
    fn rs_has_exact_law;
    fn rs_exact_laws;
    fn rs_exact_deviances;
}

//! Cox's exact partial likelihood.

use crate::host;
use extendr_api::prelude::*;
use proflik_core::ties::RiskSets;

/// Replies with the `log` of the product of the denominators, and its `gradient`.
#[extendr]
fn rs_tied_denominators(request: List) -> Robj {
    host::serve(request, |request, _| {
        let ends = request.integers("first").iter().zip(request.integers("last"));
        let sets = RiskSets {
            spans: ends.map(|(&first, &last)| first as usize - 1..last as usize).collect(),
            events: request.integers("events").iter().map(|&count| count as usize).collect(),
            predictors: request.doubles("predictors"),
            covariates: request.doubles("covariates"),
        };
        let found = sets.denominators()?;
        Ok(list!(log = found.log, gradient = found.gradient).into())
    })
}

extendr_module! {
    mod ties;
    fn rs_tied_denominators;
}

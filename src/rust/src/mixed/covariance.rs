//! Entry points for covariance structures: their parameters, and the entries that those give.

use crate::{host, request::Request};
use extendr_api::prelude::*;
use proflik_mixed::algebra::dot;
use proflik_mixed::covariance::{CovarianceRatio, Labels, Parameters, Structure, Unstructured};
use std::sync::Arc;

/// The parameters of blocks with these `sizes`, or of none.
pub fn parameters(request: &Request) -> Parameters {
    let sizes = if request.has("sizes") { request.integers("sizes") } else { &[] };
    Parameters::new(sizes.iter().map(|&rows| Arc::new(Unstructured::new(rows as usize)) as _))
}

/// Reads what `covariance_quantity()` in R writes, with the blocks' sizes.
pub fn share(quantity: &Request) -> CovarianceRatio {
    let bottom = || ["first", "second"].map(|name| quantity.doubles(name).to_vec());
    let top = quantity.doubles("top").to_vec();
    CovarianceRatio {
        parameters: parameters(quantity),
        top,
        bottom: quantity.has("first").then(bottom),
    }
}

/// The names and bounds of one block's parameters. `together` marks the rows that are seen together.
#[extendr]
fn rs_structure(request: List) -> Robj {
    host::serve(request, |request, _| {
        let [variances, correlations] = ["variances", "correlations"]
            .map(|name| request.object(name).as_str_vector().unwrap_or_default());
        let (rows, together) = (variances.len(), request.integers("together"));
        let structure =
            Unstructured::seen_in_part(rows, |a, b| together.get(a * rows + b) != Some(&0));
        let (names, bounds) = (
            structure.names(&Labels { variances: &variances, correlations: &correlations }),
            structure.bounds(),
        );
        Ok(list!(parameters = names, lower = bounds.lower, upper = bounds.upper).into())
    })
}

/// Turns `points` of parameters into the entries of their covariance matrices, or the `reverse`.
#[extendr]
fn rs_covariance_entries(request: List) -> Robj {
    host::serve(request, |request, _| {
        let (parameters, points) = (parameters(request), request.doubles("points"));
        let converted: Vec<f64> = match request.flag("reverse") {
            true => points
                .chunks(parameters.entry_count())
                .flat_map(|point| parameters.at_point(point))
                .collect(),
            false => {
                points.chunks(parameters.count()).flat_map(|x| parameters.to_point(x)).collect()
            }
        };
        Ok(converted.into())
    })
}

/// glmmTMB's parameters for each block. With a `score` along those, the score along ours instead.
#[extendr]
fn rs_log_cholesky(request: List) -> Robj {
    host::serve(request, |request, _| {
        let (x, score, mut reply) =
            (request.doubles("parameters"), request.optional_doubles("score"), Vec::new());
        for block in parameters(request).blocks {
            let (values, slopes) = block.log_cholesky(x);
            match &score {
                Some(score) => reply.extend(
                    slopes
                        .chunks(values.len())
                        .map(|along| dot(along, &score[block.entries.clone()])),
                ),
                None => reply.extend(values),
            }
        }
        Ok(reply.into())
    })
}

extendr_module! {
    mod covariance;
    fn rs_structure;
    fn rs_covariance_entries;
    fn rs_log_cholesky;
}

//! Entry points for covariance structures: their parameters, and the entries that those give.

use crate::{host, request::Request};
use extendr_api::prelude::*;
use proflik_mixed::algebra::dot;
use proflik_mixed::covariance::{
    Absent, CovarianceRatio, Labels, Loadings, Parameters, Pattern, Patterned, Shape, Structure,
    Unstructured,
};
use proflik_mixed::kernel::field::Lattice;
use std::sync::Arc;

/// Reads a block's `structure`, which an unstructured block lacks. Without the `lattice` of a
/// field, its kernel's parameters have their bounds but no useful starts.
pub fn structure(
    given: Option<Request>,
    rows: usize,
    lattice: Option<&Lattice>,
) -> Arc<dyn Structure> {
    let Some(given) = given.filter(|given| given.has("kind")) else {
        return Arc::new(Unstructured::new(rows));
    };
    let pattern = match given.text("kind") {
        "absent" => return Arc::new(Absent),
        "fa" => {
            return Arc::new(Loadings::new(
                rows,
                given.indices("anchors"),
                given.has("standardised"),
            ))
        }
        "cs" => Pattern::Exchangeable,
        "ar1" => Pattern::Serial,
        _ => Pattern::Independent,
    };
    let of_law = |(k, law): (usize, &str)| match law {
        "ar1" => Shape::correlation(-1.0),
        "matern" => Shape::range(1.0),
        _ => Shape::coefficient(given.doubles("origins")[k]),
    };
    let laws = || {
        let laws = given.optional("laws").unwrap_or_default();
        laws.as_str_vector().unwrap_or_default().into_iter().enumerate().map(of_law).collect()
    };
    let kernel = lattice.map_or_else(laws, Lattice::shapes);
    Arc::new(Patterned::new(rows, pattern, given.flag("homogeneous"), kernel))
}

/// The parameters of blocks with these `sizes` and any `structures`, or of none.
pub fn parameters(request: &Request) -> Parameters {
    let sizes = if request.has("sizes") { request.integers("sizes") } else { &[] };
    let mut given = request.optional_sections("structures").into_iter();
    Parameters::new(sizes.iter().map(|&rows| structure(given.next(), rows as usize, None)))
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

/// The names and bounds of one block's parameters. `together` marks the rows that are seen
/// together.
#[extendr]
fn rs_structure(request: List) -> Robj {
    host::serve(request, |request, _| {
        let [variances, correlations] = ["variances", "correlations"]
            .map(|name| request.object(name).as_str_vector().unwrap_or_default());
        let (rows, together) = (request.count("rows"), request.integers("together"));
        let structure = match request.optional_section("structure") {
            None => Arc::new(Unstructured::seen_in_part(rows, |a, b| {
                together.get(a * rows + b) != Some(&0)
            })),
            given => structure(given, rows, None),
        };
        let (names, bounds) = (
            structure.names(&Labels { variances: &variances, correlations: &correlations }),
            structure.bounds(),
        );
        Ok(list!(parameters = names, lower = bounds.lower, upper = bounds.upper).into())
    })
}

/// The rows that hold some `loadings` best.
#[extendr]
fn rs_best_anchors(request: List) -> Robj {
    host::serve(request, |request, _| {
        let anchors = loadings(request).best_anchors(request.doubles("loadings"));
        Ok(Vec::from_iter(anchors.into_iter().map(|row| row as i32 + 1)).into())
    })
}

/// The rotation of any `loadings` that has these `anchors`.
#[extendr]
fn rs_anchored_loadings(request: List) -> Robj {
    host::serve(request, |request, _| {
        Ok(loadings(request).rotated(request.doubles("loadings")).into())
    })
}

fn loadings(request: &Request) -> Loadings {
    Loadings::new(request.count("rows"), request.indices("anchors"), false)
}

/// All that a quantity sees of one point.
#[extendr]
fn rs_extended_point(request: List) -> Robj {
    host::serve(request, |request, _| {
        Ok(parameters(request).extended(request.doubles("point")).into())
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
                .flat_map(|point| parameters.at_reported(point))
                .collect(),
            false => {
                points.chunks(parameters.count()).flat_map(|x| parameters.reported(x)).collect()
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
    fn rs_anchored_loadings;
    fn rs_best_anchors;
    fn rs_extended_point;
    fn rs_covariance_entries;
    fn rs_log_cholesky;
}

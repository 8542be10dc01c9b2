//! The entry point for the joint region of two quantities.

use super::budget;
use super::source::ModelSource;
use crate::host::serve;
use crate::request::Request;
use extendr_api::{extendr, extendr_module, list, List, Robj};
use proflik_core::region::{region, Axis, Region, Stretch, Task, Witness};

#[extendr]
fn rs_region(request: List) -> Robj {
    serve(request, |request, host| {
        let axes = request.sections("axes");
        let task = Task {
            axes: [read_axis(&axes[0]), read_axis(&axes[1])],
            maximum: request.number("maximum"),
            cutoff: request.number("cutoff"),
            witnesses: read_witnesses(request),
            budget: budget(request),
        };
        let source = ModelSource::new(request, host)?;
        let found =
            source.each(|_, likelihood, quantities| region(likelihood, quantities, &task))?;
        Ok(columns(&found.into_iter().next().expect("one member")?).into())
    })
}

fn read_axis(axis: &Request) -> Axis {
    Axis {
        low: axis.number("low"),
        high: axis.number("high"),
        logarithmic: axis.flag("log"),
        open: [axis.flag("open_low"), axis.flag("open_high")],
    }
}

/// The first `optima` of them are optima.
fn read_witnesses(request: &Request) -> Vec<Witness> {
    let (deviances, optima) = (request.doubles("deviances"), request.count("optima"));
    let points = request.points("witnesses", request.doubles("witnesses").len() / deviances.len());
    let witness = |(index, parameters)| Witness {
        parameters,
        deviance: deviances[index],
        is_optimum: index < optima,
    };
    points.into_iter().enumerate().map(witness).collect()
}

fn columns(region: &Region) -> List {
    let points = || region.pieces.iter().flatten();
    let status = |stretch: Stretch| match stretch {
        Stretch::Crossing => "crossing",
        Stretch::Bound => "bound",
        Stretch::Open => "open",
        Stretch::Unresolved => "unresolved",
    };
    list!(
        sizes = Vec::from_iter(region.pieces.iter().map(|piece| piece.len() as i32)),
        first = Vec::from_iter(points().map(|point| point.0[0])),
        second = Vec::from_iter(points().map(|point| point.0[1])),
        status = Vec::from_iter(points().map(|point| status(point.1))),
        complete = region.is_complete,
        highest = region.highest
    )
}

extendr_module! {
    mod region;
    fn rs_region;
}

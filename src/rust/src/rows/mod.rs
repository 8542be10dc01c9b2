//! Entry points for compiled models.

mod spec;
mod system;

use crate::host::serve;
use extendr_api::prelude::*;
use proflik_rows::effects::{Population, Summary};
use proflik_rows::model::{Expression, Model, Rows};
pub use spec::expressions;

/// Models with the same parameters, such as those of simulated data.
pub struct OpenRows(pub Vec<Box<dyn Model>>);

#[extendr]
fn rs_open_rows(request: List) -> Robj {
    serve(request, |request, _| {
        let members = request.sections("members");
        let rows = members.iter().map(|member| {
            spec::with_spec(member, |spec| -> proflik_model::Result<Box<dyn Model>> {
                Ok(match member.has("nodes") {
                    true => Box::new(Population::new(
                        spec,
                        member.count("nodes"),
                        member.flag("is_independent"),
                    )?),
                    false => Box::new(Rows::new(spec)?),
                })
            })
        });
        Ok(ExternalPtr::new(OpenRows(rows.collect::<proflik_model::Result<_>>()?)).into())
    })
}

/// What `Summary` has of a population's standard normal effects, at one `point`. With `points`
/// instead, what their other modes would add to the log-likelihood at each.
#[extendr]
fn rs_population_modes(request: List) -> Robj {
    serve(request, |request, _| {
        let mut population =
            spec::with_spec(&request.section("rows"), |spec| Population::new(spec, 1, false))?;
        if request.has("points") {
            let points = request.points("points", request.section("rows").count("parameters"));
            return Ok(Vec::from_iter(points.iter().map(|point| population.missed(point))).into());
        }
        let Summary { modes, covariances, information } =
            population.summary(request.doubles("point"));
        Ok(list!(modes = modes, covariances = covariances, information = information).into())
    })
}

/// Each element of a tape's result at each of the `points`, and any `slopes` at the first.
#[extendr]
fn rs_tape_values(request: List) -> Robj {
    serve(request, |request, _| {
        let tape = request.section("tape");
        let (mut elements, points) =
            (expressions(&tape)?, request.points("points", tape.count("parameters")));
        let mut at = |x: &Vec<f64>| Vec::from_iter(elements.iter_mut().map(|one| one.value(x)));
        let values = Vec::from_iter(points.iter().flat_map(&mut at));
        let wanted = elements.iter_mut().filter(|_| request.has("slopes"));
        let slopes = Vec::from_iter(wanted.flat_map(|one| one.gradient(&points[0])));
        Ok(list!(values = values, slopes = slopes).into())
    })
}

#[extendr]
fn rs_open_tape(request: List) -> Robj {
    serve(request, |request, _| {
        let given = request.section("tape");
        let whole =
            spec::with_tape(&given, |tape| Expression::whole(&tape, given.count("result") - 1))?;
        Ok(ExternalPtr::new(whole).into())
    })
}

/// The result of an opened tape at one `point`.
#[extendr]
fn rs_run_tape(request: List) -> Robj {
    serve(request, |request, _| {
        let mut whole: ExternalPtr<Expression> =
            request.object("opened").try_into().expect("a tape");
        Ok(whole.values(request.doubles("point")).into())
    })
}

extendr_module! {
    mod rows;
    fn rs_open_rows;
    fn rs_open_tape;
    fn rs_population_modes;
    fn rs_run_tape;
    fn rs_tape_values;
}

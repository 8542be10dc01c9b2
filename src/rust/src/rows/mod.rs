//! Entry points for compiled models.

mod spec;
mod system;

use crate::host::serve;
use extendr_api::prelude::*;
use proflik_rows::model::{Expression, Rows};
pub use spec::expressions;

/// Models with the same parameters, such as those of simulated data.
pub struct OpenRows(pub Vec<Rows>);

#[extendr]
fn rs_open_rows(request: List) -> Robj {
    serve(request, |request, _| {
        let members = request.sections("members");
        let rows = members.iter().map(|member| spec::with_spec(member, Rows::new));
        Ok(ExternalPtr::new(OpenRows(rows.collect::<proflik_model::Result<_>>()?)).into())
    })
}

/// Each element of a tape's result at each of the `points`, and its gradient at the first.
#[extendr]
fn rs_tape_values(request: List) -> Robj {
    serve(request, |request, _| {
        let tape = request.section("tape");
        let (mut elements, points) =
            (expressions(&tape)?, request.points("points", tape.count("parameters")));
        let mut at = |x: &Vec<f64>| Vec::from_iter(elements.iter_mut().map(|one| one.value(x)));
        let values = Vec::from_iter(points.iter().flat_map(&mut at));
        let gradient = |one: &mut Expression| one.gradient(&points[0]);
        Ok(list!(values = values, slopes = Vec::from_iter(elements.iter_mut().flat_map(gradient)))
            .into())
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
    fn rs_run_tape;
    fn rs_tape_values;
}

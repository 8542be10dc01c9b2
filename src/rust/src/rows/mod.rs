//! Entry points for compiled models.

mod spec;
mod system;

use crate::host::{serve, Host};
use crate::profile::closure::{Closure, ClosureRole};
use crate::request::Request;
use extendr_api::prelude::*;
use proflik_rows::effects::{self, Subjects, Summary};
use proflik_rows::model::outside::{install, Installed};
use proflik_rows::model::{Expression, Model, Rows};
pub use spec::expressions;
use std::{cell::RefCell, rc::Rc};

/// Models with the same parameters, such as those of simulated data.
pub struct OpenRows(pub Vec<Box<dyn Model>>);

/// Lets tapes call any R function that `given` has as `outside`, until the result is dropped.
pub fn with_outside(given: &Request, host: &Rc<Host>) -> Option<Installed> {
    let closure = Closure::new(host, given.optional("outside")?, &r!(NULL), ClosureRole::Density);
    let closure = RefCell::new(closure);
    // The next checkpoint sees an interrupt, or an error that ends the work.
    Some(install(Rc::new(move |operands, count| {
        closure.borrow_mut().call_again(operands, count).unwrap_or_else(|_| vec![f64::NAN; count])
    })))
}

#[extendr]
fn rs_open_rows(request: List) -> Robj {
    serve(request, |request, host| {
        let open = |member: &Request| {
            let _outside = with_outside(member, host);
            spec::with_spec(member, |spec| match member.optional_section("integration") {
                Some(given) => effects::open(spec, &spec::integration(&given)),
                None => Ok(Box::new(Rows::new(spec)?) as Box<dyn Model>),
            })
        };
        let rows =
            request.sections("members").iter().map(open).collect::<proflik_model::Result<_>>();
        Ok(ExternalPtr::new(OpenRows(rows?)).into())
    })
}

/// What `job` says of the subjects of the `rows`, at each of the `points`.
fn of_subjects(request: List, job: impl Fn(&mut Subjects, &[f64]) -> Robj) -> Robj {
    serve(request, |request, host| {
        let rows = request.section("rows");
        let (_outside, points) =
            (with_outside(&rows, host), request.points("points", rows.count("parameters")));
        let mut subjects = spec::with_spec(&rows, Subjects::new)?;
        let each =
            |x: &Vec<f64>| proflik_model::watch::checkpoint().map(|()| job(&mut subjects, x));
        Ok(List::from_values(points.iter().map(each).collect::<proflik_model::Result<Vec<_>>>()?)
            .into())
    })
}

#[extendr]
fn rs_subject_modes(request: List) -> Robj {
    of_subjects(request, |subjects, x| {
        let Summary { modes, covariances, information } = subjects.summary(x);
        list!(modes = modes, covariances = covariances, information = information).into()
    })
}

#[extendr]
fn rs_missed_modes(request: List) -> Robj {
    of_subjects(request, |subjects, x| subjects.missed(x).into())
}

#[extendr]
fn rs_subjects_apart(request: List) -> Robj {
    of_subjects(request, |subjects, x| subjects.are_independent(x).into())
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
    fn rs_missed_modes;
    fn rs_subject_modes;
    fn rs_subjects_apart;
    fn rs_run_tape;
    fn rs_tape_values;
}

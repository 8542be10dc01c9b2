//! Entry points for mixed models. Each takes the same `problem`, which `spec` reads.

pub mod covariance;
mod effects;
mod exact;
mod kept;
mod latent;
mod spec;

use crate::host;
use crate::request::Request;
use extendr_api::prelude::*;
pub use kept::KeptBatch;
use proflik_mixed::gaussian::restarts;
use proflik_mixed::open::{open, Formed};
use proflik_mixed::spec::Model;
use spec::Owned;

/// An opened model, held by R as an external pointer.
pub struct Opened<T> {
    // Declared first, so that it is dropped before what it borrows.
    pub model: T,
    _borrowed: (Box<Owned>, Robj),
}

pub type OpenBatch = Opened<KeptBatch>;

/// Hands R what `open` makes of the request's model, and keeps alive all that it may borrow.
fn opened<T: 'static>(
    request: &Request,
    open: impl FnOnce(Model<'static>, &'static Formed) -> proflik_model::Result<T>,
) -> proflik_model::Result<Robj> {
    let owned = Box::new(Owned::new(request));
    let model = owned.with_model(request, |model, formed| {
        // SAFETY: both borrow only from `owned` and from the R list, which `Opened` keeps.
        let (model, formed) = unsafe {
            std::mem::transmute::<(Model, &Formed), (Model<'static>, &'static Formed)>((
                model, formed,
            ))
        };
        open(model, formed)
    })?;
    let _borrowed = (owned, request.object("problem").clone());
    Ok(ExternalPtr::new(Opened { model, _borrowed }).into())
}

/// `latest` is a batch of the same model, which serves again if it has the same probes.
#[extendr]
fn rs_open_mixed(request: List) -> Robj {
    host::serve(request, |request, _| {
        let as_batch =
            |pointer: Robj| ExternalPtr::<OpenBatch>::try_from(pointer).expect("a batch");
        let problem = request.section("problem");
        let serves = |latest: &ExternalPtr<OpenBatch>| {
            latest.model.has_kept(problem.integers("probes"), problem.doubles("centres"))
        };
        let batch = match request.optional("latest").map(as_batch).filter(serves) {
            Some(latest) => latest,
            None => {
                as_batch(opened(request, |model, formed| open(model, formed).map(KeptBatch::new))?)
            }
        };
        Ok(list!(is_iterative = batch.model.batch().is_iterative(), batch = batch).into())
    })
}

#[extendr]
fn rs_restarts(request: List) -> Robj {
    host::serve(request, |request, _| {
        let levels = request.integers("levels").iter().map(|&count| count as usize);
        Ok((restarts(request.count("records"), levels) as i32).into())
    })
}

extendr_module! {
    mod mixed;
    use covariance;
    use effects;
    use exact;
    use latent;
    fn rs_open_mixed;
    fn rs_restarts;
}

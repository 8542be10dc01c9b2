//! Entry points for mixed models. Each takes the same `problem`, which `spec` reads.

pub mod covariance;
mod effects;
mod exact;
mod latent;
mod spec;

use crate::host;
use extendr_api::prelude::*;
use proflik_mixed::gaussian::restarts;
use proflik_mixed::open::open;
use proflik_model::Batch;
use spec::Owned;

/// A model's likelihoods, held by R as an external pointer for the length of one user call.
pub struct OpenBatch {
    // Declared first, so that it is dropped before what it borrows.
    pub batch: Box<dyn Batch>,
    _borrowed: (Box<Owned>, Robj),
}

#[extendr]
fn rs_open_mixed(request: List) -> Robj {
    host::serve(request, |request, _| {
        let owned = Box::new(Owned::new(request));
        let batch = owned.with_model(request, |model, formed| {
            // SAFETY: the batch borrows only from `owned` and from the R list, which it keeps.
            open(model, formed).map(|batch| unsafe {
                std::mem::transmute::<Box<dyn Batch + '_>, Box<dyn Batch>>(batch)
            })
        })?;
        Ok(ExternalPtr::new(OpenBatch {
            batch,
            _borrowed: (owned, request.object("problem").clone()),
        })
        .into())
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

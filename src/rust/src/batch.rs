//! Models that live in Rust, held by R as an external pointer for the length of one user call.

use extendr_api::{ExternalPtr, Robj};
use proflik_model::Batch;

/// The batch may borrow from R objects, which stay protected for as long as it lives.
pub struct OpenBatch {
    // Declared first, so that it is dropped before what it borrows.
    pub batch: Box<dyn Batch>,
    _borrowed: Robj,
}

impl OpenBatch {
    pub fn into_pointer(batch: Box<dyn Batch>, borrowed: Robj) -> Robj {
        ExternalPtr::new(Self { batch, _borrowed: borrowed }).into()
    }
}

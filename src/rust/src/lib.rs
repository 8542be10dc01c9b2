//! The bridge between R and the proflik crates: conversions and callbacks only.
//!
//! Every entry point takes one named list and hands its body to `host::serve`.

use extendr_api::prelude::*;

mod batch;
mod host;
mod request;

extendr_module! {
    mod proflik;
    use host;
}

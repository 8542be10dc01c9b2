//! The bridge between R and the proflik crates: conversions and callbacks only.
//!
//! Every entry point takes one named list and hands its body to `host::serve`.

use extendr_api::prelude::*;

mod calls;
mod genotypes;
mod host;
mod matrix;
mod mixed;
mod pedigree;
mod profile;
mod request;
mod rows;
mod sharing;
mod ties;

extendr_module! {
    mod proflik;
    use genotypes;
    use matrix;
    use mixed;
    use pedigree;
    use profile;
    use rows;
    use ties;
}

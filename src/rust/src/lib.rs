//! The bridge between R and the proflik crates: conversions and callbacks only.
//!
//! Every entry point takes one named list and hands its body to `host::serve`.

use extendr_api::prelude::*;

mod batch;
mod calls;
mod components;
mod genotypes;
mod host;
mod latent;
mod matrix;
mod one_ratio;
mod pedigree;
mod profile;
mod request;
mod sharing;
mod ties;

extendr_module! {
    mod proflik;
    use components;
    use genotypes;
    use latent;
    use matrix;
    use one_ratio;
    use pedigree;
    use profile;
    use ties;
}

//! Genotypes, and products with their relationship matrix K = WW', which is formed only on request.
//!
//! W has a row for each person and a column for each marker. An entry is the `Coding` of an
//! allele count about the marker's centre, times its scale. A missing call is 0.

mod bed;
mod calls;
mod matrix;
mod panel;
mod products;
#[cfg(test)]
mod tests;

pub use bed::pack;
pub use calls::Genotypes;
pub use panel::{Coding, Panel, Store, Tally};
pub use products::Digits;

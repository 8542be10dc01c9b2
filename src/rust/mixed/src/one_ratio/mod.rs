//! Models with one relationship matrix, whose costly work depends on a single ratio.
//!
//! With K scaled to a mean diagonal of 1, V = total * H and H = (1 - w) I + w K. A back end is a
//! `Curve` in the share w, and `OneRatio` makes a likelihood of it.

mod axis;
mod curve;
pub(crate) mod dense;
mod equations;
mod exact;
mod expansion;
mod interpolant;
mod jet;
mod likelihood;
mod spectrum;
mod survey;
#[cfg(test)]
mod tests;

pub use dense::{
    patterns, Compressed, DenseBatch, Entries, Problem, Reduction, Relation, Resources,
};
pub use equations::{interpolated, Equations, Shape, Terms};
pub use exact::ExactLaw;
pub use spectrum::Eigenvalues;

pub(crate) use dense::design::{check_response, too_few_records, Design, ALIASED};
pub(crate) use dense::relation::{indefinite, rounding_limit};
pub(crate) use dense::{reduce::cross_product, rotation::Rotation, Workers};
pub(crate) use survey::{no_regular_maximum, spike_caveat};

//! Models with one relationship matrix, whose costly work depends on a single ratio.
//!
//! With K scaled to a mean diagonal of 1, V = total * H and H = (1 - w) I + w K. A back end is a
//! `Curve` in the share w, and `OneRatio` makes a likelihood of it.

mod axis;
mod curve;
mod dense;
mod equations;
mod exact;
mod expansion;
mod interpolant;
mod iterative;
mod jet;
mod likelihood;
mod spectrum;
mod survey;
#[cfg(test)]
mod tests;

pub use dense::{DenseBatch, DenseProblem, Markers, Related};
pub use exact::ExactLaw;
pub use spectrum::Eigenvalues;

pub(crate) use equations::{Equations, Shape, Terms};
pub(crate) use interpolant::interpolated;
pub(crate) use iterative::{LanczosSetting, Runs};

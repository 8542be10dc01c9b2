//! Models with one relationship matrix, whose costly work depends on a single ratio.
//!
//! With K scaled to a mean diagonal of 1, V = total * H and H = (1 - w) I + w K. A back end is a
//! `Curve` in the share w, and `OneRatio` makes a likelihood of it.

mod axis;
mod curve;
mod equations;
mod interpolant;
mod jet;
mod likelihood;
mod survey;

pub use equations::{interpolated, Equations, Shape, Terms};

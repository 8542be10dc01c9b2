//! What R hands over, as likelihoods and quantities.

mod code;
mod evaluator;
mod functions;
mod information;
mod likelihood;
pub mod outside;
mod quantity;
mod table;

pub use crate::density::{Latent, Link, Variance};
pub use code::{Call, Formula, Tape};
pub use likelihood::{Model, Rows, Shape, Spec, Total};
pub use quantity::Expression;
pub use table::{Density, Effect, Predictor, Table};
pub(crate) use {code::Code, code::Output, evaluator::Evaluator, likelihood::jacobians};

//! The entry points: a whole profile, and constrained fits at given values.

mod at;
mod consistency;
mod result;
mod run;
mod settings;
mod term;

pub use crate::budget::Budget;
pub use crate::cutoff::{chi_square_cutoff, chi_square_tail, Cutoff};
pub use crate::diagnostics::Checks;
pub use crate::endpoint::{Basis, Status};
pub use crate::search::Record;
pub use crate::trace::Iteration;
pub use at::{null_deviance, profile_at};
pub use result::{CurvePoint, End, Piece, Profile, ReportedFit, TermProfile};
pub use run::profile;
pub use settings::{Settings, Term};

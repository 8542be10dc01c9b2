//! The profiler: the maximum, and for each quantity its whole confidence set and its curve.
//!
//! The set is the image under the quantity of the region where the deviance is below the cutoff.
//! From each point known to lie in that region, a *branch* of constrained fits walks outward in
//! both directions until it ends. The set is the union over the branches.

mod at;
mod branch;
mod checks;
mod curve;
mod cutoff;
mod ends;
mod optima;
mod path;
mod plateau;
mod report;
mod result;
mod run;
mod set;
mod settings;
mod top;
mod tracer;

pub use at::{null_deviance, profile_at};
pub use cutoff::{chi_square_cutoff, chi_square_tail, Cutoff};
pub use result::{Checks, End, Fit, Piece, Point, Profile, Status, TermProfile};
pub use run::profile;
pub use settings::{Settings, Term};

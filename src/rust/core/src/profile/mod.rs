//! The profiler: the maximum, and for each quantity its whole confidence set and its curve.
//!
//! The set is the image under the quantity of the region where the deviance is below the cutoff.
//! From each point known to lie in that region, a *branch* of constrained fits walks outward in
//! both directions until it ends. The set is the union over the branches.

mod branch;
mod checks;
mod curve;
mod cutoff;
mod ends;
mod maximum;
mod passes;
mod result;
mod run;
mod search;
mod solve;
mod starts;
mod step;
mod tracer;
mod trail;

pub use cutoff::{chi_square_cutoff, chi_square_tail, Cutoff};
pub use result::{Checks, End, Fit, Piece, Point, Profile, Status, TermProfile};
pub use run::{null_deviance, profile, profile_at, Settings, Term};

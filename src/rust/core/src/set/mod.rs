//! One quantity's whole set, and its curve.
//!
//! The set is the image under the quantity of the region where the deviance is at most the cutoff.
//! Any point in that region whose value is not yet in the set is a *witness* to a missing part. From
//! each witness a *branch* of constrained fits runs outward in both directions until it ends.

mod band;
mod curve;
mod gaps;
mod rechecks;
mod scan;
mod union;
mod witnesses;

pub use band::Band;
pub use curve::trace_curve;
pub use rechecks::{best_lead, recheck_curve};
pub use scan::scan_level;
pub use union::Set;
pub use witnesses::{find_set, learn_from, Effort};

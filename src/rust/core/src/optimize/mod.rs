//! Bounded maximisation of a likelihood, free or on a level set g(x) = q.
//!
//! Every length is measured by the likelihood's own curvature, so that nothing depends on units.

mod climb;
mod climber;
mod convex;
mod course;
mod curvature;
mod derivatives;
mod direct;
mod edge;
mod iteration;
mod level;
mod line_search;
mod linear;
mod quadratic;
mod recovery;
mod rounding;
pub mod scalar;
mod scaling;
mod simplex;
mod state;
mod stencil;
mod stopping;
mod surface;

pub use climb::climb;
pub use climber::Goal;
pub use course::Course;
pub use derivatives::measure_normal;
pub use direct::{find_finite, push_quantity};
pub use level::retract;
pub use linear::{random_normal, Vector};
pub use quadratic::Quadratic;
pub use rounding::{is_artefact, is_needle};
pub use scaling::{begin, measure_noise};
pub use state::{Outcome, State};
pub use surface::{Site, Surface};

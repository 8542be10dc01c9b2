//! A fit: sequential quadratic programming within the domain, with any number of quantities held at
//! given values. Start at `solver.rs`.
//!
//! Every length is measured by the likelihood's own curvature, so that nothing depends on units.

mod chord;
mod course;
mod curvature;
pub mod direct;
mod finish;
mod fit;
mod gauss_newton;
mod geometry;
mod goal;
mod gradients;
mod held;
mod jacobian;
mod levels;
mod line_search;
mod newton;
mod noise;
mod plateau;
mod quadratic;
mod retraction;
mod solver;
mod stall;
mod start;
mod stencil;
mod stopping;
mod tangent;
mod traverse;

pub use chord::chord_steps;
pub use course::Course;
pub use fit::{Fit, Point};
pub use goal::{Goal, Stop};
pub use gradients::hold;
pub use held::{fit_others, take_to};
pub use line_search::NEARLY_STRAIGHT;
pub use newton::newton_step;
pub use noise::measure_noise;
pub use plateau::{
    along_cone, confirm_far_fit, error_bound, has_run_out, is_beyond_horizon, is_cancellation,
    leads_at_infinity, leave_plateau, loose_parameters, other_signs, settle_lead, toward_apex,
    with_apex, FAR_OUT,
};
pub use retraction::retract;
pub use solver::{appraise, maximise};
pub use start::{begin, try_begin};
pub use traverse::Traverse;

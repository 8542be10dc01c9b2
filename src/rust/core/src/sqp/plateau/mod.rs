//! Optima at infinity. Far out on a plateau no slope can be seen, so a fit that runs out there
//! keeps a *warm start*: a point further in, from which its neighbours set out.

mod asymptotes;
mod cone;
mod inward;
mod jacobians;
mod rounding;
mod warm_start;

pub use asymptotes::{leads_at_infinity, settle_lead, FAR_OUT};
pub use cone::{
    along_cone, has_run_out, loose_parameters, other_signs, step_on_cone, toward_apex, with_apex,
};
pub use inward::{confirm_far_fit, is_beyond_horizon, leave_plateau};
pub use jacobians::check_within_jacobian;
pub use rounding::{error_bound, is_cancellation};
pub use warm_start::WarmStart;

use super::Fit;

impl Fit {
    /// Whether the fit ran out toward an optimum at infinity.
    pub fn is_on_plateau(&self) -> bool {
        self.warm_start.is_some()
    }

    /// The fit from which neighbouring fits set out: this one or, if it ran out on a plateau, an
    /// iterate at which the slopes could still be seen.
    pub fn warm_start(&self) -> &Self {
        self.warm_start.as_deref().unwrap_or(self)
    }

    /// Takes the warm start of another fit on the same plateau, if that lies further down its slopes.
    pub fn share_warm_start(&mut self, other: &Self) {
        if other.warm_start().loglik < self.warm_start().loglik {
            self.warm_start.clone_from(&other.warm_start);
        }
    }

    pub fn on_ridge_of(self, other: &Self) -> Self {
        Self { on_ridge: other.on_ridge, ..self }
    }
}

//! Functions of numbers that libm lacks. statrs has no logarithms of tails, and its incomplete beta
//! function stops after a fixed number of terms.

mod arithmetic;
mod gamma;
mod latent;
mod rules;
mod tails;

pub use arithmetic::{
    add_scaled, log_add_exp, log_one_minus_exp, log_one_plus, modulo, power, sum,
};
pub use gamma::{log_gamma_slope, negative_binomial_deviance, poisson_deviance, stirling_error};
pub use latent::{log_normal_density, normal_quantile, Law, LOG_ROOT_TAU};
pub use rules::{gauss_rule, normal_rule, normalise};
pub use tails::{Family, Tail};

//! Differential equations with doses, switches and events, and their derivatives in the parameters.
//! `docs/kinetics.md` states the method.

mod collocation;
mod course;
mod dosing;
mod exponential;
mod function;
mod lookout;
mod radau;
mod schedule;
mod solver;
mod sparse;
mod switches;
mod system;

pub use radau::{Equations, Radau, State};
pub use schedule::{Action, Dose, Input, Record};
pub(crate) use solver::Solver;
pub use system::{Equation, Event, Statement};

/// A solve has failed, so the model is not defined at these parameters.
#[derive(Debug)]
pub struct Undefined;

type Solved<T = ()> = Result<T, Undefined>;

/// Adds a multiple of one vector to another.
#[inline(always)]
fn add_scaled(to: &mut [f64], factor: f64, from: &[f64]) {
    to.iter_mut().zip(from).for_each(|(to, from)| *to += factor * from);
}

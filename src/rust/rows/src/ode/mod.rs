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

use crate::special::add_scaled;
pub use radau::{Equations, Radau, State};
pub use schedule::{Action, Dose, Input, Record};
pub(crate) use solver::Solver;
pub use system::{Equation, Event, Statement};

/// A solve has failed, so the model is not defined at these parameters.
#[derive(Debug)]
pub struct Undefined;

type Solved<T = ()> = Result<T, Undefined>;

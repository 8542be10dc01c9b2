//! Expressions over rows. A `Graph` holds them, with constants folded and common terms shared. A
//! derivative is one more expression in it. A `Machine` evaluates those that are asked for.

mod edges;
mod graph;
mod machine;
mod op;
mod partials;
mod program;
mod rows;
mod slopes;
mod term;

pub use edges::{Edge, WHOLE_NUMBER};
pub use graph::{Graph, Map};
pub use machine::Machine;
pub use op::Op;
pub use partials::{beta_kernel, gamma_kernel, gamma_kernel_peak, student_density};
pub use program::Place;
pub use slopes::Ancestry;
pub use term::Term;

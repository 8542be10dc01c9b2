//! The maximum, and the other optima. The search depends on nothing but the problem.

mod ascent;
mod extremes;
mod kinks;
mod multistart;
mod optima;
mod record;
mod sample;
mod survey;
mod symmetry;

pub use ascent::ascend;
pub use kinks::find_kinks;
pub use optima::Optima;
pub use record::Record;
pub use sample::spread_out;

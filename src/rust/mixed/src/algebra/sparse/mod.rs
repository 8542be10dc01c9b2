//! Sparse symmetric systems: ordering, a supernodal Cholesky factor, and its selected inverse.
//!
//! faer supplies the minimum-degree ordering, the elimination tree and the dense kernels. The
//! factor is our own because it must be interruptible, share its layout with the inverse, and be
//! quick on the hundreds of thousands of one-column supernodes that a pedigree gives.

mod factor;
mod inverse;
mod matrix;
mod ordering;
mod solve;
mod structure;
mod supernodes;
mod system;
#[cfg(test)]
mod tests;

pub use factor::{Factor, Pivots};
pub use matrix::{Compressed, Sparse};
pub use ordering::fill_reducing_order;
pub use structure::FactorStructure;
pub use system::System;

/// An index that points nowhere.
const NONE: u32 = u32::MAX;

/// The memory for an entry of a factor, with the selected inverse, padding and indices.
pub const DOUBLES_PER_ENTRY: f64 = 2.3;

/// For each of `count` items, its place in `order`, if it has one.
pub fn places(order: &[u32], count: usize) -> Vec<u32> {
    let mut places = vec![NONE; count];
    order.iter().enumerate().for_each(|(place, &item)| places[item as usize] = place as u32);
    places
}

//! Keeps large values alive within a limit of memory, the latest first.

use std::any::Any;
use std::collections::VecDeque;
use std::rc::{Rc, Weak};

/// The most numbers that are kept (64 MB), beyond those of the latest value.
const MOST_NUMBERS: usize = 1 << 23;

/// A small value counts as this many numbers, for what else it holds.
const LEAST_SIZE: usize = 1 << 8;

#[derive(Default)]
pub struct Recent(VecDeque<Rc<dyn Any>>);

impl Recent {
    /// `size` is how many numbers each value holds.
    pub fn keep<T: Any>(&mut self, size: usize, value: T) -> Weak<T> {
        let value = Rc::new(value);
        self.0.truncate(MOST_NUMBERS / size.max(LEAST_SIZE));
        self.0.push_front(value.clone());
        Rc::downgrade(&value)
    }
}

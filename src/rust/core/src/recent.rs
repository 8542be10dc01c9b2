//! Keeps large values alive within a limit of memory, the latest first.

use std::collections::VecDeque;
use std::rc::{Rc, Weak};

/// The most numbers that are kept (64 MB), beyond those of the latest value.
const MOST_NUMBERS: usize = 1 << 23;

pub struct Recent<T>(VecDeque<Rc<T>>);

impl<T> Default for Recent<T> {
    fn default() -> Self {
        Self(VecDeque::new())
    }
}

impl<T> Recent<T> {
    /// `size` is how many numbers each value holds.
    pub fn keep(&mut self, size: usize, value: T) -> Weak<T> {
        self.0.truncate(MOST_NUMBERS / size.max(1 << 8));
        self.0.push_front(Rc::new(value));
        Rc::downgrade(&self.0[0])
    }
}

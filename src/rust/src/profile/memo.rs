//! The values that an R function has given, so that no point is paid for twice.

use std::collections::{HashMap, VecDeque};
use std::rc::Rc;

/// The most numbers that one function's memo holds (32 MB). The oldest points are then forgotten.
const MOST_NUMBERS: usize = 1 << 22;

/// What an entry costs besides its numbers, in as many bytes.
const OVERHEAD: usize = 12;

/// The latest points are kept whatever their size, since a fit returns to them.
const LEAST_POINTS: usize = 8;

type Key = Rc<[u64]>;

#[derive(Default)]
pub struct Memo {
    values: HashMap<Key, Rc<[f64]>>,
    oldest_first: VecDeque<Key>,
}

fn key(x: &[f64]) -> Key {
    x.iter().map(|value| value.to_bits()).collect()
}

impl Memo {
    pub fn get(&self, x: &[f64]) -> Option<Rc<[f64]>> {
        self.values.get(&key(x)).cloned()
    }

    pub fn insert(&mut self, x: &[f64], value: Rc<[f64]>) {
        let most = LEAST_POINTS.max(MOST_NUMBERS / (x.len() + value.len() + OVERHEAD));
        if self.oldest_first.len() >= most {
            self.oldest_first.pop_front().map(|oldest| self.values.remove(&oldest));
        }
        let key = key(x);
        self.oldest_first.push_back(key.clone());
        self.values.insert(key, value);
    }
}

//! The values that costly functions have given, so that no point is paid for twice. They also pass
//! between workers, and from a stopped profile to the one that goes on with it.

use crate::request::Request;
use extendr_api::{list, List};
use rustc_hash::FxHashMap;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// The most numbers that are kept (64 MB). The oldest calls are then forgotten.
const MOST_NUMBERS: usize = 1 << 23;

/// What a call costs to keep besides its numbers, in as many bytes.
const OVERHEAD: usize = 16;

/// The latest calls are kept whatever their size, since a fit returns to them.
const LEAST_KEPT: usize = 8;

/// The function's number, then the bits of its argument.
type Key = Arc<[u64]>;

#[derive(Clone)]
pub struct Known {
    /// `None` if the function failed.
    pub values: Option<Arc<[f64]>>,
    /// Whether it was made elsewhere, and has not been asked for here.
    pub is_unused: bool,
    is_local: bool,
}

#[derive(Default)]
struct Memo {
    known: FxHashMap<Key, Known>,
    oldest_first: VecDeque<(Key, usize)>,
    numbers: usize,
}

#[derive(Default)]
pub struct Calls {
    memo: Mutex<Memo>,
    functions: AtomicU64,
    made: AtomicUsize,
}

fn key(function: u64, x: &[f64]) -> Key {
    [function].into_iter().chain(x.iter().map(|value| value.to_bits())).collect()
}

impl Calls {
    pub fn new(request: &Request) -> Self {
        let calls = Self::default();
        if request.has("calls") {
            calls.import(&request.section("calls"));
        }
        calls
    }

    fn memo(&self) -> MutexGuard<'_, Memo> {
        self.memo.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A number for a function. The same request gives its functions the same numbers.
    pub fn enrol(&self) -> u64 {
        self.functions.fetch_add(1, Relaxed)
    }

    /// How many calls have been asked for, each counted once.
    pub fn made(&self) -> usize {
        self.made.load(Relaxed)
    }

    pub fn count_one(&self) {
        self.made.fetch_add(1, Relaxed);
    }

    pub fn get(&self, function: u64, x: &[f64]) -> Option<Known> {
        let mut memo = Some(self.memo()).filter(|memo| !memo.known.is_empty())?;
        let known = memo.known.get_mut(&key(function, x))?;
        Some(std::mem::replace(known, Known { is_unused: false, ..known.clone() }))
    }

    pub fn insert(&self, function: u64, x: &[f64], values: Option<Arc<[f64]>>) {
        self.keep(key(function, x), Known { values, is_unused: false, is_local: true });
    }

    fn keep(&self, key: Key, known: Known) {
        let memo = &mut *self.memo();
        if memo.known.contains_key(&key) {
            return;
        }
        let size = key.len() + known.values.as_ref().map_or(0, |values| values.len()) + OVERHEAD;
        memo.known.insert(key.clone(), known);
        memo.oldest_first.push_back((key, size));
        memo.numbers += size;
        while memo.numbers > MOST_NUMBERS && memo.oldest_first.len() > LEAST_KEPT {
            let (oldest, size) = memo.oldest_first.pop_front().expect("a call");
            memo.known.remove(&oldest);
            memo.numbers -= size;
        }
    }

    /// The calls that did not fail, or only those made here. For each, `shapes` has its function,
    /// and how many `numbers` are its argument and its value.
    pub fn export(&self, only_local: bool) -> List {
        let (memo, mut shapes, mut numbers) = (self.memo(), Vec::new(), Vec::new());
        for (key, _) in &memo.oldest_first {
            let known = &memo.known[key];
            if let Some(values) = known.values.as_ref().filter(|_| known.is_local || !only_local) {
                shapes.extend([key[0] as i32, key.len() as i32 - 1, values.len() as i32]);
                numbers.extend(key[1..].iter().map(|&bits| f64::from_bits(bits)));
                numbers.extend(values.iter());
            }
        }
        list!(shapes = shapes, numbers = numbers)
    }

    pub fn import(&self, exported: &Request) {
        let mut numbers = exported.doubles("numbers");
        for shape in exported.integers("shapes").chunks(3) {
            let (x, rest) = numbers.split_at(shape[1] as usize);
            let (values, rest) = rest.split_at(shape[2] as usize);
            let known = Known { values: Some(values.into()), is_unused: true, is_local: false };
            self.keep(key(shape[0] as u64, x), known);
            numbers = rest;
        }
    }
}

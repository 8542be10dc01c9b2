//! The solution of a linear system with constant coefficients, and its derivatives.
//!
//! A stretch of time is a short rest, which a Taylor series covers, and some doublings of a unit.
//! The matrix exponentials of those come from squaring and are kept. Equal rates need no special
//! care.

use super::radau::{add_product, State};
use super::{add_scaled, Solved, Undefined};

/// The unit of time, times the matrix's norm.
const UNIT: f64 = 0.5;

/// Beyond so many units, squaring leaves a slow rate beside fast exchanges no digits.
const MOST_UNITS: f64 = 1e15;

/// A sparse or dense matrix with its derivatives, of which each entry has a row.
#[derive(Clone, Default)]
pub struct Matrix {
    pub values: Vec<f64>,
    pub slopes: Vec<f64>,
}

impl Matrix {
    #[inline(always)]
    fn multiply(&self, entries: &[[usize; 2]], factor: f64, from: &State, to: &mut State) {
        let width = from.width();
        to.y.fill(0.0);
        entries
            .iter()
            .zip(&self.values)
            .for_each(|(&[i, j], value)| to.y[i] += factor * value * from.y[j]);
        if width > 0 {
            to.slopes.fill(0.0);
            add_product(&mut to.slopes, entries, &self.values, &from.slopes, width);
            for (&[i, j], slopes) in entries.iter().zip(self.slopes.chunks(width)) {
                add_scaled(&mut to.slopes[i * width..][..width], from.y[j], slopes);
            }
            to.slopes.iter_mut().for_each(|slope| *slope *= factor);
        }
    }
}

#[derive(Clone)]
pub struct Exponential {
    entries: Vec<[usize; 2]>,
    /// Every entry of a dense matrix, by columns.
    all: Vec<[usize; 2]>,
    /// Which states have a rate. The others are sources, whose entries need not be small.
    moves: Vec<bool>,
    pub matrix: Matrix,
    norm: f64,
    /// The first `known` of these are over 1, 2, 4 and more units.
    doublings: Vec<Matrix>,
    known: usize,
    /// The last one's diagonal less 1, which keeps the digits of a slow rate.
    excess: Vec<f64>,
    scratch: [State; 2],
}

impl Exponential {
    pub fn new(size: usize, entries: Vec<[usize; 2]>) -> Self {
        Self {
            all: (0..size * size).map(|k| [k % size, k / size]).collect(),
            moves: (0..size).map(|i| entries.iter().any(|entry| entry[0] == i)).collect(),
            entries,
            matrix: Matrix::default(),
            norm: 0.0,
            doublings: Vec::new(),
            known: 0,
            excess: vec![0.0; size],
            scratch: Default::default(),
        }
    }

    /// After `matrix` has been set.
    pub fn renew(&mut self) {
        self.excess.fill(0.0);
        for (&[_, j], value) in self.entries.iter().zip(&self.matrix.values) {
            self.excess[j] += if self.moves[j] { value.abs() } else { 0.0 };
        }
        (self.norm, self.known) = (self.excess.iter().fold(0.0, |most, sum| sum.max(most)), 0);
    }

    pub fn advance(&mut self, state: &mut State, end: f64) -> Solved {
        let span = end - std::mem::replace(&mut state.time, end);
        if let ([y], [rate]) = (&mut state.y[..], &self.matrix.values[..]) {
            let growth = (rate * span).exp();
            *y *= growth;
            state
                .slopes
                .iter_mut()
                .zip(&self.matrix.slopes)
                .for_each(|(s, a)| *s = growth * *s + a * span * *y);
            return Ok(());
        }
        let units = (span * self.norm / UNIT).floor();
        if !(0.0..MOST_UNITS).contains(&units) {
            return Err(Undefined);
        }
        let rest = if units > 0.0 { span - units * (UNIT / self.norm) } else { span };
        self.scratch.iter_mut().for_each(|scratch| scratch.clone_from_state(state));
        self.add_series(rest, state);
        let units = units as u64;
        for level in 0..(u64::BITS - units.leading_zeros()) as usize {
            if level == self.known {
                self.double(state);
            }
            if units >> level & 1 == 1 {
                self.doublings[level].multiply(&self.all, 1.0, state, &mut self.scratch[0]);
                state.clone_from_state(&self.scratch[0]);
            }
        }
        Ok(())
    }

    /// Adds the series' terms after the first, which is in `scratch[0]`. The last of a chain of
    /// states is first reached by a late term, and is as exact as the others.
    fn add_series(&mut self, span: f64, sum: &mut State) {
        let ([term, next], depth, mut bound) = (self.scratch.each_mut(), self.moves.len(), 1.0);
        for order in 1.. {
            self.matrix.multiply(&self.entries, span / order as f64, term, next);
            std::mem::swap(term, next);
            add_scaled(&mut sum.y, 1.0, &term.y);
            add_scaled(&mut sum.slopes, 1.0, &term.slopes);
            bound *= if order > depth { span * self.norm / (order - depth) as f64 } else { 1.0 };
            if bound.abs() < f64::EPSILON {
                break;
            }
        }
    }

    /// Makes the next of the doublings, column by column. `like` has the shape of a state.
    fn double(&mut self, like: &State) {
        let (size, level, mut column) = (like.y.len(), self.known, like.clone());
        self.doublings.resize_with(self.doublings.len().max(level + 1), Matrix::default);
        let mut made = std::mem::take(&mut self.doublings[level]);
        made.values.clear();
        made.slopes.clear();
        for j in 0..size {
            if let Some(half) = level.checked_sub(1).map(|earlier| &self.doublings[earlier]) {
                let from = &mut self.scratch[0];
                from.y.copy_from_slice(&half.values[j * size..][..size]);
                from.slopes
                    .copy_from_slice(&half.slopes[j * like.slopes.len()..][..like.slopes.len()]);
                half.multiply(&self.all, 1.0, from, &mut column);
                let returning =
                    (0..size).filter(|&k| k != j).map(|k| half.values[j + k * size] * from.y[k]);
                self.excess[j] = self.excess[j] * (2.0 + self.excess[j]) + returning.sum::<f64>();
            } else {
                column.y.fill(0.0);
                column.slopes.fill(0.0);
                self.scratch[0].clone_from_state(&column);
                self.scratch[0].y[j] = 1.0;
                self.add_series(UNIT / self.norm, &mut column);
                self.excess[j] = column.y[j];
            }
            match level == 0 || self.excess[j].abs() < UNIT {
                true => column.y[j] = 1.0 + self.excess[j],
                false => self.excess[j] = column.y[j] - 1.0,
            }
            made.values.extend(&column.y);
            made.slopes.extend(&column.slopes);
        }
        (self.doublings[level], self.known) = (made, level + 1);
    }
}

impl State {
    /// Takes the other's states and sensitivities, but not its time.
    pub fn clone_from_state(&mut self, other: &Self) {
        self.y.clone_from(&other.y);
        self.slopes.clone_from(&other.slopes);
    }
}

//! The factors of a complex multiple of the identity less a sparse Jacobian.
//!
//! The order of elimination is fixed, so that a factorisation of a small system takes well under a
//! microsecond. A poor pivot only makes a step fail, and a shorter step has a heavier diagonal.

use nalgebra::Complex;
use std::collections::BTreeSet;
use std::ops::Range;

#[derive(Clone)]
pub struct Pattern {
    /// The rows in their order of elimination, each with its entries before and after the diagonal.
    rows: Vec<(usize, [Range<usize>; 2])>,
    /// For each state, its place in that order.
    ranks: Vec<usize>,
    columns: Vec<usize>,
    /// For each row, the entries of the Jacobian that it has, with their columns.
    given: Vec<Vec<(usize, usize)>>,
}

#[derive(Clone, Default)]
pub struct Factors {
    entries: Vec<Complex<f64>>,
    inverse_pivots: Vec<Complex<f64>>,
    row: Vec<Complex<f64>>,
}

impl Pattern {
    /// `entries` are the rows and columns of the Jacobian's. The next pivot is the one that can
    /// fill in least (Markowitz 1957).
    pub fn new(size: usize, entries: &[[usize; 2]]) -> Self {
        let [mut in_row, mut in_column] = [0; 2].map(|_| vec![BTreeSet::new(); size]);
        let (mut given, mut lower) = (vec![Vec::new(); size], vec![Vec::new(); size]);
        for (k, &[i, j]) in entries.iter().enumerate() {
            given[i].push((k, j));
            if i != j {
                in_row[i].insert(j);
                in_column[j].insert(i);
            }
        }
        let mut pattern =
            Self { rows: Vec::new(), ranks: vec![size; size], columns: Vec::new(), given };
        for rank in 0..size {
            let left = (0..size).filter(|&i| pattern.ranks[i] == size);
            let pivot =
                left.min_by_key(|&i| in_row[i].len() * in_column[i].len()).expect("a state");
            let (upper, below) =
                (std::mem::take(&mut in_row[pivot]), std::mem::take(&mut in_column[pivot]));
            for &i in &below {
                lower[i].push(pivot);
                in_row[i].remove(&pivot);
                in_row[i].extend(upper.iter().filter(|&&j| j != i));
            }
            for &j in &upper {
                in_column[j].remove(&pivot);
                in_column[j].extend(below.iter().filter(|&&i| i != j));
            }
            let (first, middle) =
                (pattern.columns.len(), pattern.columns.len() + lower[pivot].len());
            pattern.columns.extend(lower[pivot].iter().chain(&upper));
            pattern.rows.push((pivot, [first..middle, middle..pattern.columns.len()]));
            pattern.ranks[pivot] = rank;
        }
        pattern
    }

    pub fn factor(&self, shift: Complex<f64>, jacobian: &[f64], factors: &mut Factors) {
        let Factors { entries, inverse_pivots, row } = factors;
        entries.resize(self.columns.len(), Complex::ZERO);
        inverse_pivots.resize(self.ranks.len(), Complex::ZERO);
        row.resize(self.ranks.len(), Complex::ZERO);
        for (i, [lower, upper]) in &self.rows {
            row[*i] = shift;
            self.given[*i].iter().for_each(|&(k, j)| row[j] -= jacobian[k]);
            for k in lower.clone() {
                let earlier = self.columns[k];
                let multiple = std::mem::take(&mut row[earlier]) * inverse_pivots[earlier];
                entries[k] = multiple;
                for m in self.rows[self.ranks[earlier]].1[1].clone() {
                    row[self.columns[m]] -= multiple * entries[m];
                }
            }
            inverse_pivots[*i] = std::mem::take(&mut row[*i]).inv();
            upper.clone().for_each(|k| entries[k] = std::mem::take(&mut row[self.columns[k]]));
        }
    }

    /// Solves in place for right sides that have `width` numbers side by side for each state.
    #[inline(always)]
    pub fn solve(&self, factors: &Factors, sides: &mut [Complex<f64>], width: usize) {
        let eliminate = |sides: &mut [Complex<f64>], i: usize, entries: &Range<usize>| {
            for (&j, entry) in
                self.columns[entries.clone()].iter().zip(&factors.entries[entries.clone()])
            {
                let spans = [i, j].map(|k| k * width..(k + 1) * width);
                let [to, from] = sides.get_disjoint_mut(spans).expect("two rows");
                to.iter_mut().zip(from).for_each(|(to, from)| *to -= entry * *from);
            }
        };
        self.rows.iter().for_each(|(i, [lower, _])| eliminate(sides, *i, lower));
        for (i, [_, upper]) in self.rows.iter().rev() {
            eliminate(sides, *i, upper);
            sides[i * width..][..width]
                .iter_mut()
                .for_each(|side| *side *= factors.inverse_pivots[*i]);
        }
    }
}

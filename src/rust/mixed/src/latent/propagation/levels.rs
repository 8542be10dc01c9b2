//! The small levels of the fixed factors, which REML integrates as random effects.
//!
//! A *level* is a set of records whose indicator lies in the span of the fixed effects. The span,
//! and so the likelihood, is the same under all contrasts.

use super::stack::Stack;
use crate::algebra::fixed::Fixed;
use crate::algebra::sparse::Sparse;
use crate::kernel::relation::Entries;
use crate::kernel::{Kernel, Source};
use crate::resources::Resources;
use crate::spec::block::Block;
use proflik_model::{watch, Error, Random, Result};
use std::cmp::Reverse;
use std::collections::BTreeSet;

/// Laplace's approximation will do for a level with more records than this, and for fewer levels.
const SMALL_LEVEL: usize = 100;
const MANY_LEVELS: usize = 10;
/// Each factor of levels adds to the equations, so at most this many may cross.
const MOST_FACTORS: usize = 4;
/// The search holds this many partitions of the records, and beyond that forgets the coarsest.
const MOST_PARTITIONS: usize = 16;
/// Levels that cannot be integrated move h2 by about 0.6 times their number over that of the
/// records. With fewer records to a level than this, that is over 3% of h2.
const LEAST_RECORDS_PER_LEVEL: usize = 20;
/// A vector with less than this share of its length along each of so many random directions outside
/// a span lies within it.
const ROUNDING: f64 = 1e-10;
const DIRECTIONS: usize = 2;
/// A column with entries for at most one record in this many is kept sparse.
const THIN: usize = 4;
/// A random projection with this many rows to spare keeps independent columns well apart.
const SPARE_ROWS: usize = 10;

/// Random vectors that are orthogonal to a span.
struct Outside(Vec<Vec<f64>>);

impl Outside {
    fn new(span: &Fixed, records: usize) -> Self {
        Self(directions_outside(span, records).take(DIRECTIONS).collect())
    }

    fn misses(&self, entries: impl Iterator<Item = (usize, f64)> + Clone) -> bool {
        let length = entries.clone().map(|(_, value)| value * value).sum::<f64>().sqrt();
        self.0.iter().all(|direction| {
            let along: f64 = entries.clone().map(|(i, value)| direction[i] * value).sum();
            along.abs() <= ROUNDING * length
        })
    }

    fn is_level(&self, records: impl Iterator<Item = usize> + Clone) -> bool {
        self.misses(records.map(|i| (i, 1.0)))
    }
}

fn directions_outside(span: &Fixed, records: usize) -> impl Iterator<Item = Vec<f64>> + '_ {
    let mut random = Random::new(0);
    std::iter::repeat_with(move || {
        let mut direction = Vec::from_iter((0..records).map(|_| random.normal()));
        span.remove_from(&mut direction);
        direction
    })
}

struct Partition {
    /// Each record's cell, and each cell's size.
    cells: Vec<usize>,
    sizes: Vec<usize>,
}

impl Partition {
    fn whole(records: usize) -> Self {
        Self { cells: vec![0; records], sizes: vec![records] }
    }

    /// Cuts off the records of a cell that share a value of the `column`, where they are a level.
    /// Tells whether they all were.
    fn split(&mut self, column: &[(usize, f64)], outside: &Outside) -> bool {
        let keyed = column.iter().map(|&(i, value)| (self.cells[i], value.to_bits(), i));
        let (mut keyed, mut are_levels) = (Vec::from_iter(keyed), true);
        keyed.sort_unstable();
        for piece in keyed.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
            if !outside.is_level(piece.iter().map(|entry| entry.2)) {
                are_levels = false;
            } else if piece.len() < self.sizes[piece[0].0] {
                self.sizes[piece[0].0] -= piece.len();
                piece.iter().for_each(|entry| self.cells[entry.2] = self.sizes.len());
                self.sizes.push(piece.len());
            }
        }
        are_levels
    }

    fn small_levels(&self, outside: &Outside) -> Vec<Vec<usize>> {
        let mut cells = vec![Vec::new(); self.sizes.len()];
        self.cells.iter().enumerate().for_each(|(i, &cell)| cells[cell].push(i));
        cells.retain(|cell| cell.len() <= SMALL_LEVEL && outside.is_level(cell.iter().copied()));
        cells.sort_by_key(|cell| (cell.len(), cell[0]));
        cells
    }
}

fn indicators(levels: &[Vec<usize>], records: usize) -> Sparse {
    Sparse::build(records, levels.len(), |j, column| {
        column.add_all(levels[j].iter().map(|&i| (i, 1.0)));
    })
}

/// The records of the small levels in the span of `x`, which are independent, factor by factor.
fn small_levels(x: &Sparse, resources: Resources) -> Result<Vec<Vec<usize>>> {
    if x.width() < MANY_LEVELS {
        return Ok(Vec::new());
    }
    let outside = Outside::new(&Fixed::new(x, resources)?, x.height());
    let mut partitions = Vec::<Partition>::new();
    // A column may split a partition that a later one began, so each is taken twice.
    for turn in 0..2 * x.width() {
        watch::checkpoint()?;
        let column = Vec::from_iter(x.column(turn % x.width()));
        let splits = partitions.iter_mut().map(|partition| partition.split(&column, &outside));
        if splits.filter(|&are_levels| are_levels).count() == 0 && turn < x.width() {
            let mut partition = Partition::whole(x.height());
            if partition.split(&column, &outside) {
                partitions.sort_by_key(|partition| Reverse(partition.sizes.len()));
                partitions.truncate(MOST_PARTITIONS - 1);
                partitions.push(partition);
            }
        }
    }
    partitions.sort_by_key(|partition| Reverse(partition.sizes.len()));
    let mut seen = BTreeSet::new();
    let mut levels = Vec::from_iter(partitions.iter().flat_map(|of| of.small_levels(&outside)));
    levels.retain(|level| seen.insert(level.clone()));
    let mut kept = Fixed::new(&indicators(&levels, x.height()), resources)?.kept;
    kept.sort_unstable();
    Ok(kept.into_iter().map(|j| std::mem::take(&mut levels[j])).collect())
}

/// Factors within which no two of the `levels` share a record.
fn as_factors(levels: Vec<Vec<usize>>, records: usize) -> Vec<Vec<Vec<usize>>> {
    let mut factors = vec![(Vec::new(), vec![false; records]); MOST_FACTORS];
    for level in levels {
        if let Some((own, taken)) = factors.iter_mut().find(|f| !level.iter().any(|&i| f.1[i])) {
            level.iter().for_each(|&i| taken[i] = true);
            own.push(level);
        }
    }
    factors.into_iter().map(|factor| factor.0).filter(|levels| !levels.is_empty()).collect()
}

/// Refuses where `integrated` leaves so many small levels of liabilities that h2 would be biased.
fn check_integrated(stack: &Stack, integrated: &[Vec<usize>], resources: Resources) -> Result<()> {
    let all = small_levels(&stack.x, resources)?;
    let is_biased = |&t: &usize| {
        let count = |levels: &[Vec<usize>]| {
            levels.iter().filter(|level| stack.range(t).contains(&level[0])).count()
        };
        let left = count(&all).saturating_sub(count(integrated) + stack.held.len());
        let trials: f64 = stack.outcomes[stack.range(t)].iter().map(|y| y.trials).sum();
        left >= MANY_LEVELS && (left * LEAST_RECORDS_PER_LEVEL) as f64 > trials
    };
    if !(0..stack.traits.len())
        .filter(|&t| stack.traits[t].link.has_liability())
        .any(|t| is_biased(&t))
    {
        return Ok(());
    }
    let cause = format!(
        "The fixed effects have {} small levels for {} records, which bias the variances unless \
         REML integrates them, and",
        all.len(),
        stack.count()
    );
    Err(match stack.is_proband.contains(&true) {
        true => Error::refused(
            "proband",
            format!(
                "{cause} with `proband` it cannot. Merge levels until they average \
                 {LEAST_RECORDS_PER_LEVEL} records, or leave the factor out."
            ),
        ),
        false => Error::refused(
            "argument",
            format!(
                "{cause} it cannot while `quantity` names a coefficient that depends on them \
                 all. Give the factor `contr.treatment`, or leave that coefficient out."
            ),
        ),
    })
}

pub struct Levels {
    factors: Vec<Vec<Vec<usize>>>,
    /// Observations by levels.
    pub indicators: Sparse,
    span: Fixed,
    /// The user's columns that complete the span, apart from those that are held.
    pub others: Vec<u32>,
}

impl Levels {
    /// Without `reml` there are none.
    pub fn new(stack: &Stack, reml: bool, resources: Resources) -> Result<Self> {
        let (free, count) = (stack.free_columns(), stack.count());
        // The likelihood given the probands needs their own law, which a flat prior leaves undefined.
        let has_probands = stack.is_proband.contains(&true);
        let mut levels = Vec::new();
        if reml && !has_probands {
            levels = small_levels(&stack.columns(&free), resources)?;
        }
        if reml && (has_probands || !stack.held.is_empty()) {
            check_integrated(stack, &levels, resources)?;
        }
        if levels.len() < MANY_LEVELS {
            levels.clear();
        }
        let factors = as_factors(levels, count);
        let indicators = indicators(&factors.concat(), count);
        let span = Fixed::new(&indicators, resources)?;
        let others = match factors.is_empty() {
            true => free,
            false => independent_columns(stack, free, &span, resources)?,
        };
        Ok(Self { factors, indicators, span, others })
    }

    pub fn factors(&self) -> usize {
        self.factors.len()
    }

    /// One factor as the random term with this number.
    pub fn block<'a>(&self, factor: usize, term: usize, resources: Resources) -> Result<Block<'a>> {
        let (factor, mut levels) = (&self.factors[factor], vec![0; self.indicators.height()]);
        for (records, level) in factor.iter().zip(1..) {
            records.iter().for_each(|&i| levels[i] = level);
        }
        let source = Source::Matrix(Entries::Identity(factor.len()));
        Ok(Block::intercept(term, Kernel::new(source, &[&levels], false, resources)?, false))
    }

    /// The columns of `x`, of which the full ones lose their part within the levels. A covariate
    /// far from 0 would otherwise take the levels' effects beyond the reach of their prior.
    pub fn centred(&self, x: &Sparse) -> Sparse {
        Sparse::build(x.height(), x.width(), |j, column| {
            if self.factors.is_empty() || THIN * x.rows(j).len() <= x.height() {
                return column.add_all(x.column(j));
            }
            let mut values = vec![0.0; x.height()];
            x.column(j).for_each(|(i, value)| values[i] = value);
            self.span.remove_from(&mut values);
            column.add_all(values.into_iter().enumerate());
        })
    }

    /// The log determinant of the change from the levels, the others and the held columns to the
    /// user's columns, which are `given`. The flat prior's unit is theirs.
    pub fn log_jacobian(&self, stack: &Stack, given: &Fixed, resources: Resources) -> Result<f64> {
        if self.factors.is_empty() {
            return Ok(0.0);
        }
        let rest = self.centred(&stack.columns(&[&self.others[..], &stack.held].concat()));
        let count = self.indicators.width();
        let all = Sparse::build(stack.count(), count + rest.width(), |j, column| match j < count {
            true => column.add_all(self.indicators.column(j)),
            false => column.add_all(rest.column(j - count)),
        });
        Ok(0.5 * (Fixed::new(&all, resources)?.cross_log_det() - given.cross_log_det()))
    }
}

/// As many of the `columns` as are independent outside a `span`. Their parts outside it are dense,
/// so a random projection of those stands for them.
fn independent_columns(
    stack: &Stack,
    mut columns: Vec<u32>,
    span: &Fixed,
    resources: Resources,
) -> Result<Vec<u32>> {
    let outside = Outside::new(span, stack.count());
    columns.retain(|&j| !outside.misses(stack.x.column(j as usize)));
    let (x, rows) = (stack.columns(&columns), columns.len() + SPARE_ROWS);
    let directions = directions_outside(span, stack.count()).take(rows);
    let projected = Vec::from_iter(directions.map(|direction| x.transpose_times(&direction)));
    let projected = Sparse::build(rows, columns.len(), |j, column| {
        column.add_all(projected.iter().map(|row| row[j]).enumerate());
    });
    Ok(Fixed::new(&projected, resources)?.kept.into_iter().map(|j| columns[j]).collect())
}

//! Products with V and with its derivatives, neither of which is formed.

use super::block::Block;
use super::layout::Layout;
use crate::algebra::small::Small;
use crate::algebra::sparse::Sparse;
use crate::algebra::{add_scaled, dot};
use crate::kernel::Kernel;
use std::ops::Range;
use std::sync::Arc;

/// One coefficient's Z, which acts on the observations of one trait.
#[derive(Clone)]
pub struct Loading {
    pub observations: Range<usize>,
    /// Levels by observations.
    pub transposed: Sparse,
    /// The runs of observations that it acts on, which are few of them for one site of many. Nearly
    /// always each of them has one level, and a run then needs no loop within its loop.
    acting: Vec<Range<usize>>,
}

impl Loading {
    pub fn new(observations: Range<usize>, transposed: Sparse) -> Self {
        let mut acting: Vec<Range<usize>> = Vec::new();
        for j in (0..transposed.width()).filter(|&j| !transposed.rows(j).is_empty()) {
            match acting.last_mut() {
                Some(run) if run.end == j => run.end += 1,
                _ => acting.push(j..j + 1),
            }
        }
        Self { observations, transposed, acting }
    }

    /// Z'v.
    pub fn gather(&self, vector: &[f64]) -> Vec<f64> {
        let (vector, mut sums) =
            (&vector[self.observations.clone()], vec![0.0; self.transposed.height()]);
        for run in &self.acting {
            let (levels, values) = self.transposed.entries_in(run);
            if levels.len() == run.len() {
                let entries = levels.iter().zip(values).zip(&vector[run.clone()]);
                entries.for_each(|((&i, z), entry)| sums[i as usize] += z * entry);
            } else {
                let add = |j| self.transposed.column(j).for_each(|(i, z)| sums[i] += z * vector[j]);
                run.clone().for_each(add);
            }
        }
        sums
    }

    /// Adds Zu to a vector.
    pub fn spread(&self, by_level: &[f64], vector: &mut [f64]) {
        let vector = &mut vector[self.observations.clone()];
        for run in &self.acting {
            let (levels, values) = self.transposed.entries_in(run);
            if levels.len() == run.len() {
                let entries = levels.iter().zip(values).zip(&mut vector[run.clone()]);
                entries.for_each(|((&i, z), entry)| *entry += z * by_level[i as usize]);
            } else {
                let image =
                    |j| self.transposed.column(j).map(|(i, z)| z * by_level[i]).sum::<f64>();
                run.clone().for_each(|j| vector[j] += image(j));
            }
        }
    }
}

/// A block, as the observations see it.
#[derive(Clone)]
pub struct Effect<'a> {
    pub kernel: Arc<Kernel<'a>>,
    pub loadings: Vec<Loading>,
}

impl<'a> Effect<'a> {
    pub fn new(block: &Block<'a>, layout: &Layout) -> Self {
        let loading = |index: usize| {
            let (trait_index, column) = block.coefficient(index);
            let (part, column) = (&layout.parts[trait_index], &block.columns[column]);
            let transposed =
                Sparse::build(block.kernel.size(), part.records.len(), |o, entries| {
                    let record = part.records[o] as usize;
                    let level = block.kernel.level(column.member, record);
                    entries.add_all(level.zip(Some(column.value(record)).filter(|&z| z != 0.0)));
                });
            Loading::new(part.observations.clone(), transposed)
        };
        Self { kernel: block.kernel.clone(), loadings: (0..block.size()).map(loading).collect() }
    }

    /// With each Z times a factor, which is given the first observation that it acts on.
    pub fn scaled(&self, factor: impl Fn(usize) -> f64) -> Self {
        let scaled = |Loading { observations, transposed, .. }: &Loading| {
            let factor = factor(observations.start);
            let transposed =
                Sparse::build(transposed.height(), transposed.width(), |j, entries| {
                    entries.add_all(transposed.column(j).map(|(i, z)| (i, factor * z)));
                });
            Loading::new(observations.clone(), transposed)
        };
        Self { kernel: self.kernel.clone(), loadings: self.loadings.iter().map(scaled).collect() }
    }

    /// The trace of ZKZ' for each coefficient.
    pub fn traces(&self) -> impl Iterator<Item = f64> + '_ {
        let variance = |(level, _, z): (usize, usize, f64)| z * z * self.kernel.diagonal[level];
        self.loadings.iter().map(move |loading| loading.transposed.triplets().map(variance).sum())
    }

    /// W'VᵢW, along the entry (a, b) of the covariance.
    pub fn forms(&self, (a, b): (usize, usize), vectors: &[&[f64]]) -> Small {
        let related =
            Vec::from_iter(vectors.iter().map(|vector| self.relate(vector).swap_remove(b)));
        let gathered = Vec::from_iter(vectors.iter().map(|vector| self.loadings[a].gather(vector)));
        let half =
            Small::from_fn(vectors.len(), vectors.len(), |i, j| dot(&gathered[i], &related[j]));
        if a == b {
            half
        } else {
            half.transpose() + half
        }
    }

    /// KZ'v for each coefficient.
    pub fn relate(&self, vector: &[f64]) -> Vec<Vec<f64>> {
        self.relate_along(vector, None)
    }

    /// The same, or its derivative along a parameter of the kernel.
    pub fn relate_along(&self, vector: &[f64], along: Option<usize>) -> Vec<Vec<f64>> {
        let times = |sums| match self.kernel.field() {
            Some(field) => field.times(sums, along),
            None => self.kernel.times(sums),
        };
        self.loadings.iter().map(|loading| times(loading.gather(vector))).collect()
    }

    /// Adds Z(C ⊗ I) times vectors over the levels to `image`, for a symmetric C with these entries
    /// on and above its diagonal.
    pub fn spread_mixed(
        &self,
        entries: &[((usize, usize), f64)],
        vectors: &[Vec<f64>],
        image: &mut [f64],
    ) {
        let mut sums = vec![Vec::new(); vectors.len()];
        for &((a, b), entry) in entries {
            for (row, column) in [(a, b), (b, a)].into_iter().take(1 + usize::from(a != b)) {
                sums[row].resize(vectors[column].len(), 0.0);
                add_scaled(&mut sums[row], entry, &vectors[column]);
            }
        }
        for (loading, sum) in self.loadings.iter().zip(sums).filter(|(_, sum)| !sum.is_empty()) {
            loading.spread(&sum, image);
        }
    }

    /// For each coefficient, the covariance of its levels with v'y.
    pub fn covariances_with(&self, covariance: &Small, vector: &[f64]) -> Vec<Vec<f64>> {
        mixed(covariance, &self.relate(vector))
    }
}

/// Multiplies vectors over the levels, one for each coefficient, by G ⊗ I.
pub fn mixed(covariance: &Small, vectors: &[Vec<f64>]) -> Vec<Vec<f64>> {
    let combine = |a: usize| {
        let mut sums = vec![0.0; vectors[0].len()];
        vectors
            .iter()
            .enumerate()
            .for_each(|(b, vector)| add_scaled(&mut sums, covariance[(a, b)], vector));
        sums
    };
    (0..vectors.len()).map(combine).collect()
}

/// Adds V times a vector to `image`.
pub fn add_image(effects: &[Effect], covariances: &[Small], vector: &[f64], image: &mut [f64]) {
    for (effect, covariance) in effects.iter().zip(covariances) {
        for (loading, values) in
            effect.loadings.iter().zip(effect.covariances_with(covariance, vector))
        {
            loading.spread(&values, image);
        }
    }
}

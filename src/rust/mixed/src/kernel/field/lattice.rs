//! The levels of a field, which do not depend on its parameters.

use crate::covariance::Shape;
use std::ops::Range;

#[derive(Clone, Copy, PartialEq)]
pub enum Law {
    /// ρ to the power of the distance, which is a whole number.
    Autoregressive,
    /// With this smoothness, of the distance over a range.
    Matern(f64),
}

#[derive(Clone, Copy)]
pub struct Axis {
    pub law: Law,
    /// The number of its coordinates.
    pub width: usize,
}

pub(super) struct Patch {
    pub levels: Range<usize>,
    /// For each axis, its distinct points in increasing order.
    pub points: Vec<Vec<Vec<f64>>>,
    /// The logarithm of the patch's variance is linear in these.
    pub covariates: Vec<f64>,
}

impl Patch {
    /// For each axis: the step between its levels, and the place of this level on it.
    pub fn places(&self, level: usize) -> impl Iterator<Item = (usize, usize)> + '_ {
        let within = level - self.levels.start;
        self.points.iter().scan(1, move |stride, points| {
            let step = std::mem::replace(stride, *stride * points.len());
            Some((step, within / step % points.len()))
        })
    }

    /// Scales the patch's part of a vector, and maps each line of it along each axis in turn.
    pub fn map_lines(&self, vector: &mut [f64], factor: f64, map: impl Fn(usize, &mut [f64])) {
        let (values, mut line) = (&mut vector[self.levels.clone()], Vec::new());
        values.iter_mut().for_each(|value| *value *= factor);
        for (axis, (stride, _)) in self.places(self.levels.start).enumerate() {
            for slab in values.chunks_mut(stride * self.points[axis].len()) {
                for first in 0..stride {
                    line.clear();
                    line.extend(slab[first..].iter().step_by(stride));
                    map(axis, &mut line);
                    slab[first..].iter_mut().step_by(stride).zip(&line).for_each(|(a, b)| *a = *b);
                }
            }
        }
    }
}

/// Where some levels lie: in which patch, if any, and for each axis at which of its points.
pub struct Locations {
    pub(super) patches: Vec<Option<usize>>,
    pub(super) places: Vec<Vec<usize>>,
}

/// The distances along an axis: the least and the median between neighbours, and the longest of all.
#[derive(Clone, Copy)]
pub struct Lags {
    pub least: f64,
    pub usual: f64,
    pub longest: f64,
}

impl Lags {
    fn of(patches: &[Patch], axis: usize) -> Self {
        let lines = || patches.iter().map(|patch| &patch.points[axis]);
        let neighbours = lines().flat_map(|points| points.windows(2));
        let mut lags = Vec::from_iter(neighbours.map(|pair| pair[1][0] - pair[0][0]));
        lags.sort_by(f64::total_cmp);
        let [least, usual] = [0, lags.len() / 2].map(|k| lags.get(k).copied().unwrap_or(1.0));
        let longest =
            lines().map(|points| points[points.len() - 1][0] - points[0][0]).fold(1.0, f64::max);
        Self { least, usual, longest }
    }

    /// How far the correlation of the nearest neighbours is from ±1.
    pub fn gap(&self, rho: f64) -> f64 {
        1.0 - rho.abs().powf(self.least)
    }
}

pub struct Lattice {
    pub(super) axes: Vec<Axis>,
    pub(super) patches: Vec<Patch>,
    /// For each axis, along its first coordinate.
    pub lags: Vec<Lags>,
    /// The level of each of the user's positions.
    pub places: Vec<usize>,
}

impl Lattice {
    /// Each position has its patch, and a row of `columns`: the axes' coordinates, then covariates
    /// that are constant within a patch.
    pub fn new(axes: Vec<Axis>, patch_of: &[i32], columns: &[f64]) -> Self {
        let count = patch_of.len();
        let values = |row: usize, range: Range<usize>| {
            Vec::from_iter(range.map(|column| columns[column * count + row]))
        };
        let order = |a: &Vec<f64>, b: &Vec<f64>| a.partial_cmp(b).expect("finite coordinates");
        let mut rows = Vec::from_iter(0..count);
        rows.sort_by_key(|&row| patch_of[row]);
        let (mut patches, mut places, mut first) = (Vec::new(), vec![0; count], 0);
        for rows in rows.chunk_by(|&a, &b| patch_of[a] == patch_of[b]) {
            let (mut points, mut stride, mut column) = (Vec::new(), 1, 0);
            rows.iter().for_each(|&row| places[row] = first);
            for axis in &axes {
                let point = |&row: &usize| values(row, column..column + axis.width);
                let mut distinct = Vec::from_iter(rows.iter().map(point));
                distinct.sort_by(order);
                distinct.dedup();
                for row in rows {
                    let point = point(row);
                    places[*row] += stride * distinct.partition_point(|p| order(p, &point).is_lt());
                }
                (stride, column) = (stride * distinct.len(), column + axis.width);
                points.push(distinct);
            }
            let covariates = values(rows[0], column..columns.len() / count);
            patches.push(Patch { levels: first..first + stride, points, covariates });
            first += stride;
        }
        let lags = (0..axes.len()).map(|axis| Lags::of(&patches, axis)).collect();
        Self { axes, patches, lags, places }
    }

    pub fn size(&self) -> usize {
        self.patches.last().map_or(0, |patch| patch.levels.end)
    }

    fn patch_of(&self, level: usize) -> usize {
        self.patches.partition_point(|patch| patch.levels.end <= level)
    }

    pub fn first_in_patch(&self, level: usize) -> usize {
        self.patches[self.patch_of(level)].levels.start
    }

    pub fn locate(&self, levels: impl Iterator<Item = Option<usize>>) -> Locations {
        let mut found =
            Locations { patches: Vec::new(), places: vec![Vec::new(); self.axes.len()] };
        for level in levels {
            let patch = level.map(|level| self.patch_of(level));
            found.patches.push(patch);
            let places = self.patches[patch.unwrap_or(0)].places(level.unwrap_or(0));
            found.places.iter_mut().zip(places).for_each(|(all, (_, place))| all.push(place));
        }
        found
    }

    pub fn axis_count(&self) -> usize {
        self.axes.len()
    }

    pub fn has_sparse_inverse(&self) -> bool {
        self.axes.iter().all(|axis| axis.law == Law::Autoregressive)
    }

    /// The entries of the axes' matrices, if each were formed.
    pub fn dense_entries(&self) -> f64 {
        let axes = self.patches.iter().flat_map(|patch| &patch.points);
        axes.map(|points| (points.len() as f64).powi(2)).sum()
    }

    /// The kernel's parameters.
    pub fn shapes(&self) -> Vec<Shape> {
        let of_axis = |(k, axis): (usize, &Axis)| match axis.law {
            Law::Autoregressive => Shape::correlation(-1.0).over_lag(self.lags[k].usual),
            Law::Matern(_) => Shape::range(self.middle_distance(k)),
        };
        let covariates = self.patches[0].covariates.iter().map(|_| Shape::coefficient(0.0));
        self.axes.iter().enumerate().map(of_axis).chain(covariates).collect()
    }

    /// The geometric mean of the extent of an axis and of the spacing of its points, in the patch
    /// that has the most.
    fn middle_distance(&self, axis: usize) -> f64 {
        let points = self.patches.iter().map(|patch| &patch.points[axis]);
        let points = points.max_by_key(|points| points.len()).expect("a patch");
        let span = |j: usize| {
            let values = || points.iter().map(|point| point[j]);
            values().fold(f64::MIN, f64::max) - values().fold(f64::MAX, f64::min)
        };
        let width = self.axes[axis].width;
        let extent = (0..width).map(span).fold(0.0, f64::hypot);
        extent / (points.len() as f64).powf(0.5 / width as f64)
    }
}

//! The profiler's parameters, for which a box keeps every covariance matrix semi-definite.
//!
//! A lone variance is its own parameter. A larger block has standard deviations, and for each pair
//! of rows their partial correlation given the rows before both (Lewandowski, Kurowicka and Joe
//! 2009). All but the last of those are held as arcsines, in which the entries are smooth at ±1.
//! A *point* lists the blocks' entries in the order of `pairs`, and has the parameters' length.

use super::small::{entries, pairs, symmetric, Small};
use std::ops::Range;

/// A partial correlation has no meaning given one whose cosine is below this.
const DETERMINED: f64 = 1e-7;

#[derive(Clone, Copy)]
enum Factor {
    Linear,
    Square,
    Sine,
    Cosine,
}

impl Factor {
    fn value(self, x: f64) -> f64 {
        match self {
            Self::Linear => x,
            Self::Square => x * x,
            Self::Sine => x.sin(),
            Self::Cosine => x.cos(),
        }
    }

    /// The value and two derivatives.
    fn at(self, x: f64) -> [f64; 3] {
        let value = self.value(x);
        match self {
            Self::Linear => [value, 1.0, 0.0],
            Self::Square => [value, 2.0 * x, 2.0],
            Self::Sine => [value, x.cos(), -value],
            Self::Cosine => [value, -x.sin(), -value],
        }
    }
}

/// A summand of one entry: a product of functions of distinct parameters.
#[derive(Clone)]
struct Product {
    entry: usize,
    factors: Vec<(usize, Factor)>,
}

impl Product {
    fn values(&self, x: &[f64]) -> Vec<[f64; 3]> {
        self.factors.iter().map(|&(index, factor)| factor.at(x[index])).collect()
    }
}

/// The derivative of a product along the factors listed.
fn derivative(values: &[[f64; 3]], along: &[usize]) -> f64 {
    let order = |k: usize| along.iter().filter(|&&other| other == k).count();
    values.iter().enumerate().map(|(k, own)| own[order(k)]).product()
}

#[derive(Clone)]
pub struct Parameters {
    /// Each block's number of rows, and its positions.
    pub(super) blocks: Vec<(usize, Range<usize>)>,
    products: Vec<Product>,
}

impl Parameters {
    pub fn new(sizes: impl IntoIterator<Item = usize>) -> Self {
        let mut all = Self { blocks: Vec::new(), products: Vec::new() };
        sizes.into_iter().for_each(|size| all.push(size));
        all
    }

    fn push(&mut self, size: usize) {
        let (first, count) = (self.count(), pairs(size).count());
        self.blocks.push((size, first..first + count));
        let at = |pair| first + pairs(size).position(|other| other == pair).expect("a pair");
        let partial = |pair| match at(pair) {
            last if last + 1 == first + count => (last, Factor::Linear),
            angle => (angle, Factor::Sine),
        };
        for (entry, (a, b)) in (first..).zip(pairs(size)) {
            if a == b {
                let factor = if size == 1 { Factor::Linear } else { Factor::Square };
                self.products.push(Product { entry, factors: vec![(entry, factor)] });
                continue;
            }
            let mut unexplained = vec![(first + a, Factor::Linear), (first + b, Factor::Linear)];
            for k in 0..=a {
                let mut factors = unexplained.clone();
                factors.push(partial((k, b)));
                if k < a {
                    factors.push(partial((k, a)));
                    unexplained.extend([a, b].map(|row| (at((k, row)), Factor::Cosine)));
                }
                self.products.push(Product { entry, factors });
            }
        }
    }

    pub fn count(&self) -> usize {
        self.blocks.last().map_or(0, |(_, positions)| positions.end)
    }

    pub(super) fn are_variances(&self) -> bool {
        self.count() == self.blocks.len()
    }

    /// The positions of the partial correlations.
    pub(super) fn correlations(&self) -> impl Iterator<Item = usize> + '_ {
        self.blocks.iter().flat_map(|(size, own)| own.clone().skip(*size))
    }

    pub fn to_point(&self, x: &[f64]) -> Vec<f64> {
        let mut point = vec![0.0; self.count()];
        for Product { entry, factors } in &self.products {
            point[*entry] += factors.iter().map(|&(i, own)| own.value(x[i])).product::<f64>();
        }
        point
    }

    /// A correlation that has no effect is 0. An indefinite matrix has its partial correlations
    /// cut to ±1.
    pub fn at_point(&self, point: &[f64]) -> Vec<f64> {
        let own = |covariance: Small| match covariance.nrows() {
            1 => vec![covariance[0]],
            _ => {
                let deviations = covariance.diagonal().map(|variance| variance.max(0.0).sqrt());
                let correlations = covariance.map_with_location(|a, b, entry| {
                    Some(entry / (deviations[a] * deviations[b]))
                        .filter(|r| r.is_finite())
                        .unwrap_or(0.0)
                });
                deviations.iter().copied().chain(partial_correlations(correlations)).collect()
            }
        };
        self.covariances(point).into_iter().flat_map(own).collect()
    }

    pub(super) fn covariances(&self, point: &[f64]) -> Vec<Small> {
        self.blocks.iter().map(|(size, own)| symmetric(*size, &point[own.clone()])).collect()
    }

    pub(super) fn point(covariances: &[Small]) -> Vec<f64> {
        covariances.iter().flat_map(entries).collect()
    }

    /// The derivatives of the point's entries, by row, with respect to the parameters.
    pub(super) fn jacobian(&self, x: &[f64]) -> Small {
        let mut jacobian = Small::zeros(self.count(), self.count());
        for product in &self.products {
            let values = product.values(x);
            for (k, &(index, _)) in product.factors.iter().enumerate() {
                jacobian[(product.entry, index)] += derivative(&values, &[k]);
            }
        }
        jacobian
    }

    /// The second derivatives of the point's entries, summed with the weights `score`. Without them
    /// a standard deviation of 0 would seem to have no information.
    pub(super) fn curvature(&self, x: &[f64], score: &[f64]) -> Small {
        let mut curvature = Small::zeros(self.count(), self.count());
        for product in &self.products {
            let values = product.values(x);
            for (k, &(i, _)) in product.factors.iter().enumerate() {
                for (l, &(j, _)) in product.factors.iter().enumerate() {
                    curvature[(i, j)] += score[product.entry] * derivative(&values, &[k, l]);
                }
            }
        }
        curvature
    }
}

/// The parameters of a correlation matrix, of which the upper triangle is read.
pub(super) fn partial_correlations(mut given: Small) -> Vec<f64> {
    let (size, mut partials) = (given.nrows(), Vec::new());
    for k in 0..size {
        let row: Vec<f64> = given.row(k).iter().map(|r| r.clamp(-1.0, 1.0)).collect();
        partials.extend(row[k + 1..].iter().map(|&r| if k + 2 == size { r } else { r.asin() }));
        for (a, b) in pairs(size).filter(|&(a, b)| k < a && a < b) {
            let cosines = [row[a], row[b]].map(|r| (1.0 - r * r).sqrt());
            given[(a, b)] = match cosines[0].min(cosines[1]) > DETERMINED {
                true => (given[(a, b)] - row[a] * row[b]) / (cosines[0] * cosines[1]),
                false => 0.0,
            };
        }
    }
    partials
}

//! Entries that are sums of products of simple functions of as many parameters, with their derivatives.

use crate::algebra::small::Small;

#[derive(Clone, Copy)]
pub enum EntryFactor {
    Linear,
    Square,
    Sine,
    Cosine,
    /// 1 less the square.
    Unexplained,
}

impl EntryFactor {
    fn value(self, x: f64) -> f64 {
        match self {
            Self::Linear => x,
            Self::Square => x * x,
            Self::Sine => x.sin(),
            Self::Cosine => x.cos(),
            Self::Unexplained => (1.0 - x) * (1.0 + x),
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
            Self::Unexplained => [value, -2.0 * x, -2.0],
        }
    }
}

/// A summand of one entry: a product of functions of distinct parameters.
pub struct Product {
    pub entry: usize,
    pub factors: Vec<(usize, EntryFactor)>,
}

impl Product {
    fn values(&self, x: &[f64]) -> Vec<[f64; 3]> {
        self.factors.iter().map(|&(index, factor)| factor.at(x[index])).collect()
    }
}

/// The derivative of a product along the factors listed.
fn derivative(values: &[[f64; 3]], along: &[usize]) -> f64 {
    let order = |k: usize| along.iter().filter(|&&other| other == k).count();
    values.iter().enumerate().map(|(k, factor)| factor[order(k)]).product()
}

pub struct Products(pub Vec<Product>);

impl Products {
    pub fn fill_entries(&self, x: &[f64], entries: &mut [f64]) {
        entries.fill(0.0);
        for Product { entry, factors } in &self.0 {
            entries[*entry] +=
                factors.iter().map(|&(i, factor)| factor.value(x[i])).product::<f64>();
        }
    }

    pub fn jacobian(&self, x: &[f64]) -> Small {
        let mut jacobian = Small::zeros(x.len(), x.len());
        for product in &self.0 {
            let values = product.values(x);
            for (k, &(index, _)) in product.factors.iter().enumerate() {
                jacobian[(product.entry, index)] += derivative(&values, &[k]);
            }
        }
        jacobian
    }

    pub fn curvature(&self, x: &[f64], score: &[f64]) -> Small {
        let mut curvature = Small::zeros(x.len(), x.len());
        for product in &self.0 {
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

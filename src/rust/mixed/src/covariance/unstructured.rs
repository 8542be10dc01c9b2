//! Any positive semi-definite matrix, by parameters that lie in a box.
//!
//! A lone variance is its own parameter. A larger matrix has standard deviations, and for each pair
//! of rows their partial correlation given the rows before both (Lewandowski, Kurowicka and Joe
//! 2009). All but the last of those are held as arcsines, in which the entries are smooth at ±1.

use super::products::{EntryFactor, Product, Products};
use super::structure::{Labels, Role, Structure};
use crate::algebra::small::{pairs, Small};
use proflik_model::Bounds;
use std::f64::consts::FRAC_PI_2;

/// A partial correlation has no meaning given one whose cosine is below this.
const DETERMINED: f64 = 1e-7;

pub struct Unstructured {
    rows: usize,
    roles: Vec<Role>,
    products: Products,
    /// For each pair of rows, whether its partial correlation bears on any entry that is seen.
    has_effect: Vec<bool>,
}

impl Unstructured {
    pub fn new(rows: usize) -> Self {
        Self::seen_in_part(rows, |_, _| true)
    }

    /// For a residual, of which the likelihood sees only the rows that some record has `together`.
    pub fn seen_in_part(rows: usize, together: impl Fn(usize, usize) -> bool) -> Self {
        let count = pairs(rows).count();
        let role = |(index, (a, b))| match a == b {
            true if rows == 1 => Role::Variance(a),
            true => Role::Deviation(a),
            false if index + 1 == count => Role::Correlation,
            false => Role::Angle,
        };
        let roles = Vec::from_iter(pairs(rows).enumerate().map(role));
        let has_effect = |(a, b)| (a + 1..rows).any(|c| together(a, c) && together(b, c));
        let has_effect = pairs(rows).skip(rows).map(has_effect).collect();
        Self { rows, products: Products(products(rows, &roles)), roles, has_effect }
    }
}

fn products(rows: usize, roles: &[Role]) -> Vec<Product> {
    let at = |pair| pairs(rows).position(|other| other == pair).expect("a pair");
    let partial = |pair| match roles[at(pair)] {
        Role::Angle => (at(pair), EntryFactor::Sine),
        _ => (at(pair), EntryFactor::Linear),
    };
    let mut products = Vec::new();
    for (entry, (a, b)) in pairs(rows).enumerate() {
        if a == b {
            let factor = if rows == 1 { EntryFactor::Linear } else { EntryFactor::Square };
            products.push(Product { entry, factors: vec![(entry, factor)] });
            continue;
        }
        let mut unexplained = vec![(a, EntryFactor::Linear), (b, EntryFactor::Linear)];
        for k in 0..=a {
            let mut factors = unexplained.clone();
            factors.push(partial((k, b)));
            if k < a {
                factors.push(partial((k, a)));
                unexplained.extend([a, b].map(|row| (at((k, row)), EntryFactor::Cosine)));
            }
            products.push(Product { entry, factors });
        }
    }
    products
}

impl Structure for Unstructured {
    fn rows(&self) -> usize {
        self.rows
    }

    fn roles(&self) -> &[Role] {
        &self.roles
    }

    fn names(&self, labels: &Labels) -> Vec<String> {
        let name = |(role, label): (&Role, &&str)| match role {
            Role::Deviation(_) => format!("sd_{label}"),
            Role::Angle => format!("angle_{label}"),
            Role::Correlation if self.rows > 2 => format!("partial_{label}"),
            _ => label.to_string(),
        };
        let labels = labels.variances.iter().chain(labels.correlations);
        self.roles.iter().zip(labels).map(name).collect()
    }

    fn bounds(&self) -> Bounds {
        let limits = |(index, role): (usize, &Role)| match role {
            Role::Variance(_) | Role::Deviation(_) => (0.0, f64::INFINITY),
            _ if !self.has_effect[index - self.rows] => (0.0, 0.0),
            Role::Angle => (-FRAC_PI_2, FRAC_PI_2),
            _ => (-1.0, 1.0),
        };
        let (lower, upper) = self.roles.iter().enumerate().map(limits).unzip();
        Bounds { lower, upper }
    }

    fn fill_entries(&self, x: &[f64], entries: &mut [f64]) {
        self.products.fill_entries(x, entries)
    }

    /// A correlation that has no effect is 0. An indefinite matrix has its partial correlations
    /// cut to ±1.
    fn parameters(&self, covariance: &Small) -> Vec<f64> {
        if self.rows == 1 {
            return vec![covariance[0]];
        }
        let deviations = covariance.diagonal().map(|variance| variance.max(0.0).sqrt());
        let correlations = covariance.map_with_location(|a, b, entry| {
            Some(entry / (deviations[a] * deviations[b])).filter(|r| r.is_finite()).unwrap_or(0.0)
        });
        deviations.iter().copied().chain(partial_correlations(correlations)).collect()
    }

    fn jacobian(&self, x: &[f64]) -> Small {
        self.products.jacobian(x)
    }

    fn is_in_entries(&self) -> bool {
        true
    }

    fn curvature(&self, x: &[f64], score: &[f64]) -> Small {
        self.products.curvature(x, score)
    }
}

/// The parameters of a correlation matrix, of which the upper triangle is read.
fn partial_correlations(mut given: Small) -> Vec<f64> {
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

//! One trait's fixed effects, in a basis that is well conditioned and still sparse.
//!
//! Thin columns, such as the levels of a factor, are only scaled. Full ones, such as dates, are
//! made orthogonal to all before them, since the mixed-model equations square any collinearity.
//! That also finds the aliased columns, for every back end and for the user's report.

use super::sparse::{fill_reducing_order, Compressed, Pivots, Sparse, System};
use super::{add_scaled, dot};
use crate::resources::Resources;
use faer::MatRef;
use proflik_model::{watch, Result};

/// A column with less than this share of its length outside the others is reported as aliased.
/// `lm()` keeps one with 1e-7 outside the earlier ones. Later ones count here too, so it is lower.
const REPORTED: f64 = 1e-8;
/// A column that lies far from 0, such as a time, counts by its spread too. It is kept with the first
/// of these shares of its spread outside the others, unless that is below the second of its length.
const OF_SPREAD: (f64, f64) = (3e-6, 1e-10);
/// The same limit for a design that has been cleared of those, where a trait's gaps may leave more.
/// It is far lower, so that no column which the user was told of is lost to rounding.
const ALIASED: f64 = 5e-11;
/// A thin column with a smaller share of its sum of squares outside the others, such as a squared
/// year within a herd, would lose half its digits in the equations. It is treated as a full one.
const LEAST_THIN_SHARE: f64 = 1e-8;
/// Up to this many columns keep their order, so that of two aliased ones the later goes.
const FEW: usize = 500;

struct Full {
    values: Vec<f64>,
    /// The user's columns that make it.
    recipe: Vec<f64>,
}

pub struct Fixed {
    /// The user's column behind each column of the basis.
    pub kept: Vec<usize>,
    /// What REML's log determinant loses by the change of basis.
    pub log_det: f64,
    given: usize,
    thin: Sparse,
    thin_scales: Vec<f64>,
    cross_products: System,
    full: Vec<Full>,
}

impl Fixed {
    /// Drops the columns that depend on others.
    pub fn new(x: &Sparse, resources: Resources) -> Result<Self> {
        Self::dropping(x, |_, length| ALIASED * length, resources)
    }

    /// `least` gives what a column of some length must have outside the others.
    fn dropping(
        x: &Sparse,
        least: impl Fn(usize, f64) -> f64,
        resources: Resources,
    ) -> Result<Self> {
        let lengths: Vec<f64> =
            (0..x.width()).map(|j| x.column(j).map(|(_, v)| v * v).sum::<f64>().sqrt()).collect();
        let (mut full, mut kept): (Vec<usize>, Vec<usize>) = (0..x.width())
            .filter(|&j| lengths[j] > 0.0)
            .partition(|&j| 4 * x.rows(j).len() > x.height());
        let (thin, cross_products) = loop {
            let thin = Sparse::build(x.height(), kept.len(), |j, column| {
                column.add_all(x.column(kept[j]).map(|(i, value)| (i, value / lengths[kept[j]])));
            });
            let system = cross_products(&thin, resources)?;
            // A factor's level is never so near to others without being aliased.
            let varies = |&j: &usize| x.column(j).zip(x.column(j).skip(1)).any(|(a, b)| a.1 != b.1);
            full.extend(
                (0..kept.len()).filter(|&j| system.is_dropped(j)).map(|j| kept[j]).filter(varies),
            );
            kept = (0..kept.len()).filter(|&j| !system.is_dropped(j)).map(|j| kept[j]).collect();
            if kept.len() == thin.width() {
                break (thin, system);
            }
        };
        let log_det = kept.iter().map(|&j| 2.0 * lengths[j].ln()).sum();
        let thin_scales = kept.iter().map(|&j| lengths[j].recip()).collect();
        let given = x.width();
        let mut fixed =
            Self { kept, log_det, given, thin, thin_scales, cross_products, full: Vec::new() };
        full.sort_unstable();
        for j in full {
            watch::checkpoint()?;
            resources.require(((fixed.full.len() + 1) * (x.height() + given)) as f64)?;
            let mut values = vec![0.0; x.height()];
            x.column(j).for_each(|(i, value)| values[i] = value);
            let mut recipe = fixed.to_given(&fixed.remove_from(&mut values));
            let length = dot(&values, &values).sqrt();
            if length > least(j, lengths[j]) {
                recipe[j] = -1.0;
                recipe.iter_mut().for_each(|weight| *weight /= -length);
                values.iter_mut().for_each(|value| *value /= length);
                fixed.log_det += 2.0 * length.ln();
                fixed.kept.push(j);
                fixed.full.push(Full { values, recipe });
            }
        }
        Ok(fixed)
    }

    pub fn rank(&self) -> usize {
        self.kept.len()
    }

    /// The log determinant of X'X for the user's kept columns.
    pub fn cross_log_det(&self) -> f64 {
        self.log_det + self.cross_products.log_det()
    }

    /// The columns of the basis that are full.
    pub fn full_columns(&self) -> std::ops::Range<usize> {
        self.thin.width()..self.rank()
    }

    pub fn basis(&self) -> Sparse {
        Sparse::build(self.thin.height(), self.rank(), |j, column| {
            match j.checked_sub(self.thin.width()) {
                None => column.add_all(self.thin.column(j)),
                Some(index) => column.add_all(self.full[index].values.iter().copied().enumerate()),
            }
        })
    }

    /// Leaves the least-squares residuals in `values`, and gives the coefficients.
    pub fn remove_from(&self, values: &mut [f64]) -> Vec<f64> {
        let mut coefficients = vec![0.0; self.rank()];
        // The second round removes what rounding left in the first.
        for _ in 0..2 {
            let step = self.cross_products.solve(&self.thin.transpose_times(values));
            add_scaled(values, -1.0, &self.thin.times(&step));
            add_scaled(&mut coefficients, 1.0, &step);
            for (full, total) in self.full.iter().zip(&mut coefficients[step.len()..]) {
                let step = dot(&full.values, values);
                add_scaled(values, -step, &full.values);
                *total += step;
            }
        }
        coefficients
    }

    /// One of the user's columns, in the basis.
    fn coefficients_of(&self, x: &Sparse, column: usize) -> Vec<f64> {
        if let Some(place) = self.kept[..self.thin.width()].iter().position(|&j| j == column) {
            return (0..self.rank())
                .map(|j| f64::from(j == place) / self.thin_scales[place])
                .collect();
        }
        let mut values = vec![0.0; x.height()];
        x.column(column).for_each(|(i, value)| values[i] = value);
        self.remove_from(&mut values)
    }

    /// Whether the fixed effects fit these values exactly.
    pub fn spans(&self, mut values: Vec<f64>) -> bool {
        let squares = dot(&values, &values);
        self.remove_from(&mut values);
        dot(&values, &values) <= ALIASED.powi(2) * squares
    }

    /// Coefficients of the user's columns, from those of the basis.
    pub fn to_given(&self, coefficients: &[f64]) -> Vec<f64> {
        let mut given = vec![0.0; self.given];
        for (j, scale) in self.thin_scales.iter().enumerate() {
            given[self.kept[j]] = scale * coefficients[j];
        }
        for (full, &coefficient) in self.full.iter().zip(&coefficients[self.thin.width()..]) {
            add_scaled(&mut given, coefficient, &full.recipe);
        }
        given
    }

    /// The weights of the records in the least-squares coefficient of one of the user's columns.
    pub fn estimator(&self, column: usize) -> Vec<f64> {
        let selected_scale = |(&j, &scale): (&usize, &f64)| if j == column { scale } else { 0.0 };
        let side: Vec<f64> = self.kept.iter().zip(&self.thin_scales).map(selected_scale).collect();
        let mut weights = self.thin.times(&self.cross_products.solve(&side));
        for full in &self.full {
            add_scaled(&mut weights, full.recipe[column], &full.values);
        }
        weights
    }

    /// The same for a column of the basis.
    pub fn basis_estimator(&self, column: usize) -> Vec<f64> {
        self.combination(column, |unit| self.cross_products.solve(unit))
    }

    /// A column of an orthonormal basis with the same span.
    pub fn orthonormal(&self, column: usize) -> Vec<f64> {
        self.combination(column, |unit| self.cross_products.draw(unit))
    }

    /// For each record, the share of its variance that least squares leaves to its residual.
    pub fn residual_shares(&self) -> Result<Vec<f64>> {
        let mut shares = vec![1.0; self.thin.height()];
        for column in 0..self.rank() {
            watch::checkpoint()?;
            shares.iter_mut().zip(self.orthonormal(column)).for_each(|(share, q)| *share -= q * q);
        }
        Ok(shares.into_iter().map(|share| share.max(LEAST_THIN_SHARE)).collect())
    }

    /// A full column as it is, or the thin ones with the `weights` that a unit vector gets.
    fn combination(&self, column: usize, weights: impl Fn(&[f64]) -> Vec<f64>) -> Vec<f64> {
        let unit = Vec::from_iter((0..self.thin.width()).map(|j| f64::from(j == column)));
        match column.checked_sub(unit.len()) {
            Some(index) => self.full[index].values.clone(),
            None => self.thin.times(&weights(&unit)),
        }
    }

    /// The variances of the kept columns' coefficients, from the diagonal of the covariance in the
    /// basis and its full columns.
    pub fn given_variances(&self, diagonal: &[f64], full: MatRef<f64>) -> Vec<f64> {
        let variance = |j: usize| {
            let weights: Vec<f64> = self.full.iter().map(|f| f.recipe[self.kept[j]]).collect();
            let across =
                |i: usize| full.row(i).iter().zip(&weights).map(|(c, w)| c * w).sum::<f64>();
            let among: f64 = self.full_columns().zip(&weights).map(|(i, w)| w * across(i)).sum();
            let scale = self.thin_scales.get(j).copied().unwrap_or(0.0);
            among + scale * (scale * diagonal[j] + 2.0 * across(j))
        };
        (0..self.rank()).map(variance).collect()
    }
}

/// Whether each column of a design with `rows` rows is to be dropped. Among few columns, the later
/// of two aliased ones is, as in `lm()`.
pub fn aliased_columns(x: Compressed, rows: usize, resources: Resources) -> Result<Vec<bool>> {
    let x = Sparse::copy_of(x, rows);
    let least = |j: usize, length: f64| {
        let mean = x.column(j).map(|(_, value)| value).sum::<f64>() / rows as f64;
        let zeros = (rows - x.rows(j).len()) as f64 * mean * mean;
        let spread = x.column(j).fold(zeros, |sum, (_, value)| sum + (value - mean).powi(2)).sqrt();
        (REPORTED * length).min((OF_SPREAD.0 * spread).max(OF_SPREAD.1 * length))
    };
    let fixed = Fixed::dropping(&x, least, resources)?;
    let mut aliased = vec![true; x.width()];
    fixed.kept.iter().for_each(|&j| aliased[j] = false);
    if x.width() > FEW || fixed.rank() == x.width() {
        return Ok(aliased);
    }
    // Gram-Schmidt in the user's order, on the columns' coordinates in an orthonormal basis.
    let (root, mut earlier) = (fixed.cross_products.root(), Vec::<Vec<f64>>::new());
    for (j, aliased) in aliased.iter_mut().enumerate() {
        watch::checkpoint()?;
        let mut direction = fixed.coefficients_of(&x, j);
        let thin = root.transpose_times(&direction[..root.width()]);
        direction[..thin.len()].copy_from_slice(&thin);
        let whole = dot(&direction, &direction).sqrt();
        for other in earlier.iter().chain(&earlier) {
            let along = dot(other, &direction);
            add_scaled(&mut direction, -along, other);
        }
        let length = dot(&direction, &direction).sqrt();
        *aliased = length <= least(j, whole);
        earlier.extend((!*aliased).then(|| direction.iter().map(|value| value / length).collect()));
    }
    Ok(aliased)
}

fn cross_products(columns: &Sparse, resources: Resources) -> Result<System> {
    let (matrix, size) = (columns.transpose().product(columns)?, columns.width());
    let order = if size <= FEW {
        (0..size as u32).collect()
    } else {
        fill_reducing_order(&matrix, size, resources)?
    };
    let system = System::new(&matrix, 0.0, &order, Pivots::DropBelow(LEAST_THIN_SHARE), resources)?;
    Ok(system.expect("every pivot is kept or dropped"))
}

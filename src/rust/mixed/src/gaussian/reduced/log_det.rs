//! The log determinant at any point, from the subspaces of a few probes.
//!
//! With A for V relative to the centre's, a probe gives z' log(A) z. Its part that is linear in the
//! Aᵢ has most of the error, and that part is known from all probes. So the first z is replaced by
//! z + Σ cᵢAᵢz, with the c that give those probes' slopes at the centre.

use super::subspace::Subspace;
use super::traces::Traces;
use crate::algebra::dot;
use crate::algebra::krylov::Average;
use crate::algebra::small::{map_eigenvalues, scaled, Small};
use nalgebra::{DVector, Dyn, SymmetricEigen};

/// Directions with less than this share of their entries' own information have only rounding.
const LEAST_INFORMATION: f64 = 1e-7;

/// All is per dimension of V.
#[derive(Default)]
pub struct Regression {
    /// For each probe, Aᵢz in columns.
    images: Vec<Small>,
    /// The mean of z'AᵢAⱼz has this inverse, and the next is a root of that.
    pub inverse: Small,
    inverse_root: Small,
    /// The c.
    weights: DVector<f64>,
}

/// What the probes give at a point.
pub struct Logarithms {
    /// A's mean eigenvalue. All that follows is for A divided by it.
    scale: f64,
    spectra: Vec<SymmetricEigen<f64, Dyn>>,
    /// For each probe, z' log(A) z.
    by_probe: Vec<f64>,
    /// The mean of z'Aᵢ log(A) z.
    moments: DVector<f64>,
}

impl Regression {
    pub fn new(probes: &[Subspace], traces: &Traces) -> Self {
        let images = |probe: &Subspace| {
            let first = probe.whitener[0];
            let image = |form: &Small| &probe.whitener * form.column(0) * first;
            Small::from_columns(&Vec::from_iter(probe.forms.iter().map(image)))
        };
        let (images, count) = (Vec::from_iter(probes.iter().map(images)), probes.len() as f64);
        let information = images.iter().map(|a| a.tr_mul(a)).sum::<Small>() / count;
        let slopes = images.iter().map(|a| a.row(0).transpose()).sum::<DVector<f64>>() / count;
        let scales = information.diagonal().map(|own| if own > 0.0 { own.powf(-0.5) } else { 0.0 });
        let root = map_eigenvalues(&scaled(&information, &scales), |value| {
            if value > LEAST_INFORMATION {
                value.powf(-0.5)
            } else {
                0.0
            }
        });
        let inverse_root = root * Small::from_diagonal(&scales);
        let inverse = inverse_root.tr_mul(&inverse_root);
        Self { weights: &inverse * (&traces.slopes - slopes), images, inverse, inverse_root }
    }

    /// `None` where V is singular.
    pub fn at(&self, probes: &[Subspace], traces: &Traces, point: &[f64]) -> Option<Logarithms> {
        let scale = Some(dot(traces.slopes.as_slice(), point)).filter(|&scale| scale > 0.0)?;
        let (mut spectra, mut by_probe) = (Vec::new(), Vec::new());
        let mut moments = DVector::zeros(point.len());
        for (probe, images) in probes.iter().zip(&self.images) {
            let parts = (probe.relative(&probe.at(point)) / scale).symmetric_eigen();
            let logs = Some(&parts.eigenvalues).filter(|all| all.min() > 0.0)?.map(f64::ln);
            let first = parts.eigenvectors.row(0).transpose();
            let logged = &parts.eigenvectors * first.component_mul(&logs);
            moments += images.tr_mul(&logged) / probes.len() as f64;
            by_probe.push(logged[0]);
            spectra.push(parts);
        }
        Some(Logarithms { scale, spectra, by_probe, moments })
    }

    /// The change from the centre.
    pub fn log_det(&self, at: &Logarithms) -> f64 {
        let mean = at.by_probe.iter().sum::<f64>() / at.by_probe.len() as f64;
        at.scale.ln() + mean + self.weights.dot(&at.moments)
    }

    /// Its derivatives, with `pull` times those of the squared length of the `place`.
    pub fn slopes(
        &self,
        probes: &[Subspace],
        traces: &Traces,
        at: &Logarithms,
        pull: f64,
    ) -> DVector<f64> {
        let (outward, count) = (&self.inverse * &at.moments * (2.0 * pull), probes.len() as f64);
        let (weights, mut slopes) = (&self.weights + &outward, DVector::zeros(outward.len()));
        for ((probe, images), parts) in probes.iter().zip(&self.images).zip(&at.spectra) {
            let (values, vectors) = (&parts.eigenvalues, &parts.eigenvectors);
            let right = vectors.row(0).transpose();
            let left = &right + vectors.tr_mul(&(images * &weights));
            // The derivative of a matrix's function has its divided differences (Higham 2008, 3.2).
            let inner = Small::from_fn(values.len(), values.len(), |a, b| {
                let (low, gap) = (values[a].min(values[b]), (values[a] - values[b]).abs());
                left[a] * right[b] * if gap > 0.0 { (gap / low).ln_1p() / gap } else { low.recip() }
            });
            let back = probe.whitener.transpose() * vectors;
            let along = &back * inner * back.transpose();
            for (slope, form) in slopes.iter_mut().zip(&probe.forms) {
                *slope += dot(along.as_slice(), form.as_slice());
            }
            slopes -= &traces.slopes * images.row(0).tr_dot(&outward);
        }
        slopes / (count * at.scale)
    }

    /// Coordinates in which the squared distance between two points is about the mean squared
    /// logarithm of the one's V relative to the other's, whatever their scales.
    pub fn place(&self, at: &Logarithms) -> DVector<f64> {
        &self.inverse_root * &at.moments
    }

    /// As `Average::errors`: those of the linear part, and then those of the rest.
    pub fn errors(&self, traces: &Traces, at: &Logarithms) -> Vec<f64> {
        let linear = &self.inverse * &at.moments;
        let rest = |(value, images): (&f64, &Small)| value - images.row(0).tr_dot(&linear);
        let rest = Vec::from_iter(at.by_probe.iter().zip(&self.images).map(rest));
        let first = &traces.log_det_errors + &traces.slope_errors * &linear;
        [first.as_slice(), &Average::new(rest.len(), []).errors(&rest)].concat()
    }
}

//! The curve from eigenvalues, where an evaluation is one pass over a few nodes.

mod determinant;
mod nodes;

use super::axis::{rounded_to_singular, Share, ShareAxis};
use super::curve::{Curve, Frame, Local, ShareSample, SCAN_STEP};
use super::jet::Jet;
use determinant::Determinant;
use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatRef, Par};
use nodes::EigenvalueNodes;
use proflik_model::Result;
use std::{array, borrow::Borrow};

/// Sums run in this many independent parts, which lets the compiler use vector instructions.
const LANES: usize = 4;

/// Eigenvalues of K over `scale`, which is near its mean diagonal, in increasing order.
#[derive(Clone, Debug)]
pub struct Eigenvalues {
    /// Those outside the span of X.
    pub projected: Vec<f64>,
    /// Those of K itself, for ML; none for REML.
    pub whole: Option<Vec<f64>>,
    pub scale: f64,
    pub design_log_det: f64,
    /// As `Frame::deficit`. The eigenvalues are without it.
    pub deficit: f64,
}

impl Eigenvalues {
    /// Those of K over another `scale`, which then defines the share.
    pub fn on_scale(mut self, scale: f64) -> Self {
        let all = self.projected.iter_mut().chain(self.whole.iter_mut().flatten());
        all.for_each(|value| *value *= self.scale / scale);
        Self { scale, deficit: self.deficit * self.scale / scale, ..self }
    }
}

pub struct Spectrum {
    frame: Frame,
    /// The distinct projected eigenvalues, and how often each occurs.
    pub values: Vec<f64>,
    pub counts: Vec<usize>,
    nodes: EigenvalueNodes,
    lanes: Vec<[f64; LANES]>,
    determinant: Determinant,
    /// The scan's shares with their log determinants.
    grid: Vec<(Share, f64)>,
    /// The inverse variances, by node and scanned share.
    weights: Mat<f64>,
}

impl Spectrum {
    pub fn new(eigenvalues: &Eigenvalues) -> Self {
        let deficit = eigenvalues.deficit;
        let raised = |values: &Vec<f64>| Vec::from_iter(values.iter().map(|value| value + deficit));
        let all = &raised(eigenvalues.whole.as_ref().unwrap_or(&eigenvalues.projected));
        let reml = eigenvalues.whole.is_none();
        let frame = Frame {
            axis: ShareAxis::new(rounded_to_singular(all[0]), all[all.len() - 1]),
            freedom: all.len() as f64,
            mean_diagonal: eigenvalues.scale,
            reml,
            deficit,
        };
        let (values, counts): (Vec<_>, _) =
            distinct(&raised(&eigenvalues.projected)).into_iter().unzip();
        let shares = frame.axis.grid(SCAN_STEP);
        let constant = if reml { eigenvalues.design_log_det } else { 0.0 };
        let determinant = Determinant::new(distinct(all), constant, &shares);
        let nodes = EigenvalueNodes::new(&values);
        let inverse = |i: usize, j: usize| shares[j].variance(nodes.values[i]).recip();
        let weights = Mat::from_fn(nodes.values.len(), shares.len(), inverse);
        let grid = shares.into_iter().map(|share| (share, determinant.at(share).value)).collect();
        let lanes = in_lanes(&nodes.values);
        Self { frame, values, counts, nodes, lanes, determinant, grid, weights }
    }

    pub fn frame(&self) -> &Frame {
        &self.frame
    }

    /// A rotated trait's sum of squares for each distinct eigenvalue.
    pub fn squares(&self, rotated: &[f64]) -> Vec<f64> {
        let mut squares = rotated.iter().map(|z| z * z);
        self.counts.iter().map(|&count| squares.by_ref().take(count).sum()).collect()
    }

    /// The expected information about the share, with the total unknown.
    pub fn information(&self, share: Share) -> f64 {
        let log_det = self.determinant.at(share);
        0.5 * (-log_det.bend - log_det.slope.powi(2) / self.frame.freedom).max(0.0)
    }

    fn quadratic(&self, squares: &[f64], share: Share) -> Jet {
        let (mut values, mut slopes, mut bends) = ([0.0; LANES], [0.0; LANES], [0.0; LANES]);
        for (eigenvalues, squares) in self.lanes.iter().zip(squares.chunks_exact(LANES)) {
            for lane in 0..LANES {
                let inverse = share.variance(eigenvalues[lane]).recip();
                let (term, rate) = (squares[lane] * inverse, (eigenvalues[lane] - 1.0) * inverse);
                values[lane] += term;
                slopes[lane] += term * rate;
                bends[lane] += term * rate * rate;
            }
        }
        let (value, slope, bend) = (total(values), total(slopes), total(bends));
        Jet { value, slope: -slope, bend: 2.0 * bend }
    }
}

/// Kept out of line, because the compiler otherwise pairs different sums instead of lanes.
#[inline(never)]
fn total(lanes: [f64; LANES]) -> f64 {
    lanes.iter().sum()
}

/// Nodes in whole lanes, padded with ones.
fn in_lanes(values: &[f64]) -> Vec<[f64; LANES]> {
    let pad = |part: &[f64]| array::from_fn(|i| part.get(i).copied().unwrap_or(1.0));
    values.chunks(LANES).map(pad).collect()
}

/// Runs of eigenvalues that differ only by rounding, as balanced designs have.
fn distinct(sorted: &[f64]) -> Vec<(f64, usize)> {
    let noise = 1e-12 * sorted[sorted.len() - 1].max(1.0);
    let runs = sorted.chunk_by(|a, b| b - a <= noise);
    runs.map(|run| (run.iter().sum::<f64>() / run.len() as f64, run.len())).collect()
}

/// One trait, real or simulated, with a shared or borrowed spectrum.
pub struct SpectralTrait<S> {
    spectrum: S,
    squares: Vec<f64>,
}

impl<S: Borrow<Spectrum>> SpectralTrait<S> {
    /// Takes the sum of squares for each distinct eigenvalue.
    pub fn new(spectrum: S, squares: impl Iterator<Item = f64>) -> Self {
        let Spectrum { nodes, lanes, .. } = spectrum.borrow();
        let mut padded = Vec::with_capacity(LANES * lanes.len());
        nodes.weigh(squares, &mut padded);
        padded.resize(LANES * lanes.len(), 0.0);
        Self { spectrum, squares: padded }
    }
}

impl<S: Borrow<Spectrum>> Curve for SpectralTrait<S> {
    fn frame(&self) -> &Frame {
        &self.spectrum.borrow().frame
    }

    fn scan(&mut self) -> Result<Vec<ShareSample>> {
        let Spectrum { frame, grid, weights, .. } = self.spectrum.borrow();
        let rows = weights.nrows();
        let squares = MatRef::from_column_major_slice(&self.squares[..rows], rows, 1);
        let mut quadratics = Mat::<f64>::zeros(grid.len(), 1);
        matmul(&mut quadratics, Accum::Replace, weights.transpose(), squares, 1.0, Par::Seq);
        let sample = |(&(share, log_det), quadratic): (&(Share, f64), &f64)| {
            let log_quadratic = quadratic.ln();
            ShareSample { share, deviance: log_det + frame.freedom * log_quadratic, log_quadratic }
        };
        Ok(grid.iter().zip(quadratics.col_as_slice(0)).map(sample).collect())
    }

    fn at(&mut self, share: Share) -> Result<Local> {
        let spectrum = self.spectrum.borrow();
        let log_quadratic = spectrum.quadratic(&self.squares, share).ln();
        let deviance = spectrum.determinant.at(share) + log_quadratic * spectrum.frame.freedom;
        Ok(Local { deviance, log_quadratic })
    }

    fn factorisations(&self) -> usize {
        1
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proflik_model::Random;

    #[test]
    fn the_nodes_and_the_series_give_the_plain_sums() {
        let mut random = Random::new(1);
        for case in 0..60 {
            let (size, spread) = (5 + random.below(900), 10f64.powf(2.0 * random.uniform() - 1.5));
            let mut values = Vec::from_iter((0..size).map(|_| (spread * random.normal()).exp()));
            // A third of the matrices are singular, with the rounding of single precision.
            for value in values.iter_mut().take(if case % 3 == 0 { size / 3 } else { 0 }) {
                *value = 1e-7 * random.normal();
            }
            values.sort_by(f64::total_cmp);
            let rotated = Vec::from_iter((0..size).map(|_| random.normal() * random.normal()));
            let spectrum = Spectrum::new(&Eigenvalues {
                projected: values,
                whole: None,
                scale: 1.0,
                design_log_det: 0.0,
                deficit: 0.0,
            });
            assert!(spectrum.nodes.values.len() < 300);
            let squares = spectrum.squares(&rotated);
            let mut curve = SpectralTrait::new(&spectrum, squares.iter().copied());
            for share in spectrum.frame.axis.grid(0.13) {
                let (mut log_det, mut quadratic) = (Jet::default(), Jet::default());
                for (i, &value) in spectrum.values.iter().enumerate() {
                    let log_variance = Jet::line(share.variance(value), value - 1.0).ln();
                    log_det = log_det + log_variance * spectrum.counts[i] as f64;
                    quadratic = quadratic + (log_variance * -1.0).exp() * squares[i];
                }
                let plain = log_det + quadratic.ln() * size as f64;
                let found = curve.at(share).unwrap().deviance;
                let pace = spectrum.frame.axis.position(share).slope;
                let allowed = 1e-12 * size as f64;
                assert!((found.value - plain.value).abs() < allowed, "{case}");
                assert!((found.slope - plain.slope).abs() < 10.0 * allowed * pace, "{case}");
                assert!((found.bend - plain.bend).abs() < 100.0 * allowed * pace * pace, "{case}");
            }
        }
    }
}

//! The coefficients of the Radau IIA method (Hairer and Wanner 1996, section IV.5), from its nodes.

use nalgebra::{Complex, DMatrix, DVector};
use std::sync::LazyLock;

/// The method has order 11, which suits errors near 1e-10. An even number of stages gives
/// eigenvalues that all come in complex pairs.
pub const STAGES: usize = 6;
pub const PAIRS: usize = STAGES / 2;

/// The nodes are more than this far apart, and from 0.
const NODE_SPACING: f64 = 0.01;

/// Inverse iteration sets out this far from an eigenvalue, and gains as many digits at each step.
const SHIFT: f64 = 1e-8;

pub struct Collocation {
    pub nodes: [f64; STAGES],
    /// What gives the stages' Lagrange polynomials, which are 0 at 0, the value 1 at their nodes.
    scales: [f64; STAGES],
    /// Their slopes at 0.
    pub first_slopes: [f64; STAGES],
    /// One of each pair of eigenvalues of the matrix of their slopes at the nodes, with its left
    /// eigenvector and twice its right one.
    pub eigenvalues: [Complex<f64>; PAIRS],
    pub left: [[Complex<f64>; STAGES]; PAIRS],
    pub right: [[Complex<f64>; STAGES]; PAIRS],
}

pub static RADAU: LazyLock<Collocation> = LazyLock::new(Collocation::new);

/// The difference of the last two Legendre polynomials on the unit interval, whose roots are the
/// nodes.
fn radau_polynomial(x: f64) -> f64 {
    let (earlier, last) = (1..=STAGES).fold((0.0, 1.0), |(earlier, last), degree| {
        let k = degree as f64;
        (last, ((2.0 * k - 1.0) * (2.0 * x - 1.0) * last - (k - 1.0) * earlier) / k)
    });
    last - earlier
}

fn nodes() -> [f64; STAGES] {
    let (mut nodes, mut low) = ([1.0; STAGES], 0.0);
    let is_same_side = |a: f64, b: f64| radau_polynomial(a) * radau_polynomial(b) > 0.0;
    for node in &mut nodes[..STAGES - 1] {
        while is_same_side(low, low + NODE_SPACING) {
            low += NODE_SPACING;
        }
        let halves = (1..=f64::MANTISSA_DIGITS as i32).map(|k| NODE_SPACING * 0.5f64.powi(k));
        *node = halves.fold(low, |x, half| if is_same_side(low, x + half) { x + half } else { x });
        low += NODE_SPACING;
    }
    nodes
}

fn eigenvector(matrix: &DMatrix<Complex<f64>>, value: Complex<f64>) -> DVector<Complex<f64>> {
    let shifted = (matrix - DMatrix::identity(STAGES, STAGES) * (value + SHIFT)).lu();
    let start = DVector::from_element(STAGES, Complex::ONE);
    (0..3).fold(start, |vector, _| shifted.solve(&vector).expect("a regular matrix").normalize())
}

impl Collocation {
    fn new() -> Self {
        let nodes = nodes();
        let others = |j: usize| (0..STAGES).filter(move |&k| k != j).map(|k| nodes[k]);
        let product = |j: usize, x: f64| others(j).map(|node| x - node).product::<f64>();
        let scales: [f64; STAGES] =
            std::array::from_fn(|j| 1.0 / (nodes[j] * product(j, nodes[j])));
        let slopes = DMatrix::from_fn(STAGES, STAGES, |i, j| match i == j {
            true => others(j).chain([0.0]).map(|node| 1.0 / (nodes[j] - node)).sum(),
            false => scales[j] / scales[i] / (nodes[i] - nodes[j]),
        });
        let upper =
            Vec::from_iter(slopes.complex_eigenvalues().iter().copied().filter(|z| z.im > 0.0));
        let slopes = slopes.map(Complex::from);
        let pairs: [_; PAIRS] = std::array::from_fn(|k| {
            let (left, right) =
                (eigenvector(&slopes.transpose(), upper[k]), eigenvector(&slopes, upper[k]));
            let left = &left / left.dot(&right);
            (left.dot(&(&slopes * &right)), left, right)
        });
        Self {
            nodes,
            scales,
            first_slopes: std::array::from_fn(|j| scales[j] * product(j, 0.0)),
            eigenvalues: pairs.each_ref().map(|pair| pair.0),
            left: pairs.each_ref().map(|pair| std::array::from_fn(|j| pair.1[j])),
            right: pairs.each_ref().map(|pair| std::array::from_fn(|j| pair.2[j] * 2.0)),
        }
    }

    /// What each stage contributes to the polynomial, at a share of the step.
    pub fn weights(&self, share: f64) -> [f64; STAGES] {
        std::array::from_fn(|j| {
            let gaps = (0..STAGES).filter(|&k| k != j).map(|k| share - self.nodes[k]);
            self.scales[j] * share * gaps.product::<f64>()
        })
    }
}

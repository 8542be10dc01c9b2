//! The profiler's parameters. For one trait they are the variances. For two, each effect has two
//! standard deviations and a correlation, so that a box keeps its covariance semi-definite.

use faer::Mat;

pub fn to_point(x: &[f64], traits: usize) -> Vec<f64> {
    match traits {
        1 => x.to_vec(),
        _ => triples(x).flat_map(|[a, b, r]| [a * a, b * b, r * a * b]).collect(),
    }
}

/// For a point with no variance of 0.
pub fn from_point(point: &[f64], traits: usize) -> Vec<f64> {
    match traits {
        1 => point.to_vec(),
        _ => {
            triples(point).flat_map(|[a, b, c]| [a.sqrt(), b.sqrt(), c / (a * b).sqrt()]).collect()
        }
    }
}

/// The derivatives of the point's entries, by row, with respect to the parameters.
pub fn jacobian(x: &[f64], traits: usize) -> Mat<f64> {
    match traits {
        1 => Mat::identity(x.len(), x.len()),
        _ => blocks(x, |[a, b, r], _| {
            [[2.0 * a, 0.0, 0.0], [0.0, 2.0 * b, 0.0], [r * b, r * a, a * b]]
        }),
    }
}

/// The second derivatives of the point's entries, summed with the weights `score`. Without them
/// a standard deviation of 0 would seem to have no information.
pub fn curvature(x: &[f64], traits: usize, score: &[f64]) -> Mat<f64> {
    match traits {
        1 => Mat::zeros(x.len(), x.len()),
        _ => blocks(x, |[a, b, r], first| {
            let (aa, bb, ab) = (score[first], score[first + 1], score[first + 2]);
            [[2.0 * aa, r * ab, b * ab], [r * ab, 2.0 * bb, a * ab], [b * ab, a * ab, 0.0]]
        }),
    }
}

fn triples(values: &[f64]) -> impl Iterator<Item = [f64; 3]> + '_ {
    values.chunks_exact(3).map(|own| [own[0], own[1], own[2]])
}

fn blocks(x: &[f64], block: impl Fn([f64; 3], usize) -> [[f64; 3]; 3]) -> Mat<f64> {
    let all: Vec<_> = triples(x).enumerate().map(|(k, own)| block(own, 3 * k)).collect();
    Mat::from_fn(
        x.len(),
        x.len(),
        |i, j| if i / 3 == j / 3 { all[i / 3][i % 3][j % 3] } else { 0.0 },
    )
}

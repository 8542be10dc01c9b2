//! The ways in which models most often repeat themselves: a parameter changes its sign, or two
//! terms of a sum change places. Trying one costs a single call.

use crate::linear::{Matrix, Vector};
use crate::problem::Problem;
use crate::sqp::Fit;
use proflik_model::Result;

/// Exchanges are tried for at most this many parameters, since their number grows as its square.
const MOST_EXCHANGED: usize = 24;

/// Among this few parameters, two terms of two may be written in any order.
const MOST_SHUFFLED: usize = 7;

/// The most parameters in a term, and the most terms whose parameters are listed role by role.
const LARGEST_TERM: usize = 4;
const MOST_TERMS: usize = 4;

pub struct Screening {
    /// The symmetries under which an optimum has a twin.
    pub exact: Vec<Matrix>,
    /// Of its other images, the highest that lie beyond a valley.
    pub images: Vec<Vector>,
}

pub fn screen(problem: &mut Problem, optimum: &Fit, most_images: usize) -> Result<Screening> {
    let (mut screening, mut images) =
        (Screening { exact: Vec::new(), images: Vec::new() }, Vec::new());
    for symmetry in candidates(optimum.x().len()) {
        let image = &symmetry * optimum.x();
        if problem.domain().in_box(&image) && optimum.distance_squared(&image) > 1.0 {
            match problem.loglik(&image)? {
                loglik if (loglik - optimum.loglik()).abs() <= optimum.precision().tie() => {
                    screening.exact.push(symmetry)
                }
                loglik => images.extend(loglik.is_finite().then_some((loglik, image))),
            }
        }
    }
    images.sort_by(|a, b| b.0.total_cmp(&a.0));
    for (loglik, image) in images.into_iter().take(optimum.x().len() + most_images) {
        if screening.images.len() < most_images
            && problem.loglik(&image.lerp(optimum.x(), 0.5))? < loglik
        {
            screening.images.push(image);
        }
    }
    Ok(screening)
}

/// Whether the copy of a fit has the log-likelihood that it claims.
pub fn is_as_high(problem: &mut Problem, copy: &Fit) -> Result<bool> {
    Ok(problem.domain().in_box(copy.x())
        && (problem.loglik(copy.x())? - copy.loglik()).abs() <= copy.precision().tie())
}

/// Whether one optimum's parameters are all found in another, but for their order and signs.
pub fn is_image(fit: &Fit, of: &Fit) -> bool {
    let is_found = |i: usize| {
        of.x().iter().any(|other| (other.abs() - fit.x()[i].abs()).abs() < fit.geometry().width(i))
    };
    (0..fit.x().len()).all(is_found)
}

/// Signed permutations of the parameters.
fn candidates(size: usize) -> impl Iterator<Item = Matrix> {
    let negations = (0..size).map(move |i| {
        Matrix::from_fn(size, size, |j, k| f64::from(j == k) * if j == i { -1.0 } else { 1.0 })
    });
    let exchanges = exchanges(size).into_iter().map(move |pairs| {
        let mut matrix = Matrix::identity(size, size);
        pairs.into_iter().for_each(|(i, j)| matrix.swap_rows(i, j));
        matrix
    });
    negations.chain(exchanges).filter(move |_| size <= MOST_EXCHANGED)
}

/// Each is a list of the pairs of parameters that change places.
fn exchanges(size: usize) -> Vec<Vec<(usize, usize)>> {
    let pairs =
        Vec::from_iter((0..size.min(MOST_EXCHANGED)).flat_map(|j| (0..j).map(move |i| (i, j))));
    let mut all = Vec::new();
    for &(i, j) in &pairs {
        for stride in 1..=MOST_TERMS {
            // Terms are listed one after another, or else interleaved.
            let longest = if stride == 1 {
                j - i
            } else if j - i < stride {
                LARGEST_TERM
            } else {
                0
            };
            let lengths =
                (1..=longest.min(LARGEST_TERM)).filter(|length| j + (length - 1) * stride < size);
            all.extend(lengths.map(|length| {
                Vec::from_iter((0..length).map(|k| (i + k * stride, j + k * stride)))
            }));
        }
        let apart = |&&(k, l): &&(usize, usize)| size <= MOST_SHUFFLED && k > i && k != j && l != j;
        all.extend(pairs.iter().filter(apart).map(|&other| vec![(i, j), other]));
    }
    all.sort();
    all.dedup();
    all
}

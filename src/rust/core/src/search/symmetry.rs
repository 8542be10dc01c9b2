//! The ways in which models most often repeat themselves: a parameter changes its sign, or two
//! terms of a sum change places and a weight becomes its complement. Trying one costs a single call.

use crate::heuristic::Heuristic;
use crate::linear::{Matrix, Vector};
use crate::problem::Problem;
use crate::sqp::Fit;
use proflik_model::{Error, Result};

/// Exchanges are tried for at most this many parameters, since their number grows as its square.
const MOST_EXCHANGED: usize = 24;

/// Among this few parameters, two terms of two may be written in any order.
const MOST_SHUFFLED: usize = 7;

/// The most parameters in a term, and the most terms whose parameters are listed role by role.
const LARGEST_TERM: usize = 4;
const MOST_TERMS: usize = 4;

/// The highest exchanges are also tried with each reflection, as a mixture's weight needs.
const MOST_REFLECTED: usize = 12;

/// The map from x to `matrix * x + shift`, where the matrix is a signed permutation.
#[derive(Clone)]
pub struct Symmetry {
    pub matrix: Matrix,
    pub shift: Vector,
}

impl Symmetry {
    fn exchanging(size: usize, pairs: &[(usize, usize)]) -> Self {
        let mut matrix = Matrix::identity(size, size);
        pairs.iter().for_each(|&(i, j)| matrix.swap_rows(i, j));
        Self { matrix, shift: Vector::zeros(size) }
    }

    /// This, and then a parameter's reflection in 0, or in the middle of a range that is positive.
    fn reflecting(mut self, index: usize, (lower, upper): (f64, f64)) -> Self {
        self.matrix.row_mut(index).neg_mut();
        self.shift[index] = if lower >= 0.0 { lower + upper } else { 0.0 };
        self
    }
}

pub struct Screening {
    /// The symmetries under which an optimum has a twin.
    pub exact: Vec<Symmetry>,
    /// Of its other images, the highest that lie beyond a valley.
    pub images: Vec<Vector>,
}

pub fn screen(problem: &mut Problem, optimum: &Fit, most_images: usize) -> Result<Screening> {
    let (size, mut exact) = (optimum.x().len(), Vec::new());
    let bounds = Vec::from_iter((0..size).map(|i| problem.domain().bounds(i)));
    let reflections = |first: &Symmetry| {
        let kept = (0..size).filter(|&i| first.matrix[(i, i)] == 1.0 && size <= MOST_EXCHANGED);
        Vec::from_iter(kept.map(|i| first.clone().reflecting(i, bounds[i])))
    };
    let mut images_of = |symmetries: Vec<Symmetry>| {
        let mut images = Vec::new();
        for symmetry in symmetries {
            let image = &symmetry.matrix * optimum.x() + &symmetry.shift;
            if problem.domain().in_box(&image) && optimum.distance_squared(&image) > 1.0 {
                match problem.loglik(&image)? {
                    loglik if (loglik - optimum.loglik()).abs() <= optimum.precision().tie() => {
                        exact.push(symmetry)
                    }
                    loglik => {
                        images.extend(loglik.is_finite().then_some((loglik, image, symmetry)))
                    }
                }
            }
        }
        images.sort_by(|a, b| b.0.total_cmp(&a.0));
        Ok::<_, Error>(images)
    };
    let exchanges = exchanges(size).into_iter().map(|pairs| Symmetry::exchanging(size, &pairs));
    let mut images = images_of(exchanges.collect())?;
    let unchanged = Symmetry::exchanging(size, &[]);
    let firsts = images
        .iter()
        .take(MOST_REFLECTED)
        .filter(|_| Heuristic::Reflections.is_on())
        .map(|image| &image.2)
        .chain([&unchanged]);
    images.extend(images_of(firsts.flat_map(reflections).collect())?);
    let mut screening = Screening { exact, images: Vec::new() };
    images.sort_by(|a, b| b.0.total_cmp(&a.0));
    for (loglik, image, _) in images.into_iter().take(optimum.x().len() + most_images) {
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
    for fit in [copy.warm_start(), copy].into_iter().take(1 + usize::from(copy.is_on_plateau())) {
        let tie = fit.precision().tie();
        if !problem.domain().in_box(fit.x())
            || (problem.loglik(fit.x())? - fit.loglik()).abs() > tie
        {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Whether one optimum's parameters are all found in another, but for their order and signs.
pub fn is_image(fit: &Fit, of: &Fit) -> bool {
    let is_found = |i: usize| {
        of.x().iter().any(|other| (other.abs() - fit.x()[i].abs()).abs() < fit.geometry().width(i))
    };
    (0..fit.x().len()).all(is_found)
}

/// Each is a list of the pairs of parameters that change places.
fn exchanges(size: usize) -> Vec<Vec<(usize, usize)>> {
    let later = (0..size).filter(|_| size <= MOST_EXCHANGED);
    let pairs = Vec::from_iter(later.flat_map(|j| (0..j).map(move |i| (i, j))));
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

//! Starting points for the search for other optima. They depend on nothing but the problem.

use crate::optimize::{State, Surface, Vector};
use proflik_model::{Random, Result};
use statrs::distribution::{ContinuousCDF, Normal};

/// Scans and exchanges are tried for models with at most this many parameters.
const MOST_SCREENED: usize = 12;

pub struct Scatter<'t> {
    top: &'t State,
    start: &'t Vector,
    widths: Vector,
}

impl<'t> Scatter<'t> {
    pub fn new(top: &'t State, start: &'t Vector) -> Self {
        Self { top, start, widths: top.marginal_widths() }
    }

    /// `count` points where the likelihood is defined: screened ones, then a Latin hypercube.
    pub fn starts(&self, surface: &mut Surface, count: usize, round: u64) -> Result<Vec<Vector>> {
        let size = self.top.x.len();
        if count == 0 || size == 0 {
            return Ok(Vec::new());
        }
        let screened =
            if size <= MOST_SCREENED && round == 0 { self.screened(surface)? } else { Vec::new() };
        // A point as high as the maximum is its twin, and is never left out.
        let twins = screened.partition_point(|(loglik, _)| *loglik > self.top.loglik - 1e-3);
        let scattered = count - screened.len().min(count / 3);
        let mut starts: Vec<Vector> =
            screened.into_iter().take(twins.min(count).max(count / 3)).map(|(_, x)| x).collect();
        for (k, scores) in latin_hypercube(scattered, size, round).into_iter().enumerate() {
            let centre = if k % 4 == 3 { self.start } else { &self.top.x };
            for shrink in [1.0, -1.0, 0.4, -0.4, 0.1] {
                let boldness = shrink * [1.0, 2.0, 1.5, 0.7][(k + k / 4) % 4];
                let x = Vector::from_fn(size, |i, _| {
                    // On a rugged surface, the next peak may be anywhere in a parameter's range.
                    match self.range(surface, i).filter(|_| round > 0 && k % 2 == 0) {
                        Some(range) => {
                            surface.lower[i] + range * Normal::standard().cdf(shrink * scores[i])
                        }
                        None => self.shift(surface, centre, i, boldness * scores[i], k % 3 == 2),
                    }
                });
                if surface.loglik(&x)? > self.top.loglik - 1e8 * (1.0 + self.top.loglik.abs()) {
                    starts.push(x);
                    break;
                }
            }
        }
        Ok(starts)
    }

    /// The distance between a parameter's bounds, unless they are only a formality.
    fn range(&self, surface: &Surface, index: usize) -> Option<f64> {
        Some(surface.upper[index] - surface.lower[index])
            .filter(|&range| range < 1e4 * self.widths[index])
    }

    /// Moves a parameter by `amount` e-folds of its distance to its bounds, or by a multiple of its
    /// size if it has none. A `local` move is in standard errors instead, and blind to offsets.
    fn shift(
        &self,
        surface: &Surface,
        centre: &Vector,
        index: usize,
        amount: f64,
        local: bool,
    ) -> f64 {
        let (lower, upper, width) =
            (surface.lower[index], surface.upper[index], self.widths[index]);
        let margin =
            width.min(0.25 * (upper - lower)) * f64::from(surface.room(centre, index) == 0.0);
        let x = centre[index].clamp(lower + margin, upper - margin);
        let size = x
            .abs()
            .max((self.start[index] - self.top.x[index]).abs())
            .clamp(6.0 * width, 60.0 * width);
        let bounded = 1.0 / (1.0 / (x - lower) + 1.0 / (upper - x));
        // Bounds far beyond a parameter's size are a formality, and say nothing of its range.
        let scale = if local {
            8.0 * width
        } else if bounded < 30.0 * size {
            bounded
        } else {
            size
        };
        if bounded.is_infinite() {
            return x + amount * scale;
        }
        let folds = amount * (scale / bounded).min(1.0);
        let moved = match (lower.is_finite(), upper.is_finite()) {
            (true, true) => {
                lower + (upper - lower) / (1.0 + (upper - x) / (x - lower) * (-folds).exp())
            }
            (true, false) => lower + (x - lower) * folds.exp(),
            _ => upper - (upper - x) * (-folds).exp(),
        };
        moved.clamp(lower, upper)
    }

    /// Points beyond a valley, with their log-likelihoods, best first.
    fn screened(&self, surface: &mut Surface) -> Result<Vec<(f64, Vector)>> {
        let top = &self.top.x;
        let mut found = Vec::new();
        for i in 0..top.len() {
            for side in [-1.0, 1.0] {
                found.extend(self.peaks_along(surface, i, side)?);
            }
        }
        for x in reflections(top) {
            let loglik = if surface.contains(&x) { surface.loglik(&x)? } else { f64::NAN };
            if loglik.is_finite() && surface.loglik(&x.lerp(top, 0.5))? < loglik {
                found.push((loglik, x));
            }
        }
        found.sort_by(|a, b| b.0.total_cmp(&a.0));
        Ok(found)
    }

    /// The peaks along one side of a parameter's range, with the others held at the maximum.
    fn peaks_along(
        &self,
        surface: &mut Surface,
        index: usize,
        side: f64,
    ) -> Result<Vec<(f64, Vector)>> {
        let top = &self.top.x;
        let mut scan = vec![(self.top.loglik, top.clone())];
        for k in 1..=12 {
            let mut x = top.clone();
            x[index] = self.shift(surface, top, index, side * f64::from(k * (k + 6)) / 54.0, false);
            scan.push((surface.loglik(&x)?, x));
        }
        scan.push((f64::NEG_INFINITY, top.clone()));
        let rise = 1e-3 + 10.0 * self.top.noise;
        let peaks = scan.windows(3).filter(|w| w[1].0 > w[0].0 + rise && w[1].0 >= w[2].0);
        Ok(peaks.map(|w| w[1].clone()).collect())
    }
}

/// The ways in which models most often repeat themselves: a sign changed, two parameters exchanged,
/// or two terms of two parameters each exchanged, as in a sum of exponentials.
fn reflections(top: &Vector) -> Vec<Vector> {
    let size = top.len();
    let exchanged = |mut x: Vector, (i, j): (usize, usize)| {
        x.swap_rows(i, j);
        x
    };
    let pairs: Vec<(usize, usize)> = (0..size).flat_map(|j| (0..j).map(move |i| (i, j))).collect();
    let negated = |i: usize| Vector::from_fn(size, |k, _| if k == i { -top[k] } else { top[k] });
    let mut points: Vec<Vector> = (0..size).map(negated).collect();
    for (index, &(i, j)) in pairs.iter().enumerate() {
        let once = exchanged(top.clone(), (i, j));
        // Among many parameters, only terms that are written in the same order are tried.
        let alike = |&&(k, l): &&(usize, usize)| size <= 7 || l - k == j - i;
        let apart = |&&(k, l): &&(usize, usize)| k != i && l != i && l != j;
        let others = pairs[..index].iter().filter(apart).filter(alike);
        points.extend(others.map(|&pair| exchanged(once.clone(), pair)));
        points.push(once);
    }
    points
}

/// Normal scores, each coordinate holding one from each of `count` equally likely strata.
fn latin_hypercube(count: usize, size: usize, seed: u64) -> Vec<Vector> {
    let mut random = Random::new(seed + 1);
    let mut points = vec![Vector::zeros(size); count];
    for i in 0..size {
        let mut strata: Vec<usize> = (0..count).collect();
        for point in &mut points {
            let stratum = strata.swap_remove(random.below(strata.len()));
            point[i] = Normal::standard()
                .inverse_cdf((stratum as f64 + (0.5 + 0.38 * seed as f64).fract()) / count as f64);
        }
    }
    points
}

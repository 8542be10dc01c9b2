//! Nelder and Mead's search, restarted until fresh simplices find nothing more.
//!
//! Minus infinity is a legal value, so the search can follow the edge of a region.

use crate::linear::{complete_basis, random_normal, Vector};
use proflik_model::{watch, Random, Result};

/// The sizes of the simplices that must all find nothing more, and of the one that a rough search uses.
const CONFIRMING_SIZES: [f64; 3] = [1.0, -0.03, 1e-4];
const ROUGH_SIZE: f64 = 0.1;

/// Outside this range of sizes, a simplex has collapsed or run away.
const EXTENTS: std::ops::Range<f64> = 1e-13..1e30;

/// The iterations allowed: a base, more for each squared parameter, and a ceiling.
const BUDGET: (usize, usize, usize) = (2000, 1500, 100_000);

/// A gain of this many tolerances is a clear advance.
const CLEAR_ADVANCE: f64 = 1e7;

pub struct Found {
    pub point: Vector,
    pub value: f64,
    /// False if the budget ran out first.
    pub settled: bool,
}

/// The gain that may be left: an amount, plus a share of what the search has gained.
#[derive(Clone, Copy)]
pub struct Tolerance {
    pub amount: f64,
    pub share: f64,
    /// Whether fresh simplices must confirm the result.
    pub confirm: bool,
}

impl Tolerance {
    /// A search that may leave a share behind wants only a clear advance.
    pub fn is_content_with(&self, gain: f64) -> bool {
        self.share > 0.0 && gain > CLEAR_ADVANCE * self.amount
    }
}

type SimplexVertex = (f64, Vector);

/// Maximises from the origin, whose value is given. Coordinates should have a scale of about 1.
pub fn maximise(
    mut function: impl FnMut(&Vector) -> Result<f64>,
    size: usize,
    value: f64,
    tolerance: Tolerance,
) -> Result<Found> {
    let mut best = (value, Vector::zeros(size));
    let allowed = |best: f64| tolerance.amount + tolerance.share * (best - value);
    let mut random = Random::new(size as u64);
    let mut budget = (BUDGET.0 + BUDGET.1 * size * size).min(BUDGET.2);
    let (mut fruitless, needed) = (0, if size > 1 { CONFIRMING_SIZES.len() } else { size });
    while fruitless < needed && budget > 0 {
        let (axes, _) = complete_basis(&[random_normal(size, &mut random)], size);
        let length = if tolerance.confirm { CONFIRMING_SIZES[fruitless] } else { ROUGH_SIZE };
        let mut simplex = vec![best.clone()];
        for axis in axes.column_iter() {
            let mut corner = &best.1 + axis * length;
            let mut value = function(&corner)?;
            if value <= best.0 {
                let mirrored = &best.1 - axis * length;
                let other = function(&mirrored)?;
                if other > value {
                    (value, corner) = (other, mirrored);
                }
            }
            simplex.push((value, corner));
        }
        let found = run(&mut function, simplex, allowed, &mut budget)?;
        fruitless =
            if found.0 > best.0 + 10.0 * tolerance.amount && size > 1 { 0 } else { fruitless + 1 };
        best = found;
        if !tolerance.confirm || tolerance.is_content_with(best.0 - value) {
            break;
        }
    }
    Ok(Found { point: best.1, value: best.0, settled: budget > 0 })
}

fn run(
    function: &mut impl FnMut(&Vector) -> Result<f64>,
    mut simplex: Vec<SimplexVertex>,
    allowed: impl Fn(f64) -> f64,
    budget: &mut usize,
) -> Result<SimplexVertex> {
    let size = simplex.len() - 1;
    // Gao and Han's (2012) coefficients, which hold up better beyond two dimensions.
    let inverse = 1.0 / size.max(2) as f64;
    let (expansion, contraction, shrinkage) =
        (1.0 + 2.0 * inverse, 0.75 - inverse / 2.0, 1.0 - inverse);
    loop {
        watch::checkpoint()?;
        simplex.sort_by(|a, b| b.0.total_cmp(&a.0));
        let extent = (&simplex[size].1 - &simplex[0].1).amax();
        let level = simplex[0].0 - simplex[size].0 <= allowed(simplex[0].0);
        if level || *budget == 0 || !EXTENTS.contains(&extent) {
            return Ok(simplex.swap_remove(0));
        }
        *budget -= 1;
        let centroid = simplex[..size].iter().map(|v| &v.1).sum::<Vector>() / size as f64;
        let away = &centroid - &simplex[size].1;
        let mut at = |length: f64| {
            let point = &centroid + &away * length;
            function(&point).map(|value| (value, point))
        };
        let reflected = at(1.0)?;
        if reflected.0 > simplex[0].0 {
            let expanded = at(expansion)?;
            simplex[size] = if expanded.0 > reflected.0 { expanded } else { reflected };
        } else if reflected.0 > simplex[size - 1].0 {
            simplex[size] = reflected;
        } else {
            let contracted =
                at(if reflected.0 > simplex[size].0 { contraction } else { -contraction })?;
            if contracted.0 > reflected.0.max(simplex[size].0) {
                simplex[size] = contracted;
            } else {
                *budget = budget.saturating_sub(size);
                for i in 1..=size {
                    let point = simplex[0].1.lerp(&simplex[i].1, shrinkage);
                    simplex[i] = (function(&point)?, point);
                }
            }
        }
    }
}

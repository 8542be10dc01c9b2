//! How the subspaces get their vectors.

use super::subspace::{outside, Subspace, DEPENDENT};
use crate::algebra::add_scaled;
use crate::algebra::krylov::{Lanczos, Operator};
use crate::algebra::small::Small;
use crate::solve::iterative::{Power, Variance};
use proflik_model::Result;

/// The most vectors that one round of growth works on.
pub const ROUND: usize = 192;
/// The relative error of the curvature along a direction, which is under the checks' tolerance.
const CURVATURE: f64 = 4e-3;
/// A correction need only be about right, since the next round corrects it in turn.
const CORRECTION: f64 = 0.1;
/// The first term that a subspace lacks is of the fourth order, and in the logarithm it is this
/// share of that in the inverse.
const LOG_SHARE: f64 = 0.25;

/// A point, and the errors that are allowed there.
pub struct Check {
    pub covariances: Vec<Small>,
    pub point: Vec<f64>,
    /// In the deviance.
    pub absolute: f64,
    /// In the covariance of the estimators.
    pub relative: f64,
    /// The most corrections that it is worth.
    pub rounds: usize,
    /// How many probes' subspaces are checked. They are the latest, which have grown least.
    pub probes: usize,
}

/// The greatest errors at a point, as multiples of what is allowed.
#[derive(Clone, Copy, Default)]
pub struct Excess {
    pub response: f64,
    pub probes: f64,
}

/// Adds V⁻¹Vᵢx for each entry i and each solution x at the centre, to subspaces that so far hold
/// only those solutions. They are then exact to the third order in the distance from the centre.
pub fn add_derivatives(all: &mut [Subspace], variance: &Variance, centre: &[f64]) -> Result<()> {
    Subspace::complete(all, variance, centre)?;
    for group in all.chunks_mut((ROUND / centre.len()).max(1)) {
        let (mut owners, mut solutions) = (Vec::new(), Vec::new());
        for (index, subspace) in group.iter().enumerate() {
            let (coordinates, _) = subspace.solve(&subspace.at(centre)).expect("a definite centre");
            solutions.extend(subspace.expand(&coordinates));
            owners.resize(solutions.len(), index);
        }
        let mut images = vec![vec![vec![0.0; variance.size()]]; solutions.len()];
        variance.derivatives(&solutions, &mut |entry, found| {
            for (images, image) in images.iter_mut().zip(found.col_iter()) {
                images.push(image.iter().copied().collect());
                let (sum, parts) = images.split_first_mut().expect("a sum");
                add_scaled(sum, centre[entry], &parts[parts.len() - 1]);
            }
        })?;
        let mut sides = Vec::new();
        for (owner, images) in owners.into_iter().zip(images) {
            let (subspace, mut basis) = (&group[owner], Vec::new());
            for mut image in images {
                if subspace.of_contrasts {
                    variance.remove_fixed(&mut image);
                }
                basis.extend(outside(image, &basis, DEPENDENT));
            }
            // The first of them leads back to x.
            sides.extend(basis.into_iter().skip(1).map(|side| (owner, side, None)));
        }
        add_solutions(group, variance, sides, CURVATURE)?;
    }
    Subspace::complete(all, variance, centre)
}

/// Each side has its subspace, and perhaps the least v'V⁻¹v that is worth a vector. Gives each
/// side's multiple of that, and whether any subspace grew.
fn add_solutions(
    all: &mut [Subspace],
    variance: &Variance,
    sides: Vec<(usize, Vec<f64>, Option<f64>)>,
    tolerance: f64,
) -> Result<(Vec<f64>, bool)> {
    let asked = Vec::from_iter(sides.iter().map(|side| (side.0, side.2.unwrap_or(0.0))));
    let powers = sides.into_iter().map(|(owner, side, least)| Power {
        start: Lanczos::new(side, all[owner].of_contrasts),
        exponent: -1.0,
        tolerance,
        negligible: least.unwrap_or(0.0),
    });
    let (mut added, mut excesses) = (vec![Vec::new(); all.len()], Vec::new());
    for (found, (owner, least)) in variance.powers(powers)?.into_iter().zip(asked) {
        let excess = found.inverse_form / least;
        if excess > 1.0 {
            added[owner].push((found.vector, 0.5 / excess.sqrt()));
        }
        excesses.push(excess);
    }
    let grown = all.iter_mut().zip(added).map(|(subspace, vectors)| subspace.add(vectors));
    Ok((excesses, grown.fold(false, |any, grew| any | grew)))
}

/// Measures each subspace's error at some points from its residuals, and where that is too great,
/// adds the correction. The first subspace is the response's. No error is too great once
/// nothing is left to add.
pub fn correct(
    all: &mut [Subspace],
    variance: &Variance,
    centre: &[f64],
    checks: &[Check],
) -> Result<Vec<Excess>> {
    let (mut wanted, mut solutions) = (Vec::new(), Vec::new());
    for (place, check) in checks.iter().enumerate() {
        for (owner, subspace) in
            all.iter().enumerate().filter(|&(k, _)| k == 0 || k + check.probes >= all.len())
        {
            let matrix = subspace.at(&check.point);
            let Some((coordinates, _)) = subspace.solve(&matrix) else { continue };
            // Residuals are measured by the centre's V, which may be greater by this much.
            let least = subspace.relative(&matrix).symmetric_eigenvalues().min();
            let sizes = (coordinates.tr_mul(&matrix) * &coordinates).diagonal();
            let share = if owner == 0 { 1.0 } else { LOG_SHARE };
            for (j, solution) in subspace.expand(&coordinates).into_iter().enumerate() {
                let of_deviance = check.absolute / (share * variance.freedom());
                let allowed = least * sizes[j] * if j == 0 { of_deviance } else { check.relative };
                wanted.push((place, owner, j == 0, allowed));
                solutions.push(solution);
            }
        }
    }
    let mut sides = Vec::new();
    for (wanted, solutions) in
        wanted.chunks(variance.width()).zip(solutions.chunks(variance.width()))
    {
        let covariances = Vec::from_iter(wanted.iter().map(|w| &checks[w.0].covariances[..]));
        let images = variance.times_at(&covariances, solutions)?;
        for (&(_, owner, has_side, allowed), mut residual) in wanted.iter().zip(images) {
            add_scaled(&mut residual, -f64::from(has_side), &all[owner].side);
            if all[owner].of_contrasts {
                variance.remove_fixed(&mut residual);
            }
            sides.push((owner, residual, Some(allowed.max(f64::MIN_POSITIVE))));
        }
    }
    drop(solutions);
    let (found, has_grown) = add_solutions(all, variance, sides, CORRECTION)?;
    let (mut excesses, most) =
        (vec![Excess::default(); checks.len()], if has_grown { f64::MAX } else { 1.0 });
    for ((place, owner, ..), excess) in wanted.into_iter().zip(found) {
        let Excess { response, probes } = &mut excesses[place];
        let greatest = if owner == 0 { response } else { probes };
        *greatest = greatest.max(excess.min(most));
    }
    Subspace::complete(all, variance, centre)?;
    Ok(excesses)
}

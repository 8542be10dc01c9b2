//! What a fit must learn before its first step: each parameter's scale, and the level of noise.

use super::fit::Fit;
use super::gauss_newton::{self, guess_scales};
use super::geometry::Geometry;
use super::goal::Stop;
use super::noise::measure_noise;
use super::stencil::{Line, Probe, ROOM_SHARE};
use crate::linear::{along_axis, Matrix, Vector, HUGE};
use crate::precision::Precision;
use crate::problem::Problem;
use crate::thresholds::MOST_ROUNDS;
use proflik_model::{Error, Result};
use std::rc::Weak;

/// The first trial step, as a share of a parameter's size.
const FIRST_TRIAL: f64 = 0.02;

/// A trial step should bend the log-likelihood by the middle value, and will do within the others.
const BENDS: [f64; 3] = [1e-3, 0.03, 10.0];

/// A slope counts for this share of a bend, so that a straight line has a scale too.
const SLOPE_WEIGHT: f64 = 1e-3;

/// The bends are scaled up once they are less than this share of the log-likelihood.
const LEAST_RELATIVE_BEND: f64 = 1e-7;

/// A width is never more than this many trial steps, and a step that shows nothing grows as much.
const LONGEST_LEAP: f64 = 100.0;

/// The first radius is at least this many widths, unless the parameter is smaller; it is never less
/// than the second number.
const FIRST_RADIUS: (f64, f64) = (3.0, 0.03);

/// A supplied gradient may differ from differences by this share.
const GRADIENT_TOLERANCE: f64 = 0.02;

/// The free fit that sets out from `x`. `noise` is measured unless it is given.
pub fn begin(problem: &mut Problem, x: Vector, noise: Option<f64>) -> Result<Fit> {
    let (loglik, size) = (problem.loglik(&x)?, x.len());
    if !loglik.is_finite() {
        return Err(Error::NonFiniteStart);
    }
    let geometry = Geometry {
        curvature: Matrix::identity(size, size),
        radius: Vector::zeros(size),
        pivots: None,
        carried: 0.0,
    };
    let mut fit = Fit {
        x,
        loglik,
        score: Vector::zeros(size),
        has_exact_score: false,
        geometry,
        jacobian: Weak::new(),
        levels: Vec::new(),
        measured_at: None,
        noise: noise.unwrap_or(0.0),
        gain: 0.0,
        stop: Stop::Unfinished,
        warm_start: None,
        on_ridge: false,
    };
    guess_scales(&mut fit);
    let (information, score) = match gauss_newton::measure(problem, &mut fit)? {
        Some(expanded) => (Some(expanded.information), Some(expanded.score)),
        None => (problem.information(&fit.x)?, problem.score(&fit.x)?),
    };
    for i in 0..size {
        let known = information.as_ref().zip(score.as_ref());
        let known = known.map(|(matrix, score)| {
            // A straight line has a scale too.
            let bend = if matrix[(i, i)] == 0.0 { score[i] } else { matrix[(i, i)].abs().sqrt() };
            (bend.abs().recip(), score[i])
        });
        let (width, slope) = known
            .filter(|k| k.0 < HUGE)
            .map_or_else(|| probe_width(problem, &fit, i, noise.is_none()), Ok)?;
        fit.score[i] = slope;
        let width = width.max(HUGE.recip()).min(HUGE);
        fit.geometry.curvature[(i, i)] = width.powi(-2);
        // The size of a starting value is the user's hint at how far it is safe to move.
        let hint = if fit.x[i] == 0.0 { f64::INFINITY } else { fit.x[i].abs() };
        let newton = width * (slope * width).abs().max(FIRST_RADIUS.0);
        fit.geometry.radius[i] = newton.min(hint.max(FIRST_RADIUS.1 * width));
    }
    fit.measured_at =
        (score.is_none() && fit.score.iter().all(|slope| slope.is_normal())).then(|| fit.x.clone());
    if noise.is_none() && (information.is_none() || problem.has_observations()) {
        fit.noise = measure_noise(problem, &fit)?;
        if let Some(score) = score.filter(|_| information.is_none()) {
            check_score(problem, &fit, &score)?;
        }
    }
    Ok(fit)
}

/// The same, unless the model is undefined at `x`.
pub fn try_begin(problem: &mut Problem, x: Vector, noise: f64) -> Result<Option<Fit>> {
    match begin(problem, x, Some(noise)) {
        Err(Error::NonFiniteStart) => Ok(None),
        fit => fit.map(Some),
    }
}

fn along(problem: &mut Problem, fit: &Fit, index: usize, length: f64) -> Result<Option<Line>> {
    Probe::of_loglik(problem, fit).line(&along_axis(fit.x.len(), index, length), index)
}

/// A parameter's width and slope, from a step long enough to stand clear of any noise.
/// Only the user's start `may_be_tiny`, and lie many decades nearer to an edge than to any slope.
fn probe_width(
    problem: &mut Problem,
    fit: &Fit,
    index: usize,
    may_be_tiny: bool,
) -> Result<(f64, f64)> {
    let (x, domain) = (fit.x[index], problem.domain());
    let longest = ROOM_SHARE * domain.room_toward(&fit.x, index, domain.inward(&fit.x, index));
    let guess = if x == 0.0 { 1.0 } else { x.abs() }.min(longest);
    let [least, wanted, most] =
        BENDS.map(|bend| bend * (LEAST_RELATIVE_BEND * fit.loglik.abs()).max(1.0));
    let (mut length, mut found) = (FIRST_TRIAL * guess, (guess, 0.0));
    let (mut may_grow, mut seen) = (true, 0.0);
    for _ in 0..MOST_ROUNDS {
        let Some(mut line) = along(problem, fit, index, length)? else { break };
        // What looks like an edge on one side may be a steep slope, which a shorter step would show.
        if !line.is_central && length < problem.domain().room(&fit.x, index) {
            may_grow &= may_be_tiny;
            let shorter =
                Probe::of_loglik(problem, fit).central_line(&(&line.step / 10.0), index)?;
            if let Some(shorter) =
                shorter.filter(|shorter| shorter.bend[0].abs() > line.bend[0].abs())
            {
                (line, may_grow, length) = (shorter.clone(), false, shorter.step[index].abs());
            }
        }
        let (taken, bend) =
            (line.step[index].abs(), line.bend[0].abs().max(SLOPE_WEIGHT * line.slope[0].abs()));
        let visible = bend > LONGEST_LEAP * Precision::new(fit.loglik, 0.0).margin();
        // A longer step that shows no more is out on a plateau, and says nothing of the width.
        if may_grow && bend < 2.0 * seen {
            return Ok((found.0.min(taken), found.1));
        }
        if visible {
            found =
                (taken * bend.sqrt().recip().min(LONGEST_LEAP), line.slope[0] / line.step[index]);
            seen = if bend > 3.0 * fit.precision().margin() { bend } else { 0.0 };
        }
        // On a curved edge only a tiny step can be taken, and the start is no guide either.
        let was_cut = taken < length / 2.0;
        if was_cut && bend < LONGEST_LEAP.powi(-2) {
            let width = if visible { taken / bend.sqrt() } else { guess.max(longest.min(1.0)) };
            return Ok((width.max(found.0), found.1));
        }
        let factor = (wanted / bend).sqrt();
        if bend > most {
            (may_grow, length) = (false, taken * factor.max(BENDS[0]));
        } else if bend < least && may_grow && !was_cut && length < longest {
            // A start that is zero but for rounding gives no hint of the scale, hence the root.
            let leap = (LONGEST_LEAP * taken).max(taken.sqrt() / LONGEST_LEAP.powi(2));
            length =
                if visible { taken * factor.min(LONGEST_LEAP.sqrt()) } else { leap }.min(longest);
        } else {
            break;
        }
    }
    Ok(found)
}

/// A wrong gradient would steer every fit to a wrong place.
fn check_score(problem: &mut Problem, fit: &Fit, score: &Vector) -> Result<()> {
    for i in 0..score.len() {
        let length = fit.geometry.width(i) * fit.precision().central_step();
        let Some(line) = along(problem, fit, i, length)? else { continue };
        let (claimed, seen) = (score[i] * line.step[i], line.slope[0]);
        let slack =
            GRADIENT_TOLERANCE * seen.abs() + line.bend[0].abs() + 10.0 * fit.precision().margin();
        if (claimed - seen).abs() > slack {
            let position = problem.positions(|j| j == i)[0] + 1;
            let message = format!(
                "Element {position} of the gradient is {:.6e} at the start, but the log-likelihood's \
                 slope there is {:.6e}.",
                score[i],
                seen / line.step[i]
            );
            return Err(Error::refused("gradient", message));
        }
    }
    Ok(())
}

//! Looks for optima at infinity that no slope leads to.
//!
//! Where one parameter saturates, as the intercept of a logistic curve does, the others lose their
//! effect until they are as large. What they then do, such as make the curve a step, is unseen.

use super::cone::has_run_out;
use crate::linear::{along_axis, Vector};
use crate::precision::Accuracy;
use crate::problem::Problem;
use crate::sqp::{begin, fit_others, Fit, Goal};
use crate::thresholds::{FAINT_LOSS, HOPELESS_LOSS, LEVEL, MOST_TRIES};
use proflik_model::Result;
use std::f64::consts::PI;

/// A parameter is far out at this many times its size and its standard error together.
pub const FAR_OUT: f64 = 100.0;

/// A step that must fall between two close observations is sought this many times further out.
const STEEPEST: f64 = 1e4;

/// The angle at which a plateau ends is located to this share of a half turn.
const FINEST_TURN: f64 = 1e-3;

/// Starts for free fits: points on a plateau at which a second large parameter gains something.
pub fn leads_at_infinity(problem: &mut Problem, top: &Fit) -> Result<Vec<Vector>> {
    let centre = top.warm_start().x();
    let scales = centre.abs() + top.warm_start().geometry().marginal_widths();
    let axes = (0..centre.len()).flat_map(|i| [(i, -1.0), (i, 1.0)]);
    let is_open =
        |&(i, side): &(usize, f64)| problem.domain().room_toward(centre, i, side).is_infinite();
    let (open, mut leads) = (Vec::from_iter(axes.filter(is_open)), Vec::new());
    for &(first, side) in &open {
        let outward = along_axis(centre.len(), first, side * FAR_OUT * scales[first]);
        let level = problem.loglik(&(centre + &outward))?;
        if level < top.loglik() - HOPELESS_LOSS
            || (problem.loglik(&(centre + &outward * 2.0))? - level).abs() > LEVEL
        {
            continue;
        }
        for &(second, side) in open.iter().filter(|axis| axis.0 != first) {
            let aside = along_axis(centre.len(), second, side * FAR_OUT * scales[second]);
            let mut best = (level, None);
            for radius in [1.0, STEEPEST] {
                // Turns from the one toward the other, as far as the log-likelihood does not fall.
                let (mut highest, mut angle, mut turn) = (level, 0.0, PI / 2.0);
                while turn > FINEST_TURN * PI / radius {
                    let (sine, cosine) = (angle + turn).sin_cos();
                    let x = centre + (&outward * cosine + &aside * sine) * radius;
                    let x = problem.domain().clamp(x);
                    let loglik = problem.loglik(&x)?;
                    angle += if loglik > highest - LEVEL { turn } else { 0.0 };
                    best = if loglik > best.0 + LEVEL { (loglik, Some(x)) } else { best };
                    (highest, turn) = (highest.max(loglik), turn / 2.0);
                }
            }
            let Some(mut x) = best.1 else { continue };
            // A step that is steeper than it need be costs the fits their digits.
            for _ in 0..MOST_TRIES {
                let nearer = centre.lerp(&x, 0.1);
                let is_far = (&nearer - centre).component_div(&scales).amax() > FAR_OUT / 2.0;
                if !is_far || problem.loglik(&nearer)? < best.0 - FAINT_LOSS {
                    break;
                }
                x = nearer;
            }
            leads.push((best.0, x));
        }
    }
    leads.sort_by(|a, b| b.0.total_cmp(&a.0));
    Ok(leads.into_iter().map(|lead| lead.1).collect())
}

/// A lead with the other parameters fitted first. While they still gain, a free step could lose the
/// lead's own small gain unnoticed.
pub fn settle_lead(problem: &mut Problem, x: Vector, top: &Fit) -> Result<Vector> {
    let widths = top.warm_start().geometry().marginal_widths();
    let far = Vec::from_iter((0..x.len()).filter(|&i| has_run_out(problem, &x, i, widths[i])));
    let fit = begin(problem, x, Some(top.noise()))?;
    Ok(fit_others(problem, fit, &far, Goal::plain(Accuracy::Rough, top.loglik()))?.x)
}

//! Where a logistic curve has become a step, only the ratio of its parameters matters, and the
//! plateau is a cone. Tangents glance from wall to wall of it, but a multiple stays inside.

use crate::linear::{along_axis, Vector};
use crate::precision::Precision;
use crate::problem::Problem;
use crate::sqp::{begin, Fit, Point};
use crate::thresholds::{FAINT_LOSS, MOST_TRIES};
use proflik_model::Result;

/// A parameter has run out if it is this many times its width at the maximum, and its start.
const RUN_OUT: f64 = 5.0;

/// The factor by which all such parameters grow together.
const GROWTH: f64 = 10.0;

/// Each halves the e-folds within which the cone's slopes begin.
const BISECTIONS: usize = 8;

/// Whether a parameter lies far beyond its start and a `width`, with no bound ahead.
pub fn has_run_out(problem: &Problem, x: &Vector, index: usize, width: f64) -> bool {
    x[index].abs() > RUN_OUT * width.max(problem.start()[index].abs())
        && problem.domain().room_toward(x, index, x[index]).is_infinite()
}

/// A parameter that has lost its effect on its way to infinity may as well have the other sign.
pub fn other_signs(problem: &Problem, x: &Vector) -> Vec<Vector> {
    let far = (0..x.len()).filter(|&i| has_run_out(problem, x, i, 0.0));
    let flipped = far.map(|i| x - along_axis(x.len(), i, 2.0 * x[i]));
    flipped.filter(|x| problem.domain().in_box(x)).collect()
}

/// The parameters without bounds that the data do not hold within their size. A cone's apex has
/// them at zero.
pub fn loose_parameters(problem: &Problem, fit: &Fit) -> Vec<usize> {
    let (x, variances) = (fit.x(), fit.geometry().covariance().diagonal());
    let is_loose = |&i: &usize| {
        variances[i].sqrt() > x[i].abs() / 2.0 && problem.domain().room(x, i).is_infinite()
    };
    (0..x.len()).filter(is_loose).collect()
}

/// The step that takes a parameter to a value, and scales with it the others that have run out.
pub fn step_on_cone(problem: &Problem, x: &Vector, index: usize, value: f64) -> Option<Vector> {
    let is_out = |i: usize| problem.may_level_off() && has_run_out(problem, x, i, 1.0);
    let step =
        Vector::from_fn(x.len(), |i, _| x[i] * f64::from(is_out(i)) * (value / x[index] - 1.0));
    (is_out(index) && (0..x.len()).any(|i| i != index && is_out(i))).then_some(step)
}

/// The point further out on the cone, if `from` lies on one. `widths` are those at the maximum.
pub fn along_cone(problem: &mut Problem, from: &Point, widths: &Vector) -> Result<Option<Point>> {
    let mut far =
        Vec::from_iter((0..widths.len()).filter(|&i| has_run_out(problem, &from.x, i, widths[i])));
    far.sort_by(|&a, &b| (from.x[b] / widths[b]).abs().total_cmp(&(from.x[a] / widths[a]).abs()));
    let gap = Precision::new(from.loglik, 0.0).branch_gap();
    // The nearest of them may be an ordinary parameter, whose optimum is far from its start.
    for count in (2..=far.len()).rev().take(MOST_TRIES) {
        let mut pivots = Vector::repeat(widths.len(), f64::NAN);
        far[..count].iter().for_each(|&i| pivots[i] = 0.0);
        let further = scaled(problem, &from.x, pivots, GROWTH)?;
        if further.loglik > from.loglik - gap {
            return Ok(Some(further));
        }
    }
    Ok(None)
}

/// The point of a cone at which its slopes can be seen, at most `depth` lower, or else `from`
/// itself.
pub fn toward_apex(
    problem: &mut Problem,
    from: Point,
    widths: &Vector,
    depth: f64,
) -> Result<Point> {
    let Some(pivots) = along_cone(problem, &from, widths)?.and_then(|point| point.pivots) else {
        return Ok(from);
    };
    let (least, mut folds) =
        (from.loglik - FAINT_LOSS.min(depth), from.x.component_div(widths).amax().ln());
    let mut point = from;
    for _ in 0..BISECTIONS {
        folds /= 2.0;
        let nearer = scaled(problem, &point.x, pivots.clone(), (-folds).exp())?;
        point = if nearer.loglik > least { nearer } else { point };
    }
    Ok(point)
}

/// A free fit with that point as its warm start, if it lies on a cone.
pub fn with_apex(problem: &mut Problem, fit: Fit, widths: &Vector) -> Result<Fit> {
    let apex = toward_apex(problem, fit.warm_start().point(), widths, f64::INFINITY)?.x;
    if apex == fit.warm_start().x {
        return Ok(fit);
    }
    let start = Fit { score: apex.map(|_| 0.0), ..begin(problem, apex, Some(fit.noise))? };
    Ok(Fit { warm_start: Some(start.into()), ..fit })
}

fn scaled(problem: &mut Problem, x: &Vector, pivots: Vector, factor: f64) -> Result<Point> {
    let x = x.zip_map(&pivots, |x, pivot| if pivot == 0.0 { factor * x } else { x });
    let x = problem.domain().clamp(x);
    Ok(Point { loglik: problem.loglik(&x)?, x, pivots: Some(pivots) })
}

//! Searches without derivatives, for kinks, the edges of undefined regions and flat quantities.

mod edge;
mod simplex;

use super::fit::{Fit, Level, Point};
use super::retraction::Target;
use super::stencil::Probe;
use crate::linear::{along_axis, complete_basis, random_normal, Matrix, Vector};
use crate::precision::Accuracy;
use crate::problem::{is_penalty, Failure, Problem};
use crate::thresholds::EXACT_SHARE;
use edge::{maximise_within, EDGE_DISTANCE};
use proflik_model::{Random, Result};
use simplex::Tolerance;
use std::ops::Range;

/// Differences over this many widths average the faces of a kink, so one direction crosses them all.
const LONG_DIFFERENCE: f64 = 0.01;

/// Over one width, the log-likelihood should change by an amount in this range.
const WIDTH_CHANGE: Range<f64> = 0.05..3.0;

/// A search for any advance at all may leave this share of it behind.
const ADVANCE_SHARE: f64 = 0.03;

/// Coordinates on the fit's level sets, in units of the widths.
struct Chart {
    origin: Vector,
    axes: Matrix,
    /// Each level, and the direction in which to return to it.
    levels: Vec<(Target, Vector)>,
}

impl Chart {
    fn new(problem: &mut Problem, fit: &Fit, origin: &Vector, widths: &Vector) -> Result<Self> {
        let size = origin.len();
        let mut quantities = Vec::new();
        for level in &fit.levels {
            quantities.push(Some((level.subject, problem.quantity(level.subject, origin)?)));
        }
        let mut probe = Probe { problem, centre: origin, pivots: None, loglik: None, quantities };
        let mut normals = vec![Vector::zeros(size); fit.levels.len()];
        for i in 0..size {
            if let Some(line) = probe.line(&along_axis(size, i, LONG_DIFFERENCE * widths[i]), i)? {
                for (k, normal) in normals.iter_mut().enumerate() {
                    normal[i] = line.slope[1 + k] * widths[i] / line.step[i];
                }
            }
        }
        let (basis, rank) = complete_basis(&normals, size);
        let levels = fit.levels.iter().enumerate().map(|(k, level)| {
            // Each direction leaves the earlier quantities as they are.
            let across =
                basis.column(k.min(size - 1)) / normals[k].dot(&basis.column(k.min(size - 1)));
            let level = Level { normal: normals[k].component_div(widths), ..level.clone() };
            (Target::new(&level, normals[k].norm(), origin), across.component_mul(widths))
        });
        let axes = Matrix::from_diagonal(widths) * basis.columns(rank, size - rank);
        Ok(Self { origin: origin.clone(), axes, levels: levels.collect() })
    }

    fn point(&self, problem: &mut Problem, position: &Vector) -> Result<Option<Point>> {
        let mut x = problem.domain().clamp(&self.origin + &self.axes * position);
        for (target, across) in self.levels.iter().cycle().take(self.levels.len().pow(3)) {
            let miss = target.miss(problem, &x)?;
            if miss != 0.0 {
                let Some(found) = target.solve_along(problem, &x, across, miss)? else {
                    return Ok(None);
                };
                x = found;
            }
        }
        Ok(Some(Point { loglik: problem.loglik(&x)?, x, pivots: None }))
    }
}

/// The distance along each parameter over which the log-likelihood changes by about a half.
/// Curvature measured at a kink or an edge says nothing of this.
pub fn measure_widths(problem: &mut Problem, fit: &Fit, guesses: &Vector) -> Result<Vector> {
    let (mut widths, flat) = (guesses.clone(), fit.precision().tolerance(Accuracy::Exact));
    for i in 0..widths.len() {
        let mut length = guesses[i];
        for _ in 0..8 {
            let mut change = f64::INFINITY;
            for side in [1.0, -1.0] {
                let x = &fit.x + along_axis(widths.len(), i, side * length);
                if problem.domain().in_box(&x) {
                    change = change.min((problem.loglik(&x)? - fit.loglik).abs());
                }
            }
            if change > flat && change.is_finite() {
                widths[i] = length;
            }
            if WIDTH_CHANGE.contains(&change) || change <= flat {
                break;
            }
            length *= (0.5 / change).sqrt().clamp(0.1, 4.0);
        }
    }
    Ok(widths)
}

/// The best point that a simplex search finds on the fit's levels, and whether it settled there.
pub fn maximise_loglik(
    problem: &mut Problem,
    fit: &Fit,
    widths: &Vector,
    confirm: bool,
) -> Result<(Point, bool)> {
    let chart = Chart::new(problem, fit, &fit.x, widths)?;
    let loglik = |position: &Vector| {
        let point = chart.point(problem, position)?.filter(|p| !is_penalty(fit.loglik, p.loglik));
        Ok(point.map_or(f64::NEG_INFINITY, |point| point.loglik))
    };
    let amount = fit.precision().tolerance(if confirm { Accuracy::Exact } else { Accuracy::Curve });
    let tolerance = Tolerance { amount, share: 0.0, confirm };
    let found = maximise_within(loglik, chart.axes.ncols(), fit.loglik, tolerance)?;
    let point = if found.value > fit.loglik { chart.point(problem, &found.point)? } else { None };
    Ok((point.unwrap_or_else(|| fit.point()), found.settled))
}

/// A point near `x` on the fit's levels whose log-likelihood is at least `floor`.
pub fn find_defined(
    problem: &mut Problem,
    fit: &Fit,
    x: &Vector,
    widths: &Vector,
    floor: f64,
) -> Result<Option<Point>> {
    /// The distances tried grow by this factor, from an edge's own to a few widths.
    const GROWTH: f64 = 1.2;
    let (chart, mut random) = (Chart::new(problem, fit, x, widths)?, Random::new(0));
    let distances = std::iter::successors(Some(EDGE_DISTANCE), |distance| Some(distance * GROWTH));
    for distance in distances.take_while(|&distance| distance < 5.0 && !chart.axes.is_empty()) {
        let position = random_normal(chart.axes.ncols(), &mut random) * distance;
        if let Some(point) = chart.point(problem, &position)?.filter(|p| p.loglik >= floor) {
            return Ok(Some(point));
        }
    }
    Ok(None)
}

/// Why the log-likelihood fails just beside a point, if it does.
pub fn failure_beside(
    problem: &mut Problem,
    point: &Point,
    widths: &Vector,
) -> Result<Option<Failure>> {
    let mut worst = None;
    for (i, side) in (0..widths.len()).flat_map(|i| [(i, -1.0), (i, 1.0)]) {
        let x = &point.x + along_axis(widths.len(), i, side * EDGE_DISTANCE * widths[i]);
        if problem.domain().in_box(&x) && problem.domain().meets_constraints(&x) {
            worst = worst.max(problem.failure(&x, point.loglik)?);
        }
    }
    Ok(worst)
}

/// What a search for a more extreme value of the quantity may do.
pub struct Advance<'w> {
    pub widths: &'w Vector,
    /// -1 for lower values, 1 for higher.
    pub side: f64,
    /// The least log-likelihood allowed.
    pub floor: f64,
    /// The greatest advance allowed, which keeps the search on this side of a jump.
    pub longest: f64,
}

/// The point with the most extreme value of the fit's quantity, and whether the search settled.
pub fn advance_quantity(
    problem: &mut Problem,
    fit: &Fit,
    from: &Point,
    limits: &Advance,
) -> Result<(Point, bool)> {
    let level = &fit.levels[fit.levels.len() - 1];
    let place = |problem: &Problem, position: &Vector| {
        problem.domain().clamp(&from.x + position.component_mul(limits.widths))
    };
    let start = limits.side * problem.quantity(level.subject, &from.x)?;
    let progress = |position: &Vector| {
        let x = place(problem, position);
        let value = limits.side * problem.quantity(level.subject, &x)?;
        // A point that is no advance cannot be the answer, so its likelihood does not matter.
        let allowed = value <= start
            || (value - start <= limits.longest && problem.loglik(&x)? >= limits.floor);
        Ok(if allowed { value.min(f64::MAX) } else { f64::NEG_INFINITY })
    };
    let amount =
        EXACT_SHARE * level.spread.min(fit.quantity_width()) + 4.0 * f64::EPSILON * start.abs();
    let tolerance = Tolerance { amount, share: ADVANCE_SHARE, confirm: true };
    let found = maximise_within(progress, from.x.len(), start, tolerance)?;
    if found.value <= start {
        return Ok((from.clone(), found.settled));
    }
    let x = place(problem, &found.point);
    Ok((Point { loglik: problem.loglik(&x)?, x, pivots: None }, found.settled))
}

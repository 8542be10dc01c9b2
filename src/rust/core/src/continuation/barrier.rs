//! Where derivatives lead no further: a search without them finds a way on, or shows that there is
//! none.

use super::path::{Path, ValuedPoint};
use super::predictor::Stride;
use super::ray::{Obstacle, Ray, Reach};
use crate::linear::Vector;
use crate::problem::Failure;
use crate::sqp::direct::{advance_quantity, failure_beside, Advance};
use crate::sqp::{Course, Fit, Stop};
use crate::thresholds::{CLOSED, LEVEL, MOST_ROUNDS, VISIBLE};
use proflik_model::Result;

/// An obstacle that lies further on than this share was only near by the widths of a plateau.
const FAR_OBSTACLE: f64 = 0.3;

/// An advance of more than this, beyond any target, has found a pole.
const POLE_ADVANCE: f64 = 1e8;

/// Why the quantity can go no further.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    /// It is infinite at a point inside the region.
    Pole,
    /// It jumps, or is undefined beyond.
    Jump,
    /// Bounds or linear constraints hold it.
    Bounds,
    /// It has a local extreme.
    Extreme,
    /// The log-likelihood fails beyond.
    Edge(Failure),
    /// The search gave up.
    Unknown,
}

#[derive(Clone)]
pub struct Barrier {
    pub cause: Cause,
    pub x: Vector,
    pub value: f64,
    /// A step that leads on to the other side of a pole or a jump.
    pub across: Option<Vector>,
}

impl Barrier {
    pub fn at(cause: Cause, x: Vector, value: f64) -> Self {
        Self { cause, x, value, across: None }
    }

    pub fn crossed_from(self, from: &Vector) -> Self {
        Self { across: Some(&self.x - from), ..self }
    }
}

/// How far the predictor got.
pub struct Stall {
    /// `None` if it was the likelihood that cut its steps to nothing.
    pub obstacle: Option<Obstacle>,
    pub x: Vector,
}

/// A site further on, or else the barrier. On the way to a target, a site may be as low as `floor`.
pub fn search_directly(
    path: &mut Path,
    from: &Fit,
    stride: &Stride,
    stall: &Stall,
    floor: f64,
) -> Result<std::result::Result<ValuedPoint, Barrier>> {
    let (side, spread) = (stride.change.signum(), path.scales().spread(from.value()));
    let floor =
        if stride.target.is_some() { floor } else { path.reference().threshold(from.value()) };
    let mut site = ValuedPoint { point: from.point(), value: from.value() };
    if stall.x != *from.x() {
        let value = path.quantity(&stall.x)?;
        site = Some(path.site(stall.x.clone(), value)?)
            .filter(|site| site.point.loglik >= floor)
            .unwrap_or(site);
    }
    if side * (site.value - from.value()) > FAR_OBSTACLE * spread {
        return Ok(Ok(site));
    }
    // A ratio of sums has no turning points, so the limits alone decide.
    let free_change = from
        .normal()
        .dot(&from.tangent(path.domain(), side * from.quantity_width(), f64::INFINITY).step);
    let mut settled =
        path.has_closed_form() && side * free_change <= CLOSED * from.quantity_width();
    let widths = path.scales().widths_at(from.x());
    let longest = match stall.obstacle {
        Some(Obstacle::Jump(size)) if size > 0.0 => size / 2.0,
        _ => f64::INFINITY,
    };
    let first = site.value;
    for _ in 0..if settled { 0 } else { MOST_ROUNDS } {
        let limits = Advance { widths: &widths, side, floor, longest };
        let (point, finished) = advance_quantity(path.problem(), from, &site.point, &limits)?;
        let value = path.quantity(&point.x)?;
        let advance = side * (value - site.value);
        let passed = stride.target.filter(|target| side * (value - target) >= 0.0);
        let wanted = passed.unwrap_or(site.value);
        site = ValuedPoint { point, value };
        if passed.is_some() && value.is_finite() {
            site = short_of_target(path, from, stride, site, floor)?;
        }
        let moved = side * (value - first) > CLOSED * spread.min(value.abs());
        let leap = side * (site.value - wanted) / spread.max(path.scales().spread(wanted));
        if value.is_infinite() || leap > POLE_ADVANCE {
            return Ok(Err(
                Barrier::at(Cause::Pole, site.point.x, side * f64::INFINITY).crossed_from(from.x())
            ));
        } else if passed.is_some()
            || side * (value - first) > VISIBLE * spread
            || (moved && site.point.loglik < floor + LEVEL)
        {
            return Ok(Ok(site));
        } else if advance <= CLOSED * spread {
            settled = finished;
            break;
        }
    }
    let mut x = path.scales().settled(path.domain(), from, &site.point.x);
    if x != site.point.x
        && path.problem().loglik(&x)? < floor
        && path.problem().failure(&x, floor)?.is_none()
    {
        x = site.point.x.clone();
    }
    let limit = Some(path.quantity(&x)?).filter(|limit| side * (limit - site.value) >= 0.0);
    let at_edge =
        stall.obstacle.is_none() || from.stop() == Stop::DerivativeFree || site.point.x != stall.x;
    let failure =
        if at_edge { failure_beside(path.problem(), &site.point, &widths)? } else { None };
    let cause = match (stall.obstacle, failure) {
        _ if !settled => Cause::Unknown,
        _ if limit.is_some_and(f64::is_infinite) => Cause::Pole,
        (Some(Obstacle::Jump(_)), _) => Cause::Jump,
        (_, Some(failure)) if x == site.point.x => Cause::Edge(failure),
        (None, _) if x == site.point.x => Cause::Unknown,
        _ if path.domain().is_on_boundary(&x) => Cause::Bounds,
        _ => Cause::Extreme,
    };
    let mut barrier = Barrier::at(cause, x, limit.unwrap_or(site.value));
    if cause == Cause::Jump {
        let step = &stall.x - from.x();
        barrier.across = Some(&step / from.geometry().extent(&step));
    }
    Ok(Err(barrier))
}

/// The point on the way to a site at which the quantity meets its target, unless the chord has
/// left a curved valley there.
fn short_of_target(
    path: &mut Path,
    from: &Fit,
    stride: &Stride,
    site: ValuedPoint,
    floor: f64,
) -> Result<ValuedPoint> {
    let side = stride.change.signum();
    if stride.target.is_some_and(|target| side * (site.value - target) > 0.0) {
        let course = Course::straight(from.x(), &site.point.x - from.x());
        let chord = Ray { from, course, side, target: stride.target, arrives: false };
        if let Reach::Point(x, value, _) = chord.reach(path, 1.0)? {
            return Ok(Some(path.site(x, value)?)
                .filter(|nearer| nearer.point.loglik >= floor)
                .unwrap_or(site));
        }
    }
    Ok(site)
}

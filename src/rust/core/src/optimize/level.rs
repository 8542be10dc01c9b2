//! Brings a point back onto a level set of the quantity, without calling the likelihood.

use super::linear::{factor, gather, scatter, Vector};
use super::scalar::root;
use super::state::State;
use super::surface::Surface;
use proflik_model::Result;

/// The point near `x` where the quantity equals `q`, along the direction that costs the least
/// likelihood by the state's model. Parameters on a bound stay there if the others can do the work.
///
/// `spread` is a change in the quantity that counts as large at `q`.
pub fn retract(
    surface: &mut Surface,
    state: &State,
    x: Vector,
    q: f64,
    spread: f64,
) -> Result<Option<Vector>> {
    let miss = surface.quantity(&x)? - q;
    let level = Level::new(q, state.quantity_width().min(spread), &state.normal, &x);
    if level.holds(miss) {
        return Ok(Some(x));
    }
    let size = x.len();
    let open: Vec<usize> = (0..size).filter(|&i| surface.room(&x, i) > 0.0).collect();
    let normal = &state.normal / state.normal.amax();
    let cheapest =
        scatter(factor(&state.curvature, &open).solve(&gather(&normal, &open)), &open, size);
    let steepest = Vector::from_fn(size, |i, _| normal[i] * state.width(i).powi(2));
    for direction in [cheapest, steepest] {
        let direction = &direction / state.normal.dot(&direction);
        if let Some(found) = along(surface, &x, &direction, miss, level)? {
            return Ok(Some(found));
        }
    }
    Ok(None)
}

/// A value of the quantity, and how closely it can and must be met.
#[derive(Clone, Copy)]
pub struct Level {
    pub q: f64,
    scale: f64,
    /// The quantity's change when the parameters are rounded.
    rounding: f64,
}

impl Level {
    pub fn new(q: f64, scale: f64, normal: &Vector, x: &Vector) -> Self {
        let rounding = f64::EPSILON * (q.abs() + normal.abs().dot(&x.abs()));
        Self { q, scale, rounding: rounding.min(1e-7 * scale + f64::EPSILON * q.abs()) }
    }

    fn holds(&self, miss: f64) -> bool {
        miss.abs() <= 1e-11 * self.scale + 2.0 * self.rounding
    }
}

/// Solves for the level along a direction in which the quantity rises at a rate of about 1.
pub fn along(
    surface: &mut Surface,
    x: &Vector,
    direction: &Vector,
    miss: f64,
    level: Level,
) -> Result<Option<Vector>> {
    if !miss.is_finite() || !direction.iter().all(|v| v.is_finite()) {
        return Ok(None);
    }
    let miss_at = |surface: &mut Surface, t: f64| {
        surface.quantity(&surface.displace(x, direction, t)).map(|value| value - level.q)
    };
    let (mut best, mut beyond) = ((0.0, miss), None);
    let mut t = -miss;
    for _ in 0..16 {
        let there = miss_at(surface, t)?;
        if level.holds(there) {
            return Ok(Some(surface.displace(x, direction, t)));
        }
        if there * miss < 0.0 {
            beyond = Some(t);
        }
        if there.abs() < best.1.abs() {
            let secant = -there * (t - best.0) / (there - best.1);
            let longest = 4.0 * (t - best.0).abs();
            best = (t, there);
            t += secant.clamp(-longest, longest);
        } else if beyond.is_some() {
            break;
        } else {
            t = best.0 + 0.25 * (t - best.0);
        }
    }
    // The noise of a numerical solver may allow no better.
    let tolerable = 1e-6 * level.scale + 16.0 * level.rounding;
    if let Some(beyond) = beyond.filter(|_| best.1.abs() > tolerable) {
        if let Some(t) = root(|t| miss_at(surface, t), 0.0, beyond)? {
            best = (t, miss_at(surface, t)?);
        }
    }
    let slack = if beyond.is_some() { 10.0 } else { 1e-3 };
    Ok((best.1.abs() <= slack * tolerable).then(|| surface.displace(x, direction, best.0)))
}

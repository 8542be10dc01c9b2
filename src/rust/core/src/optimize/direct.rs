//! Searches without derivatives, for kinks, the edges of undefined regions and flat quantities.

use super::edge::maximise_within;
use super::level::{along, Level};
use super::linear::{complete_basis, random_normal, Matrix, Vector};
use super::simplex::Tolerance;
use super::state::State;
use super::stencil::{is_cliff, Probe};
use super::surface::{Site, Surface};
use proflik_model::{Random, Result};

/// Coordinates on the surface, or on one level set of the quantity, in units of `widths`.
struct Chart {
    origin: Vector,
    axes: Matrix,
    /// The level, and the direction in which to return to it.
    level: Option<(Level, Vector)>,
}

impl Chart {
    /// `level` is the quantity's value, and a change in it that counts as large.
    fn new(
        surface: &mut Surface,
        origin: &Vector,
        widths: &Vector,
        level: Option<(f64, f64)>,
    ) -> Result<Self> {
        let size = origin.len();
        let mut chart =
            Self { origin: origin.clone(), axes: Matrix::from_diagonal(widths), level: None };
        let Some((q, spread)) = level else { return Ok(chart) };
        // Long differences average the faces of a kink, so that one direction crosses them all.
        let here = surface.quantity(origin)?;
        let mut probe =
            Probe { surface, centre: origin, pivots: None, loglik: None, q: Some(here) };
        let mut normal = Vector::zeros(size);
        for i in 0..size {
            if let Some(line) = probe.line(&(chart.axes.column(i) * 0.01), i)? {
                normal[i] = line.slope[1] * widths[i] / line.step[i];
            }
        }
        let (basis, rank) = complete_basis(std::slice::from_ref(&normal), size);
        chart.axes *= basis.columns(rank, size - rank);
        let across = normal.component_mul(widths) / normal.norm_squared();
        chart.level = Some((
            Level::new(q, normal.norm().min(spread), &normal.component_div(widths), origin),
            across,
        ));
        Ok(chart)
    }

    fn site(&self, surface: &mut Surface, position: &Vector) -> Result<Option<Site>> {
        let x = surface.clamp(&self.origin + &self.axes * position);
        let Some((level, across)) = &self.level else { return surface.site(x, f64::NAN).map(Some) };
        let miss = surface.quantity(&x)? - level.q;
        let x = match miss == 0.0 {
            true => Some(x),
            false => along(surface, &x, across, miss, *level)?,
        };
        x.map(|x| surface.site(x, level.q)).transpose()
    }
}

/// The distance along each parameter over which the log-likelihood changes by about a half.
/// Curvature measured at a kink or an edge says nothing of this.
pub fn spans(surface: &mut Surface, state: &State, guesses: &Vector) -> Result<Vector> {
    let mut spans = guesses.clone();
    for i in 0..spans.len() {
        let mut length = guesses[i];
        for _ in 0..8 {
            let mut change = f64::INFINITY;
            for side in [1.0, -1.0] {
                let mut x = state.x.clone();
                x[i] += side * length;
                if surface.contains(&x) {
                    change = change.min((surface.loglik(&x)? - state.loglik).abs());
                }
            }
            if change > 1e-9 && change.is_finite() {
                spans[i] = length;
            }
            if (0.05..3.0).contains(&change) || change <= 1e-9 {
                break;
            }
            length *= (0.5 / change).sqrt().clamp(0.1, 4.0);
        }
    }
    Ok(spans)
}

/// The best point that a simplex search finds, and whether the search settled there.
pub fn search(
    surface: &mut Surface,
    state: &State,
    widths: &Vector,
    constrained: bool,
    verify: bool,
) -> Result<(Option<Site>, bool)> {
    let chart =
        Chart::new(surface, &state.x, widths, constrained.then_some((state.q, state.spread)))?;
    let loglik = |position: &Vector| {
        let site =
            chart.site(surface, position)?.filter(|site| !is_cliff(state.loglik, site.loglik));
        Ok(site.map_or(f64::NEG_INFINITY, |site| site.loglik))
    };
    let tolerance = Tolerance {
        amount: state.resolution().max(if verify { 1e-9 } else { 1e-7 }),
        share: 0.0,
        confirm: verify,
    };
    let found = maximise_within(loglik, chart.axes.ncols(), state.loglik, tolerance)?;
    let site = if found.value > state.loglik { chart.site(surface, &found.point)? } else { None };
    Ok((site, found.settled))
}

/// A point near `x` on the level `q` whose log-likelihood is at least `floor`.
pub fn find_finite(
    surface: &mut Surface,
    x: &Vector,
    widths: &Vector,
    (q, spread): (f64, f64),
    floor: f64,
) -> Result<Option<Site>> {
    let chart = Chart::new(surface, x, widths, Some((q, spread)))?;
    let size = chart.axes.ncols();
    if size == 0 {
        return Ok(None);
    }
    let mut random = Random::new(0);
    for attempt in 0..60 {
        let position = random_normal(size, &mut random) * 1e-4 * 1.2f64.powi(attempt);
        if let Some(site) = chart.site(surface, &position)?.filter(|site| site.loglik >= floor) {
            return Ok(Some(site));
        }
    }
    Ok(None)
}

/// The point with the most extreme quantity, toward `sign`, among those whose log-likelihood is at
/// least `floor`. Also tells whether the search settled.
pub fn push_quantity(
    surface: &mut Surface,
    state: &State,
    widths: &Vector,
    sign: f64,
    floor: f64,
) -> Result<(Site, bool)> {
    let place = |surface: &Surface, position: &Vector| {
        surface.clamp(&state.x + position.component_mul(widths))
    };
    let start = sign * surface.quantity(&state.x)?;
    let progress = |position: &Vector| {
        let x = place(surface, position);
        let value = sign * surface.quantity(&x)?;
        // A point that is no advance cannot be the answer, so its likelihood does not matter.
        let allowed = value <= start || (value > start && surface.loglik(&x)? >= floor);
        Ok(if allowed { value.min(f64::MAX) } else { f64::NEG_INFINITY })
    };
    let amount = 1e-11 * state.spread.min(state.quantity_width()) + f64::EPSILON * start.abs();
    // Any real advance will do: the walk goes on from there.
    let tolerance = Tolerance { amount, share: 0.03, confirm: true };
    let found = maximise_within(progress, state.x.len(), start, tolerance)?;
    if found.value <= start {
        return Ok((state.site(), found.settled));
    }
    let x = place(surface, &found.point);
    let q = surface.quantity(&x)?;
    Ok((surface.site(x, q)?, found.settled))
}

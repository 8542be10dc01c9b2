//! Forecasts from early growth and from low doses, whose best fit is often at infinity.
//!
//! Each curve is its forecast times a shape with two parameters, which range over a square that
//! includes the limits at infinity. At a given shape the forecasts in the region are an interval in
//! closed form, so the right answer comes from searches over that square.

use crate::draw::Draw;
use crate::problem::{Normal, Problem, Statement, CUTOFF};
use proflik_core::profile::Status::{Crossing, Infinite};
use proflik_model::Bounds;

const INF: f64 = f64::INFINITY;

/// The time of the forecast. The data are at the times 1 to 10.
const HORIZON: f64 = 15.0;

/// A Gompertz curve nears its limit as 1 / log(height). So an end at that limit, or within the share
/// that follows of it, needs a height that no double can hold.
pub const BEYOND_THE_DOUBLES: &str = "Gompertz, end beyond the doubles";
const NEAR_LIMIT: f64 = 0.99;

/// A forecast this large is held back only by the underflow of its shape's squares.
const UNDERFLOWING: f64 = 1e150;

const GRID: i32 = 120;

#[derive(Clone, Copy)]
enum Curve {
    Logistic,
    Gompertz,
    /// The Gompertz curves that are all but steps, which lie too near an edge of its square.
    SteepGompertz,
    /// Its "times" are the doses' logarithms to base 1.5.
    Hill,
}

impl Curve {
    /// In the parameters that users write: a height, a rate and a midpoint.
    fn at(self, p: &[f64], time: f64) -> f64 {
        match self {
            Self::Logistic => p[0] / (1.0 + (-p[1] * (time - p[2])).exp()),
            Self::Gompertz | Self::SteepGompertz => p[0] * (-(-p[1] * (time - p[2])).exp()).exp(),
            Self::Hill => p[0] / (1.0 + (p[2] / 1.5f64.powf(time)).powf(p[1])),
        }
    }

    /// The curve as a share of the forecast, at a point of the unit square.
    fn shape(self, [u, v]: [f64; 2], time: f64) -> f64 {
        let ahead = HORIZON - time;
        match self {
            Self::Logistic | Self::Hill => {
                let (rate, unused) = (3.0 * u, if v < 1.0 { (-30.0 * v * v).exp() } else { 0.0 });
                1.0 / (1.0 + unused * (rate * ahead).exp_m1())
            }
            Self::Gompertz => {
                let rate = (u / (1.2 - u)).powi(2).max(1e-300);
                let slope = (1.0 + rate) * v / (1.01 - v);
                (-slope * (-6.0 * rate).exp() * (rate * ahead).exp_m1() / rate).exp()
            }
            Self::SteepGompertz => {
                let p = [1.0, 50f64.powf(u), 1.0 + 10.0 * v];
                self.at(&p, time) / self.at(&p, HORIZON)
            }
        }
    }

    /// The greatest value over all of the curve's shapes.
    fn highest(self, function: impl Fn(Self, [f64; 2]) -> f64) -> f64 {
        let steep = matches!(self, Self::Gompertz).then_some(Self::SteepGompertz);
        let on_square = |curve| highest_along(|u| highest_along(|v| function(curve, [u, v])));
        [self].into_iter().chain(steep).map(on_square).fold(-INF, f64::max)
    }
}

pub fn forecast(draw: &mut Draw) -> Problem {
    let mut problem = observed_forecast(draw);
    problem.statement.normal = None;
    problem
}

pub fn observed_forecast(draw: &mut Draw) -> Problem {
    let (curve, kind, rate) = draw.among(&[
        (Curve::Logistic, "logistic", 0.5),
        (Curve::Gompertz, "Gompertz", 0.3),
        (Curve::Hill, "Hill", 1.2),
    ]);
    let midpoint = |time: f64| if kind == "Hill" { 1.5f64.powf(time) } else { time };
    let truth = [draw.log_between(1e4, 1e5), rate * draw.log_between(0.7, 1.4), 0.0];
    let truth = [truth[0], truth[1], midpoint(draw.between(9.0, 14.0))];
    let unit = curve.at(&truth, 10.0);
    let sd = unit * draw.log_between(0.02, 0.08);
    let y: Vec<f64> = (1..=10).map(|t| curve.at(&truth, t.into()) + sd * draw.normal()).collect();

    // The best forecast for a shape, its deviance and its standard error.
    let regress = |curve: Curve, at: [f64; 2]| {
        let shape: Vec<f64> = (1..=10).map(|t| curve.shape(at, t.into())).collect();
        let squares: f64 = shape.iter().map(|s| s * s).sum();
        let best = shape.iter().zip(&y).map(|(s, y)| s * y).sum::<f64>() / squares;
        let misses = shape.iter().zip(&y).map(|(s, y)| ((y - best * s) / sd).powi(2));
        (best, misses.sum::<f64>(), sd / squares.sqrt())
    };
    let least = -curve.highest(|curve, at| -regress(curve, at).1);
    let reach = |side: f64, curve: Curve, at: [f64; 2]| match regress(curve, at) {
        (best, deviance, error) if deviance <= least + CUTOFF => {
            side * best + error * (least + CUTOFF - deviance).sqrt()
        }
        // Outside the region, the search is led toward it.
        (_, deviance, _) => -1e12 * deviance,
    };
    let end = |side: f64| match side * curve.highest(|curve, at| reach(side, curve, at)) {
        value if value > UNDERFLOWING => (INF, Infinite),
        value => (value, Crossing),
    };
    let ends = vec![end(-1.0), end(1.0)];
    let at_limit = highest_along(|v| reach(1.0, curve, [0.0, v])) > NEAR_LIMIT * ends[1].0;
    let kind = if kind == "Gompertz" && at_limit { BEYOND_THE_DOUBLES } else { kind };
    let arguments =
        move |p: &[f64]| (1..=10).map(|t| curve.at(p, t.into())).chain([sd; 10]).collect();
    let normal = Some(Normal { y: y.clone(), arguments: Box::new(arguments) });
    let loglik = move |p: &[f64]| {
        let miss = |(time, y): (i32, &f64)| ((y - curve.at(p, time.into())) / sd).powi(2);
        -(1..).zip(&y).map(miss).sum::<f64>() / 2.0
    };
    let floor = if kind == "Hill" { 0.0 } else { -INF };
    Problem {
        kind,
        statement: Statement {
            loglik: Box::new(loglik),
            normal,
            bounds: Bounds { lower: vec![0.0, 0.0, floor], upper: vec![INF; 3] },
            start: vec![2.0 * unit, rate, midpoint(8.0)],
        },
        quantity: Box::new(move |p| curve.at(p, HORIZON)),
        ends,
        deviance: None,
        smooth: false,
    }
}

/// The greatest value on the unit interval, by a scan that ends in a golden section.
fn highest_along(function: impl Fn(f64) -> f64) -> f64 {
    let point = |k: i32| f64::from(k.clamp(0, GRID)) / f64::from(GRID);
    let scan = (0..=GRID).map(|k| (function(point(k)), k)).filter(|(value, _)| !value.is_nan());
    let (mut best, k) = scan.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or((-INF, 0));
    let (mut low, mut high) = (point(k - 1), point(k + 1));
    for _ in 0..30 {
        let (left, right) = (low + 0.382 * (high - low), high - 0.382 * (high - low));
        let (at_left, at_right) = (function(left), function(right));
        best = best.max(at_left).max(at_right);
        (low, high) = if at_left > at_right { (low, right) } else { (left, high) };
    }
    best
}

//! Simple likelihoods whose sets are known, to be seen through a disguise.

use crate::disguise::{Axis, Disguise};
use crate::draw::{jitter, Draw};
use crate::problem::{Function, Problem, Statement, CUTOFF};
use proflik_core::profile::Status::{self, Bound, Crossing, Infinite};
use proflik_model::Bounds;
use std::f64::consts::{PI, TAU};
use std::rc::Rc;

const INF: f64 = f64::INFINITY;

type Curve = Rc<dyn Fn(f64) -> f64>;

/// A problem in its leading coordinates. Further ones are added that leave its profile as it is.
struct Canonical {
    kind: &'static str,
    deviance: Function,
    quantity: Function,
    /// Near the best fit.
    centre: Vec<f64>,
    ends: Vec<(f64, Status)>,
    profile: Option<Curve>,
    /// A lower bound on one coordinate.
    least: Option<(usize, f64)>,
    /// Whether the path runs out to infinity.
    endless: bool,
    smooth: bool,
}

pub fn disguised(draw: &mut Draw) -> Problem {
    let kinds: [fn(&mut Draw) -> Canonical; 12] = [
        regular, regular, skewed, ratio, bounded, turning, peaks, plateau, supremum, ridge, angle,
        jump,
    ];
    match draw.below(kinds.len() + 1) {
        index if index < kinds.len() => kinds[index](draw).disguise(draw),
        _ => symmetric(draw),
    }
}

impl Canonical {
    fn new(
        kind: &'static str,
        centre: &[f64],
        deviance: impl Fn(&[f64]) -> f64 + 'static,
        quantity: impl Fn(&[f64]) -> f64 + 'static,
        ends: Vec<(f64, Status)>,
    ) -> Self {
        Self {
            kind,
            deviance: Box::new(deviance),
            quantity: Box::new(quantity),
            centre: centre.to_vec(),
            ends,
            profile: None,
            least: None,
            endless: false,
            smooth: true,
        }
    }

    /// One coordinate with the deviance `curve`, and a rising function of it as the quantity.
    fn of_curve(kind: &'static str, centre: f64, curve: Curve, draw: &mut Draw) -> Self {
        let rate = draw.between(0.1, 1.0);
        let (forth, back): (Curve, Curve) = match draw.below(5) {
            0 => (Rc::new(move |z| (rate * z).exp()), Rc::new(move |q| q.ln() / rate)),
            1 => (Rc::new(move |z| (rate * z).atan()), Rc::new(move |q| q.tan() / rate)),
            _ => (Rc::new(move |z| rate * z), Rc::new(move |q| q / rate)),
        };
        let end = |z: f64| match forth(z) {
            q if z.is_finite() => (q, Crossing),
            q => (q, if q.is_finite() { Bound } else { Infinite }),
        };
        let ends: Vec<_> = sublevel_ends(&*curve).into_iter().map(end).collect();
        let endless = ends.iter().any(|end| end.1 != Crossing);
        let profile_curve = curve.clone();
        Self {
            profile: Some(Rc::new(move |q| profile_curve(back(q)))),
            endless,
            ..Self::new(kind, &[centre], move |z| curve(z[0]), move |z| forth(z[0]), ends)
        }
    }

    fn disguise(self, draw: &mut Draw) -> Problem {
        let core_size = self.centre.len();
        let size = core_size + draw.among(&[0, 1, 1, 2, 2, 3, 4, 6]);
        // The added coordinates follow the first along a bent valley.
        let bends: Vec<f64> =
            (core_size..size).map(|_| draw.among(&[0.0, 0.7]) * draw.normal()).collect();
        let valley =
            move |z: &[f64], i: usize| bends[i - core_size] * z[0].hypot(2.0).min(50.0).ln();
        let axes = (0..size).map(|_| loop {
            match Axis::random(draw) {
                axis if axis.is_open() || !self.endless => break axis,
                _ => (),
            }
        });
        let apart: Vec<usize> = self.least.iter().map(|least| least.0).collect();
        let disguise = Rc::new(Disguise::new(axes.collect(), &apart, draw));
        let least = |i: usize| self.least.filter(|least| least.0 == i).map_or(-INF, |l| l.1);
        let (lower, upper) = (0..size).map(|i| disguise.axes[i].bounds(least(i))).unzip();
        let distance = draw.among(&[0.3, 1.0, 2.0]);
        let start = (0..size).map(|i| {
            let z = self.centre.get(i).unwrap_or(&0.0) + distance * draw.normal();
            z.max(least(i) + 0.1)
        });
        let start = disguise.parameters(&start.collect::<Vec<_>>());
        let noise = draw.among(&[0.0, 0.0, 0.0, 0.0, 1e-10, 1e-8]);
        let constant = draw.among(&[0.0, -30.0, -5000.0]);
        // A solver may fail in a region far from any good fit.
        let failure = draw.among(&[INF, INF, INF, 400.0]);
        let (deviance, quantity, seen) = (self.deviance, self.quantity, disguise.clone());
        let loglik = move |x: &[f64]| {
            let z = seen.coordinates(x);
            let rest: f64 = (core_size..size).map(|i| (z[i] - valley(&z, i)).powi(2)).sum();
            let total = if rest > failure { f64::NAN } else { deviance(&z) + rest };
            constant - total / 2.0 + noise * jitter(x)
        };
        Problem {
            kind: self.kind,
            statement: Statement {
                loglik: Box::new(loglik),
                normal: None,
                bounds: Bounds { lower, upper },
                start,
            },
            quantity: Box::new(move |x| quantity(&disguise.coordinates(x))),
            ends: self.ends,
            deviance: self.profile.map(|curve| Box::new(move |q| curve(q)) as _),
            smooth: self.smooth,
        }
    }
}

/// The ends of the set where a curve is at most the cutoff, by a fine scan and bisection.
fn sublevel_ends(curve: &dyn Fn(f64) -> f64) -> Vec<f64> {
    let grid: Vec<f64> = (-2000..=2000).map(|k| (f64::from(k) / 200.0).sinh()).collect();
    let inside = |z: f64| curve(z) <= CUTOFF;
    let mut ends = Vec::from_iter(inside(grid[0]).then_some(-INF));
    for pair in grid.windows(2).filter(|pair| inside(pair[0]) != inside(pair[1])) {
        let (mut low, mut high) = (pair[0], pair[1]);
        for _ in 0..60 {
            let middle = (low + high) / 2.0;
            *(if inside(middle) == inside(low) { &mut low } else { &mut high }) = middle;
        }
        ends.push(low);
    }
    ends.extend(inside(grid[grid.len() - 1]).then_some(INF));
    ends
}

fn distance_squared(centre: [f64; 2]) -> impl Fn(&[f64]) -> f64 {
    move |z| (z[0] - centre[0]).powi(2) + (z[1] - centre[1]).powi(2)
}

fn regular(draw: &mut Draw) -> Canonical {
    let mean = 2.0 * draw.normal();
    Canonical::of_curve("regular", mean, Rc::new(move |z| (z - mean).powi(2)), draw)
}

/// The log of a Poisson mean, or the location of Student's t.
fn skewed(draw: &mut Draw) -> Canonical {
    let count = draw.log_between(1.0, 20.0);
    let curve: Curve = match draw.below(2) {
        0 => Rc::new(move |z| 2.0 * count * ((z / count.sqrt()).exp_m1() - z / count.sqrt())),
        _ => Rc::new(move |z| count * (z * z / count).ln_1p()),
    };
    Canonical::of_curve("skewed", 0.0, curve, draw)
}

/// Fieller's problem.
fn ratio(draw: &mut Draw) -> Canonical {
    let (top, bottom) = (3.0 * draw.normal(), 2.5 * draw.normal());
    let discriminant = CUTOFF * (top * top + bottom * bottom - CUTOFF);
    let root = |sign: f64| (top * bottom + sign * discriminant.sqrt()) / (bottom * bottom - CUTOFF);
    let [low, high] = [root(-1.0).min(root(1.0)), root(-1.0).max(root(1.0))];
    let ends = match () {
        _ if discriminant < 0.0 => vec![(-INF, Infinite), (INF, Infinite)],
        _ if bottom * bottom > CUTOFF => vec![(low, Crossing), (high, Crossing)],
        _ => vec![(-INF, Infinite), (low, Crossing), (high, Crossing), (INF, Infinite)],
    };
    let deviance = distance_squared([top, bottom]);
    Canonical {
        profile: Some(Rc::new(move |q| (top - q * bottom).powi(2) / (1.0 + q * q))),
        ..Canonical::new("pole", &[top, bottom], deviance, |z| z[0] / z[1], ends)
    }
}

/// A bound that holds the quantity itself, or that a nuisance parameter may meet on the way.
fn bounded(draw: &mut Draw) -> Canonical {
    let (mean, weight) = (1.5 * draw.normal() + 0.5, 1.5 * draw.normal());
    let best = mean.min(0.0).powi(2);
    let deviance = move |z: &[f64]| distance_squared([0.0, mean])(z) - best;
    let problem = if draw.below(3) == 0 {
        let reach = (CUTOFF + best).sqrt();
        let low = if mean > reach { (mean - reach, Crossing) } else { (0.0, Bound) };
        let ends = vec![low, (mean + reach, Crossing)];
        Canonical::new("bound", &[0.0, mean], deviance, |z| z[1], ends)
    } else {
        let curve = move |q: f64| {
            let second = ((mean + weight * q) / (1.0 + weight * weight)).max(0.0);
            deviance(&[q - weight * second, second])
        };
        let ends = sublevel_ends(&curve).into_iter().map(|q| (q, Crossing)).collect();
        let quantity = move |z: &[f64]| z[0] + weight * z[1];
        let problem = Canonical::new("bound", &[0.0, mean], deviance, quantity, ends);
        Canonical { profile: Some(Rc::new(curve)), ..problem }
    };
    Canonical { least: Some((1, 0.0)), ..problem }
}

/// A distance, or its square, which can go no lower than zero.
fn turning(draw: &mut Draw) -> Canonical {
    let centre = [1.5 * draw.normal(), draw.among(&[0.0, 1.0]) * draw.normal()];
    let (power, second) = (draw.among(&[1, 2, 2]), f64::from(centre[1] != 0.0));
    let (length, reach) = (centre[0].hypot(centre[1]), CUTOFF.sqrt());
    let low = if length > reach { ((length - reach).powi(power), Crossing) } else { (0.0, Bound) };
    let ends = vec![low, ((length + reach).powi(power), Crossing)];
    let quantity = move |z: &[f64]| z[0].hypot(second * z[1]).powi(power);
    Canonical {
        profile: Some(Rc::new(move |q| (q.powf(1.0 / f64::from(power)) - length).powi(2))),
        ..Canonical::new("turning", &centre, distance_squared(centre), quantity, ends)
    }
}

/// A second peak of about the same height, a few standard errors away.
fn peaks(draw: &mut Draw) -> Canonical {
    let at = draw.between(3.5, 9.0) * draw.among(&[1.0, -1.0]);
    let (width, height) = (draw.between(0.5, 1.5), draw.between(-1.5, 1.0));
    let raw = move |z: f64| {
        let (first, second) = (-z * z / 2.0, height - ((z - at) / width).powi(2) / 2.0);
        -2.0 * (first.max(second) + (-(first - second).abs()).exp().ln_1p())
    };
    let least = (-100_000..100_000).map(|k| raw(f64::from(k) * 1e-4)).fold(INF, f64::min);
    Canonical::of_curve("two peaks", 0.0, Rc::new(move |z| raw(z) - least), draw)
}

/// A deviance that levels off on one side, above the cutoff or below it.
fn plateau(draw: &mut Draw) -> Canonical {
    let height = if draw.below(3) == 0 { draw.between(4.0, 8.0) } else { draw.between(0.3, 3.6) };
    let (side, fast) = (draw.among(&[1.0, -1.0]), draw.below(2) == 0);
    let curve = move |z: f64| match (side * z / height.sqrt(), fast) {
        (u, true) => height * (-u).exp_m1().powi(2),
        (u, false) if u > 0.0 => height / (1.0 + 1.0 / u).powi(2),
        (u, false) => height * (u * (1.0 - u)).powi(2),
    };
    Canonical::of_curve("plateau", 0.0, Rc::new(curve), draw)
}

/// The best fit is at infinity: in the quantity, or in a nuisance parameter for part of the set.
fn supremum(draw: &mut Draw) -> Canonical {
    if draw.below(2) == 0 {
        let rate = draw.between(0.5, 2.0) * draw.among(&[1.0, -1.0]);
        return Canonical::of_curve("supremum", 0.0, Rc::new(move |z| (rate * z).exp()), draw);
    }
    let (mean, weight) = (-draw.between(0.05, 1.5), 1.5 * draw.normal());
    let deviance = move |z: &[f64]| distance_squared([0.0, mean])(z) - mean * mean;
    let curve = move |q: f64| {
        let second = ((mean + weight * q) / (1.0 + weight * weight)).max(0.0);
        deviance(&[q - weight * second, second])
    };
    let ends = sublevel_ends(&curve).into_iter().map(|q| (q, Crossing)).collect();
    let saturated = move |z: &[f64]| deviance(&[z[0], (-z[1]).exp()]);
    let quantity = move |z: &[f64]| z[0] + weight * (-z[1]).exp();
    Canonical {
        profile: Some(Rc::new(curve)),
        endless: true,
        ..Canonical::new("supremum", &[0.0, 0.0], saturated, quantity, ends)
    }
}

/// A coordinate without any effect, which may be the quantity.
fn ridge(draw: &mut Draw) -> Canonical {
    if draw.below(3) == 0 {
        let ends = vec![(-INF, Infinite), (INF, Infinite)];
        let problem = Canonical::new("ridge", &[0.0, 0.0], |z| z[0] * z[0], |z| z[1], ends);
        return Canonical { endless: true, ..problem };
    }
    let problem = regular(draw);
    Canonical { kind: "ridge", centre: vec![problem.centre[0], 0.0], ..problem }
}

fn angle(draw: &mut Draw) -> Canonical {
    let (radius, direction) = (draw.between(2.2, 6.0), draw.between(1.5, PI));
    let half = (CUTOFF.sqrt() / radius).asin();
    let (low, high) = ((direction - half, Crossing), direction + half);
    let ends = match high > PI {
        true => vec![(-PI, Bound), (high - TAU, Crossing), low, (PI, Bound)],
        false => vec![low, (high, Crossing)],
    };
    let centre = [radius * direction.cos(), radius * direction.sin()];
    Canonical::new("angle", &centre, distance_squared(centre), |z| z[1].atan2(z[0]), ends)
}

/// A quantity that skips some values.
fn jump(draw: &mut Draw) -> Canonical {
    let (at, size, reach) = (draw.between(-1.8, 1.8), draw.log_between(0.05, 20.0), CUTOFF.sqrt());
    let ends = vec![(-reach, Crossing), (at, Bound), (at + size, Bound), (reach + size, Crossing)];
    let quantity = move |z: &[f64]| z[0] + if z[0] > at { size } else { 0.0 };
    Canonical::new("jump", &[0.0], |z| z[0] * z[0], quantity, ends)
}

/// Two or three terms that can change places, as in a sum of peaks. The quantity is the first
/// parameter of the first term, which has a piece for each term.
fn symmetric(draw: &mut Draw) -> Problem {
    let (terms, each) = draw.among(&[(2, 1), (2, 2), (2, 3), (3, 1), (3, 2), (3, 3), (2, 4)]);
    let (size, interleaved) = (terms * each + draw.below(3), draw.below(2) == 0);
    let position =
        move |term, role| if interleaved { role * terms + term } else { term * each + role };
    let spacing = draw.log_between(8.0, 300.0);
    let (mut axes, mut centre) =
        (Vec::from_iter((0..size).map(|_| Axis::linear(draw))), vec![0.0; size]);
    for (term, role) in (0..terms).flat_map(|term| (0..each).map(move |role| (term, role))) {
        axes[position(term, role)] = axes[position(0, role)];
        let offset = if role == 0 { term as f64 + 1.0 } else { draw.normal() };
        centre[position(term, role)] = spacing * offset;
    }
    let start = (0..size).map(|i| axes[i].parameter(centre[i] + draw.normal())).collect();
    let first = axes[0];
    let loglik = move |x: &[f64]| {
        let miss = |i: usize, j: usize| (axes[i].coordinate(x[i]) - centre[j]).powi(2);
        let mut order: Vec<usize> = (0..terms).collect();
        let key = |term: usize| first.coordinate(x[position(term, 0)]);
        order.sort_by(|&a, &b| key(a).total_cmp(&key(b)));
        let term = |k: usize| (0..each).map(|r| miss(position(order[k], r), position(k, r))).sum();
        let in_terms: f64 = (0..terms).map(|k| -> f64 { term(k) }).sum();
        -(in_terms + (terms * each..size).map(|i| miss(i, i)).sum::<f64>()) / 2.0
    };
    let piece = |k: usize| [-1.0, 1.0].map(|side| spacing * k as f64 + side * CUTOFF.sqrt());
    Problem {
        kind: "symmetric",
        statement: Statement {
            loglik: Box::new(loglik),
            normal: None,
            bounds: Bounds::uniform(size, -INF, INF),
            start,
        },
        quantity: Box::new(move |x| first.coordinate(x[0])),
        ends: (1..=terms).flat_map(piece).map(|end| (end, Crossing)).collect(),
        deviance: None,
        smooth: true,
    }
}

//! Statistical models as users write them, with simulated data. Their sets are not known.

use crate::draw::Draw;
use std::f64::consts::TAU;
use std::rc::Rc;

const INF: f64 = f64::INFINITY;

pub type Shared<T = f64> = Rc<dyn Fn(&[f64]) -> T>;

/// A start, then the lower and the upper bound.
pub type Parameter = [f64; 3];

#[derive(Clone)]
pub enum Target {
    Parameter(usize),
    Derived(Shared),
}

impl Target {
    pub fn at(&self, x: &[f64]) -> f64 {
        match self {
            Self::Parameter(index) => x[*index],
            Self::Derived(function) => function(x),
        }
    }
}

pub struct Model {
    pub kind: &'static str,
    pub parameters: Vec<Parameter>,
    pub loglik: Shared,
    /// For a model of normal observations: those, and their means followed by their deviations.
    pub normal: Option<(Vec<f64>, Shared<Vec<f64>>)>,
    /// Two of the model's parameters and derived quantities.
    pub targets: Vec<Target>,
}

pub fn statistical(draw: &mut Draw) -> Model {
    let kinds: [fn(&mut Draw) -> Model; 10] = [
        normal_mixture,
        poisson_mixture,
        zero_inflated,
        occupancy,
        cure,
        broken_stick,
        extreme_values,
        hidden_markov,
        lagged_dose,
        sloppy_decay,
    ];
    let mut model = draw.among(&kinds)(draw);
    let mut all = Vec::from_iter((0..model.parameters.len()).map(Target::Parameter));
    all.append(&mut model.targets);
    model.targets = (0..2).map(|_| all.swap_remove(draw.below(all.len()))).collect();
    model
}

impl Model {
    fn new(
        kind: &'static str,
        parameters: &[Parameter],
        loglik: impl Fn(&[f64]) -> f64 + 'static,
    ) -> Self {
        let (parameters, loglik) = (parameters.to_vec(), Rc::new(loglik));
        Self { kind, parameters, loglik, normal: None, targets: Vec::new() }
    }

    /// Normal errors about a curve. The last parameter is their standard deviation.
    fn of_curve(
        kind: &'static str,
        parameters: &[Parameter],
        (times, truth): (Vec<f64>, &[f64]),
        curve: fn(&[f64], f64) -> f64,
        draw: &mut Draw,
    ) -> Self {
        let last = truth.len() - 1;
        let y =
            Vec::from_iter(times.iter().map(|&t| curve(truth, t) + truth[last] * draw.normal()));
        let rows = Vec::from_iter(times.iter().copied().zip(y.clone()));
        let loglik = move |p: &[f64]| {
            let squares: f64 = rows.iter().map(|&(t, y)| (y - curve(p, t)).powi(2)).sum();
            -(squares / p[last].powi(2) + rows.len() as f64 * (TAU * p[last].powi(2)).ln()) / 2.0
        };
        let arguments = move |p: &[f64]| {
            times.iter().map(|&t| curve(p, t)).chain(times.iter().map(|_| p[last])).collect()
        };
        Self { normal: Some((y, Rc::new(arguments))), ..Self::new(kind, parameters, loglik) }
    }

    fn with(mut self, derived: impl Fn(&[f64]) -> f64 + 'static) -> Self {
        self.targets.push(Target::Derived(Rc::new(derived)));
        self
    }
}

fn real(start: f64) -> Parameter {
    [start, -INF, INF]
}

fn positive(start: f64) -> Parameter {
    [start, 0.0, INF]
}

fn share(start: f64) -> Parameter {
    [start, 0.0, 1.0]
}

fn logistic(z: f64) -> f64 {
    1.0 / (1.0 + (-z).exp())
}

/// Without the factorial.
fn poisson(count: i32, mean: f64) -> f64 {
    match (-mean).exp() {
        0.0 => 0.0,
        none => mean.powi(count) * none,
    }
}

fn normal_mixture(draw: &mut Draw) -> Model {
    let (weight, gap) = (draw.between(0.2, 0.5), draw.between(1.5, 4.0));
    let one = |_| draw.normal() + gap * f64::from(draw.chance(weight));
    let y = Vec::from_iter((0..25).map(one));
    let loglik = move |p: &[f64]| {
        let part = |y: f64, mean: f64| (-((y - mean) / p[3]).powi(2) / 2.0).exp() / p[3];
        y.iter().map(|&y| (p[0] * part(y, p[1]) + (1.0 - p[0]) * part(y, p[2])).ln()).sum()
    };
    Model::new("normal mixture", &[share(0.5), real(-0.5), real(2.0), positive(1.0)], loglik)
        .with(|p| p[0] * p[1] + (1.0 - p[0]) * p[2])
}

fn poisson_mixture(draw: &mut Draw) -> Model {
    let (weight, low) = (draw.between(0.2, 0.8), draw.between(0.5, 3.0));
    let (means, mut tally) = ([low, low + draw.between(2.0, 7.0)], [0.0; 40]);
    for _ in 0..draw.among(&[30, 100]) {
        let mean = means[usize::from(draw.chance(weight))];
        tally[draw.poisson(mean) as usize] += 1.0;
    }
    let loglik = move |p: &[f64]| {
        let density = |y: i32| p[0] * poisson(y, p[1]) + (1.0 - p[0]) * poisson(y, p[2]);
        (0..).zip(tally).filter(|row| row.1 > 0.0).map(|(y, count)| count * density(y).ln()).sum()
    };
    Model::new("Poisson mixture", &[share(0.5), positive(1.0), positive(5.0)], loglik)
        .with(|p| p[0] * (-p[1]).exp() + (1.0 - p[0]) * (-p[2]).exp())
}

/// Each row is present with a chance that is logistic in a covariate, and then has an outcome.
fn with_absences<T>(draw: &mut Draw, outcome: impl Fn(&mut Draw, bool) -> T) -> Vec<(f64, T)> {
    let (count, intercept) = (draw.among(&[20, 40]), draw.between(0.3, 1.5));
    let row = |_| {
        let x = draw.normal();
        let is_present = draw.chance(logistic(intercept + x));
        (x, outcome(draw, is_present))
    };
    (0..count).map(row).collect()
}

fn zero_inflated(draw: &mut Draw) -> Model {
    let mean = draw.between(0.8, 2.5);
    let rows = with_absences(draw, |draw, is_present| {
        let z = draw.normal();
        (z, draw.poisson(mean * (0.4 * z).exp() * f64::from(is_present)))
    });
    let loglik = move |p: &[f64]| {
        let row = |&(x, (z, y)): &(f64, (f64, i32))| {
            let present = logistic(p[0] + p[1] * x);
            present * poisson(y, p[2] * (p[3] * z).exp()) + (1.0 - present) * f64::from(y == 0)
        };
        rows.iter().map(|each| row(each).ln()).sum()
    };
    Model::new("zero-inflated", &[real(0.0), real(0.0), positive(1.0), real(0.0)], loglik)
        .with(|p| logistic(p[0]) * p[2])
}

fn occupancy(draw: &mut Draw) -> Model {
    let (visits, detection) = (draw.among(&[2, 3, 4]), draw.between(0.2, 0.5));
    let rows = with_absences(draw, |draw, is_present| {
        (0..visits).map(|_| i32::from(is_present && draw.chance(detection))).sum::<i32>()
    });
    let loglik = move |p: &[f64]| {
        let row = |&(x, y): &(f64, i32)| {
            let present = logistic(p[0] + p[1] * x);
            present * p[2].powi(y) * (1.0 - p[2]).powi(visits - y)
                + (1.0 - present) * f64::from(y == 0)
        };
        rows.iter().map(|each| row(each).ln()).sum()
    };
    Model::new("occupancy", &[real(0.0), real(0.0), share(0.5)], loglik)
        .with(move |p| 1.0 - (1.0 - p[2]).powi(visits))
}

fn cure(draw: &mut Draw) -> Model {
    let rows = with_absences(draw, |draw, is_susceptible| {
        let (time, stop) = (-draw.between(0.0, 1.0).ln(), draw.between(0.0, 3.0));
        if is_susceptible && time < stop {
            (time, true)
        } else {
            (stop, false)
        }
    });
    let loglik = move |p: &[f64]| {
        let row = |&(x, (time, has_event)): &(f64, (f64, bool))| {
            let (susceptible, survival) = (logistic(p[0] + p[1] * x), (-p[2] * time).exp());
            match has_event {
                true => susceptible * p[2] * survival,
                false => 1.0 - susceptible + susceptible * survival,
            }
        };
        rows.iter().map(|each| row(each).ln()).sum()
    };
    Model::new("cure", &[real(0.0), real(0.0), positive(1.0)], loglik)
        .with(|p| 1.0 + logistic(p[0]) * (-p[2]).exp_m1())
}

fn broken_stick(draw: &mut Draw) -> Model {
    let mut x = Vec::from_iter((0..draw.among(&[15, 40])).map(|_| draw.between(0.0, 10.0)));
    x.sort_by(f64::total_cmp);
    let knot = [x[x.len() / 2].midpoint(x[x.len() / 2 + 1]), x[1], x[x.len() - 2]];
    let parameters = [real(1.0), real(0.0), real(0.5), knot, positive(1.0)];
    let truth = [1.0, 0.2, draw.between(0.3, 1.0), 6.0, 0.6];
    let curve = |p: &[f64], x: f64| p[0] + p[1] * x + p[2] * (x - p[3]).max(0.0);
    Model::of_curve("broken stick", &parameters, (x, &truth), curve, draw)
        .with(move |p| curve(p, 8.0))
}

/// The shape is bounded, since the likelihood is not below -1.
fn extreme_values(draw: &mut Draw) -> Model {
    let quantile = |p: &[f64], chance: f64| {
        let gumbel = -(-f64::ln(chance)).ln();
        p[0] + p[1] * if p[2] == 0.0 { gumbel } else { (p[2] * gumbel).exp_m1() / p[2] }
    };
    let (truth, count) = ([10.0, 2.0, draw.between(-0.3, 0.4)], draw.among(&[15, 30]));
    let y = Vec::from_iter((0..count).map(|_| quantile(&truth, draw.between(0.0, 1.0))));
    let loglik = move |p: &[f64]| {
        let row = |y: &f64| {
            let z = (y - p[0]) / p[1];
            match if p[2] == 0.0 { z } else { (p[2] * z).ln_1p() / p[2] } {
                gumbel if gumbel.is_finite() => -(1.0 + p[2]) * gumbel - (-gumbel).exp(),
                _ => -INF,
            }
        };
        y.iter().map(row).sum::<f64>() - f64::from(count) * p[1].ln()
    };
    Model::new("extreme values", &[real(10.0), positive(3.0), [0.1, -0.9, 2.0]], loglik)
        .with(move |p| quantile(p, 0.98))
}

/// Counts from two states. The parameters are each state's mean, then its chance of being left.
fn hidden_markov(draw: &mut Draw) -> Model {
    let (low, leaving) = (draw.between(0.5, 3.0), draw.between(0.1, 0.3));
    let (means, mut state) = ([low, low + draw.between(2.0, 6.0)], draw.below(2));
    let next = |_| {
        state ^= usize::from(draw.chance(leaving));
        draw.poisson(means[state])
    };
    let y = Vec::from_iter((0..40).map(next));
    let loglik = move |p: &[f64]| {
        let (mut first, mut total, none) = (0.5, 0.0, [(-p[0]).exp(), (-p[1]).exp()]);
        for &y in &y {
            let joint = [first * p[0].powi(y) * none[0], (1.0 - first) * p[1].powi(y) * none[1]];
            total += (joint[0] + joint[1]).ln();
            first = (joint[0] * (1.0 - p[2]) + joint[1] * p[3]) / (joint[0] + joint[1]);
        }
        total
    };
    Model::new("hidden Markov", &[positive(1.0), positive(5.0), share(0.2), share(0.2)], loglik)
        .with(|p| (p[0] * p[3] + p[1] * p[2]) / (p[2] + p[3]))
}

/// A dose by mouth. The parameters are the lag, the rate of absorption, the clearance and the volume.
fn lagged_dose(draw: &mut Draw) -> Model {
    let curve = |p: &[f64], time: f64| {
        let (since, elimination) = ((time - p[0]).max(0.0), p[2] / p[3]);
        let (slower, gap) = (p[1].min(elimination), (p[1] - elimination).abs().max(1e-300));
        -100.0 / p[3] * p[1] * (-slower * since).exp() * (-gap * since).exp_m1() / gap
    };
    let times = vec![0.5, 1.0, 2.0, 3.0, 6.0, 9.0, 12.0, 24.0, 36.0, 48.0, 72.0];
    let (lag, rate) = (draw.between(0.3, 1.5), draw.log_between(0.3, 1.5));
    let truth = [lag, rate, 0.25, 8.0, draw.between(0.3, 0.9)];
    let parameters =
        [[0.7, 0.0, 3.0], [0.5, 0.1, 10.0], [0.2, 0.01, 2.0], [9.0, 2.0, 50.0], [0.5, 0.01, 10.0]];
    let early = lag * draw.between(0.4, 1.2);
    Model::of_curve("lagged dose", &parameters, (times, &truth), curve, draw)
        .with(move |p| curve(p, early))
        .with(move |p| curve(p, 4.0))
}

/// Two phases that the data hardly tell apart, within the wide box that systems biologists give.
fn sloppy_decay(draw: &mut Draw) -> Model {
    let curve = |p: &[f64], time: f64| p[0] * (-p[1] * time).exp() + p[2] * (-p[3] * time).exp();
    let times = vec![0.1, 0.25, 0.5, 0.75, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0, 8.0, 12.0];
    let (fast, sd) = (draw.log_between(0.6, 4.0), draw.log_between(0.03, 0.3));
    let truth = [draw.log_between(1.0, 6.0), fast, 3.0, 0.25, sd];
    let parameters = [2.0, 1.5, 2.5, 0.2, 0.2].map(|start| [start, 1e-3, 1e3]);
    Model::of_curve("sloppy decay", &parameters, (times, &truth), curve, draw)
        .with(move |p| curve(p, 5.0))
}

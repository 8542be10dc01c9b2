//! The ways in which users may write one model. No set depends on the choice among them.

use crate::draw::Draw;
use crate::models::{Model, Shared, Target};
use crate::plain_search::Point;
use crate::problem::{alarms, defaults, Counted, Function, Normal, Statement, CUTOFF};
use proflik_core::profile::{profile, Cutoff, Status, Term};
use proflik_model::{Bounds, Quantity, Ratio};
use std::panic::{catch_unwind, AssertUnwindSafe};

/// How a parameter is written. Each is an increasing function of the model's own.
#[derive(Clone, Copy)]
pub enum Scale {
    Units(f64),
    /// Of the distance from this value.
    Log(f64),
    /// Of the share of the way between these values.
    Logit(f64, f64),
}

impl Scale {
    /// One on which a parameter has no bounds.
    pub fn open(lower: f64, upper: f64) -> Self {
        match (lower.is_finite(), upper.is_finite()) {
            (true, true) => Self::Logit(lower, upper),
            (true, false) => Self::Log(lower),
            _ => Self::Units(1.0),
        }
    }

    /// Parameters with the same bounds get the same scale, as the terms of a sum would.
    fn chosen([_, lower, upper]: [f64; 3], units: [Option<f64>; 3]) -> Self {
        let (kind, other) = match (lower, upper) {
            (0.0, 1.0) => (0, Self::Logit(0.0, 1.0)),
            _ if lower > 0.0 || (lower, upper) == (0.0, f64::INFINITY) => (1, Self::Log(0.0)),
            _ => (2, Self::Units(1.0)),
        };
        units[kind].map_or(other, Self::Units)
    }

    /// A point on a bound is put a little inside it.
    pub fn of(self, x: f64) -> f64 {
        match self {
            Self::Units(unit) => x / unit,
            Self::Log(least) => (x - least).max(1e-9).ln(),
            Self::Logit(lower, upper) => ((x - lower) / (upper - x)).clamp(1e-9, 1e9).ln(),
        }
    }

    pub fn natural(self, u: f64) -> f64 {
        match self {
            Self::Units(unit) => u * unit,
            Self::Log(least) => least + u.exp(),
            Self::Logit(lower, upper) => lower + (upper - lower) / (1.0 + (-u).exp()),
        }
    }

    fn bounds(self, [_, lower, upper]: [f64; 3]) -> (f64, f64) {
        match self {
            Self::Units(unit) => (lower / unit, upper / unit),
            Self::Log(least) => ((lower - least).ln(), (upper - least).ln()),
            Self::Logit(..) => (f64::NEG_INFINITY, f64::INFINITY),
        }
    }
}

#[derive(Clone)]
pub struct View {
    /// For each of the model's parameters, its position and its scale.
    parameters: Vec<(usize, Scale)>,
    start: Vec<f64>,
    /// How many of the model's targets are asked for.
    asked: usize,
    by_observations: bool,
}

/// What the profiler made of a view, in the model's own parameters.
#[derive(Default)]
pub struct Answer {
    pub maximum: f64,
    /// For each target asked for, the ends of its pieces.
    pub sets: Vec<Vec<[(f64, Status); 2]>>,
    /// The maximum, then the points of the curves.
    pub points: Vec<Point>,
    pub alarms: Vec<&'static str>,
    pub calls: usize,
}

impl View {
    /// The model as it is written, and then on other scales, in another order, from another start
    /// and with one target only.
    pub fn pair(model: &Model, draw: &mut Draw) -> [Self; 2] {
        let size = model.parameters.len();
        let first = Self {
            parameters: (0..size).map(|i| (i, Scale::Units(1.0))).collect(),
            start: model.parameters.iter().map(|parameter| parameter[0]).collect(),
            asked: model.targets.len(),
            by_observations: draw.chance(0.5),
        };
        let mut positions = Vec::from_iter(0..size);
        let units = [(); 3].map(|()| draw.chance(0.3).then(|| draw.among(&[0.125, 1.0, 64.0])));
        let rewritten = |&parameter| {
            (positions.swap_remove(draw.below(positions.len())), Scale::chosen(parameter, units))
        };
        let parameters = model.parameters.iter().map(rewritten).collect();
        let start = model.point(model.scattered(draw, 0.4));
        let start = if start.loglik.is_finite() { start.x } else { first.start.clone() };
        let second = Self { parameters, start, asked: 1, by_observations: !first.by_observations };
        [first, second]
    }

    fn natural(&self, u: &[f64]) -> Vec<f64> {
        self.parameters.iter().map(|&(position, scale)| scale.natural(u[position])).collect()
    }

    fn through<T: 'static>(&self, function: &Shared<T>) -> Function<T> {
        let (view, function) = (self.clone(), function.clone());
        Box::new(move |u| function(&view.natural(u)))
    }

    fn statement(&self, model: &Model) -> Statement {
        let size = self.parameters.len();
        let (mut start, mut bounds) = (vec![0.0; size], Bounds::uniform(size, 0.0, 0.0));
        for (i, &(position, scale)) in self.parameters.iter().enumerate() {
            start[position] = scale.of(self.start[i]);
            (bounds.lower[position], bounds.upper[position]) = scale.bounds(model.parameters[i]);
        }
        let normal = model.normal.as_ref().filter(|_| self.by_observations);
        let normal =
            normal.map(|(y, means)| Normal { y: y.clone(), arguments: self.through(means) });
        Statement { loglik: self.through(&model.loglik), normal, bounds, start }
    }

    pub fn solve(&self, model: &Model, trace: bool) -> Answer {
        let (statement, targets) = (self.statement(model), &model.targets[..self.asked]);
        let term = |target: &Target| {
            let quantity: Box<dyn Quantity> = match target {
                Target::Parameter(index) => {
                    Box::new(Ratio::parameter(self.parameters[*index].0, self.start.len()))
                }
                Target::Derived(function) => Box::new(Counted::new(self.through(function))),
            };
            Term { quantity, cutoff: Cutoff::Constant(CUTOFF), at: None, follows: false }
        };
        let (mut likelihood, terms) =
            (Counted::new(&statement), targets.iter().map(term).collect());
        let run = AssertUnwindSafe(|| profile(&mut likelihood, terms, &defaults(trace)));
        let (outcome, calls) = (catch_unwind(run), likelihood.calls);
        // With no set and no alarm, a panic counts as wrong in silence.
        let Ok(outcome) = outcome else { return Answer { calls, ..Answer::default() } };
        let Some(found) = outcome.ok().filter(|found| found.terms.iter().all(Option::is_some))
        else {
            return Answer { alarms: vec!["error"], calls, ..Answer::default() };
        };
        found.trace.iter().for_each(|step| println!("{step:.8?}"));
        let points = vec![model.point(self.natural(&found.fit.parameters))];
        let mut answer = Answer { maximum: points[0].loglik, points, calls, ..Answer::default() };
        for (term, target) in found.terms.iter().flatten().zip(targets) {
            let natural = |value: f64| match target {
                Target::Parameter(index) => self.parameters[*index].1.natural(value),
                Target::Derived(_) => value,
            };
            let pieces = term.pieces.iter().map(|piece| [&piece.low, &piece.high]);
            let pieces = pieces.map(|ends| ends.map(|end| (natural(end.value), end.status)));
            answer.sets.push(pieces.collect());
            let fitted = term.curve.iter().filter(|point| !point.parameters.is_empty());
            answer.points.extend(fitted.map(|point| model.point(self.natural(&point.parameters))));
            if trace {
                println!("{:.5?}\n{:?}", term.pieces, term.checks);
            }
            answer.alarms.extend(alarms(&found, term));
        }
        answer
    }
}

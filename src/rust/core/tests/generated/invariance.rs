//! Judges the sets of a model with no known answer. Two views of it must agree, and neither they nor
//! a plain search beyond each end may find a point of the region that a set leaves out.

use crate::draw::Draw;
use crate::models::{statistical, Model, Target};
use crate::plain_search::Point;
use crate::problem::{Outcome, Verdict, CUTOFF};
use crate::view::{Answer, View};
use proflik_core::profile::Status;

/// A point refutes a maximum or a set if it does so by this much deviance.
const DEVIANCE_TOLERANCE: f64 = 0.01;

/// It must also lie outside the set by this share of its width, since a limit is known no better.
const VALUE_TOLERANCE: f64 = 1e-4;

/// The search beyond an end aims this share of the width further out, from so many starts.
const BEYOND: f64 = 5e-4;
const STARTS: usize = 6;

pub struct Case {
    model: Model,
    views: [View; 2],
    /// Every point that the search or a view has found.
    known: Vec<Point>,
    /// Goes on drawing the search's starts.
    draw: Draw,
}

impl Case {
    pub fn new(mut draw: Draw) -> Self {
        let model = statistical(&mut draw);
        Self { views: View::pair(&model, &mut draw), model, known: Vec::new(), draw }
    }

    /// The plain search is made once, and its points judge any later answers too.
    pub fn solve(&mut self, trace: bool) -> Outcome {
        let answers = self.views.each_ref().map(|view| view.solve(&self.model, trace));
        let is_first = self.known.is_empty();
        self.known.extend(answers.iter().flat_map(|answer| answer.points.clone()));
        if is_first {
            self.search(&answers);
        }
        let judged = [0, 1].map(|view| {
            let (answer, other) = (&answers[view], &answers[1 - view]);
            let fault = self.refutation(answer).or_else(|| self.excess(answer, other));
            let verdict = Verdict::of(fault.is_none() && !answer.sets.is_empty(), &answer.alarms);
            (verdict, format!("view {view} {:?} {}", answer.alarms, fault.unwrap_or_default()))
        });
        let (verdict, detail) = judged.into_iter().max().expect("two views");
        let calls = (answers[0].calls + answers[1].calls) / 2;
        Outcome { kind: self.model.kind, verdict, calls, detail }
    }

    fn search(&mut self, answers: &[Answer]) {
        let Self { model, known, draw, .. } = self;
        known.extend(model.local_maxima(draw));
        let top = known.iter().map(|point| point.loglik).fold(f64::NEG_INFINITY, f64::max);
        for (index, target) in model.targets.iter().enumerate() {
            let mut tried = Vec::<f64>::new();
            for set in answers.iter().filter_map(|answer| answer.sets.get(index)) {
                let width = width(set);
                for (side, &(end, _)) in
                    set.iter().flat_map(|ends| [-1.0, 1.0].into_iter().zip(ends))
                {
                    let value = end + side * BEYOND * width;
                    if !end.is_finite()
                        || tried.iter().any(|old| (old - value).abs() < 1e-4 * width)
                    {
                        continue;
                    }
                    tried.push(value);
                    let near = Vec::from_iter(known.iter().filter(|p| p.loglik > top - CUTOFF));
                    let start = |k: usize| match k % 2 {
                        0 => near[draw.below(near.len())].x.clone(),
                        _ => model.scattered(draw, 1.0),
                    };
                    let starts = Vec::from_iter((0..STARTS).map(start));
                    known.extend(starts.iter().map(|x| model.fit_near(x, target, value, width)));
                }
            }
        }
    }

    /// A known point that lies above the maximum, or in the region and outside a set.
    fn refutation(&self, answer: &Answer) -> Option<String> {
        let best = |test: &dyn Fn(&Point) -> bool| {
            let points = self.known.iter().filter(|point| test(point));
            let best = points.max_by(|a, b| a.loglik.total_cmp(&b.loglik))?;
            Some((2.0 * (answer.maximum - best.loglik), &best.x))
        };
        let top = &answer.points.first()?.x;
        if let Some((deviance, x)) = best(&|_| true).filter(|best| best.0 < -DEVIANCE_TOLERANCE) {
            return Some(format!("the maximum {top:.4?} is {deviance:.3} from {x:.4?}"));
        }
        answer.sets.iter().zip(&self.model.targets).find_map(|(set, target)| {
            let margin = VALUE_TOLERANCE * width(set);
            let is_outside = |point: &Point| {
                let value = target.at(&point.x);
                let misses = |[low, high]: &[(f64, Status); 2]| {
                    value < low.0 - margin || value > high.0 + margin
                };
                set.iter().all(misses)
            };
            let (deviance, x) = best(&is_outside)?;
            (deviance < CUTOFF - DEVIANCE_TOLERANCE).then(|| {
                let (name, value) = (name(target), target.at(x));
                format!(
                    "{name} {set:.4?} lacks {value:.4}: {deviance:.3} at {x:.4?}, top {top:.4?}"
                )
            })
        })
    }

    /// A set that goes on to a limit, where the other view's ends at a crossing that stands.
    fn excess(&self, answer: &Answer, other: &Answer) -> Option<String> {
        let (set, standing) = (answer.sets.first()?, other.sets.first()?);
        let outermost = |set: &[[(f64, Status); 2]]| [set[0][0], set[set.len() - 1][1]];
        let is_longer = |(end, crossing): ((f64, Status), (f64, Status))| {
            matches!(end.1, Status::Bound | Status::Infinite)
                && crossing.1 == Status::Crossing
                && (end.0 - crossing.0).abs() > BEYOND * width(standing)
        };
        let differs = outermost(set).into_iter().zip(outermost(standing)).any(is_longer);
        let name = name(&self.model.targets[0]);
        (differs && other.alarms.is_empty() && self.refutation(other).is_none())
            .then(|| format!("{name} {set:.4?} goes beyond {standing:.4?}"))
    }
}

/// The distance between the outermost finite ends, or the size of the only one.
fn width(set: &[[(f64, Status); 2]]) -> f64 {
    match Vec::from_iter(set.iter().flatten().map(|end| end.0).filter(|end| end.is_finite()))[..] {
        [first, .., last] if last > first => (last - first).min(10.0),
        _ => 1.0,
    }
}

fn name(target: &Target) -> String {
    match target {
        Target::Parameter(index) => format!("parameter {index}"),
        Target::Derived(_) => "derived".into(),
    }
}

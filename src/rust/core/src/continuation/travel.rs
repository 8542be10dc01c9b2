//! The constrained fit at a given value: beyond one fit, or between two.

use super::barrier::Cause;
use super::path::{Path, Traced, ValuedPoint};
use super::predictor::{advance, Step, Stride};
use crate::heuristic::Heuristic;
use crate::linear::Vector;
use crate::precision::{rounding, Accuracy};
use crate::sqp::Fit;
use crate::thresholds::{MOST_ROUNDS, MOST_TRIES, NO_MOVE};

const MOST_STEPS: usize = 200;

/// The radii that the first step may move, and each later one.
const RADII: (f64, f64) = (30.0, 3.0);

/// A value that the quantity only nears is out of range once the deviance is beyond any use.
const USELESS_DEVIANCE: f64 = 1e15;

/// An interpolated site is good if it is within the first of these of the log-likelihood expected,
/// and useless if it is the second below both neighbours.
const SITE_LOSS: (f64, f64) = (0.2, 10.0);

#[derive(Clone)]
pub enum Solved {
    At(Box<Fit>),
    /// The quantity cannot take the value.
    OutOfRange,
    Failed,
}

impl Solved {
    pub fn at(fit: Fit) -> Self {
        Self::At(Box::new(fit))
    }

    pub fn fit(self) -> Option<Fit> {
        match self {
            Self::At(fit) => Some(*fit),
            _ => None,
        }
    }

    pub fn fit_mut(&mut self) -> Option<&mut Fit> {
        match self {
            Self::At(fit) => Some(fit),
            _ => None,
        }
    }
}

/// Follows the path from a fit to a value, while the deviance is at most `furthest`, and shows
/// `keep` every fit on the way.
pub fn travel(
    path: &mut Path,
    from: &Fit,
    (value, furthest): (f64, f64),
    accuracy: Accuracy,
    keep: &mut dyn FnMut(&Fit),
) -> Traced<Solved> {
    let (mut here, mut secant, reference) = (from.clone(), None, path.reference());
    for steps in 0..MOST_STEPS {
        if here.value() == value {
            return Ok(Solved::at(here));
        } else if reference.deviance(&here) > furthest.min(USELESS_DEVIANCE) {
            return Ok(Solved::OutOfRange);
        }
        let radii = if steps == 0 { RADII.0 } else { RADII.1 };
        let stride = Stride { change: value - here.value(), target: Some(value), radii, secant };
        let next = match advance(path, &here, &stride, accuracy)? {
            Step::To(next) => *next,
            Step::Blocked(barrier) if matches!(barrier.cause, Cause::Unknown | Cause::Pole) => {
                break
            }
            Step::Blocked(barrier) => {
                let site = path.site(barrier.x, value)?;
                if (barrier.value - value).abs() > NO_MOVE * path.scales().spread(value) {
                    return Ok(Solved::OutOfRange);
                }
                // On a bound where the model is undefined, the last fit stands for the limit.
                let point = if site.point.loglik.is_finite() { site.point } else { here.point() };
                return Ok(Solved::at(path.correct(
                    &here,
                    ValuedPoint { point, value },
                    accuracy,
                )?));
            }
        };
        // Far out, the parameters may have too few digits to meet the value exactly.
        let has_arrived = (next.value() - value).abs() <= rounding(value);
        let next =
            if has_arrived { next.with_value(value, path.scales().spread(value)) } else { next };
        keep(&next);
        // A rough fit is only a second opinion, and not worth a crawl that would never arrive.
        let in_steps = |to: f64| ((to - next.value()) / (next.value() - here.value())).abs();
        let crawls = steps >= MOST_ROUNDS && in_steps(from.value()) > MOST_TRIES as f64;
        if accuracy <= Accuracy::Rough && crawls && in_steps(value) > MOST_STEPS as f64 {
            break;
        }
        secant = Some((next.x() - here.x()) / (next.value() - here.value()));
        here = next;
    }
    Ok(Solved::Failed)
}

/// The fit at a value on the path through `from`, if the path gets there.
pub fn follow(path: &mut Path, from: &Fit, value: f64, accuracy: Accuracy) -> Traced<Option<Fit>> {
    Ok(travel(path, from, (value, f64::INFINITY), accuracy, &mut |_| ())?.fit())
}

/// The fit at a value between two others. `from` is the one to trust if they disagree.
pub fn between(
    path: &mut Path,
    [from, other]: [&Fit; 2],
    value: f64,
    guess: Option<Vector>,
    accuracy: Accuracy,
) -> Traced<Solved> {
    let (reference, share) =
        (path.reference(), (value - from.value()) / (other.value() - from.value()));
    let mut ends = [from, other].map(Fit::warm_start);
    let chord = ends[0].x().lerp(ends[1].x(), share);
    let root =
        reference.root_deviance(ends[0]) * (1.0 - share) + reference.root_deviance(ends[1]) * share;
    ends.rotate_left(usize::from(share > 0.5));
    // Where the quantity turns, its gradient vanishes and does not tell which way is back.
    if ends[0].quantity_width() < 1e-3 * ends[1].quantity_width() {
        ends.reverse();
    }
    let mut best: Option<(ValuedPoint, &Fit)> = None;
    let mut guesses = [(Some(chord), ends[0]), (None, ends[0]), (None, ends[1])];
    guesses.swap(0, usize::from((share - 0.5).abs() > 0.25));
    for (x, guide) in guess.map(|x| (Some(x), ends[0])).into_iter().chain(guesses) {
        let x = x.unwrap_or_else(|| {
            guide.x() + guide.tangent(path.domain(), value - guide.value(), 1.0).step
        });
        let site = path.on_level(guide, x, value)?.map(|site| (site, guide));
        best = [best, site]
            .into_iter()
            .flatten()
            .max_by(|a, b| a.0.point.loglik.total_cmp(&b.0.point.loglik));
        if best.as_ref().is_some_and(|(site, _)| {
            site.point.loglik > reference.maximum() - root * root / 2.0 - SITE_LOSS.0
        }) {
            break;
        }
    }
    let (lower, higher) =
        if from.loglik() < other.loglik() { (from, other) } else { (other, from) };
    let Some((site, guide)) =
        best.filter(|(site, _)| site.point.loglik > lower.loglik() - SITE_LOSS.1)
    else {
        return travel(path, from, (value, f64::INFINITY), accuracy, &mut |_| ());
    };
    let fit = path.correct(guide, site, accuracy)?;
    if fit.value() != value {
        return travel(path, &fit, (value, f64::INFINITY), accuracy, &mut |_| ());
    }
    // A dip between two fits is more often a slip onto a lower branch than a real one.
    if fit.expected_loglik() < lower.loglik() - 10.0 * fit.precision().branch_gap()
        && Heuristic::Dips.is_on()
    {
        let again = follow(path, higher, value, accuracy)?;
        return Ok(Solved::at(again.filter(|again| again.loglik() > fit.loglik()).unwrap_or(fit)));
    }
    Ok(Solved::at(fit))
}

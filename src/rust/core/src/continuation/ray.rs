//! What the quantity does along a step: it advances, turns, jumps, or meets a pole. This takes no
//! call of the likelihood.

use super::path::Path;
use crate::linear::Vector;
use crate::noise::find_break;
use crate::precision::{rounding, MOST_DIGITS};
use crate::scalar::{peak, root};
use crate::sqp::{Course, Fit};
use crate::thresholds::{NO_MOVE, VISIBLE};
use proflik_model::Result;

/// A stretch is smooth if its fourth difference is below this share of its change, plus
/// `VISIBLE`.
const SMOOTH: f64 = 5e-3;

/// The quantity has turned if it was further on at these shares of a ray before its end.
const LOOK_BACK: [f64; 2] = [1e-2, 1e-4];

/// A ray is searched for breaks in this many parts.
const PARTS: u32 = 4;

/// Halvings that locate a break to the last digit.
const HALVINGS: usize = 52;

/// At a pole, each of these approaches adds nearly as much as the one before.
const APPROACHES: [f64; 3] = [1e-2, 1e-4, 1e-6];

/// A step goes this share of the way to an obstacle, so that differences around it stay clear.
pub const SHORT_OF_OBSTACLE: f64 = 0.9;

/// A course from a fit, along which the quantity should move toward `side`.
pub struct Ray<'r> {
    pub from: &'r Fit,
    pub course: Course,
    pub side: f64,
    /// The value to land on exactly, if the ray gets that far.
    pub target: Option<f64>,
    /// Whether its whole length is meant to reach the target.
    pub arrives: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Obstacle {
    Turn,
    Pole,
    /// By this much in the direction of travel. NaN if the quantity is undefined beyond.
    Jump(f64),
}

pub enum Reach {
    /// A point, with its value and its length along the ray.
    Point(Vector, f64, f64),
    /// At this length.
    Obstacle(Obstacle, f64),
}

/// Whether the quantity moves toward `side` all the way from a fit to a point, with no break.
pub fn is_unbroken(path: &mut Path, from: &Fit, to: &Vector, side: f64) -> Result<bool> {
    let course = Course::straight(from.x(), to - from.x());
    let ray = Ray { from, course, side, target: None, arrives: false };
    let lengths = (0..=4 * PARTS).map(|k| f64::from(k) / f64::from(4 * PARTS));
    let values = lengths.map(|length| ray.progress(path, length)).collect::<Result<Vec<_>>>()?;
    Ok(values.is_sorted() && ray.first_obstacle(path, 1.0)?.is_none())
}

impl Ray<'_> {
    pub fn at(&self, path: &Path, length: f64) -> Vector {
        self.course.at(path.domain(), length)
    }

    /// The quantity, signed so that more is further.
    fn progress(&self, path: &mut Path, length: f64) -> Result<f64> {
        Ok(self.side * path.quantity(&self.at(path, length))?)
    }

    /// The point at `length`, unless the target or an obstacle comes first.
    pub fn reach(&self, path: &mut Path, length: f64) -> Result<Reach> {
        let start = self.side * self.from.value();
        let obstacle = self.first_obstacle(path, length)?;
        let clear = obstacle.map_or(length, |(_, length)| length);
        let (x, reached) = (self.at(path, clear), self.progress(path, clear)?);
        if let Some(target) = self.target {
            let goal = self.side * target;
            if self.arrives && clear == 1.0 && (reached - goal).abs() <= (goal - start) / 2.0 {
                if let Some(x) = path.retract(self.from, x.clone(), target)? {
                    return Ok(Reach::Point(x, target, clear));
                }
            }
            if reached >= goal {
                let length =
                    root(|t| Ok(self.progress(path, t)? - goal), 0.0, clear)?.unwrap_or(0.0);
                let x = self.at(path, length);
                // From very far away the root is coarse, and only a step on the way.
                return Ok(match path.retract(self.from, x.clone(), target)? {
                    Some(x) => Reach::Point(x, target, length),
                    None => Reach::Point(x, self.side * self.progress(path, length)?, length),
                });
            }
        }
        Ok(match obstacle {
            Some((obstacle, length)) => Reach::Obstacle(obstacle, length),
            None if reached - start > 2.0 * f64::EPSILON * start.abs() => {
                Reach::Point(x, self.side * reached, length)
            }
            None => Reach::Obstacle(Obstacle::Turn, 0.0),
        })
    }

    fn first_obstacle(&self, path: &mut Path, mut length: f64) -> Result<Option<(Obstacle, f64)>> {
        let start = self.side * self.from.value();
        // A ratio of sums is monotone up to its pole, and never gets back to where it was.
        if path.has_closed_form() && (start..f64::INFINITY).contains(&self.progress(path, length)?)
        {
            return Ok(None);
        }
        let mut obstacle = None;
        for _ in 0..HALVINGS {
            // A strong bend over the whole ray would hide a small jump.
            let parts = if path.is_ramp() { 0 } else { PARTS };
            let mut breaks = (0..parts).map(|k| {
                self.find_break(
                    path,
                    f64::from(k) * length / f64::from(PARTS),
                    length / f64::from(PARTS),
                )
            });
            let Some((near, far)) = breaks.find_map(Result::transpose).transpose()? else { break };
            obstacle = Some(self.name_break(path, near, far - near + NO_MOVE * length)?);
            length = SHORT_OF_OBSTACLE * near;
        }
        let (end, noise) = (
            self.progress(path, length)?,
            VISIBLE.powi(2) * path.scales().spread(self.from.value()),
        );
        let [before, just_before] =
            LOOK_BACK.map(|share| self.progress(path, (1.0 - share) * length));
        if length > 0.0
            && end + 2.0 * path.quantity_noise() < start.max(before?).max(just_before? - noise)
        {
            let turn = peak(|t| self.progress(path, t), 0.0, length)?.unwrap_or(0.0);
            let advances = self.progress(path, turn)? > start + rounding(path.scales().unit());
            obstacle = Some((Obstacle::Turn, if advances { turn } else { 0.0 }));
        }
        Ok(obstacle)
    }

    fn find_break(&self, path: &mut Path, from: f64, length: f64) -> Result<Option<(f64, f64)>> {
        let least =
            VISIBLE * path.scales().spread(self.from.value()) + 10.0 * path.quantity_noise();
        let is_smooth = |roughness: f64, _, change: f64| {
            roughness.is_finite() && roughness <= SMOOTH * change.abs() + least
        };
        find_break(|t| self.progress(path, t), (from, length), HALVINGS, is_smooth)
    }

    /// The break that lies within `margin` beyond `near`, and the last length that is clear of it.
    fn name_break(&self, path: &mut Path, near: f64, margin: f64) -> Result<(Obstacle, f64)> {
        let mut approach = [0.0; 3];
        for (value, share) in approach.iter_mut().zip(APPROACHES) {
            *value = self.progress(path, near * (1.0 - share))?;
        }
        let (first, second) = (approach[1] - approach[0], approach[2] - approach[1]);
        let clear = (near - margin).max(0.0);
        let size = self.progress(path, near + margin)? - self.progress(path, clear)?;
        let grows = first > VISIBLE * path.scales().unit() && second > SHORT_OF_OBSTACLE * first;
        // Within rounding of a pole, only the jump from one infinity to the other is left.
        let grows =
            grows || (MOST_DIGITS * path.scales().unit()..f64::INFINITY).contains(&size.abs());
        Ok(if grows {
            (Obstacle::Pole, near)
        } else {
            (Obstacle::Jump(size), if size.is_finite() { clear } else { near })
        })
    }
}

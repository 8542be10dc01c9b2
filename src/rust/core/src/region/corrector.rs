//! Finds where a line or an arc leaves the region, by Newton's method within a bracket.

use super::frame::{clamped, room, Place};
use super::surface::{Sample, Sampler};
use nalgebra::Rotation2;
use proflik_model::Result;
use std::f64::consts::PI;

/// A limit that the deviance does not announce is located to this share of the frame, or to
/// `ARC_RESOLUTION` of an arc's radius if that is less.
const RESOLUTION: f64 = 1e-5;
const ARC_RESOLUTION: f64 = 1e-2;

/// A bracket between two fits is a jump once it is this much narrower still.
const JUMP_RESOLUTION: f64 = 1e-4;

/// The first and the longest step along a line, which a gap in the region must not fit within.
const LINE_STEPS: (f64, f64) = (0.01, 0.05);

/// The first and the longest step along an arc, in radians.
const ARC_STEPS: (f64, f64) = (0.05, 0.5);

/// An arc stops short of the way back, where it would find the boundary already traced.
const WIDEST_TURN: f64 = 0.999 * PI;

/// Enough to cross the frame in the longest steps, and then to bisect down to a jump.
const MOST_SAMPLES: usize = 80;

/// A fit with less excess than this is near enough to the region to guide the next.
const GUIDING_EXCESS: f64 = 0.3;

/// A path through the frame, along which the region comes first.
pub enum Track {
    Line {
        from: Place,
        direction: Place,
    },
    /// Around `centre`, from `heading` toward the outside. `turn` is 1 if the region is on the left.
    Arc {
        centre: Place,
        radius: f64,
        heading: Place,
        turn: f64,
    },
}

impl Track {
    fn at(&self, position: f64) -> Place {
        match *self {
            // Rounding must not leave the end short of the side.
            Self::Line { from, direction } if position >= self.range().1 => {
                clamped(from + direction)
            }
            Self::Line { from, direction } => clamped(from + direction * position),
            Self::Arc { centre, radius, heading, turn } => {
                clamped(centre + Rotation2::new(-turn * position) * heading * radius)
            }
        }
    }

    fn velocity(&self, position: f64) -> Place {
        match *self {
            Self::Line { direction, .. } => direction,
            Self::Arc { radius, heading, turn, .. } => {
                let free = Rotation2::new(-turn * (position + PI / 2.0)) * heading * radius;
                free.zip_map(&self.at(position), |v, at| if at > 0.0 && at < 1.0 { v } else { 0.0 })
            }
        }
    }

    fn range(&self) -> (f64, f64) {
        match *self {
            Self::Line { from, direction } => (0.0, room(from, direction)),
            Self::Arc { .. } => (-WIDEST_TURN, WIDEST_TURN),
        }
    }

    fn steps(&self) -> (f64, f64) {
        match self {
            Self::Line { .. } => LINE_STEPS,
            Self::Arc { .. } => ARC_STEPS,
        }
    }

    /// The width of a bracket that locates a limit, in the track's own positions.
    fn resolution(&self) -> f64 {
        match *self {
            Self::Line { .. } => RESOLUTION,
            Self::Arc { radius, .. } => ARC_RESOLUTION.min(RESOLUTION / radius),
        }
    }
}

/// What ends the region at a point.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RegionLimit {
    Cutoff,
    /// The deviance jumps past the cutoff.
    Jump,
    /// The quantities can go no further, or the model is undefined beyond.
    Barrier,
    Frame,
}

pub enum CorrectorOutcome {
    Exit(Box<Sample>, RegionLimit),
    /// The first fit had this excess, which is more than the caller would correct.
    TooFar(f64),
    Failed,
}

/// The last fit inside, and the first position beyond it. That has no excess if it has no fit.
#[derive(Default)]
struct ExitBracket {
    inner: Option<(f64, Sample)>,
    /// A position before the region, from which an arc has yet to enter it.
    before: Option<f64>,
    outer: Option<(f64, Option<f64>)>,
}

impl ExitBracket {
    fn low(&self) -> Option<f64> {
        self.inner.as_ref().map(|inner| inner.0).or(self.before)
    }
}

/// Where a line from a fit inside the region leaves it.
pub fn exit_of_line(
    sampler: &mut dyn Sampler,
    start: &Sample,
    direction: Place,
) -> Result<CorrectorOutcome> {
    let track = Track::Line { from: start.place, direction };
    let bracket = ExitBracket { inner: Some((0.0, start.clone())), ..ExitBracket::default() };
    let slope =
        start.gradient.map(|gradient| gradient.dot(&direction)).filter(|&slope| slope > 0.0);
    if start.is_on_cutoff() && slope.is_some() {
        return Ok(CorrectorOutcome::Exit(Box::new(start.clone()), RegionLimit::Cutoff));
    }
    let first = slope.map_or(LINE_STEPS.0, |slope| LINE_STEPS.0.min(-start.excess / slope));
    search(sampler, &track, start, bracket, first.min(track.range().1), f64::INFINITY)
}

/// Where an arc around `centre` leaves the region, near the position `first`.
pub fn exit_of_arc(
    sampler: &mut dyn Sampler,
    track: &Track,
    centre: &Sample,
    first: f64,
    most_excess: f64,
) -> Result<CorrectorOutcome> {
    search(sampler, track, centre, ExitBracket::default(), first, most_excess)
}

fn search(
    sampler: &mut dyn Sampler,
    track: &Track,
    start: &Sample,
    mut bracket: ExitBracket,
    mut position: f64,
    most_excess: f64,
) -> Result<CorrectorOutcome> {
    let (mut guide, mut stride) = (start.clone(), track.steps().0);
    let mut last: Option<(f64, f64)> = None;
    for count in 0..MOST_SAMPLES {
        let sample = sampler.sample(&guide, track.at(position))?;
        let excess = sample.as_ref().map(|sample| sample.excess);
        if let Some(excess) = excess.filter(|excess| count == 0 && excess.abs() > most_excess) {
            return Ok(CorrectorOutcome::TooFar(excess.abs()));
        }
        let exact = sample.as_ref().and_then(|s| Some(s.gradient?.dot(&track.velocity(position))));
        let secant = excess.zip(last).map(|(now, (at, then))| (now - then) / (position - at));
        let newton = excess.zip(exact.or(secant).filter(|&slope| slope > 0.0));
        let newton = newton.map(|(excess, slope)| position - excess / slope);
        // Newton's method has lost its way if it does not halve the excess.
        let slow = excess.zip(last).is_some_and(|(now, (_, then))| now.abs() > then.abs() / 2.0);
        last = excess.map(|excess| (position, excess));
        let entering = exact.is_some_and(|slope| slope < 0.0);
        if let Some(sample) = sample.as_ref().filter(|sample| sample.is_on_cutoff() && !entering) {
            return Ok(CorrectorOutcome::Exit(Box::new(sample.clone()), RegionLimit::Cutoff));
        }
        // Only a fit that sets out from next door shows that a position is outside.
        let is_confirmation = bracket.outer.is_some_and(|outer| outer.0 == position);
        match sample.clone().filter(Sample::is_inside) {
            Some(inside) => {
                bracket.outer = bracket.outer.filter(|_| !is_confirmation);
                bracket.inner = Some((position, inside));
            }
            None if is_confirmation => {
                let limit = if excess.is_some() { RegionLimit::Jump } else { RegionLimit::Barrier };
                return Ok(exit_at(bracket, limit));
            }
            None if entering && bracket.inner.is_none() => bracket.before = Some(position),
            None => bracket.outer = Some((position, excess)),
        }
        let inner = bracket.inner.as_ref().map_or(start, |inner| &inner.1);
        guide = sample.filter(|s| s.excess < GUIDING_EXCESS).unwrap_or_else(|| inner.clone());
        position = match (bracket.low(), bracket.outer) {
            (Some(low), Some((high, beyond))) => {
                let share = if beyond.is_some() { JUMP_RESOLUTION } else { 1.0 };
                if high - low < share * track.resolution() {
                    guide = inner.clone();
                    high
                } else {
                    let usable = |next: &f64| !slow && low < *next && *next < high;
                    newton.filter(usable).unwrap_or((low + high) / 2.0)
                }
            }
            (low, _) => {
                let way = if low.is_some() { 1.0 } else { -1.0 };
                stride = track.steps().1.min(2.0 * stride);
                let wanted = newton.map(|next| (next - position) * way).filter(|&step| step > 0.0);
                let step = wanted.map_or(stride, |step| step.min(track.steps().1));
                let next = (position + way * step).clamp(track.range().0, track.range().1);
                if next == position {
                    let is_line = matches!(track, Track::Line { .. });
                    return Ok(if is_line {
                        exit_at(bracket, RegionLimit::Frame)
                    } else {
                        CorrectorOutcome::Failed
                    });
                }
                next
            }
        };
    }
    Ok(CorrectorOutcome::Failed)
}

fn exit_at(bracket: ExitBracket, limit: RegionLimit) -> CorrectorOutcome {
    bracket
        .inner
        .map_or(CorrectorOutcome::Failed, |inner| CorrectorOutcome::Exit(Box::new(inner.1), limit))
}

//! Follows the boundary from one of its points until it closes.
//!
//! The predictor goes along the tangent. The corrector moves on a circle around the last point, and
//! so finds the way around a corner too. Where the region meets the frame, the boundary follows that.

use super::corrector::{exit_of_arc, exit_of_line, CorrectorOutcome, RegionLimit, Track};
use super::frame::{nearest_axis, room, to_the_left, Place, Side};
use super::outline::{Outline, Vertex, SAG};
use super::rivals::Rivals;
use super::surface::{Sample, Sampler};
use crate::thresholds::VISIBLE;
use proflik_model::{watch, Result};

/// Steps as shares of the frame. The least is that at which fits stay inside the frame's sides.
const FIRST_STEP: f64 = 0.02;
const LONGEST_STEP: f64 = 0.1;
const LEAST_STEP: f64 = 1e-7;

/// A step changes by a factor in this range, and aims at this share of the length that would do.
const STEP_CHANGE: (f64, f64) = (0.25, 2.0);
const SAFETY: f64 = 0.85;

/// A tangent ends four times as far from a parabola as its chord strays. Twice that is not corrected.
const MOST_EXCESS: f64 = 8.0 * SAG;

/// The bend of the last step is carried forward up to this angle. More is a corner.
const SMOOTH_BEND: f64 = 0.2;

/// A boundary that takes more steps is no curve that a figure could show.
const MOST_STEPS: usize = 3000;

/// What lies within this of a point where the walk stalls is part of a cusp.
const CUSP: f64 = 1e-4;

/// Every so many vertices are fitted again from inside the region, to look for a higher optimum.
const RECHECK_INTERVAL: usize = 8;

/// The outline through the point at which a line from `anchor` left the region, in `direction`.
pub fn trace(
    sampler: &mut dyn Sampler,
    anchor: &Sample,
    exit: Sample,
    limit: RegionLimit,
    direction: Place,
) -> Result<Outline> {
    let rivals = &mut Rivals::new(sampler);
    let start = |turn: f64| vertex(exit.clone(), limit, to_the_left(direction) * turn, turn);
    let (mut forward, closed) = Walk::new(start(1.0), 1.0).run(rivals, anchor)?;
    if closed {
        return Ok(Outline(forward));
    }
    let (mut backward, closed) = Walk::new(start(-1.0), -1.0).run(rivals, anchor)?;
    backward.reverse();
    backward.iter_mut().for_each(|vertex| vertex.heading = -vertex.heading);
    if !closed {
        let last = forward.last_mut().expect("the start");
        last.before_gap = (last.place() - backward[0].place()).norm() > CUSP;
        backward.pop();
        backward.append(&mut forward);
    }
    Ok(Outline(backward))
}

/// `arrival` is the heading, unless the deviance gives a better one.
fn vertex(sample: Sample, limit: RegionLimit, arrival: Place, turn: f64) -> Vertex {
    let mut vertex = Vertex { sample, limit, heading: arrival.normalize(), before_gap: false };
    if let Some(normal) = vertex.normal() {
        vertex.heading = to_the_left(normal.normalize()) * turn;
    }
    vertex
}

struct Walk {
    vertices: Vec<Vertex>,
    /// 1 with the region on the left, and -1 with it on the right.
    turn: f64,
    step: f64,
    /// The turn toward the region per unit of length, over the last step.
    curvature: f64,
    /// Whether the last vertex is where the boundary leaves the frame.
    leaves_frame: bool,
}

impl Walk {
    fn new(start: Vertex, turn: f64) -> Self {
        Self { vertices: vec![start], turn, step: FIRST_STEP, curvature: 0.0, leaves_frame: false }
    }

    /// The vertices, and whether they close.
    fn run(mut self, rivals: &mut Rivals, anchor: &Sample) -> Result<(Vec<Vertex>, bool)> {
        for _ in 0..MOST_STEPS {
            watch::checkpoint()?;
            rivals.deepest = None;
            let next = match self.way_along_frame() {
                Some(direction) => self.follow_frame(rivals, direction)?,
                None => self.follow_curve(rivals)?,
            };
            if let Some(next) = next {
                if let Some(first) = self.vertex_passed(&next) {
                    return Ok((self.vertices.split_off(first), true));
                }
                self.vertices.push(next);
                if self.vertices.len().is_multiple_of(RECHECK_INTERVAL) {
                    self.retreat(rivals, anchor)?;
                }
                continue;
            }
            // A step may fail because its fits slipped to a higher optimum.
            if let Some(deepest) = rivals.deepest.take().filter(|sample| sample.excess < -SAG) {
                self.retreat(rivals, &deepest)?;
            }
            if self.step < LEAST_STEP && !self.cross_cusp(rivals)? {
                break;
            }
        }
        Ok((self.vertices, false))
    }

    /// Gives up the last vertices, as far back as fits from `guide` show them to lie inside.
    fn retreat(&mut self, rivals: &mut Rivals, guide: &Sample) -> Result<()> {
        let mut better: Option<Sample> = None;
        while matches!(self.last().limit, RegionLimit::Cutoff | RegionLimit::Jump) {
            let last = self.last().clone();
            let Some(lead) = rivals.lead_over(&last.sample, better.as_ref().unwrap_or(guide))?
            else {
                break;
            };
            (self.step, self.curvature, self.leaves_frame) = (FIRST_STEP, 0.0, false);
            if Side::all_at(lead.place).count() > 0 || self.vertices.len() == 1 {
                return self.move_last_out(rivals, lead);
            }
            self.vertices.pop();
            better = Some(lead);
        }
        if let Some(better) = better {
            self.step = (better.place - self.last().place()).norm() / 2.0;
            self.leaves_frame = self.last().limit != RegionLimit::Frame;
            rivals.add(self.last().sample.clone(), better);
        }
        Ok(())
    }

    /// There is no going back from the start or from the frame, so that vertex moves outward.
    fn move_last_out(&mut self, rivals: &mut Rivals, better: Sample) -> Result<()> {
        let heading = self.last().heading;
        let outward = nearest_axis(to_the_left(heading) * -self.turn);
        let outcome = match Side::all_at(better.place).count() {
            0 => exit_of_line(rivals, &better, outward)?,
            _ => CorrectorOutcome::Exit(Box::new(better), RegionLimit::Frame),
        };
        if let CorrectorOutcome::Exit(sample, limit) = outcome {
            self.vertices.pop();
            self.vertices.push(vertex(*sample, limit, heading, self.turn));
        }
        Ok(())
    }

    fn last(&self) -> &Vertex {
        self.vertices.last().expect("the start")
    }

    fn way_along_frame(&self) -> Option<Place> {
        let place = self.last().place();
        let mut ways = Side::all_at(place).map(|side| side.heading(self.turn));
        ways.find(|&way| !self.leaves_frame && room(place, way) > 0.0)
    }

    fn follow_frame(
        &mut self,
        sampler: &mut dyn Sampler,
        direction: Place,
    ) -> Result<Option<Vertex>> {
        let outcome = exit_of_line(sampler, &self.last().sample, direction)?;
        self.leaves_frame = !matches!(outcome, CorrectorOutcome::Exit(_, RegionLimit::Frame));
        self.curvature = 0.0;
        let CorrectorOutcome::Exit(sample, limit) = outcome else { return Ok(None) };
        let inward = to_the_left(direction) * self.turn;
        let next = vertex(*sample, limit, inward, self.turn);
        let last = self.vertices.last_mut().expect("the start");
        if next.place() == last.place() {
            *last = next;
            return Ok(None);
        }
        last.heading = direction;
        Ok(Some(next))
    }

    fn follow_curve(&mut self, sampler: &mut dyn Sampler) -> Result<Option<Vertex>> {
        let (last, radius, turn) = (self.last(), self.step, self.turn);
        let arc = Track::Arc { centre: last.place(), radius, heading: last.heading, turn };
        let bend = Some(self.curvature * radius / 2.0).filter(|bend| bend.abs() < SMOOTH_BEND);
        let most_excess = if last.normal().is_some() { MOST_EXCESS } else { f64::INFINITY };
        let outcome = exit_of_arc(sampler, &arc, &last.sample, -bend.unwrap_or(0.0), most_excess)?;
        let (next, error) = match outcome {
            // An arc that is cut off by the frame runs back through its own centre.
            CorrectorOutcome::Exit(sample, limit)
                if Side::shared_by(last.place(), sample.place).is_none() =>
            {
                let chord = sample.place - last.place();
                let next = vertex(*sample, limit, chord, turn);
                let error = chord_error(last, &next);
                (Some(next).filter(|_| error <= 1.0), error)
            }
            CorrectorOutcome::TooFar(excess) => (None, excess / (4.0 * SAG)),
            _ => (None, f64::INFINITY),
        };
        if let Some(next) = &next {
            let angle = last.heading.perp(&next.heading).atan2(last.heading.dot(&next.heading));
            self.curvature = turn * angle / (next.place() - last.place()).norm();
            self.leaves_frame = false;
        }
        let change = (SAFETY / error.sqrt()).max(STEP_CHANGE.0).min(STEP_CHANGE.1);
        self.step = LONGEST_STEP.min(radius * change);
        Ok(next)
    }

    /// The tip of a very thin region is too sharp to be followed round. So a line goes across the
    /// region just before it, and the walk goes on from the other side.
    fn cross_cusp(&mut self, sampler: &mut dyn Sampler) -> Result<bool> {
        let tip = self.last().place();
        let Some(side) = self.vertices.iter().rfind(|vertex| (vertex.place() - tip).norm() > CUSP)
        else {
            return Ok(false);
        };
        let direction = nearest_axis(to_the_left(side.heading) * self.turn);
        let CorrectorOutcome::Exit(sample, limit) = exit_of_line(sampler, &side.sample, direction)?
        else {
            return Ok(false);
        };
        let next = vertex(*sample, limit, -side.heading, self.turn);
        let width = (next.place() - side.place()).norm();
        let is_across = width > 0.0 && width < VISIBLE && next.heading.dot(&side.heading) < 0.0;
        if is_across {
            self.vertices.push(next);
            (self.step, self.curvature) = (CUSP, 0.0);
        }
        Ok(is_across)
    }

    /// The earlier vertex that the chord to `next` passes again, in the same direction.
    fn vertex_passed(&self, next: &Vertex) -> Option<usize> {
        let (last, count) = (self.last(), self.vertices.len());
        let chord = next.place() - last.place();
        self.vertices[..count.saturating_sub(2)].iter().position(|earlier| {
            let share = last.share_toward(next, earlier.place());
            share.is_some_and(|share| (0.0..=1.0).contains(&share))
                && earlier.heading.dot(&chord) > 0.0
        })
    }
}

/// How far a chord strays from the boundary, as a multiple of what is allowed.
fn chord_error(from: &Vertex, to: &Vertex) -> f64 {
    let chord = to.place() - from.place();
    let at_end = |vertex: &Vertex| {
        let visible = vertex.heading.angle(&chord) * chord.norm() / VISIBLE;
        vertex.normal().map_or(0.0, |normal| normal.dot(&chord).abs() / SAG).max(visible) / 4.0
    };
    at_end(from).max(at_end(to))
}

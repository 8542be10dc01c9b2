//! The joint confidence region of two quantities. `docs/regions.md` states the method.
//!
//! - `frame`, `surface`: where the region is traced, and the fits there.
//! - `corrector`: where a line or an arc leaves the region.
//! - `outline`, `rivals`, `trace`: one closed curve of the boundary.
//! - `pieces`: all of them.

mod corrector;
mod frame;
mod outline;
mod pieces;
mod rivals;
mod surface;
mod trace;

pub use frame::Axis;

use crate::budget::Budget;
use crate::problem::Problem;
use corrector::RegionLimit;
use frame::{Place, Side};
use outline::{Outline, Vertex};
use pieces::Pieces;
use proflik_model::{watch, Error, Likelihood, Quantity, Result};
use surface::Surface;

/// A witness within this of the cutoff is a point of the boundary.
const ON_CUTOFF: f64 = 2e-6;

const DEPENDENT: &str = "The two terms cannot vary apart: one is constant, made of steps or a \
    function of the other. So they have no joint region.";

/// A point of the parameters that is known to lie in the region.
pub struct Witness {
    pub parameters: Vec<f64>,
    pub deviance: f64,
    /// An optimum's own outline may reach beyond one that already holds it.
    pub is_optimum: bool,
}

pub struct Task {
    pub axes: [Axis; 2],
    pub maximum: f64,
    pub cutoff: f64,
    /// The best first.
    pub witnesses: Vec<Witness>,
    pub budget: Budget,
}

/// What the boundary is, from one point to the next.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stretch {
    Crossing,
    Bound,
    /// A side of the frame, beyond which the region goes on.
    Open,
    Unresolved,
}

pub struct Region {
    /// Closed curves with the region on their left.
    pub pieces: Vec<Vec<([f64; 2], Stretch)>>,
    /// Whether they hold every witness within the frame.
    pub is_complete: bool,
    /// The greatest log-likelihood that any fit reached.
    pub highest: f64,
}

pub fn region<'a>(
    likelihood: &'a mut dyn Likelihood,
    quantities: Vec<Box<dyn Quantity + 'a>>,
    task: &Task,
) -> Result<Region> {
    let mut problem = Problem::new(likelihood, quantities, &task.witnesses[0].parameters, |_| true);
    problem.budget = task.budget;
    problem.minding_plateaus(|problem| trace_pieces(problem, task))
}

fn trace_pieces(problem: &mut Problem, task: &Task) -> Result<Region> {
    let mut surface = Surface::new(problem, task.axes, task.maximum, task.cutoff);
    let (mut pieces, mut places, mut ends) = (Pieces::default(), Vec::new(), Vec::new());
    let mut has_started = false;
    for (index, witness) in task.witnesses.iter().enumerate() {
        watch::progress("Region", index as f64 / task.witnesses.len() as f64)?;
        let Some(place) = surface.place_of(&witness.parameters)? else { continue };
        if witness.is_optimum || !pieces.cover(place) {
            let start = surface.sample_from(&witness.parameters, place)?;
            if let Some(start) = start.filter(|start| start.is_inside()) {
                has_started = true;
                pieces.explore(&mut surface, &start)?;
            }
        }
        places.push(place);
        ends.extend(((witness.deviance - task.cutoff).abs() < ON_CUTOFF).then_some(place));
    }
    if !has_started {
        return Err(Error::refused("quantity", DEPENDENT));
    }
    Ok(Region {
        pieces: pieces
            .outlines
            .iter()
            .map(|outline| boundary(outline, &ends, &task.axes))
            .collect(),
        is_complete: places.into_iter().all(|place| pieces.cover(place)),
        highest: surface.highest,
    })
}

/// The vertices as values. The `ends` of each quantity's own set join them, so that the region
/// reaches exactly as far as those.
fn boundary(outline: &Outline, ends: &[Place], axes: &[Axis; 2]) -> Vec<([f64; 2], Stretch)> {
    let stretches = Vec::from_iter(outline.chords().map(|(from, to)| stretch(from, to, axes)));
    let vertices =
        outline.0.iter().enumerate().map(|(index, vertex)| ((index, 0.0), vertex.place()));
    let added = ends.iter().filter_map(|&end| Some((outline.chord_under(end)?, end)));
    let added = added.filter(|((index, _), _)| stretches[*index] == Stretch::Crossing);
    let mut points = Vec::from_iter(vertices.chain(added));
    points.sort_by(|(a, _), (b, _)| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
    points.dedup_by_key(|point| point.1);
    let values = |place: Place| [0, 1].map(|k| axes[k].reported(place[k]));
    points.into_iter().map(|((index, _), place)| (values(place), stretches[index])).collect()
}

fn stretch(from: &Vertex, to: &Vertex, axes: &[Axis; 2]) -> Stretch {
    match Side::shared_by(from.place(), to.place()) {
        _ if from.before_gap => Stretch::Unresolved,
        Some(side) if axes[side.axis].open[usize::from(side.is_high)] => Stretch::Open,
        Some(_) => Stretch::Bound,
        None if !from.sample.fit.stop().is_converged() => Stretch::Unresolved,
        None if matches!(from.limit, RegionLimit::Barrier | RegionLimit::Frame) => Stretch::Bound,
        None => Stretch::Crossing,
    }
}

//! A closed curve of the boundary, as a polygon of fits.

use super::corrector::RegionLimit;
use super::frame::{to_the_left, Place};
use super::surface::Sample;
use crate::thresholds::VISIBLE;

/// A chord may stray from the boundary by this much excess, and by what is `VISIBLE` of the frame.
/// That takes about 60 points around an ellipse of any shape, and 0.2% of its area.
pub const SAG: f64 = 1.5e-3;

/// A point of the boundary is within this many times those of its chord, also at a corner.
const NEAR: f64 = 6.0;

#[derive(Clone)]
pub struct Vertex {
    pub sample: Sample,
    pub limit: RegionLimit,
    /// The way on along the boundary.
    pub heading: Place,
    /// Whether the boundary from here to the next vertex could not be followed.
    pub before_gap: bool,
}

impl Vertex {
    pub fn place(&self) -> Place {
        self.sample.place
    }

    /// The gradient of the excess, if the boundary runs across it.
    pub fn normal(&self) -> Option<Place> {
        self.sample.gradient.filter(|_| self.limit == RegionLimit::Cutoff)
    }

    /// How far along the chord from here to `next` a place lies, if it is on that chord.
    pub fn share_toward(&self, next: &Self, place: Place) -> Option<f64> {
        let chord = next.place() - self.place();
        let share = (place - self.place()).dot(&chord) / chord.norm_squared();
        let offset = place - self.place() - chord * if share > 0.0 { share.min(1.0) } else { 0.0 };
        let normals = [self, next].map(Self::normal);
        let excess = normals.map(|normal| normal.map_or(0.0, |normal| normal.dot(&offset).abs()));
        (offset.norm() <= NEAR * VISIBLE && excess[0].min(excess[1]) <= NEAR * SAG).then_some(share)
    }
}

/// The region lies on the left, so a hole runs clockwise.
#[derive(Clone)]
pub struct Outline(pub Vec<Vertex>);

impl Outline {
    pub fn chords(&self) -> impl Iterator<Item = (&Vertex, &Vertex)> {
        self.0.iter().zip(self.0.iter().cycle().skip(1))
    }

    /// Negative for a hole.
    pub fn area(&self) -> f64 {
        let origin = self.0[0].place();
        self.chords().map(|(a, b)| (a.place() - origin).perp(&(b.place() - origin))).sum::<f64>()
            / 2.0
    }

    pub fn passes(&self, place: Place) -> bool {
        self.chords().any(|(from, to)| from.share_toward(to, place).is_some())
    }

    /// Whether a place is within the polygon, by the count of chords on one side of it.
    pub fn encloses(&self, place: Place) -> bool {
        let crosses = |(from, to): &(&Vertex, &Vertex)| {
            let (a, b) = (from.place() - place, to.place() - place);
            (a.y > 0.0) != (b.y > 0.0) && a.x - a.y * (b.x - a.x) / (b.y - a.y) > 0.0
        };
        self.chords().filter(crosses).count() % 2 == 1
    }

    pub fn reaches(&self, place: Place) -> bool {
        self.encloses(place) || self.passes(place)
    }

    pub fn nearest(&self, place: Place) -> &Vertex {
        let distance = |vertex: &Vertex| (vertex.place() - place).norm();
        self.0.iter().min_by(|a, b| distance(a).total_cmp(&distance(b))).expect("a vertex")
    }

    /// The chord that a point of the cutoff bulges from, and how far along it.
    pub fn chord_under(&self, place: Place) -> Option<(usize, f64)> {
        let candidates = self.chords().enumerate().filter_map(|(index, (from, to))| {
            let share = from.share_toward(to, place).filter(|share| (0.0..1.0).contains(share))?;
            let across = to_the_left((to.place() - from.place()).normalize());
            Some((index, share, across.dot(&(place - from.place())).abs()))
        });
        candidates.min_by(|a, b| a.2.total_cmp(&b.2)).map(|(index, share, _)| (index, share))
    }
}

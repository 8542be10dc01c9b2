//! Gathers outlines until they hold every point that is known to lie in the region.

use super::corrector::{exit_of_line, CorrectorOutcome};
use super::frame::Place;
use super::outline::Outline;
use super::surface::{Sample, Sampler, Surface};
use super::trace::trace;
use crate::thresholds::MOST_BRANCHES;
use proflik_model::Result;

#[derive(Default)]
pub struct Pieces {
    pub outlines: Vec<Outline>,
    traced: usize,
}

impl Pieces {
    pub fn cover(&self, place: Place) -> bool {
        let depth =
            |outline: &Outline| outline.area().signum() * f64::from(outline.encloses(place));
        self.pass(place) || self.outlines.iter().map(depth).sum::<f64>() > 0.0
    }

    fn pass(&self, place: Place) -> bool {
        self.outlines.iter().any(|outline| outline.passes(place))
    }

    /// Goes out from a fit in four directions. Wherever that leaves the region at a boundary not yet
    /// known, be it of a piece or of a hole, that is traced.
    pub fn explore(&mut self, surface: &mut Surface, start: &Sample) -> Result<()> {
        for direction in [Place::x(), Place::y(), -Place::x(), -Place::y()] {
            let CorrectorOutcome::Exit(exit, limit) = exit_of_line(surface, start, direction)?
            else {
                continue;
            };
            if !self.pass(exit.place) && self.traced < MOST_BRANCHES {
                self.traced += 1;
                let outline = trace(surface, start, *exit, limit, direction)?;
                self.add(surface, outline)?;
            }
        }
        Ok(())
    }

    /// Where the other parameters have two optima, each has an outline, and these may overlap.
    fn add(&mut self, surface: &mut Surface, new: Outline) -> Result<()> {
        let is_within = |inner: &Outline, outer: &Outline| {
            outer.area() > 0.0 && inner.0.iter().all(|vertex| outer.reaches(vertex.place()))
        };
        if new.area() <= 0.0 {
            self.outlines.extend((new.area() < 0.0).then_some(new));
            return Ok(());
        }
        if new.0.iter().all(|vertex| self.cover(vertex.place())) {
            return Ok(());
        }
        self.outlines.retain(|old| old.area() < 0.0 || !is_within(old, &new));
        let enters = |a: &Outline, b: &Outline| a.0.iter().any(|vertex| b.encloses(vertex.place()));
        let overlaps = |old: &Outline| old.area() > 0.0 && enters(old, &new);
        let (mut sheets, apart): (Vec<_>, Vec<_>) = self.outlines.drain(..).partition(overlaps);
        self.outlines = apart;
        if sheets.is_empty() {
            self.outlines.push(new);
        } else {
            sheets.push(new);
            self.outlines.push(Union { surface, sheets: &sheets }.outline()?);
        }
        Ok(())
    }
}

/// The least deviance over the optima that several outlines follow.
struct Union<'u, 'p, 'a> {
    surface: &'u mut Surface<'p, 'a>,
    sheets: &'u [Outline],
}

impl Union<'_, '_, '_> {
    /// It sets out from the point furthest to the right, which no sheet can hide.
    fn outline(&mut self) -> Result<Outline> {
        let vertices = self.sheets.iter().flat_map(|sheet| &sheet.0);
        let start = vertices.max_by(|a, b| a.place().x.total_cmp(&b.place().x)).expect("a vertex");
        trace(self, &start.sample, start.sample.clone(), start.limit, Place::x())
    }
}

impl Sampler for Union<'_, '_, '_> {
    fn sample(&mut self, guide: &Sample, place: Place) -> Result<Option<Sample>> {
        let mut found = Vec::from_iter(self.surface.sample(guide, place)?);
        for sheet in self.sheets.iter().filter(|sheet| sheet.reaches(place)) {
            found.extend(self.surface.sample(&sheet.nearest(place).sample, place)?);
        }
        Ok(Sample::best(found))
    }
}

//! Fits near a place where the other parameters switch from one optimum to another.

use super::frame::Place;
use super::surface::{Sample, Sampler};
use proflik_model::Result;

/// A sampler that also sets out from the rivals near a place, and keeps the best fit.
pub struct Rivals<'s> {
    sampler: &'s mut dyn Sampler,
    /// Each with the distance within which it is tried.
    guides: Vec<(Sample, f64)>,
    /// The fit furthest inside the region since this was last taken.
    pub deepest: Option<Sample>,
}

impl<'s> Rivals<'s> {
    pub fn new(sampler: &'s mut dyn Sampler) -> Self {
        Self { sampler, guides: Vec::new(), deepest: None }
    }

    /// The best optimum changes somewhere between two fits.
    pub fn add(&mut self, before: Sample, after: Sample) {
        let reach = 2.0 * (after.place - before.place).norm();
        self.guides.extend([(before, reach), (after, reach)]);
    }

    /// The fit from `guide` at the place of `other`, if it is on a higher optimum there.
    pub fn lead_over(&mut self, other: &Sample, guide: &Sample) -> Result<Option<Sample>> {
        Ok(self.sampler.sample(guide, other.place)?.filter(|sample| sample.leads(other)))
    }
}

impl Sampler for Rivals<'_> {
    fn sample(&mut self, guide: &Sample, place: Place) -> Result<Option<Sample>> {
        let mut found = Vec::from_iter(self.sampler.sample(guide, place)?);
        for (rival, reach) in &self.guides {
            if (rival.place - place).norm() <= *reach {
                found.extend(self.sampler.sample(rival, place)?);
            }
        }
        let best = Sample::best(found);
        self.deepest = Sample::best(self.deepest.take().into_iter().chain(best.clone()));
        Ok(best)
    }
}

//! A variance that is always 0: the independent part of a residual that is itself a field. It keeps
//! its entry in a point, since the sparse equations are solved a little above 0.

use super::structure::{Labels, Role, Structure};
use crate::algebra::small::Small;
use proflik_model::Bounds;

pub struct Absent;

impl Structure for Absent {
    fn rows(&self) -> usize {
        1
    }

    fn roles(&self) -> &[Role] {
        &[]
    }

    fn names(&self, _: &Labels) -> Vec<String> {
        Vec::new()
    }

    fn bounds(&self) -> Bounds {
        Bounds::uniform(0, 0.0, 0.0)
    }

    fn fill_entries(&self, _: &[f64], entries: &mut [f64]) {
        entries.fill(0.0);
    }

    fn parameters(&self, _: &Small) -> Vec<f64> {
        Vec::new()
    }

    fn jacobian(&self, _: &[f64]) -> Small {
        Small::zeros(1, 0)
    }

    fn curvature(&self, _: &[f64], _: &[f64]) -> Small {
        Small::zeros(0, 0)
    }

    fn is_in_entries(&self) -> bool {
        true
    }
}

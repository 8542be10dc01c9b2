//! A likelihood that integrates each subject's random effects. `docs/populations.md` states the
//! method.
//!
//! The effects here are standard normal. The tape turns them into the model's own, so a covariance
//! may be singular, and its parameters are like any others. All subjects are computed together.

mod conditional;
mod correction;
mod modes;
mod population;
mod subjects;

pub use correction::Anchor;
pub use subjects::{Subjects, Summary};

use crate::model::{Model, Spec};
use correction::Corrected;
use nalgebra::allocator::Allocator;
use nalgebra::{DefaultAllocator, Dim, Dyn, U1, U2, U3};
use population::Population;
use proflik_model::Result;

pub struct Integration {
    /// As in `normal_rule`.
    pub nodes: usize,
    /// The parameters that are variances, each with an effect that its root multiplies.
    pub variances: Vec<(usize, usize)>,
    /// Those that are correlations.
    pub correlations: Vec<usize>,
    /// Values of a finer rule, through which the likelihood is made to pass.
    pub anchors: Vec<Anchor>,
}

/// The matrices of a few effects have their size when they are compiled, and so need no allocation.
pub fn open(spec: &Spec, integration: &Integration) -> Result<Box<dyn Model>> {
    fn of_size<D: Dim>(spec: &Spec, integration: &Integration, size: D) -> Result<Box<dyn Model>>
    where
        DefaultAllocator: Allocator<D> + Allocator<D, D>,
        Population<D>: Model,
    {
        let mut population = Population::new(spec, integration, size)?;
        if integration.anchors.is_empty() {
            return Ok(Box::new(population));
        }
        let gaps = Vec::from_iter(integration.anchors.iter().map(|one| population.gap_to(one)));
        Ok(Box::new(Corrected::new(Box::new(population), &gaps)))
    }
    match spec.tape.calls.iter().filter(|call| call.name == "effect").count() {
        1 => of_size(spec, integration, U1),
        2 => of_size(spec, integration, U2),
        3 => of_size(spec, integration, U3),
        count => of_size(spec, integration, Dyn(count)),
    }
}

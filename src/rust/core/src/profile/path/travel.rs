//! Follows the path from a fit to a given value of the quantity, in as many steps as it takes.

use super::step::Step;
use super::tangent::Stride;
use crate::optimize::State;
use crate::profile::tracer::{Purpose, Traced, Tracer};

#[derive(Clone)]
pub enum Solved {
    At(Box<State>),
    /// The quantity cannot take the value.
    OutOfRange,
    Failed,
}

impl Solved {
    pub fn state_mut(&mut self) -> Option<&mut State> {
        match self {
            Self::At(state) => Some(state),
            _ => None,
        }
    }

    pub fn state(self) -> Option<State> {
        match self {
            Self::At(state) => Some(*state),
            _ => None,
        }
    }
}

impl Tracer<'_, '_> {
    /// Follows the path from a fit to the value `q`, showing `keep` every fit on the way.
    pub fn travel(
        &mut self,
        from: &State,
        q: f64,
        purpose: Purpose,
        keep: &mut dyn FnMut(&State),
    ) -> Traced<Solved> {
        let (mut here, mut secant) = (from.clone(), None);
        for steps in 0..200 {
            if here.q == q {
                return Ok(Solved::At(Box::new(here)));
            }
            // Where the quantity only nears a value, the deviance grows beyond any use first.
            let deviance = self.deviance(&here);
            if deviance > 1e15
                || (purpose == Purpose::Curve && deviance > 100.0 * self.cutoff.largest())
            {
                return Ok(Solved::OutOfRange);
            }
            let growth = if steps == 0 { 30.0 } else { 3.0 };
            let stride = Stride { change: q - here.q, target: Some(q), growth, secant };
            let next = match self.advance(&here, &stride, purpose)? {
                Step::To(next) => *next,
                Step::Stuck { established: true } if self.has_arrived(&here, q) => {
                    return Ok(Solved::At(Box::new(State { q, ..self.refit(&here, purpose)? })));
                }
                Step::Stuck { established: true } => return Ok(Solved::OutOfRange),
                _ => break,
            };
            keep(&next);
            secant = Some((&next.x - &here.x) / (next.q - here.q));
            here = next;
        }
        Ok(Solved::Failed)
    }

    fn has_arrived(&self, here: &State, q: f64) -> bool {
        let scale = self.scale(q);
        (q - here.q).abs() <= 1e-7 * scale.min(here.quantity_width()) + 1e-13 * scale
    }

    /// The fit at `q` on the path through `from`, if the path gets there.
    pub fn follow(&mut self, from: &State, q: f64, purpose: Purpose) -> Traced<Option<State>> {
        Ok(self.travel(from, q, purpose, &mut |_| ())?.state())
    }
}

//! The branches found so far for one quantity.

use crate::optimize::{State, Vector};
use crate::profile::branch::{Branch, Terminus};
use crate::profile::result::{Checks, Status};

/// More branches than this means a quantity that oscillates; its ends are then left unresolved.
pub(super) const MOST_BRANCHES: usize = 40;

#[derive(Default)]
pub struct Found {
    pub branches: Vec<Branch>,
    /// Points of the curve on short branches that pass over the others within the set.
    pub detours: Vec<Vector>,
    pub checks: Checks,
    /// Whether witnesses were left over when the branches ran out.
    pub overflowed: bool,
}

impl Found {
    pub fn covers(&self, q: f64) -> bool {
        self.branches.iter().any(|branch| branch.covers(q))
    }

    /// The union of the branches' stretches, as pairs of ends in increasing order.
    pub fn pieces(&self) -> Vec<[&Terminus; 2]> {
        let mut ends: Vec<&Terminus> =
            self.branches.iter().flat_map(|branch| &branch.ends).collect();
        // Adding zero puts -0 and 0 together.
        ends.sort_by(|a, b| {
            (a.value + 0.0).total_cmp(&(b.value + 0.0)).then(a.side.total_cmp(&b.side))
        });
        let (mut pieces, mut open) = (Vec::new(), Vec::new());
        for end in ends {
            if end.side < 0.0 {
                open.push(end);
            } else if let Some(low) = open.pop().filter(|_| open.is_empty()) {
                pieces.push([low, end]);
            }
        }
        pieces
    }

    /// The points, besides the maximum, from which fits must set out to find this profile again.
    pub fn seeds(&self) -> impl Iterator<Item = &Vector> {
        self.branches[1..].iter().map(|branch| &branch.origin.x).chain(&self.detours)
    }

    /// The fits at those ends of the set where the deviance reaches the cutoff.
    pub fn crossings(&self) -> impl Iterator<Item = &State> {
        let ends = self.pieces().into_iter().flatten();
        ends.filter(|end| end.status == Status::Crossing).map(|end| &end.state)
    }
}

//! The branches found so far for one quantity, and their union.

use crate::continuation::{Branch, Path, Solved, Traced};
use crate::endpoint::{Basis, FoundEnd, Status};
use crate::linear::Vector;
use crate::precision::Accuracy;
use crate::sqp::Fit;
use crate::thresholds::NEGLIGIBLE;

/// A branch, with the ends of those stretches of it that lie in the set.
pub struct BranchInSet {
    pub branch: Branch,
    pub ends: Vec<FoundEnd>,
}

impl BranchInSet {
    pub fn covers(&self, value: f64) -> bool {
        let passed = |side: f64| {
            self.ends.iter().filter(|end| end.side == side && end.verdict.value < value).count()
        };
        passed(-1.0) > passed(1.0) || self.ends.iter().any(|end| end.verdict.value == value)
    }

    /// How far beyond this branch's nearest end toward `side` a value lies.
    fn gap_to(&self, value: f64, side: f64) -> f64 {
        let gaps = self
            .ends
            .iter()
            .filter(|end| end.side == side)
            .map(|end| side * (value - end.verdict.value));
        gaps.filter(|&gap| gap >= 0.0).fold(f64::INFINITY, f64::min)
    }
}

/// The stretches that have passed more lower ends than upper ones, in increasing order.
fn stretches<'e>(ends: impl Iterator<Item = &'e FoundEnd>) -> Vec<[&'e FoundEnd; 2]> {
    let mut ends = Vec::from_iter(ends);
    // Adding zero puts -0 and 0 together.
    let key = |end: &FoundEnd| end.verdict.value + 0.0;
    ends.sort_by(|a, b| key(a).total_cmp(&key(b)).then(a.side.total_cmp(&b.side)));
    let (mut stretches, mut low, mut depth) = (Vec::new(), None, 0.0);
    for end in ends {
        depth -= end.side;
        if depth > 0.0 {
            low = low.or(Some(end));
        } else {
            stretches.extend(low.take().map(|low| [low, end]));
        }
    }
    stretches
}

#[derive(Default)]
pub struct Set {
    pub(super) parts: Vec<BranchInSet>,
    /// Points of the curve on short branches that pass over the others within the set.
    pub(super) detours: Vec<Vector>,
    /// How many fits from other starting values were compared with the profile.
    pub(super) restarts: usize,
    /// How many of them lay above it, and were added to it.
    pub(super) improved: usize,
    /// Whether witnesses were left over when the branches ran out.
    pub(super) incomplete: bool,
}

impl Set {
    /// Branches without ends, for fits at given values.
    pub fn of_origins(origins: Vec<Fit>) -> Self {
        let parts = origins
            .into_iter()
            .map(|origin| BranchInSet { branch: Branch::new(origin), ends: Vec::new() });
        Self { parts: parts.collect(), ..Self::default() }
    }

    pub fn parts(&self) -> &[BranchInSet] {
        &self.parts
    }

    pub fn restarts(&self) -> (usize, usize) {
        (self.restarts, self.improved)
    }

    pub fn is_complete(&self) -> bool {
        !self.incomplete
    }

    pub fn covers(&self, value: f64) -> bool {
        self.parts.iter().any(|part| part.covers(value))
    }

    /// Whether two values lie in one piece.
    pub fn joins(&self, a: f64, b: f64) -> bool {
        let holds = |[low, high]: &[&FoundEnd; 2]| {
            low.verdict.value <= a.min(b) && a.max(b) <= high.verdict.value
        };
        self.pieces().iter().any(holds)
    }

    /// Whether another piece holds a point's value, or lies between that and an end.
    pub fn divides(&self, path: &mut Path, x: &Vector, end: &Fit) -> Traced<bool> {
        let mut others = self.pieces();
        others
            .retain(|[low, high]| !(low.verdict.value..=high.verdict.value).contains(&end.value()));
        let value = if others.is_empty() { end.value() } else { path.quantity(x)? };
        let (from, to) = (value.min(end.value()), value.max(end.value()));
        Ok(others.iter().any(|[low, high]| low.verdict.value <= to && from <= high.verdict.value))
    }

    /// The union of the branches' stretches, as pairs of ends in increasing order.
    pub fn pieces(&self) -> Vec<[&FoundEnd; 2]> {
        // Where a branch's gaps overlap, they must not cut into another branch.
        stretches(self.parts.iter().flat_map(|part| stretches(part.ends.iter()).concat()))
    }

    /// The points, besides the maximum, from which fits must set out to find this profile again.
    pub fn seeds(&self) -> impl Iterator<Item = &Vector> {
        self.parts[1..].iter().map(|part| part.branch.origin().x()).chain(&self.detours)
    }

    /// Those ends of the set where the deviance reaches the cutoff.
    pub fn crossings(&self) -> impl Iterator<Item = &FoundEnd> {
        self.pieces().into_iter().flatten().filter(|end| end.verdict.status == Status::Crossing)
    }

    /// The fits of those that lie on the cutoff, and not beside a jump over it.
    pub fn ends_on_cutoff(&self) -> impl Iterator<Item = &Fit> {
        self.crossings().filter(|end| end.verdict.basis != Basis::DevianceJump).map(|end| &end.fit)
    }

    /// The best fit at a value over the branches that reach it, or else over the nearest on each side.
    pub fn solve(&mut self, path: &mut Path, value: f64, accuracy: Accuracy) -> Traced<Solved> {
        let covered = self.covers(value);
        let least = |side: f64| {
            self.parts.iter().map(|part| part.gap_to(value, side)).fold(f64::INFINITY, f64::min)
        };
        let nearest = [-1.0, 1.0].map(|side| (side, least(side) * (1.0 + NEGLIGIBLE)));
        let adjoins = |part: &BranchInSet| {
            nearest
                .iter()
                .any(|&(side, least)| least.is_finite() && part.gap_to(value, side) <= least)
        };
        let serves = |part: &&mut BranchInSet| {
            if covered {
                part.covers(value)
            } else {
                part.ends.is_empty() || adjoins(part)
            }
        };
        let mut best = Solved::OutOfRange;
        for part in self.parts.iter_mut().filter(serves) {
            best = match (best, part.branch.solve(path, value, accuracy)?) {
                // A tie keeps the earlier branch, so that paths do not flicker between twins.
                (Solved::At(old), Solved::At(new))
                    if new.loglik() < old.loglik() + 2.0 * old.precision().tie() =>
                {
                    Solved::At(old)
                }
                (Solved::OutOfRange, new) | (_, new @ Solved::At(_)) => new,
                (old, _) => old,
            };
        }
        Ok(best)
    }

    /// The fits at the user's values, in the order given. They are made from the origin outward.
    pub fn solve_each(&mut self, path: &mut Path, values: &[f64]) -> Traced<Vec<Solved>> {
        let origin = self.parts[0].branch.origin().value();
        let mut order = Vec::from_iter(0..values.len());
        order.sort_by(|&a, &b| (values[a] - origin).abs().total_cmp(&(values[b] - origin).abs()));
        let mut solved = vec![Solved::Failed; values.len()];
        for index in order {
            solved[index] = self.solve(path, values[index], Accuracy::Exact)?;
        }
        Ok(solved)
    }
}
